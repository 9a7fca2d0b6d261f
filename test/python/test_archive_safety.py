"""Archiving and expiry under races, kills, full disks and damage, and what they refuse."""

import multiprocessing
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from harness import connect
from released import KINDS, answer, frozen, releases, thaw
from retention import expire_by_ducklake, head_of, live, rows_of

HISTORY = """
    CREATE TABLE t AS SELECT n AS id, 0 AS v FROM range(50) r(n);
    UPDATE t SET v = 1 WHERE id < 20;
    UPDATE t SET v = 2 WHERE id < 2"""
FEED = "FROM get_table_changes('t')"


def assert_archived_once(con, feed):
    con.execute("CALL archive_history('*'); CALL expire_history(now(), cleanup := true)")
    assert len(live(con)) == 1
    assert rows_of(con, FEED) == feed
    for table, columns in [("archive_snapshots", "snapshot_id"), ("archive_commits", "(snapshot_id, table_id)")]:
        assert con.execute(f"SELECT count(*) = count(DISTINCT {columns}) FROM lakeledger.{table}").fetchone() == (True,)


def test_expiry_keeps_tags_and_is_logged(lake):
    lake.execute(f"{HISTORY}; CALL tag_snapshot('lock', version := 1)")
    expire = "SELECT snapshot_id, status, detail FROM expire_history(3, reason := 'Policy', author := 'ops'{})"
    expected = [(0, "expired", None), (1, "kept", "tagged 'lock'"), (2, "expired", None)]
    assert lake.execute(expire.format(", dry_run := true")).fetchall() == expected
    assert live(lake) == [0, 1, 2, 3]
    assert lake.execute(expire.format("")).fetchall() == expected
    assert lake.execute(expire.format("")).fetchall() == expected[1:2]
    assert live(lake) == [1, 3, 4, 5]
    log = "SELECT logged_by, subject, snapshot_id, old_value, reason FROM ledger_log() WHERE action = 'expired'"
    assert lake.execute(log).fetchall() == [("ops", "*", 3, "0,2", "Policy")]
    assert lake.execute("FROM expire_history('2000-01-01')").fetchall() == []


@pytest.mark.parametrize("kind", ["duckdb", "sqlite", "postgres"])
def test_archivers_at_once_double_nothing_and_expire_no_later_commit(new_catalog, kind):
    with new_catalog(kind).connect() as con, ThreadPoolExecutor() as pool:
        con.execute("CREATE TABLE t (id INTEGER); INSERT INTO t VALUES (0)")

        def run(statements):
            with con.cursor() as own:
                for statement in ["USE lake", *statements]:
                    own.execute(statement).fetchall()

        inserts = [f"CALL db_write('SELECT {n} AS id', 't', mode := 'append')" for n in range(1, 9)]
        list(pool.map(run, [["CALL archive_history('*')"] * 3, ["CALL expire_history('9999-01-01')"] * 3, inserts]))
        assert con.execute("SELECT id FROM get_table_changes('t')").fetchall() == [(n,) for n in range(9)]
        assert_archived_once(con, rows_of(con, FEED))


def expire_until_killed(catalog, started, limit):
    with catalog.connect() as con:
        if limit:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        started.set()
        try:
            con.execute("CALL expire_history(now(), cleanup := true)")
        except duckdb.Error:
            os._exit(3)


