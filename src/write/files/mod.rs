//! Files as people save them: the same table as from the clean file, or an error that names the cause.

mod column;
mod csv;
mod decode;
mod forms;
mod head;
mod json;
mod reader;
mod survey;

use std::sync::Arc;

pub use csv::explain;

use super::source::Data;
use super::types::Type;
use crate::host::{Connection, Error, FromValue, Result, Value};
use crate::input::matching_files;
use crate::labels;
use crate::sql::{join, literal, same_name};

/// Far above any title block, and a bound on the lines that are held.
const MAX_HEADER_LINE: i64 = 10_000;

const DECODED_ROWS: &str = "temp.main.lakeledger_decoded";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Json,
    Parquet,
    Labelled,
}

impl Format {
    pub const ENDINGS: &str =
        ".csv, .tsv, .txt, .json, .jsonl, .ndjson, .parquet, .xpt, .sas7bdat, .sav, .zsav or .dta";

    pub fn of(path: &str) -> Option<Self> {
        // A URL may end in a query string.
        let path = if path.starts_with("http") { path.split('?').next()? } else { path }.to_ascii_lowercase();
        Some(match path.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "csv" | "tsv" | "tab" | "txt" => Self::Csv,
            "json" | "jsonl" | "ndjson" => Self::Json,
            ending => match labels::Format::named(ending)? {
                labels::Format::Parquet => Self::Parquet,
                labels::Format::Statistical(_) => Self::Labelled,
            },
        })
    }
}

/// Answers to what a text file leaves open.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileOptions {
    encoding: Option<String>,
    separator: Option<char>,
    header_line: Option<usize>,
    decimal_mark: Option<char>,
    day_first: Option<bool>,
    null_text: Vec<String>,
    all_text: bool,
    null_padding: bool,
}

impl FromValue for FileOptions {
    fn from_value(value: &Value) -> Result<Self> {
        let Value::Pairs(pairs) = value else {
            bail!("expected a struct such as {{encoding: 'latin-1'}}, not {}", value.kind())
        };
        let mut options = Self::default();
        for (name, value) in pairs.iter().filter(|(_, value)| *value != Value::Null) {
            let name = String::from_value(name)?;
            options.set(&name, value).map_err(|error| error.during(name))?;
        }
        Ok(options)
    }
}

impl FileOptions {
    fn without_null_text(&self, text: &str) -> String {
        match join(self.null_text.iter().map(|null| literal(null)), ", ") {
            nulls if nulls.is_empty() => text.to_owned(),
            nulls => format!("CASE WHEN {text} NOT IN ({nulls}) THEN {text} END"),
        }
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let text = || String::from_value(value);
        match name.to_ascii_lowercase().as_str() {
            "encoding" => self.encoding = Some(text()?.to_ascii_lowercase()),
            "separator" => match text()?.replace("\\t", "\t").parse() {
                Ok(separator) if !"\"\r\n".contains(separator) => self.separator = Some(separator),
                _ => bail!("expected one character, such as ';' or '\\t'"),
            },
            "header_line" => match i64::from_value(value)? {
                line @ 1..=MAX_HEADER_LINE => self.header_line = Some(line as usize),
                _ => bail!("expected a line number from 1 to {MAX_HEADER_LINE}"),
            },
            "decimal_mark" => match text()?.parse() {
                Ok(mark @ ('.' | ',')) => self.decimal_mark = Some(mark),
                _ => bail!("expected '.' or ','"),
            },
            "day_first" => self.day_first = Some(bool::from_value(value)?),
            "null_text" => self.null_text = Vec::from_value(value)?,
            "all_text" => self.all_text = bool::from_value(value)?,
            "null_padding" => self.null_padding = bool::from_value(value)?,
            _ => bail!(
                "no such option. There are encoding, separator, header_line, decimal_mark, day_first, null_text, \
                 all_text and null_padding"
            ),
        }
        Ok(())
    }
}

