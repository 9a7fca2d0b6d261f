"""A lake whose catalog is in PostgreSQL and whose files are in S3."""

import io
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import duckdb
import pyarrow.parquet
import pyreadstat
import pytest

import postgres_server
import s3_server
from harness import CONFIG, code_block, connect, literal

WRITERS, ROUNDS = 3, 3
POTS = """
    CALL db_write('SELECT n AS id, 0 AS seeds FROM range(50) AS r(n)', 'pots', author := 'setup');
    CALL set_column_comments('pots', {seeds: 'Seeds sown'});
    UPDATE pots SET seeds = 7 WHERE id = 49"""
CELLS = "SELECT id, old_value, new_value FROM table_changes_paired('pots', key := ['id'])"


@dataclass
class SharedLake:
    catalog: str
    folder: str
    secret_sql: str
    options: str = ""

    def connect(self):
        con = connect()
        con.execute(f"""
            {self.secret_sql};
            ATTACH {literal("ducklake:" + self.catalog)} AS lake
                (DATA_PATH '{self.folder}/data/', DATA_INLINING_ROW_LIMIT 0 {self.options});
            USE lake""")
        return con

    def state(self):
        """All that a half commit could disturb, as a new client reads it."""
        queries = ["FROM lake.snapshots()", "FROM pots", "FROM snapshot_amendments()", "SHOW TABLES", CELLS]
        with self.connect() as con:
            return [sorted(map(repr, con.execute(query).fetchall())) for query in queries]


def new_lake(postgres, s3, options=""):
    lake = SharedLake(postgres.new_database(), s3.new_folder(), s3.secret_sql, options)
    with lake.connect() as con:
        con.execute(POTS)
    return lake


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server.running(tmp_path_factory.mktemp("s3")) as server:
        yield server


def move_to(home):
    """Give a process an empty machine of its own."""
    home.mkdir()
    os.chdir(home)
    os.environ.update(HOME=str(home), TMPDIR=str(home))


def write_and_amend(lake, home, start):
    """Returns the snapshots that raised the count, and whether this process won the race to amend snapshot 1."""
    move_to(home)
    snapshots = []
    with lake.connect() as con:
        con.execute(f"SET lakeledger_author = '{home.name}'")
        start.wait(120)
        try:
            won = bool(
                con.execute(
                    f"CALL set_snapshot_metadata('lake', snapshot_id := 1, commit_extra_info := '{home.name}')"
                ).fetchall()
            )
        except duckdb.Error as error:
            assert "overwrite" in str(error)
            won = False
        for turn in range(ROUNDS):
            [(snapshot,)] = con.execute("""
                SELECT snapshot_id
                FROM db_write('SELECT id, seeds + 1 AS seeds FROM pots WHERE id = 0', 'pots',
                              mode := 'upsert', key := ['id'])
            """).fetchall()
            con.execute(
                "CALL set_snapshot_metadata('lake', snapshot_id := ?, commit_extra_info := 'checked')", [snapshot]
            )
            row = f"SELECT {1000 * os.getpid() + turn} AS id, 0 AS seeds"
            con.execute("CALL db_write(?, 'pots', mode := 'append')", [row])
            snapshots.append(snapshot)
    return snapshots, won


def read_until(lake, home, start, done):
    """Returns each history of the count that it saw."""
    move_to(home)
    seen = []
    with lake.connect() as con:
        start.wait(120)
        while not seen or not done.wait(0.5):
            seen.append(con.execute(f"{CELLS} WHERE id = 0").fetchall())
    return seen


