//! `table_changes_wide`: one row for each changed row, with both images as structs.

use super::feed::CHANGE_TYPES;
use crate::diff::{ChangeTypes, Need, Side, TOLERANCES};
use crate::history::{Commits, History, OPTIONS, TABLE};
use crate::host::{Call, Function, Plan, Query, Result, ResultColumn, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};
use crate::sql::{ident, join};

pub const FUNCTION: Function = Function {
    name: "table_changes_wide",
    positional: TABLE,
    named: &[RANGE, CHANGE_TYPES, OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "One row for each changed row, with the names of its changed columns and its old and new values as typed structs.",
    example: "SELECT snapshot_id, changed_columns, old_row, new_row FROM table_changes_wide('vitals') WHERE change_type = 'update'",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let (history, types) = (History::of(call)?, ChangeTypes::of(call, ChangeTypes::ALL)?);
    let fields =
        history.fields.shown.iter().map(|field| format!("{} {}", ident(&field.column.name), field.column.sql_type()));
    let row_type = format!("STRUCT({})", join(fields, ", "));
    let mut result =
        columns(&["snapshot_id BIGINT", "rowid BIGINT", "change_type VARCHAR", "changed_columns VARCHAR[]"]);
    result.extend(["old_row", "new_row"].map(|name| ResultColumn::new(name, &row_type)));
    result.extend(columns(&["snapshot_time TIMESTAMPTZ", "author VARCHAR", "commit_message VARCHAR"]));
    Ok(Plan::new(result, move |_| history.relay(types, Need::Rows, query)))
}

fn query(history: &History, batch: &Commits) -> Query {
    let pairs = &batch.pairs;
    let row = |side| {
        let fields = history
            .fields
            .shown
            .iter()
            .map(|field| format!("{} := {}", ident(&field.column.name), pairs.typed(side, field)));
        format!("struct_pack({})", join(fields, ", "))
    };
    let names = pairs.per_slot(|field| Some(&field.column.name));
    let rows = pairs
        .rows()
        .select()
        .column("snapshot_id", "step")
        .column("rowid", "rid")
        .column("change_type", "kind")
        .column("changed_columns", format!("list_select({names}, list_transform(changed, lambda slot: slot + 1))"))
        .column("old_row", format!("CASE WHEN kind <> 'insert' THEN {} END", row(Side::Old)))
        .column("new_row", format!("CASE WHEN kind <> 'delete' THEN {} END", row(Side::New)));
    batch.query(batch.credit(rows), &["rowid", "change_type"])
}
