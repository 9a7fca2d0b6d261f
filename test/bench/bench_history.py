"""The cell diff beside its peers. Arguments choose workloads by name.

Each contender runs in a process of its own, so that its peak memory is its own. They take turns, so that a
slow spell of the machine falls on all, and the first round only warms up.
Every contender of a workload must give the same count and checksum of cells.
"""

import json
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import harness
import history_lakes

RUNS = 7
FEWEST_RUNS = 3
PATIENCE = 45  # seconds, after which a workload stops at the fewest runs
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
FETCHED = f"SELECT {CELLS} FROM table_changes_paired('t')"
BLAME = "SELECT count(*), sum(hash(column_name, value, snapshot_id)) FROM table_blame('t'{})"
NIGHTLY_BLAME = BLAME.format(", key := ['id'], row_filter := 'id = 20'")
LISTED = """
    SELECT count(*), sum(hash(column_name, value))
    FROM (SELECT COLUMNS(*)::VARCHAR FROM t) UNPIVOT INCLUDE NULLS (value FOR column_name IN (COLUMNS(*)))"""

# The first contender of each is the one that the others are compared with.
WORKLOADS = {
    "tall": {
        "lakeledger": ours("tall"),
        "lakeledger, with a key": ours("tall", ", key := ['id']"),
        "lakeledger, fetched as Arrow": {"lake": "tall", "sql": FETCHED, "fetch": True},
        "plain SQL": plain("tall"),
        "Delta Lake and Polars": {"peer": "delta"},
        "reading DuckLake's two scans": unlike({"lake": "tall", "sql": FLOOR}),
    },
    "archived": {
        "Delta Lake and Polars": {"peer": "delta"},
        "lakeledger, from the archive": ours("tall_archived"),
        "the same with a key": ours("tall_archived", ", key := ['id']"),
        "lakeledger, live": ours("tall"),
    },
    "zstd": {
        "reading DuckLake's two scans": unlike({"lake": "zstd", "sql": FLOOR}),
        "lakeledger": ours("zstd"),
        "plain SQL": plain("zstd"),
    },
    "reloaded": {"a join in Polars": {"peer": "join"}, "lakeledger": ours("reloaded", ", key := ['id']")},
    "blame": {
        "listing the cells": unlike({"lake": "thrice_updated", "sql": LISTED}),
        "blame of every cell": {"lake": "thrice_updated", "sql": BLAME.format("")},
        "the same with a key": {"lake": "thrice_updated", "sql": BLAME.format(", key := ['id']")},
    },
    "rebuilds": {
        "DELETE and INSERT": {"lake": "reloaded_nightly", "sql": NIGHTLY_BLAME},
        "CREATE OR REPLACE": {"lake": "rebuilt_nightly", "sql": NIGHTLY_BLAME},
    },
    "scattered": {"lakeledger": ours("scattered"), "plain SQL": plain("scattered")},
    "wide": {"lakeledger": ours("wide"), "plain SQL": plain("wide")},
    "wide_tenth": {"lakeledger": ours("wide_tenth"), "plain SQL": plain("wide_tenth")},
    **{
        lake: {
            "lakeledger": ours(lake),
            "lakeledger, with a key": ours(lake, ", key := ['id']"),
            "the same after CHECKPOINT": unlike(ours(f"{lake}_checkpoint", ", key := ['id']")),
            "plain SQL": plain(lake, end=commits + 1),
        }
        for lake, commits in [("inlined", 600), ("parquet", 1000)]
    },
    "last_commit": {
        "10 snapshots": ours("young", ", start_snapshot := 9"),
        "10,000 snapshots, 200 tables": unlike(ours("old", ", start_snapshot := 9999")),
    },
    "one_row": {
        "one row's history": ours("tall", ONE_ROW),
        "the same, late in its row group": unlike(ours("tall", ONE_ROW.replace("1234560", "1351670"))),
        "one row's blame": unlike({"lake": "tall", "sql": BLAME.format(ONE_ROW)}),
        "the full diff": unlike(ours("tall")),
        "the full diff, with the key": unlike(ours("tall", ", key := ['id']")),
        "plain SQL": plain("tall", where="rowid = 1234560"),
    },
    "taller": {
        "2M rows, 1 GB limit": ours("tall", memory_limit="1GB"),
        "20M rows, 1 GB limit": unlike(ours("taller", memory_limit="1GB")),
    },
}


