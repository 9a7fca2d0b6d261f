"""A diff of 20 million changed rows under a 1 GB memory limit."""

import sys
import tempfile
import time

from harness import Catalog

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000_000
CELLS = "SELECT count(*), sum(new_value::BIGINT - old_value::BIGINT) FROM"
QUERIES = {
    f"{CELLS} table_changes_paired('t')": (ROWS, ROWS),
    f"{CELLS} table_changes_paired('t', key := ['id'])": (ROWS, ROWS),
    f"{CELLS} diff_table_versions('t', 1)": (ROWS, ROWS),
    "SELECT sum(rows_inserted), sum(cells_changed) FROM table_changes_summary('t')": (ROWS, ROWS),
    "SELECT count(*), max(snapshot_id) FROM (FROM get_table_changes('t') LIMIT 10)": (10, 1),
}

with tempfile.TemporaryDirectory() as folder:
    catalog = Catalog.new("duckdb", folder)
    with catalog.connect() as con:
        con.execute(
            f"CREATE TABLE t AS SELECT range AS id, range % 997 AS n, 'site ' || range % 50 AS site FROM range({ROWS})"
        )
        con.execute("UPDATE t SET n = n + 1")
    with catalog.connect(memory_limit="1GB", temp_directory=f"{folder}/spill") as con:
        for query, expected in QUERIES.items():
            start = time.perf_counter()
            result = con.execute(query).fetchone()
            print(f"{time.perf_counter() - start:7.2f} s  {query}", flush=True)
            assert result == expected, result
