"""A file as people save it gives the same table as the clean one, or an error that names the cause."""

import gzip
import json
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pytest

from harness import Catalog

CLEAN = (
    'id,code,name,weight,visit\n1,007,Zoë,70.5,2024-01-13\n2,010,"Roe, J",1081.25,2024-02-03\n3,123,,65,2024-11-05\n'
)
ROWS = [
    (1, "007", "Zoë", 70.5, date(2024, 1, 13)),
    (2, "010", "Roe, J", 1081.25, date(2024, 2, 3)),
    (3, "123", None, 65.0, date(2024, 11, 5)),
]
NAMES = ["id", "code", "name", "weight", "visit"]
RECORDS = [dict(zip(NAMES, (*row[:4], row[4].isoformat()), strict=True)) for row in ROWS]
GERMAN = (
    "id;code;name;weight;visit\n1;007;Zoë;70,5;13.01.2024\n2;010;Roe, J;1.081,25;03.02.2024\n3;123;;65;05.11.2024\n"
)


def dates(*written):
    text = CLEAN
    for row, day in zip(ROWS, written, strict=True):
        text = text.replace(row[4].isoformat(), day)
    return text


SAME = {
    "clean.csv": CLEAN,
    "CAPITALS.CSV": CLEAN,
    "it's [1].csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.tsv": CLEAN.replace(",", "\t").replace("\t J", ", J").encode("utf-16"),
    "big_endian.csv": b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "no_last_newline.csv": CLEAN.strip(),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "german.csv": GERMAN,
    "thousands.csv": CLEAN.replace("1081.25", '"1,081.25"'),
    "title.csv": "Site 7, final\n\n" + CLEAN,
    "padded_title.csv": ("Export;;;;\n;;;;\n" + GERMAN).replace("\n", "\r\n").encode("utf-8-sig"),
    "sep_line.csv": "sep=;\n" + GERMAN,
    "blank_rows.csv": CLEAN.replace("\n2,", "\n\n,,,,\n2,") + ",,,,\n\n",
    "header_case.csv": CLEAN.replace("id,code,name", "ID, Code ,NAME"),
    "trailing_separator.csv": CLEAN.replace("\n", ",\n"),
    "spaced.csv": CLEAN.replace(",", ", ").replace(",  J", ", J"),
    "spaced_but_for_quotes.csv": CLEAN.replace(",", ", ").replace(",  J", ", J").replace(', "', ',"'),
    "day_first.csv": dates("13/01/2024", "3/2/2024", "05/11/2024"),
    "month_first.csv": dates("1/13/2024", "2/3/2024", "11/5/2024"),
    "month_names.csv": dates("13JAN2024", "3 Feb 2024", '"November 5, 2024"'),
    "array.json": json.dumps(RECORDS, indent=2),
    "bom.json": json.dumps(RECORDS).encode("utf-8-sig"),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)),
}

REFUSED = {
    "latin1.csv": (CLEAN.encode("latin-1"), "is not UTF-8"),
    "no_bom.csv": (CLEAN.encode("utf-16-le"), "If it is UTF-16"),
    "utf16.json": (json.dumps(RECORDS).encode("utf-16"), "JSON must be UTF-8"),
    "empty.csv": ("", "it is empty"),
    "no_header.csv": (CLEAN.split("\n", 1)[1], "does not look like a header"),
    "mixed_ends.csv": ("Title\n" + CLEAN.replace("\n", "\r\n"), "mixes Windows and Unix line ends"),
    "late_mixed_ends.csv": (
        (CLEAN + "4,1,a,1,\n" * 200).replace("\n", "\r\n") + "5,1,a,1,2024-01-01\n6,1,a,1,\n",
        "mixes Windows and Unix line",
    ),
    "short_row.csv": (CLEAN + "4,5\n", "Line: 5"),
    "long_row.csv": (CLEAN + "4,5,a,1,2024-01-01,x\n", "Line: 5"),
    "open_quote.csv": (CLEAN + '4,5,"a,1,2024-01-01\n5,5,a,1,2024-01-01\n', "quote"),
    "unnamed.csv": (CLEAN.replace("name", ""), "column 3 of .* has no name in the header, and holds 'Zoë'"),
    "twice.csv": (CLEAN.replace("name", "ID"), 'two columns called "ID"'),
    "either_order.csv": (dates("01/02/2024", "03/02/2024", "05/11/2024"), "dates such as 01/02/2024.*day_first"),
    "both_marks.csv": ("id;weight\n1.234;0,5\n", "numbers such as 1.234.*decimal_mark"),
    "long_number.json": ('{"weight": 0.12345678901234567891}', "0.12345678901234567891 has more digits"),
    "scalars.json": ("[1, 2]", "must be an object"),
    "broken.jsonl": ('{"id": 1}\n{"id": \n', "Malformed JSON"),
    "book.xlsx": ("PK", "it is damaged, or no .xlsx file"),
    "book.ods": ("PK", "does not end in .csv"),
}


