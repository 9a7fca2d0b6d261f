"""An erased row is nowhere, everyone else's history is whole, and the seals hold."""

import duckdb
import pytest

from retention import expire_by_ducklake, head_of, rows_of
from test_seals import META, assert_holds, failures, seal

pytestmark = pytest.mark.any_cli

PEOPLE = """
    CREATE TABLE p AS SELECT n AS id, if(n = 7, 'zzSECRET', 'name ' || n) AS name, n AS age FROM range(50) r(n);
    CREATE TABLE other AS SELECT 1 AS id;
    {key};
    UPDATE p SET age = age + 1 WHERE id < 30;
    UPDATE p SET name = 'zzSECRET married' WHERE id = 7;
    CALL tag_snapshot('lock');
    UPDATE p SET id = 700, name = 'AASECRET' WHERE id = 7;
    UPDATE other SET id = 2;
    ALTER TABLE p ADD COLUMN site INT DEFAULT 1;
    UPDATE p SET age = 0 WHERE id IN (8, 700)"""
KEYS = ["SELECT 1", "CALL set_table_key('p', 'id')"]
ERASE = "FROM erase_rows('p', $$name = 'zzSECRET'$$, reason := 'Consent withdrawn', author := 'dpo'{})"


def traces(con, catalog):
    """The files and catalog tables in which the value can still be read."""
    files = [f"read_parquet('{path}')" for path in catalog.folder.rglob("*.parquet")]
    tables = con.execute(f"SELECT table_name FROM duckdb_tables() WHERE database_name = '{META}'").fetchall()
    places = files + [f"{catalog.metadata}.{name}" for (name,) in tables]
    holds = "SELECT count(*) FROM (FROM {}) found WHERE found::VARCHAR LIKE '%SECRET%'"
    return [place for place in places if con.execute(holds.format(place)).fetchone()[0]]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("kind", ["duckdb", "parquet", "sqlite", "postgres"])
def test_a_row_is_erased_and_the_rest_stays(new_catalog, kind, key):
    catalog = new_catalog(kind)
    with catalog.connect() as con:
        con.execute(PEOPLE.format(key=key))
        digest, versions = seal(con), range(1, head_of(con) + 1)
        others = [rows_of(con, f"FROM p AT (VERSION => {at}) WHERE id NOT IN (7, 700)") for at in versions]
        assert con.execute(ERASE.format(", dry_run := true")).fetchone()[:3] == ("main.p", 1, 5)
        with pytest.raises(duckdb.Error, match=r"'lock'.*expire_tagged := true"):
            con.execute(ERASE.format("")).fetchall()
        assert traces(con, catalog)
        assert con.execute(ERASE.format(", expire_tagged := true")).fetchone()[:3] == ("main.p", 1, 5)
        assert traces(con, catalog) == []
        assert [rows_of(con, f"FROM table_at('p', {at})") for at in versions] == others
        assert con.execute("SELECT old_value, new_value FROM table_changes_paired('other')").fetchall() == [("1", "2")]
        log = "SELECT logged_by, subject, old_value, reason FROM ledger_log() WHERE action = 'erased'"
        assert con.execute(log).fetchall() == [("dpo", "main.p", "1", "Consent withdrawn")]
        assert_holds(con, digest)
        assert ("erased",) in con.execute("SELECT status FROM verify_history()").fetchall()
        assert_holds(con, digest, seal(con))


TWO = (
    "CREATE TABLE p AS FROM (VALUES (1, 'zzSECRET', 0), (2, 'bob', 0)) p(id, name, age); CALL set_table_key('p', 'id');"
)
# Whether the key alone must be refused, after each of these.
KEY_TROUBLE = {
    "UPDATE p SET id = 3 - id": True,
    "UPDATE p SET id = id + 1": True,
    "UPDATE p SET id = 1 WHERE id = 2; UPDATE p SET id = 2 WHERE name = 'bob'": True,
    "BEGIN; UPDATE p SET id = 9 WHERE id = 1; INSERT INTO p VALUES (1, 'cy', 0); COMMIT": True,
    "DELETE FROM p WHERE id = 1; INSERT INTO p VALUES (1, 'cy', 0)": False,
    "UPDATE p SET id = 9 WHERE id = 1; UPDATE p SET id = 1 WHERE id = 2": False,
    "CREATE OR REPLACE TABLE p AS FROM p WHERE id = 2; INSERT INTO p VALUES (1, 'cy', 0)": False,
}


