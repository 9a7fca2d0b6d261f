//! Everything on the page but its rows. `page/data.js` has the same types.

use chrono::{DateTime, Utc};
use serde::Serialize;

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub lake: Option<String>,
    pub table: Option<String>,
    pub label: Option<String>,
    /// The arguments that narrowed the changes, which a reader must know of.
    pub options: Vec<(&'static str, String)>,
    pub made: String,
    pub version: &'static str,
    /// In feed rows, of which an update has two.
    pub rows_shown: i64,
    pub rows_total: i64,
    pub columns: Vec<Column>,
    /// In order.
    pub snapshots: Vec<Snapshot>,
    pub schema: Vec<SchemaEvent>,
    pub findings: Vec<Finding>,
}

impl Report {
    pub fn new() -> Self {
        Self { made: utc(Utc::now().timestamp_micros()), version: env!("CARGO_PKG_VERSION"), ..Self::default() }
    }

    /// Lists the snapshot if it is not listed yet.
    pub fn snapshot(&mut self, id: i64) -> &mut Snapshot {
        let at = self.snapshots.partition_point(|snapshot| snapshot.id < id);
        if self.snapshots.get(at).is_none_or(|snapshot| snapshot.id != id) {
            self.snapshots.insert(at, Snapshot { id, ..Snapshot::default() });
        }
        &mut self.snapshots[at]
    }

    pub fn listed(&mut self, id: i64) -> Option<&mut Snapshot> {
        self.snapshots.binary_search_by_key(&id, |snapshot| snapshot.id).ok().map(|at| &mut self.snapshots[at])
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
    /// Changed cells, in the whole range.
    pub cells: i64,
}

impl Column {
    pub fn new(name: String, sql_type: String) -> Self {
        Self { kind: Kind::of(&sql_type), name, sql_type, label: None, key: false, dropped: false, cells: 0 }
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

/// Its counts are of all its changes, on the page or not.
#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: i64,
    pub time: Option<String>,
    pub author: Option<String>,
    pub message: Option<String>,
    pub extra: Option<String>,
    pub tags: Vec<String>,
    pub amendments: Vec<Amendment>,
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
    pub cells: i64,
    /// Updates of which a filtered feed kept one image.
    pub one_sided: i64,
    /// Updates with both images and no changed cell.
    pub unchanged: i64,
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
    pub snapshot: i64,
    pub change: &'static str,
    pub column: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
}

#[derive(Serialize)]
pub struct Finding {
    pub snapshot: i64,
    pub finding: &'static str,
    pub detail: String,
}

/// Microseconds since the epoch, in UTC.
pub fn utc(micros: i64) -> String {
    DateTime::from_timestamp_micros(micros).unwrap_or_default().naive_utc().to_string()
}
