"""Runs every SQL block of the README and the manual, and compares the output shown after it."""

import re

import pytest

from harness import ROOT, connect
from sqllogic import check_error, run_as_text

BLOCK = re.compile(r"^```sql\n(?P<sql>(?s:.*?))^```\n(?:\n*```(?:text)?\n(?P<output>(?s:.*?))^```$)?", re.MULTILINE)
PAGES = [page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())]
# These need more than the demo lake: test_clients, test_reference and test_shared_lake run them.
PAGES = [page for page in PAGES if page.name not in ("install.md", "reference.md")]


def table_shown(output):
    """The header and rows of a table in the CLI's duckbox, box or markdown mode."""
    lines = output.splitlines()
    rules = [number for number, line in enumerate(lines) if re.fullmatch(r"├.*|\|[-:| ]*-[-:| ]*\|", line)]
    assert rules, f"the output is neither a table nor an error:\n{output}"
    header = next(line for line in lines if line[:1] in "│|")
    body = lines[rules[0] + 1 : rules[1] if len(rules) > 1 else None]
    rows = [header, *(line for line in body if line.startswith(header[0]))]
    return [[cell.strip() for cell in row.split(header[0])[1:-1]] for row in rows]


def same_cell(shown, actual):
    return re.fullmatch(".*".join(map(re.escape, shown.split("…"))), actual, re.DOTALL)


def check_block(con, sql, output):
    if output and (error := re.match(r"[\w ]*Error: (.*)", output, re.DOTALL)):
        pieces = (r"\s+".join(map(re.escape, piece.split())) for piece in error[1].split("…"))
        return check_error(con, sql, f"<REGEX>:.*{'.*'.join(pieces)}.*")
    names, _, rows = run_as_text(con, sql)
    if output:
        actual = [names, *(["NULL" if value is None else value for value in row] for row in rows)]
        shown = table_shown(output)
        same = [len(row) for row in shown] == [len(row) for row in actual] and all(
            all(map(same_cell, want, got)) for want, got in zip(shown, actual, strict=True)
        )
        assert same, "\n".join([sql, "shown:", output, "got:", *map(" | ".join, actual)])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "build").mkdir()
    (tmp_path / "build/release").symlink_to(ROOT / "build/release")
    blocks = list(BLOCK.finditer(page.read_text()))
    with connect() as con:
        if not re.search(r"^ATTACH\b", blocks[0]["sql"], re.MULTILINE):
            con.execute((ROOT / "scripts/demo.sql").read_text())
        for block in blocks:
            check_block(con, block["sql"], block["output"])
