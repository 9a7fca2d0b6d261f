"""A read keeps one state of the catalog while another connection maintains the lake."""

import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from harness import code_block
from test_commit_races import cursor, meanwhile
from test_seals import assert_holds, seal
from test_stages import STAGES

ROWS, ROUNDS = 100_000, 12
FEED = "SELECT change_type, id, v FROM get_table_changes('t')"
MAINTENANCE = {
    "flush": "CALL ducklake_flush_inlined_data('lake')",
    "expire": "CALL ducklake_flush_inlined_data('lake'); CALL expire_history(now())",
}


def fill(con):
    """Makes a table whose small commits are inlined, and returns its changes."""
    con.execute(f"CREATE TABLE t AS SELECT n AS id, 0 AS v FROM range({ROWS}) r(n)")
    changes = [("insert", n, 0) for n in range(ROWS)]
    for n in range(ROUNDS):
        con.execute(f"INSERT INTO t VALUES ({-n - 1}, 1); DELETE FROM t WHERE id = {n}")
        changes += [("insert", -n - 1, 1), ("delete", n, 0)]
    return sorted(changes)


def read_around(con, statement):
    """Runs the statement while the first commit's rows are handed over, and so before the later commits are read."""
    with cursor(con) as other:
        runs = meanwhile(con, lambda: other.execute(statement))
        try:
            rows = con.execute(
                f"{FEED} WHERE CASE WHEN id = 50 THEN meanwhile() IS NOT NULL ELSE true END ORDER BY ALL"
            )
            assert runs == [0]
            return rows.fetchall()
        finally:
            con.remove_function("meanwhile")


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgres"])
@pytest.mark.parametrize("work", MAINTENANCE)
def test_maintenance_amid_a_read_loses_no_change(new_catalog, kind, work):
    with new_catalog(kind).connect(threads=2) as con:
        changes = fill(con)
        assert read_around(con, MAINTENANCE[work]) == changes


def test_a_locked_database_refuses_only_the_read_that_sqlite_cannot_isolate(new_catalog):
    with new_catalog("sqlite").connect(threads=2) as con:
        changes = fill(con)
        con.execute("SET lock_configuration = true")
        with pytest.raises(duckdb.Error, match="changed during the call.*sqlite_disable_multithreaded_scans"):
            read_around(con, MAINTENANCE["flush"])
        assert read_around(con, "SELECT 1") == changes
        assert con.execute("SELECT snapshot_id > 0 FROM db_write('SELECT 1 AS id', 'u')").fetchall() == [(True,)]


def test_the_way_out_for_a_locked_database(new_catalog):
    with new_catalog("sqlite").connect(threads=2) as con:
        changes = fill(con)
        con.execute("SET GLOBAL sqlite_disable_multithreaded_scans = true; SET lock_configuration = true")
        assert read_around(con, MAINTENANCE["flush"]) == changes


def test_a_cleanup_amid_a_verification_is_no_alarm(new_catalog):
    with new_catalog("parquet").connect() as con, cursor(con) as other, ThreadPoolExecutor() as pool:
        # The first table keeps the call busy while the second one's files go.
        con.execute("CREATE TABLE a AS FROM range(3_000_000); CREATE TABLE b AS FROM range(50)")
        con.execute("INSERT INTO b FROM range(50, 100)")
        digest = seal(con)
        con.execute(code_block("performance.md", "Watching a long call", "sql").replace("stdout", "memory"))
        verdicts = pool.submit(lambda: con.execute("FROM verify_history()").fetchall())
        while not (verdicts.done() or other.execute(STAGES).fetchall()):
            time.sleep(0.005)
        other.execute("CALL ducklake_merge_adjacent_files('lake', 'b')")
        other.execute("CALL ducklake_cleanup_old_files('lake', cleanup_all := true)")
        # On a stalled machine the call may end first.
        assert not verdicts.exception() or "files changed during the call" in str(verdicts.exception())
        assert_holds(con, digest, in_python=False)
