"""Comments and views as other clients of the lake see them."""

import duckdb
import pytest

from harness import CONFIG, identifier


def plain_client(catalog, name):
    """DuckLake alone, with the lake attached under `name` and not in use."""
    con = duckdb.connect(config=CONFIG)
    return con.execute(catalog.attach_sql(name=identifier(name)))


@pytest.mark.parametrize("catalog", ["duckdb", "sqlite", "postgres"], indirect=True)
def test_500_comments_are_one_snapshot_that_a_plain_client_reads(catalog):
    labels = {f"c{number}": f"Label {number}" for number in range(500)}
    with catalog.connect() as con:
        con.execute(f"CREATE TABLE wide ({', '.join(f'{name} INT' for name in labels)})")
        for expected in [2, None]:
            rows = con.execute("CALL set_column_comments('wide', ?)", [labels]).fetchall()
            assert [row[3] for row in rows] == [expected] * 500
    with plain_client(catalog, "other") as con:
        for source in ["comment FROM duckdb_columns()", "column_comment FROM information_schema.columns"]:
            assert dict(con.execute(f"SELECT column_name, {source} WHERE table_name = 'wide'").fetchall()) == labels
        con.execute("COMMENT ON COLUMN other.wide.c0 IS 'From outside'")
    with catalog.connect() as con:
        found = con.execute("SELECT column_name, comment FROM get_table_comments('wide')").fetchall()
        assert dict(found) == labels | {"c0": "From outside"}


SETUP = """
    CREATE SCHEMA datalake; CREATE SCHEMA reports;
    CREATE TABLE pots AS SELECT 1 AS pot, {'x': 5} AS lake; CREATE TABLE datalake.trays AS SELECT 2 AS tray;
    CREATE TABLE reports.pots AS SELECT -1 AS pot;
    CREATE MACRO twice(x) AS 2 * x; CREATE MACRO datalake.upto(n) AS TABLE FROM range(n);
    SET search_path = 'main,datalake'
"""
QUERIES = [
    "SELECT snowflake.pot FROM pots AS snowflake",
    'SELECT "snowflake".pot FROM LAKE.main.pots AS "snowflake"',
    "SELECT lake.pot FROM lake.pots AS lake",
    "SELECT lake.x, pots.lake.x FROM pots",
    "SELECT lake.main.pots.pot, Lake.pots.pot, 'lake.pots' FROM lake.main.pots",
    "SELECT datalake.trays.tray FROM datalake.trays",
    "SELECT 'größe', tray FROM trays",
    "SELECT pot FROM reports.pots UNION ALL SELECT pot FROM pots ORDER BY 1",
    "WITH pots AS (SELECT pot + 10 AS pot FROM pots), b AS (FROM pots) SELECT * FROM b, lake.reports.pots",
    "WITH RECURSIVE pots AS (SELECT pot FROM pots UNION ALL SELECT pot + 1 FROM pots WHERE pot < 3) FROM pots",
    "SELECT (WITH trays AS (SELECT 9) FROM trays), (FROM trays)",
    "SELECT twice(pot), LAKE.twice(2), lake.main.twice(3), pot.twice(), [1][1], 0.1::DOUBLE FROM pots",
    "SELECT * FROM upto(1), lake.datalake.upto(1)",
    "SELECT min(snapshot_id) FROM LAKE.snapshots()",
    "SELECT pot FROM lake.pots AT (VERSION => 3)",
    "FROM pots PIVOT (count(*) FOR pot IN (1, 2))",
    "SELECT count(*) > 0 FROM information_schema.tables, duckdb_views",
    " UNION ALL ".join(["SELECT pot FROM pots"] * 150),
]


def test_a_view_means_its_query_under_any_attach_name(new_catalog):
    catalog = new_catalog("duckdb")
    with catalog.connect() as con:
        con.execute(SETUP)
        for number, query in enumerate(QUERIES):
            con.execute("CALL create_view(?, ?)", [query, f"reports.v{number}"])
        expected = [con.execute(query).fetchall() for query in QUERIES]
    for name in ["mirror", "my-lake 2"]:
        with plain_client(catalog, name) as con:
            con.execute("CREATE TABLE pots AS SELECT -5 AS pot")
            for number, query in enumerate(QUERIES):
                assert con.execute(f"FROM {identifier(name)}.reports.v{number}").fetchall() == expected[number], query


def test_with_another_database_current_a_name_is_the_lakes_unless_both_have_it(lake):
    lake.execute("CREATE TABLE pots AS SELECT 1 AS pot; USE memory; CALL create_view('FROM pots', 'v')")
    assert lake.execute("FROM lake.v").fetchall() == [(1,)]
    lake.execute("CREATE TABLE pots AS SELECT 2 AS pot")
    with pytest.raises(duckdb.Error, match="may mean a table outside the lake"):
        lake.execute("CALL create_view('FROM pots', 'v')")


def test_python_variables_are_not_mistaken_for_tables(lake):
    pots, trays = 0.5, lake.sql("SELECT 1 AS x").df()  # noqa: F841 - DuckDB looks for these by name
    lake.execute("SET threads = 1")
    lake.execute("CALL with_transaction('CREATE TABLE pots AS SELECT ''a'' AS pot')")
    assert lake.execute("FROM main.pots").fetchall() == [("a",)]
    with pytest.raises(duckdb.Error, match="trays is not in a DuckLake"):
        lake.execute("CALL create_view('FROM trays', 'v')")
