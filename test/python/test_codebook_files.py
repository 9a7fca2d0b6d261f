"""Codebooks through files, as pyreadstat writes and reads them."""

import datetime as dt
import gzip
import json
import zlib
from pathlib import Path

import duckdb
import pandas as pd
import pyreadstat
import pytest

from test_codebook import codebook

FRAME = pd.DataFrame(
    {
        "q": [1.0, 2.0, 99.0],
        "price": [1.5, -9.0, None],
        "site": ["a", "b", "x"],
        "place": ["northern hills", "south", "unknown"],
        "seen": [dt.date(2024, 3, 5), None, dt.date(1999, 1, 1)],
    }
)
SAID = ["variable_value_labels", "missing_ranges", "original_variable_types", "column_labels"]
pytestmark = pytest.mark.usefixtures("in_a_folder")


def read(path, **options):
    readers = {"sav": pyreadstat.read_sav, "dta": pyreadstat.read_dta, "xpt": pyreadstat.read_xport}
    return readers[path[-3:]](path, **options, **({} if path.endswith("xpt") else {"user_missing": True}))


def write_sav():
    pyreadstat.write_sav(
        FRAME,
        "in.sav",
        variable_value_labels={"q": {1: "Yes", 99: "Refusé"}, "site": {"a": "A"}, "place": {"south": "South"}},
        missing_ranges={"q": [99], "price": [{"lo": -9, "hi": -1}, 999], "site": ["x"], "place": ["unknown"]},
        variable_format={"q": "F2.0", "price": "DOLLAR8.2", "seen": "EDATE10"},
    )


def write_dta():
    frame = FRAME.assign(q=pd.Series([1, "a", "z"], dtype=object))
    labels, formats = {"q": {1: "Yes", "a": "Refusé"}}, {"price": "%9.2fc", "seen": "%tdCCYY-NN-DD"}
    options = {"variable_value_labels": labels, "missing_user_values": {"q": ["a", "z"]}, "variable_format": formats}
    pyreadstat.write_dta(frame, "in.dta", **options)


def write_xpt():
    formats = {"q": "YESNO.", "price": "COMMA9.2", "site": "$CHAR5.", "seen": "YYMMDD10."}
    pyreadstat.write_xport(FRAME, "in.xpt", file_format_version=5, variable_format=formats)


@pytest.mark.parametrize("missing", ["keep", "split"])
@pytest.mark.parametrize("ending", ["sav", "dta", "xpt"])
def test_a_file_comes_back_in_its_own_format(lake, ending, missing):
    {"sav": write_sav, "dta": write_dta, "xpt": write_xpt}[ending]()
    lake.execute(f"CALL db_write('in.{ending}', 't', file_options := {{missing: '{missing}'}})")
    lake.execute("CALL export_labelled('t', 'by.parquet'); CALL db_write('by.parquet', 'u')")
    assert lake.execute(f"SELECT notes FROM export_labelled('u', 'out.{ending}')").fetchall() == [([],)]
    (rows, given), (rows_back, back) = read(f"in.{ending}"), read(f"out.{ending}")
    assert [getattr(back, name) for name in SAID] == [getattr(given, name) for name in SAID]
    assert back.variable_storage_width["place"] == given.variable_storage_width["place"]
    assert rows_back.astype(str).equals(rows.astype(str)) == ((ending, missing) != ("dta", "keep"))
    for options in [f"path := 'out.{ending}'", f"format := '{ending}'", "format := 'parquet'"]:
        statuses = lake.execute(f"SELECT codebook_status FROM label_roundtrip('u', {options})").fetchall()
        assert {"same"} == {status for (status,) in statuses} - {"none"}, options


def test_missing_codes_are_kept_dropped_or_split(con):
    write_sav()
    last = "SELECT COLUMNS('^(q|place)') FROM read_labelled('in.sav', missing := '{}') OFFSET 2"
    found = [con.execute(last.format(missing)).fetchone() for missing in ["keep", "null", "split"]]
    assert found == [(99, "unknown"), (None, None), (None, "99", None, "unknown")]


