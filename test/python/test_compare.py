"""`compare_tables` against datacompy, against exact arithmetic, and on every kind of side."""

import json
import math
import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import by_datacompy

VALUES = {
    "whole": [None, 0, 1, 2, 2**40],
    "real": [None, 0.0, 0.25, 0.5, 1e9],
    "text": [None, "a", "A", " a ", "b", "é"],
    "flag": [None, True, False],
}


def compare(con, old, new, options=""):
    return con.execute(f"FROM compare_tables(?, ?{options and ', '}{options})", [old, new]).fetchall()


def random_tables(rng):
    def row(n):
        return {"site": "xyz"[n % 3], "n": n // 3} | {name: rng.choice(pool) for name, pool in VALUES.items()}

    old = [row(n) for n in range(300)]
    new = [
        own | {name: rng.choice(VALUES[name]) for name in VALUES if rng.random() < 0.2}
        for own in old + [row(n) for n in range(300, 310)]
    ]
    return rng.sample(old, 290), rng.sample(new, 300)


def test_random_tables_differ_as_datacompy_says(con, tmp_path):
    jobs = []
    for seed in range(12):
        rng, paths = random.Random(seed), [str(tmp_path / f"{seed}{side}.parquet") for side in "ab"]
        for rows, path in zip(random_tables(rng), paths, strict=True):
            pq.write_table(pa.Table.from_pylist(rows), path)
        options = {"ignore_case": seed % 2 == 1, "ignore_spaces": seed % 4 > 1, "abs_tol": [0, 0.25, 1][seed % 3]}
        jobs.append([*paths, ["site", "n"], options])
    for (old, new, key, options), theirs in zip(jobs, by_datacompy.ask(jobs), strict=True):
        given = ", ".join(f"{name.replace('abs_tol', 'tolerance')} := {value}" for name, value in options.items())
        ours = {"value": [], "row_added": [], "row_removed": []}
        for difference, row_key, column, *_ in compare(con, old, new, f"key := {key}, {given}"):
            site, n = json.loads(row_key).values()
            ours[difference].append([site, int(n), column][: 3 if column else 2])
        for difference, found in ours.items():
            assert found and sorted(found) == sorted(theirs[difference]), (old, difference)


@pytest.mark.parametrize("key", ["[]", "['n']"])
def test_rows_with_no_key_of_their_own_are_counted(con, key):
    rng = random.Random(1)
    old, new = ([(rng.randrange(5), rng.choice(["a", "b", None])) for _ in range(60)] for _ in range(2))
    for name, rows in [("a", old), ("b", new)]:
        con.execute(f"CREATE TABLE {name} (n INT, v TEXT)").executemany(f"INSERT INTO {name} VALUES (?, ?)", rows)
    found = compare(con, "a", "b", f"key := {key}")
    for difference, place, more, fewer in [("row_removed", 3, old, new), ("row_added", 4, new, old)]:
        rows = [json.loads(row[place]) for row in found if row[0] == difference]
        assert Counter((int(row["n"]), row["v"]) for row in rows) == Counter(more) - Counter(fewer)
    counts = [(f'{{"n":"{n}"}}', *(str(sum(row[0] == n for row in rows)) for rows in (old, new))) for n in range(5)]
    repeats = [(row[1], row[3], row[4]) for row in found if row[0] == "repeated_key"]
    assert (repeats, [row for row in found if row[0] == "value"]) == (counts if key != "[]" else [], [])


BIG = 2**53
NUMBERS = {
    "INTEGER": [None, 0, 1, -1, 19, 21],
    "BIGINT": [None, 0, 1, BIG, BIG + 1, BIG + 2, -(2**63), 2**63 - 1],
    "HUGEINT": [0, BIG + 1, 2**127 - 1, 2**127 - 2],
    "DECIMAL(38,20)": [None, 0, 1, Decimal("1.00000000000000000001"), Decimal("1.5"), BIG + 1],
    "DOUBLE": [None, 0.0, -0.0, 1.0, 1.5, float(BIG), 2.0**63, math.nan, math.inf, -math.inf],
    "FLOAT": [0.0, 1.5, math.nan, math.inf],
}


def is_equal(x, y, absolute, relative):
    if not all(own is not None and math.isfinite(own) for own in (x, y)):
        return repr(x) == repr(y)
    x, y = Fraction(x), Fraction(y)
    return abs(y - x) <= max(Fraction(absolute), Fraction(relative) * (abs(x) + abs(y)) / 2)


@pytest.mark.parametrize("old", NUMBERS)
def test_numbers_compare_by_value_and_by_the_formulas(con, old):
    for new in NUMBERS:
        pairs = [(x, y) for x in NUMBERS[old] for y in NUMBERS[new]]
        texts = [[None if own is None else str(own) for own in side] for side in zip(*pairs, strict=True)]
        for name, kind, values in zip("ab", (old, new), texts, strict=True):
            rows = f"SELECT unnest(range({len(pairs)})) AS n, unnest(?::TEXT[])::{kind} AS v"
            con.execute(f"CREATE OR REPLACE TABLE {name} AS {rows}", [values])
        for absolute, relative in [("0", "0"), ("1", "0"), ("0", "0.1")]:
            options = f"key := 'n', attributes := false, tolerance := {absolute}, relative_tolerance := {relative}"
            found = {int(json.loads(row[1])["n"]): row[5] for row in compare(con, "a", "b", options)}
            unequal = [n for n, pair in enumerate(pairs) if not is_equal(*pair, absolute, relative)]
            assert [pairs[n] for n in found] == [pairs[n] for n in unequal], (new, options)
            for n, delta in found.items():
                if all(own is not None and math.isfinite(own) for own in pairs[n]):
                    exact = float(Fraction(pairs[n][1]) - Fraction(pairs[n][0]))
                    assert math.isclose(delta, exact, rel_tol=1e-15), pairs[n]


def test_a_key_past_2_53_is_not_paired_with_its_neighbour(con):
    found = compare(con, f"SELECT {BIG + 1} AS id", f"SELECT {BIG}::DOUBLE AS id", "key := 'id', attributes := false")
    assert sorted(row[0] for row in found) == ["row_added", "row_removed"]


def test_every_kind_of_side_equals_every_other(lake, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lake.execute("""
        CREATE TABLE t AS FROM (VALUES (1, '007', 1.5, DATE '2020-01-02'), (2, 'x', NULL, NULL))
            t(id, code, dose, seen);
        CALL set_table_key('t', 'id'); CALL tag_snapshot('first');
        COPY t TO 't.csv' (DELIMITER ';'); COPY t TO 't.json'; COPY t TO 't.parquet';
        CALL export_labelled('t', 't.sav')""")
    frame, other_frame = lake.execute("FROM t").df(), lake.execute("FROM t").to_arrow_table()
    assert (len(frame), len(other_frame)) == (2, 2)
    sides = ["t", "FROM t ORDER BY id DESC", "t.csv", "t.json", "t.parquet", "t.sav", "frame", "other_frame"]
    for old, new in zip(sides * 2, sides[1:] + sides + sides[:1], strict=True):
        assert lake.execute(f"FROM compare_tables('{old}', '{new}', attributes := false)").fetchall() == [], (old, new)
    lake.execute("UPDATE t SET dose = 2 WHERE id = 1; CALL expire_history(now())")
    change = [("value", '{"id":"1"}', "dose", "1.5", "2.0", 0.5)]
    assert compare(lake, "t", "t", "old_version := 'first'") == compare(lake, "t.csv", "t") == change


def test_two_frames_need_no_lake(con):
    first, second = pd.DataFrame({"id": [1], "v": ["a"]}), pd.DataFrame({"ID": [1], "v": ["b"]})
    found = con.execute("FROM compare_tables('first', 'second', key := 'id')").fetchall()
    assert found == [("value", '{"ID":"1"}', "v", first.v[0], second.v[0], None)]


def test_a_word_among_one_files_numbers_is_one_difference(con, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,1.50\n2,2\n")
    (tmp_path / "b.csv").write_text("id,v\n1,1.50\n2,lost\n")
    found = compare(con, str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), "key := 'id'")
    assert found == [("value", '{"id":"2"}', "v", "2", "lost", None)]


def test_what_a_file_cannot_tell_apart_or_is_not_compared_is_no_difference(con, tmp_path):
    (tmp_path / "b.csv").write_text("id,blank,small,seen\n1,,0.1,never\n2,,2.123456789,never\n")
    old = "SELECT *, '' AS blank, 1 AS seen FROM (VALUES (1, 0.1::FLOAT), (2, 2)) t(id, small)"
    found = compare(con, old, str(tmp_path / "b.csv"), "key := 'id', exclude := 'seen', attributes := false")
    assert [row[1:3] for row in found] == [('{"id":"2"}', "small")]


def test_nested_values_compare_by_field_and_by_value(con):
    old = "FROM (VALUES (1, {a: [1], b: 'x'}), (2, {a: [2], b: 'x'}), (3, NULL)) t(id, v)"
    new = "FROM (VALUES (1, {B: 'x', A: [1.0]}), (2, {B: 'x', A: [2.5]}), (3, {B: NULL, A: NULL})) t(id, v)"
    assert [row[1] for row in compare(con, old, new, "key := 'id', attributes := false")] == [
        '{"id":"2"}',
        '{"id":"3"}',
    ]


def test_columns_and_their_attributes(lake):
    lake.execute("""
        CREATE TABLE a AS SELECT 1 AS id, 1 AS gone, 1 AS wide, '' AS blank, TIMESTAMP '2020-01-01' AS seen;
        CREATE TABLE b AS SELECT 1 AS id, 1::BIGINT AS wide, NULL::TEXT AS blank, 'x' AS "it's",
                                 TIMESTAMP '2020-01-01 00:00:30' AS seen;
        COMMENT ON COLUMN a.wide IS 'Width'""")
    options = "key := 'id', blank_is_null := true, tolerance := {seen: INTERVAL 1 MINUTE}"
    assert [(row[0], *row[2:5]) for row in compare(lake, "a", "b", options)] == [
        ("column_removed", "gone", "INTEGER", None),
        ("type", "wide", "INTEGER", "BIGINT"),
        ("label", "wide", "Width", None),
        ("column_added", "it's", None, "VARCHAR"),
    ]
    assert compare(lake, "a", "b", "columns := ['wide', 'seen'], exclude := 'seen', attributes := false") == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("key := 'nope'", "neither side has such a column"),
        ("columns := 'nope'", "neither side has such a column"),
        ("exclude := 'nope'", "neither side has such a column"),
        ("key := 'id', tolerance := {nope: 1}", "neither side has such a column"),
        ("key := 'v'", "only one side has the key's column"),
        ("columns := []", "no column to compare"),
        ("tolerance := 1", "a tolerance needs a key"),
        ("old_version := 1", "version needs a table's name"),
        ("file_options := {separator: ';'}", "the data is none"),
    ],
)
def test_refusals(con, options, cause):
    with pytest.raises(duckdb.Error, match=cause):
        compare(con, "SELECT 1 AS id, 2 AS v", "SELECT 1 AS id", options)
