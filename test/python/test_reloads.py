"""The shortcuts for tables that are loaded whole again. The truth is the table, read before and after."""

import random

import duckdb
import pytest

from test_fast_paths import FLAT, NESTED, ROWS, cells, columns_joined, create, option

pytestmark = pytest.mark.any_cli

RELOADS = [
    "BEGIN; DELETE FROM t; INSERT INTO t FROM memory.next; COMMIT",
    "CREATE OR REPLACE TABLE t AS FROM memory.next",
]


def reload(con, rng, columns, how):
    """Loads the rows in another order, with a few edited, gone and new. Returns the cells that differ."""
    before, edits = cells(con), []
    for name in rng.sample(sorted(columns), 5):
        value = rng.choice(["NULL", *[columns[name].format(n=rng.randrange(100))] * 2])
        edits.append(f"if(id IN (0, {ROWS - 1}, {rng.randrange(ROWS)}), {value}, {name}) AS {name}")
    gone, new = rng.randrange(ROWS), rng.randrange(ROWS)
    con.execute(f"""
        CREATE OR REPLACE TABLE memory.next AS FROM (
            SELECT * REPLACE ({", ".join(edits)}) FROM t WHERE id <> {gone}
            UNION ALL SELECT * REPLACE ((SELECT max(id) + {ROWS} FROM t) AS id) FROM t WHERE id = {new}
        ) ORDER BY hash(id, {gone}); {how}""")
    after = cells(con)
    return {
        (*cell, before.get(cell), after.get(cell)) for cell in before | after if before.get(cell) != after.get(cell)
    }


def last_commit(con):
    (at,) = con.execute("FROM lake.current_snapshot()").fetchone()
    call = f"table_changes_paired('t', after := {at - 1}, key := 'id', change_types := ['insert', 'update', 'delete'])"
    return set(con.execute(f"SELECT id, column_name, old_value, new_value FROM {call}").fetchall())


@pytest.mark.parametrize("seed", range(4))
def test_a_reload_in_another_order_shows_what_differs(lake, seed):
    rng = random.Random(seed)
    option(lake, "parquet_compression", "zstd" if seed == 1 else "snappy")
    columns = create(lake, rng, FLAT + NESTED * (seed == 3))
    for how in RELOADS:
        expected = reload(lake, rng, columns, how)
        assert last_commit(lake) == expected
        counts = "SELECT rows_updated, cells_changed FROM table_changes_summary('t', key := 'id') ORDER BY snapshot_id"
        is_edit = {row for row, *_ in expected} - {row for row, name, *_ in expected if name == "id"}
        assert lake.execute(counts).fetchall()[-1] == (len(is_edit), sum(cell[0] in is_edit for cell in expected))


@pytest.mark.parametrize("how", RELOADS)
def test_only_the_columns_that_a_reload_changed_are_joined(lake, how):
    rng = random.Random(0)
    changed = reload(lake, rng, create(lake, rng, FLAT), how)
    whole = {row for row, name, *_ in changed if name == "id"}
    assert columns_joined(lake, ", key := 'id'") == {name for row, name, *_ in changed if row not in whole}


@pytest.mark.parametrize("how", RELOADS)
@pytest.mark.parametrize(
    ("kind", "twin"), [("INTEGER", "0"), ("DOUBLE", "'-0.0'::DOUBLE"), ("VARCHAR", "'0'"), ("FLOAT", "'-0.0'::FLOAT")]
)
def test_a_key_that_repeats_is_refused_though_one_of_its_rows_is_unchanged(lake, how, kind, twin):
    lake.execute(f"CREATE TABLE t AS SELECT n::{kind} AS id, n AS x FROM range(50) r(n)")
    lake.execute(f"CREATE TABLE memory.next AS FROM t UNION ALL SELECT {twin}, 99; {how}; DELETE FROM t WHERE x = 99")
    with pytest.raises(duckdb.Error, match="the key is repeated in main.t at snapshot 2"):
        lake.execute("FROM table_changes_paired('t', key := 'id')")


@pytest.mark.parametrize("how", RELOADS)
def test_a_row_that_was_deleted_before_a_reload_comes_back_as_an_insert(new_catalog, how):
    with new_catalog("parquet").connect() as con:
        con.execute("CREATE TABLE t AS SELECT n AS id, 'row ' || n AS x FROM range(50) r(n)")
        con.execute(f"CREATE TABLE memory.next AS FROM t; DELETE FROM t WHERE id = 7; {how}")
        assert last_commit(con) == {(7, "id", None, "7"), (7, "x", None, "row 7")}


