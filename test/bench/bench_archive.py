"""The archive's size, and its cost as history grows. Arguments choose workloads by name."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import Catalog
from history_lakes import twenty_columns

RELOADS, RELOADED_ROWS, LARGE_ROWS = 100, 1_000_000, 20_000_000


def timed(con, sql):
    started = time.perf_counter()
    rows = con.execute(sql).fetchall()
    return time.perf_counter() - started, rows


def megabytes(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*.parquet")) / 1e6


def reloads(folder):
    """Each night's load comes in another order, with one row in a hundred changed. It expires at once."""
    with Catalog.new("duckdb", folder).connect() as con:
        con.execute(f"""
            CREATE TABLE memory.source AS {twenty_columns(RELOADED_ROWS)};
            CREATE TABLE memory.images AS FROM memory.source LIMIT 0;
            CREATE TABLE t AS FROM memory.source;
            CALL set_table_key('t', 'id')""")
        first, nights = megabytes(f"{folder}/files"), []
        for night in range(RELOADS):
            chosen = f"hash(id, {night}) % 100 = 0"
            keep = f"INSERT INTO memory.images FROM memory.source WHERE {chosen}"
            con.execute(f"{keep}; UPDATE memory.source SET i1 = i1 + 1, s1 = s1 || '*' WHERE {chosen}; {keep}")
            rows = (
                f"FROM memory.source WHERE id >= {night * 9973} UNION ALL FROM memory.source WHERE id < {night * 9973}"
            )
            refill = f"BEGIN; DELETE FROM t; INSERT INTO t {rows}; COMMIT"
            con.execute(refill if night % 2 else f"CREATE OR REPLACE TABLE t AS {rows}")
            nights.append(timed(con, "CALL expire_history(now(), cleanup := true)")[0])
        Path(f"{folder}/images").mkdir()
        con.execute(f"COPY memory.images TO '{folder}/images/all.parquet'")
        archive, images = megabytes(f"{folder}/files/lakeledger"), megabytes(f"{folder}/images")
        print(
            f"{RELOADS} reloads: the archive has {archive:.0f} MB, {archive / (first + images):.2f} times the", end=" "
        )
        print(f"first load ({first:.0f}) and both images ({images:.0f}). The last night took {nights[-1]:.1f} s")
        seconds, [(cells,)] = timed(con, "SELECT count(*) FROM table_changes_paired('t')")
        assert (cells,) == con.execute("SELECT count(*) FROM memory.images").fetchone()
        print(f"  their {cells} cells: {seconds:.1f} s", flush=True)
        seconds, rows = timed(con, "SELECT count(*), sum(length(s1)) FROM table_at('t', 150)")
        assert rows[0][0] == RELOADED_ROWS
        print(f"  the table as of the middle night: {seconds:.1f} s", flush=True)


def one_more(folder):
    """The two lakes take turns."""
    lakes, times = {}, {100: [], 10_000: []}
    for commits in times:
        Path(f"{folder}/{commits}").mkdir()
        lakes[commits] = con = Catalog.new("duckdb", f"{folder}/{commits}").connect()
        con.execute("CREATE TABLE t AS SELECT n AS id, 0 AS amount FROM range(1000) r(n)")
        for n in range(commits):
            con.execute(f"INSERT INTO t VALUES ({1000 + n}, 0)")
        con.execute("CALL archive_history('*')")
    for state in ["with nothing expired", "after expiry"]:
        for turn in range(9):
            for commits, con in lakes.items():
                con.execute(f"UPDATE t SET amount = amount + 1 WHERE id = {turn}")
                times[commits].append(timed(con, "CALL archive_history('*')")[0])
        few, many = (statistics.median(own[-9:]) for own in times.values())
        print(f"One more commit, {state}: {few:.3f} s after 100, {many:.3f} s after 10,000: {many / few:.2f} times")
        for con in lakes.values():
            con.execute("CALL expire_history(now(), cleanup := true)")


def large(folder):
    catalog = Catalog.new("duckdb", folder)
    with catalog.connect() as con:
        con.execute(f"CREATE TABLE t AS {twenty_columns(LARGE_ROWS)}; UPDATE t SET i1 = i1 + 1 WHERE id % 10 = 0")
    with catalog.connect(memory_limit="1GB", temp_directory=f"{folder}/spill") as con:
        for sql in ["archive_history('*')", "expire_history(now(), cleanup := true)", "table_at('t', 1)"]:
            seconds, [(rows,)] = timed(con, f"SELECT count(*) FROM {sql}")
            print(f"{LARGE_ROWS} rows under 1 GB: {sql} took {seconds:.0f} s", flush=True)
        assert rows == LARGE_ROWS


for name in sys.argv[1:] or ["reloads", "one_more", "large"]:
    with tempfile.TemporaryDirectory() as scratch:
        {"reloads": reloads, "one_more": one_more, "large": large}[name](scratch)
