"""Files from other programs: their rows and their labels."""

import datetime as dt
import json
import random

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import sas7bdat_writer
from harness import ROOT
from labelled import FIXTURES, READERS, columns_of, file_labels, read, readstat

SHARED = ROOT.parent / "shared/labelled"
ROWS = 2500  # more than a chunk
DATA = {
    "n": [None if i % 7 == 0 else (i - 50) * 1.1 ** (i % 90) for i in range(ROWS)],
    "small": [float(i % 300 - 120) for i in range(ROWS)],
    "text": [["", " lead", "Größe 年齢", "x" * 150][i % 4] for i in range(ROWS)],
    "day": [None if i == 3 else dt.date(1950, 1, 1) + dt.timedelta(i * 11) for i in range(ROWS)],
    "moment": [dt.datetime(1955, 3, 4) + dt.timedelta(seconds=i * 1_000_003) for i in range(ROWS)],
    "clock": [dt.time(i % 24, i % 60, 7) for i in range(ROWS)],
}
LABELS = {"n": 'Größe "年齢" it\'s', "day": "Visit date"}
WRITERS = {
    "v5.xpt": (pyreadstat.write_xport, {"file_format_version": 5}),
    "v8.xpt": (pyreadstat.write_xport, {"file_format_version": 8}),
    "plain.sav": (pyreadstat.write_sav, {}),
    "bytecode.sav": (pyreadstat.write_sav, {"row_compress": True}),
    "zlib.zsav": (pyreadstat.write_sav, {"compress": True}),
    "118.dta": (pyreadstat.write_dta, {"version": 14}),
    "119.dta": (pyreadstat.write_dta, {"version": 15}),
}
SAS_COLUMNS = [("id", "Номер", "", 0), ("name", "", "$", 60), ("day", "Visit date", "YYMMDD", 0)]
SAS_ROWS = [(i / 4, f"Иван abcdabcd {i}", [None, "A", 3653 + i][i % 3]) for i in range(400)]


def write(folder, name, data=DATA, labels=LABELS, **more):
    writer, options = WRITERS[name]
    writer(pd.DataFrame(data), str(folder / name), file_label="Visits", column_labels=labels, **options, **more)
    return folder / name


def small_file(folder, name):
    if name.endswith(".sas7bdat"):
        compress = getattr(sas7bdat_writer, name.split(".")[0], None)
        sas7bdat_writer.write(folder / name, SAS_COLUMNS, SAS_ROWS[:30], compress=compress)
        return folder / name
    return write(folder, name, {name: values[:30] for name, values in DATA.items()})


EVERY_FILE = [*WRITERS, "plain.sas7bdat", "ross.sas7bdat", "run_length.sas7bdat"]


@pytest.mark.parametrize("name", WRITERS)
def test_values_types_and_labels(con, tmp_path, name):
    assert read(con, write(tmp_path, name)) == (DATA, LABELS | {None: "Visits"})


@pytest.mark.parametrize("name", ["v8.xpt", "plain.sav", "bytecode.sav", "zlib.zsav", "118.dta"])
def test_long_names_labels_and_text(con, tmp_path, name):
    texts = ["é" * 127 + "x", "é" * 128, "a" * 254 + " b" + "年" * 300, ""]
    data = {"a_long_variable_name": texts, "a_long_variable_too": [1.0, 2.0, 3.0, 4.0]}
    labels = {"a_long_variable_too": "A label that is far longer than version 5's forty bytes"}
    assert read(con, write(tmp_path, name, data, labels)) == (data, labels | {None: "Visits"})


def test_a_zsav_of_several_blocks(con, tmp_path):
    path = write(tmp_path, "zlib.zsav", {"x": [i + 0.5 for i in range(600_000)]}, {})
    assert con.execute("SELECT count(*), sum(x) FROM read_labelled(?)", [str(path)]).fetchone() == (600_000, 18e10)


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_from_pandas(con, tmp_path, version, order):
    rng = random.Random(version)
    data = {"i": [i % 100 for i in range(900)], "f": [i / 4 for i in range(900)]}
    data |= {name: [rng.choice(["", f"é{rng.randrange(500)}"]) for _ in range(900)] for name in ["s", "t"]}
    frame = pd.DataFrame(data).astype({"i": "int8", "f": "float32"})
    long_strings = {"convert_strl": ["s", "t"]} if version > 117 else {}
    path = tmp_path / "a.dta"
    frame.to_stata(
        path, write_index=False, version=version, byteorder=order, variable_labels={"i": "Ä"}, **long_strings
    )
    assert read(con, path) == (data, {"i": "Ä"})


