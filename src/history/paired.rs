//! `table_changes_paired`: one row for each changed cell.

use super::fields::with_fields;
use super::pairs::Pairs;
use super::{ChangeTypes, History, Need, OPTIONS, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};

pub const FUNCTION: Function = Function {
    name: "table_changes_paired",
    positional: TABLE,
    named: &[RANGE, &[Parameter::any("change_types").defaulting_to("['update']")], OPTIONS, DUCKLAKE_NAME],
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

fn query(history: &History, pairs: &Pairs) -> Query {
    let (name, old, new, label) = (pairs.cell_name(), pairs.cell_text('o'), pairs.cell_text('n'), pairs.cell_label());
    let (keys, (commit, commits)) = (pairs.key_values(&history.fields), pairs.commit_columns());
    let cells = pairs.cells();
    let sql = format!(
        "SELECT step, rid, {name}, {old}, {new}, kind, {label}, {commit}{keys}, position FROM ({cells}) {commits}"
    );
    pairs.query(sql, &[1, 5, COLUMNS.len() + history.fields.key.len()])
}
