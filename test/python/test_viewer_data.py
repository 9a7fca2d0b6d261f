"""What view_table_changes embeds and where it writes, with no browser."""

import json
import random
import re

import duckdb
import pytest

from harness import literal
from viewer_page import write_page


def embedded(con, subject, options=""):
    sql = f"SELECT html FROM view_table_changes({literal(subject)}{options and ', ' + options})"
    blocks = dict(re.findall(r'<script id="(\w+)" type="application/json">([^<]*)', con.sql(sql).fetchone()[0]))
    rows = json.loads(blocks["rows"])
    for row in rows:
        if (patch := row.pop()) is not None:
            row[4] = [dict(patch).get(at, value) for at, value in enumerate(row[5])]
    return json.loads(blocks["report"]), rows


def random_history(con, seed):
    """Edits a table, and returns its changes as found by comparing its states."""
    chance, state, changes = random.Random(seed), {}, []
    con.execute("CREATE TABLE t (id INT, a INT, b VARCHAR)")
    for step in range(10):
        some = f"id % {chance.randint(2, 5)} = {chance.randint(0, 1)}"
        insert = f"INSERT INTO t SELECT {step} * 100 + range, range, NULL FROM range({3 if step == 4 else 30})"
        edits = [f"UPDATE t SET a = a + 1 WHERE {some}", f"UPDATE t SET a = -{step}00, b = '{step}' WHERE {some}"]
        con.execute([insert, *edits, f"DELETE FROM t WHERE {some}"][step % 4])
        snapshot = con.sql("SELECT max(snapshot_id) FROM lake.snapshots()").fetchone()[0]
        now = {row[0]: list(row[1:]) for row in con.sql("SELECT rowid, COLUMNS(*)::VARCHAR FROM t").fetchall()}
        for rowid in sorted(state.keys() | now.keys()):
            old, new = state.get(rowid), now.get(rowid)
            changed = [at for at in range(3) if old and new and old[at] != new[at]]
            if old != new:
                changes.append(
                    [snapshot, str(rowid), "update" if changed else "insert" if new else "delete", changed, old, new]
                )
        state = now
    return changes


def test_a_table_and_its_feed_both_give_the_differences_between_its_states(each_lake):
    expected = random_history(each_lake, seed=7)
    assert {change[2] for change in expected} == {"insert", "update", "delete"}
    for subject in ["t", "FROM get_table_changes('t') ORDER BY hash(rowid, change_type)"]:
        assert embedded(each_lake, subject)[1] == expected
        report, rows = embedded(each_lake, subject, "max_rows := 41")
        assert rows == expected[: len(rows)] and len(rows) < len(expected)
        assert report["rowsShown"] == sum(bool(row[4]) + bool(row[5]) for row in rows) in (40, 41)
        cells = [sum(at in change[3] for change in expected) for at in range(3)]
        assert [column["cells"] for column in report["columns"]] == cells
        for snapshot in report["snapshots"]:
            kinds = [change[2] for change in expected if change[0] == snapshot["id"]]
            assert [snapshot[name] for name in ["inserted", "updated", "deleted"]] == [
                kinds.count(kind) for kind in ["insert", "update", "delete"]
            ]


@pytest.mark.parametrize("subject", ["t", "FROM get_table_changes('t')"])
def test_values_are_compared_in_their_types(lake, subject):
    lake.execute(
        """CREATE TABLE t AS SELECT NULL::DOUBLE AS x, 9007199254740992 AS n, INTERVAL 1 MONTH AS i, 'a' AS s, [1] AS l;
           UPDATE t SET x = 'nan', n = n + 1, i = INTERVAL 30 DAY, s = 'A'"""
    )
    assert embedded(lake, subject)[1][1][3] == [1, 2, 3]
    assert embedded(lake, subject, "nan_is_null := false")[1][1][3] == [0, 1, 2, 3]


