"""A load never changes a value, and never records a change that nobody made."""

import gzip
import struct
import tempfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import pyreadstat
import pytest

from harness import ROOT, Catalog

MODES = ["overwrite", "append", "upsert", "sync"]


@pytest.fixture(scope="module")
def shared_lake(tmp_path_factory):
    with Catalog.new("duckdb", tmp_path_factory.mktemp("fidelity")).connect() as con:
        yield con


class Table:
    """A table of one test's own, and the files that are loaded into it."""

    def __init__(self, con, name):
        self.con, self.name = con, name

    def create(self, columns, *rows):
        self.con.execute(f"CREATE TABLE {self.name} ({columns})")
        if rows:
            self.con.execute(f"INSERT INTO {self.name} VALUES {', '.join(rows)}")

    def write(self, data, options="", content=None):
        """Returns the rows inserted, updated and deleted, and keeps the notes."""
        if content is not None:
            Path(data).write_bytes(content.encode() if isinstance(content, str) else content)
        call = f"db_write(?, '{self.name}'{options and ', '}{options})"
        [row] = self.con.execute(
            f"SELECT rows_inserted, rows_updated, rows_deleted, notes FROM {call}", [data]
        ).fetchall()
        self.notes = "\n".join(row[3])
        return row[:3]

    def sync(self, data, content=None):
        return self.write(data, "mode := 'sync', key := 'id'", content)

    def rows(self, select="*"):
        return self.con.execute(f"SELECT {select} FROM {self.name} ORDER BY ALL").fetchall()


@pytest.fixture
def t(shared_lake, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    return Table(shared_lake, f"t{request.session.items.index(request.node)}")


@pytest.mark.parametrize("to", ["BIGINT", "DOUBLE", "DECIMAL(18,2)"])
@pytest.mark.parametrize("code", ["02134", "+4930123", "-007", "1_000", " 05", "00.5"])
def test_a_code_is_no_number(t, code, to):
    t.create(f"id INT, v {to}")
    sources = [
        ("a.csv", "overwrite", f"id,v\n1,{code}\n"),
        ("a.json", "sync", f'{{"id": 1, "v": "{code}"}}'),
        (f"SELECT 1 id, '{code}' v", "append", None),
    ]
    for data, mode, content in sources:
        with pytest.raises(duckdb.Error) as error:
            t.write(data, f"mode := '{mode}', key := 'id'", content)
        assert f"holds '{code}'" in str(error.value)


@pytest.mark.parametrize("separator", [",", "\t", "|"])
@pytest.mark.parametrize("value", ["2,4", "91 267", "1,234", "101,102,103", "10.100.100.200"])
def test_marks_in_doubt_leave_a_column_as_text(t, value, separator):
    content = f'id{separator}v\n1{separator}2\n2{separator}"{value}"\n'
    t.write("a.csv", content=content)
    assert t.rows("v") == sorted([("2",), (value,)]) and "decimal_mark" in t.notes
    with pytest.raises(duckdb.Error, match="decimal_mark"):
        t.write("a.csv", "col_types := {v: 'BIGINT'}")


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        ("a;b\n2,4;91 267\n", "", (2.4, "91 267")),
        ("a;b\n2,4;70.5\n", "", ("2,4", 70.5)),
        ("a\tb\n2,4\t1.081,5\n", "", (2.4, 1081.5)),
        ('a,b\n"1,081.5",91\u202f267\n', "", (1081.5, 91267.0)),
        ('a,b\n"2,4",91 267\n', "file_options := {decimal_mark: ','}", (2.4, 91267.0)),
        (
            "a,b,c\n1,2024-01-02,1\n",
            "file_options := {all_text: true}, col_types := {c: 'INT'}",
            ("1", "2024-01-02", 1),
        ),
        ('a,b,c\n1,"x\ny"\n', "file_options := {null_padding: true}", (1, "x\ny", None)),
    ],
)
def test_the_file_or_an_option_settles_a_reading(t, content, options, row):
    t.write("a.csv", options, content)
    assert t.rows() == [row]


def test_padding_is_offered_and_drops_no_value(t):
    with pytest.raises(duckdb.Error, match="null_padding"):
        t.write("a.csv", content="a,b\n1,2\n3\n")
    with pytest.raises(duckdb.Error, match="Line: 3"):
        t.write("a.csv", "file_options := {null_padding: true}", "a,b\n1,2\n3,4,5\n")


