//! Excel workbooks. A sheet is copied to a CSV file, so that titles, blank rows and types follow the same rules.
//!
//! DuckDB's `excel` extension takes a column's type from one row, and gives a date in any other as a bare number.

mod cells;

use std::io::{BufReader, BufWriter, Write};

use calamine::{Reader, SheetVisible};

use self::cells::{Book, Extent, Place, each_cell, survey, unreadable};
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

struct Workbook;

impl Format for Workbook {
    fn extensions(&self) -> &'static [&'static str] {
        &["xlsx"]
    }

    fn habits(&self) -> Habits {
        Habits { is_text: true, is_utf8: true, blank_is_null: true, ..Habits::default() }
    }

    fn rows(&self, reading: &Reading, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
        let copy = |path: &String| as_csv(reading, path, notes).map(Some).map_err(|error| error.during(path));
        let copies = paths.iter().map(copy).collect::<Result<Vec<_>>>()?;
        let options = FileOptions { separator: Some(','), ..reading.options.clone() };
        let read = |copies: &[String], notes: &mut Vec<String>| {
            csv::open(&Reading { options: &options, ..*reading }, copies, notes, true)
        };
        from_copies(reading.db, &copies, paths, notes, read)
    }

    fn glance(&self, _: &str) -> Option<Glance> {
        None
    }
}

fn in_words((row, column): Place) -> String {
    format!("row {}, column {}", row + 1, column + 1)
}

fn as_csv(reading: &Reading, path: &str, notes: &mut Vec<String>) -> Result<Scratch> {
    let mut book = Book::new(BufReader::new(File::open(reading.db, path)?)).map_err(unreadable)?;
    let is_meant = |sheet: &&calamine::Sheet| match &reading.options.sheet {
        Some(name) => same_name(name, &sheet.name),
        None => sheet.visible == SheetVisible::Visible,
    };
    let mut filled = Vec::new();
    for name in Vec::from_iter(book.sheets_metadata().iter().filter(is_meant).map(|sheet| sheet.name.clone())) {
        filled.extend(survey(&mut book, &name)?.map(|extent| (name, extent)));
    }
    let [(sheet, Extent { left, right, unsaved, inexact, total })] = &filled[..] else {
        let names = alternatives(book.sheet_names().iter().map(|name| literal(name)));
        let cause = if filled.is_empty() { "no such sheet has any cells" } else { "several sheets have cells" };
        bail!("{cause}. Choose {names} with file_options := {{sheet: ...}}")
    };
    if let Some(place) = unsaved.map(in_words) {
        bail!("the formula in {place} has no saved value. Open and save the file in a spreadsheet");
    }
    notes.extend(inexact.map(in_words).map(|place| {
        format!("the number in {place} of {path} is too long to be exact in a workbook. Store an identifier as text")
    }));
    notes.extend(total.map(in_words).map(|place| {
        format!(
            "{place} of {path} has its column's only formula, and was read as data. If that row is a total, delete it"
        )
    }));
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
    each_cell(&mut book, sheet, |place, text| {
        last_row = place.0;
        move_to(&mut out, place).and_then(|()| Ok(write!(out, "\"{}\"", text.replace('"', "\"\""))?))
    })?;
    move_to(&mut out, (last_row + 1, *left))?;
    out.flush().map(|()| copy).map_err(Error::from)
}
