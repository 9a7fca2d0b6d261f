"""A plain transaction that stays open across an expiry or an erasure ends as it would have without the expiry."""

import duckdb
import pytest

from retention import head_of
from test_commit_races import cursor
from test_seals import META, assert_holds, seal

# SQLite lets no transaction write once another has committed since it began.
KINDS = pytest.mark.parametrize("kind", ["duckdb", "parquet", "postgres"])
TABLES = """
    CREATE TABLE t AS SELECT n AS id, 0 AS v FROM range(50) r(n);
    CREATE TABLE u AS SELECT 1 AS id;
    CALL set_table_key('t', 'id')"""
REMOVALS = {
    "erase": "CALL erase_rows('t', 'id = 7', reason := 'Request')",
    "expire": """DELETE FROM t WHERE id = 7; CALL ducklake_rewrite_data_files('lake', 't', delete_threshold := 0);
                 CALL expire_history(now(), cleanup := true)""",
}
EACH_REMOVAL = pytest.mark.parametrize("removal", REMOVALS)


def rows(con, query):
    return con.execute(query).fetchall()


@KINDS
@EACH_REMOVAL
def test_an_edit_of_the_table_conflicts(new_catalog, kind, removal):
    with new_catalog(kind).connect() as con, cursor(con) as other:
        con.execute(TABLES)
        other.execute("BEGIN; UPDATE t SET v = 1 WHERE id IN (7, 8)")
        con.execute(REMOVALS[removal])
        with pytest.raises(duckdb.TransactionException, match="conflict"):
            other.execute("COMMIT")
        assert rows(con, "FROM t ORDER BY id") == [(n, 0) for n in range(50) if n != 7]


@KINDS
@EACH_REMOVAL
def test_an_edit_of_another_table_lands_last(new_catalog, kind, removal):
    with new_catalog(kind).connect() as con, cursor(con) as other:
        con.execute(TABLES)
        digest = seal(con)
        other.execute("BEGIN; UPDATE u SET id = 2")
        con.execute(REMOVALS[removal])
        # A second expiry must keep what the first one left.
        con.execute("INSERT INTO t VALUES (99, 0); CALL expire_history(now())")
        head = head_of(con)
        other.execute("COMMIT")
        changes = "SELECT snapshot_id, old_value, new_value FROM table_changes_paired('u')"
        assert rows(con, changes) == [(head + 1, "1", "2")]
        assert_holds(con, digest)


def test_nothing_is_kept_of_snapshots_that_are_a_week_old(lake):
    con, changes = lake, f"{META}.ducklake_snapshot_changes"
    kept = f"SELECT snapshot_id FROM {changes} ANTI JOIN lake.snapshots() USING (snapshot_id) ORDER BY 1"
    con.execute(TABLES)
    con.execute(f"UPDATE {META}.ducklake_snapshot SET snapshot_time = snapshot_time - INTERVAL 8 DAYS")
    con.execute("CALL db_write('SELECT 2 AS id', 'u', mode := 'append', author := 'ann'); CALL archive_history('*')")
    con.execute("CALL expire_history(4)")
    assert rows(con, kept) == [(3,)]
    assert rows(con, f"SELECT author, commit_message FROM {changes} WHERE snapshot_id = 3") == [(None, None)]
    con.execute(f"INSERT INTO {changes} (snapshot_id, changes_made) VALUES (2, 'inlined_insert:2')")
    con.execute("CALL expire_history(5)")
    assert rows(con, kept) == [(3,), (4,)]


@pytest.mark.parametrize("kind", ["duckdb", "parquet"])
def test_a_commit_at_an_id_that_ducklake_expired_is_refused(new_catalog, kind):
    with new_catalog(kind).connect() as con, cursor(con) as other:
        con.execute(f"{TABLES}; CREATE TABLE w AS SELECT 1 AS id; UPDATE w SET id = 2; CALL archive_history('*')")
        start = head_of(con)
        other.execute("BEGIN; UPDATE u SET id = 2")
        con.execute("DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id = 2; CALL archive_history('*')")
        con.execute("CALL ducklake_expire_snapshots('lake', older_than := now())")
        other.execute("COMMIT")
        assert rows(con, "SELECT min(snapshot_id) FROM lake.snapshots()") == [(start + 1,)]
        readers = ["get_table_changes('t')", "table_changes_paired('u')", "table_blame('u')", "lake_changes('*')"]
        for reader in [*readers, "diff_table_versions('u', 2)", "table_row_versions('u')"]:
            with pytest.raises(duckdb.Error, match=f"snapshot {start + 1} is not the commit that the archive has"):
                rows(con, f"FROM {reader}")
        assert rows(con, f"FROM table_at('u', 2) a, table_at('u', {start + 1}) b") == [(1, 2)]
        assert rows(con, "SELECT old_value, new_value FROM table_changes_paired('w')") == [("1", "2")]
        found = "SELECT table_name, snapshot_id FROM check_history('*') WHERE finding = 'archive_mismatch' ORDER BY 1"
        assert rows(con, found) == [("main.t", start + 1), ("main.u", start + 1)]
