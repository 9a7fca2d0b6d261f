//! A DuckLake as DuckDB lists it, before any of its catalog is read.

use std::collections::BTreeMap;

use crate::host::{Connection, Result, Row};

#[derive(Clone)]
pub(super) struct Attachment {
    pub name: String,
    /// Never given to another attach in the same database.
    pub oid: i64,
    pub path: String,
    pub read_only: bool,
    /// Those written in the `ATTACH`, with names in lower case. A secret's are not here.
    pub options: BTreeMap<String, String>,
}

const LAKES: &str = "
    SELECT database_name, database_oid, coalesce(path, ''), readonly, map_keys(options), map_values(options)
    FROM system.main.duckdb_databases() WHERE type = 'ducklake' ORDER BY database_name ASC";

impl Attachment {
    pub fn all(db: &Connection) -> Result<Vec<Self>> {
        let read = |row: &Row| {
            let keys = row.get::<Vec<String>>(4)?.into_iter().map(|key| key.to_lowercase());
            let options = keys.zip(row.get::<Vec<String>>(5)?).collect();
            Ok(Self { name: row.get(0)?, oid: row.get(1)?, path: row.get(2)?, read_only: row.get(3)?, options })
        };
        db.query(LAKES)?.iter().map(read).collect()
    }

    pub fn is_pinned(&self) -> bool {
        ["snapshot_version", "snapshot_time"].iter().any(|&key| self.options.contains_key(key))
    }
}