def polars_cells(pairs, snapshot, rowid):
    """The cells that differ in joined rows, whose new columns end in `_right`."""
    import polars as pl

    cells = [
        pairs.lazy()
        .filter(pl.col(name).ne_missing(pl.col(f"{name}_right")))
        .select(
            snapshot_id=snapshot.cast(pl.Int64),
            rowid=pl.col(rowid).cast(pl.Int64),
            column_name=pl.lit(name),
            old_value=pl.col(name).cast(pl.String),
            new_value=pl.col(f"{name}_right").cast(pl.String),
        )
        for name in pairs.columns
        if f"{name}_right" in pairs.columns and not name.startswith("_")
    ]
    return pl.concat(cells).collect()


def delta_cells(path):
    import deltalake
    import polars as pl

    feed = pl.DataFrame(deltalake.DeltaTable(path).load_cdf(starting_version=1, ending_version=1).read_all())
    old, new = (feed.filter(pl.col("_change_type") == f"update_{side}image").lazy() for side in ["pre", "post"])
    return polars_cells(old.join(new, on=["_commit_version", "id"]).collect(), pl.col("_commit_version") + 1, "id")


def joined_cells(files):
    import polars as pl

    old, new = pl.scan_parquet(files[0]), pl.scan_parquet(files[1]).with_row_index("_rowid", offset=1_000_000)
    return polars_cells(old.join(new, on="id").collect(), pl.lit(2), "_rowid")


# What each reads, and how.
PEERS = {
    "delta": (history_lakes.delta, delta_cells),
    "join": (lambda: sorted(history_lakes.lake("reloaded").folder.rglob("*.parquet")), joined_cells),
}


def serve(contender):
    """The child process: one timed run for each line that it reads."""
    if "peer" in contender:
        build, cells = PEERS[contender["peer"]]
        run = partial(cells, build())
    else:
        con = history_lakes.lake(contender["lake"]).connect("READ_ONLY", **contender.get("config", {}))
        con.execute(f"SET temp_directory = {harness.literal(history_lakes.HOME / 'spill')}")
        con.execute("SET enable_progress_bar = false")

        def run():
            result = con.execute(contender["sql"])
            return result.to_arrow_table() if contender.get("fetch") else result.fetchone()

    for _ in sys.stdin:
        started = time.perf_counter()
        answer = run()
        seconds = time.perf_counter() - started
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024
        if not isinstance(answer, tuple):
            with harness.connect() as checker:
                answer = checker.execute(CHECKSUM.format("FROM answer")).fetchone()
        print(json.dumps({"seconds": seconds, "peak": peak, "answer": answer}), flush=True)


def compare(name, contenders):
    for contender in contenders.values():
        PEERS[contender["peer"]][0]() if "peer" in contender else history_lakes.lake(contender["lake"])
    command = [sys.executable, __file__, "--serve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    children = {label: subprocess.Popen([*command, json.dumps(each)], **pipes) for label, each in contenders.items()}
    runs, started, rounds = {label: [] for label in contenders}, time.monotonic(), 0
    while rounds <= FEWEST_RUNS or (rounds <= RUNS and time.monotonic() - started < PATIENCE):
        for label, child in children.items():
            print(file=child.stdin, flush=True)
            runs[label].append(json.loads(child.stdout.readline()))
        rounds += 1
    for child in children.values():
        child.communicate()

    print(f"\n{f'{name}, {rounds - 1} runs':<34}{'seconds':>9}{'ratio':>8}{'peak MB':>9}{'cells':>10}")
    medians = {label: statistics.median(run["seconds"] for run in own[1:]) for label, own in runs.items()}
    first = next(iter(contenders))
    right = next(runs[label][-1]["answer"] for label, each in contenders.items() if not each.get("unlike"))
    for label, contender in contenders.items():
        last = runs[label][-1]
        if not contender.get("unlike") and last["answer"] != right:
            sys.exit(f"{label} gave {last['answer']}, and not {right}")
        cells = "" if contender.get("sql") == FLOOR else last["answer"][0]
        figures = f"{medians[label]:>9.3f}{medians[label] / medians[first]:>8.2f}{last['peak']:>9}{cells:>10}"
        print(f"  {label:<32}{figures}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(json.loads(sys.argv[2]))
    else:
        for name in sys.argv[1:] or WORKLOADS:
            compare(name, WORKLOADS[name])
