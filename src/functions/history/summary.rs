//! `table_changes_summary`: counts for each snapshot that touched the table.

use std::sync::Arc;

use crate::diff::TOLERANCES;
use crate::history::{Counts, History, OPTIONS, Step, TABLE, commits, count};
use crate::host::{Call, Function, Plan, Query, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};
use crate::sql::{self, fill};

pub const FUNCTION: Function = Function {
    name: "table_changes_summary",
    positional: TABLE,
    named: &[RANGE, OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "One row for each snapshot that touched the table, with counts of rows, updated cells and schema changes.",
    example: "SELECT snapshot_id, author, rows_inserted, rows_updated, rows_deleted FROM table_changes_summary('vitals')",
    plan,
};

pub(super) const COLUMNS: &[&str] = &[
    "snapshot_id BIGINT",
    "snapshot_time TIMESTAMPTZ",
    "author VARCHAR",
    "commit_message VARCHAR",
    "rows_inserted BIGINT",
    "rows_updated BIGINT",
    "rows_deleted BIGINT",
    "cells_changed BIGINT",
    "changed_columns MAP(VARCHAR, BIGINT)",
    "schema_changes BIGINT",
];

const SUMMARY: &str = "
    SELECT step, snapshot_time, author, commit_message, inserted, updated, deleted,
           coalesce(cells, 0), coalesce(by_column, MAP {}::MAP(VARCHAR, BIGINT)), schema_changes
    FROM {totals} JOIN ({commits}) USING (step)
    LEFT JOIN (
        SELECT step, sum(cells)::BIGINT AS cells, map_from_entries(list(row(name, cells) ORDER BY place ASC)) AS by_column
        FROM {columns} GROUP BY step
    ) USING (step)";

fn plan(call: &Call) -> Result<Plan> {
    let history = History::of(call)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        Ok(Rows::query(Query::new(summarize(&history, &history.steps()?)?, vec![0])))
    }))
}

/// A query with [`COLUMNS`].
pub(super) fn summarize(history: &Arc<History>, steps: &[Step]) -> Result<String> {
    let mut counts = count(history, steps.to_vec())?;
    let (mut totals, mut by_column) = (Vec::<Vec<Value>>::new(), Vec::<Vec<Value>>::new());
    for step in steps {
        let id = step.snapshot.id;
        // A flush of inlined deletes is logged as a delete, and shows itself by deleting nothing.
        let touched =
            step.structural || (step.new_rows && history.fields.filter.is_none() && !history.fields.overlooks);
        let Some(counts) = counts.remove(&id).or(touched.then(Counts::default)) else { continue };
        let events = history.schema_events(step)?.len() as i64;
        totals.push(vec![
            id.into(),
            counts.inserted.into(),
            counts.updated.into(),
            counts.deleted.into(),
            events.into(),
        ]);
        let column =
            |(place, (name, cells)): (i64, (String, i64))| vec![id.into(), place.into(), name.into(), cells.into()];
        by_column.extend((0..).zip(counts.columns).map(column));
    }
    let totals = sql::rows(
        &["step BIGINT", "inserted BIGINT", "updated BIGINT", "deleted BIGINT", "schema_changes BIGINT"],
        &totals,
    );
    let by_column = sql::rows(&["step BIGINT", "place BIGINT", "name VARCHAR", "cells BIGINT"], &by_column);
    Ok(fill(SUMMARY, &[("totals", &totals), ("commits", &commits(steps).to_string()), ("columns", &by_column)]))
}