def test_all_text_overrides_the_types_of_an_overwritten_table(t):
    t.create("zip BIGINT, n BIGINT")
    t.write("a.json", "file_options := {all_text: true}", '{"zip": "02134", "n": 5}')
    assert t.rows() == [("02134", "5")]


@pytest.mark.parametrize("ending", ["csv", "json"])
@pytest.mark.parametrize(
    ("to", "written", "stored"),
    [
        ("BIGINT", "7.5", 7.5),
        ("TINYINT", "9007199254740993", 9007199254740993),
        ("DECIMAL(3,1)", "7.25", 7.25),
        ("DECIMAL(3,1)", "7.5", Decimal("7.5")),
        ("DATE", '"2024-01-02 10:00:00"', datetime(2024, 1, 2, 10)),
    ],
)
def test_an_overwrite_widens_a_type_only_if_it_must(t, to, written, stored, ending):
    t.create(f"v {to}")
    t.write(f"a.{ending}", content=f"v\n{written}\n" if ending == "csv" else f'{{"v": {written}}}')
    [(value,)] = t.rows()
    assert (value, type(value)) == (stored, type(stored))


@pytest.mark.parametrize("options", ["mode := 'append'", "col_types := {v: 'BIGINT'}"])
def test_a_type_that_must_stay_refuses_a_fraction(t, options):
    t.create("v BIGINT")
    with pytest.raises(duckdb.Error, match="holds '7.5'"):
        t.write("a.csv", options, "v\n7.5\n")


@pytest.mark.parametrize(
    ("name", "codec", "text"),
    [
        ("windows-1252", "cp1252", "it\u2019s 5 €"),
        ("latin1", "latin-1", "Zoë"),
        ("Shift_JIS", "shift_jis", "表ソ体重"),
        ("koi8-r", "koi8-r", "вес"),
        ("utf-16be", "utf-16-be", "🌱"),
        ("utf-16", "utf-16", "🌱"),
    ],
)
def test_any_encoding_that_is_named(t, name, codec, text):
    options, before = f"file_options := {{encoding: '{name}'}}", set(Path(tempfile.gettempdir()).glob(".lakeledger-*"))
    t.write(
        "a.csv.gz",
        options,
        gzip.compress(f"n,{text}\n".encode(codec) + f"1,{text}\n".encode(codec).removeprefix(b"\xff\xfe") * 40_000),
    )
    assert t.rows(f'DISTINCT n, "{text}", count(*) OVER ()') == [(1, text, 40_000)]
    t.write("a.json", options, f'{{"s": "{text}"}}'.encode(codec))
    assert t.rows() == [(text,)]
    assert set(Path(tempfile.gettempdir()).glob(".lakeledger-*")) <= before


def test_errors_in_a_converted_file_name_that_file(t):
    with pytest.raises(duckdb.Error, match=r"a\.csv: line 3 is not Shift_JIS"):
        t.write("a.csv", "file_options := {encoding: 'shift_jis'}", b"s\nx\n\x81 \n")
    with pytest.raises(duckdb.Error, match=r"a\.csv: .*Line: 3"):
        t.write("a.csv", "file_options := {encoding: 'latin1'}", b"a,b\n1,\xe9\n1,2,3\n")


@pytest.mark.parametrize("ending", ["csv", "xpt", "sav", "dta"])
def test_blank_and_null_are_alike_where_the_format_says_so(t, ending):
    def save(query):
        t.con.execute(
            f"COPY ({query}) TO 'a.csv'"
            if ending == "csv"
            else f"CALL export_labelled('{query}', 'a.{ending}', overwrite := true)"
        )

    t.create(
        "id INT, part VARCHAR, s VARCHAR, u UUID, n INT",
        "(1, '', '', NULL, 0)",
        "(2, NULL, NULL, NULL, 0)",
        "(3, 'a', 'x', NULL, 0)",
    )
    save(f"FROM {t.name}")
    options = "mode := 'sync', key := ['id', 'part']"
    assert t.write(f"a.{ending}", options) == (0, 0, 0)
    save(f"SELECT * REPLACE (1 AS n, if(id < 3, s, NULL) AS s) FROM {t.name}")
    assert t.write(f"a.{ending}", options) == (0, 3, 0)
    assert t.rows("id, part, s, n") == [
        (1, "", "", 1),
        (2, None, None, 1),
        (3, "a", None if ending == "csv" else "", 1),
    ]


