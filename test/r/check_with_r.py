"""Both directions with real R. `make test-r` runs it, and the usual tests do not."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import connect
from labelled import FIXTURES, file_labels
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
    for fixture in FIXTURES.iterdir():
        assert file_labels(con, tmp_path / fixture.name) == file_labels(con, fixture)
