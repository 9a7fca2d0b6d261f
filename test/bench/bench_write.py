"""db_write against the same write in bare SQL, and a write that is larger than memory."""

import statistics
import tempfile
import time
from pathlib import Path

from harness import Catalog

ROWS, LARGE_ROWS, RUNS = 2_000_000, 20_000_000, 9
VALUES = ["site", "visit", "weight", "dose", "seen", "code", "note"]


def rows(count):
    return f"""
        SELECT i AS id, (hash(i) % 200)::INTEGER AS site, (i % 12)::INTEGER AS visit, hash(i, 1) % 9000 / 70 AS weight,
               (hash(i, 2) % 5000 / 100)::DECIMAL(6, 2) AS dose, DATE '2020-01-01' + (i % 1500)::INTEGER AS seen,
               'C' || hash(i, 3) % 500 AS code, md5(i::VARCHAR) AS note
        FROM range({count}) r(i)"""


def transfer(count):
    """The same rows with 1% changed: most of them updated, some deleted and some new."""
    return f"""
        SELECT * REPLACE (if(id % 1000 = 1, -id, id) AS id, weight + (id % 125 = 0)::INTEGER AS weight)
        FROM ({rows(count)})"""


def by_hand(source):
    differs = " OR ".join(f"t.{name} IS DISTINCT FROM s.{name}" for name in VALUES)
    merge = f"""
        MERGE INTO t USING {source} s ON t.id = s.id
        WHEN MATCHED AND ({differs}) THEN UPDATE WHEN NOT MATCHED THEN INSERT"""
    delete = f"DELETE FROM t WHERE NOT EXISTS (FROM {source} s WHERE s.id = t.id)"
    return [f"BEGIN; {delete}; {merge}; COMMIT", f"BEGIN; {merge}; {delete}; COMMIT"]


def timed(con, sql):
    wall, cpu = time.perf_counter(), time.process_time()
    con.execute(sql).fetchall()
    return time.perf_counter() - wall, time.process_time() - cpu


def compare(con, folder, name, limit, ours, bare):
    """Runs the statements in turn, each on a fresh table, and holds ours against the fastest of the others."""
    times, contents = {sql: [] for sql in [ours, *bare]}, set()
    for _ in range(RUNS):
        for sql in times:
            con.execute(f"CREATE OR REPLACE TABLE t AS FROM '{folder}/rows.parquet'")
            times[sql].append(timed(con, sql))
            contents.add(con.execute("SELECT count(*), sum(hash(id, weight)) FROM t").fetchone())
        con.execute("CALL ducklake_expire_snapshots('lake', older_than := now())")
        con.execute("CALL ducklake_cleanup_old_files('lake', cleanup_all := true)")
    assert len(contents) == 1, f"{name}: the statements wrote different tables"
    medians = {sql: [statistics.median(part) for part in zip(*runs, strict=True)] for sql, runs in times.items()}
    (wall, cpu), (bare_wall, bare_cpu) = medians[ours], min(medians[sql] for sql in bare)
    print(
        f"{name:<22} {wall:6.2f} s, bare SQL {bare_wall:6.2f} s: {wall / bare_wall:.2f}x"
        f" (CPU {cpu / bare_cpu:.2f}x){f', target {limit}x' if limit else ''}",
        flush=True,
    )


def against_bare_sql(folder):
    con = Catalog.new("duckdb", folder).connect()
    con.execute(f"COPY ({rows(ROWS)}) TO '{folder}/rows.parquet'")
    con.execute(f"CREATE TABLE transfer AS {transfer(ROWS)}; COPY transfer TO '{folder}/transfer.csv'")
    print(f"{ROWS:,} rows of 8 columns, median of {RUNS}")
    overwrite = "CALL db_write('transfer', 't')"
    compare(con, folder, "overwrite", 1.2, overwrite, ["BEGIN; DELETE FROM t; INSERT INTO t FROM transfer; COMMIT"])
    # CREATE OR REPLACE deletes no rows, which is why it is faster and why it cuts the history.
    compare(con, folder, "  or CREATE OR REPLACE", None, overwrite, ["CREATE OR REPLACE TABLE t AS FROM transfer"])
    append = "CALL db_write('{}', 't', mode := 'append')"
    compare(con, folder, "append", 1.2, append.format("transfer"), ["INSERT INTO t FROM transfer"])
    sync = "CALL db_write('transfer', 't', mode := 'sync', key := ['id'])"
    compare(con, folder, "sync, 1% changed", 1.5, sync, by_hand("transfer"))
    csv = f"{folder}/transfer.csv"
    compare(con, folder, "append a CSV, checked", None, append.format(csv), [f"INSERT INTO t FROM '{csv}'"])


def larger_than_memory(folder):
    con = Catalog.new("duckdb", folder).connect(memory_limit="1GB", temp_directory=str(folder / "spill"))
    print(f"{LARGE_ROWS:,} rows with memory_limit = '1GB', one run")
    for name, data, options, expected in [
        ("create", rows(LARGE_ROWS), "", (LARGE_ROWS, 0, 0)),
        ("overwrite from itself", "t", "", (LARGE_ROWS, 0, LARGE_ROWS)),
        ("sync, 1% changed", transfer(LARGE_ROWS), ", mode := 'sync', key := 'id'", (20_000, 160_000, 20_000)),
    ]:
        start = time.perf_counter()
        call = f"SELECT rows_inserted, rows_updated, rows_deleted FROM db_write(?, 't'{options})"
        assert con.execute(call, [data]).fetchone() == expected
        print(f"{name:<22} {time.perf_counter() - start:6.2f} s", flush=True)


if __name__ == "__main__":
    for part in [against_bare_sql, larger_than_memory]:
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
