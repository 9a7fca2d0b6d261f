"""The bridge to DuckDB: loading, closing, prepared statements, threads and interrupts."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from harness import CONFIG, EXTENSION, connect, literal

HISTORY = "CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(5000); UPDATE t SET n = id WHERE id % 2 = 1"
TOTAL = "SELECT count(*), sum(new_value::BIGINT) FROM table_changes_paired('lake.t')"
EXPECTED = [(2500, sum(range(1, 5000, 2)))]


@pytest.mark.parametrize("last_use", [TOTAL, f"PREPARE kept AS {TOTAL}", "FROM get_table_changes('t')"])
def test_another_process_opens_the_lake_after_close(new_catalog, last_use):
    catalog = new_catalog("duckdb")
    con = catalog.connect()
    con.execute(HISTORY)
    con.execute(last_use).fetchone()  # the feed is left unfinished
    attach = f"import duckdb; duckdb.connect(config={CONFIG!r}).execute({catalog.attach_sql()!r})"
    command = [sys.executable, "-c", attach]
    assert "lock" in subprocess.run(command, capture_output=True, text=True).stderr
    con.close()
    subprocess.run(command, check=True)


def test_load_writes_nothing(tmp_path):
    file = tmp_path / "user.duckdb"
    with duckdb.connect(file) as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS n")
    before = file.read_bytes()
    for read_only in (True, False):
        with connect(file, read_only=read_only) as con:
            assert con.execute("FROM lakeledger_functions() WHERE name = 'get_table_changes'").fetchone()
            assert con.execute("FROM duckdb_functions() WHERE database_name = 'user'").fetchall() == []
            assert list(tmp_path.iterdir()) == [file]
        assert file.read_bytes() == before


def test_loading_into_a_lake_and_reading_it_write_nothing(new_catalog):
    catalog = new_catalog("duckdb")

    def files():
        return {path: path.read_bytes() for path in catalog.folder.rglob("*") if path.is_file()}

    with catalog.connect() as con:
        con.execute(HISTORY)
    before = files()
    with duckdb.connect(config=CONFIG) as con:
        con.execute(f"{catalog.attach_sql()}; USE lake; LOAD {literal(EXTENSION)}; LOAD {literal(EXTENSION)}")
        assert con.execute(TOTAL).fetchall() == EXPECTED
    assert files() == before


def test_two_databases_of_one_process_keep_apart(new_catalog):
    first, second = (new_catalog("duckdb").connect() for _ in range(2))
    feed = "SELECT place FROM get_table_changes('t')"
    first.execute("CREATE TABLE t AS SELECT 'first' AS place")
    second.execute("CREATE TABLE t AS SELECT 'second' AS place")
    assert first.execute(feed).fetchall() == [("first",)]
    first.close()
    assert second.execute(feed).fetchall() == [("second",)]
    second.close()


def test_a_prepared_statement_sees_new_commits_and_keeps_its_columns(each_lake):
    each_lake.execute("CREATE TABLE t AS SELECT 1 AS n; PREPARE feed AS SELECT n FROM get_table_changes('t')")
    assert each_lake.execute("EXECUTE feed").fetchall() == [(1,)]
    each_lake.execute("INSERT INTO t VALUES (2)")
    assert each_lake.execute("EXECUTE feed").fetchall() == [(1,), (2,)]
    each_lake.execute("ALTER TABLE t ALTER n TYPE BIGINT")
    with pytest.raises(duckdb.Error, match="(?i)get_table_changes.*prepare"):
        each_lake.execute("EXECUTE feed").fetchall()
    assert each_lake.execute("SELECT n FROM get_table_changes(?, start_snapshot := ?)", ["t", 2]).fetchall() == [(2,)]


def test_one_thread_runs_two_calls_in_one_query(new_catalog):
    with new_catalog("duckdb").connect(threads=1) as con:
        con.execute(HISTORY)
        both = f"{TOTAL} SEMI JOIN get_table_changes('t') USING (snapshot_id, rowid)"
        assert con.execute(both).fetchall() == EXPECTED


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgres"])
def test_eight_readers_at_once(new_catalog, kind):
    with new_catalog(kind).connect() as con:
        con.execute(HISTORY)
        start = threading.Barrier(8)

        def read(cursor):
            start.wait()
            return [cursor.execute(TOTAL).fetchall() for _ in range(2)]

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(read, [con.cursor() for _ in range(8)])) == [[EXPECTED] * 2] * 8


def test_a_reader_sees_whole_commits_while_another_connection_writes(lake):
    lake.execute("CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(20)")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lake.cursor().execute, "UPDATE lake.t SET n = n + 1;" * 15)
        seen = []
        while seen[-1:] != [15]:
            counts = lake.execute("SELECT rows_updated FROM table_changes_summary('t', start_snapshot := 1)").fetchall()
            assert counts == [(0,)] + [(20,)] * (len(counts) - 1)
            seen.append(len(counts) - 1)
            assert not writing.done() or writing.result()


def test_an_interrupt_stops_a_call_that_yields_no_rows(lake):
    # Hours of work inside lakeledger's own connection, which only the watcher can stop.
    lake.execute("CREATE VIEW endless AS SELECT 1 AS id, sum(hash(range)) AS n FROM range(10000000000000)")
    lake.execute(HISTORY)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(lambda: lake.execute("FROM diff_table_versions('endless', 1, key := ['id'])").fetchall())
        while not call.done():
            time.sleep(0.5)
            lake.interrupt()
    with pytest.raises(duckdb.Error, match="(?i)interrupt"):
        call.result()
    assert lake.execute(TOTAL).fetchall() == EXPECTED


def test_an_error_in_mid_stream_is_not_a_short_result(new_catalog):
    catalog = new_catalog("parquet")
    with catalog.connect() as con:
        con.execute(HISTORY)
        fails_late = "CASE WHEN id = 4999 AND n > 0 THEN error(''bad row'') ELSE true END"
        with pytest.raises(duckdb.Error, match="bad row"):
            con.execute(f"FROM get_table_changes('t', row_filter := '{fails_late}')").fetchall()
        assert con.execute(TOTAL).fetchall() == EXPECTED


def test_every_function_is_listed_with_a_description_and_an_example():
    with duckdb.connect(config=CONFIG) as con:
        names = "SELECT DISTINCT function_name FROM duckdb_functions()"
        before = set(con.execute(names).fetchall())
        con.load_extension(str(EXTENSION))
        added = {name for (name,) in set(con.execute(names).fetchall()) - before}
        listed = con.execute("SELECT name, signature, description, example FROM lakeledger_functions()").fetchall()
    assert sorted(added) == sorted(["__lakeledger_pipe", "__lakeledger_row_hash", *(name for name, *_ in listed)])
    for name, signature, description, example in listed:
        assert signature.startswith(f"{name}(") and description and name in example
