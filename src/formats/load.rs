//! Files as people save them: the same table as from the clean file, or an error that names the cause.

use std::sync::Arc;

use super::copies::from_copies;
use super::data::Data;
use super::format::{Format, alternatives};
use super::options::FileOptions;
use super::package::open_source;
use super::path::file_name;
use super::reading::Reading;
use super::stat::text::encoding_labelled;
use super::survey;
use super::text::decode;
use super::{ALL, dataset_json, json};
use crate::host::{Connection, Result};
use crate::sql::literal;

/// The format that a path's ending names, before any `.gz`.
pub fn format_of(path: &str) -> Option<&'static dyn Format> {
    let name = file_name(path);
    let ending = name.rsplit_once('.')?.1;
    ALL.iter().copied().find(|format| format.answers_to(ending))
}

/// The same for a file that exists. Only its content tells Dataset-JSON from other JSON.
pub fn format_in(db: &Arc<Connection>, path: &str) -> Option<&'static dyn Format> {
    let is_dataset = |format| format == json::FORMAT && dataset_json::is_dataset(&|| open_source(db, path));
    format_of(path).map(|format| if is_dataset(format) { dataset_json::FORMAT } else { format })
}

/// Every ending that a load knows, for a message.
pub fn endings() -> String {
    alternatives(ALL.iter().flat_map(|format| format.extensions()).map(|ending| format!(".{ending}")))
}

pub fn open(given: &Reading, format: &dyn Format, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
    if format.decoder().is_some() {
        return rows(given, format, paths, notes);
    }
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
    from_copies(given.db, &copies, paths, notes, |copies, notes| rows(&reading, format, copies, notes))
}

fn rows(reading: &Reading, format: &dyn Format, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
    // A glance would not read them with their options.
    if paths.len() > 1
        && (format.decoder().is_none() || reading.options.encoding.is_none() && reading.options.as_numbers.is_empty())
    {
        survey::note_gaps(reading.db, format, paths, notes)?;
    }
    format.rows(reading, paths, notes)
}

/// The files that a path or a glob matches, which are all of one format.
pub fn find(db: &Arc<Connection>, pattern: &str) -> Result<Option<(&'static dyn Format, Vec<String>)>> {
    let paths = matching_files(db, pattern)?;
    let Some(first) = paths.first() else { return Ok(None) };
    let Some(format) = format_in(db, first) else {
        bail!("{first} does not end in {}. Save it as one of those, or read it in a query", endings())
    };
    // `read_labelled` reads any mix of the formats that have a decoder.
    let goes_with =
        |other: &'static dyn Format| other == format || (other.decoder().is_some() && format.decoder().is_some());
    if let Some(other) = paths.iter().find(|path| !format_in(db, path).is_some_and(goes_with)) {
        bail!("{pattern} matches files of different formats, {first} and {other}. Narrow it, as in *.csv");
    }
    Ok(Some((format, paths)))
}

/// The files that a path or a glob names, in order.
pub fn matching_files(db: &Connection, pattern: &str) -> Result<Vec<String>> {
    let rows = db.query(&format!("SELECT file FROM system.main.glob({}) ORDER BY file ASC", literal(pattern)))?;
    rows.iter().map(|row| row.get(0)).collect()
}
