"""What every writer and catalog edit refuses, and that text comes back exactly."""

import json

import duckdb
import pytest

from harness import identifier, literal

CALLS = [
    "set_table_comment('pots', 'x')",
    "set_column_comments('pots', {pot: 'x'})",
    "create_view('FROM pots', 'other')",
    "drop_view('report')",
    "with_transaction('INSERT INTO pots VALUES (2)')",
    "set_snapshot_metadata('lake', author := 'x', snapshot_id := 0)",
    "tag_snapshot('new')",
    "drop_snapshot_tag('old')",
    "set_table_key('pots', 'pot')",
]
SETUP = "CREATE TABLE pots AS SELECT 1 AS pot; CREATE VIEW report AS FROM pots; CALL tag_snapshot('old', version := 1)"
THREE_CATALOGS = pytest.mark.parametrize("catalog", ["duckdb", "sqlite", "postgres"], indirect=True)


def state(con, catalog):
    """Every commit raises the first number, and every catalog edit the second."""
    meta = catalog.metadata
    return con.execute(
        f"SELECT max(snapshot_id), max(edit_count) FROM {meta}.ducklake_snapshot, {meta}.lakeledger_format"
    ).fetchone()


@pytest.mark.parametrize("catalog", ["duckdb", "postgres"], indirect=True)
def test_only_executing_writes(each_lake, catalog):
    each_lake.execute(SETUP)
    for number, call in enumerate(CALLS):
        before = state(each_lake, catalog)
        each_lake.execute(f"EXPLAIN FROM {call}; DESCRIBE FROM {call}; PREPARE p{number} AS FROM {call}")
        each_lake.execute(f"CALL {call[:-1]}, dry_run := true)")
        assert state(each_lake, catalog) == before, call
        each_lake.execute(f"EXECUTE p{number}")
        assert sum(state(each_lake, catalog)) == sum(before) + 1, call


@THREE_CATALOGS
def test_a_call_inside_begin_is_refused_and_leaves_it_usable(each_lake, catalog):
    each_lake.execute(f"{SETUP}; BEGIN; INSERT INTO pots VALUES (5)")
    for call in CALLS:
        with pytest.raises(duckdb.Error, match=r"autocommit.*with_transaction.*lakeledger_commit_inside_transaction"):
            each_lake.execute(f"CALL {call}")
    each_lake.execute("COMMIT")
    assert each_lake.execute("FROM pots ORDER BY pot").fetchall() == [(1,), (5,)]
    assert state(each_lake, catalog) == (3, 1)


def test_a_statement_prepared_outside_begin_is_refused_inside(lake):
    lake.execute(f"{SETUP}; PREPARE p AS FROM {CALLS[0]}; BEGIN")
    with pytest.raises(duckdb.Error, match="it commits by itself"):
        lake.execute("EXECUTE p")


@pytest.mark.parametrize("catalog", ["duckdb", "sqlite"], indirect=True)
def test_the_setting_lets_a_call_commit_past_the_callers_transaction(each_lake, catalog):
    # The caller has read the lake, which is what deadlocks a SQLite catalog's plain UPDATE.
    each_lake.execute(f"{SETUP}; SET lakeledger_commit_inside_transaction = true; BEGIN; FROM lake.snapshots()")
    for call in CALLS:
        each_lake.execute(f"CALL {call}")
    each_lake.execute("ROLLBACK")
    assert state(each_lake, catalog) == (2 + 5, 1 + 4)


@THREE_CATALOGS
@pytest.mark.parametrize(("option", "cause"), [("READ_ONLY", "read-only"), ("SNAPSHOT_VERSION 2", "pinned")])
def test_read_only_and_pinned_attaches_are_refused_and_still_read(catalog, option, cause):
    with catalog.connect() as con:
        con.execute(f"{SETUP}; COMMENT ON TABLE pots IS 'later'; CALL tag_snapshot('later')")
        con.execute("CALL set_snapshot_metadata('lake', commit_message := 'm', snapshot_id := [1, 3])")
    with catalog.connect(option) as con:
        for call in CALLS:
            with pytest.raises(duckdb.Error, match=cause):
                con.execute(f"CALL {call}")
        readers = ["list_snapshot_tags()", "snapshot_amendments()", "get_table_comments('*')"]
        counts = [len(con.execute(f"FROM {reader}").fetchall()) for reader in readers]
        assert counts == ([1, 1, 0] if cause == "pinned" else [2, 2, 1])
        assert state(con, catalog) == (3, 3)


def test_sqlite_without_wal_is_refused_before_it_locks(new_catalog):
    catalog = new_catalog("sqlite")
    wal = catalog.options.pop()
    with catalog.connect() as con:
        con.execute("CREATE TABLE pots AS SELECT 1 AS pot")
        for call in CALLS:
            with pytest.raises(duckdb.Error, match=r"\(META_JOURNAL_MODE 'WAL'\)"):
                con.execute(f"CALL {call}")
        con.execute("INSERT INTO pots VALUES (2)")
    catalog.connect(wal).close()
    with catalog.connect() as con:
        assert con.execute(f"SELECT snapshot_id FROM {CALLS[0]}").fetchall() == [(3,)]


def test_a_locked_configuration_still_commits(lake):
    lake.execute(f"{SETUP}; SET allowed_configs = ['search_path']; SET lock_configuration = true")
    assert [lake.execute(f"SELECT snapshot_id FROM {call}").fetchone()[0] for call in CALLS[:5]] == [3, 4, 5, 6, 7]


