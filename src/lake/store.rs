//! What lakeledger keeps beside DuckLake's own tables: keys, tags, amendments, the log, seals and erasures.
//!
//! The first edit makes the tables, and an edit of a lake in an earlier format first brings it up to this one.

pub use super::records::{Amendment, Erasure, KeyEntry, Tag};
use super::{ColumnId, Lake};
use crate::host::{Result, Row};

pub const FORMAT: &str = "lakeledger_format";
pub const KEYS: &str = "lakeledger_table_key";
pub const TAGS: &str = "lakeledger_tag";
pub const AMENDMENTS: &str = "lakeledger_amendment";
pub const LOG: &str = "lakeledger_log";
pub const LEAVES: &str = "lakeledger_seal_leaf";
pub const ERASURES: &str = "lakeledger_erasure";

/// The tables that each format adds, from format 1 on. The format table is first, so that two first writers meet there.
pub(super) const MIGRATIONS: [&[(&str, &str)]; 3] = [
    &[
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
    ],
    &[(
        LOG,
        "entry_id BIGINT, logged_at TIMESTAMPTZ, logged_by VARCHAR, action VARCHAR, subject VARCHAR, \
             snapshot_id BIGINT, old_value VARCHAR, new_value VARCHAR, reason VARCHAR, detail VARCHAR",
    )],
    &[
        (LEAVES, "seal_id BIGINT, kind VARCHAR, position BIGINT, table_id BIGINT, table_name VARCHAR, hash VARCHAR"),
        (
            ERASURES,
            "erasure_id BIGINT, table_id BIGINT, table_name VARCHAR, reason VARCHAR, first_snapshot BIGINT, \
             rows_erased BIGINT, versions_erased BIGINT, finished BIGINT",
        ),
    ],
];

pub const FORMAT_VERSION: usize = MIGRATIONS.len();

/// The format of the lake's tables, or 0 if it has none. One from a later release is an error.
pub fn format(lake: &Lake) -> Result<usize> {
    if !lake.has_late_table(FORMAT)? {
        return Ok(0);
    }
    let version: Option<i64> = lake.db.value(&format!("SELECT max(version) FROM {}", lake.home.late_table(FORMAT)))?;
    let (version, name) = (version.unwrap_or(0).max(0) as usize, &lake.name);
    if version > FORMAT_VERSION {
        bail!(
            "\"{name}\" holds lakeledger tables of format {version}, and this release reads {FORMAT_VERSION}. Upgrade lakeledger"
        );
    }
    Ok(version)
}

/// `rest` follows the table's name. A table that the lake's format lacks has no rows.
pub fn read<T>(lake: &Lake, table: &str, columns: &str, rest: &str, parse: fn(&Row) -> Result<T>) -> Result<Vec<T>> {
    if !MIGRATIONS[..format(lake)?].iter().copied().flatten().any(|(known, _)| *known == table) {
        return Ok(Vec::new());
    }
    lake.db.query(&format!("SELECT {columns} FROM {} {rest}", lake.home.late_table(table)))?.iter().map(parse).collect()
}

/// In order of table id, then of position in the key.
pub fn keys(lake: &Lake) -> Result<Vec<KeyEntry>> {
    if let Some(known) = lake.keys.get() {
        return Ok(known.clone());
    }
    let columns = "table_id, schema_name, table_name, column_id, column_name";
    let keys = read(lake, KEYS, columns, "ORDER BY table_id ASC, key_position ASC", |row| {
        let column = row.get::<Option<ColumnId>>(3)?.zip(row.get(4)?);
        Ok(KeyEntry { table: row.get(0)?, schema_name: row.get(1)?, table_name: row.get(2)?, column })
    })?;
    Ok(lake.keys.get_or_init(|| keys).clone())
}

/// In snapshot order, and also past a pin.
pub fn tags(lake: &Lake) -> Result<Vec<Tag>> {
    read(
        lake,
        TAGS,
        "name, snapshot_id, created_by, created_at::TIMESTAMPTZ",
        "ORDER BY snapshot_id ASC, name ASC",
        |row| {
            Ok(Tag {
                name: row.named("name")?,
                snapshot: row.get(1)?,
                created_by: row.get(2)?,
                created_at: row.get(3)?,
            })
        },
    )
}

/// In the order in which they were made, and also past a pin.
pub fn amendments(lake: &Lake) -> Result<Vec<Amendment>> {
    let columns = "snapshot_id, field, old_value, new_value, amended_by, amended_at::TIMESTAMPTZ, reason";
    read(lake, AMENDMENTS, columns, "ORDER BY amendment_id ASC", |row| {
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
    let last = read(lake, AMENDMENTS, "coalesce(max(amendment_id), 0)", "", |row| row.get(0))?;
    Ok(last.first().copied().unwrap_or(0))
}

/// In order.
pub fn erasures(lake: &Lake) -> Result<Vec<Erasure>> {
    read(lake, ERASURES, "*", "ORDER BY erasure_id ASC", |row| {
        Ok(Erasure {
            id: row.named("erasure_id")?,
            table: row.named("table_id")?,
            table_name: row.named("table_name")?,
            reason: row.named("reason")?,
            first_snapshot: row.named("first_snapshot")?,
            rows: row.named("rows_erased")?,
            versions: row.named("versions_erased")?,
            is_finished: row.named::<i64>("finished")? != 0,
        })
    })
}