def test_blank_and_null_differ_where_the_format_tells_them_apart(t):
    t.create("id INT, s VARCHAR", "(1, '')")
    assert t.sync("a.json", '{"id": 1, "s": null}') == (0, 1, 0)


def test_padding_and_nan_are_no_edits_in_a_transport_file(t):
    t.create("id INT, s VARCHAR, x DOUBLE", "(1, 'a ', 'nan')")
    pyreadstat.write_xport(pd.DataFrame({"id": [1.0], "s": ["a "], "x": [float("nan")]}), "a.xpt")
    assert t.sync("a.xpt") == (0, 0, 0)


@pytest.mark.parametrize("to", ["DOUBLE", "DECIMAL(4,1)", "VARCHAR"])
@pytest.mark.parametrize("ending", ["dta", "parquet"])
def test_a_single_precision_number_is_compared_as_one(t, ending, to):
    t.create(f"id DOUBLE, w {to}, n INT", "(1.1, 70.1, 0)", "(2.1, 70.1, 0)", "(3.1, 70.1, 0)")
    frame = pd.DataFrame({"id": [1.1, 2.1, 3.1], "w": [70.1, 70.1, 70.5], "n": [0, 1, 0]}).astype("float32")
    frame.to_stata("a.dta", write_index=False)
    frame.to_parquet("a.parquet")
    assert t.sync(f"a.{ending}") == (0, 2, 0)
    assert t.rows("id, w::VARCHAR, n") == [(1.1, "70.1", 0), (2.1, "70.1", 1), (3.1, "70.5", 0)]


def test_a_short_sas_number_is_compared_as_one(t):
    t.create("id INT, w DOUBLE", "(1, 70.1)", "(2, 70.1001)")
    t.con.execute("CALL export_labelled('SELECT i::INT id, 70.1 w FROM range(1, 3) r(i)', 'a.xpt')")
    whole = Path("a.xpt").read_bytes()
    # As LENGTH w 4 stores it: the second variable's width, and each row without its last four bytes.
    at, rows = whole.index(b"w       ") - 4, whole[-80:]
    short = whole[:at] + struct.pack(">h", 4) + whole[at + 2 : -80] + (rows[:12] + rows[16:28]).ljust(80)
    assert t.sync("a.xpt", short) == (0, 1, 0)
    assert t.rows()[0] == (1, 70.1)


def test_a_whole_float_is_text_without_a_point(t):
    t.create("id VARCHAR, v VARCHAR", "('1001', '1.50')")
    pyreadstat.write_sav(pd.DataFrame({"id": [1001.0, 1002.0], "v": [1.5, 2.5]}), "a.sav")
    assert t.sync("a.sav") == (1, 0, 0)
    t.write("a.json", "mode := 'append'", '{"id": 1003.0, "v": "3.0"}')
    assert t.rows() == [("1001", "1.50"), ("1002", "2.5"), ("1003", "3.0")]


def test_sas_has_no_leap_day_in_4000_or_8000(t):
    days = [date(4000, 2, 28), date(4000, 3, 1), date(8000, 2, 28), date(8000, 3, 1), date(9999, 12, 31)]
    counts = [(day - date(1960, 1, 1)).days - behind for day, behind in zip(days, [0, 1, 1, 2, 2], strict=True)]
    frame = pd.DataFrame({"d": counts, "ts": [count * 86400 + 60 for count in counts]}).astype(float)
    pyreadstat.write_xport(frame, "a.xpt", variable_format={"d": "DATE9.", "ts": "DATETIME20."})
    t.write("a.xpt")
    assert t.rows() == [(day, datetime(day.year, day.month, day.day, 0, 1)) for day in days]
    t.con.execute(f"CALL export_labelled('{t.name}', 'b.xpt')")
    assert pyreadstat.read_xport("b.xpt", disable_datetime_conversion=True)[0].equals(frame)
    assert t.con.execute("FROM read_labelled('b.xpt')").fetchall() == t.rows()
    with pytest.raises(duckdb.Error, match='column "d"'):
        t.con.execute("CALL export_labelled($$SELECT DATE '4000-02-29' d$$, 'c.xpt')")


