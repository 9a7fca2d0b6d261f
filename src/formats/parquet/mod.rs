//! Parquet. It has no place for labels, so each ecosystem keeps its own in the footer's key-value pairs.

mod decode;
mod encode;
mod haven;
mod keys;
mod r_serial;
mod types;

use std::sync::Arc;

use super::data::Data;
use super::format::{Export, Format, Glance, Habits, Written};
use super::labels::{Labels, text_of};
use super::reading::{Reading, path_list};
use super::selection::{Selection, column_names, rehearse};
use super::stat::Options;
use crate::host::{Call, Connection, Result, Value};
use crate::sql::{ident, join, literal};
use keys::{CODEBOOK, Footer, SPARK};

pub const FORMAT: &dyn Format = &Parquet;

struct Parquet;

impl Format for Parquet {
    fn extensions(&self) -> &'static [&'static str] {
        &["parquet"]
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["parq", "pq"]
    }

    fn title(&self) -> String {
        "Parquet".into()
    }

    fn habits(&self) -> Habits {
        Habits { has_labels: true, is_stored: true, ..Habits::default() }
    }

    /// By default the first file's types are forced on the others. A lone file's folder names are no columns.
    fn rows(&self, reading: &Reading, paths: &[String], _: &mut Vec<String>) -> Result<Data> {
        let option = if paths.len() > 1 { "union_by_name = true" } else { "hive_partitioning = false" };
        Data::describe(reading.db, format!("(FROM read_parquet({}, {option}))", path_list(paths)))
    }

    fn glance(&self, path: &str) -> Option<Glance> {
        Some(Glance { scan: format!("read_parquet({}, hive_partitioning = false)", literal(path)), has_columns: true })
    }

    fn begins(&self, start: &[u8]) -> bool {
        matches!(start, [b'P', b'A', b'R', b'1' | b'E', ..])
    }

    fn labels(&self, db: &Arc<Connection>, path: &str, _: Options, _: bool) -> Result<Labels> {
        file_labels(db, path).map_err(|error| error.during(path))
    }

    fn can_write(&self) -> bool {
        true
    }

    fn write(&self, call: &Call, file: &Export) -> Result<Written> {
        Ok(Written { rows: export(&call.db, file)?, notes: Vec::new() })
    }

    fn round_trip(&self, rows: &Selection, labels: &Labels) -> Result<Labels> {
        round_trip(rows, labels)
    }
}

fn file_labels(db: &Connection, path: &str) -> Result<Labels> {
    // The path is one file's, but these functions would take it for a glob.
    let escape = |c: char| if "*?[".contains(c) { format!("[{c}]") } else { c.to_string() };
    let path = literal(&if path.starts_with("http") { path.to_owned() } else { path.chars().map(escape).collect() });
    let mut footer = Footer::new();
    for row in db.query(&format!("SELECT key, value FROM system.main.parquet_kv_metadata({path})"))? {
        if let [Value::Blob(key), Value::Blob(value)] = &row.0[..] {
            footer.insert(String::from_utf8_lossy(key).into_owned(), value.clone());
        }
    }
    decode::labels(
        &footer,
        column_names(db, &format!("FROM system.main.read_parquet({path}, hive_partitioning := false)"))?,
    )
}

/// Returns the number of rows written.
fn export(db: &Arc<Connection>, Export { rows: source, labels, output, .. }: &Export) -> Result<i64> {
    let columns = types::columns(source)?;
    let pairs = encode::footer(&columns, labels).map(|(key, value)| format!("{}: {}", literal(key), literal(&value)));
    let values = columns.iter().map(|column| format!("{} AS {}", column.value, ident(&column.name)));
    let query = format!("(SELECT {} FROM ({}\n))", join(values, ", "), source.query);
    if output.is_in_place() {
        rehearse(db, &query)?;
    }
    output.copy(db, &query, &format!("FORMAT parquet, KV_METADATA {{{}}}", join(pairs, ", ")))
}

/// Encodes the footer that an export would have, and decodes each carrier alone. A label survives if it does in all.
fn round_trip(source: &Selection, labels: &Labels) -> Result<Labels> {
    let names = || labels.columns.iter().map(|(name, _)| name.clone()).collect();
    let footer: Footer = encode::footer(&types::columns(source)?, labels)
        .map(|(key, value)| (key.to_owned(), value.into_bytes()))
        .collect();
    let mut worst = decode::labels(&footer, names())?;
    for (key, value) in footer.into_iter().filter(|(key, _)| key != CODEBOOK) {
        let decoded = decode::labels(&Footer::from([(key.clone(), value)]), names())?;
        let pairs = worst.columns.iter_mut().zip(decoded.columns).map(|((_, held), (_, read))| (held, read));
        // Spark has no place for a table's label.
        let table = (key != SPARK).then_some((&mut worst.table, decoded.table));
        let sent = labels.columns.iter().map(|(_, label)| label).chain([&labels.table]);
        for ((held, read), sent) in pairs.chain(table).zip(sent) {
            if text_of(&read) != text_of(sent) {
                *held = read;
            }
        }
    }
    Ok(worst)
}
