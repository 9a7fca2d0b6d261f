"""Each lake is read and amended in its own catalog tables, however it was attached."""

import duckdb
import pytest

from harness import connect, literal


def make(con, path, schema, folder):
    """A lake whose one update names it. Both lakes have the same snapshot ids and the same data path."""
    con.execute(f"""
        ATTACH {literal("ducklake:" + path)} AS made (METADATA_SCHEMA '{schema}', DATA_PATH '{folder}/');
        CREATE TABLE made.t AS SELECT 1 AS id, 'first' AS v; UPDATE made.t SET v = '{schema}'; DETACH made""")


def secret(path, schema):
    return f"CREATE OR REPLACE SECRET s (TYPE ducklake, METADATA_PATH {literal(path)}, METADATA_SCHEMA '{schema}')"


def newest(con, lake):
    return con.execute(f"SELECT new_value FROM table_changes_paired('{lake}.t')").fetchall()


def test_two_lakes_through_one_secret_that_is_replaced(new_catalog):
    catalog = new_catalog("postgres")
    with connect() as con:
        for schema in ("study1", "study2"):
            make(con, catalog.path, schema, catalog.folder)
            con.execute(f"{secret(catalog.path, schema)}; ATTACH 'ducklake:s' AS {schema}")
        assert (newest(con, "study1"), newest(con, "study2")) == ([("study1",)], [("study2",)])
        con.execute("CALL set_snapshot_metadata('study1', author := 'monitor')")
        authors = "SELECT (SELECT max(author) FROM study1.snapshots()), (SELECT max(author) FROM study2.snapshots())"
        assert con.execute(authors).fetchall() == [("monitor", None)]


@pytest.mark.parametrize("kind", ["postgres", "duckdb"])
def test_a_dropped_secret_never_leads_to_the_lake_in_the_default_schema(new_catalog, kind):
    catalog = new_catalog(kind)
    with connect() as con:
        for schema in ("public" if kind == "postgres" else "main", "study"):
            make(con, catalog.path, schema, catalog.folder)
        con.execute(f"{secret(catalog.path, 'study')}; ATTACH 'ducklake:s' AS lake; DROP SECRET s")
        if kind == "postgres":
            assert newest(con, "lake") == [("study",)]
        else:  # the schemas of a hidden DuckDB database cannot be listed
            with pytest.raises(duckdb.Error, match="Give METADATA_SCHEMA"):
                newest(con, "lake")


def test_a_semicolon_in_the_secrets_path(tmp_path):
    path = f"{tmp_path}/a;b.ducklake"
    with connect() as con:
        for schema in ("main", "study"):
            make(con, path, schema, tmp_path)
        con.execute(f"{secret(path, 'study')}; ATTACH 'ducklake:s' AS lake")
        assert newest(con, "lake") == [("study",)]


def test_meta_schema_and_a_name_that_is_attached_again(new_catalog):
    catalog = new_catalog("postgres")
    with connect() as con:
        for schema in ("x", "y"):
            make(con, catalog.path, schema, catalog.folder)
            con.execute(f"ATTACH {literal('ducklake:' + catalog.path)} AS lake (META_SCHEMA '{schema}')")
            assert newest(con, "lake") == [(schema,)]
            con.execute("DETACH lake")
