"""What export_labelled writes, as other programs read it."""

import base64
import datetime as dt
import json
import threading

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import s3_server
from labelled import columns_of, file_labels, read, readstat

FORMATS = ["xpt", "sav", "dta"]
LABELS = {None: "Visits {x}", "id": "Subject's number", "text": 'Größe "年齢" \\ ok'}
VISITS = """
    CREATE TABLE visits AS SELECT i::INTEGER AS id, nullif(i, 3) * 4000000000 AS big, (i - 9) / 7 AS ratio,
        (i / 100)::DECIMAL(9, 2) AS price, i % 2 = 0 AS flag, ['', ' é年', repeat('x', 200)][i % 3 + 1] AS text,
        DATE '1950-01-01' + nullif(i, 5)::INTEGER * 9 AS day, TIME '00:00:00' + to_seconds(i) AS clock,
        TIMESTAMP '1959-12-31 23:00:00' + to_seconds(i * 900001) AS moment
    FROM range(5000) r(i);
    COMMENT ON TABLE visits IS 'Visits {x}';
    COMMENT ON COLUMN visits.id IS 'Subject''s number';
    COMMENT ON COLUMN visits.text IS 'Größe "年齢" \\ ok'"""


def export(con, data, path, options=""):
    return con.execute(f"CALL export_labelled(?, ?{options})", [data, str(path)]).fetchone()


@pytest.mark.parametrize("format_", FORMATS)
def test_pyreadstat_gets_the_values_and_labels(lake, tmp_path, format_):
    path = tmp_path / f"visits.{format_}"
    assert export(lake.execute(VISITS), "visits", path) == (str(path), format_, 5000, 2, [])
    expected = columns_of(lake, "SELECT * REPLACE (price::DOUBLE AS price) FROM visits"), LABELS
    assert readstat(path) == expected
    assert read(lake, path) == expected


def test_pandas_own_readers_agree(lake, tmp_path):
    expected = columns_of(lake.execute(VISITS), "SELECT big, text FROM visits WHERE id > 3")
    for format_, reader in [("dta", pd.read_stata), ("xpt", lambda path: pd.read_sas(path, encoding="utf-8"))]:
        export(lake, "SELECT big, text FROM visits WHERE id > 3", tmp_path / f"a.{format_}")
        assert reader(tmp_path / f"a.{format_}").to_dict("list") == expected


@pytest.mark.parametrize("format_", ["sav", "dta"])
@pytest.mark.parametrize("width", [8, 9, 255, 256, 504, 505, 510, 511, 757, 2045])
def test_wide_text(con, tmp_path, format_, width):
    text = ("年0123456789" * 200).encode()[: width - 3].decode(errors="ignore")
    text += "z" * (width - len(text.encode()))
    export(con, f"SELECT '{text}' AS größe, 2 AS after", tmp_path / f"a.{format_}")
    assert readstat(tmp_path / f"a.{format_}")[0] == {"größe": [text], "after": [2]}


@pytest.mark.parametrize("format_", FORMATS)
def test_edges(con, tmp_path, format_):
    path = tmp_path / f"a.{format_}"
    export(con, "SELECT TIMESTAMPTZ '2024-05-31 17:30:00.123+02' AS t, -0.0::DOUBLE AS z, NULL::VARCHAR AS s", path)
    assert read(con, path)[0] == {"t": [dt.datetime(2024, 5, 31, 15, 30, 0, 123_000)], "z": [0], "s": [""]}
    assert export(con, "SELECT 1 AS n, 'a' AS s WHERE false", path, ", overwrite := true")[2] == 0
    assert read(con, path)[0] == {"n": [], "s": []}


def test_each_parquet_reader_gets_the_labels(lake, tmp_path):
    path = tmp_path / "visits.parquet"
    assert export(lake.execute(VISITS), "visits", path) == (str(path), "parquet", 5000, 2, [])
    on_columns = {name: label for name, label in LABELS.items() if name}
    table = pq.read_table(path)
    assert table.to_pydict() == columns_of(lake, "FROM visits")
    assert {field.name: field.metadata[b"label"].decode() for field in table.schema if field.metadata} == on_columns
    assert pd.read_parquet(path).attrs == {"column_labels": on_columns, "label": LABELS[None]}
    spark = json.loads(pq.read_metadata(path).metadata[b"org.apache.spark.sql.parquet.row.metadata"])["fields"]
    assert [field["name"] for field in spark] == table.column_names
    assert {field["name"]: field["metadata"]["comment"] for field in spark if field["metadata"]} == on_columns


