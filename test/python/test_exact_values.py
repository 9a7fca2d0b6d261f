"""Values are compared in their own type, and results do not change under the caller's filters."""

from pathlib import Path

import duckdb
import pytest

from harness import literal

# Two values a type, as close together as it allows.
PAIRS = {
    "BOOLEAN": ("false", "true"),
    "TINYINT": ("-128", "127"),
    "SMALLINT": ("-32768", "32767"),
    "INTEGER": ("0", "-2147483648"),
    "BIGINT": ("9007199254740992", "9007199254740993"),
    "HUGEINT": ("1", "9007199254740992"),
    "UTINYINT": ("254", "255"),
    "USMALLINT": ("65534", "65535"),
    "UINTEGER": ("4294967294", "4294967295"),
    "UBIGINT": ("18446744073709551614", "18446744073709551615"),
    "UHUGEINT": ("1", "9007199254740992"),
    "DECIMAL(38, 10)": ("9007199254740993.0000000001", "9007199254740993.0000000002"),
    "DECIMAL(4, 1)": ("0.1", "-0.1"),
    "FLOAT": ("nan", "inf"),
    "DOUBLE": ("0.3", "0.30000000000000004"),
    "VARCHAR": ("", "NULL"),
    "BLOB": (r"\x00\xFF", r"\x00\xFF\x00"),
    "UUID": ("00000000-0000-0000-0000-000000000001", "ffffffff-0000-0000-0000-000000000001"),
    "JSON": ('{"a":1}', '{"a": 1}'),
    "DATE": ("1969-12-31", "infinity"),
    "TIME": ("12:00:00", "12:00:00.000001"),
    "TIME_NS": ("12:00:00", "12:00:00.000000001"),
    "TIMETZ": ("12:00:00+00", "12:00:01+00"),
    "TIMESTAMP": ("2024-01-01 00:00:00", "2024-01-01 00:00:00.000001"),
    "TIMESTAMP_S": ("2024-01-01 00:00:00", "2024-01-01 00:00:01"),
    "TIMESTAMP_MS": ("2024-01-01 00:00:00", "2024-01-01 00:00:00.001"),
    "TIMESTAMP_NS": ("2024-01-01 00:00:00", "2024-01-01 00:00:00.000000001"),
    "TIMESTAMPTZ": ("2024-11-03 01:30:00-04", "2024-11-03 01:30:00-05"),
    "INTERVAL": ("1 day", "1 day 1 second"),
    "INTEGER[]": ("[]", "[NULL]"),
    "DOUBLE[]": ("[nan]", "[nan, nan]"),
    "VARCHAR[]": ("['a, b']", "[a, b]"),
    "STRUCT(a BIGINT, b VARCHAR)": ("{a: NULL, b: NULL}", "{a: 9007199254740993, b: ''}"),
    "STRUCT(l STRUCT(x INTEGER)[])": ("{l: [{x: 1}]}", "{l: [{x: NULL}]}"),
    "MAP(VARCHAR, INTEGER)": ("{a=1}", "{a=NULL}"),
    "VARIANT": ("one", "two"),
    "GEOMETRY": ("POINT (1 2)", "POINT (1 3)"),
}
# A table with one of these is never inlined, so they get a table of their own.
NEVER_INLINED = ["VARIANT", "GEOMETRY"]
GROUPS = {"inlinable": [type_ for type_ in PAIRS if type_ not in NEVER_INLINED], "never_inlined": NEVER_INLINED}


@pytest.mark.parametrize("kind", ["duckdb", "parquet", "sqlite", "postgres"])
@pytest.mark.parametrize("types", GROUPS.values(), ids=GROUPS)
def test_every_type_from_null_to_a_value_and_back(new_catalog, kind, types):
    if kind in ("parquet", "postgres"):  # where DuckLake cannot store it
        types = [type_ for type_ in types if type_ != "TIME_NS"]
    with new_catalog(kind).connect() as con:
        con.execute("SET TimeZone = 'America/New_York'")
        con.execute(f"CREATE TABLE t (id INTEGER, {', '.join(f'c{n} {type_}' for n, type_ in enumerate(types))})")
        con.execute("INSERT INTO t (id) VALUES (1)")
        before, expected = [None] * len(types), []
        for snapshot, side in enumerate([0, 0, 1, None], 3):
            values = ["NULL" if side is None else f"{literal(PAIRS[type_][side])}::{type_}" for type_ in types]
            con.execute(f"UPDATE t SET {', '.join(f'c{n} = {value}' for n, value in enumerate(values))}")
            after = con.execute(f"SELECT {', '.join(f'{value}::VARCHAR' for value in values)}").fetchone()
            if snapshot != 4:  # which rewrites equal values
                expected += [(snapshot, f"c{n}", *pair) for n, pair in enumerate(zip(before, after, strict=True))]
            before = after
        cells = "SELECT snapshot_id, column_name, old_value, new_value FROM table_changes_paired('t', key := {})"
        declared = [row[:2] for row in con.execute("DESCRIBE t").fetchall()]
        for read_files in (True, False):
            con.execute(f"SET lakeledger_read_files = {read_files}")
            for key in ([], ["id"]):
                assert sorted(con.execute(cells.format(key)).fetchall()) == sorted(expected)
            feed = con.sql("FROM get_table_changes('t') WHERE snapshot_id = 5 AND change_type = 'update_postimage'")
            assert list(zip(feed.columns, map(str, feed.types), strict=True))[3:] == declared
            stored = con.execute("SELECT COLUMNS(*)::VARCHAR FROM t AT (VERSION => 5)").fetchone()
            assert feed.project("COLUMNS(*)::VARCHAR").fetchone()[3:] == stored


