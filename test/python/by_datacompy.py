"""Prints what datacompy finds between pairs of Parquet files. It runs in a process of its own, with its own Polars."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def ask(jobs):
    """For each `(old, new, key, options)`: the keys on one side only, each differing cell, and the seconds taken."""
    env = os.environ | {"PYTHONPATH": str(Path(sys.prefix) / "duckdb/datacompy")}
    done = subprocess.run([sys.executable, __file__, json.dumps(jobs)], env=env, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def compare(old, new, key, options):
    import datacompy
    import polars

    started = time.perf_counter()
    found = datacompy.PolarsCompare(polars.read_parquet(old), polars.read_parquet(new), key, **options)
    seconds, pairs = time.perf_counter() - started, found.intersect_rows
    cells = [
        [*row, name]
        for name in found.intersect_columns()
        if name not in key
        for row in pairs.filter(~pairs[f"{name}_match"]).select(key).rows()
    ]
    removed, added = (rows.select(key).rows() for rows in (found.df1_unq_rows, found.df2_unq_rows))
    return {"row_removed": removed, "row_added": added, "value": cells, "seconds": seconds}


if __name__ == "__main__":
    print(json.dumps([compare(*job) for job in json.loads(sys.argv[1])]))