def test_processes_write_amend_and_read_at_once(postgres, s3, tmp_path):
    lake, names = new_lake(postgres, s3), [f"writer {n}" for n in range(WRITERS)]
    spawn = multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(WRITERS + 1, spawn) as pool:
        start, done = manager.Barrier(WRITERS + 1), manager.Event()
        reader = pool.submit(read_until, lake, tmp_path / "reader", start, done)
        writers = {name: pool.submit(write_and_amend, lake, tmp_path / name, start) for name in names}
        try:
            results = {name: writer.result() for name, writer in writers.items()}
        finally:
            done.set()
        seen = reader.result()

    steps = [(0, str(n), str(n + 1)) for n in range(WRITERS * ROUNDS)]
    assert all(history == steps[: len(history)] for history in seen)
    assert list(map(len, seen)) == sorted(map(len, seen))
    commits = sorted((snapshot, name) for name, (snapshots, _) in results.items() for snapshot in snapshots)
    [winner] = [name for name, (_, won) in results.items() if won]
    with lake.connect() as con:
        assert con.execute(f"{CELLS} WHERE id = 0").fetchall() == steps
        assert con.execute("SELECT count(DISTINCT id), sum(seeds) FROM pots").fetchall() == [
            (50 + len(steps), 7 + len(steps))
        ]
        credited = "SELECT snapshot_id, author FROM table_changes_paired('pots') WHERE rowid = 0"
        assert con.execute(credited).fetchall() == commits
        amended = con.execute("SELECT snapshot_id, amended_by FROM snapshot_amendments() ORDER BY 1").fetchall()
        assert amended == [(1, winner), *commits]
        filled = (
            "SELECT commit_extra_info FROM lake.snapshots() WHERE commit_extra_info IS NOT NULL ORDER BY snapshot_id"
        )
        assert con.execute(filled).fetchall() == [(winner,), *[("checked",)] * len(steps)]
    assert list(tmp_path.glob("*/*")) == []


def test_the_manuals_example(postgres, s3):
    sql, folder = code_block("install.md", "A shared lake", "sql"), s3.new_folder()
    for shown, real in {
        "KEY_ID '…', SECRET '…', REGION '…'": s3.access,
        "postgres:host=… dbname=trial": postgres.new_database(),
        "s3://bucket": folder,
    }.items():
        assert shown in sql
        sql = sql.replace(shown, real)
    with connect() as con:
        con.execute(sql)
        assert con.execute(f"SELECT count(*) FROM glob('{folder}/*/subjects.*')").fetchall() == [(2,)]


def test_an_encrypted_lake(postgres, s3):
    lake = new_lake(postgres, s3, ", ENCRYPTED")
    with lake.connect() as con:
        con.execute("CALL db_write('SELECT 3 AS id, 9 AS seeds', 'pots', mode := 'upsert', key := ['id'])")
        con.execute("DELETE FROM pots WHERE id = 5; CALL revert_snapshot(3)")
        files = con.execute(f"SELECT content FROM read_blob('{lake.folder}/data/**')").fetchall()
        assert {content[-4:] for (content,) in files} == {b"PARE"}
        for read_files in (True, False):
            con.execute(f"SET lakeledger_read_files = {read_files}")
            assert con.execute(CELLS).fetchall() == [(49, "0", "7"), (3, "0", "9"), (49, "7", "0")]
            deleted = "SELECT id FROM get_table_changes('pots') WHERE change_type = 'delete'"
            assert con.execute(deleted).fetchall() == [(5,)]


def test_a_page_and_exports_go_to_s3(postgres, s3, tmp_path):
    lake = new_lake(postgres, s3)
    with lake.connect() as con:

        def written(call, name):
            path = f"{lake.folder}/out/{name}"
            con.execute(call, [path])
            return con.execute("SELECT content FROM read_blob(?)", [path]).fetchone()[0]

        page = written("CALL view_table_changes('pots', path := ?)", "pots.html").decode()
        assert "Seeds sown" in page
        assert page.rstrip().endswith("</html>")

        table = pyarrow.parquet.read_table(io.BytesIO(written("CALL export_labelled('pots', ?)", "pots.parquet")))
        assert (table.num_rows, table.schema.field("seeds").metadata[b"label"]) == (50, b"Seeds sown")
        for function in ("export_labelled('pots', ?)", "view_table_changes('pots', path := ?)"):
            with pytest.raises(duckdb.Error, match="exists.*overwrite := true"):
                con.execute(f"CALL {function}", [f"{lake.folder}/out/pots.parquet"])
        for kind, read in {
            "xpt": pyreadstat.read_xport,
            "sav": pyreadstat.read_sav,
            "dta": pyreadstat.read_dta,
        }.items():
            copy = tmp_path / f"pots.{kind}"
            copy.write_bytes(written("CALL export_labelled('pots', ?)", copy.name))
            frame, metadata = read(str(copy))
            assert (len(frame), frame.iloc[:, 1].sum(), metadata.column_labels[1]) == (50, 7, "Seeds sown")
            con.execute(f"CALL db_write('{lake.folder}/out/{copy.name}', 'from_{kind}')")
            back = f"SELECT sum(seeds), (SELECT comment FROM get_table_comments('from_{kind}')) FROM from_{kind}"
            assert con.execute(back).fetchall() == [(7, "Seeds sown")]


