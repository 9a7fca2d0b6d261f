//! Reads what lakeledger keeps beside DuckLake's own tables: table keys, tags and amendments.
//!
//! The tables are made together, on the first write. A lake without them has none of the three.

use super::{ColumnId, Lake, ObjectId, SnapshotId};
use crate::host::{Result, Row};

pub const FORMAT_VERSION: i64 = 1;

pub const FORMAT: &str = "lakeledger_format";
pub const KEYS: &str = "lakeledger_table_key";
pub const TAGS: &str = "lakeledger_tag";
pub const AMENDMENTS: &str = "lakeledger_amendment";

/// Each table's columns. The format table is first, so that two first writers meet there.
pub(super) const TABLES: [(&str, &str); 4] = [
    (FORMAT, "version BIGINT, edit_count BIGINT"),
    (
        KEYS,
        "table_id BIGINT, schema_name VARCHAR, table_name VARCHAR, key_position BIGINT, column_id BIGINT, \
         column_name VARCHAR",
    ),
    (TAGS, "name VARCHAR, snapshot_id BIGINT, created_by VARCHAR, created_at TIMESTAMPTZ"),
    (
        AMENDMENTS,
        "amendment_id BIGINT, snapshot_id BIGINT, field VARCHAR, old_value VARCHAR, new_value VARCHAR, \
         amended_by VARCHAR, amended_at TIMESTAMPTZ, reason VARCHAR",
    ),
];

/// One column of a stored key. A cleared key is one entry with no column, which hides a replaced table's key.
#[derive(Debug, Clone)]
pub struct KeyEntry {
    pub table: ObjectId,
    /// The table's name when the key was set, which outlasts the expiry of its id.
    pub schema_name: String,
    pub table_name: String,
    pub column: Option<(ColumnId, String)>,
}

#[derive(Debug, Clone)]
pub struct Tag {
    pub name: String,
    pub snapshot: SnapshotId,
    pub created_by: Option<String>,
    /// Microseconds since the epoch.
    pub created_at: i64,
}

#[derive(Debug, Clone)]
pub struct Amendment {
    pub snapshot: SnapshotId,
    pub field: String,
    pub old_value: Option<String>,
    pub new_value: Option<String>,
    pub amended_by: Option<String>,
    /// Microseconds since the epoch.
    pub amended_at: i64,
    pub reason: Option<String>,
}

/// Whether the lake has the tables. A format from a later release is an error.
pub fn exists(lake: &Lake) -> Result<bool> {
    if !lake.has_late_table(FORMAT)? {
        return Ok(false);
    }
    let version: Option<i64> = lake.db.value(&format!("SELECT max(version) FROM {}", lake.home.late_table(FORMAT)))?;
    if let Some(version) = version.filter(|&version| version > FORMAT_VERSION) {
        let name = &lake.name;
        bail!(
            "\"{name}\" holds lakeledger tables of format {version}, and this release reads {FORMAT_VERSION}. Upgrade lakeledger"
        );
    }
    Ok(version.is_some())
}

fn read<T>(lake: &Lake, table: &str, columns: &str, order: &str, parse: fn(&Row) -> Result<T>) -> Result<Vec<T>> {
    if !exists(lake)? {
        return Ok(Vec::new());
    }
    lake.db
        .query(&format!("SELECT {columns} FROM {} ORDER BY {order}", lake.home.late_table(table)))?
        .iter()
        .map(parse)
        .collect()
}

/// In order of table id, then of position in the key.
pub fn keys(lake: &Lake) -> Result<Vec<KeyEntry>> {
    let columns = "table_id, schema_name, table_name, column_id, column_name";
    read(lake, KEYS, columns, "table_id ASC, key_position ASC", |row| {
        let column = row.get::<Option<ColumnId>>(3)?.zip(row.get(4)?);
        Ok(KeyEntry { table: row.get(0)?, schema_name: row.get(1)?, table_name: row.get(2)?, column })
    })
}

/// In snapshot order, and also past a pin.
pub fn tags(lake: &Lake) -> Result<Vec<Tag>> {
    read(lake, TAGS, "name, snapshot_id, created_by, created_at::TIMESTAMPTZ", "snapshot_id ASC, name ASC", |row| {
        Ok(Tag { name: row.named("name")?, snapshot: row.get(1)?, created_by: row.get(2)?, created_at: row.get(3)? })
    })
}

/// In the order in which they were made, and also past a pin.
pub fn amendments(lake: &Lake) -> Result<Vec<Amendment>> {
    let columns = "snapshot_id, field, old_value, new_value, amended_by, amended_at::TIMESTAMPTZ, reason";
    read(lake, AMENDMENTS, columns, "amendment_id ASC", |row| {
        Ok(Amendment {
            snapshot: row.get(0)?,
            field: row.get(1)?,
            old_value: row.get(2)?,
            new_value: row.get(3)?,
            amended_by: row.get(4)?,
            amended_at: row.get(5)?,
            reason: row.get(6)?,
        })
    })
}

/// The highest amendment id, or 0.
pub fn last_amendment(lake: &Lake) -> Result<i64> {
    let last = read(lake, AMENDMENTS, "coalesce(max(amendment_id), 0)", "1", |row| row.get(0))?;
    Ok(last.first().copied().unwrap_or(0))
}
