"""Both directions with real R. `make test-r` runs it, and the usual tests do not."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import connect
from labelled import FIXTURES, file_labels
from test_codebook_files import write_dta, write_sav, write_xpt
from test_labels_export import FORMATS, VISITS, export


@pytest.fixture
def con():
    with connect() as connection:
        yield connection


def run(script, folder):
    command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).parent / script, folder]
    subprocess.run(command, check=True, env=os.environ | {"LC_ALL": "C.UTF-8", "TZ": "UTC"})


def test_r_reads_our_files(con, tmp_path):
    con.execute(VISITS)
    for format_ in ["parquet", *FORMATS]:
        export(con, "visits", tmp_path / f"visits.{format_}")
    run("read_exports.R", tmp_path)


def test_the_fixtures_are_what_r_writes_today(con, tmp_path):
    run("write_fixtures.R", tmp_path)
    written = list(tmp_path.iterdir())
    assert len(written) == 3
    for path in written:
        assert file_labels(con, path) == file_labels(con, FIXTURES / path.name)


def test_haven_finds_the_codebook_in_our_files(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.execute("ATTACH 'ducklake:lake.ducklake' AS lake; USE lake")
    for ending, write in {"sav": write_sav, "dta": write_dta, "xpt": write_xpt}.items():
        write()
        missing = "split" if ending == "dta" else "keep"
        con.execute(f"CALL db_write('in.{ending}', '{ending}', file_options := {{missing: '{missing}'}})")
        con.execute(f"CALL export_labelled('{ending}', 'out.{ending}')")
    con.execute("CALL export_labelled('sav', 'sav.parquet')")
    run("read_codebooks.R", tmp_path)
