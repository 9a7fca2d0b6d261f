"""What a seal catches, and what leaves it true."""

import hashlib
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cli import perform
from harness import ROOT, Catalog, code_block, literal, missing
from retention import STUDY, expire_by_ducklake

META = "__ducklake_metadata_lake"
LEDGER = """
    CREATE TABLE t AS SELECT n AS id, 'v' || n AS v FROM range(100) r(n);
    CALL with_transaction($$UPDATE t SET v = 'w' WHERE id < 40$$, author := 'ann', commit_message := 'Fix');
    COMMENT ON COLUMN t.v IS 'Value';
    INSERT INTO t VALUES (100, 'inlined');
    CREATE TABLE u AS SELECT n AS id FROM range(50) r(n);
    CALL set_table_key('t', 'id');
    CALL tag_snapshot('lock', version := 4);
    CALL set_snapshot_metadata('lake', snapshot_id := 1, author := 'bob')"""

VERIFIER = ROOT / "python/lakeledger/verify.py"
Verifier = runpy.run_path(VERIFIER)["Lake"]


def seal(con, arguments=""):
    return con.execute(f"SELECT digest FROM seal_history({arguments})").fetchone()[0]


def failures(con, digest=None):
    found = "SELECT snapshot_id, table_name, status FROM verify_history(digest := ?, strict := false)"
    return con.execute(f"{found} WHERE status IN ('altered', 'missing')", [digest]).fetchall()


def assert_holds(con, *digests, in_python=True):
    verdicts = con.execute("SELECT status, detail FROM verify_history(digest := ?, strict := false)", [digests[-1]])
    assert [row for row in verdicts.fetchall() if row[0] not in ("unsealed", "erased")] == [
        ("verified", digest) for digest in digests
    ]
    if in_python:
        with con.cursor() as other:
            assert Verifier(other).digests() == [(digest, digest) for digest in digests]


def data_files(con, condition):
    listed = f"SELECT data_file_id, f.path FROM {META}.ducklake_data_file f JOIN {META}.ducklake_table USING (table_id)"
    return con.execute(f"{listed} WHERE {condition} GROUP BY ALL ORDER BY 1").fetchall()


def edit_file(con, file, column):
    """Alters a column's first value, as someone who can write the files and the catalog would."""
    (data_path,) = con.execute(f"SELECT value FROM {META}.ducklake_metadata WHERE key = 'data_path'").fetchone()
    (path,) = Path(data_path).rglob(Path(file[1]).name)
    table = pq.ParquetFile(path).read()
    first, *rest = table[column].to_pylist()
    values = pa.array([first + ("x" if isinstance(first, str) else 9000), *rest], table[column].type)
    pq.write_table(table.set_column(table.column_names.index(column), table.field(column), values), path)
    footer = int.from_bytes(path.read_bytes()[-8:-4], "little")
    sizes = f"file_size_bytes = {path.stat().st_size}, footer_size = {footer}"
    con.execute(f"UPDATE {META}.ducklake_data_file SET {sizes} WHERE data_file_id = {file[0]}")


def edit_archive(con):
    con.execute("CALL expire_history(now(), cleanup := true)")
    edit_file(con, data_files(con, "table_name = 't_1'")[0], "new_v")


def add_delete_file(con):
    con.execute("DELETE FROM u WHERE id < 20")
    con.execute(f"UPDATE {META}.ducklake_delete_file SET begin_snapshot = 5 WHERE begin_snapshot = 6")
    con.execute(f"DELETE FROM {META}.ducklake_snapshot WHERE snapshot_id = 6")
    con.execute(f"DELETE FROM {META}.ducklake_snapshot_changes WHERE snapshot_id = 6")


def edit_inlined(con):
    (name,) = con.execute(
        f"SELECT max(table_name) FROM {META}.ducklake_inlined_data_tables WHERE table_id = 1"
    ).fetchone()
    assert con.execute(f"UPDATE {META}.{name} SET v = 'x'").fetchone() == (1,)


