//! A sheet's cells as text.

use std::io::BufReader;

use calamine::{DataRef, ExcelDateTime, Xlsx};

use crate::formats::csv::REAL;
use crate::host::{Error, File, Result};

pub type Book = Xlsx<BufReader<File>>;
/// A row and a column, from 0.
type Place = (u32, u32);

/// Excel's own limits.
const LAST_CELL: Place = (1_048_575, 16_383);
const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;

pub struct Extent {
    pub left: u32,
    pub right: u32,
    /// The first formula that was never worked out, as a script leaves it.
    pub unsaved: Option<Place>,
}

pub fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("it is damaged, or no .xlsx file: {error}"))
}

/// None if the sheet is empty.
pub fn survey(book: &mut Book, sheet: &str) -> Result<Option<Extent>> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let (mut left, mut right, mut unsaved) = (u32::MAX, 0, None);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
        if cell.pos.0 > LAST_CELL.0 || cell.pos.1 > LAST_CELL.1 {
            return Err(unreadable("a cell lies outside the sheet"));
        }
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            unsaved = unsaved.or(Some(cell.pos));
        } else if text(&cell.value, "").is_empty() {
            continue;
        }
        (left, right) = (left.min(cell.pos.1), right.max(cell.pos.1));
    }
    Ok((left <= right).then_some(Extent { left, right, unsaved }))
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
            format!("{}{REAL}", date_or_time(moment))
        }
        DataRef::DateTime(moment) => format!("{}{REAL}", moment.as_f64()),
        DataRef::Float(number) => format!("{number}{REAL}"),
        DataRef::DateTimeIso(moment) => format!("{moment}{REAL}"),
        _ => calamine::Data::from(value.clone()).to_string(),
    }
}

fn date_or_time(moment: &ExcelDateTime) -> String {
    let (days, (year, month, day, hour, minute, second, milli)) = (moment.as_f64(), moment.to_ymd_hms_milli());
    let (date, fraction) =
        (format!("{year:04}-{month:02}-{day:02}"), if milli > 0 { format!(".{milli:03}") } else { String::new() });
    let clock = |hour: u32| format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    match () {
        _ if moment.is_duration() || days < 1.0 => clock((days * 24.0 + 1e-7) as u32),
        _ if days.fract() == 0.0 => date,
        _ => format!("{date} {}", clock(hour.into())),
    }
}
