"""Sealing and verifying, beside a bare read plus SHA-256. Arguments choose workloads by name."""

import hashlib
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Catalog
from history_lakes import twenty_columns

ROWS, LARGE_ROWS = 2_000_000, 20_000_000


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def runner(con):
    return lambda sql: timed(lambda: con.execute(sql).fetchall())


def sha256(size):
    """Of that many bytes, on all cores."""
    block = bytes(1 << 20)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda _: hashlib.sha256(block).digest(), range(size >> 20)))


def tall(folder):
    with Catalog.new("duckdb", folder).connect() as con:
        con.execute(f"CREATE TABLE t AS {twenty_columns(ROWS)}")
        run = runner(con)
        columns = con.execute("SELECT column_name, column_type FROM (DESCRIBE t)").fetchall()
        lengths = " + ".join(f"strlen({name})" if kind == "VARCHAR" else "8" for name, kind in columns)
        (size,) = con.execute(f"SELECT sum({lengths}) FROM t").fetchone()
        run("FROM seal_history(dry_run := true)")
        sealing = statistics.median(run("FROM seal_history(dry_run := true)") for _ in range(5))
        run("FROM seal_history()")
        turns = [
            (run("SELECT max(hash(*COLUMNS(*))) FROM t"), timed(sha256, size), run("FROM verify_history()"))
            for _ in range(5)
        ]
        read, hashed, verifying = map(statistics.median, zip(*turns, strict=True))
        print(f"{ROWS} rows: a bare read takes {read:.2f} s, and SHA-256 of their {size / 1e6:.0f} MB {hashed:.2f} s")
        for name, seconds in [("Sealing", sealing), ("Verifying", verifying)]:
            print(f"{name}: {seconds:.2f} s, {seconds / (read + hashed):.2f} times")


def one_more(folder):
    for rows, commits in [(1_000, 10), (ROWS, 1_000)]:
        with Catalog.new("duckdb", tempfile.mkdtemp(dir=folder)).connect() as con:
            con.execute(f"CREATE TABLE t AS {twenty_columns(rows)}")
            run, times = runner(con), []
            for commit in range(commits + 7):
                con.execute(f"INSERT INTO t (id) VALUES ({-commit})")
                times += [run("FROM seal_history()")] if commit >= commits - 1 else []
            print(f"One more commit, after {commits} on {rows} rows: {statistics.median(times[1:]):.3f} s")


def large(folder):
    catalog = Catalog.new("duckdb", folder)
    with catalog.connect() as con:
        con.execute(f"CREATE TABLE t AS {twenty_columns(LARGE_ROWS)}")
    with catalog.connect(memory_limit="1GB", temp_directory=f"{folder}/spill") as con:
        print(f"{LARGE_ROWS} rows under 1 GB: sealing took {runner(con)('FROM seal_history()'):.0f} s")


for name in sys.argv[1:] or ["tall", "one_more", "large"]:
    with tempfile.TemporaryDirectory() as scratch:
        {"tall": tall, "one_more": one_more, "large": large}[name](scratch)
