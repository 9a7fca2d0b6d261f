//! Files that must be converted before DuckDB can read them.

use super::data::Data;
use super::output::Scratch;
use crate::host::{Connection, Error, Result};

const DECODED_ROWS: &str = "temp.main.lakeledger_decoded";

/// Reads each file's copy in its place, if it has one. Messages name the file itself.
pub fn from_copies(
    db: &Connection,
    copies: &[Option<Scratch>],
    paths: &[String],
    notes: &mut Vec<String>,
    rows: impl Fn(&[String], &mut Vec<String>) -> Result<Data>,
) -> Result<Data> {
    let read: Vec<String> = (copies.iter().zip(paths))
        .map(|(copy, path)| copy.as_ref().map_or_else(|| path.clone(), |copy| copy.0.display().to_string()))
        .collect();
    let as_named =
        |text: &str| read.iter().zip(paths).fold(text.to_owned(), |text, (copy, own)| text.replace(copy, own));
    // The copies go when this returns.
    let data = rows(&read, notes).and_then(|data| data.staged(db, DECODED_ROWS));
    notes.iter_mut().for_each(|note| *note = as_named(note));
    data.map_err(|error| Error::of_kind(error.kind, as_named(error.message())))
}
