"""Scripted histories of one table, `t (id, a, s)`, and the table that each step must leave."""

from dataclasses import dataclass, field, replace


def rows(*ids, salt=0):
    return [{"id": id_, "a": 10 * id_ + salt, "s": f"row {id_}"} for id_ in ids]


def insert(*ids):
    return "insert", rows(*ids)


def update(column, value, *ids):
    return "update", column, value, ids


def delete(*ids):
    return "delete", ids


INLINE, FLUSH, MERGE, REWRITE = ("inline",), ("flush",), ("merge_adjacent",), ("rewrite",)
# A step is a writer's method and its arguments. A writer plays each script for which it has every method.
SCRIPTS = {
    "edits": [insert(1, 2, 3), insert(4, 5), update("a", 7, 1, 4), delete(2), update("s", "x", 1, 3), delete(4, 5)],
    "two_deletes_from_a_file": [insert(1, 2, 3, 4), delete(1), delete(3), insert(5)],
    "overwrite": [insert(1, 2, 3), ("overwrite", rows(1) + rows(2, 4, salt=1))],
    "upsert": [insert(1, 2, 3), ("upsert", rows(2, 4, salt=1)), ("upsert", rows(3, 4, salt=2))],
    "columns": [
        insert(1, 2, 3),
        ("add_column", "n"),
        update("n", 5, 1, 2),
        ("rename_column", "s", "label"),
        update("label", "x", 2),
        ("drop_column", "a"),
        update("n", 6, 1),
    ],
    "columns_then_a_delete": [
        insert(1, 2, 3),
        ("add_column", "n"),
        ("rename_column", "a", "amount"),
        ("widen", "amount"),
        ("drop_column", "s"),
        delete(2),
    ],
    "promotion": [insert(1, 2, 3), ("widen", "a"), update("a", 2**40, 2)],
    "partitions": [insert(1, 2), ("partition", "a"), insert(3, 4), update("a", 7, 1, 3), delete(4)],
    "registered_file": [("register", rows(1, 2, 3)), update("a", 7, 1), delete(2)],
    "inlined_insert": [INLINE, insert(1, 2, 3), insert(4)],
    "inlined_edits": [INLINE, insert(1, 2, 3), update("a", 7, 1), delete(2), update("a", 8, 1)],
    "inlined_edits_of_a_file": [insert(1, 2, 3), INLINE, update("a", 7, 1), delete(2), insert(4)],
    "inlined_overwrite": [INLINE, insert(1, 2, 3), ("overwrite", rows(1) + rows(2, 4, salt=1))],
    "flushed_inserts": [INLINE, insert(1, 2), insert(3), FLUSH, update("a", 7, 1)],
    "flushed_edits": [INLINE, insert(1, 2, 3), update("a", 7, 1), delete(2), FLUSH],
    "merged_files": [insert(1, 2), insert(3, 4), MERGE],
    "edits_after_a_merge": [insert(1, 2), insert(3, 4), MERGE, update("a", 7, 3), delete(1)],
    "rewritten_file": [insert(1, 2, 3), update("a", 7, 1), REWRITE],
    "edits_after_a_rewrite": [insert(1, 2, 3, 4), delete(2), REWRITE, update("a", 7, 3), delete(1)],
}


@dataclass(frozen=True)
class State:
    """The table after a step. A column goes by its first name, whatever it is called now."""

    names: dict = field(default_factory=lambda: {name: name for name in ("id", "a", "s")})
    rows: dict = field(default_factory=dict)  # by id, then by column
    births: dict = field(default_factory=dict)  # by id: differs once a row has been deleted and written anew
    verb: str = "create"
    snapshot: int = 0
    author: str | None = None

    @property
    def contents(self):
        return [{name: row.get(column) for column, name in self.names.items()} for _, row in sorted(self.rows.items())]

    def after(self, step, number, updates_in_place):
        names, kept, written = dict(self.names), dict(self.rows), {}
        columns = {name: column for column, name in names.items()}
        match step:
            case "insert" | "register" | "upsert", new:
                written = {row["id"]: row for row in new}
            case "overwrite", new:
                kept, written = {}, {row["id"]: row for row in new}
            case "update", name, value, ids:
                written = {id_: kept[id_] | {columns[name]: value} for id_ in ids}
            case "delete", ids:
                kept = {id_: row for id_, row in kept.items() if id_ not in ids}
            case "add_column", name:
                names[name] = name
            case "rename_column", old, new:
                names[columns[old]] = new
            case "drop_column", name:
                del names[columns[name]]
        born = {id_: number for id_ in written if id_ not in kept or not updates_in_place}
        return replace(self, names=names, rows=kept | written, births=self.births | born, verb=step[0])