@pytest.mark.parametrize("compress", [None, sas7bdat_writer.run_length, sas7bdat_writer.ross])
@pytest.mark.parametrize(("word", "order", "encoding"), [(8, "<", "utf-8"), (4, "<", "cp1251"), (8, ">", "cp1251")])
def test_sas7bdat(con, tmp_path, compress, word, order, encoding):
    path = tmp_path / "a.sas7bdat"
    options = {"word": word, "order": order, "encoding": encoding, "compress": compress}
    sas7bdat_writer.write(path, SAS_COLUMNS, SAS_ROWS, label="Визиты", **options)
    columns, labels = readstat(path)
    assert columns["name"] == [row[1] for row in SAS_ROWS] and columns["day"][2] == dt.date(1970, 1, 3)
    assert labels == {None: "Визиты", "id": "Номер", "day": "Visit date"}
    assert read(con, path) == (columns, labels)


def test_an_unsupported_encoding_reads_only_ascii(con, tmp_path):
    path = tmp_path / "a.sas7bdat"
    sas7bdat_writer.write(path, [("s", "", "", 9)], [("plain",)], encoding="cp850")
    assert read(con, path)[0] == {"s": ["plain"]}
    sas7bdat_writer.write(path, [("s", "", "", 9)], [("├®",)], encoding="cp850")  # valid as UTF-8
    with pytest.raises(duckdb.Error, match="Name the file's encoding"):
        read(con, path)


def test_transport_text_that_is_not_utf8_needs_its_encoding(con, tmp_path):
    path = write(tmp_path, "v5.xpt", {"n": [1.0, 2.0], "s": ["tea", "caf#"]}, {})
    path.write_bytes(path.read_bytes().replace(b"caf#", b"caf\xe9"))
    with pytest.raises(duckdb.Error, match='row 2, column "s".*encoding :='):
        read(con, path)
    assert columns_of(con, "SELECT s FROM read_labelled(?, encoding := 'latin1')", path) == {"s": ["tea", "café"]}
    path.write_bytes(path.read_bytes().replace(b"Visits", b"Visit\xe9"))
    with pytest.raises(duckdb.Error, match="encoding :="):
        file_labels(con, path)
    assert columns_of(con, "SELECT label FROM file_labels(?, encoding := 'latin1')", path) == {"label": ["Visité"]}


def test_blank_transport_rows_keep_their_places(con, tmp_path):
    data = {"s": ["a", "", "", "", "b", "", "c"]}
    assert read(con, write(tmp_path, "v5.xpt", data, {}))[0] == data


def test_a_transport_library_of_two_datasets_is_refused(con, tmp_path):
    path = small_file(tmp_path, "v5.xpt")
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(duckdb.Error, match="more than one dataset"):
        read(con, path)


def test_user_missing_codes_stay(con, tmp_path):
    data = {"q": [1.0, -9.0, None]}
    assert read(con, write(tmp_path, "plain.sav", data, {}, missing_ranges={"q": [-9]}))[0] == data


@pytest.mark.parametrize(("format_", "number"), [("TIME8.", 90_000.0), ("DATE9.", 0.5), ("DATETIME20.", 1e30)])
def test_a_number_that_its_type_cannot_hold_is_never_rounded(con, tmp_path, format_, number):
    path = write(tmp_path, "v5.xpt", {"x": [number]}, {}, variable_format={"x": format_})
    with pytest.raises(duckdb.Error, match=r"row 1, column \"x\".*as_numbers := \['x'\]"):
        read(con, path)
    assert columns_of(con, "FROM read_labelled(?, as_numbers := ['x'])", path) == {"x": [number]}


def test_a_glob_matches_columns_by_name(con, tmp_path):
    write(tmp_path, "bytecode.sav", {"a": [1.0], "b": ["x"]}, {})
    write(tmp_path, "plain.sav", {"c": [3.0], "A": [2.0]}, {})
    expected = {"a": [1.0, 2.0], "b": ["x", None], "c": [None, 3.0]}
    assert columns_of(con, "FROM read_labelled(?)", tmp_path / "*.sav") == expected
    write(tmp_path, "plain.sav", {"a": ["text"]}, {})
    with pytest.raises(duckdb.Error, match='"a" is VARCHAR in .*plain.sav and DOUBLE'):
        con.execute("FROM read_labelled(?)", [str(tmp_path / "*.sav")])