def test_s3_dies_during_a_write(postgres, s3):
    lake = new_lake(postgres, s3)
    before = lake.state()
    with lake.connect() as con:
        con.execute("SET GLOBAL http_retries = 0; SET GLOBAL enable_external_file_cache = false")
        con.create_function("kill_s3", lambda: s3.kill() or 1, [], "INTEGER", side_effects=True)
        script = "UPDATE pots SET seeds = 1; CREATE TABLE pans AS FROM pots; INSERT INTO pots SELECT 50, kill_s3()"
        try:
            for name, arguments in [
                ("with_transaction", literal(script)),
                ("db_write", "'SELECT 51 AS id, 0 AS seeds', 'pots', mode := 'append'"),
                ("table_changes_paired", "'pots'"),
                ("export_labelled", f"'SELECT 1 AS x', '{lake.folder}/x.sav'"),
                ("view_table_changes", f"'pots', path := '{lake.folder}/x.html'"),
            ]:
                with pytest.raises(duckdb.Error, match=f"(?s){name}: .*127.0.0.1:{s3.ports['s3.port']}"):
                    con.execute(f"CALL {name}({arguments})").fetchall()
        finally:
            s3.kill()
            s3.start()
        assert lake.state() == before
        con.execute("CALL db_write('SELECT 3 AS id, 9 AS seeds', 'pots', mode := 'upsert', key := ['id'])")
        assert con.execute(CELLS).fetchall() == [(49, "0", "7"), (3, "0", "9")]


@pytest.fixture(scope="module")
def mortal_postgres():
    with postgres_server.running() as server:
        yield server


@pytest.mark.parametrize(
    ("call", "last_table"),
    [
        ("db_write('SELECT id, 1 AS seeds FROM pots', 'pots')", "ducklake_snapshot_changes"),
        ("set_snapshot_metadata('lake', snapshot_id := [2, 3], commit_extra_info := 'x')", "lakeledger_amendment"),
    ],
    ids=["write", "amendment"],
)
def test_postgres_dies_during_a_commit(mortal_postgres, s3, call, last_table):
    lake = new_lake(mortal_postgres, s3)
    with lake.connect() as con:
        con.execute("CALL set_snapshot_metadata('lake', snapshot_id := 1, commit_extra_info := 'first')")
    before = lake.state()

    def on_server(function, sql):
        with duckdb.connect(config=CONFIG) as admin:
            admin.execute(f"ATTACH {literal(lake.catalog)} AS server")
            return admin.execute(f"CALL {function}('server', {literal(sql)})").fetchall()

    # A deferred trigger holds the COMMIT itself, after every row has been sent.
    stall = f"""
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(120); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON {last_table} INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION stall()"""
    on_server("postgres_execute", stall)
    with lake.connect() as con, ThreadPoolExecutor(1) as pool:
        running = pool.submit(con.execute, f"CALL {call}")
        try:
            while not on_server("postgres_query", "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
                assert not running.done(), running.exception()
                time.sleep(0.05)
        finally:
            mortal_postgres.kill()
        try:
            with pytest.raises(duckdb.Error, match=f"{call.split('(')[0]}: .* either whole or absent"):
                running.result()
            with pytest.raises(duckdb.Error, match="Unable to connect to Postgres"):
                con.execute(CELLS).fetchall()
        finally:
            mortal_postgres.start()
        on_server("postgres_execute", "DROP FUNCTION stall CASCADE")
        assert lake.state() == before
        assert con.execute(f"CALL {call}").fetchall()
    assert lake.state() != before
