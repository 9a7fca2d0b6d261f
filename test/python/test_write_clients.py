"""Writes from Python: DataFrames, other writers and killed processes."""

import contextlib
import random
import subprocess
import sys
import threading
import time

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from harness import ROOT


def test_a_dataframe_loads_every_time(lake):
    lake.execute("SET threads = 2; CREATE TABLE t (n INTEGER, site VARCHAR)")
    for n in range(100):
        frame = pd.DataFrame({"n": [n], "site": pd.Categorical(["a"])})  # noqa: F841
        lake.execute("CALL db_write('frame', 't', mode := 'append')")
    assert lake.execute("FROM t ORDER BY n").fetchall() == [(n, "a") for n in range(100)]


def test_a_query_may_name_dataframes_and_the_target(lake):
    lake.execute("SET threads = 2; CREATE TABLE t AS SELECT 1 AS id, 0 AS v")
    steps = pa.table({"id": [1], "step": [2]})  # noqa: F841
    scale = pd.DataFrame({"scale": [1]})  # noqa: F841
    for _ in range(10):
        query = "SELECT id, v + step * scale AS v FROM t JOIN steps USING (id), scale"
        lake.execute("CALL db_write(?, 't', mode := 'sync', key := 'id')", [query])
    assert lake.execute("FROM t").fetchall() == [(1, 20)]


def test_a_dataframe_is_still_there_when_a_conflict_repeats_the_write(lake):
    lake.execute("CREATE TABLE t AS SELECT 1 AS id")
    frame, other, interfered = pd.DataFrame({"id": [2]}), lake.cursor(), []  # noqa: F841

    def interfere(value):
        if not interfered:
            interfered.append(other.execute("INSERT INTO lake.t VALUES (3)"))
        return value

    lake.execute("USE memory")
    lake.create_function("interfere", interfere, ["BIGINT"], "BIGINT", side_effects=True)
    lake.execute("CALL db_write('SELECT interfere(id) AS id FROM frame', 't', mode := 'upsert', key := 'id')")
    assert lake.execute("FROM lake.t ORDER BY id").fetchall() == [(1,), (2,), (3,)]


def test_a_prepared_dataframe_write_runs_once(lake):
    frame = pd.DataFrame({"id": [1]})  # noqa: F841
    lake.execute("PREPARE load AS FROM db_write('frame', 't', dry_run := true); EXECUTE load")
    with pytest.raises(duckdb.Error, match="Prepare it again"):
        lake.execute("EXECUTE load")


def test_a_registered_dataframe_is_refused_with_the_way_out(lake):
    lake.register("registered", pd.DataFrame({"n": [1]}))
    with pytest.raises(duckdb.Error, match="name its variable"):
        lake.execute("CALL db_write('registered', 't')")


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
@pytest.mark.parametrize("mode", ["append", "upsert", "sync"])
def test_a_concurrent_append_is_never_lost(new_catalog, kind, mode):
    con = new_catalog(kind).connect()
    con.execute("CREATE TABLE t AS SELECT -i AS id, 0 AS v FROM range(1, 31) r(i)")
    appended, chance = [], random.Random(mode)

    def append():
        other = con.cursor()
        while len(appended) < 6:
            time.sleep(chance.random() / 4)
            with contextlib.suppress(duckdb.TransactionException):
                other.execute("INSERT INTO lake.t VALUES (?, 0)", [len(appended)])
                appended.append(len(appended))

    # A sync deletes what its data lacks, so its data includes the other writer's rows as it sees them.
    data = "SELECT -100 AS id, 1 AS v" if mode == "append" else "SELECT id, v + (id < 0)::INTEGER AS v FROM t"
    thread = threading.Thread(target=append)
    thread.start()
    calls = 0
    while thread.is_alive():
        con.execute("CALL db_write(?, 't', mode := ?, key := ?)", [data, mode, None if mode == "append" else "id"])
        calls += 1
    assert con.execute("SELECT list(id ORDER BY id) FROM t WHERE id >= 0").fetchone() == ([0, 1, 2, 3, 4, 5],)
    assert con.execute("SELECT sum(v) FROM t").fetchone() == (calls if mode == "append" else 30 * calls,)


WRITER = """
import itertools, sys
from pathlib import Path
from harness import Catalog

con = Catalog.new("duckdb", Path(sys.argv[1])).connect()
mode = sys.argv[2]
[(last,)] = con.execute("SELECT max(generation) FROM t").fetchall()
print(flush=True)
for generation in itertools.count(last + 1):
    data = f"SELECT i + {generation * 1000} AS id, {generation} AS generation FROM range(20000) r(i)"
    if mode == "rebuild":
        data = f"SELECT *, 0 AS extra{generation} FROM ({data})"
    key = None if mode == "append" else "id"
    con.execute("CALL db_write(?, 't', mode := ?, key := ?)", [data, mode.replace("rebuild", "overwrite"), key])
    print(flush=True)
"""


def whole_table(mode, last):
    """The rows of each generation once `last` has been written."""
    earlier = {"append": 20_000, "upsert": 1000}.get(mode)
    return [(generation, earlier) for generation in range(last) if earlier] + [(last, 20_000)]


@pytest.mark.parametrize("mode", ["overwrite", "rebuild", "append", "upsert", "sync"])
def test_a_killed_write_leaves_the_old_table_or_the_new(new_catalog, mode):
    catalog, chance = new_catalog("duckdb"), random.Random(mode)
    with catalog.connect() as con:
        con.execute("CREATE TABLE t AS SELECT i AS id, 0 AS generation FROM range(20000) r(i)")
    for _ in range(3):
        command = [sys.executable, "-c", WRITER, str(catalog.folder), mode]
        with subprocess.Popen(command, cwd=ROOT / "test/python", stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            started = time.monotonic()
            assert writer.stdout.readline()
            time.sleep(chance.random() * (time.monotonic() - started))
            writer.kill()
        with catalog.connect() as con:
            found = con.execute("SELECT generation, count(*) FROM t GROUP BY ALL ORDER BY ALL").fetchall()
        assert found == whole_table(mode, found[-1][0])