# Each with the snapshot and the table that must be named first.
TAMPERINGS = {
    "an old value": (lambda con: edit_file(con, data_files(con, "table_id = 1")[0], "v"), 1, "main.t"),
    "a current value": (lambda con: edit_file(con, data_files(con, "table_id = 1")[1], "v"), 2, "main.t"),
    "an inlined value": (edit_inlined, 4, "main.t"),
    "an archived value": (edit_archive, 1, "main.t"),
    "an added delete file": (add_delete_file, 5, "main.u"),
    "a removed delete file": ("DELETE FROM {m}.ducklake_delete_file", 2, "main.t"),
    "an author": ("UPDATE {m}.ducklake_snapshot_changes SET author = 'eve' WHERE snapshot_id = 2", 2, None),
    "an amended author": ("UPDATE {m}.ducklake_snapshot_changes SET author = 'eve' WHERE snapshot_id = 1", 1, None),
    "a message": ("UPDATE {m}.ducklake_snapshot_changes SET commit_message = NULL WHERE snapshot_id = 2", 2, None),
    "a time": ("UPDATE {m}.ducklake_snapshot SET snapshot_time = '2020-01-01' WHERE snapshot_id = 3", 3, None),
    "a comment": ("UPDATE {m}.ducklake_column_tag SET value = 'Other'", 3, "main.t"),
    "a column": ("UPDATE {m}.ducklake_column SET column_name = 'key' WHERE table_id = 2", 5, "main.u"),
    "a removed snapshot": ("DELETE FROM {m}.ducklake_snapshot WHERE snapshot_id = 3", 3, None),
    "a removed table": (
        "DELETE FROM {m}.ducklake_table WHERE table_id = 2; DELETE FROM {m}.ducklake_column WHERE table_id = 2",
        5,
        "main.u",
    ),
    "a tag": ("UPDATE {m}.lakeledger_tag SET snapshot_id = 2", 2, None),
    "a key": ("UPDATE {m}.lakeledger_table_key SET column_id = 2, column_name = 'v'", None, "main.t"),
    "an amendment": ("UPDATE {m}.lakeledger_amendment SET amended_by = 'eve'", 1, None),
    "a log entry": ("DELETE FROM {m}.lakeledger_log WHERE action = 'tag_set'; DELETE FROM {m}.lakeledger_tag", 5, None),
}


@pytest.mark.parametrize("name", TAMPERINGS)
@pytest.mark.any_cli
def test_tampering_is_caught_and_no_new_seal_blesses_it(new_catalog, name):
    catalog, (tamper, snapshot, table) = new_catalog("duckdb"), TAMPERINGS[name]
    with catalog.connect() as con:
        con.execute(LEDGER)
        digest = seal(con)
        assert_holds(con, digest)
        tamper(con) if callable(tamper) else con.execute(tamper.format(m=META))
    with catalog.connect() as con:
        assert failures(con, digest)[0][:2] == (snapshot, table)
        with pytest.raises(duckdb.Error, match=r"history is (altered|missing)"):
            con.execute("FROM verify_history()").fetchall()
        seal(con)
        assert failures(con)
        con.execute(
            f"DELETE FROM {META}.lakeledger_log WHERE action = 'sealed'; DELETE FROM {META}.lakeledger_seal_leaf"
        )
        seal(con)
        assert failures(con, digest)