def test_a_lake_that_requires_messages_takes_only_the_users(lake):
    lake.execute(f"{SETUP}; CALL lake.set_option('require_commit_message', true)")
    for call in CALLS[:5]:
        for blank in ["", ", commit_message := ' '"]:
            with pytest.raises(duckdb.Error, match="require_commit_message"):
                lake.execute(f"CALL {call[:-1]}{blank})")
        lake.execute(f"CALL {call[:-1]}, commit_message := 'Why')")
    messages = "SELECT commit_message FROM lake.snapshots() WHERE snapshot_id > 2"
    assert lake.execute(messages).fetchall() == [("Why",)] * 5


TEXTS = ["it's \"so\"; -- {x} {snapshot_id} $$ %s ? back\\slash\\'\nnew line\t体重 وزن 🌱 e\u0301\u00a0", "NULL"]


@THREE_CATALOGS
def test_text_comes_back_exactly(each_lake, catalog):
    con = each_lake
    for number, text in enumerate(TEXTS):
        table, view = (identifier(f"{kind}{number} {text}") for kind in "tv")
        con.execute(f"CREATE TABLE {table} ({identifier(text)} INT); SET lakeledger_author = {literal(text)}")
        fields = "commit_message := $2, commit_extra_info := $2"
        snapshot = con.execute(f"CALL set_table_comment($1, $2, {fields})", [table, text]).fetchone()[-1]
        con.execute("CALL set_column_comments($1, MAP([$2], [$2]))", [table, text])
        con.execute("CALL set_table_key($1, $2)", [table, text])
        con.execute("CALL create_view($1, $2)", [f"SELECT {literal(text)}", view])
        con.execute("CALL tag_snapshot(?)", [text])
        con.execute("CALL set_snapshot_metadata('lake', commit_extra_info := $1, reason := $1)", [text])
        con.execute(f"USE memory; DETACH lake; {catalog.attach_sql()}; USE lake")
        stored = "SELECT author, commit_message, commit_extra_info FROM lake.snapshots() WHERE snapshot_id = ?"
        key = f"SELECT column_name FROM {catalog.metadata}.lakeledger_table_key ORDER BY table_id DESC"
        found = [
            *con.execute(stored, [snapshot]).fetchone(),
            con.execute(stored, [snapshot + 2]).fetchone()[2],
            *(row[4] for row in con.execute("FROM get_table_comments(?)", [table]).fetchall()),
            *con.execute(f"FROM {view}").fetchone(),
            *con.execute(key).fetchall()[0],
            *con.execute("SELECT name, created_by FROM list_snapshot_tags()").fetchall()[-1],
            *con.execute("SELECT new_value, amended_by, reason FROM snapshot_amendments()").fetchall()[-1],
        ]
        assert found == [text] * 13


def test_every_placeholder_that_ducklake_rewrites_is_refused(lake):
    names = """AUTHOR COMMIT_MESSAGE COMMIT_EXTRA_INFO DATA_PATH METADATA_PATH METADATA_CATALOG METADATA_SCHEMA_ESCAPED
        METADATA_CATALOG_NAME_LITERAL METADATA_CATALOG_NAME_IDENTIFIER METADATA_SCHEMA_NAME_LITERAL SNAPSHOT_ID
        SCHEMA_VERSION NEXT_CATALOG_ID NEXT_FILE_ID"""
    lake.execute("CREATE TABLE pots (pot INT)")
    for name in names.split():
        text = f"a {{{{{name}}} b"
        for call in ["set_table_comment('pots', ?)", "set_table_comment('pots', 'x', commit_message := ?)"]:
            with pytest.raises(duckdb.Error, match=f"holds {{{name}}}, which DuckLake would replace"):
                lake.execute(f"CALL {call}", [text])
    for field in ["author", "commit_extra_info"]:
        with pytest.raises(duckdb.Error, match=f"{field} holds"):
            lake.execute(f"CALL set_table_comment('pots', 'x', {field} := '{{SNAPSHOT_ID}}')")
    # The fault itself, in plain DuckLake.
    lake.execute("COMMENT ON TABLE pots IS '{SNAPSHOT_ID}'")
    assert lake.execute("SELECT comment FROM get_table_comments('pots')").fetchall() == [("2",)]


def test_json_extra_info_is_stored_as_it_is(lake):
    info = json.dumps({"AUTHOR": {"ticket": [7]}})
    lake.execute("CALL with_transaction('CREATE TABLE t (x INT)', commit_extra_info := ?)", [info])
    assert lake.execute("SELECT max(commit_extra_info) FROM lake.snapshots()").fetchone() == (info,)


def test_every_writer_but_the_archives_can_join_a_transaction(lake):
    writers = lake.execute(
        "SELECT name FROM lakeledger_functions() WHERE signature LIKE '%commit_message%dry_run%'"
        " AND name NOT IN ('with_transaction', 'set_snapshot_metadata')"
    ).fetchall()
    assert len(writers) >= 4
    for (name,) in writers:
        is_alone = name in ("archive_history", "expire_history", "erase_rows")
        cause = "commits of its own" if is_alone else f"Write CALL {name}"
        with pytest.raises(duckdb.Error, match=cause):
            lake.execute(f"CALL with_transaction('FROM {name}()')")