@pytest.mark.parametrize("name", EVERY_FILE)
def test_a_cut_file_is_an_error(con, tmp_path, name):
    path = small_file(tmp_path, name)
    whole = path.read_bytes()
    # The last few bytes of a bytecode file are padding.
    for length in [
        0,
        1,
        80,
        240,
        len(whole) - 17,
        len(whole) - 80,
        *random.Random(0).sample(range(len(whole) - 17), 12),
    ]:
        path.write_bytes(whole[:length])
        with pytest.raises(duckdb.Error, match=f"{name}.* (is cut short|is empty|is not a)"):
            read(con, path)


@pytest.mark.parametrize("name", EVERY_FILE)
def test_damage_gives_rows_or_a_plain_error(con, tmp_path, name):
    path, rng = small_file(tmp_path, name), random.Random(name)
    whole, errors = path.read_bytes(), []
    places = [at for at in range(len(whole) - 4) if whole[at : at + 4].strip(b"\0 x")]
    for _ in range(60):
        damaged = bytearray(whole)
        for at in rng.sample(places, 4):
            damaged[at : at + 2] = rng.choice([b"\xff\xff", b"\xff\x7f", b"\0\0", rng.randbytes(2)])
        path.write_bytes(damaged)
        try:
            con.execute("SELECT count(*) FROM read_labelled(?)", [str(path)]).fetchall()
        except duckdb.Error as error:
            errors.append(str(error))
    assert errors and [error for error in errors if name not in error or "internal error" in error] == []


def test_parquet_from_pyarrow_and_pandas(con, tmp_path):
    schema = pa.schema([pa.field("a", pa.int64(), metadata={"label": "Größe"}), ("b", pa.int64())], {"label": "T"})
    pq.write_table(pa.table({"a": [1], "b": [2]}, schema), tmp_path / "[1].parquet")
    assert file_labels(con, tmp_path / "[1].parquet") == {None: "T", "a": "Größe"}
    frame = pd.DataFrame({"a": [1]})
    frame.attrs = {"column_labels": {"a": 'NaN "\\', "dropped": "Gone"}, "fill": float("nan")}
    frame.to_parquet(tmp_path / "p.parquet")
    assert file_labels(con, tmp_path / "p.parquet") == {"a": 'NaN "\\'}


def test_which_carrier_wins(con, tmp_path):
    table = pq.read_table(FIXTURES / "r_arrow.parquet").append_column("p", [[1, 2]]).append_column("s", [[1, 2]])
    names = ["id", "size", "p", "s"]
    metadata = table.schema.metadata | {
        "PANDAS_ATTRS": json.dumps({"column_labels": dict.fromkeys(names[:3], "P")}),
        "org.apache.spark.sql.parquet.row.metadata": json.dumps(
            {"fields": [{"name": name, "metadata": {"comment": "S"}} for name in names]}
        ),
    }
    schema = table.schema.set(0, table.field("id").with_metadata({"label": "A"})).with_metadata(metadata)
    pq.write_table(table.cast(schema).select(names), tmp_path / "all.parquet")
    assert con.execute("SELECT #1, #2, #3 FROM file_labels(?)", [str(tmp_path / "all.parquet")]).fetchall() == [
        (None, "Two subjects", "r"),
        ("id", "A", "arrow"),
        ("size", 'Größe "年齢"', "r"),
        ("p", "P", "pandas"),
        ("s", "S", "spark"),
    ]


@pytest.mark.parametrize("name", ["r_arrow.parquet", "r_arrow_compressed.parquet", "haven.sas7bdat"])
def test_files_that_r_wrote(con, name):
    expected = {None: "Two subjects", "id": "Subject", "size": 'Größe "年齢"', "sex": "Sex"}
    if name.endswith("sas7bdat"):
        del expected[None]
        assert read(con, FIXTURES / name)[0] == {"id": ["a", "b"], "size": [1.5, None], "sex": [1, 2]}
    assert file_labels(con, FIXTURES / name) == expected