@pytest.mark.parametrize(("seconds", "limit"), [*((n / 12, None) for n in range(1, 7)), (60, 1500), (60, 30_000)])
def test_a_kill_or_a_full_disk_loses_nothing(new_catalog, seconds, limit):
    catalog, spawn = new_catalog("duckdb"), multiprocessing.get_context("spawn")
    with catalog.connect() as con:
        con.execute(f"{HISTORY}; INSERT INTO t SELECT n, hash(n) % 1000000 FROM range(50, 9000) r(n)")
        feed = rows_of(con, FEED)
    started = spawn.Event()
    process = spawn.Process(target=expire_until_killed, args=(catalog, started, limit))
    process.start()
    assert started.wait(60)
    process.join(seconds)
    assert not limit or process.exitcode == 3
    process.kill()
    process.join()
    with catalog.connect() as con:
        assert rows_of(con, FEED) == feed
        assert_archived_once(con, feed)


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE lakeledger.t_1 SET new_v = 9 WHERE snapshot_id = 2 AND new_id = 10",
        "UPDATE lakeledger.t_1 SET new_v = if(snapshot_id = 2, 9, 2), old_v = if(snapshot_id = 3, 9, 0) "
        "WHERE old_id = 0",
        "DELETE FROM lakeledger.t_1 WHERE new_id = 40",
        "DELETE FROM lakeledger.archive_commits WHERE snapshot_id = 3",
        "UPDATE lakeledger.archive_snapshots SET author = 'someone' WHERE snapshot_id = 2",
        "UPDATE lakeledger.archive_columns SET column_name = 'w' WHERE column_name = 'v'",
    ],
)
def test_nothing_expires_while_the_archive_differs_from_the_lake(lake, damage):
    lake.execute(f"{HISTORY}; CALL archive_history('*'); {damage}")
    with pytest.raises(duckdb.Error, match="archive and the lake differ.*Nothing was expired"):
        lake.execute("CALL expire_history(now(), strict := false)")
    assert live(lake)[0] == 0
    assert lake.execute(
        "SELECT severity FROM check_history('*', deep := true) WHERE finding = 'archive_mismatch'"
    ).fetchall() == [("error",)]


def test_a_version_of_a_damaged_archive_is_refused(lake):
    lake.execute(f"{HISTORY}; CALL expire_history(now()); UPDATE lakeledger.t_1 SET old_v = 5 WHERE old_id = 7")
    with pytest.raises(duckdb.Error, match="removes rows that it never added"):
        lake.execute("FROM table_at('t', 2)").fetchall()


@pytest.mark.parametrize(
    "statement",
    [
        "db_write('FROM lakeledger.t_1', 'lakeledger.t_1', mode := 'append')",
        "create_table('SELECT 1 AS a', 'lakeledger.mine')",
        "create_view('SELECT 1 AS a', 'lakeledger.mine')",
        "set_table_comment('lakeledger.archive_format', 'mine')",
        "restore_table_version('lakeledger.archive_commits', 4)",
        "revert_snapshot(5, table_name := 'lakeledger.archive_commits')",
        "with_transaction('DELETE FROM lakeledger.t_1')",
        "with_transaction('DROP TABLE lakeledger.t_1')",
        "with_transaction('ALTER TABLE lakeledger.t_1 ADD COLUMN a INTEGER')",
        "with_transaction('ALTER TABLE lakeledger.t_1 RENAME TO t_9')",
        "with_transaction($$COMMENT ON TABLE lakeledger.archive_format IS NULL$$)",
        "archive_history('lakeledger.*')",
    ],
)
def test_writers_leave_the_archive_alone(lake, statement):
    lake.execute(f"{HISTORY}; CALL archive_history('*'); CALL with_transaction('ALTER TABLE t ADD COLUMN w INTEGER')")
    with pytest.raises(duckdb.Error, match="is in the lake's archive"):
        lake.execute(f"CALL {statement}")
    assert head_of(lake) == 6


def test_a_users_schema_of_that_name_stays_theirs(lake):
    lake.execute("CREATE SCHEMA LakeLedger; CALL db_write('SELECT 1 AS a', 'lakeledger.archive_format')")
    for call in ["archive_history('*')", "expire_history(1)"]:
        with pytest.raises(duckdb.Error, match="no archive of lakeledger's"):
            lake.execute(f"CALL {call}")
    assert lake.execute("SELECT table_name FROM lake_changes('*')").fetchall() == [("LakeLedger.archive_format",)]
    assert live(lake) == [0, 1, 2]


