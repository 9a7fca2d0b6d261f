"""The codebook in the lake: its versions, and how it follows a table."""

import duckdb
import pytest

from retention import expire_by_ducklake, head_of
from test_seals import META, assert_holds, failures, seal

pytestmark = pytest.mark.any_cli

SURVEY = """
    CREATE TABLE s AS FROM (VALUES (1, 1, 'a'), (2, 2, 'x'), (3, 99, 'b'), (4, 95, NULL), (5, 3, 'a')) s(id, q, site);
    CALL set_codebook('s', {q: {value_labels: MAP {'1.0': 'Yes', '2': 'No {AUTHOR}'}, missing_values: [99],
                                missing_range: [90, 97]},
                            site: {length: 8, missing_values: ['x']}})"""
LABELS = {"1": "Yes", "2": "No {AUTHOR}"}
Q = (LABELS, ["99"], ["90", "97"], None, None)


def codebook(con, table, options=""):
    fields = "value_labels, missing_values, missing_range, format, length"
    rows = con.execute(f"SELECT column_name, {fields} FROM data_dictionary('{table}'{options})").fetchall()
    return {name: tuple(own) for name, *own in rows if any(own)}


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgres"])
def test_it_has_versions_and_follows_renames_past_expiry(new_catalog, kind):
    with new_catalog(kind).connect() as con:
        con.execute(SURVEY)
        first = codebook(con, "s")
        assert first == {"q": Q, "site": (None, ["x"], None, None, 8)}
        con.execute("CALL set_codebook('s', {site: {missing_values: NULL, format: '$8.'}})")
        second = first | {"site": (None, None, None, "$8.", 8)}
        assert (codebook(con, "s"), codebook(con, "s", ", version := 2")) == (second, first)
        changes = "SELECT old_value, new_value FROM table_schema_changes('s') WHERE snapshot_id = 3"
        assert con.execute(changes).fetchall() == [('{"missing_values":["x"]}', '{"format":"$8."}')]
        con.execute("ALTER TABLE s RENAME q TO q1; ALTER TABLE s RENAME TO t; CREATE TABLE s AS SELECT 1 AS q")
        expire_by_ducklake(con, list(range(head_of(con))))
        assert (codebook(con, "t"), codebook(con, "s")) == ({"q1": Q, "site": second["site"]}, {})
        assert con.execute("FROM get_table_comments('*')").fetchall() == []


def test_it_is_archived_restored_and_sealed(lake):
    lake.execute(SURVEY)
    first = codebook(lake, "s")
    lake.execute("CALL set_codebook('s', {q: NULL, site: NULL}); UPDATE s SET q = 0")
    digest = seal(lake)
    lake.execute("CALL expire_history(now(), cleanup := true)")
    assert (codebook(lake, "s"), codebook(lake, "s", ", version := 2")) == ({}, first)
    lake.execute("CALL restore_table_version('s', 2)")
    assert codebook(lake, "s") == first
    assert_holds(lake, digest, seal(lake, "tables := 's'"))
    lake.execute(f"UPDATE {META}.ducklake_tag SET value = replace(value, 'Yes', 'No')")
    assert failures(lake)


def test_it_follows_queries_and_rebuilds(lake):
    lake.execute(SURVEY)
    lake.execute("CREATE VIEW v AS SELECT q AS answer, q + 1 AS more FROM s; CALL db_write('FROM v', 'd')")
    assert codebook(lake, "v") == codebook(lake, "d") == {"answer": Q}
    lake.execute("CALL db_write('SELECT 1 AS answer, 2 AS other', 'd'); CALL db_write('SELECT q FROM s', 'e')")
    lake.execute("CALL db_write('SELECT q FROM s UNION ALL SELECT 1', 'mixed')")
    assert (codebook(lake, "d"), codebook(lake, "mixed")) == ({"answer": Q}, {})
    lake.execute("CALL set_codebook('e', {q: {missing_values: [98]}})")
    found = lake.execute("SELECT difference, old_value, new_value FROM compare_tables('s', 'e', columns := 'q')")
    assert found.fetchall() == [("codebook", '{"missing_values":["99"]}', '{"missing_values":["98"]}')]


def test_it_follows_the_renames_of_a_script(lake):
    lake.execute(SURVEY)
    lake.execute("""CALL with_transaction($$
        ALTER TABLE s RENAME TO old; CALL db_write('SELECT id, q FROM old', 'stage');
        ALTER TABLE stage RENAME q TO answer; ALTER TABLE stage RENAME TO s;
        CALL set_codebook('s', {id: {format: 'Z3.'}})$$)""")
    assert codebook(lake, "s") == {"answer": Q, "id": (None, None, None, "Z3.", None)}
    assert (list(codebook(lake, "old")), head_of(lake)) == (["q", "site"], 3)


def test_a_query_can_give_the_entries_and_no_change_makes_no_snapshot(lake):
    lake.execute(f"{SURVEY}; CREATE TABLE copy AS FROM s")
    copy = "SELECT DISTINCT snapshot_id FROM set_codebook('copy', $$FROM data_dictionary('s')$$)"
    assert [lake.execute(copy).fetchall() for _ in range(2)] == [[(4,)], [(None,)]]
    assert codebook(lake, "copy") == codebook(lake, "s")


def test_values_are_read_by_it(lake):
    lake.execute(SURVEY)
    read = "SELECT list(q ORDER BY id), list(site ORDER BY id) FROM with_value_labels('s'{})"
    sites = ["a", None, "b", None, "a"]
    assert lake.execute(read.format("")).fetchone() == (["Yes", "No {AUTHOR}", None, None, "3"], sites)
    assert lake.execute(read.format(", labels := false")).fetchone() == ([1, 2, None, None, 3], sites)
    assert lake.execute(read.format(", version := 1")).fetchone()[0] == [1, 2, 99, 95, 3]
    many = "SELECT 'id' AS column_name, map(list(n), list('n' || n)) AS value_labels FROM range(2, 20000) r(n)"
    lake.execute("CALL set_codebook('s', ?)", [many])
    found = lake.execute("SELECT list(id ORDER BY id) FROM with_value_labels('s')").fetchone()
    assert found == (["1", "n2", "n3", "n4", "n5"],)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("{nope: {length: 1}}", "has no column"),
        ("{q: {label: 'x'}}", "no such field"),
        ("{q: {length: 3}}", "only text has a length"),
        ("{q: {missing_values: ['x']}}", "is no code"),
        ("{q: {missing_range: [9, 1]}}", "the low end and then the high"),
        ("{q: {value_labels: MAP {'1': 'a', '1.0': 'b'}}}", "twice"),
        ("{q: {format: 'a b'}}", "is no format"),
        ("'SELECT 1'", "must have the column column_name"),
    ],
)
def test_refusals(lake, entries, cause):
    lake.execute("CREATE TABLE s (q INT)")
    with pytest.raises(duckdb.Error, match=cause):
        lake.execute(f"CALL set_codebook('s', {entries})")