@pytest.mark.parametrize(
    "forgery",
    [
        "ducklake_file_column_stats SET min_value = '10'",
        "ducklake_table_column_stats SET max_value = '2'",
        "ducklake_data_file SET record_count = 49",
    ],
)
def test_forged_statistics_are_found_and_do_not_reach_table_at(new_catalog, forgery):
    catalog, query = new_catalog("duckdb"), "SELECT count(*) FROM {0} UNION ALL SELECT count(*) FROM {0} WHERE id = 3"
    found = "FROM check_history('*', deep := true) WHERE finding = 'wrong_statistics'"
    with catalog.connect() as con:
        con.execute(LEDGER)
        assert con.execute(found).fetchall() == []
        con.execute(f"UPDATE {META}.{forgery} WHERE table_id = 2")
    with catalog.connect() as con:
        assert con.execute(query.format("u")).fetchall() != [(50,), (1,)]
        assert con.execute(query.format("table_at('u', 5)")).fetchall() == [(50,), (1,)]
        assert [row[0] for row in con.execute(found).fetchall()] == ["main.u"]


MAINTENANCE = [
    "CALL ducklake_flush_inlined_data('lake')",
    "CALL ducklake_merge_adjacent_files('lake')",
    "CALL ducklake_rewrite_data_files('lake', delete_threshold := 0)",
    "ALTER TABLE subjects SET SORTED BY (years DESC); INSERT INTO subjects (id) FROM range(200, 230); CHECKPOINT",
    "CALL archive_history('*')",
    "ALTER TABLE subjects RENAME TO people; ALTER TABLE remarks ALTER id TYPE HUGEINT",
    "CALL set_snapshot_metadata('lake', snapshot_id := 1, author := 'other', overwrite := true, reason := 'Typo')",
    "CALL expire_history(9, cleanup := true)",
    "SET TimeZone = 'Asia/Tokyo'; SET threads = 1; UPDATE people SET years = 0 WHERE id = 9",
    "CALL expire_history(now(), cleanup := true); CHECKPOINT",
]


@pytest.mark.parametrize("kind", ["duckdb", "parquet", "sqlite", "postgres"])
@pytest.mark.any_cli
def test_maintenance_raises_no_alarm(new_catalog, kind):
    with new_catalog(kind).connect() as con:
        con.execute(STUDY)
        digests = [seal(con)]
        for nth, statement in enumerate(MAINTENANCE):
            perform(con, statement)
            digests += [seal(con)] if nth % 3 == 2 else []
            assert_holds(con, *digests, in_python=nth == 9 and kind in ("duckdb", "postgres"))


RESHAPINGS = """
    CREATE TABLE t AS SELECT n AS id, n % 3 AS a, 'v' || n AS b, {'x': n} AS s, n::VARIANT AS v FROM range(30) r(n);
    INSERT INTO t (id, a) VALUES (NULL, 1), (NULL, 1), (NULL, 2);
    ALTER TABLE t ADD f FLOAT DEFAULT 0.1;
    UPDATE t SET b = 'w' WHERE id < 12;
    ALTER TABLE t DROP a;
    DELETE FROM t WHERE id = 20 OR rowid = 30;
    ALTER TABLE t ADD s.y INT DEFAULT 4;
    ALTER TABLE t ALTER f TYPE DOUBLE;
    UPDATE t SET s = {'x': 0, 'y': 5} WHERE id > 15;
    BEGIN; ALTER TABLE t ADD a INT DEFAULT 7; INSERT INTO t (id) VALUES (40); COMMIT;
    ALTER TABLE t RENAME b TO c;
    ALTER TABLE t DROP c;
    DELETE FROM t WHERE id = 4;
    ALTER TABLE t DROP a"""


@pytest.mark.any_cli
def test_many_archived_changes_of_columns_keep_their_hashes(new_catalog):
    with new_catalog("parquet").connect() as con:
        con.execute(RESHAPINGS)
        digest = seal(con)
        con.execute("CALL expire_history(now(), cleanup := true)")
        assert_holds(con, digest)
        assert con.execute("SELECT rows_erased FROM erase_rows('t', 'id = 3', reason := 'Asked')").fetchone() == (1,)
        assert_holds(con, digest)


