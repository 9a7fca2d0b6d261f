//! What the three writers share: their limits, and a file as a head, rows and a tail that need no seeking.

use super::missing::missing_numbers;
use super::time::Clock;
use super::variable::Kind;
use crate::host::{Error, Result, Value};
use crate::sql::codebook::{Codebook, tag_in};

/// A column to write.
pub struct Column {
    pub name: String,
    pub label: String,
    pub kind: Kind,
    /// The bytes of the longest text, and at least 1.
    pub width: usize,
    /// As much of it as the format holds.
    pub codebook: Codebook,
}

impl Column {
    /// Whether its values follow the rows, as Stata's long strings do.
    pub fn is_long(&self) -> bool {
        self.codebook.data_type.is_some()
    }
}

pub struct Table {
    /// The file's name without its extension.
    pub name: String,
    pub label: String,
    pub columns: Vec<Column>,
    pub rows: u64,
    /// How many long strings are not empty, and their bytes.
    pub long_strings: (u64, u64),
    pub time: chrono::DateTime<chrono::Utc>,
}

#[derive(Clone, Copy)]
pub enum Limit {
    Bytes(usize),
    Characters(usize),
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bytes(count) => write!(f, "{count} bytes"),
            Self::Characters(count) => write!(f, "{count} characters"),
        }
    }
}

/// How text that is too long for a row is written. A place is a column's number and a row's, both from 1.
pub struct LongStrings {
    pub reference: fn(&str, (usize, u64), &mut Vec<u8>),
    /// Between the rows and the strings.
    pub start: &'static [u8],
    pub string: fn(&str, (usize, u64), &mut Vec<u8>),
}

type Tagged = fn(Kind, u8, &mut Vec<u8>) -> bool;

pub struct Writer {
    pub clock: Clock,
    pub max_columns: usize,
    pub max_text_bytes: usize,
    pub label_limit: Limit,
    pub table_label_limit: Limit,
    /// Whether text is padded with spaces, so that its own last spaces are lost.
    pub pads_with_spaces: bool,
    /// Whether the file is padded with spaces too, so that a last row of blanks is lost.
    pub pads_file: bool,
    pub is_name: fn(&str) -> bool,
    /// Whether a column of this kind and width gets this format when it has none.
    pub is_plain: fn(&str, Kind, usize) -> bool,
    pub name_rule: &'static str,
    pub head: fn(&Table) -> Result<Vec<u8>>,
    /// Appends a number or a missing value, and returns false for one that the format cannot hold.
    pub number: fn(Kind, Option<f64>, &mut Vec<u8>) -> bool,
    /// The same for a tagged missing value, if it has those.
    pub tagged: Option<Tagged>,
    pub text: fn(&str, usize, &mut Vec<u8>),
    pub long_strings: Option<LongStrings>,
    /// Takes the number of bytes written so far.
    pub tail: fn(&Table, u64) -> Vec<u8>,
}

impl Writer {
    /// As much of a label as the format gives back.
    pub fn fit<'a>(&self, label: &'a str, limit: Limit) -> &'a str {
        let label = label.split('\0').next().unwrap_or_default();
        let end = match limit {
            Limit::Bytes(count) => label.floor_char_boundary(count),
            Limit::Characters(count) => label.char_indices().nth(count).map_or(label.len(), |(at, _)| at),
        };
        if self.pads_with_spaces { label[..end].trim_end_matches(' ') } else { &label[..end] }
    }

    /// The names and labels must fit already.
    pub fn head(&self, table: &Table) -> Result<Vec<u8>> {
        (self.head)(table)
    }

    /// What follows the rows of a table that has no long strings.
    pub fn end(&self, table: &Table, written: u64) -> Vec<u8> {
        [self.long_strings.as_ref().map_or(&[][..], |long| long.start), &(self.tail)(table, written)].concat()
    }

    /// Appends the `nth` row. Times come as [`Value::Int`], and other numbers as [`Value::Double`].
    pub fn row(&self, table: &Table, nth: u64, cells: &[Value], out: &mut Vec<u8>) -> Result<()> {
        for (at, (column, cell)) in table.columns.iter().zip(cells).enumerate() {
            self.cell(column, cell, (at + 1, nth), out)
                .map_err(|error| error.during(format!("column \"{}\"", column.name)))?;
        }
        Ok(())
    }

    fn cell(&self, column: &Column, cell: &Value, place: (usize, u64), out: &mut Vec<u8>) -> Result<()> {
        let number = match (column.kind, cell) {
            (Kind::Text, Value::Text(text)) => {
                if text.len() > column.width {
                    bail!("the query gave other rows when it ran again. Store its result in a table, and export that");
                } else if text.contains('\0') {
                    bail!("a value has a NUL character, which this format cannot hold. Export to Parquet");
                } else if self.pads_with_spaces && text.ends_with(' ') {
                    bail!("the value '{text}' ends in a space, which this format would drop. Use rtrim(), or Parquet");
                }
                match self.long_strings.as_ref().filter(|_| column.is_long()) {
                    Some(long) => (long.reference)(text, place, out),
                    None => (self.text)(text, column.width, out),
                }
                return Ok(());
            }
            (Kind::Text, _) => return self.cell(column, &"".into(), place, out),
            // A missing code that was split off.
            (kind, Value::Text(code)) => match tag_in(code) {
                Some(letter) if self.tagged.is_some_and(|tagged| tagged(kind, letter, out)) => return Ok(()),
                Some(_) => None,
                None => Some(
                    code.parse()
                        .map_err(|_| Error::new(format!("its missing code '{code}' is no number and no tag")))?,
                ),
            },
            (Kind::Temporal(moment, clock), Value::Int(value)) => match clock.write(moment, *value) {
                Some(number) if missing_numbers(&column.codebook).iter().any(|codes| codes.contains(&number)) => {
                    bail!(
                        "a value is stored as {number}, which is one of its missing codes. Change those with set_codebook"
                    )
                }
                Some(number) => Some(number),
                None => bail!(
                    "a value is infinite, too far off or too precise for this format. Round it with \
                     date_trunc('millisecond', ...), or export to Parquet"
                ),
            },
            (_, Value::Double(number)) => Some(*number),
            _ => None,
        };
        if number.is_some_and(|number| !number.is_finite()) || !(self.number)(column.kind, number, out) {
            bail!("this format cannot hold the number {:?}. Make it NULL, or export to Parquet", number.unwrap_or(0.0));
        }
        Ok(())
    }
}