def test_what_has_no_counterpart_is_named(lake):
    write_sav()
    lake.execute("CALL db_write('in.sav', 't')")
    (notes,) = lake.execute("SELECT notes FROM export_labelled('t', 'out.dta')").fetchone()
    assert [note.split(": ")[1] for note in notes] == ["price", "q, price, site, place", "site, place"]
    back = read("out.dta")[1]
    assert back.variable_value_labels == {"q": {1: "Yes", 99: "Refusé"}}
    assert [back.original_variable_types[name] for name in ["q", "seen"]] == ["%2.0f", "%tdDD/NN/CCYY"]
    found = lake.execute(
        "SELECT codebook_status, codebook_lost FROM label_roundtrip('t', path := 'out.dta')"
    ).fetchall()
    assert (found[0], found[4]) == (("missing", '{"missing_values":["99"]}'), ("translated", None))


def test_a_value_longer_than_its_length_is_refused(lake):
    lake.execute("CREATE TABLE t AS SELECT 'abc' AS v; CALL set_codebook('t', {v: {length: 2}})")
    for name in ["t.xpt", "t.sav", "t.dta", "t.dsjc"]:
        with pytest.raises(duckdb.Error, match="longer than its declared length of 2"):
            lake.execute(f"CALL export_labelled('t', '{name}')")


def test_long_text_goes_to_stata(con):
    rows = "SELECT n::INT AS n, repeat('é', n % 3 * 1500) AS a, repeat('x', n) AS b FROM range(2100) r(n)"
    con.execute("CALL export_labelled(?, 'long.dta')", [rows])
    assert read("long.dta")[0].to_numpy().tolist() == [list(row) for row in con.execute(rows).fetchall()]
    assert con.execute("FROM compare_tables(?, 'long.dta', attributes := false)", [rows]).fetchall() == []


STUDY = """
    CREATE TABLE dm AS SELECT n::INT AS id, 'n' || n AS name FROM range(5000) r(n) ORDER BY hash(n);
    CREATE TABLE ae AS SELECT 3 - n::INT AS id FROM range(3) r(n);
    CALL set_table_key('dm', 'id'); CALL set_codebook('dm', {name: {length: 9}}); CALL tag_snapshot('lock');
    UPDATE dm SET name = 'much too long' WHERE id = 7"""


@pytest.mark.parametrize("name", ["xpt", "sav", "dta", "parquet", "dataset-json"])
def test_a_study_is_exported_as_of_its_lock_with_the_same_bytes(lake, name):
    lake.execute(STUDY)
    written = []
    for folder in "ab":
        Path(folder).mkdir()
        paths = lake.execute(f"FROM export_labelled('*', '{folder}', format := '{name}', version := 'lock')").fetchall()
        written.append([Path(path).read_bytes() for path, *_ in paths])
        lake.execute("CALL drop_snapshot_tag('lock'); CALL tag_snapshot('lock', version := 3); SET threads = 1")
        lake.execute("CALL ducklake_rewrite_data_files('lake', delete_threshold := 0)")
    assert len(written[0]) == 2 and written[0] == written[1]
    reader = "read_parquet" if name == "parquet" else "read_labelled"
    ids = {
        Path(path).stem: lake.execute(f"SELECT list(id) FROM {reader}('{path}')").fetchone()[0] for path, *_ in paths
    }
    assert ids == {"dm": list(range(5000)), "ae": [3, 2, 1]}


def test_one_bad_table_writes_no_file(lake):
    lake.execute(STUDY)
    Path("out").mkdir()
    with pytest.raises(duckdb.Error, match=r"nothing was written, because of out/dm\.xpt"):
        lake.execute("FROM export_labelled(['ae', 'dm'], 'out', format := 'xpt')").fetchall()
    assert list(Path("out").iterdir()) == []


COLUMNS = [
    {"name": "ID", "label": "Subject", "dataType": "string", "length": 12, "keySequence": 2},
    {"name": "SEQ", "label": "", "dataType": "integer", "keySequence": 1},
    {"name": "DTC", "label": "", "dataType": "date"},
    {"name": "DT", "label": "", "dataType": "date", "targetDataType": "integer", "displayFormat": "DATE9."},
    {"name": "DTM", "label": "", "dataType": "datetime", "targetDataType": "integer"},
    {"name": "DOSE", "label": "", "dataType": "decimal", "targetDataType": "decimal"},
    {"name": "OK", "label": "", "dataType": "boolean"},
]
ROWS = [["é\n", 2**53 + 1, "2024-03", "2024-03-05", "2024-03-05T10:30:00", "0.1", True], ["b", 1, "", *[None] * 4]]
HEAD = {"datasetJSONVersion": "1.1.0", "records": 2, "name": "AE", "label": "Events", "columns": COLUMNS}
LINES = "\n".join(map(json.dumps, [HEAD, *ROWS])).encode()
DATASETS = {
    "ae.json": json.dumps(HEAD | {"rows": ROWS}, indent=1).encode(),
    "rows_first.json": json.dumps({"rows": ROWS} | HEAD).encode(),
    "ae.ndjson": LINES,
    "ae.dsjc": zlib.compress(LINES),
    "gzip.dsjc": gzip.compress(LINES),
}