def test_table_name_lends_a_query_its_commits_labels_key_and_schema(lake):
    lake.execute(
        """BEGIN; CREATE TABLE t AS SELECT 1 AS id, 2 AS v; COMMENT ON COLUMN t.v IS 'Value';
           CALL lake.set_commit_message('loader', 'Load'); COMMIT;
           CALL set_table_key('t', ['id']); ALTER TABLE t ADD w INT"""
    )

    def facts(options):
        report, _ = embedded(lake, "SELECT * EXCLUDE w FROM get_table_changes('t')", options)
        columns = [(column["label"], column["key"]) for column in report["columns"]]
        return report["snapshots"][0]["author"], columns, [event["change"] for event in report["schema"]]

    assert facts("") == (None, [(None, False)] * 2, [])
    assert facts("table_name := 't'") == ("loader", [(None, True), ("Value", False)], ["created", "added"])
    assert facts("table_name := 't', end_snapshot := 1, key := 'v'")[1:] == (
        [(None, False), ("Value", True)],
        ["created"],
    )


def test_columns_keep_the_key_and_a_filter_is_read_in_the_callers_zone(lake):
    lake.execute(
        """SET TimeZone = 'Asia/Tokyo';
           CREATE TABLE t AS SELECT 1 AS id, 2 AS v, TIMESTAMPTZ '2024-01-02 01:00:00' AS ts;
           ALTER TABLE t ADD w INT; UPDATE t SET ts = ts + INTERVAL 1 HOUR"""
    )
    report, rows = embedded(lake, "t", "key := 'id', columns := ['ts'], row_filter := 'day(ts) = 2'")
    assert [row[5] for row in rows] == [["1", "2024-01-01 16:00:00+00"], ["1", "2024-01-01 17:00:00+00"]]
    assert report["options"] == [["columns", "ts"], ["row_filter", "day(ts) = 2"]]


@pytest.fixture
def table(lake):
    return lake.execute("CREATE TABLE t AS FROM range(100)")


def test_only_a_page_is_replaced_unless_told(table, tmp_path):
    path, neighbour = tmp_path / "it's [1].html", tmp_path / "tmp_it's [1].html"
    path.write_text("my notes")
    neighbour.write_text("more notes")
    with pytest.raises(duckdb.Error, match="is not a viewer page.*overwrite := true"):
        write_page(table, path, "t")
    assert path.read_text() == "my notes"
    longer = write_page(table, path, "t", "overwrite := true").read_text()
    shorter = write_page(table, path, "t", "max_rows := 2").read_text()
    assert len(shorter) < len(longer) and shorter.endswith("</html>\n") and shorter.count("</html>") == 1
    assert neighbour.read_text() == "more notes"


def test_a_call_that_fails_or_is_only_planned_writes_nothing(table, tmp_path):
    page = write_page(table, tmp_path / "page.html", "t").read_text()
    with pytest.raises(duckdb.Error, match="stop here"):
        write_page(table, tmp_path / "page.html", "FROM get_table_changes('t') WHERE rowid < 50 OR error('stop here')")
    for verb in ["EXPLAIN", "DESCRIBE", "PREPARE p AS"]:
        table.execute(f"{verb} FROM view_table_changes('t', path := {literal(tmp_path / 'planned.html')})")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("page.html", page)]


def test_a_page_in_a_bucket(table, s3):
    table.execute(s3.secret_sql)
    folder = s3.new_folder()
    for options in ["", "max_rows := 2"]:
        write_page(table, f"{folder}/page.html", "t", options)
    assert '"rowsShown":2,' in table.sql(f"SELECT content FROM read_text('{folder}/page.html')").fetchone()[0]
    table.execute(f"COPY t TO '{folder}/data.csv'")
    with pytest.raises(duckdb.Error, match="is not a viewer page"):
        write_page(table, f"{folder}/data.csv", "t")


def test_duckdbs_limits_on_files_hold(table, tmp_path):
    (tmp_path / "allowed").mkdir()
    table.execute(f"SET allowed_directories = [{literal(tmp_path / 'allowed')}]; SET enable_external_access = false")
    feed = "SELECT 1 AS snapshot_id, 0 AS rowid, 'insert' AS change_type"
    assert write_page(table, tmp_path / "allowed/page.html", feed).exists()
    for options in ["", "overwrite := true"]:
        with pytest.raises(duckdb.Error, match="disabled by configuration"):
            write_page(table, tmp_path / "page.html", feed, options)
    assert not (tmp_path / "page.html").exists()
