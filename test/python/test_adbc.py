"""lakeledger through DuckDB's ADBC driver, which prepares every statement and returns Arrow."""

import sys
from ast import literal_eval
from decimal import Decimal

import pyarrow as pa
import pytest

from harness import CONFIG, DUCKDB_HOME, EXTENSION, ROOT, code_block, connect, literal
from packages import run, user_of


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with connect() as con:
        con.execute((ROOT / "scripts/demo.sql").read_text())
    return tmp_path


@pytest.fixture
def dbapi(monkeypatch):
    monkeypatch.syspath_prepend(DUCKDB_HOME / "adbc")
    from adbc_driver_manager import dbapi

    return dbapi


@pytest.fixture
def sql(dbapi, demo):
    """A cursor on the demo lake with ADBC's default, a transaction that is always open."""
    from adbc_driver_duckdb import driver_path

    config = {name: value if isinstance(value, str) else str(value).lower() for name, value in CONFIG.items()}
    with dbapi.connect(driver_path(), entrypoint="duckdb_adbc_init", db_kwargs=config) as con, con.cursor() as cursor:
        cursor.execute(f"LOAD {literal(EXTENSION)}; ATTACH 'ducklake:trial.ducklake' AS trial; USE trial")
        con.commit()
        yield cursor


def test_the_manuals_example(demo):
    printed = run(sys.executable, "-c", code_block("clients.md", "ADBC", "python"), cwd=demo, **user_of("adbc", demo))
    cell = {"column_name": "age", "old_value": "54", "new_value": "55", "author": "data manager"}
    assert literal_eval(printed) == [cell]
    with connect() as con:
        con.execute("ATTACH 'ducklake:trial.ducklake' AS trial")
        label = "SELECT comment FROM duckdb_columns() WHERE table_name = 'subjects' AND column_name = 'age'"
        assert con.execute(label).fetchall() == [("Age at consent",)]
        new = "SELECT snapshot_id, author FROM trial.snapshots() WHERE snapshot_id > 9 ORDER BY 1"
        assert con.execute(new).fetchall() == [(10, "data manager"), (11, "data manager")]


def test_row_images_keep_their_types_in_arrow(sql):
    sql.execute("FROM get_table_changes('subjects', after := ?, row_filter := ?)", [4, "subject_id = 201"])
    changes = sql.fetch_arrow_table()
    assert changes.schema.field("weight_kg").type == pa.decimal128(4, 1)
    images = changes.select(["snapshot_id", "change_type", "weight_kg"]).to_pylist()
    assert [tuple(image.values()) for image in images[:2]] == [
        (5, "update_preimage", None),
        (5, "update_postimage", Decimal("74.8")),
    ]


def test_a_writer_says_how_to_commit_and_then_writes_once(sql, dbapi):
    append = "CALL db_write(?, 'vitals', mode := 'append', author := ?)", ["FROM vitals", "O'Brien"]
    with pytest.raises(dbapi.Error, match="SET lakeledger_commit_inside_transaction = true"):
        sql.execute(*append)
    sql.connection.rollback()
    sql.execute("SET lakeledger_commit_inside_transaction = true")
    sql.execute(*append)
    assert sql.fetch_arrow_table()["snapshot_id"].to_pylist() == [10]
    sql.connection.rollback()
    sql.execute("SELECT snapshot_id, author FROM trial.snapshots() WHERE snapshot_id > 9")
    assert sql.fetchall() == [(10, "O'Brien")]