@pytest.mark.parametrize("name", DATASETS)
def test_dataset_json_comes_back(lake, name):
    Path(name).write_bytes(DATASETS[name])
    lake.execute(f"CALL db_write('{name}', 'ae', mode := 'sync')")
    first = lake.execute("FROM ae WHERE OK").fetchone()
    assert first == ("é\n", 2**53 + 1, "2024-03", dt.date(2024, 3, 5), dt.datetime(2024, 3, 5, 10, 30), 0.1, True)
    lake.execute(f"CALL export_labelled('ae', 'out.{name}', format := 'dataset-json', version := 1)")
    written = Path(f"out.{name}").read_bytes()
    if name.endswith(".json"):
        back = json.loads(written)
    else:
        back, *rows = map(json.loads, (zlib.decompress(written) if name.endswith("dsjc") else written).splitlines())
        back["rows"] = rows
    assert [{key: own[key] for key in own if key != "itemOID"} for own in back["columns"]] == COLUMNS
    assert (back["rows"], back["records"], back["label"]) == (ROWS[::-1], 2, "Events")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINES.rsplit(b"\n", 1)[0], "it has 1 rows, and says that it has 2"),
        (LINES[:-3], "row 2"),
        (LINES.replace(b'"2024-03-05"', b'"2024-02-30"'), 'row 1, column "DT"'),
        (LINES.replace(b'"0.1"', b'"0.12345678901234567890123"'), 'row 1, column "DOSE"'),
        (LINES.replace(b'"b", 1,', b'"b", 1.5,'), r"as_numbers := \['SEQ'\]"),
        (LINES.replace(b"1.1.0", b"1.0.0"), r"only 1\.1 is read"),
    ],
    ids=range(6),
)
def test_damaged_dataset_json(lake, text, cause):
    Path("ae.ndjson").write_bytes(text)
    with pytest.raises(duckdb.Error, match=cause):
        lake.execute("CALL db_write('ae.ndjson', 'ae')")


def test_other_endings_of_transport_files(lake):
    write_xpt()
    plain = Path("in.xpt").read_bytes()
    for name, data in {"a.xpt.gz": gzip.compress(plain), "b.xpt5": plain, "c.XPT8": plain}.items():
        Path(name).write_bytes(data)
        lake.execute(f"CALL db_write('{name}', '{name[0]}')")
        assert lake.execute(f"FROM compare_tables('in.xpt', '{name[0]}')").fetchall() == []
        assert codebook(lake, name[0])["price"][3] == "COMMA9.2"


def test_a_sas_datetime_in_a_csv(lake):
    Path("t.csv").write_text("at\n05MAR2024:10:30:00\n06mar2024:00:00:01.5\n")
    lake.execute("CALL db_write('t.csv', 't')")
    expected = [(dt.datetime(2024, 3, 5, 10, 30),), (dt.datetime(2024, 3, 6, 0, 0, 1, 500000),)]
    assert lake.execute("FROM t").fetchall() == expected
    Path("t.csv").write_text("at\n30FEB2024:10:30:00\n")
    with pytest.raises(duckdb.Error, match="30FEB2024"):
        lake.execute("CALL db_write('t.csv', 't', mode := 'append')")


def test_file_labels_lists_the_columns_that_have_something_to_say_or_all(con):
    write_sav()
    listed = "SELECT list(column_name) FROM file_labels('in.sav', all_columns := ?)"
    assert con.execute(listed, [False]).fetchone()[0] == ["q", "price", "site", "place"]
    assert con.execute(listed, [True]).fetchone()[0] == list(FRAME)


def export_notes(con, rows, path):
    return con.execute("SELECT notes FROM export_labelled(?, ?)", [rows, path]).fetchone()[0]


