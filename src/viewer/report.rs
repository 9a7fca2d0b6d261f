//! Everything on the page but its rows. `page/data.js` has the same types.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::lake;

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub lake: Option<String>,
    /// The first and the last snapshot that were looked at. With no first, all that the lake had.
    pub range: Option<(Option<i64>, i64)>,
    /// The arguments that narrowed the changes, which a reader must know of.
    pub options: Vec<(&'static str, String)>,
    pub made: String,
    pub version: &'static str,
    /// In feed rows, of which an update has two.
    pub rows_shown: i64,
    pub rows_total: i64,
    pub tables: Vec<Table>,
    /// By id.
    pub snapshots: BTreeMap<i64, Snapshot>,
    /// Each name with its snapshot, which may lie before all that are listed.
    pub tags: Vec<(String, i64)>,
    pub schema: Vec<SchemaEvent>,
    pub findings: Vec<Finding>,
    pub log: Vec<LogEntry>,
}

impl Report {
    pub fn new() -> Self {
        Self { made: utc(Utc::now().timestamp_micros()), version: env!("CARGO_PKG_VERSION"), ..Self::default() }
    }
}

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Table {
    /// None for a query that names no table.
    pub name: Option<String>,
    /// As `schema.table`.
    pub full_name: Option<String>,
    pub label: Option<String>,
    pub columns: Vec<Column>,
    /// By snapshot id.
    pub commits: BTreeMap<i64, Commit>,
    pub sealed: Option<Sealed>,
}

impl Table {
    /// Lists the commit if it is not listed yet.
    pub fn commit(&mut self, snapshot: i64) -> &mut Commit {
        self.commits.entry(snapshot).or_default()
    }
}

#[derive(Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub sql_type: String,
    pub kind: Kind,
    pub label: Option<String>,
    pub key: bool,
    pub dropped: bool,
}

impl Column {
    pub fn new(name: String, sql_type: String) -> Self {
        Self { kind: Kind::of(&sql_type), name, sql_type, label: None, key: false, dropped: false }
    }
}

/// How the page shows and sorts a column's text.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Float,
    Number,
    Text,
}

impl Kind {
    fn of(sql_type: &str) -> Self {
        match sql_type.strip_prefix('U').unwrap_or(sql_type) {
            "FLOAT" | "DOUBLE" => Self::Float,
            "TINYINT" | "SMALLINT" | "INTEGER" | "BIGINT" | "HUGEINT" | "BIGNUM" => Self::Number,
            decimal if decimal.starts_with("DECIMAL(") && decimal.ends_with(')') => Self::Number,
            _ => Self::Text,
        }
    }
}

/// What one snapshot did to one table. Its counts are of all its changes, on the page or not.
#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Commit {
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
    pub cells: i64,
    /// Updates of which a filtered feed kept one image.
    pub one_sided: i64,
    /// Updates with both images and no changed cell.
    pub unchanged: i64,
    /// Changed cells, by their column's place.
    pub by_column: BTreeMap<usize, i64>,
    /// Whether the changes may be another commit's.
    pub blurred: bool,
}

#[derive(Serialize, Default)]
pub struct Snapshot {
    pub time: Option<String>,
    pub author: Option<String>,
    pub message: Option<String>,
    pub extra: Option<String>,
    pub amendments: Vec<Amendment>,
}

impl Snapshot {
    pub fn credit(&mut self, known: &lake::Snapshot) {
        (self.author, self.message) = (known.author.clone(), known.commit_message.clone());
        self.extra = known.commit_extra_info.clone();
    }
}

#[derive(Serialize)]
pub struct Amendment {
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub by: Option<String>,
    pub at: String,
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct SchemaEvent {
    pub table: usize,
    pub snapshot: i64,
    pub change: &'static str,
    pub column: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Serialize)]
pub struct Finding {
    pub table: Option<usize>,
    pub snapshot: i64,
    pub finding: &'static str,
    pub detail: String,
}

/// A row of `ledger_log`.
#[derive(Serialize)]
pub struct LogEntry {
    pub id: i64,
    pub time: Option<String>,
    pub by: Option<String>,
    pub action: String,
    pub subject: Option<String>,
    /// The page's table that it is about, if it is about one.
    pub table: Option<usize>,
    pub snapshot: Option<i64>,
    pub old: Option<String>,
    pub new: Option<String>,
    pub reason: Option<String>,
}

/// The last seal that covers a table.
#[derive(Serialize)]
pub struct Sealed {
    pub snapshot: i64,
    pub digest: String,
}

/// Microseconds since the epoch, in UTC.
pub fn utc(micros: i64) -> String {
    DateTime::from_timestamp_micros(micros).unwrap_or_default().naive_utc().to_string()
}