def test_the_arrow_schema_has_the_types_that_parquet_holds(con, tmp_path):
    values = """true, 1::TINYINT, 1::SMALLINT, 1, 1::BIGINT, 1::UTINYINT, 1::USMALLINT, 1::UINTEGER, 1::UBIGINT, NULL,
        1::FLOAT, 1::DOUBLE, 1.50, 1::DECIMAL(30, 2), 'a', 'a'::ENUM('a', 'b)'), '1'::JSON, 'a'::BLOB, uuid(),
        current_date, TIME '1:00', now(), now()::TIMESTAMP, now()::TIMESTAMP::TIMESTAMP_S, INTERVAL 1 DAY,
        now()::TIMESTAMP::TIMESTAMP_MS, now()::TIMESTAMP::TIMESTAMP_NS, [[1]], [1, 2]::INT[2],
        {'a "b': [now()], 'select': {'c': 1.5}}, MAP {'k': [1]}"""
    query = f"FROM (VALUES ({values}))"
    export(con, query, tmp_path / "ours.parquet")
    con.execute(f"COPY ({query}) TO '{tmp_path}/plain.parquet'")
    plain = pq.ParquetFile(tmp_path / "plain.parquet", arrow_extensions_enabled=False).schema_arrow
    stored = pq.read_metadata(tmp_path / "ours.parquet").metadata[b"ARROW:schema"]
    assert pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))).types == plain.types


def test_a_hugeint_is_not_rounded(con, tmp_path):
    export(con, "SELECT sum(n) AS total FROM (VALUES (9007199254740993)) v(n)", tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["total"].to_pylist() == [9007199254740993]


@pytest.mark.parametrize("format_", [*FORMATS, "parquet"])
def test_a_failure_midway_leaves_no_file_and_spares_the_old_one(con, tmp_path, format_):
    path = tmp_path / f"a.{format_}"
    failing = "SELECT CASE WHEN i < 700000 THEN i / 2 ELSE error('late') END AS x FROM range(700001) r(i)"
    with pytest.raises(duckdb.Error, match="late"):
        export(con, failing, path)
    assert list(tmp_path.iterdir()) == []
    path.write_bytes(b"old" * 9999)
    with pytest.raises(duckdb.Error, match="late"):
        export(con, failing, path, ", overwrite := true")
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old" * 9999
    export(con, "SELECT 1 AS x", path, ", overwrite := true")
    assert list(tmp_path.iterdir()) == [path] and b"old" not in path.read_bytes()


def test_an_interrupted_export_leaves_no_file(con, tmp_path):
    def interrupt_once_writing():
        while not any(tmp_path.iterdir()) and not done.wait(0.01):
            pass
        con.interrupt()

    done, watcher = threading.Event(), threading.Thread(target=interrupt_once_writing)
    watcher.start()
    try:
        with pytest.raises(duckdb.Error, match="(?i)interrupt"):
            export(con, "SELECT i / 2 AS x FROM range(200_000_000) r(i)", tmp_path / "a.sav")
    finally:
        done.set()
        watcher.join()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("setting", ["threads = 1", "preserve_insertion_order = false"])
def test_a_file_of_many_chunks_is_in_order(con, tmp_path, setting):
    con.execute(f"SET {setting}")
    export(con, "SELECT i::INTEGER AS i, repeat('x', 200) AS s FROM range(50000) r(i) ORDER BY i", tmp_path / "a.dta")
    assert pd.read_stata(tmp_path / "a.dta")["i"].tolist() == list(range(50000))


def test_remote_files(con, tmp_path):
    failing = "SELECT CASE WHEN i < 1500000 THEN i / 2 ELSE error('late') END AS x FROM range(1500001) r(i)"
    with s3_server.running(tmp_path) as s3:
        con.execute(f"{s3.secret_sql}; CREATE TABLE t AS SELECT 1 AS x; COMMENT ON COLUMN t.x IS 'Old'")
        for format_ in ["dta", "parquet"]:
            path = f"{s3.new_folder()}/a.{format_}"
            export(con, "t", path)
            with pytest.raises(duckdb.Error, match="exists"):
                export(con, "t", path)
            with pytest.raises(duckdb.Error, match="late"):
                export(con, failing, path, ", overwrite := true")
            assert file_labels(con, path) == {"x": "Old"}
