//! `lake_changes_summary`: counts for each snapshot and table.

use super::summary::{COLUMNS, summarize};
use super::tables::{OPTIONS, TABLES, Tables};
use crate::diff::TOLERANCES;
use crate::history::Touched;
use crate::host::{Call, Function, Plan, Query, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};
use crate::sql::literal;

pub const FUNCTION: Function = Function {
    name: "lake_changes_summary",
    positional: TABLES,
    named: &[RANGE, OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "One row for each of these tables and each snapshot that touched it, with the counts of table_changes_summary.",
    example: "SELECT table_name, snapshot_id, rows_inserted, rows_updated, rows_deleted FROM lake_changes_summary('*')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let tables = Tables::of(call)?;
    Ok(Plan::new(columns(&[&["table_name VARCHAR"], COLUMNS].concat()), move |call| {
        let query = |Touched { history, steps }| {
            let summary = summarize(&history, &steps).map_err(history.named())?;
            Ok(Query::new(format!("SELECT {}, * FROM ({summary})", literal(&history.table.display_name())), vec![1]))
        };
        Ok(Rows::Queries(Box::new(tables.touched(call)?.into_iter().map(query))))
    }))
}
