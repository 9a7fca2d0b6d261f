//! Files as people save them: the same table as from the clean file, or an error that names the cause.

use super::ALL;
use super::data::Data;
use super::format::{Format, alternatives};
use super::options::FileOptions;
use super::reading::Reading;
use super::stat::text::encoding_labelled;
use super::survey;
use super::text::decode;
use crate::host::{Connection, Error, Result};
use crate::sql::literal;

const DECODED_ROWS: &str = "temp.main.lakeledger_decoded";

/// A file's name in lower case, without its folder or any `.gz`.
fn file_name(path: &str) -> String {
    // A URL may end in a query string.
    let path = if path.starts_with("http") { path.split('?').next().unwrap_or(path) } else { path };
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase().trim_end_matches(".gz").to_owned()
}

/// The format that a path's ending names, before any `.gz`.
pub fn format_of(path: &str) -> Option<&'static dyn Format> {
    let name = file_name(path);
    let ending = name.rsplit_once('.')?.1;
    ALL.iter().copied().find(|format| format.answers_to(ending))
}

/// A file's name in lower case, without its folder or its ending.
pub fn stem(path: &str) -> String {
    let name = file_name(path);
    name.rsplit_once('.').map_or(&*name, |(stem, _)| stem).to_owned()
}

/// Every ending that a load knows, for a message.
pub fn endings() -> String {
    alternatives(ALL.iter().flat_map(|format| format.extensions()).map(|ending| format!(".{ending}")))
}

pub fn open(given: &Reading, format: &dyn Format, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
    let named = given.options.encoding.as_deref().and_then(encoding_labelled);
    let is_text = format.habits().is_text && (!format.habits().is_utf8 || named.is_some());
    let decode = |path: &String| match is_text {
        true => decode::as_utf8(given.db, path, named).map_err(|error| error.during(path)),
        false => Ok(None),
    };
    let copies = paths.iter().map(decode).collect::<Result<Vec<_>>>()?;
    // DuckDB's `encodings` extension has some that `encoding_rs` lacks.
    let encoding = given.options.encoding.clone().filter(|_| named.is_none() && copies.iter().all(Option::is_none));
    let reading = Reading { options: &FileOptions { encoding, ..given.options.clone() }, ..*given };
    if copies.iter().all(Option::is_none) {
        return rows(&reading, format, paths, notes);
    }
    let read: Vec<String> = (copies.iter().zip(paths))
        .map(|(copy, path)| copy.as_ref().map_or_else(|| path.clone(), |copy| copy.0.display().to_string()))
        .collect();
    let as_named =
        |text: &str| read.iter().zip(paths).fold(text.to_owned(), |text, (copy, own)| text.replace(copy, own));
    // The copies go when this returns.
    let data = rows(&reading, format, &read, notes).and_then(|data| data.staged(given.db, DECODED_ROWS));
    notes.iter_mut().for_each(|note| *note = as_named(note));
    data.map_err(|error| Error::of_kind(error.kind, as_named(error.message())))
}

fn rows(reading: &Reading, format: &dyn Format, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
    if paths.len() > 1 {
        survey::note_gaps(reading.db, format, paths, notes)?;
    }
    format.rows(reading, paths, notes)
}

/// The files that a path or a glob matches, which are all of one format.
pub fn find(db: &Connection, pattern: &str) -> Result<Option<(&'static dyn Format, Vec<String>)>> {
    let paths = matching_files(db, pattern)?;
    let Some(first) = paths.first() else { return Ok(None) };
    let Some(format) = format_of(first) else {
        bail!("{first} does not end in {}. Rename it, or read it in a query", endings())
    };
    // `read_labelled` reads any mix of the formats that have a decoder.
    let goes_with =
        |other: &'static dyn Format| other == format || (other.decoder().is_some() && format.decoder().is_some());
    if let Some(other) = paths.iter().find(|path| !format_of(path).is_some_and(goes_with)) {
        bail!("{pattern} matches files of different formats, {first} and {other}. Narrow it, as in *.csv");
    }
    Ok(Some((format, paths)))
}

/// The files that a path or a glob names, in order.
pub fn matching_files(db: &Connection, pattern: &str) -> Result<Vec<String>> {
    let rows = db.query(&format!("SELECT file FROM system.main.glob({}) ORDER BY file ASC", literal(pattern)))?;
    rows.iter().map(|row| row.get(0)).collect()
}
