"""What view_table_changes embeds and where it writes, with no browser."""

import json
import random
import re
from collections import Counter

import duckdb
import pytest

from harness import literal
from viewer_lakes import commit, study
from viewer_page import write_page


def embedded(con, subject, options=""):
    sql = f"SELECT html FROM view_table_changes({literal(subject)}{options and ', ' + options})"
    blocks = dict(re.findall(r'<script id="(\w+)" type="application/json">([^<]*)', con.sql(sql).fetchone()[0]))
    rows = json.loads(blocks["rows"])
    for row in rows:
        row.pop()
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
        # The newest commits whole, and the first rows of the one before them.
        oldest = [row for row in rows if row[0] == rows[0][0]]
        assert rows[len(oldest) :] == [change for change in expected if change[0] > rows[0][0]]
        assert oldest == [change for change in expected if change[0] == rows[0][0]][: len(oldest)]
        assert report["rowsShown"] == sum(bool(row[4]) + bool(row[5]) for row in rows) in (40, 41)
        commits = report["tables"][0]["commits"]
        assert {str(change[0]) for change in expected} <= commits.keys()
        for snapshot, counts in commits.items():
            own = [change for change in expected if change[0] == int(snapshot)]
            assert counts["byColumn"] == Counter(str(at) for change in own for at in change[3])
            assert [counts[name] for name in ["inserted", "updated", "deleted"]] == [
                [change[2] for change in own].count(kind) for kind in ["insert", "update", "delete"]
            ]


@pytest.mark.parametrize("subject", ["t", "FROM get_table_changes('t')"])
def test_a_cut_gives_up_loads_first_and_then_the_oldest(lake, subject):
    lake.execute(
        """CREATE TABLE t AS SELECT range AS id, 0 AS v FROM range(200); UPDATE t SET v = 1 WHERE id < 3;
           INSERT INTO t VALUES (-1, 0); INSERT INTO t SELECT range, 0 FROM range(1000, 1200);
           BEGIN; DELETE FROM t WHERE id BETWEEN 10 AND 13; UPDATE t SET v = 2 WHERE id = 5; COMMIT"""
    )
    last = {(5, "update"): 1, (5, "delete"): 4}
    edits = last | {(3, "insert"): 1, (2, "update"): 3}
    for max_rows, kept in {
        4: {(5, "update"): 1, (5, "delete"): 2},
        10: last | {(3, "insert"): 1, (2, "update"): 1},
        63: edits | {(4, "insert"): 50},
        263: edits | {(4, "insert"): 200, (1, "insert"): 50},
    }.items():
        assert Counter((row[0], row[2]) for row in embedded(lake, subject, f"max_rows := {max_rows}")[1]) == kept


def test_a_page_of_several_tables_holds_what_their_own_pages_do(lake):
    study(lake)
    report, rows = embedded(lake, "*")
    assert [table["name"] for table in report["tables"]] == ["dm", "lb", "notes"]
    own = [embedded(lake, name) for name in ["dm", "lb", "notes"]]
    assert report["tables"] == [page["tables"][0] for page, _ in own]
    assert rows == sorted((row for _, table in own for row in table), key=lambda row: row[0])
    # The seal and the tag are everyone's, and a key is its table's.
    assert [(entry["action"], entry["subject"]) for entry in own[1][0]["log"]] == [
        ("key_set", "main.lb"),
        ("tag_set", "db-lock"),
        ("sealed", "*"),
    ]
    lake.execute("CALL expire_history(4, cleanup := true)")
    assert lake.sql("SELECT count(*) FROM lake.snapshots() WHERE snapshot_id IN (1, 3)").fetchone() == (0,)
    archived, archived_rows = embedded(lake, "*")
    assert (archived["tables"], archived["snapshots"], archived_rows) == (report["tables"], report["snapshots"], rows)


def test_a_table_is_sealed_by_the_last_seal_that_took_it_in(lake):
    def seal(tables):
        sealed = lake.sql(f"SELECT snapshot_id, digest FROM seal_history(tables := {tables})").fetchone()
        return dict(zip(["snapshot", "digest"], sealed, strict=True))

    lake.execute("CREATE TABLE a AS SELECT 1 AS v; CREATE TABLE b AS SELECT 1 AS v")
    first = seal("['a', 'b']")
    lake.execute("CREATE TABLE c AS SELECT 1 AS v; UPDATE a SET v = 2")
    second = seal("['a', 'b']")
    assert first != second
    assert [table["sealed"] for table in embedded(lake, "*")[0]["tables"]] == [second, second, None]


def test_an_erasure_is_told_though_its_table_has_no_change_in_the_range(lake):
    lake.execute(
        """CREATE TABLE a AS SELECT 1 AS v; CREATE TABLE b AS SELECT 1 AS v; CREATE TABLE c AS FROM range(2) r(v);
           DELETE FROM c WHERE v = 1; UPDATE a SET v = 2; CALL erase_rows('c', 'v = 1', reason := 'Request 12')"""
    )

    def erased(subject):
        report, _ = embedded(lake, subject, "after := 4")
        assert [table["name"] for table in report["tables"]] == ["a"]
        return [entry["subject"] for entry in report["log"] if entry["action"] == "erased"]

    assert (erased("*"), erased("a")) == (["main.c"], [])


def test_a_replaced_table_with_no_key_is_a_table_of_its_own(lake):
    commit(lake, "a", "First", "CREATE TABLE t AS SELECT 1 AS v")
    commit(lake, "b", "Again", "CREATE OR REPLACE TABLE t AS SELECT 2 AS w")
    tables = embedded(lake, "*")[0]["tables"]
    assert [(table["name"], table["columns"][0]["name"]) for table in tables] == [
        ("t (from snapshot 1)", "v"),
        ("t", "w"),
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
        columns = [(column["label"], column["key"]) for column in report["tables"][0]["columns"]]
        return report["snapshots"]["1"]["author"], columns, [event["change"] for event in report["schema"]]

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
