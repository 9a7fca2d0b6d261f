"""Long calls tell DuckDB's log how far they have come, when it is switched on as the manual says."""

from harness import code_block

STAGES = "SELECT message FROM duckdb_logs WHERE type = 'lakeledger' ORDER BY timestamp"


def test_stages_are_logged_in_order_and_names_stay_text(lake):
    lake.execute("CALL db_write('SELECT 1 AS id', 'before')")
    lake.execute(code_block("performance.md", "Watching a long call", "sql").replace("stdout", "memory"))
    lake.execute("""
        CALL db_write('SELECT 1 AS id, 2 AS x', '"it''s"'); UPDATE "it's" SET x = 3;
        CALL seal_history(tables := '"it''s"'); CALL verify_history()""")
    stages = [stage for (stage,) in lake.execute(STAGES).fetchall()]
    assert [stage for stage in stages if "reading" not in stage] == [
        f"main.it's: {stage}" for stage in ["loading", "sealing", "verifying"]
    ]
    assert "main.it's: reading through snapshot 3, commits left: 0" in stages
    assert lake.execute("SELECT DISTINCT type FROM duckdb_logs WHERE message LIKE '%it''s%'").fetchall() == [
        ("lakeledger",)
    ]


def test_nothing_is_logged_unasked(lake):
    lake.execute("CALL db_write('SELECT 1 AS id', 't'); CALL seal_history()")
    assert lake.execute(STAGES).fetchall() == []
