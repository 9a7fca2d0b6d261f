"""Writers beside other writers. A Python function in the script makes the other commit land at a known moment."""

import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

THREE_CATALOGS = pytest.mark.parametrize("catalog", ["duckdb", "sqlite", "postgres"], indirect=True)
PAST_PATIENCE = 2.1  # seconds, after which a writer may pass over other commits


def cursor(con):
    return con.cursor().execute("USE lake")


def plain_commit(con, statement, message):
    con.execute(f"BEGIN; {statement}; CALL lake.set_commit_message(NULL, '{message}'); COMMIT")


def meanwhile(con, action):
    """Defines `meanwhile()`, which runs `action` the first time. Returns a list with one entry for each run."""
    runs = []

    def run() -> int:
        runs.append(len(runs))
        if len(runs) == 1:
            action()
        return 0

    con.execute("USE memory").create_function("meanwhile", run, side_effects=True).execute("USE lake")
    return runs


def transaction(con, script, message="mine"):
    return con.execute("CALL with_transaction(?, commit_message := ?)", [script, message]).fetchone()[0]


@pytest.mark.parametrize(
    ("catalog", "delay"), [("duckdb", PAST_PATIENCE), ("sqlite", 0), ("postgres", 0)], indirect=["catalog"]
)
def test_a_replace_does_not_discard_a_concurrent_append(each_lake, delay):
    each_lake.execute("CREATE TABLE t AS SELECT 1 AS x")
    other = cursor(each_lake)
    runs = meanwhile(each_lake, lambda: (other.execute("INSERT INTO t VALUES (2)"), time.sleep(delay)))
    script = "CREATE TEMP TABLE s AS FROM t; SELECT meanwhile(); CREATE OR REPLACE TABLE t AS SELECT 10 * x FROM s"
    assert transaction(each_lake, script) == 3
    assert each_lake.execute("FROM t ORDER BY 1").fetchall() == [(10,), (20,)]
    assert len(runs) == 2


@THREE_CATALOGS
def test_a_slow_writer_passes_over_commits_to_other_tables(each_lake, catalog):
    each_lake.execute("CREATE TABLE t AS SELECT 1 AS x; CREATE TABLE u (x INT)")
    other = cursor(each_lake)
    # The other commit has the same author and message as ours.
    action = lambda: (plain_commit(other, "INSERT INTO u VALUES (1)", "mine"), time.sleep(PAST_PATIENCE))  # noqa: E731
    runs = meanwhile(each_lake, action)
    assert transaction(each_lake, "UPDATE t SET x = x + 1; SELECT meanwhile()") == 4
    assert each_lake.execute("FROM t AT (VERSION => 3) UNION ALL FROM t").fetchall() == [(1,), (2,)]
    # SQLite lets no transaction write once another has committed since it began.
    assert len(runs) == (2 if catalog.kind == "sqlite" else 1)


def test_an_interrupt_before_the_commit_changes_nothing(lake):
    lake.execute("CREATE TABLE t (x INT)")
    meanwhile(lake, lake.interrupt)
    with pytest.raises(duckdb.Error, match=r"(?i)interrupt"):
        transaction(lake, "INSERT INTO t FROM range(100); SELECT meanwhile()")
    assert transaction(lake, "INSERT INTO t VALUES (7)") == 2
    assert lake.execute("FROM t").fetchall() == [(7,)]


