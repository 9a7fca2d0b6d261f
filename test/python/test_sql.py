"""Runs test/sql/**/*.test."""

import pytest

from harness import ROOT
from sqllogic import kinds_of, run_file

FOLDER = ROOT / "test/sql"
CASES = [
    pytest.param(path, kind, id=f"{path.relative_to(FOLDER).with_suffix('')}-{kind}")
    for path in sorted(FOLDER.rglob("*.test"))
    for kind in kinds_of(path.read_text())
]


@pytest.mark.any_cli
@pytest.mark.parametrize(("path", "kind"), CASES)
def test_file(path, kind, new_catalog):
    if failure := run_file(path, new_catalog(kind)):
        pytest.fail(failure, pytrace=False)


@pytest.mark.parametrize(
    "record",
    [
        "query I\nSELECT 9007199254740993\n----\n9007199254740992",
        "query I\nSELECT '1.0'\n----\n1",
        "query I\nSELECT ''\n----\nNULL",
        "query I\nFROM range(2)\n----\n1\n0",
        "query I\nFROM range(2)\n----\n0",
        "query II\nSELECT 1\n----\n1",
        "statement ok\nFROM nowhere",
        "statement error\nSELECT 1\n----\nanything",
        "statement error\nFROM nowhere",
        "statement error\nSELECT only_in_the_query FROM nowhere\n----\nonly_in_the_query",
        "loop i 0 3\n\nquery I\nSELECT ${i} < 2\n----\ntrue\n\nendloop",
        "halt",
        "onlyif duckdb 1.5\nstatement ok\nFROM nowhere",
        "skipif catalog 99.0\nstatement ok\nFROM nowhere",
        "skipif duckdb 1.5\nstatement ok\nSELECT 1\n\nstatement ok\nFROM nowhere",
        "onlyif dukdb 1.5\nstatement ok\nSELECT 1",
        "require catalog 1.0\n\nstatement ok\nFROM nowhere",
    ],
)
def test_runner_fails_a_wrong_record(record, new_catalog, tmp_path):
    path = tmp_path / "wrong.test"
    path.write_text(record)
    assert run_file(path, new_catalog("duckdb"))


def test_runner_chooses_by_version(new_catalog, tmp_path):
    path, wrong = tmp_path / "chosen.test", "statement ok\nFROM nowhere\n\n"
    path.write_text(f"onlyif duckdb 99.0\n{wrong}skipif catalog 1.0\nonlyif duckdb 1.5\n{wrong}")
    assert run_file(path, new_catalog("duckdb")) is None
    path.write_text(f"require catalog 99.0\n\n{wrong}")
    with pytest.raises(pytest.skip.Exception, match="needs catalog 99.0"):
        run_file(path, new_catalog("duckdb"))