@pytest.mark.parametrize("edits", KEY_TROUBLE)
def test_nobody_else_goes_with_a_key_that_changed_hands(new_catalog, edits):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(f"{TWO} {edits}; UPDATE p SET age = 1")
        digest, versions = seal(con), range(1, head_of(con) + 1)
        others = [rows_of(con, f"FROM p AT (VERSION => {at}) WHERE name <> 'zzSECRET'") for at in versions]
        if KEY_TROUBLE[edits]:
            with pytest.raises(duckdb.Error, match=r"at snapshot 2 .* the key cannot say"):
                con.execute(ERASE.format("")).fetchall()
        result = con.execute(ERASE.format(", key := []" if KEY_TROUBLE[edits] else "")).fetchone()
        assert (result[1], ["and stays" in note for note in result[-1]]) == (1, [] if KEY_TROUBLE[edits] else [True])
        assert [rows_of(con, f"FROM table_at('p', {at})") for at in versions] == others
        assert traces(con, catalog) == []
        assert_holds(con, digest, in_python=False)


@pytest.mark.parametrize("is_expired", [False, True])
def test_a_row_that_matched_only_by_a_new_columns_default_is_erased(lake, is_expired):
    lake.execute(f"{TWO} UPDATE p SET age = 1; ALTER TABLE p ADD gone INT DEFAULT 1")
    lake.execute("INSERT INTO p VALUES (3, 'cy', 0, 0)")
    lake.execute("CALL expire_history(now())" if is_expired else "SELECT 1")
    assert lake.execute("SELECT rows_erased FROM erase_rows('p', 'gone = 1', reason := 'Asked')").fetchone() == (2,)
    assert lake.execute("SELECT DISTINCT name FROM table_row_versions('p')").fetchall() == [("cy",)]


def test_renumbering_within_the_rows_that_match_is_no_doubt(lake):
    lake.execute("CREATE TABLE lb AS SELECT n // 3 AS subject, n % 3 AS seq, n AS result FROM range(9) r(n)")
    lake.execute("CALL set_table_key('lb', ['subject', 'seq']); UPDATE lb SET seq = seq + 1")
    lake.execute("FROM erase_rows('lb', 'subject = 1', reason := 'Request')").fetchall()
    assert lake.execute("SELECT DISTINCT subject FROM table_row_versions('lb') ORDER BY 1").fetchall() == [(0,), (2,)]


@pytest.mark.parametrize("kind", ["duckdb", "parquet"])
@pytest.mark.parametrize("is_expired", [False, True])
def test_a_row_that_no_snapshot_shows_is_erased(new_catalog, kind, is_expired):
    catalog, writes = new_catalog(kind), "INSERT INTO p SELECT n, if(n = 7, 'zzSECRET', 'x') FROM range(50) r(n)"
    with catalog.connect() as con:
        writes += "; DELETE FROM p WHERE id = 7"
        con.execute(f"CREATE TABLE p (id INT, name TEXT); {writes if is_expired else f'BEGIN; {writes}; COMMIT'}")
        con.execute("INSERT INTO p VALUES (50, 'y')")
        expire_by_ducklake(con, [0, 1, 2, 3] if is_expired else [0])
        assert traces(con, catalog)
        assert con.execute(ERASE.format("")).fetchone()[:3] == ("main.p", 1, 1)
        assert (traces(con, catalog), con.execute("SELECT count(*) FROM p").fetchone()) == ([], (50,))


