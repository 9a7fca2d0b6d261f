//! Rows that DuckLake keeps in the catalog, in one table for each version of the schema.

use crate::host::Result;
use crate::lake::{Backend, Column, ColumnHistory, Lake, Missing, Object, SnapshotId, convert};
use crate::sql::{fill, join};

pub(super) struct InlinedTable {
    pub name: String,
    /// The snapshot whose columns it has.
    pub since: SnapshotId,
}

/// A table made when inlining is first turned on takes a new schema version, which has no row of its own.
const TABLES: &str = "
    SELECT table_name, max(begin_snapshot)
    FROM (FROM {tables} WHERE table_id = {id}) t
    LEFT JOIN (FROM {versions} WHERE table_id = {id}) v ON v.schema_version <= t.schema_version
    GROUP BY table_name ORDER BY table_name ASC";

impl InlinedTable {
    pub fn load(lake: &Lake, table: &Object, columns: &ColumnHistory) -> Result<Vec<Self>> {
        let (tables, versions) = (lake.meta("ducklake_inlined_data_tables"), lake.meta("ducklake_schema_versions"));
        let sql = fill(TABLES, &[("tables", &tables), ("versions", &versions), ("id", &table.id.to_string())]);
        let created = columns.changes().first().copied().unwrap_or(table.span.begin);
        let mut found = Vec::new();
        for row in lake.db.query(&sql)? {
            found.push(Self { name: row.get(0)?, since: row.get::<Option<_>>(1)?.unwrap_or(created) });
        }
        Ok(found)
    }

    /// Every row, as `rid, merged, written, deleted` and `c<id>` for each of `wanted`.
    pub fn rows(&self, lake: &Lake, history: &ColumnHistory, wanted: &[&Column]) -> Result<String> {
        let stored = history.at(self.since)?;
        let value = |to: &&Column| {
            let value = stored.iter().find(|from| from.id == to.id).map_or_else(
                || to.initial_value(),
                |from| convert(&decode(lake.backend, from), from, to, Missing::Default),
            );
            format!(", {value} AS c{}", to.id)
        };
        Ok(format!(
            "SELECT rid, 0 AS merged, written, deleted{} FROM {} inlined(rid, written, deleted{})",
            join(wanted.iter().map(value), ""),
            lake.late_table(&self.name),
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
