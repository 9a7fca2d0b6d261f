//! `table_changes_paired`: one row for each changed cell.

use crate::diff::{ChangeTypes, Need, Side, TOLERANCES, with_fields};
use crate::history::{Commits, History, OPTIONS, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};

pub const FUNCTION: Function = Function {
    name: "table_changes_paired",
    positional: TABLE,
    named: &[RANGE, &[Parameter::any("change_types").defaulting_to("['update']")], OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "One row for each changed cell, with its old and new value as text, and who changed it, when and why.",
    example: "SELECT snapshot_id, column_name, old_value, new_value, author FROM table_changes_paired('vitals')",
    plan,
};

const COLUMNS: &[&str] = &[
    "snapshot_id BIGINT",
    "rowid BIGINT",
    "column_name VARCHAR",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "change_type VARCHAR",
    "column_label VARCHAR",
    "snapshot_time TIMESTAMPTZ",
    "author VARCHAR",
    "commit_message VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    let (history, types) = (History::of(call)?, ChangeTypes::of(call, ChangeTypes::UPDATES)?);
    Ok(Plan::new(with_fields(columns(COLUMNS), &history.fields.key), move |_| history.relay(types, Need::Cells, query)))
}

fn query(history: &History, batch: &Commits) -> Query {
    let pairs = &batch.pairs;
    let cells = pairs
        .cells()
        .select()
        .column("snapshot_id", "step")
        .column("rowid", "rid")
        .column("column_name", pairs.cell_name())
        .column("old_value", pairs.cell_text(Side::Old))
        .column("new_value", pairs.cell_text(Side::New))
        .column("change_type", "kind")
        .column("column_label", pairs.cell_label());
    let cells = batch.credit(cells).columns("key", pairs.key_values(&history.fields)).column("position", "position");
    batch.query(cells, &["rowid", "change_type", "position"])
}
