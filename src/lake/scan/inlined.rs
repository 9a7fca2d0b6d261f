//! Rows that DuckLake keeps in the catalog, in one table for each version of the schema.

use std::collections::BTreeSet;

use super::{Side, Window};
use crate::host::Result;
use crate::lake::values::as_columns;
use crate::lake::{Backend, Column, ColumnHistory, Lake, Object, SnapshotId};
use crate::sql::{fill, join};

pub(super) struct InlinedTable {
    pub name: String,
    /// The snapshot whose columns it has.
    since: SnapshotId,
    /// The snapshots at which it got rows, and lost some.
    pub written: BTreeSet<SnapshotId>,
    pub deleted: BTreeSet<SnapshotId>,
}

/// A table made when inlining is first turned on takes a new schema version, which has no row of its own.
const TABLES: &str = "
    SELECT table_name, max(begin_snapshot)
    FROM (FROM {tables} WHERE table_id = {id}) t
    LEFT JOIN (FROM {versions} WHERE table_id = {id}) v ON v.schema_version <= t.schema_version
    GROUP BY table_name ORDER BY table_name ASC";

const STAMPS: &str = "SELECT DISTINCT written::BIGINT, deleted::BIGINT FROM {table} inlined(rid, written, deleted)";

impl InlinedTable {
    pub fn load(lake: &Lake, table: &Object, columns: &ColumnHistory) -> Result<Vec<Self>> {
        let (tables, versions) = (lake.meta("ducklake_inlined_data_tables"), lake.meta("ducklake_schema_versions"));
        let sql = fill(TABLES, &[("tables", &tables), ("versions", &versions), ("id", &table.id.to_string())]);
        let created = columns.changes().first().copied().unwrap_or(table.span.begin);
        let mut found = Vec::new();
        for row in lake.db.query(&sql)? {
            let (name, since) = (row.get::<String>(0)?, row.get::<Option<_>>(1)?.unwrap_or(created));
            let (mut written, mut deleted) = (BTreeSet::new(), BTreeSet::new());
            for stamps in lake.db.query(&fill(STAMPS, &[("table", &lake.home.late_table(&name))]))? {
                written.extend(stamps.get::<Option<SnapshotId>>(0)?);
                deleted.extend(stamps.get::<Option<SnapshotId>>(1)?);
            }
            found.push(Self { name, since, written, deleted });
        }
        Ok(found)
    }

    /// Whether it may have rows on one side of these windows.
    pub fn bears_on(&self, side: Side, windows: &[Window]) -> bool {
        let stamps = if side == Side::Old { &self.deleted } else { &self.written };
        windows.iter().any(|window| stamps.range(window.before.next()..).next().is_some_and(|&at| window.holds(at)))
    }

    /// Every row, as `rid, merged, written, deleted` and `c<id>` for each of `wanted`.
    pub fn rows(&self, lake: &Lake, history: &ColumnHistory, wanted: &[&Column]) -> Result<String> {
        let stored = history.at(self.since)?;

        Ok(format!(
            "SELECT rid, 0 AS merged, written, deleted{} FROM {} inlined(rid, written, deleted{})",
            as_columns(&stored, wanted, |from| decode(lake.home.backend, from)),
            lake.home.late_table(&self.name),
            join(stored.iter().map(|column| format!(", s{}", column.id)), ""),
        ))
    }
}

/// Other catalogs hold most types as text, and PostgreSQL holds text as bytes.
fn decode(backend: Backend, column: &Column) -> String {
    let stored = format!("s{}", column.id);
    let is_text = column.is("VARCHAR") || column.is("JSON");
    let value = if backend == Backend::Postgres && is_text { format!("decode({stored})") } else { stored };
    format!("CAST({value} AS {})", column.sql_type())
}
