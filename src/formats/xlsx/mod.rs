//! Excel workbooks. A sheet is copied to a CSV file, so that titles, blank rows and types follow the same rules.
//!
//! DuckDB's `excel` extension takes a column's type from one row, and gives a date in any other as a bare number.

use std::io::{BufReader, BufWriter, Write};

use calamine::{DataRef, Reader, SheetVisible, Xlsx};

use super::copies::from_copies;
use super::csv;
use super::data::Data;
use super::format::{Format, Glance, Habits, alternatives};
use super::options::FileOptions;
use super::output::Scratch;
use super::reading::Reading;
use super::text::decode::scratch_file;
use crate::host::{Error, File, Result};
use crate::sql::{literal, same_name};

pub const FORMAT: &dyn Format = &Workbook;

/// Excel's own limits.
const LAST_CELL: (u32, u32) = (1_048_575, 16_383);

struct Workbook;

impl Format for Workbook {
    fn extensions(&self) -> &'static [&'static str] {
        &["xlsx"]
    }

    fn habits(&self) -> Habits {
        Habits { is_text: true, is_utf8: true, blank_is_null: true, ..Habits::default() }
    }

    fn rows(&self, reading: &Reading, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
        let copies = paths.iter().map(|path| as_csv(reading, path).map(Some).map_err(|error| error.during(path)));
        let options = FileOptions { separator: Some(','), ..reading.options.clone() };
        let read = |copies: &[String], notes: &mut Vec<String>| {
            csv::open(&Reading { options: &options, ..*reading }, copies, notes, true)
        };
        from_copies(reading.db, &copies.collect::<Result<Vec<_>>>()?, paths, notes, read)
    }

    fn glance(&self, _: &str) -> Option<Glance> {
        None
    }
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("it is damaged, or no .xlsx file: {error}"))
}

fn as_csv(reading: &Reading, path: &str) -> Result<Scratch> {
    let mut book = Xlsx::new(BufReader::new(File::open(reading.db, path)?)).map_err(unreadable)?;
    let is_meant = |sheet: &&calamine::Sheet| match &reading.options.sheet {
        Some(name) => same_name(name, &sheet.name),
        None => sheet.visible == SheetVisible::Visible,
    };
    let (mut filled, mark) = (Vec::new(), reading.options.decimal_mark.unwrap_or('.'));
    for name in Vec::from_iter(book.sheets_metadata().iter().filter(is_meant).map(|sheet| sheet.name.clone())) {
        let (mut left, mut right) = (u32::MAX, 0);
        each_cell(&mut book, &name, mark, |(_, column), _| {
            (left, right) = (left.min(column), right.max(column));
            Ok(())
        })?;
        filled.extend((left <= right).then_some((name, left, right)));
    }
    let [(sheet, left, right)] = &filled[..] else {
        let names = alternatives(book.sheet_names().iter().map(|name| literal(name)));
        let cause = if filled.is_empty() { "no such sheet has any cells" } else { "several sheets have cells" };
        bail!("{cause}. Choose {names} with file_options := {{sheet: ...}}")
    };
    let (copy, file) = scratch_file(reading.db)?;
    let (mut out, mut at) = (BufWriter::new(file), (0, *left));
    let mut move_to = |out: &mut BufWriter<_>, (row, column): (u32, u32)| {
        if (row, column) < at {
            return Err(unreadable("its cells are out of order"));
        }
        if row > at.0 {
            write!(out, "{}{}", ",".repeat((right - at.1) as usize), "\n".repeat((row - at.0) as usize))?;
            at = (row, *left);
        }
        let gap = column - std::mem::replace(&mut at.1, column);
        Ok(out.write_all(",".repeat(gap as usize).as_bytes())?)
    };
    let mut last_row = 0;
    each_cell(&mut book, sheet, mark, |place, text| {
        last_row = place.0;
        move_to(&mut out, place).and_then(|()| Ok(write!(out, "\"{}\"", text.replace('"', "\"\""))?))
    })?;
    move_to(&mut out, (last_row + 1, *left))?;
    out.flush().map(|()| copy).map_err(Error::from)
}

/// Calls `take` with the row, the column and the text of each cell that has any.
fn each_cell(
    book: &mut Xlsx<BufReader<File>>,
    sheet: &str,
    decimal_mark: char,
    mut take: impl FnMut((u32, u32), String) -> Result<()>,
) -> Result<()> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        let (place, text) = (cell.get_position(), text(cell.get_value(), decimal_mark));
        if place.0 > LAST_CELL.0 || place.1 > LAST_CELL.1 {
            return Err(unreadable("a cell lies outside the sheet"));
        }
        if !text.is_empty() {
            take(place, text)?;
        }
    }
    Ok(())
}

fn text(value: &DataRef, decimal_mark: char) -> String {
    let number = |number: f64| number.to_string().replace('.', &decimal_mark.to_string());
    if let DataRef::Float(value) = value {
        return number(*value);
    }
    let DataRef::DateTime(moment) = value else { return calamine::Data::from(value.clone()).to_string() };
    let (days, (year, month, day, hour, minute, second, milli)) = (moment.as_f64(), moment.to_ymd_hms_milli());
    let (date, fraction) =
        (format!("{year:04}-{month:02}-{day:02}"), if milli > 0 { format!(".{milli:03}") } else { String::new() });
    let clock = |hour: u32| format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match () {
        _ if days < 0.0 => number(days),
        _ if moment.is_duration() || days < 1.0 => clock((days * 24.0 + 1e-7) as u32),
        _ if days.fract() == 0.0 => date,
        _ => format!("{date} {}", clock(hour.into())),
    }
}