@pytest.mark.any_cli
def test_what_expired_unarchived_is_missing(lake):
    lake.execute(LEDGER)
    seal(lake)
    expire_by_ducklake(lake, [1, 2])
    assert {status for *_, status in failures(lake)} == {"missing"}


def test_a_copy_at_another_path_verifies(new_catalog, tmp_path):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(LEDGER)
        digest = seal(con)
    shutil.copytree(catalog.folder, tmp_path / "copy")
    shutil.rmtree(catalog.folder)
    with Catalog.new("duckdb", tmp_path / "copy").connect("OVERRIDE_DATA_PATH true", "READ_ONLY") as con:
        assert_holds(con, digest)


@pytest.mark.any_cli
def test_a_receipt_covers_who_sealed(lake, tmp_path):
    receipt = literal(str(tmp_path / "lock.txt"))
    lake.execute(LEDGER)
    seal(lake, f"path := {receipt}, sealed_by := 'ann', reason := 'Lock'")
    assert lake.execute(f"SELECT status FROM verify_history(path := {receipt})").fetchall() == [("verified",)]
    with pytest.raises(duckdb.Error, match="may be an earlier receipt"):
        seal(lake, f"path := {receipt}")
    lake.execute(f"UPDATE {META}.lakeledger_log SET logged_by = 'eve' WHERE action = 'sealed'")
    with pytest.raises(duckdb.Error, match="sealed_by is not as in the receipt"):
        lake.execute(f"FROM verify_history(path := {receipt})").fetchall()


TYPES = """
    true AS a, -129::SMALLINT AS b, 18446744073709551615::UBIGINT AS c, -0.05::DECIMAL(30, 3) AS d, 0.1::FLOAT AS e,
    'nan'::DOUBLE AS f, DATE '1969-12-31' AS g, 'infinity'::DATE AS h, TIME '01:02:03.4' AS i,
    TIMESTAMP '1960-01-01 00:00:00.5' AS j, '-infinity'::TIMESTAMPTZ AS k, TIMESTAMP_MS '2020-01-01' AS l,
    TIMESTAMP_NS '2020-01-01 00:00:00.123456789' AS m, TIMESTAMP_S '2020-01-01' AS n, TIMETZ '01:02:03+00' AS o,
    INTERVAL '14 months 3 days 4.5 seconds' AS p, repeat('é', 200) AS q, '\\x00a'::BLOB AS r, '{"a": 1}'::JSON AS s,
    'ffffffff-0000-4000-8000-000000000001'::UUID AS t, [1, NULL] AS u, {x: NULL::INT, y: [{z: ''}]} AS v,
    MAP {'k': [1.5::DOUBLE], 'l': NULL} AS w, 5::HUGEINT AS x"""


@pytest.mark.any_cli
def test_a_seal_holds_on_the_duckdb_under_test(new_catalog, cli):
    """It is made by the venv's DuckDB, and with `make test-cli` checked by another, after a migration."""
    catalog = new_catalog("duckdb", cli=None)
    with catalog.connect() as con:
        con.execute(f"{LEDGER}; CREATE TABLE kinds AS SELECT {TYPES} FROM range(20); CALL expire_history(3)")
        digest = seal(con)
    with catalog.on(cli).connect("AUTOMATIC_MIGRATION") as con:
        assert_holds(con, digest, in_python=False)
        con.execute("UPDATE kinds SET b = 1")
        assert_holds(con, digest, seal(con), in_python=False)


@pytest.mark.parametrize("kind", ["duckdb", "parquet"])
@pytest.mark.any_cli
def test_the_verifier_agrees_on_every_type(new_catalog, kind):
    with new_catalog(kind).connect() as con:
        con.execute(f"CREATE TABLE t AS SELECT {TYPES}; INSERT INTO t (a) VALUES (false); UPDATE t SET b = 128")
        con.execute(
            "ALTER TABLE t ADD v.added DATE; ALTER TABLE t DROP v.x; ALTER TABLE t ADD z DATE DEFAULT '2020-01-01'"
        )
        digest = seal(con)
        assert_holds(con, digest)
        con.execute("DELETE FROM t; CALL expire_history(now(), cleanup := true)")
        assert_holds(con, digest)


