//! Labels in Parquet. The format has no place for them, so each ecosystem keeps its own in the footer's key-value pairs.

mod decode;
mod encode;
mod r_serial;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use super::Labels;
use super::source::{Source, column_names};
use crate::host::{Connection, Result, Value};
use crate::output::Output;
use crate::sql::{ident, join, literal};

const ARROW: &str = "ARROW:schema";
const R: &str = "r";
const PANDAS: &str = "PANDAS_ATTRS";
const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";

type Footer = HashMap<String, Vec<u8>>;

pub fn file_labels(db: &Connection, path: &str) -> Result<Labels> {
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
pub fn export(db: &Arc<Connection>, source: &Source, labels: &Labels, path: &str) -> Result<i64> {
    let columns = types::columns(source)?;
    let pairs = encode::footer(&columns, labels).map(|(key, value)| format!("{}: {}", literal(key), literal(&value)));
    let values = columns.iter().map(|column| format!("{} AS {}", column.value, ident(&column.name)));
    let query = format!("(SELECT {} FROM ({}\n))", join(values, ", "), source.query);
    let output = Output::new(db, path)?;
    if output.is_in_place() {
        super::export::rehearse(db, &query)?;
    }
    output.copy(db, &query, &format!("FORMAT parquet, KV_METADATA {{{}}}", join(pairs, ", ")))
}

/// Encodes the footer that an export would have, and decodes each carrier alone. A label survives if it does in all.
pub fn round_trip(source: &Source, labels: &Labels) -> Result<Labels> {
    let names = || labels.columns.iter().map(|(name, _)| name.clone()).collect();
    let mut worst = labels.clone();
    for (key, value) in encode::footer(&types::columns(source)?, labels) {
        let decoded = decode::labels(&Footer::from([(key.to_owned(), value.into_bytes())]), names())?;
        let pairs = worst.columns.iter_mut().zip(decoded.columns).map(|((_, held), (_, read))| (held, read));
        // Spark has no place for a table's label.
        let table = (key != SPARK).then_some((&mut worst.table, decoded.table));
        let sent = labels.columns.iter().map(|(_, label)| label).chain([&labels.table]);
        for ((held, read), sent) in pairs.chain(table).zip(sent) {
            if super::text_of(&read) != super::text_of(sent) {
                *held = read;
            }
        }
    }
    Ok(worst)
}
