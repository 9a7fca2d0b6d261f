"""Labels through queries. Every cell holds its own column's label, so the rows tell which labels are true."""

import random

import duckdb
import pandas as pd
import pytest

from labelled import file_labels

TABLES = {"t": ["k", "a", "b"], "u": ["k", "b", "c"], "s.t": ["k", "a", "d"]}


@pytest.fixture
def tables(lake):
    lake.execute("BEGIN; CREATE SCHEMA s")
    for table, columns in TABLES.items():
        cells = ", ".join(f"'{table}.{column}' AS {column}" for column in columns)
        lake.execute(f"CREATE TABLE {table} AS SELECT {cells}")
        for column in columns:
            lake.execute(f"COMMENT ON COLUMN {table}.{column} IS '{table}.{column}'")
    lake.execute("CREATE VIEW v(x) AS SELECT b, lake.main.t.a, upper(k) AS k FROM lake.main.t")
    return lake.execute("CREATE VIEW s.v AS SELECT t.a, x FROM t, main.v; COMMIT")


def labels_of(con, query, path):
    con.execute("CALL export_labelled(?, ?, overwrite := true)", [query, str(path)])
    labels = file_labels(con, path)
    return [labels.get(row[0]) for row in con.execute(f"DESCRIBE FROM '{path}'").fetchall()]


EXPECTED = {
    "SELECT b AS a, A AS b, upper(k) AS k, a::TEXT, (a), (SELECT c FROM u) FROM t": "t.b t.a - - t.a -",
    "SELECT * EXCLUDE (k) REPLACE (a || '' AS a) RENAME (b AS z) FROM t": "- t.b",
    "SELECT * REPLACE (b AS a) FROM t": "t.k t.b t.b",
    "FROM t, u": "t.k t.a t.b u.k u.b u.c",
    "SELECT * EXCLUDE (u.k) RENAME (t.b AS z) FROM t, u": "t.k t.a t.b u.b u.c",
    "SELECT *, u.k FROM t LEFT JOIN u USING (k)": "t.k t.a t.b u.b u.c u.k",
    "FROM t RIGHT JOIN u USING (k)": "u.k t.a t.b u.b u.c",
    "FROM t NATURAL FULL JOIN u": "- t.a - u.c",
    "FROM t FULL JOIN t other USING (k, a, b)": "t.k t.a t.b",
    "FROM t ANTI JOIN u USING (k)": "t.k t.a t.b",
    "SELECT main.t.a, s.t.a, lake.s.t.d FROM main.t, s.t": "t.a s.t.a s.t.d",
    "SELECT a, x.* FROM t x(a, k)": "t.k t.k t.a t.b",
    "WITH t AS (SELECT b AS a FROM t), w(z) AS (FROM t) SELECT z, main.t.a FROM w, main.t": "t.b t.a",
    "SELECT b_1 FROM (FROM t, u)": "u.b",
    "SELECT a, max(b) AS b, count(*) FROM t GROUP BY ALL": "t.a - -",
    "SELECT a, b FROM t UNION ALL SELECT a, k FROM t": "t.a -",
    "FROM t UNION BY NAME SELECT c, a, b FROM u, (SELECT a FROM t)": "t.k t.a - u.c",
    "FROM t EXCEPT FROM u": "t.k t.a t.b",
    "WITH RECURSIVE r(w, x, y, z) AS (SELECT k, a, a, a FROM t UNION SELECT w, y, z, w FROM r) FROM r": "t.k - - -",
    "FROM v": "t.b t.a -",
    "FROM s.v": "s.t.a t.b",
    "FROM s.v AT (VERSION => 1)": "s.t.a t.b",
    "SELECT a AS x, x AS y, k AS b, b AS z FROM t": "t.a t.a t.k t.b",
    "SELECT #2 FROM t": "t.a",
    "SELECT COLUMNS('[ak]'), COLUMNS(['b']), * LIKE 'a%', max(COLUMNS(*)), k FROM t GROUP BY ALL": (
        "t.k t.a t.b t.a - - - t.k"
    ),
    "FROM (SELECT a, unnest({p: 1, q: 2}), b FROM t), u": "t.a - - t.b u.k u.b u.c",
    "FROM range(1) r(a), (VALUES (1, 2)), u": "- - - u.k u.b u.c",
    "SELECT x.a, x.*, k FROM (SELECT {a: 1} AS x, k FROM t)": "- - t.k",
    "FROM t, LATERAL (SELECT 1 AS z WHERE a > '')": "t.k t.a t.b -",
    "FROM t UNPIVOT (b FOR a IN (a, b))": "- - -",
    f"SELECT a, {' || '.join(['b'] * 400)} AS z FROM t": "t.a -",
    " UNION ALL ".join(["SELECT a FROM t"] * 150): "t.a",
}


