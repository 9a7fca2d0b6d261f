"""The stored macros, from a client without lakeledger, on a read-only attach under another name."""

from collections import Counter
from dataclasses import replace

import duckdb
import pytest

from harness import COMMON_KINDS, CONFIG
from histories.oracle import with_returns
from histories.record import DuckLakeFault, record
from histories.steps import generate
from histories.trial import scratch_catalog

HISTORY = """
CALL install_macros();
CREATE TABLE pots AS SELECT n AS pot, n * 10 AS seeds, 'clay' AS kind FROM range(40) AS r(n);  -- 2
UPDATE pots SET seeds = NULL, kind = 'tin' WHERE pot = 3;  -- 3
BEGIN;  -- 4
UPDATE pots SET seeds = -1 WHERE pot >= 20;
UPDATE pots SET seeds = pot * 10 + (pot = 21)::INTEGER WHERE pot >= 20;
DELETE FROM pots WHERE pot = 39;
INSERT INTO pots VALUES (40, 0, 'new');
COMMIT;
BEGIN;  -- 5
CREATE SCHEMA "it's";
CREATE TABLE "it's"."a 'b' {0}" ("rowid" INTEGER, table_name VARCHAR, c0 INTEGER[], "É" STRUCT(x DOUBLE), "é" DOUBLE);
INSERT INTO "it's"."a 'b' {0}" VALUES (70, 'NULL', [1], {x: 0.1}, 'nan');
COMMIT;
UPDATE "it's"."a 'b' {0}" SET "rowid" = 71, table_name = NULL, c0 = [1, NULL], "É" = {x: 0.2};  -- 6
COMMENT ON COLUMN pots.seeds IS 'Seeds sown';
COMMENT ON COLUMN "it's"."a 'b' {0}"."é" IS 'Small';
CREATE VIEW needs_the_extension AS SELECT name FROM lakeledger_functions();
"""
ODD = {"table": "a 'b' {0}", "schema": "it's"}


def plain_client(catalog):
    con = duckdb.connect(config=CONFIG | {"allow_unsigned_extensions": False})
    con.execute(f"{catalog.attach_sql('READ_ONLY', name='other')}; USE other")
    return con


@pytest.fixture(params=COMMON_KINDS)
def client(request, new_catalog):
    catalog = new_catalog(request.param)
    with catalog.connect() as con:
        con.execute(HISTORY)
    with plain_client(catalog) as con:
        yield con


def test_cell_changes(client):
    def rows(sql, parameters=None):
        return client.execute(sql, parameters).fetchall()

    assert rows("FROM snapshot_cell_changes('pots', 2)") == []
    assert rows("FROM snapshot_cell_changes('POTS', 3)") == [(3, 3, "seeds", "30", None), (3, 3, "kind", "clay", "tin")]
    assert [column[0] for column in client.description] == [
        "snapshot_id",
        "rowid",
        "column_name",
        "old_value",
        "new_value",
    ]
    assert rows("FROM snapshot_cell_changes('pots', 4)") == [(4, 21, "seeds", "210", "211")]
    assert rows("SELECT new_value FROM snapshot_cell_changes('pots', 4) WHERE snapshot_id = 4 AND rowid > 5") == [
        ("211",)
    ]
    assert rows("FROM snapshot_cell_changes('pots', 5)") == []
    assert rows("FROM snapshot_cell_changes($table, 6, schema := $schema)", ODD) == [
        (6, 0, "rowid", "70", "71"),
        (6, 0, "table_name", "NULL", None),
        (6, 0, "c0", "[1]", "[1, NULL]"),
        (6, 0, "É", "{'x': 0.1}", "{'x': 0.2}"),
    ]
    client.execute("USE memory")
    assert len(rows("FROM other.snapshot_cell_changes('pots', 3, ducklake_name := 'other')")) == 2


