"""Asking a lake of many tables, and comparing two files. Arguments choose workloads by name."""

import statistics
import sys
import tempfile
import time

import by_datacompy
from harness import Catalog, connect
from history_lakes import twenty_columns

ROWS, LARGE_ROWS = 2_000_000, 20_000_000


def timed(con, sql):
    started = time.perf_counter()
    rows = con.execute(sql).fetchall()
    return time.perf_counter() - started, rows


def many_tables(folder):
    lakes = {}
    for tables in (3, 300):
        lakes[tables] = con = Catalog.new("duckdb", tempfile.mkdtemp(dir=folder)).connect()
        made = "".join(f"CREATE TABLE t{n} AS {twenty_columns(1000)};" for n in range(tables))
        con.execute(f"BEGIN; {made} COMMIT; CALL tag_snapshot('lock')")
        for n in range(3):
            con.execute(f"CALL set_table_key('t{n}', 'id'); UPDATE t{n} SET i1 = -1 WHERE id % 10 = 0")
    for function in ("lake_changes", "check_history"):
        turns = [[timed(con, f"FROM {function}('*', after := 'lock')") for con in lakes.values()] for _ in range(7)]
        assert all(few[1] and len(few[1]) == len(many[1]) for few, many in turns)
        few, many = (statistics.median(seconds for seconds, _ in own) for own in zip(*turns, strict=True))
        print(f"{function}: {many:.3f} s among 300 tables, {few:.3f} s among 3: {many / few:.2f} times")


def two_files(folder, rows):
    old, new = f"{folder}/old.parquet", f"{folder}/new.parquet"
    with connect(temp_directory=f"{folder}/spill") as con:
        con.execute(f"COPY ({twenty_columns(rows)}) TO '{old}'")
        con.execute(
            f"COPY (SELECT * REPLACE (i1 + (id % 100 = 0)::INT AS i1) FROM '{old}' ORDER BY hash(id)) TO '{new}'"
        )
    return old, new


def comparing(folder):
    (old, new), con = two_files(folder, ROWS), connect()
    names = [name for name, *_ in con.execute(f"DESCRIBE '{old}'").fetchall()][1:]
    differs = " OR ".join(f"a.{name} IS DISTINCT FROM b.{name}" for name in names)
    cells = ", ".join(
        f"if(a.{name} IS DISTINCT FROM b.{name}, ['{name}', a.{name}::TEXT, b.{name}::TEXT], NULL)" for name in names
    )
    pairs = f"SELECT id, unnest([{cells}]) AS cell FROM '{old}' a FULL JOIN '{new}' b USING (id) WHERE {differs}"
    join = f"SELECT count(cell) FROM ({pairs})"
    checks = "".join(f"SELECT id FROM '{path}' GROUP BY id HAVING count(*) > 1;" for path in (old, new))
    ways = {
        "compare_tables": f"SELECT count(new_value) FROM compare_tables('{old}', '{new}', key := 'id')",
        "A hand-written join": join,
        "The same, after a check that no key repeats": checks + join,
    }
    times = {name: [] for name in [*ways, "datacompy with Polars"]}
    for _ in range(5):
        for name, sql in ways.items():
            seconds, rows = timed(con, sql)
            assert rows == [(ROWS // 100,)]
            times[name].append(seconds)
        (theirs,) = by_datacompy.ask([[old, new, ["id"], {}]])
        assert len(theirs["value"]) == ROWS // 100
        times["datacompy with Polars"].append(theirs["seconds"])
    for name, own in times.items():
        print(f"{name}: {statistics.median(own):.2f} s")


def large(folder):
    old, new = two_files(folder, LARGE_ROWS)
    with connect(memory_limit="1GB", temp_directory=f"{folder}/spill") as con:
        seconds, rows = timed(con, f"SELECT count(new_value) FROM compare_tables('{old}', '{new}', key := 'id')")
    assert rows == [(LARGE_ROWS // 100,)]
    print(f"{LARGE_ROWS} rows under 1 GB: {seconds:.0f} s")


for name in sys.argv[1:] or ["many_tables", "comparing", "large"]:
    with tempfile.TemporaryDirectory() as scratch:
        {"many_tables": many_tables, "comparing": comparing, "large": large}[name](scratch)
