"""The rule: what was archived reads the same after its snapshots and files are gone."""

from pathlib import Path

import duckdb
import pytest

from retention import STUDY, answers, expire_by_ducklake, head_of, live, page_of, rows_of

pytestmark = pytest.mark.any_cli


KINDS = ["duckdb", "parquet", "sqlite", "postgres_schema", "encrypted"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_reader_gives_the_same_answer_after_expiry(new_catalog, cli, kind, tmp_path):
    """The first kind is asked everything, and the others share the questions."""
    if cli and (obstacle := cli.obstacle(kind)):
        pytest.skip(obstacle)
    share = slice(None) if kind == "duckdb" else slice(KINDS.index(kind) - 1, None, len(KINDS) - 1)
    catalog = new_catalog(kind.replace("encrypted", "parquet"))
    with catalog.connect(*["ENCRYPTED"] * (kind == "encrypted")) as con:
        con.execute(STUDY)
        head = head_of(con)
        before, page = answers(con, head, share), page_of(con, "remarks", head, tmp_path / "page.html")
        con.execute("CALL archive_history('*')")
        if kind == "duckdb":
            expire_by_ducklake(con, range(3, 13))
            assert answers(con, head, share) == before
        expire_by_ducklake(con, live(con)[:-1])
    with catalog.connect("READ_ONLY") as con:
        assert answers(con, head, share) == before
        assert page_of(con, "remarks", head, tmp_path / "page.html") == page
    files = list(Path(catalog.folder).glob("files/lakeledger/**/*.parquet"))
    assert files
    assert {file.read_bytes()[-4:] for file in files} == {b"PARE" if kind == "encrypted" else b"PAR1"}


def test_labels_and_rows_are_restored_and_exported_from_the_archive(lake, tmp_path):
    lake.execute(STUDY)
    then = rows_of(lake, "FROM subjects AT (VERSION => 2)")
    lake.execute("CALL expire_history(now(), cleanup := true); CHECKPOINT lake")
    lake.execute(f"""
        CALL db_write($$SELECT id, age FROM table_at('subjects', 2) WHERE id < 3$$, 'copy');
        CALL export_labelled('subjects', '{tmp_path}/then.parquet', version := 2);
        CALL restore_table_version('subjects', 2);
        CALL restore_table_version('staging.gone', 'before drop')""")
    assert rows_of(lake, "FROM subjects") == rows_of(lake, f"FROM '{tmp_path}/then.parquet'") == then
    assert lake.execute("FROM staging.gone").fetchall() == [(1, "b")]
    labels = "SELECT table_name, comment FROM get_table_comments(['copy', 'subjects']) WHERE column_name = 'age'"
    assert lake.execute(labels).fetchall() == [("copy", "Age"), ("subjects", "Age")]
    assert lake.execute(
        f"SELECT label FROM file_labels('{tmp_path}/then.parquet') WHERE column_name = 'age'"
    ).fetchall() == [("Age",)]


VALUES = {
    "BOOLEAN": ["true", "false"],
    "UTINYINT": ["255", "0"],
    "UBIGINT": ["18446744073709551615", "1"],
    "HUGEINT": ["170141183460469231731687303715884105727", "-9007199254740993"],
    "UHUGEINT": ["12345678901234567890123", "1"],
    "FLOAT": ["'nan'", "'-inf'"],
    "DOUBLE": ["'-0.0'", "0"],
    "DOUBLE[]": ["[5e-324]", "['nan']"],
    "DECIMAL(38,10)": ["1234567890123456789012345678.0123456789", "-0.1"],
    "VARCHAR": ["'{~AUTHOR} é'", "'it''s {'"],
    "BLOB": [r"'\x00\xFF'", "''"],
    "JSON": ["""'{"a":  [1]}'""", "'null'"],
    "UUID": ["'00000000-0000-0000-0000-000000000001'", "'ffffffff-ffff-ffff-ffff-ffffffffffff'"],
    "DATE": ["'infinity'", "'0001-01-01'"],
    "TIME": ["'24:00:00'", "'00:00:00.000001'"],
    "TIME_NS": ["'01:02:03.123456789'", "'00:00:00'"],
    "TIMETZ": ["'01:02:03+05:30'", "'01:02:03-02'"],
    "TIMESTAMP_S": ["'2020-01-01 01:02:03'", "'1960-01-01'"],
    "TIMESTAMP_MS": ["'2020-01-01 01:02:03.123'", "'-infinity'"],
    "TIMESTAMP_NS": ["'2020-01-01 01:02:03.123456789'", "'1960-01-01'"],
    "TIMESTAMPTZ": ["'2020-01-01 01:02:03+05'", "'infinity'"],
    "INTERVAL": ["'-1 month 1 microsecond'", "'30 days'"],
    "INTEGER[]": ["[1, NULL]", "[]"],
    "STRUCT(a INTERVAL, b VARCHAR[])": ["{a: '-1 day', b: ['{~AUTHOR}', NULL]}", "{a: NULL, b: NULL}"],
    "MAP(VARCHAR, HUGEINT)": ["MAP {'{~AUTHOR}': 9007199254740993}", "MAP {}"],
}
IN_FILES = {"VARIANT": ["{a: 1, b: ['x']}", "'1'"], "GEOMETRY": ["'POINT(1 2)'", "'LINESTRING(0 0, 1 1)'"]}


@pytest.mark.parametrize("values", [VALUES, IN_FILES], ids=["inlined", "in files"])
def test_every_type_comes_back_whole(lake, values):
    def row(nth):
        return [f"({pair[nth]})::{sql_type}" for sql_type, pair in values.items()]

    columns = ", ".join(f"c{at} {sql_type}" for at, sql_type in enumerate(values))
    lake.execute(f"""
        CREATE TABLE t (id INTEGER, {columns});
        INSERT INTO t VALUES (1, {", ".join(row(0))}), (2, {", ".join(row(1))});
        INSERT INTO t (id) VALUES (3);
        UPDATE t SET {", ".join(f"c{at} = {value}" for at, value in enumerate(row(1)))} WHERE id = 1;
        DELETE FROM t WHERE id = 2""")
    text = "SELECT COLUMNS(*)::VARCHAR FROM"
    states = [rows_of(lake, f"{text} t AT (VERSION => {at})") for at in range(2, 6)]
    calls = ["get_table_changes('t')", "table_changes_paired('t')", "table_blame('t')", "table_row_versions('t')"]
    before = [rows_of(lake, f"{text} {call}") for call in calls]
    lake.execute("CALL archive_history('t'); CALL expire_history(now(), cleanup := true); SET TimeZone = 'UTC'")
    assert [rows_of(lake, f"{text} table_at('t', {at})") for at in range(2, 6)] == states
    assert [rows_of(lake, f"{text} {call}") for call in calls] == before


def test_text_that_ducklake_would_expand_is_kept(lake):
    lake.execute("""
        CREATE TABLE t AS SELECT n AS id, ['a', '{AUTHOR}', '{~SNAPSHOT_ID}', '}'][n % 4 + 1] AS v FROM range(40) r(n);
        CALL set_snapshot_metadata('lake', commit_message := '{COMMIT_MESSAGE}');
        DELETE FROM t WHERE id % 4 = 1;
        CALL archive_history('*');
        CALL expire_history(now(), cleanup := true)""")
    cells = "SELECT DISTINCT value, commit_message FROM table_blame('t', version := 1, columns := ['v']) ORDER BY 1"
    assert lake.execute(cells).fetchall() == [(v, "{COMMIT_MESSAGE}") for v in ["a", "{AUTHOR}", "{~SNAPSHOT_ID}", "}"]]


def test_a_value_that_a_later_flush_rounds_keeps_both_forms(lake):
    lake.execute("""
        CREATE TABLE t AS SELECT n AS id, 9007199254740993::HUGEINT AS v FROM range(2) r(n);
        CALL archive_history('*');
        CALL ducklake_flush_inlined_data('lake');
        DELETE FROM t WHERE id = 0""")
    deleted = head_of(lake)
    lake.execute("DELETE FROM t; CALL expire_history(now(), cleanup := true)")
    assert lake.execute("SELECT DISTINCT v FROM table_at('t', 1)").fetchall() == [(9007199254740993,)]
    assert lake.execute(f"FROM table_at('t', {deleted})").fetchall() == [(1, 9007199254740992)]


@pytest.mark.parametrize("reload", ["CREATE OR REPLACE TABLE t AS {}", "CALL db_write('{}', 't', mode := 'overwrite')"])
def test_a_keyed_reload_stores_only_what_it_changed(lake, reload):
    lake.execute(
        "CREATE TABLE t AS SELECT n AS id, -1.0::DOUBLE AS v FROM range(100) r(n); CALL set_table_key('t', 'id')"
    )
    for night in range(1, 4):
        lake.execute(
            reload.format(
                f"SELECT id, if(id = {night}, -v, if(id = 50, {night}, v)) AS v FROM t ORDER BY hash(id, {night})"
            )
        )
    states = [rows_of(lake, f"FROM t AT (VERSION => {at})") for at in range(1, 5)]
    assert lake.execute("SELECT rows_archived FROM archive_history('t')").fetchall() == [(106,)]
    lake.execute("CALL expire_history(now(), cleanup := true)")
    assert [rows_of(lake, f"FROM table_at('t', {at})") for at in range(1, 5)] == states
    cells = "SELECT snapshot_id, id, new_value FROM table_changes_paired('t')"
    expected = [cell for night in range(1, 4) for cell in [(night + 1, night, "1.0"), (night + 1, 50, f"{night}.0")]]
    assert sorted(lake.execute(cells).fetchall()) == expected
    with pytest.raises(duckdb.Error, match="rowids cannot follow.*key :="):
        lake.execute("FROM table_blame('t', key := [])").fetchall()


def test_blame_by_key_alone_does_not_credit_a_twin(lake):
    lake.execute("""
        CREATE TABLE t AS SELECT n AS id, 0 AS v FROM range(3) r(n);
        CALL set_table_key('t', 'id');
        CREATE OR REPLACE TABLE t AS FROM t;
        INSERT INTO t VALUES (1, 7);
        DELETE FROM t WHERE v = 7;
        CALL expire_history(now(), strict := false)""")
    with pytest.raises(duckdb.Error, match="key is repeated"):
        lake.execute("FROM table_blame('t')").fetchall()
    assert lake.execute("SELECT DISTINCT snapshot_id FROM table_blame('t', row_filter := 'id <> 1')").fetchall() == [
        (1,)
    ]


def test_what_expired_unarchived_is_refused_and_the_rest_is_kept(lake):
    lake.execute("""
        CREATE TABLE t AS SELECT 1 AS id, 0 AS v;
        CREATE TABLE other AS FROM t;
        UPDATE t SET v = 1;
        CALL archive_history('t');
        UPDATE t SET v = 2; UPDATE t SET v = 3; UPDATE other SET v = 1; UPDATE t SET v = 4""")
    expire_by_ducklake(lake, range(8))
    found = (
        "SELECT table_name, snapshot_id, finding FROM check_history('*') WHERE finding NOT LIKE 'missing%' ORDER BY ALL"
    )
    assert lake.execute(found).fetchall() == [
        ("main.other", 8, "expired_start"),
        ("main.other", 9, "not_archived"),
        ("main.t", 4, "archived"),
        ("main.t", 8, "expired_gap"),
    ]
    with pytest.raises(duckdb.Error, match="does not have main.other as of it"):
        lake.execute("FROM table_at('other', 2)")
    with pytest.raises(duckdb.Error, match="have expired.*nothing was expired.*strict := false"):
        lake.execute("CALL expire_history(now())")
    assert live(lake)[0] == 8
    for _ in range(2):
        with pytest.raises(duckdb.Error, match="snapshots 6 to 7 have expired"):
            lake.execute("FROM table_changes_paired('t')").fetchall()
        cells = "SELECT snapshot_id, old_value, new_value FROM table_changes_paired('t', strict := false)"
        assert lake.execute(cells).fetchall() == [(3, "0", "1"), (8, "1", "3"), (9, "3", "4")]
        assert lake.execute("FROM table_at('other', 8)").fetchall() == [(1, 1)]
        lake.execute("CALL expire_history(now(), strict := false, cleanup := true)")


def test_an_idle_table_is_not_in_doubt_after_an_unarchived_expiry(lake):
    lake.execute("CREATE TABLE t AS SELECT 1 AS v; CREATE TABLE other (v INTEGER); CALL archive_history('*')")
    lake.execute("INSERT INTO other VALUES (1); INSERT INTO other VALUES (2); INSERT INTO other VALUES (3)")
    expire_by_ducklake(lake, live(lake)[:-1])
    assert lake.execute("SELECT snapshot_id FROM table_blame('t')").fetchall() == [(1,)]


def test_an_archived_snapshot_can_be_tagged_and_amended(lake):
    lake.execute("""
        CREATE TABLE t AS SELECT 1 AS v;
        UPDATE t SET v = 2;
        CALL archive_history('*');
        CALL set_snapshot_metadata('lake', snapshot_id := 2, author := 'early');
        CALL expire_history(now());
        CALL set_snapshot_metadata('lake', snapshot_id := 1, author := 'late');
        CALL tag_snapshot('first', version := 1)""")
    assert lake.execute("SELECT author FROM table_changes_summary('t')").fetchall() == [("late",), ("early",)]
    assert lake.execute("FROM table_at('t', 'first')").fetchall() == [(1,)]


def test_row_versions_follow_a_column_that_is_added_with_a_default(lake):
    lake.execute("""
        CREATE TABLE t AS FROM (VALUES (1, 'a', 0), (2, 'b', 0)) v(id, author, noise);
        UPDATE t SET noise = 1;
        ALTER TABLE t ADD COLUMN tier INTEGER DEFAULT 3;
        DELETE FROM t WHERE id = 2;
        UPDATE t SET author = 'c'""")
    columns = "id, author_1, tier, valid_from_snapshot, valid_to_snapshot, ended_by"
    versions = f"SELECT {columns} FROM table_row_versions('t', key := 'id', exclude := ['noise']{{}})"
    expected = [(1, "a", None, 1, 3, "update"), (1, "a", 3, 3, 5, "update"), (1, "c", 3, 5, None, None)]
    expected += [(2, "b", None, 1, 3, "update"), (2, "b", 3, 3, 4, "delete")]
    assert lake.execute(versions.format("")).fetchall() == expected
    assert lake.execute(versions.format(", after := 4")).fetchall() == expected[1:3]
    assert lake.execute(versions.format(", after := 5")).fetchall() == []


def test_no_filter_misses_a_row_of_the_archive(lake):
    """DuckLake keeps only the last write's range for a column whose first file had nothing but NULLs."""
    lake.execute("""
        CREATE TABLE t AS SELECT n AS id, 0 AS v FROM range(20) r(n);
        UPDATE t SET v = 1 WHERE id = 4;
        CALL archive_history('t');
        UPDATE t SET v = 2 WHERE id = 15;
        CALL expire_history(now())""")
    assert lake.execute("SELECT old_id FROM lakeledger.t_1 WHERE old_id < 10").fetchall() == [(4,)]
    assert lake.execute("SELECT new_value FROM table_changes_paired('t', row_filter := 'id = 4')").fetchall() == [
        ("1",)
    ]
