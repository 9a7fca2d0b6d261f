"""An export or a viewer page has its name only once it is whole."""

import resource
import subprocess
import sys

import duckdb
import pytest

from harness import ROOT, literal

ENDINGS = ["parquet", "xpt", "sav", "dta", "html"]


def save(con, path):
    call = "view_table_changes('t', path := ?" if str(path).endswith("html") else "export_labelled('t', ?"
    con.execute(f"CALL {call}, overwrite := true)", [str(path)])


@pytest.fixture
def out(lake, tmp_path):
    lake.execute("CREATE TABLE t AS SELECT i AS id, md5(i::VARCHAR) AS s FROM range(5000) r(i)")
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_a_full_disk_leaves_the_folder_as_it_was(lake, out):
    before = {out / f"old.{ending}": "kept" for ending in ENDINGS}
    for path, text in before.items():
        path.write_text(text)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for name in [f"{stem}.{ending}" for stem in ["old", "new"] for ending in ENDINGS]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
        try:
            with pytest.raises(duckdb.Error, match=f"write.*{name}"):
                save(lake, out / name)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_text() for path in out.iterdir()} == before


KILLED = """
import resource, signal, sys
import harness

con = harness.connect()
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
con.execute("CALL export_labelled('SELECT i, md5(i::VARCHAR) s FROM range(5000) r(i)', ?)", [sys.argv[1]])
"""


@pytest.mark.parametrize("ending", ["parquet", "sav"])
def test_a_killed_export_leaves_nothing_under_its_name(lake, out, ending):
    path = out / f"a.{ending}"
    assert subprocess.run([sys.executable, "-B", "-c", KILLED, path], cwd=ROOT / "test/python").returncode < 0
    assert [(file.suffix, file.stat().st_size) for file in out.iterdir()] == [(".partial", 20_000)]
    save(lake, path)
    assert path.stat().st_size > 20_000


def test_paths_mean_what_they_do_to_duckdb(lake, out):
    lake.execute(f"SET GLOBAL home_directory = {literal(out)}")
    save(lake, "~/a.sav")
    save(lake, f"file://{out}/b.parquet")
    assert sorted(file.name for file in out.iterdir()) == ["a.sav", "b.parquet"]


def test_only_what_duckdb_allows_is_written(lake, out):
    (out / "open").mkdir()
    [(data,)] = lake.execute("SELECT data_path FROM lake.settings()").fetchall()
    lake.execute(f"SET allowed_directories = [{literal(out / 'open')}, {literal(data)}]")
    lake.execute(f"SET allowed_paths = [{literal(out / 'one.sav')}]; SET enable_external_access = false")
    for ending in ENDINGS:
        save(lake, out / f"open/a.{ending}")
        with pytest.raises(duckdb.Error, match="disabled by configuration"):
            save(lake, out / f"open/../a.{ending}")
    save(lake, out / "one.sav")
    assert sorted(file.name for file in out.rglob("*.*")) == sorted(["one.sav", *(f"a.{ending}" for ending in ENDINGS)])
