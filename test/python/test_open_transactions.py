"""A plain transaction that stays open across an expiry or an erasure ends as it would have without the expiry."""

from contextlib import suppress

import duckdb
import pytest

from retention import head_of
from test_commit_races import cursor
from test_seals import META, assert_holds, failures, seal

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


def overlap(con, other, meanwhile):
    """Commits a delete of row 1 after `meanwhile`. DuckLake dates it 5, since its file has an earlier delete."""
    con.execute("""CREATE TABLE t AS SELECT 2 AS id; CREATE TABLE u AS SELECT n AS id FROM range(4) r(n);
                   INSERT INTO u VALUES (10), (11); DELETE FROM u WHERE id = 0; CALL set_table_key('u', 'id')""")
    other.execute("BEGIN; DELETE FROM u WHERE id = 1")
    con.execute(meanwhile)
    other.execute("COMMIT")
    return head_of(con)


DELETES = "SELECT snapshot_id, id FROM get_table_changes('u', strict := {}) WHERE change_type = 'delete' ORDER BY ALL"


@pytest.mark.parametrize("removal", ["CALL expire_history(now())", "CALL erase_rows('t', 'id = 2', reason := 'Asked')"])
def test_a_delete_that_is_dated_before_an_expiry_is_no_alarm(new_catalog, removal):
    with new_catalog("parquet").connect() as con, cursor(con) as other:
        head = overlap(
            con, other, f"INSERT INTO t VALUES (5); INSERT INTO t VALUES (6); CALL seal_history(); {removal}"
        )
        assert rows(con, DELETES.format("true")) == [(4, 0), (head, 1)]
        assert failures(con) == []
        assert rows(con, "FROM check_history('*', deep := true) WHERE severity = 'error'") == []


@pytest.mark.parametrize(
    "meanwhile",
    [
        "DELETE FROM u WHERE id = 10",
        "INSERT INTO t VALUES (5); DELETE FROM u WHERE id = 10",
        "DELETE FROM u WHERE id = 10; CALL archive_history('*')",
        "DELETE FROM u WHERE id = 10; INSERT INTO t VALUES (6); CALL expire_history(now())",
        "DELETE FROM u WHERE id = 10;" + "INSERT INTO t VALUES (6);" * 2 + "CALL expire_history(6)",
    ],
)
def test_a_delete_that_is_dated_as_another_is_refused(new_catalog, meanwhile):
    with new_catalog("parquet").connect() as con, cursor(con) as other:
        head, ids = overlap(con, other, meanwhile), "SELECT list(id ORDER BY id) FROM {}"
        for expired in [False, True]:
            with pytest.raises(duckdb.Error, match=f"snapshot {head} was open across other commits"):
                rows(con, DELETES.format("true"))
            assert (head,) in rows(con, "SELECT snapshot_id FROM check_history('u') WHERE finding = 'late_deletes'")
            assert rows(con, ids.format("table_at('u', 4)")) == [([1, 2, 3, 10, 11],)]
            assert rows(con, ids.format(f"table_at('u', {head})")) == [([2, 3, 11],)]
            with suppress(duckdb.InvalidInputException):
                assert rows(con, ids.format(f"table_at('u', {head - 1})")) == [([1, 2, 3, 11],)]
            if not expired:
                con.execute("INSERT INTO t VALUES (7); CALL expire_history(now(), strict := false, cleanup := true)")
        assert rows(con, "SELECT rows_erased FROM erase_rows('t', 'id = 2', reason := 'Asked')") == [(1,)]


def test_a_delete_after_hundreds_of_other_commits_is_refused(new_catalog):
    with new_catalog("parquet").connect() as con, cursor(con) as other:
        head = overlap(con, other, "".join(f"COMMENT ON TABLE t IS '{n}';" for n in range(260)))
        with pytest.raises(duckdb.Error, match=f"snapshot {head} was open across other commits"):
            rows(con, DELETES.format("true"))


@pytest.mark.parametrize("sizes", [(1, 1), (1, 20), (1, 20, 20), (20, 1, 20), (20, 20, 1)])
def test_a_flush_of_inlined_deletes_is_no_late_delete(lake, sizes):
    lake.execute("CREATE TABLE u AS SELECT n AS id FROM range(200) r(n)")
    for at, size in enumerate(sizes, 2):
        lake.execute(f"DELETE FROM u WHERE id >= {20 * at} AND id < {20 * at + size}")
    lake.execute("CALL ducklake_flush_inlined_data('lake')")
    assert rows(lake, DELETES.format("true")) == [
        (at, 20 * at + n) for at, size in enumerate(sizes, 2) for n in range(size)
    ]