@pytest.fixture(scope="module")
def shared_lake(tmp_path_factory):
    with Catalog.new("duckdb", tmp_path_factory.mktemp("files")).connect() as con:
        yield con


@pytest.fixture
def load(shared_lake, tmp_path):
    """Writes a file to the table t, which has these columns or does not exist. Returns the rows and the notes."""

    def load(name, content, columns=None, options=""):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        shared_lake.execute(f"CREATE OR REPLACE TABLE t ({columns})" if columns else "DROP TABLE IF EXISTS t")
        [(notes,)] = shared_lake.execute(
            f"SELECT notes FROM db_write(?, 't'{options})", [str(tmp_path / name)]
        ).fetchall()
        return shared_lake.execute("FROM t").fetchall(), notes

    return load


TARGETS = [None, "id INTEGER, code VARCHAR, name VARCHAR, weight DOUBLE, visit DATE"]


@pytest.mark.parametrize("columns", TARGETS, ids=["new", "existing"])
@pytest.mark.parametrize("name", SAME)
def test_same_table_as_the_clean_file(load, name, columns):
    rows, notes = load(name, SAME[name], columns)
    # A table has no order. DuckDB gives a last line with no line end to another thread, which may finish first.
    assert sorted(rows) == ROWS
    assert not any("rebuilt" in note for note in notes)


@pytest.mark.parametrize("columns", TARGETS, ids=["new", "existing"])
@pytest.mark.parametrize("name", REFUSED)
def test_an_error_names_the_cause(load, name, columns):
    content, cause = REFUSED[name]
    with pytest.raises(duckdb.Error, match=cause):
        load(name, content, columns)


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        ("a\nZoë\n".encode("latin-1"), "encoding: 'latin-1'", ("Zoë",)),
        ("a,b\n01/02/2024,1\n", "day_first: false", (date(2024, 1, 2), 1)),
        ("a,b\n01/02/2024 10:30,1\n", "day_first: true", (datetime(2024, 2, 1, 10, 30), 1)),
        ('a,b\n"1,234",1\n', "decimal_mark: '.'", (1234.0, 1)),
        ("a;b\n1.234;1\n", "decimal_mark: ','", (1234.0, 1)),
        ("a,b\nNA,.\n", "null_text: ['NA', '.']", (None, None)),
        ("x,y\n1,2\n3,4\n", "header_line: 2", (3, 4)),
        ("a~b\n1,5~x\n", "separator: '~'", (1.5, "x")),
    ],
)
def test_file_options_settle_what_a_file_leaves_open(load, content, options, row):
    assert load("a.csv", content, options=f", file_options := {{{options}}}")[0] == [row]


def test_notes_say_how_a_file_was_read(load):
    notes = load("a.csv", "Weekly export\n" + GERMAN)[1]
    assert notes[0].endswith("what is above it was skipped: Weekly export")
    assert notes[1:] == [
        "column \"code\" was read as text, because it holds '007'",
        'column "weight" was read with a decimal comma',
        'column "visit" was read with the day before the month',
    ]


def test_the_targets_types_guide_the_read(load):
    content = "code,n,price,day\n123,7,12345678901234567.89,2024-01-02\n"
    rows, _ = load("a.csv", content, "code VARCHAR, n INTEGER, price DECIMAL(20, 2), day VARCHAR")
    assert rows == [("123", 7, Decimal("12345678901234567.89"), "2024-01-02")]


