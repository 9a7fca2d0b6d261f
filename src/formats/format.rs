//! What a file format must do, and what it may.

use std::sync::Arc;

use super::data::Data;
use super::labels::Labels;
use super::output::Output;
use super::reading::Reading;
use super::selection::Selection;
use super::stat::{Decode, Options};
use crate::host::{Call, Connection, Result};
use crate::sql::codebook::Codebook;

pub trait Format: Sync {
    /// The first is the format's name. Messages list them all.
    fn extensions(&self) -> &'static [&'static str];

    /// Rarer spellings of its name, which no message lists.
    fn aliases(&self) -> &'static [&'static str] {
        &[]
    }

    fn name(&self) -> &'static str {
        self.extensions()[0]
    }

    /// As a sentence names it.
    fn title(&self) -> String {
        format!(".{}", self.name())
    }

    fn answers_to(&self, name: &str) -> bool {
        self.extensions().iter().chain(self.aliases()).any(|own| own.eq_ignore_ascii_case(name))
    }

    fn habits(&self) -> Habits;

    /// The rows of some files, as one table.
    fn rows(&self, reading: &Reading, paths: &[String], notes: &mut Vec<String>) -> Result<Data>;

    /// A look at one file of several, to find what it lacks. None if [`Self::rows`] notes that itself.
    fn glance(&self, path: &str) -> Option<Glance>;

    /// For a format that DuckDB cannot read. `read_labelled` gives its rows.
    fn decoder(&self) -> Option<Decode> {
        None
    }

    /// Whether a file's first 32 bytes are this format's. Asked only with [`Habits::has_labels`].
    fn begins(&self, _start: &[u8]) -> bool {
        false
    }

    /// Some notes take a pass over the rows, which is made only with `scan_rows`.
    fn labels(&self, _db: &Arc<Connection>, _path: &str, _options: Options, _scan_rows: bool) -> Result<Labels> {
        Ok(Labels::default())
    }

    fn can_write(&self) -> bool {
        false
    }

    fn write(&self, _call: &Call, _export: &Export) -> Result<Written> {
        bail!("a {} file cannot be written", self.title())
    }

    /// The labels as they would be read back, with no file written.
    fn round_trip(&self, _rows: &Selection, _labels: &Labels) -> Result<Labels> {
        bail!("a {} file cannot be written", self.title())
    }

    /// A display format as this one would write it, for a column of this type.
    fn translate(&self, format: &str, _sql_type: &str) -> Option<String> {
        Some(format.to_owned())
    }

    /// Whether a display format of its own is the one that it gives such a column unasked, which its reader leaves out.
    fn is_plain(&self, _format: &str, _sql_type: &str, _read: &Codebook) -> bool {
        false
    }

    /// As much of a column's label, or of the table's, as the format holds.
    fn fit<'a>(&self, label: &'a str, _of_table: bool) -> &'a str {
        label
    }
}

impl PartialEq for dyn Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

/// A file that is to be written.
pub struct Export<'a> {
    pub rows: &'a Selection,
    pub labels: &'a Labels,
    pub output: &'a Output<'a>,
    /// What it gives as the time of its making.
    pub time: chrono::DateTime<chrono::Utc>,
}

pub struct Written {
    pub rows: i64,
    /// What the format could not hold.
    pub notes: Vec<String>,
}

/// What a load must allow for.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub has_labels: bool,
    /// Its values have no types of their own, and `file_options` guide their reading.
    pub is_text: bool,
    /// It is UTF-8 by definition, so only an encoding that the user names is converted.
    pub is_utf8: bool,
    /// Reading it twice is cheap.
    pub is_stored: bool,
    /// It cannot tell `''` from NULL.
    pub blank_is_null: bool,
    /// It loses the spaces at the end of a text.
    pub pads_text: bool,
    /// It has the missing values `.A` to `.Z`.
    pub tags_missing: bool,
}

pub struct Glance {
    /// A table function's call, with a row for each of the file's.
    pub scan: String,
    /// Whether its columns are the file's too.
    pub has_columns: bool,
}

/// `a, b or c`.
pub fn alternatives(words: impl Iterator<Item = String>) -> String {
    let mut words: Vec<String> = words.collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}
