//! `table_changes_wide`: one row for each changed row, with both images as structs.

use super::feed::CHANGE_TYPES;
use super::pairs::Pairs;
use super::{ChangeTypes, History, Need, OPTIONS, TABLE};
use crate::host::{Call, Function, Plan, Query, Result, ResultColumn, columns};
use crate::lake::scan::Side;
use crate::lake::{DUCKLAKE_NAME, RANGE};
use crate::sql::{fill, ident, join};

pub const FUNCTION: Function = Function {
    name: "table_changes_wide",
    positional: TABLE,
    named: &[RANGE, CHANGE_TYPES, OPTIONS, DUCKLAKE_NAME],
    description: "One row for each changed row, with the names of its changed columns and its old and new values as typed structs.",
    example: "SELECT snapshot_id, changed_columns, old_row, new_row FROM table_changes_wide('vitals') WHERE change_type = 'update'",
    plan,
};

const ROWS: &str = "
    SELECT step, rid, kind,
           list_select({names}, list_transform(changed, lambda position: position + 1)),
           CASE WHEN kind <> 'insert' THEN {old} END,
           CASE WHEN kind <> 'delete' THEN {new} END,
           {commit}
    FROM ({pairs}) {commits}";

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

fn query(history: &History, pairs: &Pairs) -> Query {
    let row = |side| {
        let fields = history
            .fields
            .shown
            .iter()
            .map(|field| format!("{} := {}", ident(&field.column.name), pairs.typed(side, field)));
        format!("struct_pack({})", join(fields, ", "))
    };
    let (commit, commits) = pairs.commit_columns();
    let sql = fill(
        ROWS,
        &[
            ("names", &pairs.per_slot(|field| Some(&field.column.name))),
            ("old", &row(Side::Old)),
            ("new", &row(Side::New)),
            ("commit", &commit),
            ("pairs", &pairs.rows()),
            ("commits", &commits),
        ],
    );
    pairs.query(sql, &[1, 2])
}