def test_known_queries(tables, tmp_path):
    found = {query: labels_of(tables, query, tmp_path / "a.parquet") for query in EXPECTED}
    assert {query: " ".join(label or "-" for label in labels) for query, labels in found.items()} == EXPECTED


def random_query(rng, depth):
    def item(alias):
        source = (
            f"({random_query(rng, depth - 1)})" if depth and rng.random() < 0.4 else rng.choice([*TABLES, "v", "w"])
        )
        return f"{source} {alias}{rng.choice(['', '', '', '(b)', '(a, k)'])}"

    def name():
        return rng.choice(["k", "k", "a", "b", "b_1"])

    def column():
        return rng.choice(["", "p.", "q."]) + name()

    def selected():
        star = rng.choice(["*", "*", "p.*", "q.*"])
        return rng.choice(
            [
                star,
                f"{star} EXCLUDE ({column()})",
                f"{star} REPLACE ({rng.choice([column(), f'upper({column()})'])} AS {name()})",
                f"{star} RENAME ({column()} AS {name()})",
                f"{column()} AS {name()}",
                f"upper({column()}) AS {name()}",
                f"COLUMNS('^{name()}')",
                f"#{rng.randint(1, 5)}",
                f"unnest({{{name()}: 'x', z: 'y'}})",
            ]
        )

    source = item("p")
    for alias in "qr"[: rng.choice([0, 1, 1, 2])]:
        side = rng.choice(["LEFT", "RIGHT", "FULL"])
        joins = ["CROSS JOIN {}", "POSITIONAL JOIN {}", f"NATURAL {side} JOIN {{}}", f"{side} JOIN {{}} USING (k)"]
        source += " " + rng.choice(joins).format(item(alias))
    query = f"SELECT {', '.join(selected() for _ in range(rng.randint(1, 2)))} FROM {source}"
    if depth and rng.random() < 0.2:
        query = f"({query}) UNION ALL {rng.choice(['', 'BY NAME'])} ({random_query(rng, depth - 1)})"
    return query


def test_no_random_query_gets_a_false_label(tables, tmp_path):
    rng, ran, kept, true = random.Random(1), 0, 0, 0
    while ran < 100:
        query = f"WITH w AS (SELECT c AS k, b, k AS a FROM u) {random_query(rng, 2)}"
        try:
            rows = tables.execute(query).fetchall()
        except (duckdb.BinderException, duckdb.ParserException):
            continue
        ran += 1
        for label, cells in zip(labels_of(tables, query, tmp_path / "a.parquet"), zip(*rows, strict=True), strict=True):
            origins = set(cells) - {None}
            assert label is None or origins <= {label}, query
            if len(origins) == 1 and "." in (origin := origins.pop()) and origin.islower():
                true, kept = true + 1, kept + (label is not None)
    assert kept > 0.85 * true


def test_a_join_with_a_dataframe(tables):
    frame = pd.DataFrame({"a": ["x"]})
    written = tables.execute("CALL db_write('FROM frame POSITIONAL JOIN u', 'joined')").fetchone()
    assert written[2] == len(frame)
    assert tables.execute("SELECT list(label) FROM data_dictionary('joined')").fetchone() == (
        [None, "u.k", "u.b", "u.c"],
    )
