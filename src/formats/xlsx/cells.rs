//! A sheet's cells as text.

use std::collections::HashMap;
use std::io::BufReader;
use std::ops::Range;

use calamine::{DataRef, ExcelDateTime, Xlsx};

use crate::formats::csv::REAL;
use crate::host::{Error, File, Result};

pub type Book = Xlsx<BufReader<File>>;
/// A row and a column, from 0.
pub type Place = (u32, u32);

/// Excel's own limits.
const LAST_CELL: Place = (1_048_575, 16_383);
const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
/// Below this, a cell that shows only a time is a duration. Above, it is a moment whose date is hidden.
const LONGEST_DURATION_DAYS: f64 = 366.0;
/// Whole numbers that a BIGINT holds and a DOUBLE may have rounded.
const INEXACT: Range<f64> = (1_u64 << 53) as f64..i64::MAX as f64;

pub struct Extent {
    pub left: u32,
    pub right: u32,
    /// The first formula that was never worked out, as a script leaves it.
    pub unsaved: Option<Place>,
    /// The first number whose last digits may be lost.
    pub inexact: Option<Place>,
    /// A formula in the last row with none above it.
    pub total: Option<Place>,
}

pub fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("it is damaged, or no .xlsx file: {error}"))
}

/// None if the sheet is empty.
pub fn survey(book: &mut Book, sheet: &str) -> Result<Option<Extent>> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let (mut left, mut right, mut bottom, mut unsaved, mut inexact) = (u32::MAX, 0, 0, None, None);
    let mut first_formulas = HashMap::new();
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
        if cell.pos.0 > LAST_CELL.0 || cell.pos.1 > LAST_CELL.1 {
            return Err(unreadable("a cell lies outside the sheet"));
        }
        match cell.value {
            DataRef::Empty if cell.formula.is_some() => unsaved = unsaved.or(Some(cell.pos)),
            DataRef::Float(number) if INEXACT.contains(&number.abs()) => inexact = inexact.or(Some(cell.pos)),
            DataRef::Empty | DataRef::SharedString("") => continue,
            DataRef::String(text) if text.is_empty() => continue,
            _ => {}
        }
        if cell.formula.is_some() {
            first_formulas.entry(cell.pos.1).or_insert(cell.pos);
        }
        (left, right, bottom) = (left.min(cell.pos.1), right.max(cell.pos.1), cell.pos.0);
    }
    // Under a header and one row there is nothing to add up.
    let total = first_formulas.into_values().filter(|&(row, _)| row == bottom && row > 2).min();
    Ok((left <= right).then_some(Extent { left, right, unsaved, inexact, total }))
}

/// Calls `take` for each cell that has any text.
pub fn each_cell(book: &mut Book, sheet: &str, mut take: impl FnMut(Place, String) -> Result<()>) -> Result<()> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
        let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
        let text = text(cell.get_value(), format.map_or("", |format| &format.format_code));
        if !text.is_empty() {
            take(cell.get_position(), text)?;
        }
    }
    Ok(())
}

fn text(value: &DataRef, format: &str) -> String {
    // calamine takes the letters of a bare unit, as in `0.0 mg`, for those of a date.
    let has_digits = format.starts_with(['0', '#']) || format.contains("#0");
    match value {
        DataRef::DateTime(moment) if !has_digits && (0.0..DAYS_TO_YEAR_10000).contains(&moment.as_f64()) => {
            format!("{}{REAL}", date_or_time(moment, format))
        }
        DataRef::DateTime(moment) => format!("{}{REAL}", moment.as_f64()),
        DataRef::Float(number) => format!("{number}{REAL}"),
        DataRef::DateTimeIso(moment) => format!("{moment}{REAL}"),
        _ => calamine::Data::from(value.clone()).to_string(),
    }
}

fn date_or_time(moment: &ExcelDateTime, format: &str) -> String {
    let (days, (year, month, day, hour, minute, second, milli)) = (moment.as_f64(), moment.to_ymd_hms_milli());
    let clock = |hour: u64| match milli {
        0 => format!("{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    };
    let is_duration = match days {
        _ if moment.is_duration() => true,
        // Day 0 is a date only in a workbook that counts from 1904.
        ..1.0 => year != 1904 || !shows(format, ['y', 'd']),
        ..LONGEST_DURATION_DAYS => shows(format, ['h', 's']) && !shows(format, ['y', 'd']),
        _ => false,
    };
    match () {
        _ if is_duration => clock((days * 86_400_000.0).round() as u64 / 3_600_000),
        _ if days.fract() == 0.0 => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:04}-{month:02}-{day:02} {}", clock(hour.into())),
    }
}

/// Whether a number format has either letter outside its quotes and brackets.
fn shows(format: &str, letters: [char; 2]) -> bool {
    format.split(['"', '[', ']']).step_by(2).any(|part| part.to_ascii_lowercase().contains(letters))
}