def test_far_dates_from_writers_with_the_usual_calendar(t):
    pyreadstat.write_xport(pd.DataFrame({"d": [date(9999, 12, 31)]}), "a.xpt")
    t.write("a.xpt")
    t.write(str(ROOT / "test/fixtures/labels/far_dates_0_1_0.xpt"), "mode := 'append'")
    assert t.rows() == [(date(5000, 1, 1),), (date(9999, 12, 31),), (date(9999, 12, 31),)]


def test_an_spss_missing_code_is_no_date(t):
    frame = pd.DataFrame({"d": [13638758400.0, 99.0, -5.0], "ts": [13638758400.0, 99.0, -5.0], "n": [1.0, 99.0, -5.0]})
    codes = dict.fromkeys(frame, [{"lo": -9, "hi": -1}, 99.0])
    pyreadstat.write_sav(frame, "a.sav", variable_format={"d": "ADATE10", "ts": "DATETIME20"}, missing_ranges=codes)
    t.write("a.sav")
    assert t.rows() == [(date(2014, 12, 24), datetime(2014, 12, 24), 1), (None, None, -5), (None, None, 99)]
    assert "became NULL: d, ts" in t.notes and "ordinary values: n" in t.notes


@pytest.mark.parametrize("data", ["orders", "FROM Orders JOIN (SELECT 1 id) USING (id)"])
def test_a_dataframe_named_like_its_table_is_refused(lake, data):
    orders = Orders = pd.DataFrame({"id": [1]})  # noqa: F841
    lake.execute("CALL db_write(?, 'orders')", [data])
    with pytest.raises(duckdb.Error, match="both a table and a DataFrame"):
        lake.execute("CALL db_write(?, 'orders')", [data])
    assert lake.execute("SELECT rows_inserted FROM db_write('lake.orders', 'orders')").fetchall() == [(1,)]


def test_notes_tell_of_missing_values_left_as_text(t):
    t.write("a.csv", content="a,b,c\nNA,.,NA\nNA,2024-01-02,EU\n1,.,US\n")
    assert """in "a", "b". For missing values, add file_options := {null_text: ['.', 'NA']}""" in t.notes
    t.write("a.json", content='[{"n": 1.5}, {"n": "NA"}]')
    assert "null_text: ['NA']" in t.notes
    t.con.execute(f"DROP TABLE {t.name}")
    t.write("a.json", "file_options := {null_text: 'NA'}")
    assert t.rows() == [(1.5,), (None,)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("name", "content"), [("a.csv", "id\n"), ("a.json", "[]")])
def test_notes_tell_of_no_rows(t, mode, name, content):
    t.create("id INT", "(1)")
    t.write(name, f"mode := '{mode}', key := 'id'", content)
    assert "no rows" in t.notes


@pytest.mark.parametrize("ending", ["csv", "json", "parquet"])
def test_notes_tell_of_an_empty_file_among_others(t, ending):
    t.con.execute(f"COPY (SELECT 1 id) TO '1.{ending}'; COPY (SELECT 1 id LIMIT 0) TO '2.{ending}'")
    t.write(f"*.{ending}")
    assert t.notes.endswith(f"2.{ending} has no rows")


def test_notes_tell_of_a_column_that_one_file_lacks(t):
    t.con.execute("COPY (SELECT 1 id, 2 v) TO '1.parquet'; COPY (SELECT 2 ID) TO '2.parquet'")
    t.write("*.parquet")
    assert t.notes.endswith('2.parquet lacks columns that other files have, so its rows have NULL in "v"')


def test_notes_tell_of_another_key_and_a_replaced_label(t):
    for label in ["Weight (lb)", "Weight (kg)"]:
        pyreadstat.write_sav(pd.DataFrame({"id": [1.0], "w": [2.0]}), "a.sav", column_labels={"w": label})
        t.sync("a.sav")
    assert t.notes == "the label of column \"w\" was replaced: 'Weight (lb)' is now 'Weight (kg)'"
    t.write("a.sav", "mode := 'sync', key := 'w'")
    assert t.notes.startswith("this call used the key (w), but history goes by the stored key (id)")