@pytest.mark.parametrize(
    ("edits", "note"),
    [
        ("CALL set_table_key('p', []); CREATE OR REPLACE TABLE p AS SELECT 'other' AS name", "no key links it"),
        ("CREATE OR REPLACE TABLE p AS SELECT id * 10 AS id, 'other' AS name FROM p", "no key links it"),
        ("UPDATE p SET name = 'other'", "1 of the table's rows do not match now"),
        ("ALTER TABLE p RENAME TO kept; CREATE TABLE p AS FROM kept; DROP TABLE kept", "main.kept once had"),
    ],
)
def test_notes_say_what_the_caller_may_not_expect(lake, edits, note):
    lake.execute(f"{TWO} {edits}")
    (found,) = lake.execute(ERASE.format(", dry_run := true")).fetchone()[-1]
    assert note in found


@pytest.mark.parametrize(("erased", "other"), [("p", "kept"), ("kept", "p")])
def test_a_table_that_once_had_the_name_stays_whole(lake, erased, other):
    lake.execute(f"{TWO} ALTER TABLE p RENAME TO kept; CREATE TABLE p AS FROM kept")
    digest = seal(lake)
    lake.execute(ERASE.format("").replace("'p'", f"'{erased}'")).fetchall()
    assert [len(rows_of(lake, f"FROM {table}")) for table in (erased, other)] == [1, 2]
    assert_holds(lake, digest)


def test_the_staging_tables_that_it_replaced_are_erased_from(new_catalog):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(f"{TWO} CREATE TABLE stage AS FROM p; CREATE OR REPLACE TABLE stage AS FROM p")
        con.execute("CALL set_table_key('stage', 'id'); CALL archive_history('*')")
        con.execute("BEGIN; DROP TABLE p; ALTER TABLE stage RENAME TO p; COMMIT")
        digest = seal(con)
        con.execute(ERASE.format("")).fetchall()
        assert traces(con, catalog) == []
        assert_holds(con, digest)


def test_a_null_key_links_nothing(lake):
    lake.execute("CREATE TABLE p AS SELECT NULL::INT AS id, 'zzSECRET' AS name; CALL set_table_key('p', 'id')")
    lake.execute("BEGIN; DELETE FROM p; INSERT INTO p VALUES (NULL, 'other'); COMMIT")
    lake.execute(ERASE.format("")).fetchall()
    assert lake.execute("SELECT name FROM table_row_versions('p')").fetchall() == [("other",)]


def test_an_erasure_that_is_not_in_the_log_is_an_alteration(lake):
    lake.execute(PEOPLE.format(key=KEYS[1]))
    seal(lake)
    lake.execute(ERASE.format(", expire_tagged := true")).fetchall()
    lake.execute(f"DELETE FROM {META}.lakeledger_log WHERE action = 'erased'")
    assert failures(lake)[0] == (1, "main.p", "altered")


def test_an_erasure_that_was_cut_short_is_reported_and_finished(new_catalog):
    catalog = new_catalog("parquet")
    with catalog.connect() as con:
        con.execute(PEOPLE.format(key=KEYS[1]))
        digest, unfinished = seal(con), "SELECT table_name FROM check_history('*') WHERE finding = 'unfinished_erasure'"
        con.execute("CALL lake.set_option('auto_compact', false, table_name := 'p')")
        with pytest.raises(duckdb.Error, match=r"begun and is unfinished.*auto_compact"):
            con.execute(ERASE.format(", expire_tagged := true")).fetchall()
        assert con.execute(unfinished).fetchall() == [("main.p",)]
        with pytest.raises(duckdb.Error, match=r"altered.*An erasure from main\.p is unfinished"):
            con.execute("FROM verify_history()").fetchall()
        con.execute("CALL lake.set_option('auto_compact', true, table_name := 'p')")
        assert con.execute(ERASE.format(", expire_tagged := true")).fetchone()[:3] == ("main.p", 1, 5)
        assert (con.execute(unfinished).fetchall(), traces(con, catalog)) == ([], [])
        assert_holds(con, digest)
