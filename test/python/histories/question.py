"""One random way of asking about a history: a key or none, a range, and the shared options."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import duckdb

from .oracle import Rules, compare, is_gap, schema_events, with_returns
from .table import KEY

FILTERS = {
    "id % 2 = 0": lambda row: row.key % 2 == 0,
    "id BETWEEN 2 AND 14": lambda row: 2 <= row.key <= 14,
    "id > 15 OR id = 0": lambda row: row.key > 15 or row.key == 0,
}
INSISTENCE = 0.025


class Wrong(Exception):
    pass


class Refused(Exception):
    """An error for which the history gives cause."""


class Question:
    def __init__(self, con, history, rng, *, keyed, read_files, plain=False):
        """A `plain` question covers the whole history and has no options."""
        history = history.seen_by(keyed)
        self.con, self.history, self.rng, self.keyed = con, history, rng, keyed
        self.read_files = read_files
        self.setting = f"SET lakeledger_read_files = {read_files}"
        self.sql = ""  # all that was asked
        now = history.states[-1]
        self.stored = [  # each column as DuckLake has it, for the schema's history
            state if keyed or state.table_id == now.table_id else replace(state, table_id=None, columns=(), rows={})
            for state in history.states
        ]
        self.states = list(with_returns(self.stored))
        self.repeats = any(state.repeated for state in self.states)
        self.oldest = history.surviving[0]
        self.versions = [snapshot for snapshot in history.surviving if self.states[snapshot].columns]

        def sometimes(chance):
            return not plain and rng.random() < chance

        self.end = rng.choice(self.versions) if sometimes(0.4) else None
        self.last = self.states[-1 if self.end is None else self.end]
        earlier = [snapshot for snapshot in history.surviving if snapshot <= self.last.snapshot]
        self.start = rng.choice(earlier) if sometimes(0.4) else None
        if self.start == self.oldest and keyed and self.oldest:
            self.start = None
        if self.oldest and sometimes(0.3):
            self.start = rng.randrange(self.oldest)
        self.by_time = sometimes(0.3)
        self.filter = rng.choice(list(FILTERS)) if sometimes(0.5 if self.repeats else 0.25) else None
        self.only = self.choose_columns() if sometimes(0.25) else None
        nan_is_null = sometimes(0.15) and not self.repeats
        self.rules = Rules(keyed, self.only and frozenset(c.uid for c in self.only), nan_is_null)
        self.lenient = sometimes(0.1)

    @cached_property
    def first(self):
        return max(1, self.oldest + 1 if self.start is None else self.start)

    @cached_property
    def strict(self):
        """Settled once the probe has chosen its range. With a key, a foreseen refusal is seldom sought."""
        # Without rowids or a key to trust, or a state to start from, no best answer can be called right or wrong.
        if (not self.keyed and self.rowids_in_doubt) or (self.start == self.oldest and self.oldest):
            return True
        if not self.has_gap and not self.meets_repeat:
            return not self.lenient
        hidden = (self.states[snapshot] for snapshot in self.expired)
        harmless = not self.meets_repeat and not self.starts_expired and not any(state.listed for state in hidden)
        return self.rng.random() < (0.6 if not self.keyed else 0.3 if harmless else INSISTENCE)

    def choose_columns(self):
        """Among those whose name never belonged to another column."""
        names = {(c.name.lower(), c.uid) for state in self.states for c in state.columns}
        owners = Counter(name for name, _ in names)
        clear = [column for column in self.last.columns if owners[column.name.lower()] == 1]
        return [c for c in clear if self.rng.random() < 0.6 or (self.repeats and c.uid == KEY.uid)] or [KEY]

    @property
    def rowids_in_doubt(self):
        return self.rowids_may_differ or self.history.merged or self.history.renumbered or self.history.temporary_rowids

    @property
    def rowids_may_differ(self):
        """The archive keeps a row's rowid through a reload by key, and through a later merge."""
        history = self.history
        return history.is_read_from_archive and (history.by_key or history.renumbered)

    @property
    def starts_expired(self):
        return self.start is not None and self.start < self.oldest

    @cached_property
    def suspects(self):
        """The rows with a repeated key that the answer rests on."""
        states = self.states[min(self.first - 1, self.last.snapshot) : self.last.snapshot + 1]
        return [row for state in states for row in state.rows.values() if row.twin]

    @property
    def meets_repeat(self):
        return self.keyed and any(map(self.matches, self.suspects))

    def refusals(self):
        """What the record gives cause for: the cause, by the words that name it."""
        lost = "temporary" if self.history.temporary_rowids else "renumbered"
        sure = self.history.temporary_rowids or self.history.renumbered
        causes = {
            "expired": (self.has_gap, "expired"),
            "key is repeated": (self.meets_repeat, "repeated key"),
            "rowid": (not self.keyed and self.rowids_in_doubt, f"rowids {lost if sure else 'possibly renumbered'}"),
            "rowids cannot follow": (not self.keyed and self.rowids_may_differ, "archived rowids"),
            "may have renumbered": (self.flush_in_doubt, "a flush expired, and may have been a merge"),
        }
        return {words: cause for words, (holds, cause) in causes.items() if holds and self.strict}

    @property
    def flush_in_doubt(self):
        """DuckLake's own scans tell a flushed file from a merged one only by its snapshot and the one before."""
        upkeep = {state.snapshot - back for state in self.states if state.maintenance for back in (0, 1)}
        return not self.keyed and not self.read_files and bool(upkeep.intersection(self.expired))

    @cached_property
    def expired(self):
        return [state.snapshot for state in self.states if state.snapshot not in self.history.surviving]

    @property
    def has_gap(self):
        reach = range(self.first - 1, self.last.snapshot)
        return self.starts_expired or any(snapshot in reach for snapshot in self.expired)

    @property
    def start_sql(self):
        timed = self.by_time and self.start is not None
        return f"make_timestamptz({self.states[self.start].time})" if timed else self.start

    def options(self, *names):
        given = {
            "key": "['id']" if self.keyed else None,
            "start_snapshot": self.start_sql,
            "end_snapshot": self.end,
            "version": self.end,
            "new_version": self.end,
            "columns": self.only and [column.name for column in self.only],
            "row_filter": self.filter and f"'{self.filter}'",
            "nan_is_null": self.rules.nan_is_null or None,
            "strict": None if self.strict else False,
        }
        return "".join(f", {name} := {given[name]}" for name in names if given[name] is not None)

    def ask(self, function, arguments, *, may_refuse=True, timed=True):
        """The result's rows as dicts."""
        select = "* REPLACE (epoch_us(snapshot_time) AS snapshot_time)" if timed else "*"
        sql = f"{self.setting}; SELECT {select} FROM {function}('{self.history.name}'{arguments})"
        self.sql += f"{sql};\n"
        try:
            rows = self.con.execute(sql).fetchall()
        except duckdb.Error as error:
            message = str(error).split("\nLINE")[0]
            for words, cause in self.refusals().items() if may_refuse else ():
                if words in message:
                    raise Refused(cause) from error
            raise Wrong(f"{self.sql}failed without cause: {message}") from error
        if "start_snapshot" in arguments and self.strict and self.starts_expired and not self.by_time:
            raise Wrong(f"{self.sql}answered from a start that has expired")
        names = [column[0] for column in self.con.description]
        rows = [dict(zip(names, row, strict=True)) for row in rows]
        if "start_snapshot" in arguments and self.starts_expired and not self.strict:
            # What the oldest survivor changed may or may not be known.
            return [row for row in rows if row["snapshot_id"] != self.oldest]
        return rows

    def steps(self):
        """Pairs of states to compare. Without `strict`, a gap is stepped over."""
        visible = [state for state in self.states if self.strict or state.snapshot in self.history.surviving]
        for before, after in pairwise(visible):
            if self.first <= after.snapshot <= self.last.snapshot:
                gap = self.states[before.snapshot + 1 : after.snapshot]
                if any(map(self.blurs, gap)):
                    updated = after.updated.union(*(state.updated for state in gap))
                    after = replace(after, author=None, message=None, updated=updated)
                yield before, after

    def blurs(self, state):
        """Whether the next commit must lose its author once this one has expired."""
        if not self.keyed and not state.columns:  # an earlier table of the name is another table
            return False
        was, now = ((s.name, s.table_id, s.columns, s.rows) for s in (self.states[state.snapshot - 1], state))
        return state.listed and not state.maintenance and bool(was != now or state.updated)

    def unsigned(self):
        """Snapshots that follow a harmless gap. Whether it is provably harmless decides if they keep their author."""
        return {after.snapshot for before, after in self.steps() if is_gap(before, after) and after.author}

    @cached_property
    def updates_reported(self):
        """Where an update is optional, `table_changes_wide` chooses, and every other function must agree with it."""
        options = self.options("key", "start_snapshot", "end_snapshot", "nan_is_null", "strict")
        if self.only:
            options += f", columns := {sorted({KEY.name, *(column.name for column in self.only)})}"
        if self.keyed and self.suspects and not self.meets_repeat:
            options += f", row_filter := 'id NOT IN {sorted({row.key for row in self.suspects})}'"
        rows = self.ask("table_changes_wide", options)
        return {(row["snapshot_id"], row["new_row"]["id"]) for row in rows if row["change_type"] == "update"}

    def matches(self, row):
        return not self.filter or FILTERS[self.filter](row)

    def keeps(self, change):
        return any(self.matches(row) for row in (change.old, change.new) if row)

    def changes(self, before, after):
        def confirmed(change):
            return (after.snapshot, change.new.key) in self.updates_reported

        # A commit whose predecessor expired before it was archived is known only from the two versions.
        by_versions = self.rowids_may_differ and self.history.expired_unarchived
        lost = self.history.merged or self.history.renumbered or by_versions
        return list(compare(before, after, self.rules, lost, confirmed))

    def all_changes(self):
        return [change for step in self.steps() for change in self.changes(*step) if self.keeps(change)]

    def schema_events(self, before, after):
        return schema_events(self.stored[before.snapshot], self.stored[after.snapshot])

    def last_of(self, column):
        """The column as it last was in the range."""
        states = reversed(self.states[: self.last.snapshot + 1])
        visible = (state for state in states if self.strict or state.snapshot in self.history.surviving)
        return next(c for state in visible for c in state.columns if c.uid == column.uid)

    def expect(self, rows, expected, ordered=True):
        """`rows` must be `expected` in any order within a snapshot, in the columns that `expected` has."""
        names = list(expected[0] if expected else rows[0] if rows else [])
        names = [name for name in names if name != "rowid" or not self.rowids_may_differ]
        unsigned = self.unsigned()

        def line(row):
            hidden = ("author", "commit_message") if row.get("snapshot_id") in unsigned else ()
            return ", ".join(f"{name}={row.get(name, '<absent>')!r}" for name in names if name not in hidden)

        got, want = Counter(map(line, rows)), Counter(map(line, expected))
        if got != want:
            lines = [f"missing: {row}" for row in want - got][:4] + [f"extra:   {row}" for row in got - want][:4]
            raise Wrong("\n".join([f"{self.sql}{len(rows)} rows for {len(expected)}", *lines]))
        if ordered and any(a["snapshot_id"] > b["snapshot_id"] for a, b in pairwise(rows)):
            raise Wrong(f"{self.sql}rows are not in snapshot order")
