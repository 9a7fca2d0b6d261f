"""The SQL of one cell diff is on file, for newcomers to read and for reviewers to see change."""

import os
import re
from pathlib import Path

GOLDEN = Path(__file__).resolve().parents[1] / "fixtures" / "cell_diff.sql"
HEADER = """\
-- What table_changes_paired('pots', after := 1, key := 'pot') runs after one UPDATE of a table in files.
-- docs/code-map.md explains the parts. To write this file again: LAKELEDGER_WRITE_GOLDEN=1 make test ARGS='-k golden'
"""


def laid_out(sql):
    """The query with its files renamed, and each part indented by its depth."""
    sql = re.sub(r"'[^']*/ducklake-[-0-9a-f]+(-delete)?\.parquet'", r"'pots\1.parquet'", sql)
    sql = re.sub(r"\b1\d{15}\b", "<time>", sql)
    lines, depth = [], 0
    for line in filter(None, map(str.strip, sql.splitlines())):
        lines.append("    " * (depth - line.startswith(")")) + line)
        depth += line.count("(") - line.count(")")
    return HEADER + "\n".join(lines) + "\n"


def test_the_golden_file_is_what_a_cell_diff_runs(new_catalog):
    with new_catalog("parquet").connect() as con:
        con.execute("CREATE TABLE pots AS SELECT pot, 'basil' AS plant, 10 AS seeds FROM range(5) t(pot)")
        con.execute("UPDATE pots SET seeds = 12 WHERE pot = 3")
        con.execute("CALL enable_logging('QueryLog')")
        cells = con.execute("FROM table_changes_paired('pots', after := 1, key := 'pot')").fetchall()
        ((sql,),) = con.execute("SELECT message FROM duckdb_logs WHERE message LIKE '%relayed' || '(%'").fetchall()
    assert [cell[2:5] for cell in cells] == [("seeds", "10", "12")]
    if os.environ.get("LAKELEDGER_WRITE_GOLDEN"):
        GOLDEN.write_text(laid_out(sql))
    assert laid_out(sql) == GOLDEN.read_text()