@pytest.mark.skipif(not SHARED.exists(), reason="the folder of real labelled files is absent")
def test_real_files(con):
    recorded = json.loads((SHARED / "labels.json").read_text())
    for name, facts in recorded.items():
        if (SHARED / name).suffix in READERS:
            assert read(con, SHARED / name) == readstat(SHARED / name), name
        elif name.endswith(".parquet"):
            pandas = facts["pandas_attrs"].get("column_labels", {})
            expected = facts["spark_comments"] | pandas | facts["r_arrow_labels"] | facts["pyarrow_field_labels"]
            found = file_labels(con, SHARED / name)
            assert expected.items() <= found.items() and bool(found) == bool(expected), name


def notes(lake, path):
    return lake.execute("SELECT notes FROM db_write(?, 't', dry_run := true)", [str(path)]).fetchone()[0]


def test_notes_say_what_the_lake_did_not_keep(lake, tmp_path):
    data = {"q": [1.0, 9.0], "wide": ["a long answer", "none given"], "plain": [1.0, None]}
    values = {"variable_value_labels": {"q": {1: "Yes"}, "wide": {"a long answer": "Long"}}}
    missing = {"missing_ranges": {"q": [9], "wide": ["none"]}, "variable_format": {"q": "F3.0"}}
    assert notes(lake, write(tmp_path, "plain.sav", data, {}, **values, **missing)) == [
        "user-missing codes stay as ordinary values: q, wide",
    ]
    tagged = write(tmp_path, "118.dta", {"q": [1.0, "a"], "plain": [1.0, None]}, {}, missing_user_values={"q": ["a"]})
    assert notes(lake, tagged) == ["tagged missing values became NULL: q"]
    assert notes(lake, small_file(tmp_path, "ross.sas7bdat")) == [
        "tagged missing values became NULL: day",
    ]
    path = write(tmp_path, "v5.xpt", {"q": [1.0, None], "plain": [1.0, None]}, {})
    path.write_bytes(path.read_bytes().replace(b"." + bytes(7), b"Z" + bytes(7), 1))
    assert notes(lake, path) == ["tagged missing values became NULL: q"]
    assert read(lake, path)[0] == {"q": [1, None], "plain": [1, None]}


def test_an_unreadable_carrier_is_an_error_with_a_way_out(lake, tmp_path):
    path = str(tmp_path / "a.parquet")
    pq.write_table(pa.table({"a": [1]}, metadata={"r": "A\n3\n263427\n"}), path)
    with pytest.raises(duckdb.Error, match="footer key r cannot be read: it is cut short.*labels := false"):
        notes(lake, path)
    assert lake.execute("CALL db_write(?, 't', labels := false)", [path]).fetchone()[2] == 1


@pytest.mark.skipif(not SHARED.exists(), reason="the folder of real labelled files is absent")
def test_a_second_transfer_changes_five_cells_and_a_label(lake):
    lake.execute("CALL db_write(?, 'vs', key := ['USUBJID', 'VSSEQ'])", [str(SHARED / "vs.xpt")])
    second = lake.execute("CALL db_write(?, 'vs', mode := 'sync')", [str(SHARED / "generated/vs_transfer2.xpt")])
    assert second.fetchone()[1:5] == (2, 1, 3, 1)
    assert lake.execute("SELECT count(*) FROM table_changes_paired('vs')").fetchone() == (5,)
    changes = lake.execute("SELECT change, column_name FROM table_schema_changes('vs', start_snapshot := 2)")
    found = changes.fetchall()
    assert [change for change in found if change[0] != "codebook_changed"] == [("comment_changed", "VSPOS")]
    paths = ["vs.xpt", "generated/vs_transfer2.xpt"]
    old, new = (READERS[".xpt"](str(SHARED / path), metadataonly=True)[1] for path in paths)
    said = ["variable_storage_width", "original_variable_types"]
    differing = {name for name in old.column_names for of in said if getattr(old, of)[name] != getattr(new, of)[name]}
    assert {name for change, name in found if change == "codebook_changed"} == differing


@pytest.mark.parametrize(("at", "bytes_there"), [*((at, "é".encode()) for at in [150, 166, 470, 486]), (315, b"07")])
def test_a_bad_time_or_size_in_a_transport_header_is_damage(con, tmp_path, at, bytes_there):
    path = tmp_path / "a.xpt"
    con.execute("CALL export_labelled('SELECT 1 AS n', ?)", [str(path)])
    whole = path.read_bytes()
    path.write_bytes(whole[:at] + bytes_there + whole[at + 2 :])
    with pytest.raises(duckdb.Error, match="it is damaged"):
        con.execute("FROM read_labelled(?)", [str(path)])
