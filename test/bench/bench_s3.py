"""Time and requests with the lake's files on S3: SeaweedFS on loopback, and a new DuckDB for each run."""

import statistics
import tempfile
import time
from pathlib import Path

import history_lakes
import s3_server
from bench_history import BLAME, CHECKSUM, FLOOR, LISTED, NIGHTLY_BLAME, PLAIN
from harness import connect, literal

RUNS = 3
DIFF = CHECKSUM.format("FROM table_changes_paired('t')")
KEYED_DIFF = CHECKSUM.format("FROM table_changes_paired('t', key := 'id')")
ONE_ROW = CHECKSUM.format("FROM table_changes_paired('t', key := 'id', row_filter := 'id = 1234560')")
WORK = {
    "tall": {
        "cell diff": DIFF,
        "one row's history": ONE_ROW,
        "reading DuckLake's two scans": FLOOR,
        "plain SQL": CHECKSUM.format(PLAIN.format(start=2, end=2)),
    },
    "reloaded": {"cell diff by key": KEYED_DIFF},
    "thrice_updated": {"blame of every cell": BLAME.format(""), "listing the cells": LISTED},
    "rebuilt_nightly": {"one row's blame": NIGHTLY_BLAME},
    "reloaded_nightly": {"one row's blame": NIGHTLY_BLAME},
}


def attached(server, folder, data):
    con = connect()
    con.execute(f"{server.secret_sql}; SET enable_progress_bar = false")
    con.execute(f"ATTACH {literal(f'ducklake:{folder}/lake.ducklake')} AS lake (DATA_PATH '{data}/'); USE lake")
    return con


def run(con, sql):
    with con:
        con.execute("CALL enable_logging('HTTP')")
        started = time.perf_counter()
        con.execute(sql).fetchall()
        seconds = time.perf_counter() - started
        return seconds, con.execute("SELECT count(*) FROM duckdb_logs WHERE type = 'HTTP'").fetchone()[0]


def main():
    with tempfile.TemporaryDirectory() as home, s3_server.running(Path(home)) as server:
        print(f"{'':<50}{'seconds':>9}{'requests':>10}")
        for lake, work in WORK.items():
            place = server, tempfile.mkdtemp(dir=home), server.new_folder()
            with attached(*place) as con:
                for statement in history_lakes.RECIPES[lake]():
                    con.execute(statement)
            for name, sql in work.items():
                runs = [run(attached(*place), sql) for _ in range(RUNS)]
                seconds, requests = map(statistics.median, zip(*runs, strict=True))
                print(f"{f'{lake}: {name}':<50}{seconds:>9.2f}{requests:>10}", flush=True)


if __name__ == "__main__":
    main()
