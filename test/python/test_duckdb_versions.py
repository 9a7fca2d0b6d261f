"""One binary on other DuckDB versions. No DuckLake for 2.0 can be installed, so those tests need no lake."""

import os
import subprocess
import sys
import textwrap

import pytest

from harness import DUCKDB_HOME, EXTENSION

PRELUDE = """
import duckdb, subprocess, sys, time
from concurrent.futures import ThreadPoolExecutor

assert duckdb.__version__ == {version!r}
con = duckdb.connect("db.duckdb", config=dict(allow_unsigned_extensions=True, autoinstall_known_extensions=False))

def outcome(sql):
    try:
        return con.execute(sql).fetchall()
    except duckdb.Error as error:
        return str(error).splitlines()[0]

print(outcome("LOAD '{extension}'"))
"""
SUPPORTED = pytest.mark.parametrize("version", ["1.5.5", "2.0.1"])


@pytest.fixture
def run(tmp_path):
    """Runs Python in a process with that DuckDB, and returns the lines printed, the outcome of LOAD first."""

    def run_on(version, code):
        script = PRELUDE.format(version=version, extension=EXTENSION) + textwrap.dedent(code)
        env = os.environ | {"PYTHONPATH": str(DUCKDB_HOME / version)}
        done = subprocess.run(
            [sys.executable, "-c", script], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run_on


def test_an_older_duckdb_is_refused_and_goes_on_working(run):
    load, after = run("1.4.5", "print(outcome('SELECT 42'))")
    assert "DuckDB v1.4.5 is not supported" in load and "1.5.2" in load
    assert after == "[(42,)]"


@SUPPORTED
def test_calls_connect_through_a_handle_that_owns_nothing(run, version):
    load, listed, no_lake, opened = run(
        version,
        """
        print(outcome("SELECT name FROM lakeledger_functions() WHERE name = 'table_blame'"))
        print(outcome("FROM table_blame('t')"))
        con.close()
        print(subprocess.run([sys.executable, "-c", "import duckdb; duckdb.connect('db.duckdb')"]).returncode)
        """,
    )
    assert (load, listed, opened) == ("[]", "[('table_blame',)]", "0")
    assert "table_blame: no DuckLake is attached" in no_lake


@SUPPORTED
def test_the_callers_transaction_is_seen(run, version):
    _, before, during, after = run(
        version,
        """
        for first in ("SELECT 1", "BEGIN", "ROLLBACK"):
            con.execute(first)
            print(outcome("CALL set_table_comment('t', 'x')"))
        """,
    )
    assert "cannot run inside your transaction" in during
    assert "no DuckLake is attached" in before and "no DuckLake is attached" in after


@SUPPORTED
def test_the_callers_interrupt_is_seen(run, version):
    _, interrupted, after = run(
        version,
        """
        endless = "CALL export_labelled('SELECT sum(hash(range)) AS n FROM range(10000000000000)', 'out.parquet')"
        call = ThreadPoolExecutor(1).submit(outcome, endless)
        while not call.done():
            time.sleep(0.5)
            con.interrupt()
        print(call.result())
        print(outcome("SELECT 42"))
        """,
    )
    assert "interrupt" in interrupted.lower()
    assert after == "[(42,)]"


@SUPPORTED
@pytest.mark.parametrize("lock", ["SELECT 1", "SET lock_configuration = true"])
def test_a_question_that_fails_to_bind_costs_no_transaction(run, version, lock):
    """To follow labels, the lateral subquery's function is bound alone, which fails."""
    _, exported, settings_kept = run(
        version,
        f"""
        con.execute("CREATE TABLE t AS SELECT 2 AS n; COMMENT ON COLUMN t.n IS 'Count'; {lock}")
        before = outcome("FROM duckdb_settings()")
        print(outcome("FROM export_labelled('SELECT t.n, range FROM t, range(t.n)', 'out.parquet')"))
        print(outcome("FROM duckdb_settings()") == before)
        """,
    )
    assert (exported, settings_kept) == ("[('out.parquet', 'parquet', 2, 1, [])]", "True")


def test_labels_come_from_the_nested_schema_that_is_named(run):
    _, *labels = run(
        "2.0.1",
        """
        con.execute("CREATE SCHEMA sales; CREATE SCHEMA sales.europe; CREATE SCHEMA europe")
        for name in ("db.sales.europe.t", "db.europe.t"):
            con.execute(f"CREATE TABLE {name} (n INTEGER); COMMENT ON COLUMN {name}.n IS '{name}'")
        names = [("db", "europe.t"), ("db", "sales.europe.t"), ("db", "db.sales.europe.t"), ("db.sales.europe", "t")]
        for use, name in names:
            con.execute(f"USE {use}; CALL export_labelled('{name}', 'out.parquet', overwrite := true)")
            print(outcome("SELECT label FROM file_labels('out.parquet')")[0][0])
        """,
    )
    assert labels == ["db.europe.t"] + ["db.sales.europe.t"] * 3