def test_a_second_run_leaves_the_catalog_free_after_close(new_catalog):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con, cursor(con) as other:
        con.execute("CREATE TABLE t AS SELECT 1 AS x")
        runs = meanwhile(con, lambda: other.execute("DELETE FROM t"))
        transaction(con, "UPDATE t SET x = 2; INSERT INTO t VALUES (3); SELECT meanwhile()")
        assert (len(runs), con.execute("FROM t").fetchall()) == (2, [(3,)])
    subprocess.run([sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", catalog.path], check=True)


def test_a_slow_append_passes_over_another_append(lake):
    lake.execute("CREATE TABLE t (x INT)")
    other = cursor(lake)
    runs = meanwhile(lake, lambda: (other.execute("INSERT INTO t VALUES (1)"), time.sleep(PAST_PATIENCE)))
    assert transaction(lake, "INSERT INTO t SELECT meanwhile()") == 3
    assert lake.execute("SELECT x, snapshot_id FROM t ORDER BY x").fetchall() == [(0, 3), (1, 2)]
    assert len(runs) == 1


def test_ids_are_our_own_beside_plain_commits_on_the_same_attach(lake):
    lake.execute("CREATE TABLE t (x INT); CREATE TABLE noise (x INT); SET GLOBAL ducklake_retry_wait_ms = 1")
    stop = threading.Event()

    def make_noise():
        con = cursor(lake)
        while not stop.wait(0.01):
            plain_commit(con, "INSERT INTO noise VALUES (1)", "theirs")

    with ThreadPoolExecutor() as pool:
        noise = pool.submit(make_noise)
        try:
            ids = [transaction(lake, f"INSERT INTO t VALUES ({x})") for x in range(4)]
            empty = [transaction(lake, "CREATE TABLE IF NOT EXISTS t (x INT)") for _ in range(2)]
        finally:
            stop.set()
        noise.result()
    assert lake.execute("SELECT list(snapshot_id ORDER BY x) FROM t").fetchone() == (ids,)
    assert empty == [None, None]


def race(connections, statement):
    """Runs `statement` on all connections at once, with each one's number. Returns the errors, None for success."""
    barrier = threading.Barrier(len(connections))

    def run(number):
        barrier.wait()
        try:
            connections[number].execute(statement, [f"n{number}"])
        except duckdb.Error as error:
            return str(error)

    with ThreadPoolExecutor(len(connections)) as pool:
        return list(pool.map(run, range(len(connections))))


@THREE_CATALOGS
def test_of_racing_amendments_one_wins_and_the_rest_are_told(each_lake, catalog):
    # A server's clients are separate databases, each with its own idea of which tables exist.
    separate = catalog.kind.startswith("postgres")
    connections = [catalog.connect() if separate else cursor(each_lake) for _ in range(3)]
    winners = []
    # The first race is also the one to create the tables.
    for field in ["author", "commit_message", "commit_extra_info"]:
        errors = race(connections, f"CALL set_snapshot_metadata('lake', {field} := ?)")
        assert errors.count(None) == 1, errors
        assert all(f"already has {field} set" in error for error in errors if error), errors
        winners.append(f"n{errors.index(None)}")
    stored = each_lake.execute("SELECT [author, commit_message, commit_extra_info] FROM lake.snapshots()").fetchone()[0]
    assert stored == winners == [row[3] for row in each_lake.execute("FROM snapshot_amendments()").fetchall()]

    # Racing overwrites all succeed, and the log is an unbroken chain.
    overwrite = "CALL set_snapshot_metadata('lake', author := 'new ' || ?, overwrite := true)"
    assert race(connections, overwrite) == [None] * 3
    log = each_lake.execute("SELECT old_value, new_value FROM snapshot_amendments() WHERE field = 'author'").fetchall()
    assert len(log) == 4
    assert [old for old, _ in log[1:]] == [new for _, new in log[:-1]]
    for con in connections:
        con.close()


def add_and_count(catalog, barrier, results, process):
    with catalog.connect(threads=1) as con:
        barrier.wait()
        for step in range(2):
            script = f"UPDATE counter SET n = n + 1; INSERT INTO t VALUES ({process}, {step})"
            results.put((process, step, transaction(con, script, message="the same for all")))


@pytest.mark.parametrize(("catalog", "count"), [("postgres", 8), ("sqlite", 3)], indirect=["catalog"])
def test_processes_lose_nothing_and_get_their_own_ids(catalog, count):
    with catalog.connect() as con:
        con.execute("CREATE TABLE t (process INT, step INT); CREATE TABLE counter AS SELECT 0 AS n")
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(count, timeout=120), context.SimpleQueue()
    processes = [context.Process(target=add_and_count, args=(catalog, barrier, results, n)) for n in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * count
    reported = sorted(results.get() for _ in range(2 * count))
    with catalog.connect() as con:
        assert con.execute("SELECT process, step, snapshot_id FROM t ORDER BY ALL").fetchall() == reported
        assert con.execute("FROM counter").fetchall() == [(2 * count,)]
    assert sorted(snapshot for *_, snapshot in reported) == list(range(3, 3 + 2 * count))