def test_texts_that_differ_only_in_length_or_in_their_last_byte_are_told_apart(lake):
    lake.execute("CREATE TABLE t AS SELECT n AS id, repeat('a', n % 20) AS x FROM range(80) r(n)")
    before = cells(lake)
    edit = "[x, x || chr(0), x[:-2] || 'b', NULL][id // 20 + 1]"
    lake.execute(f"CREATE OR REPLACE TABLE t AS SELECT id, {edit} AS x FROM t ORDER BY id DESC")
    expected = {(*cell, before[cell], value) for cell, value in cells(lake).items() if value != before[cell]}
    assert len(expected) == 60
    assert last_commit(lake) == expected


def test_nightly_rebuilds_are_read_together_and_each_is_credited(lake):
    lake.execute(
        "CREATE TABLE t AS SELECT n AS id, 0 AS x, 'a' AS y FROM range(30) r(n); CALL set_table_key('t', 'id')"
    )
    expected, blamed = set(), dict.fromkeys(cells(lake), 1)
    for night in range(24):
        before = cells(lake)
        edited = f"SELECT * REPLACE (x + (id % 7 = {night % 7})::INT AS x) FROM t WHERE id <> {night}"
        statement = {
            8: "UPDATE t SET y = 'b' WHERE id > 12",
            15: "CREATE OR REPLACE TABLE t AS SELECT id, y, x::BIGINT + 1 AS x FROM t",
        }.get(night, f"CREATE OR REPLACE TABLE t AS {edited} UNION ALL BY NAME SELECT {100 + night} AS id, 0 AS x")
        (at,) = lake.execute(f"{statement}; FROM lake.current_snapshot()").fetchone()
        after = cells(lake)
        expected |= {
            (at, *cell, before[cell], after[cell]) for cell in before.keys() & after if before[cell] != after[cell]
        }
        blamed = {cell: blamed[cell] if cell in before and before[cell] == after[cell] else at for cell in after}

    lake.execute("CALL enable_logging('QueryLog')")
    found = lake.execute("SELECT snapshot_id, id, column_name, old_value, new_value FROM table_changes_paired('t')")
    assert set(found.fetchall()) == expected
    assert lake.execute("SELECT count(*) FROM duckdb_logs WHERE message LIKE '%relayed(%'").fetchone()[0] < 10
    for condition in ["true", "id = 29", "x > 3"]:
        wanted = {row for (row,) in lake.execute(f"SELECT id FROM t WHERE {condition}").fetchall()}
        found = lake.execute(f"SELECT id, column_name, snapshot_id FROM table_blame('t', row_filter := '{condition}')")
        assert set(found.fetchall()) == {(*cell, at) for cell, at in blamed.items() if cell[0] in wanted} != set()


@pytest.mark.parametrize("how", RELOADS)
def test_a_key_that_a_later_insert_repeats_is_refused(lake, how):
    lake.execute("CREATE TABLE t AS SELECT n AS id, n AS x FROM range(50) r(n); CREATE TABLE memory.next AS FROM t")
    lake.execute(f"{how}; INSERT INTO t VALUES (7, 0)")
    with pytest.raises(duckdb.Error, match="the key is repeated in main.t at snapshot 3"):
        lake.execute("FROM table_changes_paired('t', key := 'id')")


@pytest.mark.parametrize("how", RELOADS)
def test_a_reload_that_changes_too_many_rows_to_list(lake, how):
    lake.execute("CREATE TABLE t AS SELECT n AS id, 0 AS x, 0 AS y FROM range(200000) r(n)")
    edited = "SELECT id + (id = 199999)::INT AS id, (id >= 10)::INT AS x, y FROM t ORDER BY hash(id)"
    lake.execute(f"CREATE TABLE memory.next AS {edited}; {how}")
    counts = "SELECT change_type, column_name, count(*) FROM diff_table_versions('t', 1, key := 'id') GROUP BY ALL"
    whole = {(kind, name, 1) for kind in ["insert", "delete"] for name in ["id", "x", "y"]}
    assert set(lake.execute(counts).fetchall()) == whole | {("update", "x", 199989)}
    assert lake.execute("SELECT count(*) FROM table_changes_paired('t', key := 'id')").fetchall() == [(199989,)]