def test_the_manuals_vectors_are_what_is_hashed(con):
    page = (ROOT / "docs/digest.md").read_text()
    vectors = re.findall(r"^\| `(.+)` \| `([0-9a-f]+)` \|$", page, re.MULTILINE)
    assert len(vectors) == 8
    rows = [("[1], " + value, "" if value.startswith("NULL") else "01" + data) for value, data in vectors]
    for arguments, data in [*rows, ("[1, 2, 3], 1, NULL::INT, 'a'", re.search(r"column 3 is `(\w+)`", page)[1])]:
        hashed = con.execute(f"SELECT __lakeledger_row_hash({arguments})").fetchone()
        assert hashed == (hashlib.sha256(bytes.fromhex(data)).digest(),), arguments


def test_a_receipt_is_signed_as_the_manual_shows(lake, tmp_path):
    if not shutil.which("ssh-keygen"):
        missing("ssh-keygen")
    seal(lake, f"path := {literal(str(tmp_path / 'lock.txt'))}")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "signer"], check=True)
    script = code_block("proof.md", "Seal", "sh")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    (tmp_path / "lock.txt").write_text("another")
    assert subprocess.run(["sh", "-ec", script.splitlines()[-1]], cwd=tmp_path, check=False).returncode


def test_the_verifier_runs_without_the_extension(new_catalog):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(LEDGER)
        digest, (folder,) = seal(con), con.execute("SELECT current_setting('extension_directory')").fetchone()
    attach = f"SET extension_directory = {literal(folder)}; {catalog.attach_sql('READ_ONLY')}"
    runs = [
        subprocess.run([sys.executable, VERIFIER, attach, kept], capture_output=True) for kept in [digest, "0" * 64]
    ]
    assert [run.returncode for run in runs] == [0, 1]
    assert runs[0].stdout.decode() == f"1 {digest} verified\n"


def test_a_long_seal_can_be_interrupted(lake):
    lake.execute("CREATE TABLE t AS SELECT n AS id FROM range(30000000) r(n)")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(seal, lake)
        while not wait([call], 0.2).done:
            lake.interrupt()
    with pytest.raises(duckdb.Error, match=r"(?i)interrupt"):
        call.result()
    assert lake.execute("FROM ledger_log()").fetchall() == []


def test_the_sort_that_spills_gives_the_published_leaf(lake):
    lake.execute("CREATE TABLE t AS SELECT n % 3 AS id FROM range(2700000) r(n)")
    seal(lake)
    hashes = sorted(hashlib.sha256(bytes([1, ord("i"), 1, value])).digest() for value in range(3))
    leaf = hashlib.sha256(b"".join(own + (900000).to_bytes(8, "big") for own in hashes)).hexdigest()
    assert lake.execute(f"SELECT hash FROM {META}.lakeledger_seal_leaf WHERE kind = 'rows'").fetchall() == [(leaf,)]


def test_a_copy_in_another_kind_of_catalog_verifies(new_catalog):
    source, target = new_catalog("parquet"), new_catalog("postgres")
    with source.connect() as con:
        con.execute(LEDGER)
        digest = seal(con)
    target.connect().close()
    with source.database() as con:
        con.execute(f"ATTACH {literal(source.path)} AS old; ATTACH {literal(target.path)} AS new")
        for (name,) in con.execute("SELECT table_name FROM duckdb_tables() WHERE database_name = 'old'").fetchall():
            con.execute(f"DROP TABLE IF EXISTS new.{name}; CREATE TABLE new.{name} AS FROM old.{name}")
    with replace(target, options=source.options).connect() as con:
        assert_holds(con, digest)
