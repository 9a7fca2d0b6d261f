"""A lake with most kinds of history in it, and every reader's answers about it."""

import json
import re
from pathlib import Path

STUDY = """
    SET lakeledger_author = 'data manager';
    CALL db_write($$SELECT n AS id, 50 + n AS age, 'site ' || n % 3 AS site, {a: n, b: 'x'} AS extra
                    FROM range(30) r(n)$$, 'subjects', commit_message := 'Load');
    CALL set_table_key('subjects', ['id']);
    CALL set_column_comments('subjects', {age: 'Age', site: 'Site'});
    CALL set_table_comment('subjects', 'People');
    CREATE TABLE notes AS SELECT n AS id, 'note ' || n AS text, n::FLOAT / 3 AS score FROM range(4) r(n);
    CALL create_view('SELECT id, age FROM subjects', 'ages');
    CALL with_transaction($$UPDATE subjects SET age = 99 WHERE id = 3; UPDATE notes SET text = 'new' WHERE id = 1$$,
                          author := 'monitor', commit_message := 'Query 1');
    CALL tag_snapshot('interim');
    ALTER TABLE subjects ADD COLUMN arm VARCHAR DEFAULT 'none';
    ALTER TABLE subjects RENAME COLUMN age TO years;
    ALTER TABLE notes ALTER score TYPE DOUBLE;
    DELETE FROM subjects WHERE id > 27;
    CALL set_snapshot_metadata('lake', author := 'site 2', commit_message := 'Withdrawn');
    UPDATE subjects SET id = 100 WHERE id = 0;
    CREATE SCHEMA staging;
    CREATE TABLE staging.gone AS SELECT 1 AS id, 'a' AS v;
    COMMENT ON TABLE staging.gone IS 'Soon gone';
    UPDATE staging.gone SET v = 'b';
    CALL tag_snapshot('before drop');
    DROP TABLE staging.gone;
    DROP SCHEMA staging;
    CALL db_write('SELECT * REPLACE (if(id = 5, 1, years) AS years) FROM subjects', 'subjects', mode := 'overwrite');
    CALL set_column_comments('subjects', {years: 'Age in years'});
    CREATE OR REPLACE TABLE subjects AS SELECT * REPLACE (if(id = 6, 'b', arm) AS arm) FROM subjects;
    ALTER TABLE notes RENAME TO remarks;
    ALTER TABLE remarks DROP COLUMN text;
    UPDATE remarks SET score = 0 WHERE id = 2"""

ALL = "change_types := ['insert', 'update', 'delete']"


def questions(head):
    """With a key, a rowid may differ."""
    keyed = [f"{name}('subjects', end_snapshot := {head})" for name in ["get_table_changes", "table_changes_wide"]]
    keyed += [f"table_changes_paired('subjects', {ALL}, after := 'interim')", "table_blame('subjects')"]
    keyed += ["table_blame('subjects', version := 'before drop')", "diff_table_versions('subjects', 1)"]
    keyed += ["diff_table_versions('subjects', 'before drop', new_version := 'interim')"]
    keyed += ["table_changes_paired('subjects', row_filter := 'id = 5', exclude := ['site'])"]
    whole = [
        f"{name}('{table}')"
        for table in ["subjects", "remarks"]
        for name in ["table_changes_summary", "table_schema_changes", "table_row_versions"]
    ]
    whole += ["get_table_changes('remarks')", "table_blame('remarks')", "diff_table_versions('remarks', 'interim')"]
    whole += [
        "get_table_changes('staging.gone', end_snapshot := 'before drop')",
        "table_at('staging.gone', 'before drop')",
    ]
    whole += [f"table_at('subjects', {at})" for at in range(1, head + 1, 3)]
    whole += ["lake_changes('*')", "lake_changes('*', net := true, after := 'interim')", "lake_changes_summary('*')"]
    whole += [f"get_table_comments('*', version := {at})" for at in ["'interim'", "'before drop'"]]
    whole += ["data_dictionary(['subjects', 'remarks'], version := 'interim')", "list_table_snapshots('*')"]
    whole += ["list_snapshot_tags()", "snapshot_amendments()"]
    whole += ["check_history('*') WHERE finding NOT LIKE '%archived%'"]
    return [f"SELECT * EXCLUDE (rowid) FROM {call}" for call in keyed] + [f"FROM {call}" for call in whole]


def rows_of(con, query):
    return sorted(con.execute(f"SELECT found::VARCHAR FROM ({query}) found").fetchall())


def answers(con, head, share=slice(None)):
    found = {query: rows_of(con, query) for query in questions(head)[share]}
    assert all(found.values())
    return found


def page_of(con, table, head, path):
    """The data of the viewer's page, but for when it was made and what it says of the archive and of expiry."""
    con.execute(f"CALL view_table_changes('{table}', end_snapshot := {head}, path := '{path}', overwrite := true)")
    blocks = re.findall(r'<script id="\w+" type="application/json">(.*?)</script>', Path(path).read_text(), re.DOTALL)
    rows, report = map(json.loads, blocks)
    findings = [found for found in report["findings"] if "archived" not in found["finding"]]
    log = [entry for entry in report["log"] if entry["action"] != "expired"]
    return report | {"made": None, "findings": findings, "log": log}, rows


def head_of(con):
    return con.execute("SELECT max(snapshot_id) FROM lake.snapshots()").fetchone()[0]


def live(con):
    return [at for (at,) in con.execute("SELECT snapshot_id FROM lake.snapshots() ORDER BY 1").fetchall()]


def expire_by_ducklake(con, versions):
    con.execute(f"CALL ducklake_expire_snapshots('lake', versions => {list(versions)})")
    con.execute("CALL ducklake_cleanup_old_files('lake', cleanup_all => true)")
