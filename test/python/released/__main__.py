"""Freezes a release: a lake that it wrote on each kind of catalog, its answers about each, and its functions."""

import argparse
import contextlib
import json
import re
import tarfile
import tempfile
from pathlib import Path

import postgres_server
from harness import ROOT, Catalog
from released import DUMP, HOME, KINDS, answer, arguments, columns_of, postgres_program, settings, thaw
from write_reference import call_in

EXPORTS = ["labelled.parquet", "subjects.xpt", "subjects.sav", "subjects.dta"]

# After scripts/demo.sql. The lake ends with inlined rows, data files and a delete file.
WRITES = [
    "SET lakeledger_author = 'Zoë O''Neil'",
    "CALL set_table_key('subjects', 'subject_id')",
    "CALL set_table_key('vitals', ['subject_id', 'visit'])",
    "CALL tag_snapshot('first load', version := 2)",
    "CALL tag_snapshot('lock', version := 5)",
    "CALL tag_snapshot('lock', version := 8, overwrite := true)",
    "CALL tag_snapshot('draft')",
    "CALL drop_snapshot_tag('draft')",
    r"CALL tag_snapshot('it''s \ {締切}', version := 9)",
    "CALL set_snapshot_metadata('trial', snapshot_id := 0, commit_extra_info := '{\"protocol\": 2.1}')",
    r"""CALL set_snapshot_metadata('trial', snapshot_id := 3, commit_message := 'Pounds, not kg: see C:\scans',
        overwrite := true, reason := 'Query 17', amended_by := 'auditor')""",
    "CREATE SCHEMA raw",
    """CALL db_write('SELECT n::INTEGER AS sample, n / 4 AS level, DATE ''2025-03-01'' + n::INTEGER AS drawn
        FROM range(24) r(n)', 'raw.labs', commit_message := 'Load the samples')""",
    "CALL set_table_key('raw.labs', 'sample')",
    """CALL db_write('SELECT * REPLACE (level + sample % 2 AS level) FROM raw.labs WHERE sample <> 4', 'raw.labs',
        mode := 'sync', commit_message := 'Recalibrate')""",
    "CALL set_table_comment('raw.labs', 'Laboratory samples')",
    "CALL set_column_comments('raw.labs', {level: 'Level (µg/l)', drawn: 'Date drawn'})",
    "ALTER TABLE raw.labs RENAME sample TO sample_id",
    "CALL create_table('SELECT DISTINCT site FROM subjects ORDER BY site', 'sites')",
    "CALL set_table_key('sites', 'site')",
    "CREATE OR REPLACE TABLE sites AS SELECT 1 AS site UNION ALL SELECT 1",
    "CALL set_table_key('sites', NULL)",
    "CALL with_transaction('UPDATE subjects SET age = age + 1 WHERE site = 2', commit_message := 'Birthdays')",
    "CALL revert_snapshot(6, commit_message := 'They were right')",
    "CALL create_view('SELECT subject_id, age FROM subjects WHERE site = 1', 'site_1', comment := 'One site')",
    "CALL create_view('FROM table_changes_paired(''subjects'', start_snapshot := ''first load'')', 'audit')",
    "CALL install_macros()",
    *(f"CALL export_labelled('subjects', '{file}')" for file in EXPORTS if not file.endswith(".xpt")),
    """CALL export_labelled('SELECT subject_id AS id, arm, age, DATE ''2025-03-01'' AS seen FROM subjects',
        'subjects.xpt')""",
]

OF_A_TABLE = [
    "get_table_changes",
    "table_changes_paired",
    "table_changes_wide",
    "table_changes_summary",
    "table_schema_changes",
    "list_table_snapshots",
    "table_blame",
]

QUESTIONS = [
    "FROM list_snapshot_tags()",
    "FROM snapshot_amendments()",
    "FROM get_table_comments('*')",
    "FROM data_dictionary('*')",
    "SELECT table_name, snapshot_id, finding FROM check_history('*')",
    *(f"FROM {function}('vitals')" for function in OF_A_TABLE),
    "FROM table_changes_paired('raw.labs')",
    "FROM diff_table_versions('subjects', 'first load', new_version := 'lock')",
    "FROM raw.labs",
    "FROM site_1",
    "FROM audit",
    "FROM snapshot_cell_changes('subjects', 5)",
    "FROM column_labels('labs', schema := 'raw')",
    "SELECT column_label('subjects', 'age') AS label",
    *(f"FROM file_labels('{file}')" for file in EXPORTS),
    *(f"FROM read_labelled('{file}')" for file in EXPORTS[1:]),
    f"FROM '{EXPORTS[0]}'",
]


def write_lake(catalog, extension, archive):
    demo = re.sub(r"(?m)^ATTACH .*", "", (ROOT / "scripts/demo.sql").read_text())
    with catalog.database(extension=extension) as con:
        for statement in [catalog.attach_sql(name="trial"), demo, *WRITES]:
            con.execute(statement).fetchall()
    if catalog.kind == "postgres":
        dump = postgres_program("pg_dump", catalog, "--no-owner")
        # Older servers and clients do not know these lines.
        Path(DUMP).write_text(re.sub(r"(?m)^(\\(un)?restrict|SET transaction_timeout) .*\n", "", dump))
    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(Path().iterdir()):
            packed.add(path)


def interface(con):
    functions = arguments(con)
    for name, example in con.execute("SELECT name, example FROM lakeledger_functions()").fetchall():
        query = f"FROM {call_in(example, name)}"
        functions[name] |= {"query": query, "columns": columns_of(con, query)}
    return {"settings": settings(con), **dict(sorted(functions.items()))}


def save(path, entries):
    lines = (f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in entries.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def freeze(extension, release):
    folder = HOME / release
    folder.mkdir(parents=True)
    with postgres_server.running() as postgres:
        for kind in KINDS:
            with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
                write_lake(Catalog.new(kind, ".", postgres), extension, folder / f"{kind}.tar.xz")
            with (
                tempfile.TemporaryDirectory() as scratch,
                contextlib.chdir(scratch),
                thaw(release, kind, postgres).connect(extension=extension) as con,
            ):
                save(folder / f"{kind}.json", {query: answer(con, query) for query in QUESTIONS})
                if kind == "duckdb":
                    con.execute(
                        f"USE memory; DETACH lake; {Catalog.new(kind, '.').attach_sql(name='trial')}; USE trial"
                    )
                    save(folder / "functions.json", interface(con))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extension", type=Path, help="the released lakeledger.duckdb_extension")
    parser.add_argument("release", help="the name of the new folder")
    given = parser.parse_args()
    freeze(given.extension.resolve(), given.release)
