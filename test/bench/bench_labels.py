"""Time and peak memory of reading and writing statistical files of 100 MB and 1 GB, each in a process of its own."""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import sas7bdat_writer
from harness import connect, literal

ROWS_PER_MB = 5000  # of ten numbers and six texts of 20 bytes
NUMBERS = [f"i / {n + 3} AS n{n}" for n in range(10)]
TEXTS = [f"lpad((i % 997)::VARCHAR, 20, '{n}') AS t{n}" for n in range(6)]


def run(sql):
    with connect() as con:
        start = time.process_time()
        con.execute(sql).fetchall()
        return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def report(what, sql):
    with ProcessPoolExecutor(1) as pool:
        seconds, peak = pool.submit(run, sql).result()
    print(f"{what:28} {seconds:6.1f} CPU s {peak:6.0f} MB peak", flush=True)


def write_sas7bdat(path, rows):
    columns = [(f"n{n}", "", "", 0) for n in range(10)] + [(f"t{n}", "", "", 20) for n in range(6)]
    sample = [[i / 3] * 10 + [f"{i:020}"] * 6 for i in range(1000)]
    sas7bdat_writer.write(path, columns, sample, repeat=rows // 1000)


def main():
    for extension in ["xpt", "sav", "dta", "sas7bdat"]:
        for megabytes in [100, 1000]:
            with tempfile.TemporaryDirectory() as folder:
                path, rows = Path(folder) / f"data.{extension}", megabytes * ROWS_PER_MB
                if extension == "sas7bdat":
                    write_sas7bdat(path, rows)
                else:
                    query = f"SELECT {', '.join(NUMBERS + TEXTS)} FROM range({rows}) r(i)"
                    report(f"write {megabytes} MB {extension}", f"CALL export_labelled({literal(query)}, '{path}')")
                report(f"read {megabytes} MB {extension}", f"SELECT max(COLUMNS(*)) FROM read_labelled('{path}')")


if __name__ == "__main__":
    main()