/// The type that `col_types` or the target has for a column.
#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub to: Type,
    /// If not, it may give way to a wider type of its kind.
    pub binding: bool,
}

/// What guides the reading of text.
pub struct Reading<'a> {
    pub db: &'a Arc<Connection>,
    pub options: &'a FileOptions,
    pub types: &'a [Wanted],
}

impl Reading<'_> {
    fn wanted(&self, name: &str) -> Option<&Wanted> {
        let found = self.types.iter().find(|wanted| same_name(&wanted.name, name));
        found.filter(|wanted| wanted.binding || !self.options.all_text)
    }

    pub fn open(&self, format: Format, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
        let named = self.options.encoding.as_deref().and_then(labels::encoding_labelled);
        let is_text = format == Format::Csv || (format == Format::Json && named.is_some());
        let decode = |path: &String| match is_text {
            true => decode::as_utf8(self.db, path, named).map_err(|error| error.during(path)),
            false => Ok(None),
        };
        let copies = paths.iter().map(decode).collect::<Result<Vec<_>>>()?;
        // DuckDB's `encodings` extension has some that `encoding_rs` lacks.
        let encoding = self.options.encoding.clone().filter(|_| named.is_none() && copies.iter().all(Option::is_none));
        let reading = Reading { options: &FileOptions { encoding, ..self.options.clone() }, ..*self };
        if copies.iter().all(Option::is_none) {
            return reading.read(format, paths, notes);
        }
        let read: Vec<String> = (copies.iter().zip(paths))
            .map(|(copy, path)| copy.as_ref().map_or_else(|| path.clone(), |copy| copy.0.display().to_string()))
            .collect();
        let as_named =
            |text: &str| read.iter().zip(paths).fold(text.to_owned(), |text, (copy, own)| text.replace(copy, own));
        // The copies go when this returns.
        let data = reading.read(format, &read, notes).and_then(|data| data.staged(self.db, DECODED_ROWS));
        notes.iter_mut().for_each(|note| *note = as_named(note));
        data.map_err(|error| Error::of_kind(error.kind, as_named(error.message())))
    }

    fn read(&self, format: Format, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
        if paths.len() > 1 {
            survey::note_gaps(self, format, paths, notes)?;
        }
        match format {
            Format::Csv => csv::open(self, paths, notes),
            Format::Json => json::open(self, paths, notes),
            // By default the first file's types are forced on the others. A lone file's folder names are no columns.
            Format::Parquet => {
                let option = if paths.len() > 1 { "union_by_name = true" } else { "hive_partitioning = false" };
                Data::describe(self.db, format!("(FROM read_parquet({}, {option}))", path_list(paths)))
            }
            Format::Labelled => {
                let scans = paths.iter().map(|path| format!("FROM read_labelled({})", literal(path)));
                Data::describe(self.db, format!("({})", join(scans, " UNION ALL BY NAME ")))
            }
        }
    }
}

/// The files that a path or a glob matches, which are all of one format.
pub fn find(db: &Connection, pattern: &str) -> Result<Option<(Format, Vec<String>)>> {
    let paths = matching_files(db, pattern)?;
    let Some(first) = paths.first() else { return Ok(None) };
    let Some(format) = Format::of(first) else {
        bail!("{first} does not end in {}. Rename it, or read it in a query", Format::ENDINGS)
    };
    if let Some(other) = paths.iter().find(|path| Format::of(path) != Some(format)) {
        bail!("{pattern} matches files of different formats, {first} and {other}. Narrow it, as in *.csv");
    }
    Ok(Some((format, paths)))
}

fn path_list(paths: &[String]) -> String {
    format!("[{}]", join(paths.iter().map(|path| literal(path)), ", "))
}

fn compression(path: &str) -> &'static str {
    if head::is_gzip(path) { "'gzip'" } else { "'uncompressed'" }
}