@pytest.mark.parametrize("kind", ["duckdb", "parquet"])
def test_a_thousand_columns(new_catalog, kind):
    with new_catalog(kind).connect() as con:
        con.execute(f"CREATE TABLE t AS SELECT {', '.join(f'range + {n} AS c{n}' for n in range(1000))} FROM range(3)")
        con.execute("UPDATE t SET c1 = NULL, c999 = -1 WHERE c0 = 2")
        cells = [("c1", "3", None), ("c999", "1001", "-1")]
        for call in ("table_changes_paired('t')", "diff_table_versions('t', 1, key := ['c0'])"):
            assert con.execute(f"SELECT column_name, old_value, new_value FROM {call} ORDER BY 1").fetchall() == cells
        assert con.execute("SELECT c999 FROM get_table_changes('t') ORDER BY 1 LIMIT 1").fetchall() == [(-1,)]
        wide = "SELECT changed_columns FROM table_changes_wide('t', start_snapshot := 2)"
        assert con.execute(wide).fetchall() == [(["c1", "c999"],)]
        blame = "SELECT snapshot_id, count(*) FROM table_blame('t') GROUP BY 1 ORDER BY 1"
        assert con.execute(blame).fetchall() == [(1, 2998), (2, 2)]


QUERIES = [
    "FROM {} WHERE snapshot_id = 3 ORDER BY ALL",
    "FROM {} WHERE change_type LIKE 'update%' AND rowid < 40 ORDER BY ALL",
    "SELECT rowid FROM {} WHERE id < 20 ORDER BY ALL",
    "SELECT id, snapshot_id FROM {} JOIN (VALUES (3), (4)) v(snapshot_id) USING (snapshot_id) ORDER BY ALL",
    "SELECT id FROM {} ORDER BY id LIMIT 5",
    "SELECT id, count(*) FROM {} GROUP BY id ORDER BY id",
    "SELECT count(*) FROM {}",
]


@pytest.mark.parametrize("kind", ["duckdb", "parquet"])
@pytest.mark.parametrize("read_files", [True, False])
def test_a_query_on_a_result_equals_that_query_on_a_copy(new_catalog, kind, read_files):
    with new_catalog(kind).connect() as con:
        con.execute(f"""
            SET lakeledger_read_files = {read_files};
            CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(300);
            DELETE FROM t WHERE id < 15;
            UPDATE t SET n = 1 WHERE id BETWEEN 30 AND 32;
            DELETE FROM t WHERE id < 295;
            CHECKPOINT lake
        """)
        for call in ("get_table_changes('t')", "table_changes_paired('t', key := ['id'])"):
            con.execute(f"CREATE OR REPLACE TEMP TABLE copy AS FROM {call}")
            for query in QUERIES:
                expected = con.execute(query.format("copy")).fetchall()
                assert con.execute(query.format(call)).fetchall() == expected, query
                assert expected or "id < 20" in query


def test_limit_never_opens_a_later_snapshots_file(new_catalog):
    catalog = new_catalog("parquet")
    with catalog.connect() as con:
        con.execute("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(400000)")
        con.execute("UPDATE t SET n = 1; UPDATE t SET n = 2; UPDATE t SET n = 3; UPDATE t SET n = 4")
        [(newest,)] = con.execute("SELECT data_file FROM ducklake_list_files('lake', 't')").fetchall()
    Path(newest).unlink()
    with catalog.connect() as con:
        for function in ("get_table_changes", "table_changes_paired", "table_changes_wide"):
            assert len(con.execute(f"FROM {function}('t') LIMIT 10").fetchall()) == 10
        with pytest.raises(duckdb.Error, match=Path(newest).name):
            con.execute("FROM table_changes_paired('t', start_snapshot := 5)").fetchall()
