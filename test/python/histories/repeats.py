"""Rows whose key repeats may be paired in any way, so they are held only to: old state + changes = new state."""

from collections import Counter

from .question import Wrong


def doubted(q, before, after):
    return before.repeated | after.repeated if q.keyed else set()


def cell_entries(row, names):
    if row["column_name"] in names:
        for side, sign in (("old_value", -1), ("new_value", 1)):
            if row[side] is not None:
                yield (row["column_name"], row[side]), sign


def feed_entries(row, names):
    yield tuple(row[name] for name in names), 1 if row["change_type"] in ("insert", "update_postimage") else -1


def wide_entries(row, names):
    for side, sign in (("old_row", -1), ("new_row", 1)):
        if row[side]:
            yield tuple(row[side][name] for name in names), sign


def no_entries(*_):
    """For an answer that has only some types of change."""
    return ()


def key_in(row):
    return row["id"] if "id" in row else (row["old_row"] or row["new_row"])["id"]


def steady_names(q, before, after):
    """A column that the step added or altered reads differently in a pair than in a delete and an insert."""
    had = {(column.uid, column.type, column.fields) for column in before.columns or after.columns}
    columns = q.rules.columns(after if after.columns else before)
    return [q.last_of(column).name for column in columns if (column.uid, column.type, column.fields) in had]


def balance(q, rows, expected, entries, steps=None):
    """Checks the rows with a repeated key. Returns the rest of `rows` and of `expected`."""
    if not (q.keyed and q.repeats):
        return rows, expected
    steps = steps or {after.snapshot: (before, after) for before, after in q.steps()}
    doubts = {at: (doubted(q, *step), steady_names(q, *step)) for at, step in steps.items()}
    shown = {column.name for column in q.last.columns}
    ledger, rest = Counter(), ([], [])
    for side, weight, others in zip((rows, expected), (1, -1), rest, strict=True):
        for row in side:
            keys, names = doubts.get(row.get("snapshot_id"), ((), ()))
            if key_in(row) not in keys:
                others.append(row)
                continue
            for entry, sign in entries(row, [name for name in names if name in shown]):
                ledger[row.get("snapshot_id"), key_in(row), entry] += sign * weight
    if off := {entry: count for entry, count in ledger.items() if count}:
        raise Wrong(f"{q.sql}the changes to rows with a repeated key do not add up: {list(off.items())[:4]}")
    return rest


def balance_counts(q, rows, expected):
    """The same for a summary: where a key repeats, only the growth in rows is fixed."""
    doubts = {after.snapshot for before, after in q.steps() if doubted(q, before, after)}

    def growth(side):
        grown = {row["snapshot_id"]: row["rows_inserted"] - row["rows_deleted"] for row in side}
        return {at: grown.get(at, 0) for at in doubts}

    if growth(rows) != growth(expected):
        raise Wrong(f"{q.sql}the table grew by {growth(expected)}, not {growth(rows)}")
    return ([row for row in side if row["snapshot_id"] not in doubts] for side in (rows, expected))
