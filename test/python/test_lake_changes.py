"""`lake_changes` and its summary on seeded random lakes, against the one-table functions."""

import json
import random
from collections import Counter

import pytest
from duckdb import DuckDBPyConnection

ALL_TYPES = "change_types := ['insert', 'update', 'delete']"
CELL = "column_name, old_value, new_value, change_type"


def head(con: DuckDBPyConnection) -> int:
    return con.execute("SELECT max(snapshot_id) FROM lake.snapshots()").fetchall()[0][0]


def random_lake(con: DuckDBPyConnection, rng: random.Random) -> tuple[dict[str, bool], int]:
    """Edits three tables. Returns whether each is keyed, under its last name, and the snapshot of the first edit."""
    keyed = {f"t{n}": n % 2 == 0 for n in range(3)}
    for name, has_key in keyed.items():
        con.execute(f"CREATE TABLE {name} AS SELECT range AS id, range % 3 AS a, 'v' AS b FROM range(12)")
        if has_key:
            con.execute(f"CALL set_table_key('{name}', ['id'])")
    start = head(con) + 1
    for turn in range(1, 11):
        name, rows = rng.choice(sorted(keyed)), f"id % 5 = {rng.randrange(5)}"
        match rng.choice(["edit"] * 5 + ["rename", "reload", "flush"]):
            case "rename":
                con.execute(f"ALTER TABLE {name} RENAME TO {name}r")
                keyed[f"{name}r"] = keyed.pop(name)
            case "reload" if keyed[name]:
                con.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT id, a + (id = 3)::INT AS a, b FROM {name}")
            case "flush":
                con.execute("CALL ducklake_flush_inlined_data('lake')")
            case _:
                con.execute("BEGIN")
                for name in rng.sample(sorted(keyed), 2):
                    edits = [
                        f"UPDATE {name} SET a = (a + 1) % 3 WHERE {rows}",
                        f"UPDATE {name} SET b = nullif(b || {turn}, 'v2') WHERE {rows}",
                        f"DELETE FROM {name} WHERE {rows} AND a = 1",
                        f"INSERT INTO {name} VALUES ({20 + turn}, 1, NULL)",
                    ]
                    con.execute(rng.choice(edits))
                con.execute(f"CALL lake.set_commit_message('ann', 'turn {turn}'); COMMIT")
    return keyed, start


@pytest.mark.parametrize("seed", range(3))
def test_the_lake_is_the_union_of_its_tables(seed: int, lake: DuckDBPyConnection) -> None:
    rng = random.Random(seed)
    keyed, first = random_lake(lake, rng)
    start, end = first + rng.randrange(2), head(lake) - rng.randrange(2)
    options = ["", ", row_filter := 'id < 8'", ", exclude := ['id'], tolerance := {a: 1}"][seed]
    within = f"start_snapshot := {start}, end_snapshot := {end}{options}"

    def rows(sql: str) -> Counter[tuple]:
        return Counter(tuple(map(str, row)) for row in lake.execute(sql).fetchall())

    def union(select: str) -> Counter[tuple]:
        found: Counter[tuple] = Counter()
        for name, has_key in keyed.items():
            key = "json_object('id', id::VARCHAR)" if has_key else "json_object('rowid', rowid::VARCHAR)"
            found += rows(f"SELECT 'main.{name}', " + select.replace("<t>", f"'{name}'").replace("<key>", key))
        return found

    commit = "snapshot_id, snapshot_time, author, commit_message"
    cells = rows(f"SELECT table_name, row_key, {CELL}, {commit} FROM lake_changes('*', {within})")
    assert cells
    assert cells == union(f"<key>, {CELL}, {commit} FROM table_changes_paired(<t>, {ALL_TYPES}, {within})")
    assert rows(f"FROM lake_changes_summary('*', {within})") == union(f"* FROM table_changes_summary(<t>, {within})")

    net = rows(f"SELECT table_name, row_key, {CELL} FROM lake_changes('*', net := true, {within})")
    assert net == union(f"<key>, {CELL} FROM diff_table_versions(<t>, {start - 1}, new_version := {end}{options})")

    last: dict[tuple, int] = {}
    every = f"lake_changes('*', start_snapshot := {start}, end_snapshot := {end})"
    for table, key, column, kind, at in lake.execute(
        f"SELECT table_name, row_key, column_name, change_type, snapshot_id FROM {every} ORDER BY snapshot_id"
    ).fetchall():
        # An inserted or deleted row lists only the cells that are not NULL.
        last |= {(table, key, name): at for name in ([column] if kind == "update" else ["id", "a", "b"])}
    credits = f"SELECT table_name, row_key, column_name, snapshot_id FROM lake_changes('*', net := true, {within})"
    for table, key, column, at in lake.execute(credits).fetchall():
        assert at == last[table, key, column], (table, json.loads(key), column)


def test_a_key_that_was_edited_away_is_credited_to_the_edit_and_not_to_a_later_reload(lake):
    lake.execute("""
        CREATE TABLE t AS SELECT 1 AS id;
        CALL set_table_key('t', 'id');
        UPDATE t SET id = 2;
        CREATE OR REPLACE TABLE t AS FROM t""")
    net = "SELECT change_type, snapshot_id FROM lake_changes('t', after := 1, net := true) ORDER BY ALL"
    assert lake.execute(net).fetchall() == [("delete", 2), ("insert", 2)]
