"""Runs the SQL in the tables of docs/from-r.md."""

import re

from harness import ROOT


def test_every_translation_runs(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.execute((ROOT / "scripts/demo.sql").read_text())
    tables = re.findall(r"^\| R \| SQL \|\n.*\n((?:\|.*\n)+)", (ROOT / "docs/from-r.md").read_text(), re.MULTILINE)
    assert tables
    for row in "".join(tables).splitlines():
        statements = re.findall(r"`([^`]+)`", row.split(" | ")[1])
        assert statements, row
        for sql in statements:
            con.execute(sql).fetchall()