def test_a_view_in_the_archive_or_beside_it_does_not_crash_the_host(new_catalog):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(
            f"{HISTORY}; CREATE VIEW v AS FROM t; CALL archive_history('*'); CREATE VIEW lakeledger.v AS FROM t"
        )
    with catalog.connect() as con:
        assert_archived_once(con, rows_of(con, FEED))


def test_an_archive_of_a_later_format_is_refused_by_name(lake):
    lake.execute(f"{HISTORY}; CALL expire_history(now())")
    lake.execute("COMMENT ON TABLE lakeledger.archive_format IS 'lakeledger archive, format 2, through snapshot 4'")
    with pytest.raises(duckdb.Error, match="format 2.*Upgrade lakeledger"):
        lake.execute(FEED)


def test_a_lake_that_requires_a_message_takes_the_reason(lake):
    lake.execute(f"{HISTORY}; CALL lake.set_option('require_commit_message', true)")
    with pytest.raises(duckdb.Error, match="require_commit_message"):
        lake.execute("CALL expire_history(2)")
    lake.execute("CALL expire_history(2, reason := 'Policy')")
    assert live(lake)[0] == 2


def test_a_pinned_attach_reads_the_archive_as_of_its_pin(new_catalog):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(f"{HISTORY}; CALL archive_history('*')")
        feed, pin = rows_of(con, FEED), head_of(con)
        con.execute("DELETE FROM t; CALL archive_history('*')")
        expire_by_ducklake(con, range(pin))
    with catalog.connect(f"SNAPSHOT_VERSION {pin}") as con:
        assert rows_of(con, FEED) == feed


def test_a_lake_on_s3_is_archived(postgres, s3):
    with connect() as con:
        con.execute(s3.secret_sql)
        con.execute(f"ATTACH 'ducklake:{postgres.new_database()}' AS lake (DATA_PATH '{s3.new_folder()}/'); USE lake")
        con.execute(HISTORY)
        assert_archived_once(con, rows_of(con, FEED))


