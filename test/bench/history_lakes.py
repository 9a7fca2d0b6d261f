"""The lakes that bench_history.py reads. Each is built once and kept in build/bench."""

import os
import shutil
from pathlib import Path

import harness

HOME = Path(os.environ.get("LAKELEDGER_BENCH_DIR", harness.ROOT / "build/bench"))
EDIT = {"i1": "i1 + 1", "s1": "s1 || '*'"}  # of every tenth row


def twenty_columns(rows):
    """8 BIGINT, 6 DOUBLE and 6 VARCHAR columns. `id` equals the rowid."""
    integers = [f"(hash(n, {k}) % 1000000)::BIGINT AS i{k}" for k in range(1, 8)]
    doubles = [f"(hash(n, {k}, 0) % 1000000) / 100 AS d{k}" for k in range(1, 7)]
    texts = [f"'text ' || (hash(n, {k}, 1) % {10**k}) AS s{k}" for k in range(1, 7)]
    return f"SELECT n AS id, {', '.join(integers + doubles + texts)} FROM range({rows}) r(n)"


def tall(rows):
    yield f"CREATE TABLE t AS {twenty_columns(rows)}"
    yield f"UPDATE t SET {', '.join(f'{name} = {value}' for name, value in EDIT.items())} WHERE id % 10 = 0"


def zstd(rows):
    yield "CALL lake.set_option('parquet_compression', 'zstd')"
    yield from tall(rows)


def thrice_updated(rows):
    yield from tall(rows)
    yield "UPDATE t SET d1 = d1 + 1 WHERE id % 7 = 0"
    yield "UPDATE t SET i1 = 0, s2 = 'none' WHERE id % 20 = 0"


def nights(rebuilt):
    """Forty loads of 500 rows, each with one more row edited."""
    yield f"CREATE TABLE t AS {twenty_columns(500)}"
    for night in range(1, 41):
        rows = f"SELECT * REPLACE (i1 + (id < {night})::INT AS i1) FROM ({twenty_columns(500)})"
        yield f"CREATE OR REPLACE TABLE t AS {rows}" if rebuilt else f"BEGIN; DELETE FROM t; INSERT INTO t {rows}; END"


def reloaded(rows):
    """All rows again in another order, one in a hundred with an edit."""
    yield f"CREATE TABLE t AS {twenty_columns(rows)}"
    again = f"SELECT * REPLACE (i1 + (id % 100 = 0)::INT AS i1) FROM ({twenty_columns(rows)}) ORDER BY hash(id)"
    yield f"BEGIN; DELETE FROM t; INSERT INTO t {again}; END"


def archived(rows):
    yield from tall(rows)
    yield "CALL archive_history('*'); CALL expire_history(now(), cleanup := true)"


def scattered():
    """The worst case for skipping columns: every tenth row has one cell updated, and every column has its turn."""
    yield f"CREATE TABLE t AS {twenty_columns(2_000_000)}"
    numbers = [*(f"i{k}" for k in range(1, 8)), *(f"d{k}" for k in range(1, 7))]
    edits = {name: f"{name} + 1" for name in numbers} | {f"s{k}": f"s{k} || '*'" for k in range(1, 7)}
    turns = [f"{name} = if(id % {len(edits)} = {at}, {edit}, {name})" for at, (name, edit) in enumerate(edits.items())]
    yield f"UPDATE t SET {', '.join(turns)} WHERE id % 10 = 0"


def wide(every):
    values = ["(hash(n, {k}) % 1000)::BIGINT", "(hash(n, {k}) % 1000) / 10", "'text ' || (hash(n, {k}) % 100)"]
    columns = ", ".join(f"{values[k % 3].format(k=k)} AS c{k}" for k in range(1, 300))
    yield f"CREATE TABLE t AS SELECT n AS id, {columns} FROM range(200000) r(n)"
    yield f"UPDATE t SET c150 = c150 + 1 WHERE id % {every} = 0"


def small_commits(inlined, checkpoint=False, commits=1000):
    yield f"CALL lake.set_option('data_inlining_row_limit', {10 if inlined else 0})"
    yield "CREATE TABLE t AS SELECT n AS id, 0 AS amount, 'open' AS status FROM range(1000) r(n)"
    yield from (f"UPDATE t SET amount = {n + 1} WHERE id = {n * 7 % 1000}" for n in range(commits))
    if checkpoint:
        yield "CHECKPOINT lake"


def long_lived(snapshots, tables):
    yield "CREATE TABLE t AS SELECT n AS id, 0 AS amount FROM range(1000) r(n)"
    yield from (f"CREATE TABLE t{k} (id BIGINT, amount INTEGER)" for k in range(1, tables))
    names = ["t", *(f"t{k}" for k in range(1, tables))]
    yield from (f"INSERT INTO {names[n % tables]} VALUES ({1000 + n}, 0)" for n in range(snapshots - tables - 2))
    yield "UPDATE t SET amount = 1 WHERE id = 500"


RECIPES = {
    "tall": lambda: tall(2_000_000),
    "taller": lambda: tall(20_000_000),
    "tall_archived": lambda: archived(2_000_000),
    "zstd": lambda: zstd(1_000_000),
    "thrice_updated": lambda: thrice_updated(200_000),
    "rebuilt_nightly": lambda: nights(rebuilt=True),
    "reloaded_nightly": lambda: nights(rebuilt=False),
    "reloaded": lambda: reloaded(1_000_000),
    "scattered": scattered,
    "wide": lambda: wide(1),
    "wide_tenth": lambda: wide(10),
    "inlined": lambda: small_commits(True, commits=600),
    "parquet": lambda: small_commits(False),
    "inlined_checkpoint": lambda: small_commits(True, checkpoint=True, commits=600),
    "parquet_checkpoint": lambda: small_commits(False, checkpoint=True),
    "young": lambda: long_lived(10, 2),
    "old": lambda: long_lived(10_000, 200),
}


def cached(name, build):
    folder = HOME / name
    if not (folder / "complete").exists():
        print(f"(building {name})", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / "complete").touch()
    return folder


def lake(name):
    def build(folder):
        with harness.Catalog.new("duckdb", folder).connect() as con:
            con.execute("SET enable_progress_bar = false")
            for statement in RECIPES[name]():
                con.execute(statement)

    return harness.Catalog.new("duckdb", cached(name, build))


def delta():
    """The `tall` table and its edit in Delta Lake, with the change feed on."""

    def build(folder):
        import deltalake

        rows = harness.connect().sql(twenty_columns(2_000_000)).to_arrow_table()
        deltalake.write_deltalake(folder / "t", rows, configuration={"delta.enableChangeDataFeed": "true"})
        deltalake.DeltaTable(folder / "t").update(updates=EDIT, predicate="id % 10 = 0")

    return cached("delta", build) / "t"
