//! `table_schema_changes`: what each snapshot did to the table's name, columns and comments.

use crate::history::{History, OPTIONS, SchemaEvent, TABLE};
use crate::host::{Call, Function, Plan, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};

pub const FUNCTION: Function = Function {
    name: "table_schema_changes",
    positional: TABLE,
    named: &[RANGE, OPTIONS, DUCKLAKE_NAME],
    description: "One row for each change to the table's name, columns, types, defaults, NOT NULL, comments and codebook.",
    example: "SELECT snapshot_id, change, column_name, old_value, new_value FROM table_schema_changes('vitals')",
    plan,
};

const COLUMNS: &[&str] = &[
    "snapshot_id BIGINT",
    "change VARCHAR",
    "column_name VARCHAR",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "snapshot_time TIMESTAMPTZ",
    "author VARCHAR",
    "commit_message VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    let history = History::of(call)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        let mut rows = Vec::new();
        for step in history.steps()? {
            for SchemaEvent { change, column, old, new } in history.schema_events(&step)? {
                let mut row = vec![step.snapshot.id.into(), change.into(), column.into(), old.into(), new.into()];
                row.extend([step.snapshot.time.into(), step.author().into(), step.commit_message().into()]);
                rows.push(row);
            }
        }
        Ok(Rows::values(rows))
    }))
}
