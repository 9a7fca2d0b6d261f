//! Keeps DuckLake's statistics from hiding rows.
//!
//! A commit clears the table's minimum and maximum for a column if it widens it and writes rows, or if the first of its
//! files has only NULLs there. The next write takes that for a column of NULLs and stores its own range alone, and from
//! then on any client's filters miss the other rows.
//! DuckLake never puts back a column's statistics once they are gone, as an added column has none. Files keep theirs.

use super::{Lake, archive, edit, id_list};
use crate::host::{Call, Result};
use crate::sql::fill;

const OF_RETYPED: &str = "
    SELECT table_id, column_id FROM {statistics} SEMI JOIN (
        SELECT table_id, column_id FROM {columns} GROUP BY table_id, column_id HAVING count(DISTINCT column_type) > 1
    ) USING (table_id, column_id)";

/// Deletes the table-wide statistics that a query finds, in a transaction of its own.
fn forget(call: &Call, lake: &Lake, sql: &str) -> Result<()> {
    edit::apply(call, lake, |edit| {
        for row in edit.lake.db.query(sql)? {
            edit.delete_statistics(row.named("table_id")?, row.named("column_id")?);
        }
        Ok(())
    })
}

/// Those of every column that has had two types.
pub fn forget_retyped_statistics(call: &Call, lake: &Lake) -> Result<()> {
    let (statistics, columns) = (lake.meta("ducklake_table_column_stats"), lake.meta("ducklake_column"));
    forget(call, lake, &fill(OF_RETYPED, &[("statistics", &statistics), ("columns", &columns)])).map_err(|error| {
        error.during(
            "filters can miss rows until a widened column's statistics are cleared, which any write to its table with \
             evolve := true does. Clearing them",
        )
    })
}

/// Those of the archive's columns that have no range, which must go before it is written. Says whether there were any.
pub fn forget_open_archive_statistics(call: &Call, lake: &Lake) -> Result<bool> {
    let tables = lake.objects_at(lake.head).filter(|table| table.schema == archive::SCHEMA);
    let sql = format!(
        "SELECT table_id, column_id FROM {} WHERE table_id IN {} AND (min_value IS NULL OR max_value IS NULL)",
        lake.meta("ducklake_table_column_stats"),
        id_list(&tables.map(|table| table.id).collect::<Vec<_>>())
    );
    let any = !lake.db.query(&sql)?.is_empty();
    if any { forget(&call.reconnect()?, lake, &sql).map(|()| true) } else { Ok(false) }
}
