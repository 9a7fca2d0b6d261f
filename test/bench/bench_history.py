"""The cell diff beside its peers. Arguments choose workloads by name.

Each contender runs in a process of its own, so that its peak memory is its own. It runs once to warm up and then
RUNS times. Every contender of a workload must give the same count and checksum of cells.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import harness
import history_lakes

RUNS = 7
SLOW_SECONDS = 5  # a contender this slow is run only three times
CELLS = "snapshot_id, rowid, column_name, old_value, new_value"
CHECKSUM = f"SELECT count(*), sum(hash({CELLS})) FROM ({{}})"

PLAIN = """
    WITH cells AS (
        FROM (
            SELECT snapshot_id, rowid, change_type, COLUMNS(* EXCLUDE (snapshot_id, rowid, change_type))::VARCHAR
            FROM table_changes('t', {start}, {end})
        ) UNPIVOT INCLUDE NULLS (value FOR column_name IN (COLUMNS(* EXCLUDE (snapshot_id, rowid, change_type))))
    )
    SELECT snapshot_id, rowid, column_name, old.value AS old_value, new.value AS new_value
    FROM cells old JOIN cells new USING (snapshot_id, rowid, column_name)
    WHERE old.change_type = 'update_preimage' AND new.change_type = 'update_postimage'
      AND old.value IS DISTINCT FROM new.value"""

FLOOR = """
    SELECT max(hash(*COLUMNS(*))) FROM (
        FROM ducklake_table_deletions('lake', 'main', 't', 2, 2)
        UNION ALL FROM ducklake_table_insertions('lake', 'main', 't', 2, 2)
    )"""


def ours(lake, options="", **config):
    return {"lake": lake, "sql": CHECKSUM.format(f"FROM table_changes_paired('t'{options})"), "config": config}


def plain(lake, start=2, end=2, where="true"):
    return {"lake": lake, "sql": CHECKSUM.format(f"FROM ({PLAIN.format(start=start, end=end)}) WHERE {where}")}


def unlike(contender):
    """For comparison of time only: it answers another question."""
    return contender | {"unlike": True}


ONE_ROW = ", key := ['id'], row_filter := 'id = 1234560'"
BLAME = f"SELECT count(*) FROM table_blame('t'{ONE_ROW}) WHERE snapshot_id = 2"

# The first contender of each is the one that the others are compared with.
WORKLOADS = {
    "tall": {
        "lakeledger": ours("tall"),
        "lakeledger, with a key": ours("tall", ", key := ['id']"),
        "plain SQL": plain("tall"),
        "Delta Lake and Polars": {"delta": True},
        "reading DuckLake's two scans": unlike({"lake": "tall", "sql": FLOOR}),
    },
    "wide": {"lakeledger": ours("wide"), "plain SQL": plain("wide")},
    "wide_tenth": {"lakeledger": ours("wide_tenth"), "plain SQL": plain("wide_tenth")},
    **{
        lake: {
            "lakeledger": ours(lake),
            "lakeledger, with a key": ours(lake, ", key := ['id']"),
            "the same after CHECKPOINT": unlike(ours(f"{lake}_checkpoint", ", key := ['id']")),
            "plain SQL": plain(lake, end=1001),
        }
        for lake in ["inlined", "parquet"]
    },
    "last_commit": {
        "10 snapshots": ours("young", ", start_snapshot := 9"),
        "10,000 snapshots, 200 tables": unlike(ours("old", ", start_snapshot := 9999")),
    },
    "one_row": {
        "one row's history": ours("tall", ONE_ROW),
        "one row's blame": unlike({"lake": "tall", "sql": BLAME}),
        "the full diff": unlike(ours("tall")),
        "plain SQL": plain("tall", where="rowid = 1234560"),
    },
    "taller": {
        "2M rows, 1 GB limit": ours("tall", memory_limit="1GB"),
        "20M rows, 1 GB limit": unlike(ours("taller", memory_limit="1GB")),
    },
}


def delta_cells(path):
    import deltalake
    import polars as pl

    feed = pl.DataFrame(deltalake.DeltaTable(path).load_cdf(starting_version=1, ending_version=1).read_all())
    old, new = (feed.filter(pl.col("_change_type") == f"update_{side}image").lazy() for side in ["pre", "post"])
    pairs = old.join(new, on=["_commit_version", "id"]).collect().lazy()
    cells = [
        pairs.filter(pl.col(name).ne_missing(pl.col(f"{name}_right"))).select(
            snapshot_id=pl.col("_commit_version").cast(pl.Int64) + 1,
            rowid="id",
            column_name=pl.lit(name),
            old_value=pl.col(name).cast(pl.String),
            new_value=pl.col(f"{name}_right").cast(pl.String),
        )
        for name in feed.columns
        if name != "id" and not name.startswith("_")
    ]
    return pl.concat(cells).collect()


def measure(contender):
    """Runs in the child process."""
    if "delta" in contender:
        path = history_lakes.delta()
        run = lambda: delta_cells(path)  # noqa: E731
    else:
        con = history_lakes.lake(contender["lake"]).connect("READ_ONLY", **contender.get("config", {}))
        con.execute(f"SET temp_directory = {harness.literal(history_lakes.HOME / 'spill')}")
        con.execute("SET enable_progress_bar = false")
        run = lambda: con.execute(contender["sql"]).fetchone()  # noqa: E731
    wall, cpu = [], []
    while len(wall) <= (3 if wall and wall[0] > SLOW_SECONDS else RUNS):
        started = time.perf_counter(), time.process_time()
        answer = run()
        wall.append(time.perf_counter() - started[0])
        cpu.append(time.process_time() - started[1])
    status = Path("/proc/self/status").read_text()
    peak = int(status.split("VmHWM:")[1].split()[0]) // 1024
    if "delta" in contender:
        answer = harness.connect().execute(CHECKSUM.format("FROM answer")).fetchone()
    return {"wall": statistics.median(wall[1:]), "cpu": statistics.median(cpu[1:]), "peak": peak, "answer": answer}


def compare(name, contenders):
    for contender in contenders.values():
        history_lakes.delta() if "delta" in contender else history_lakes.lake(contender["lake"])
    print(f"\n{name:<32}{'seconds':>9}{'ratio':>8}{'CPU s':>8}{'peak MB':>9}{'cells':>10}")
    first = None
    for label, contender in contenders.items():
        child = [sys.executable, __file__, "--measure", json.dumps(contender)]
        result = json.loads(subprocess.run(child, check=True, stdout=subprocess.PIPE).stdout)
        first = first or result
        if not contender.get("unlike") and result["answer"] != first["answer"]:
            sys.exit(f"{label} gave {result['answer']}, and not {first['answer']}")
        figures = f"{result['wall']:>9.3f}{result['wall'] / first['wall']:>8.2f}{result['cpu']:>8.2f}"
        cells = "" if contender.get("sql") == FLOOR else result["answer"][0]
        print(f"  {label:<30}{figures}{result['peak']:>9}{cells:>10}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(json.loads(sys.argv[2]))))
    else:
        for name in sys.argv[1:] or WORKLOADS:
            compare(name, WORKLOADS[name])
