"""The path that `make test-cli` takes, on the venv's CLI, and the demo on the CLI under test."""

import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from cli import Cli, Died
from harness import ROOT, connect, versions
from histories.trial import run
from sqllogic import in_transaction, run_file

OWN = Cli(str(Path(sys.prefix) / "bin/duckdb"))


def demo_diff(con, folder, migrating=False):
    folder.mkdir()
    demo = (ROOT / "scripts/demo.sql").read_text().replace("ducklake:trial", f"ducklake:{folder}/trial")
    if migrating:
        attach = f"ATTACH 'ducklake:{folder}/trial.ducklake' AS trial (AUTOMATIC_MIGRATION)"
        fifth = "BEGIN; -- snapshot 5"
        assert fifth in demo
        migration = f"RESET GLOBAL ducklake_default_version; USE memory; DETACH trial; {attach}; USE trial;"
        demo = demo.replace(fifth, migration + fifth)
    con.execute(demo)
    return con.execute((ROOT / "scripts/demo_diff.sql").read_text()).fetchall()


@pytest.mark.any_cli
def test_the_demo_gives_the_same_cell_diff(cli, tmp_path):
    cli = cli or OWN
    with connect() as ours, cli.connect() as theirs:
        expected = demo_diff(ours, tmp_path / "ours")
        assert (3, 102, "weight_kg", "154.0", "69.9", "site 1 nurse", "Weight was in pounds") in expected
        assert demo_diff(theirs, tmp_path / "theirs", cli.sort == "migrated") == expected
        assert theirs.take_warnings() == []


@pytest.mark.any_cli
def test_a_catalog_has_the_version_that_its_sort_names(cli, new_catalog):
    catalog = new_catalog("duckdb", cli or OWN)
    newest = "{}.{}".format(*versions(Cli(catalog.cli.path))["catalog"])
    version = f"SELECT value[:3] FROM {catalog.metadata}.ducklake_metadata WHERE key = 'version'"
    with catalog.connect() as con:
        assert con.execute(version).fetchall() == [(newest if catalog.cli.sort == "default" else "1.0",)]
        if catalog.migrating:
            con.execute(catalog.migrate_sql())
            assert con.execute(version).fetchall() == [(newest,)]


@pytest.mark.any_cli
def test_a_migration_can_tell_an_open_transaction(cli, new_catalog):
    with new_catalog("duckdb", cli or OWN).connect() as con:
        assert not in_transaction(con)
        con.execute("BEGIN; CREATE TABLE t (n INTEGER)")
        assert in_transaction(con)
        con.execute("COMMIT; FROM t")
        assert not in_transaction(con)


@pytest.mark.parametrize("name", ["overtaken_transaction", "flush_after_rewrite"])
def test_a_file_with_a_second_connection_or_maintenance(name, new_catalog):
    path = ROOT / f"test/sql/history/traps/{name}.test"
    assert run_file(path, new_catalog("duckdb", OWN)) is None


def test_a_history(new_catalog):
    outcome = run(0, lambda: nullcontext(new_catalog("duckdb", OWN)))
    assert outcome.wrong is None
    assert outcome.answers[True, "right"]


@pytest.mark.parametrize(
    ("record", "failure"),
    [
        ("query I\nSELECT '1.0'; -- text\n----\n1", "got:\n1.0"),
        ("query I\nSELECT ';'; CALL range(1)\n----\n1", "got:\n0"),
        ("statement ok\nFROM nowhere", "Catalog Error"),
        ("statement ok\nCALL with_transaction($$INSERT INTO t SELECT write_log('hm', level := 'warning')$$)", ": hm"),
    ],
)
def test_a_wrong_record_or_a_warning_fails(record, failure, new_catalog, tmp_path):
    path = tmp_path / "wrong.test"
    lake = "ATTACH 'ducklake:__TEST_DIR__/lake.ducklake' AS lake; USE lake; CREATE TABLE t (v VARCHAR)"
    path.write_text(f"statement ok\n{lake}\n\n{record}")
    assert failure in run_file(path, new_catalog("duckdb", OWN))


def test_a_crash_is_no_sql_error():
    with OWN.connect() as con:
        os.killpg(con.process.child.pid, signal.SIGKILL)
        with pytest.raises(Died):
            con.execute("SELECT 1")
