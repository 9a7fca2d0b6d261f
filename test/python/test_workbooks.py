"""Workbooks, as openpyxl writes them."""

import datetime as dt
from pathlib import Path

import duckdb
import openpyxl
import pytest


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(lake, rows, options=""):
    """Gives the table that a sheet makes, and the notes."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("t.xlsx")
    [(notes,)] = lake.execute(f"SELECT notes FROM db_write('t.xlsx', 't', mode := 'overwrite'{options})").fetchall()
    return lake.execute("FROM t").fetchall(), " ".join(notes)


def test_a_workbook_with_a_title_and_blank_rows(lake):
    rows = [[1, None, "007", 1.234, None], [2, dt.date(2024, 3, 5), 'a "b",\nc', 1e-9, dt.time(10, 30)]]
    book = openpyxl.Workbook()
    for row in [["Transfer of March"], [], ["id", "seen", "code", "dose", "at"], rows[0], [], rows[1]]:
        book.active.append(row)
    book.save("t.xlsx")
    lake.execute("CALL db_write('t.xlsx', 't')")
    assert lake.execute('SELECT id, seen, code, dose, "at" FROM t').fetchall() == list(map(tuple, rows))
    book.create_sheet("Notes").append(["note"])
    book.save("t.xlsx")
    with pytest.raises(duckdb.Error, match="several sheets have cells. Choose 'Sheet' or 'Notes'"):
        lake.execute("CALL db_write('t.xlsx', 't')")
    assert lake.execute("FROM compare_tables('t', 't.xlsx', file_options := {sheet: 'sheet'})").fetchall() == []
    Path("cut.xlsx").write_bytes(Path("t.xlsx").read_bytes()[:900])
    with pytest.raises(duckdb.Error, match="damaged"):
        lake.execute("CALL db_write('cut.xlsx', 't')")


def test_a_table_away_from_the_corner(lake):
    rows, _ = load(lake, [[], [None, None, "id", "site"], [None, None, None, "a"], [None, None, 2]])
    assert rows == [(None, "a"), (2, None)]


@pytest.mark.parametrize(
    ("typed", "mark", "value"),
    [("1,005", ",", 1.005), ("1,005", ".", 1005), ("2,5", ",", 2.5), ("1.234,5", ",", 1234.5), ("1\xa0005", ",", 1005)],
)
def test_a_number_typed_as_text_waits_for_its_mark_and_leaves_real_ones_alone(lake, typed, mark, value):
    sheet = [["id", "dose"], [1, typed], [2, 7.125]]
    rows, notes = load(lake, sheet)
    assert rows == [(1, typed), (2, "7.125")]
    assert "decimal_mark" in notes
    lake.execute("CREATE OR REPLACE TABLE t (id INT, dose DOUBLE)")
    with pytest.raises(duckdb.Error, match="decimal_mark"):
        load(lake, sheet)
    assert load(lake, sheet, f", file_options := {{decimal_mark: '{mark}'}}")[0] == [(1, value), (2, 7.125)]


def test_a_point_is_in_doubt_beside_decimal_commas(lake):
    sheet = [["weight", "dose"], ["61,75", "1.005"], [63, "2.005"]]
    with pytest.raises(duckdb.Error, match=r'"dose" cannot be read as numbers.*decimal_mark'):
        load(lake, sheet)
    assert load(lake, sheet, ", file_options := {decimal_mark: ','}")[0] == [(61.75, 1005), (63, 2005)]


def test_numbers_that_show_their_point_need_no_option(lake):
    assert load(lake, [["a", "b"], [1.005, "1,234.5"], [2.125, 7.125]])[0] == [(1.005, 1234.5), (2.125, 7.125)]