@pytest.mark.parametrize("release", releases())
@pytest.mark.parametrize("kind", KINDS)
def test_a_released_lake_gives_its_answers_from_the_archive(request, release, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with thaw(release, kind, request.getfixturevalue("postgres") if kind == "postgres" else None).connect() as con:
        con.execute("CALL archive_history('*')")
        expire_by_ducklake(con, live(con)[:-1])
        for query, was in frozen(release, kind).items():
            # The macros are plain SQL over DuckLake's own feed.
            if "check_history" not in query and "snapshot_cell_changes" not in query:
                assert answer(con, query, len(was["columns"])) == was, query


@pytest.mark.parametrize("inlined", [0, 10])
def test_the_archivers_time_zone_changes_nothing(lake, inlined):
    lake.execute(f"""
        CALL lake.set_option('data_inlining_row_limit', {inlined});
        SET TimeZone = 'America/New_York';
        CREATE TABLE t AS SELECT n AS id, 0 AS v, TIMESTAMP '2020-06-01' AS ts FROM range(3) r(n);
        ALTER TABLE t ALTER ts TYPE TIMESTAMPTZ;
        UPDATE t SET v = 1 WHERE id = 1""")
    state, states = "SELECT id, v, epoch(ts) FROM {}", {}
    for zone, row in [("Asia/Tokyo", 2), ("America/New_York", 0)]:
        lake.execute(f"DELETE FROM t WHERE id = {row}; SET TimeZone = 'UTC'")
        states[head_of(lake)] = rows_of(lake, state.format("t"))
        lake.execute(f"INSERT INTO t VALUES ({row + 10}, 0, NULL); SET TimeZone = '{zone}'; CALL archive_history('*')")
        assert lake.execute("FROM check_history('t', deep := true) WHERE finding = 'archive_mismatch'").fetchall() == []
        lake.execute("CALL expire_history(now(), cleanup := true)")
    assert {at: rows_of(lake, state.format(f"table_at('t', {at})")) for at in states} == states


def test_a_later_table_without_an_archive_hides_no_earlier_history(lake):
    lake.execute(f"{HISTORY}; CREATE TABLE later (i INT); INSERT INTO later VALUES (1)")
    questions = [f"FROM {name}('*', end_snapshot := 3)" for name in ["lake_changes", "lake_changes_summary"]]
    before = [rows_of(lake, question) for question in questions]
    lake.execute("CALL expire_history(now(), tables := 't')")
    assert [rows_of(lake, question) for question in questions] == before
    assert lake.execute("FROM check_history('*', end_snapshot := 3) WHERE severity = 'error'").fetchall() == []
    with pytest.raises(duckdb.Error, match="the archive does not have main.later"):
        lake.execute("FROM lake_changes('*', end_snapshot := 4)")


def test_views_at_an_expired_version_are_listed_without_columns(lake):
    lake.execute("CREATE TABLE t (id INT); CREATE VIEW a AS FROM t; CREATE VIEW b AS FROM t; INSERT INTO t VALUES (1)")
    lake.execute("CALL expire_history(now())")
    listed = lake.execute("SELECT table_name, column_name FROM data_dictionary('*', version := 3) ORDER BY 1")
    assert listed.fetchall() == [("a", None), ("b", None), ("t", "id")]


def test_an_archive_opens_under_a_descending_default_order(lake):
    table = '"odd, \'name\' ""{x}"" = [é]\\"'
    lake.execute(f"CREATE TABLE {table} AS SELECT 1 AS id; UPDATE {table} SET id = 2")
    listed = "SELECT snapshot_id, changes::VARCHAR FROM list_table_snapshots('*', end_snapshot := 2)"
    before = rows_of(lake, listed)
    lake.execute("CALL expire_history(now()); SET default_order = 'desc'; CREATE TABLE reloads_the_catalog (i INT)")
    with pytest.raises(duckdb.Error, match="RESET default_order"):
        lake.execute("CALL archive_history('*')")
    assert lake.execute(f"FROM {table}").fetchall() == [(2,)]
    assert rows_of(lake, listed) == before


def test_a_key_that_once_repeated_is_named_by_its_snapshot(lake):
    lake.execute(f"{HISTORY}; CALL set_table_key('t', 'id'); INSERT INTO t VALUES (1, 7); DELETE FROM t WHERE v = 7")
    with pytest.raises(duckdb.Error, match="repeats at snapshot 4, which no later repair undoes.*strict := false"):
        lake.execute("CALL expire_history(now())")


def test_a_rebuild_that_expired_unarchived_hides_no_earlier_history(lake):
    lake.execute("CREATE TABLE t AS SELECT 0 AS id, 1 AS v; CALL set_table_key('t', 'id'); CALL archive_history('*')")
    lake.execute("CREATE OR REPLACE TABLE t AS FROM t; UPDATE t SET v = 2")
    expire_by_ducklake(lake, range(5))
    lake.execute("CALL archive_history('*')")
    feed = "SELECT snapshot_id, change_type, v FROM get_table_changes('t', strict := {}) ORDER BY 1, 3"
    changes = [(1, "insert", 1), (5, "update_preimage", 1), (5, "update_postimage", 2)]
    assert lake.execute(feed.format("false")).fetchall() == changes
    with pytest.raises(duckdb.Error, match="snapshot 4 has expired"):
        lake.execute(feed.format("true")).fetchall()


def test_a_retried_commit_right_after_an_expiry_is_no_mismatch(new_catalog):
    with new_catalog("parquet").connect() as con, con.cursor() as rival:
        con.execute("CREATE TABLE other (n BIGINT); CREATE TABLE t AS SELECT n AS id, 0 AS v FROM range(3) r(n)")
        con.execute("DELETE FROM t WHERE id = 2; BEGIN; UPDATE t SET v = 1 WHERE id = 0")
        rival.execute("INSERT INTO lake.other FROM range(15)")
        con.execute("COMMIT")
        feed = rows_of(con, FEED)
        con.execute("CALL expire_history(4, cleanup := true)")
        assert rows_of(con, FEED) == feed
        con.execute("CALL expire_history(now(), cleanup := true)")
        assert rows_of(con, FEED) == feed
