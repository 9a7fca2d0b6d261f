"""The two promises: SQL written for a release keeps working, and what it stored opens whole."""

import duckdb
import pytest

from released import KINDS, answer, arguments, columns_of, frozen, releases, settings, thaw

pytestmark = pytest.mark.parametrize("release", releases())
# These now take a list as well as one name.
WIDENED = {"table VARCHAR": "tables ANY", "table_or_query VARCHAR": "table_or_query ANY"}


@pytest.fixture
def thawed(request, release, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda kind: thaw(release, kind, request.getfixturevalue("postgres") if kind == "postgres" else None)


def test_every_function_argument_column_and_setting_is_in_its_place(release, thawed):
    released, catalog = frozen(release, "functions"), thawed("duckdb")
    with catalog.database() as con:
        con.execute(f"{catalog.attach_sql(name='trial')}; USE trial")
        assert set(released.pop("settings")) <= set(settings(con))
        today = arguments(con)
        for name, was in released.items():
            widened = [WIDENED.get(own, own) for own in was["positional"]]
            assert today[name]["positional"] in (was["positional"], widened), name
            assert [named for named in today[name]["named"] if named in was["named"]] == was["named"], name
            assert columns_of(con, was["query"])[: len(was["columns"])] == was["columns"], name


@pytest.mark.parametrize("kind", KINDS)
def test_a_read_only_lake_gives_the_answers_that_the_release_gave(release, thawed, kind):
    with thawed(kind).connect("READ_ONLY") as con:
        for query, was in frozen(release, kind).items():
            assert was["rows"], query
            assert answer(con, query, len(was["columns"])) == was, query


@pytest.mark.parametrize("kind", KINDS)
def test_a_pinned_lake_has_its_tags_and_keys(thawed, kind):
    with thawed(kind).connect("SNAPSHOT_VERSION 3") as con:
        diff = "SELECT subject_id, old_value, new_value FROM diff_table_versions('subjects', 'first load')"
        assert con.execute(diff).fetchall() == [(102, "154.0", "69.9")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_lake_takes_more_writes_and_keeps_what_it_held(release, thawed, kind):
    catalog, answers = thawed(kind), frozen(release, kind)
    with catalog.connect() as con:
        with pytest.raises(duckdb.Error, match="already names snapshot 8"):
            con.execute("CALL tag_snapshot('lock')")
        con.execute("""
            CALL tag_snapshot('upgrade');
            CALL db_write('SELECT * REPLACE (if(subject_id = 101, 55, age) AS age) FROM subjects', 'subjects',
                mode := 'sync', commit_message := 'Birthday');
            CALL set_snapshot_metadata('lake', author := 'monitor');
            CALL set_table_key('vitals', 'subject_id');
            CALL install_macros(overwrite := true);
            CALL db_write('subjects.sav', 'from_spss')""")
    with catalog.connect() as con:
        for query in ["FROM list_snapshot_tags()", "FROM snapshot_amendments()", "FROM audit"]:
            was = answers[query]
            rows = answer(con, query, len(was["columns"]))["rows"]
            assert [row for row in rows if row in was["rows"]] == was["rows"], query
            assert len(rows) == len(was["rows"]) + 1, query
        newest = "SELECT subject_id, old_value, new_value, author FROM audit WHERE commit_message = 'Birthday'"
        assert con.execute(newest).fetchall() == [(101, "54", "55", "monitor")]
        assert con.execute("SELECT new_value FROM diff_table_versions('subjects', 'upgrade')").fetchall() == [("55",)]
        keys = "SELECT table_name, column_name FROM data_dictionary('*') WHERE is_key ORDER BY ALL"
        assert con.execute(keys).fetchall() == [
            ("labs", "sample_id"),
            ("subjects", "subject_id"),
            ("vitals", "subject_id"),
        ]
        assert con.execute("SELECT column_label('from_spss', 'age')").fetchall() == [("Age (years)",)]
