"""What changed between recorded states, by the contract's definitions. It never looks at the lake."""

import operator
from dataclasses import dataclass, replace

from .record import TEMPORARY_ROWID
from .table import NAN, Row, State


@dataclass(frozen=True)
class Rules:
    keyed: bool
    only: frozenset | None = None  # uids of the columns to compare
    nan_is_null: bool = False

    def columns(self, state):
        return [column for column in state.columns if self.only is None or column.uid in self.only]

    def same(self, old, new):
        return old == new or (self.nan_is_null and {old, new} == {None, NAN})


@dataclass
class Change:
    before: State
    after: State
    old: Row | None
    new: Row | None
    cells: list  # (column, old text, new text)
    optional: bool = False  # an update that only rowids reveal, where they may be lost

    @property
    def type(self):
        return "insert" if self.old is None else "delete" if self.new is None else "update"

    @property
    def row(self):
        return self.new or self.old


def with_returns(states):
    """The states, with a column that was added under a dropped one's name given that one's uid."""
    uids, gone, before = {}, {}, ()
    for state in states:
        present = {column.uid for column in state.columns}
        gone |= {column.name.lower(): uids[column.uid] for column in before if column.uid not in present}
        for column in state.columns:
            if column.uid not in uids:
                uids[column.uid] = gone.pop(column.name.lower(), column.uid)
        had = {uids[column.uid]: column.uid for column in before}
        renewed = any(had.get(uids[uid], uid) != uid for uid in present)
        before = state.columns or before
        if any(uids[uid] != uid for uid in present):
            rows = {
                handle: replace(row, values={uids[uid]: value for uid, value in row.values.items()})
                for handle, row in state.rows.items()
            }
            columns = tuple(replace(column, uid=uids[column.uid]) for column in state.columns)
            state = replace(state, columns=columns, rows=rows, renewed=renewed)
        yield state


def initial_value(column, before, after):
    """What the rows of `before` hold in a column that was added since."""
    return column.default if before.table_id == after.table_id else None


def cells(before, after, old, new, rules):
    """(column, old text, new text) for each cell that differs."""
    had = {column.uid: column for column in before.columns}
    same = rules.same if old and new else operator.eq
    found = []
    for column in rules.columns(after if after.columns else before):
        if new is None and column.uid not in had:
            continue
        # Within one table an old value is read with the newer definition. A replaced table keeps its own.
        then = column if before.table_id == after.table_id else had.get(column.uid, column)
        was = old and then.conform(old.values.get(column.uid, initial_value(column, before, after)))
        now = new and new.values[column.uid]
        texts = then.text(was), column.text(now)
        # Across a rebuild, a FLOAT and a DOUBLE that print alike are the same.
        retyped = old and new and then.type != column.type and texts[0] == texts[1]
        if not retyped and not same(*(texts if column.fields else (was, now))):
            found.append((column, *texts))
    return found


def compare(before, after, rules, shaky=False, confirmed=None):
    """The changes from one state to a later one.

    `shaky` says that a merge or a gap may have hidden which rows are the same. `confirmed(change)` then settles each
    optional update: one that is not confirmed is a delete and an insert, or nothing when no cell changed.
    """
    olds, news, pairs = dict(before.rows), dict(after.rows), []
    if rules.keyed:
        pairs = [(olds.pop(key), news.pop(key)) for key in olds.keys() & news.keys()]
    olds = {row.identity: row for row in olds.values()}
    pairs += [(olds.pop(row.identity, None), row) for row in news.values()]
    pairs += [(row, None) for row in olds.values()]

    def change(old, new):
        return Change(before, after, old, new, cells(before, after, old, new, rules))

    for old, new in pairs:
        found = change(old, new)
        if found.type == "update":
            rewritten = old.identity == new.identity and new.identity in after.updated
            if not found.cells and not rewritten and old.key == new.key:
                continue
            by_rowid_alone = old.key != new.key or not found.cells
            lost = shaky or max(old.rowid, new.rowid) >= TEMPORARY_ROWID
            net = is_gap(before, after) or after.renewed
            found.optional = by_rowid_alone and (rules.keyed and lost or not found.cells and net)
            if found.optional and confirmed and not confirmed(found):
                if old.key != new.key:
                    yield from (change(old, None), change(None, new))
                continue
        yield found


def is_gap(before, after):
    return after.snapshot > before.snapshot + 1


def flatten(columns, prefix=""):
    """Columns and struct fields by uid, with dotted names."""
    found = {}
    for column in columns:
        found[column.uid] = (prefix, column)
        found |= flatten(column.fields, f"{column.name}.")
    return found


def schema_events(before, after):
    """(change, column name, old value, new value). Values that the contract leaves open are None."""
    if not after.columns:
        return
    if before.table_id != after.table_id:
        yield ("created", None, None, None)
        return
    if before.name != after.name:
        yield ("table_renamed", None, None, None)
    olds, news = flatten(before.columns), flatten(after.columns)
    tops = {column.uid for column in before.columns} & {column.uid for column in after.columns}
    lasting = {uid for c in (*before.columns, *after.columns) if c.uid in tops for uid in flatten(c.fields)}
    for uid in olds.keys() | news.keys():
        prefix, column = news.get(uid) or olds[uid]
        name = prefix + column.name
        if uid not in olds or uid not in news:
            if not prefix or uid in lasting:
                yield ("added" if uid in news else "dropped", name, None, None)
            if uid in news and column.label:
                yield ("comment_changed", name, None, column.label)
            continue
        old = olds[uid][1]
        if old.name != column.name:
            yield ("renamed", name, olds[uid][0] + old.name, name)
        if old.type != column.type:
            yield ("type_changed", name, old.type, column.type)
        if old.label != column.label:
            yield ("comment_changed", name, old.label, column.label)