@pytest.mark.parametrize(
    ("value", "to"), [("n/a", "DOUBLE"), ("1.5 kg", "INTEGER"), ("45304", "DATE"), ("1/2/24", "DATE")]
)
def test_a_value_that_the_target_cannot_hold_is_shown(load, value, to):
    with pytest.raises(duckdb.Error, match=f"column \"v\" holds '{value}'"):
        load("a.csv", f"id,v\n1,{value}\n", f"id INTEGER, v {to}")


def test_every_row_counts_towards_a_type(load):
    content = "a,b,c,d,e\n" + "1,1,1,01/02/2024,1\n" * 30_000 + "1.5,007,#N/A,01/13/2024,12345678901234567891\n"
    rows, notes = load("a.csv", content)
    assert (min(rows), max(rows)) == (
        (1.0, "1", "1", date(2024, 1, 2), "1"),
        (1.5, "007", "#N/A", date(2024, 1, 13), "12345678901234567891"),
    )
    assert "column \"c\" was read as text, because it holds '#N/A'" in notes


@pytest.mark.parametrize("columns", [None, "n INTEGER, ok BOOLEAN, day DATE"])
def test_spaces_around_a_value_that_is_not_text_do_not_count(load, columns):
    assert load("a.csv", "n,ok,day\n 1 , TRUE , 2024-01-13 \n", columns)[0] == [(1, True, date(2024, 1, 13))]


def test_a_row_index_has_a_column_of_its_own(load):
    assert load("a.csv", '"","a"\n"1",2\n')[0] == [(1, 2)]


def test_text_is_never_taken_for_a_comment_or_a_quote(load):
    content = "name,note\n#1,'a\n#2,b'\n x ,\"two\nlines\"\n"
    assert load("a.csv", content)[0] == [("#1", "'a"), ("#2", "b'"), (" x ", "two\nlines")]


def test_json_keeps_nested_values_and_late_keys(load):
    lines = ['{"n": 1, "s": {"a": [1, 2.5]}, "id": "7"}'] * 30_000 + ['{"n": -1, "late": true}']
    rows, _ = load("a.jsonl", "\n".join(lines))
    assert sorted(rows, key=lambda row: row[0])[:2] == [(-1, None, None, True), (1, {"a": [1.0, 2.5]}, "7", None)]
    with pytest.raises(duckdb.Error, match=r"holds '\{'a': \[1, 2.5\]\}'"):
        load("a.jsonl", lines[0], "n INTEGER, s STRUCT(a INTEGER[]), id VARCHAR")
    assert load("a.jsonl", lines[0], "n DOUBLE, s MAP(VARCHAR, JSON), id INTEGER")[0] == [(1.0, {"a": "[1,2.5]"}, 7)]


def test_a_glob_matches_each_files_columns_by_name(lake, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,x\n")
    (tmp_path / "2.csv").write_text("Site 2\nB;A\ny;2\n")
    lake.execute(f"COPY (SELECT 1 AS a) TO '{tmp_path}/1.parquet'; COPY (SELECT 2.5 AS a) TO '{tmp_path}/2.parquet'")
    lake.execute(f"CALL db_write('{tmp_path}/*.csv', 't'); CALL db_write('{tmp_path}/*.parquet', 'p')")
    assert lake.execute("FROM t ORDER BY a").fetchall() == [(1, "x"), (2, "y")]
    assert lake.execute("FROM p ORDER BY a").fetchall() == [(1,), (2.5,)]
    (tmp_path / "3.csv").write_text("a,c\n3,z\n")
    with pytest.raises(duckdb.Error, match=r"3\.csv has the columns a, c"):
        lake.execute(f"CALL db_write('{tmp_path}/*.csv', 't')")
    with pytest.raises(duckdb.Error, match="different formats"):
        lake.execute(f"CALL db_write('{tmp_path}/1.*', 't')")


def test_files_on_s3(lake, s3):
    folder = s3.new_folder()
    lake.execute(s3.secret_sql)
    for ending in ["csv", "json", "parquet"]:
        lake.execute(f"COPY (SELECT 1 AS id, '007' AS code) TO '{folder}/a.{ending}'")
        lake.execute(f"CALL db_write('{folder}/*.{ending}', 't_{ending}')")
        assert lake.execute(f"FROM t_{ending}").fetchall() == [(1, "007")]
