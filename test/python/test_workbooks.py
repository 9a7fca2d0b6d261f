"""Workbooks, as openpyxl writes them."""

import datetime as dt
import re
import zipfile
from pathlib import Path

import duckdb
import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

COMMA = ", file_options := {decimal_mark: ','}"
pytestmark = pytest.mark.usefixtures("in_a_folder")


def load(lake, rows, options="", number_format=None, epoch=CALENDAR_WINDOWS_1900):
    """Gives the table that a sheet makes, and the notes."""
    book = openpyxl.Workbook()
    book.epoch = epoch
    for row in rows:
        book.active.append(row)
    if number_format:
        book.active["A2"].number_format = number_format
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


@pytest.mark.parametrize("real", [7.125, 2.5])
@pytest.mark.parametrize(("mark", "value"), [(",", 1.005), (".", 1005)])
def test_a_real_number_says_nothing_of_the_marks_in_text(lake, real, mark, value):
    sheet = [["id", "dose"], [1, "1,005"], [2, real]]
    rows, notes = load(lake, sheet)
    assert rows == [(1, "1,005"), (2, str(real))]
    assert "such as 1,005, add file_options := {decimal_mark" in notes
    lake.execute("CREATE OR REPLACE TABLE t (id INT, dose DOUBLE)")
    with pytest.raises(duckdb.Error, match="decimal_mark"):
        load(lake, sheet)
    assert load(lake, sheet, f", file_options := {{decimal_mark: '{mark}'}}")[0] == [(1, value), (2, real)]


@pytest.mark.parametrize("typed", ["1.234,5", "1\xa0234,5", "1,234.5"])
def test_text_that_shows_its_marks_leaves_real_numbers_alone(lake, typed):
    rows, notes = load(lake, [["a", "b"], [1.005, typed], [2.125, 7.125]])
    assert rows == [(1.005, 1234.5), (2.125, 7.125)]
    assert '"a"' not in notes


def test_a_decimal_comma_is_for_text_alone(lake):
    sheet = [["code", "dose", "weight"], [1.1, "2,5", -99.9], ["1.1a", 3.125, 0.5]]
    rows, _ = load(lake, sheet, ", file_options := {decimal_mark: ',', null_text: '-99.9'}")
    assert rows == [("1.1", 2.5, None), ("1.1a", 3.125, 0.5)]
    with pytest.raises(duckdb.Error, match=r"holds '2\.5'"):
        load(lake, [sheet[0], ["a", 1.5, 1], ["b", "2.5", 1], ["c", "3,5", 1]], COMMA)


def test_a_point_is_in_doubt_beside_decimal_commas_and_in_whole_numbers(lake):
    sheet = [["weight", "dose"], ["61,75", "1.005"], [63, "2.005"]]
    with pytest.raises(duckdb.Error, match=r'"dose" cannot be read as numbers.*decimal_mark'):
        load(lake, sheet)
    assert load(lake, sheet, COMMA)[0] == [(61.75, 1005), (63, 2005)]
    lake.execute("CREATE OR REPLACE TABLE t (id INT, dose INT)")
    Path("t.csv").write_text("id;dose\n1;25.000\n2;750\n")
    with pytest.raises(duckdb.Error, match="decimal_mark"):
        lake.execute("CALL db_write('t.csv', 't', mode := 'append')")
    with pytest.raises(duckdb.Error, match="decimal_mark"):
        load(lake, [["id", "dose"], [1, "25.000"], [2, 750]])
    assert load(lake, [["id", "dose"], [1, "25.000"], [2, 750]], COMMA)[0] == [(1, 25000), (2, 750)]


def test_real_dates_beside_typed_ones(lake):
    february = [(dt.date(2024, 2, 1),), (dt.date(2024, 2, 13),)]
    assert load(lake, [["seen"], february[0], ["13/02/2024"]])[0] == february
    with pytest.raises(duckdb.Error, match="such as 03/02/2024, and none shows"):
        load(lake, [["seen"], february[1], ["03/02/2024"]])


@pytest.mark.parametrize(
    ("number", "number_format"), [(12.5, "0.0 mg"), (12.5, "$#,##0.00 USD"), (20240131, "yyyy-mm-dd"), (0.125, "0%")]
)
def test_a_number_that_is_no_date_stays_a_number(lake, number, number_format):
    assert load(lake, [["v"], [number]], number_format=number_format)[0] == [(number,)]


@pytest.mark.parametrize(
    ("days", "number_format", "epoch", "text"),
    [
        (1, "h:mm", CALENDAR_WINDOWS_1900, "24:00:00"),
        (1.0625, '[Red]h:mm "daily"', CALENDAR_MAC_1904, "25:30:00"),
        (11 / 24 - 0.00045 / 86400, "h:mm:ss", CALENDAR_WINDOWS_1900, "11:00:00"),
        (1 - 0.0001 / 86400, "h:mm:ss", CALENDAR_WINDOWS_1900, "24:00:00"),
        (45356.5, "h:mm", CALENDAR_WINDOWS_1900, "2024-03-05 12:00:00"),
        (45357 - 0.0001 / 86400, "yyyy-mm-dd h:mm", CALENDAR_WINDOWS_1900, "2024-03-06 00:00:00"),
        (1, "yyyy-mm-dd", CALENDAR_WINDOWS_1900, "1900-01-01"),
        (0, "yyyy-mm-dd", CALENDAR_MAC_1904, "1904-01-01"),
        (0.5, "DD.MM.YYYY hh:mm", CALENDAR_MAC_1904, "1904-01-01 12:00:00"),
        (0.5, "h:mm", CALENDAR_MAC_1904, "12:00:00"),
    ],
)
def test_the_format_tells_a_time_from_a_date(lake, days, number_format, epoch, text):
    assert load(lake, [["v"], [days]], ", col_types := {v: 'VARCHAR'}", number_format, epoch)[0] == [(text,)]


def test_a_number_that_may_have_lost_digits_is_named(lake):
    assert load(lake, [["id"], [2**53 - 1]]) == ([(2**53 - 1,)], "")
    assert "row 3, column 1 of t.xlsx is too long to be exact" in load(lake, [["id"], [1], [2**53 + 1]])[1]


def with_saved_values(lake):
    """Loads t.xlsx as if each formula had given 2, or in C2 an empty text. Returns the notes."""
    with zipfile.ZipFile("t.xlsx") as book, zipfile.ZipFile("saved.xlsx", "w") as saved:
        for name in book.namelist():
            part = re.sub(r'(?<!"")</f><v ?(/>|></v>)', "</f><v>2</v>", book.read(name).decode())
            saved.writestr(name, part.replace('<c r="C2">', '<c r="C2" t="str">'))
    return " ".join(lake.execute("SELECT notes FROM db_write('saved.xlsx', 't')").fetchone()[0])


def test_a_formula_is_its_saved_value_and_needs_one(lake):
    with pytest.raises(duckdb.Error, match="the formula in row 2, column 2 has no saved value"):
        load(lake, [["id", "sum", "note"], [1, "=1+1", '=""']])
    assert with_saved_values(lake) == ""
    assert lake.execute("FROM t").fetchall() == [(1, 2, None)]


@pytest.mark.parametrize(("above", "is_named"), [(1, True), ("=1+1", False)])
def test_a_row_of_totals_is_named(lake, above, is_named):
    with pytest.raises(duckdb.Error, match="no saved value"):
        load(lake, [["site", "n"], ["a", above], ["b", above], ["Total", "=SUM(B2:B3)"]])
    assert ("row 4, column 2 of saved.xlsx" in with_saved_values(lake)) == is_named