@pytest.mark.parametrize("ending", ["sav", "dta", "xpt"])
def test_a_code_that_the_file_does_not_declare_never_becomes_a_value(lake, ending):
    for code, mode in [(9, "overwrite"), (8, "append")]:
        frame, missing = pd.DataFrame({"a": [1.0, code], "s": ["y", f"{code}"]}), {"a": [code], "s": [f"{code}"]}
        pyreadstat.write_sav(frame, f"{code}.sav", missing_ranges=missing)
        lake.execute(f"CALL db_write('{code}.sav', 't', mode := '{mode}', file_options := {{missing: 'split'}})")
    notes = export_notes(lake, "t", f"out.{ending}")
    assert "missing codes that this file cannot declare became plain missing values: a, s" in notes
    rows = read(f"out.{ending}")[0]
    assert rows["a"].fillna(0).tolist() == [1, 0, 1, 8 if ending == "sav" else 0]
    assert rows["s"].tolist() == ["y", "", "y", "8" if ending == "sav" else ""]


def test_a_transfer_that_fills_in_every_missing_value_clears_the_codes(lake):
    for values in [[1, "a", "b"], [1, 5, None]]:
        frame = pd.DataFrame({"id": [1, 2, 3], "a": pd.Series(values, dtype=object)})
        pyreadstat.write_dta(frame, "in.dta", missing_user_values={"a": ["a", "b"]})
        lake.execute("CALL db_write('in.dta', 't', mode := 'sync', key := 'id', file_options := {missing: 'split'})")
    assert lake.execute("FROM t ORDER BY id").fetchall() == [(1, 1, None), (2, 5, None), (3, None, None)]


def test_a_floats_codes_are_written_as_its_values_are(lake):
    lake.execute("CREATE TABLE t AS SELECT unnest([9.9, 0.1])::FLOAT AS a")
    lake.execute("CALL set_codebook('t', {a: {missing_values: ['9.9'], value_labels: MAP {'0.1': 'low'}}})")
    assert export_notes(lake, "t", "out.sav") == []
    assert pyreadstat.read_sav("out.sav", apply_value_formats=True)[0]["a"].isna().tolist() == [True, False]
    assert pyreadstat.read_sav("out.sav", apply_value_formats=True)[0]["a"][1] == "low"


def test_a_valid_value_is_never_written_as_a_missing_code(lake):
    lake.execute("CREATE TABLE t AS SELECT 9007199254740992 AS n")
    lake.execute("CALL set_codebook('t', {n: {missing_values: ['9007199254740993']}})")
    assert "cannot declare" in export_notes(lake, "t", "out.sav")[0]
    assert read("out.sav")[1].missing_ranges == {}
    frame = pd.DataFrame({"took": [5.0, 99.0]})
    pyreadstat.write_sav(frame, "in.sav", missing_ranges={"took": [99]}, variable_format={"took": "TIME8"})
    lake.execute("CALL db_write('in.sav', 'u'); INSERT INTO u VALUES ('00:01:39')")
    with pytest.raises(duckdb.Error, match="stored as 99, which is one of its missing codes"):
        export_notes(lake, "u", "other.sav")


def test_a_conversion_names_the_tags_that_its_query_lost(con):
    write_dta()
    assert export_notes(con, "FROM read_labelled('in.dta')", "out.dta") == ["tagged missing values became NULL: q"]


def test_of_two_codes_that_became_one_number_the_plain_one_holds(lake):
    lake.execute("CREATE TABLE t AS SELECT '01' AS a")
    lake.execute("CALL set_codebook('t', {a: {value_labels: MAP {'01': 'padded', '1': 'plain'}}})")
    assert lake.execute("CALL db_write('SELECT 1 AS a', 't'); FROM with_value_labels('t')").fetchall() == [("plain",)]


def test_a_floats_split_code_never_becomes_a_value(lake):
    lake.execute("CREATE TABLE t AS FROM (VALUES (1::FLOAT, NULL), (NULL, '9.9')) v(a, a__missing)")
    lake.execute("CALL set_codebook('t', {a: {missing_values: ['9.9']}})")
    notes = export_notes(lake, "t", "out.sav")
    assert pyreadstat.read_sav("out.sav")[0]["a"].isna().tolist() == [False, True]
    assert notes == ["missing codes that this file cannot declare became plain missing values: a"]
