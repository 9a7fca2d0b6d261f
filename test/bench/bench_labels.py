"""Reading and writing statistical files: beside other programs, and at 100 MB and 1 GB. Arguments choose by name."""

import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import sas7bdat_writer
from harness import connect, literal
from history_lakes import twenty_columns

EXTENSIONS = ["xpt", "sav", "dta", "sas7bdat"]
PEER_ROWS = 500_000
ROWS_PER_MB = 5000  # of ten numbers and six texts of 20 bytes
NUMBERS = [f"i / {n + 3} AS n{n}" for n in range(10)]
TEXTS = [f"lpad((i % 997)::VARCHAR, 20, '{n}') AS t{n}" for n in range(6)]


def race(what, ours, peer, theirs, runs):
    """Medians, after a round that warms up."""

    def timed(work):
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    turns = [(timed(ours), timed(theirs)) for _ in range(runs + 1)][1:]
    own, other = map(statistics.median, zip(*turns, strict=True))
    print(f"{what:16} {own:6.3f} s, {peer} {other:6.3f} s: {own / other:.2f} times", flush=True)


def beside_peers(folder):
    import polars_readstat
    import pyreadstat

    con = connect()
    con.execute(f"SET enable_progress_bar = false; CREATE TABLE t AS {twenty_columns(PEER_ROWS)}")
    frame = con.sql("FROM t").df()
    writers = {"xpt": pyreadstat.write_xport, "sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta}
    for extension, write in writers.items():
        ours = partial(con.execute, f"CALL export_labelled('t', '{folder}/ours.{extension}', overwrite := true)")
        race(f"write {extension}", ours, "pyreadstat", partial(write, frame, f"{folder}/t.{extension}"), runs=1)
    columns = [(name, "", "", 11 if name.startswith("s") else 0) for name in frame.columns]
    sample = con.sql("FROM t LIMIT 10000").fetchall()
    sas7bdat_writer.write(folder / "t.sas7bdat", columns, sample, repeat=PEER_ROWS // len(sample))

    for path in (f"{folder}/t.{extension}" for extension in EXTENSIONS):

        def ours(path=path):
            return con.execute(f"FROM read_labelled('{path}')").to_arrow_table()

        def theirs(path=path):
            return polars_readstat.scan_readstat(path).collect()

        read = ours(), theirs().to_arrow()
        sums = [con.from_arrow(rows).aggregate("count(*), sum(i1), min(d1), max(s6)").fetchall() for rows in read]
        assert sums[0] == sums[1], sums
        race(f"read {Path(path).suffix[1:]}", ours, "polars-readstat", theirs, runs=7)


def run(sql):
    with connect() as con:
        con.execute("SET enable_progress_bar = false")
        start = time.process_time()
        con.execute(sql).fetchall()
        return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def report(what, sql):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        seconds, peak = pool.submit(run, sql).result()
    print(f"{what:28} {seconds:6.1f} CPU s {peak:6.0f} MB peak", flush=True)


def large_files(folder):
    """Each in a process of its own, for its peak memory."""
    for extension in EXTENSIONS:
        for megabytes in [100, 1000]:
            path, rows = folder / f"data.{extension}", megabytes * ROWS_PER_MB
            if extension == "sas7bdat":
                columns = [(f"n{n}", "", "", 0) for n in range(10)] + [(f"t{n}", "", "", 20) for n in range(6)]
                sample = [[i / 3] * 10 + [f"{i:020}"] * 6 for i in range(1000)]
                sas7bdat_writer.write(path, columns, sample, repeat=rows // 1000)
            else:
                query = f"SELECT {', '.join(NUMBERS + TEXTS)} FROM range({rows}) r(i)"
                report(f"write {megabytes} MB {extension}", f"CALL export_labelled({literal(query)}, '{path}')")
            report(f"read {megabytes} MB {extension}", f"SELECT max(COLUMNS(*)) FROM read_labelled('{path}')")
            path.unlink()


WORKLOADS = {"large": large_files, "peers": beside_peers}

if __name__ == "__main__":
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            WORKLOADS[name](Path(folder))