def test_values_are_compared_exactly(new_catalog):
    catalog = new_catalog("parquet")
    with catalog.connect() as con:
        con.execute("""
            CREATE TABLE t AS SELECT 'a' AS word, INTERVAL 1 MONTH AS span, 0::DOUBLE AS zero, ['NULL'] AS items;
            UPDATE t SET word = 'A', span = INTERVAL 30 DAYS, zero = '-0.0', items = [NULL];
            CALL install_macros()""")
    with plain_client(catalog) as con:
        con.execute("SET default_collation = 'nocase'")
        assert con.execute(
            "SELECT column_name, old_value, new_value FROM snapshot_cell_changes('t', 2)"
        ).fetchall() == [
            ("word", "a", "A"),
            ("span", "1 month", "30 days"),
            ("items", "['NULL']", "[NULL]"),
        ]


def test_labels(client):
    def rows(sql, parameters=None):
        return client.execute(sql, parameters).fetchall()

    assert rows("FROM column_labels('Pots')") == [("pot", None), ("seeds", "Seeds sown"), ("kind", None)]
    of_changes = "SELECT column_label('pots', column_name) FROM snapshot_cell_changes('pots', 3) ORDER BY column_name"
    assert rows(of_changes) == [(None,), ("Seeds sown",)]
    by_case = "SELECT column_label($table, 'é', schema := $schema), column_label($table, 'É', schema := $schema)"
    assert rows(by_case, ODD) == [("Small", None)]
    client.execute("USE memory")
    assert rows("SELECT other.column_label('pots', 'SEEDS', ducklake_name := 'other')") == [("Seeds sown",)]


def test_mistakes_are_errors(client):
    for sql, message in [
        ("FROM snapshot_cell_changes('pans', 3)", "pans does not exist"),
        ("FROM snapshot_cell_changes('pots', 99)", "No snapshot found at version 99"),
        ("FROM snapshot_cell_changes('pots', NULL)", "cannot be NULL"),
        ("FROM snapshot_cell_changes('pots'', 3, 3) --', 3)", "does not exist"),
        ("SELECT count(*) FROM column_labels('pans')", "there is no table other.main.pans"),
        ("SELECT column_label('pans', 'seeds')", "there is no table other.main.pans"),
        ("SELECT column_label('pots', 'weeds')", "pots has no column weeds"),
        ("FROM needs_the_extension", "lakeledger_functions does not exist"),
    ]:
        with pytest.raises(duckdb.Error, match=message):
            client.execute(sql).fetchall()


def macro_agrees(seed):
    """Plays a random history. Returns how many cells the macro and table_changes_paired agreed on."""
    # One writer at a time: docs/clients.md gives the limit for an overtaken commit.
    steps = [replace(step, rival=None) for step in generate(seed)]
    with scratch_catalog() as catalog, catalog.connect(threads=1) as con:
        try:
            history = record(con, catalog.metadata, steps)
        except DuckLakeFault:
            return 0
        con.execute("CALL install_macros()")
        agreed = 0
        for state in with_returns(history.states):
            # The manual also gives the limit for a column that one commit drops and adds again.
            if not state.columns or state.renewed or state.snapshot not in history.surviving:
                continue
            arguments = [state.name, state.snapshot]
            paired = """
                SELECT snapshot_id, rowid, column_name, old_value, new_value
                FROM table_changes_paired($1, start_snapshot := $2, end_snapshot := $2)"""
            try:
                expected = con.execute(paired, arguments).fetchall()
            except duckdb.Error as error:
                # The macro promises nothing where a guard refuses.
                assert "strict := false" in str(error)
                continue
            got = con.execute("FROM snapshot_cell_changes($1, $2)", arguments).fetchall()
            assert Counter(got) == Counter(expected), "\n".join([f"seed {seed} at {state.snapshot}", *history.sql])
            agreed += len(got)
        return agreed


def test_cell_changes_on_random_histories():
    assert sum(map(macro_agrees, range(20))) > 100
