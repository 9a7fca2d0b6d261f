//! Keeps DuckLake's statistics from hiding rows after a column is widened.
//!
//! A commit that widens a column and writes rows clears the table's minimum and maximum for it. The next write takes that
//! for a column of NULLs and stores its own range alone, and from then on any client's filters miss the other rows.
//! DuckLake never puts back a column's statistics once they are gone, as an added column has none. Files keep theirs.

use super::{Lake, edit};
use crate::host::{Call, Result};
use crate::sql::fill;

const OF_RETYPED: &str = "
    SELECT table_id, column_id FROM {statistics} SEMI JOIN (
        SELECT table_id, column_id FROM {columns} GROUP BY table_id, column_id HAVING count(DISTINCT column_type) > 1
    ) USING (table_id, column_id)";

/// Deletes the table-wide statistics of every column that has had two types, in a transaction of its own.
pub fn forget_retyped_statistics(call: &Call, lake: &Lake) -> Result<()> {
    let (statistics, columns) = (lake.meta("ducklake_table_column_stats"), lake.meta("ducklake_column"));
    let sql = fill(OF_RETYPED, &[("statistics", &statistics), ("columns", &columns)]);
    let forgotten = edit::apply(call, lake, |edit| {
        for row in edit.lake.db.query(&sql)? {
            edit.delete_statistics(row.named("table_id")?, row.named("column_id")?);
        }
        Ok(())
    });
    forgotten.map_err(|error| {
        error.during(
            "filters can miss rows until a widened column's statistics are cleared, which any write to its table with \
             evolve := true does. Clearing them",
        )
    })
}
