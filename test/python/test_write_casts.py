"""A write stores a value unchanged, or fails and shows it."""

import duckdb
import pytest

from harness import Catalog

KEPT = [
    ("'-0.5'", "DOUBLE", "-0.5"),
    ("[1001.0::DOUBLE, 0.5]", "VARCHAR[]", "[1001, 0.5]"),
    ("' 12.0 '", "INTEGER", "12"),
    ("'1.2e3'", "INTEGER", "1200"),
    ("2.0::DOUBLE", "TINYINT", "2"),
    ("0.1::DOUBLE", "FLOAT", "0.1"),
    ("0.1::DOUBLE", "DECIMAL(3,2)", "0.10"),
    ("70.1::DOUBLE", "DECIMAL(18,15)", "70.100000000000000"),
    ("[70.1::FLOAT]", "DECIMAL(9,6)[]", "[70.100000]"),
    ("70.1", "DOUBLE", "70.1"),
    ("'1.000000000000000056e-01'", "DOUBLE", "0.1"),
    ("'-0.0'", "DOUBLE", "-0.0"),
    ("'NaN'", "DOUBLE", "nan"),
    ("'inf'::DOUBLE", "FLOAT", "inf"),
    ("'1.50'", "DECIMAL(3,1)", "1.5"),
    ("1", "BOOLEAN", "true"),
    ("TIMESTAMP '2024-01-02'", "DATE", "2024-01-02"),
    ("'2024-01-02 00:00:00'", "DATE", "2024-01-02"),
    ("'2024-01-02T10:00:00Z'", "TIMESTAMP", "2024-01-02 10:00:00"),
    ("'2024-01-02 10:00:00+02'", "TIMESTAMPTZ", "2024-01-02 08:00:00+00"),
    ("{b: 2.0, a: [1, NULL]}", "STRUCT(a BIGINT[], b INT, c INT)", "{'a': [1, NULL], 'b': 2, 'c': NULL}"),
    ("'[1, 2]'", "INTEGER[]", "[1, 2]"),
    ("'\"12\"'::JSON", "INTEGER", "12"),
    ("NULL", "DATE", None),
]

REFUSED = [
    ("1.5", "INTEGER", "1.5"),
    ("'1.5'", "INTEGER", "1.5"),
    ("'007'", "INTEGER", "007"),
    ("'0x10'", "INTEGER", "0x10"),
    ("'abc'", "INTEGER", "abc"),
    ("300", "TINYINT", "300"),
    ("-1", "UBIGINT", "-1"),
    ("2", "BOOLEAN", "2"),
    ("9007199254740993", "DOUBLE", "9007199254740993"),
    ("'9007199254740993'", "DOUBLE", "9007199254740993"),
    ("'1e400'", "DOUBLE", "1e400"),
    ("'1e-400'", "DOUBLE", "1e-400"),
    ("0.123456789::DOUBLE", "FLOAT", "0.123456789"),
    ("'1.25'", "DECIMAL(3,1)", "1.25"),
    ("'123.5'", "DECIMAL(3,1)", "123.5"),
    ("'nan'::DOUBLE", "INTEGER", "nan"),
    ("TIMESTAMP '2024-01-02 10:00:00'", "DATE", "2024-01-02 10:00:00"),
    ("'2024-01-02 10:00'", "DATE", "2024-01-02 10:00"),
    ("'01-02-03'", "DATE", "01-02-03"),
    ("'2024-01-02 10:00:00+02'", "TIMESTAMP", "2024-01-02 10:00:00+02"),
    ("'2024-01-02 10:00:00.1234567'", "TIMESTAMP", "2024-01-02 10:00:00.1234567"),
    ("'2024-01-02 10:00:00.123456789'::TIMESTAMP_NS", "TIMESTAMP", "2024-01-02 10:00:00.123456789"),
    ("'10:00:00 PM'", "TIME", "10:00:00 PM"),
    ("[{a: 1.5}]", "STRUCT(a INT)[]", "[{'a': 1.5}]"),
    ("MAP {'a': 1.5}", "MAP(VARCHAR, INT)", "{a=1.5}"),
    ("'[1, 2.5]'", "INTEGER[]", "[1, 2.5]"),
    ("'1.5'::JSON", "INTEGER", "1.5"),
    ("1", "INTEGER[]", "1"),
    # DuckLake's Parquet files would change these.
    ("9007199254740993::HUGEINT", "HUGEINT", "9007199254740993"),
    ("INTERVAL 1 MICROSECOND", "INTERVAL", "00:00:00.000001"),
    ("'10:00:00+02'::TIMETZ", "TIMETZ", "10:00:00+02"),
]


@pytest.fixture(scope="module")
def shared_lake(tmp_path_factory):
    with Catalog.new("parquet", tmp_path_factory.mktemp("casts")).connect() as con:
        yield con


def write(con, value, to):
    con.execute("CALL db_write(?, 't', col_types := {v: ?})", [f"SELECT {value} AS v", to])


@pytest.mark.parametrize(("value", "to", "stored"), KEPT)
def test_a_value_that_fits_is_stored(shared_lake, value, to, stored):
    write(shared_lake, value, to)
    assert shared_lake.execute("SELECT v::VARCHAR FROM t").fetchall() == [(stored,)]


@pytest.mark.parametrize(("value", "to", "shown"), REFUSED)
def test_a_value_that_would_change_is_shown(shared_lake, value, to, shown):
    with pytest.raises(duckdb.Error) as error:
        write(shared_lake, value, to)
    assert f"column \"v\" holds '{shown}', which" in str(error.value)


def test_a_struct_loses_no_field(shared_lake):
    with pytest.raises(duckdb.Error, match='its field "b" is not in STRUCT'):
        write(shared_lake, "{a: 1, b: 2}", "STRUCT(a INT)")
