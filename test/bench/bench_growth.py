"""Each reader and writer at one and at ten times a size, in CPU seconds. Arguments choose sizes by name.

It fails if a call's time grows more than twelvefold.
"""

import sys
import tempfile
import time
from dataclasses import dataclass, replace

from harness import Catalog

MOST_GROWTH = 12


@dataclass(frozen=True)
class Size:
    rows: int = 200
    columns: int = 4
    commits: int = 2
    rebuilds: int = 0
    alterations: int = 0
    tables: int = 1


SMALL = {"rows": 30_000, "columns": 100, "commits": 30, "rebuilds": 5, "alterations": 4, "tables": 5}

# In order. The writers come after the readers, and the last few read what the first have left.
CALLS = {
    **{
        name: f"FROM {name}('t')"
        for name in [
            "table_changes_paired",
            "table_changes_wide",
            "get_table_changes",
            "table_changes_summary",
            "table_schema_changes",
            "table_row_versions",
            "table_blame",
            "list_table_snapshots",
            "with_value_labels",
            "data_dictionary",
        ]
    },
    "diff_table_versions": "FROM diff_table_versions('t', 'first')",
    "table_at": "FROM table_at('t', 'first')",
    "compare_tables": "FROM compare_tables('t', 't', old_version := 'first')",
    "lake_changes": "FROM lake_changes('*')",
    "lake_changes, net": "FROM lake_changes('*', after := 'first', net := true)",
    "lake_changes_summary": "FROM lake_changes_summary('*')",
    "check_history": "FROM check_history('*')",
    "view_table_changes": "FROM view_table_changes('t', path := '{folder}/page.html')",
    "label_roundtrip": "FROM label_roundtrip('t', format := 'sav')",
    "export_labelled": "FROM export_labelled('*', '{folder}', format := 'sav')",
    "read_labelled": "FROM read_labelled('{folder}/t.sav')",
    "file_labels": "FROM file_labels('{folder}/t.sav')",
    "db_write_all": "FROM db_write_all('{folder}/*.sav', schema := 'copies')",
    "set_column_comments": "FROM set_column_comments('t', {comments})",
    "set_codebook": "FROM set_codebook('t', {codebook})",
    "set_snapshot_metadata": "FROM set_snapshot_metadata('lake', snapshot_id := 2, author := 'loader')",
    "db_write, sync": "FROM db_write('SELECT * REPLACE (c1 + id % 2 AS c1) FROM t', 't', mode := 'sync')",
    "revert_snapshot": "FROM revert_snapshot({head})",
    "db_write, overwrite": "FROM db_write('FROM t', 't', mode := 'overwrite')",
    "with_transaction": "FROM with_transaction('UPDATE t SET c1 = c1 + 1 WHERE id < 20')",
    "restore_table_version": "FROM restore_table_version('t', 'first')",
    "seal_history": "FROM seal_history()",
    "archive_history": "FROM archive_history('*')",
    "expire_history": "FROM expire_history({head})",
    "table_changes_paired, archived": "FROM table_changes_paired('t')",
    "table_blame, archived": "FROM table_blame('t')",
    "erase_rows": "FROM erase_rows('t', 'id = 3', reason := 'Asked to', expire_tagged := true)",
    "verify_history": "FROM verify_history()",
    "ledger_log": "FROM ledger_log()",
}


def build(con, size):
    names = [f"c{n}" for n in range(1, size.columns)]
    rows = f"SELECT id::INT AS id, {', '.join(f'(id * 7 % 1000)::INT AS {name}' for name in names)}"
    rows += f" FROM range({size.rows}) r(id)"
    con.execute("SET enable_progress_bar = false; CREATE SCHEMA copies")
    tables = ["t", *(f"t{n}" for n in range(1, size.tables))]
    for table in tables:
        con.execute(f"CREATE TABLE {table} AS {rows}; CALL set_table_key('{table}', 'id')")
    con.execute("CALL tag_snapshot('first')")
    for night in range(size.rebuilds):
        con.execute(f"CREATE OR REPLACE TABLE t AS SELECT * REPLACE (c1 + (id = {night})::INT AS c1) FROM t")
    for turn in range(size.alterations):
        # The table's width stays the same, so that only this size grows.
        change = "DROP extra" if turn % 2 else "ADD extra INT"
        con.execute(f"ALTER TABLE t {change}; UPDATE t SET c1 = c1 + 1 WHERE id < 20")
    for table in tables:
        for turn in range(size.commits):
            edits = ", ".join(f"{name} = {name} + 1" for name in names[turn % 2 :: 2])
            con.execute(f"UPDATE {table} SET {edits} WHERE id % 10 = {turn % 10}")
    return names


def measure(size):
    with tempfile.TemporaryDirectory() as folder, Catalog.new("duckdb", folder).connect() as con:
        names, seconds = build(con, size), {}
        comments = {name: f"About {name}" for name in names}
        codebook = {name: {"missing_values": ["-9"]} for name in names}
        for name, call in CALLS.items():
            (head,) = con.execute("FROM lake.current_snapshot()").fetchone()
            call = call.format(folder=folder, head=head, comments=comments, codebook=codebook)
            started = time.process_time()
            con.execute(f"SELECT count(*), max(hash(*COLUMNS(*))) FROM ({call})").fetchall()
            seconds[name] = time.process_time() - started
        return seconds


def main():
    flagged = []
    for what in sys.argv[1:] or SMALL:
        small, large = (measure(replace(Size(), **{what: SMALL[what] * times})) for times in (1, 10))
        if any(large[name] > small[name] * MOST_GROWTH for name in CALLS):
            # One slow spell of the machine is enough to pass the limit.
            again = measure(replace(Size(), **{what: SMALL[what] * 10}))
            large = {name: min(large[name], again[name]) for name in CALLS}
        print(f"\n{what:<34}{SMALL[what]:>8}{SMALL[what] * 10:>8}")
        for name in CALLS:
            growth = large[name] / small[name]
            flag = "  too steep" * (growth > MOST_GROWTH)
            print(f"  {name:<32}{small[name]:>8.3f}{large[name]:>8.3f}{growth:>7.1f}{flag}", flush=True)
            if flag:
                flagged.append(f"{name} in {what}")
    if flagged:
        sys.exit(f"These grow more than {MOST_GROWTH} times: {'; '.join(flagged)}")


if __name__ == "__main__":
    main()
