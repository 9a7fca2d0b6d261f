//! `get_table_changes`: one row for each row image.

use super::fields::with_fields;
use super::pairs::Pairs;
use super::{ChangeTypes, History, Need, OPTIONS, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, columns};
use crate::lake::scan::Side;
use crate::lake::{DUCKLAKE_NAME, RANGE};
use crate::sql::{fill, join};

pub(super) const CHANGE_TYPES: &[Parameter] =
    &[Parameter::any("change_types").defaulting_to("['insert', 'update', 'delete']")];

pub const FUNCTION: Function = Function {
    name: "get_table_changes",
    positional: TABLE,
    named: &[RANGE, CHANGE_TYPES, OPTIONS, DUCKLAKE_NAME],
    description: "The change feed: each inserted or deleted row, and each updated row before and after.",
    example: "FROM get_table_changes('vitals') WHERE change_type <> 'insert'",
    plan,
};

const COLUMNS: &[&str] = &["snapshot_id BIGINT", "rowid BIGINT", "change_type VARCHAR"];

const IMAGES: &str = "
    SELECT step, rid,
           CASE WHEN kind <> 'update' THEN kind WHEN is_new THEN 'update_postimage' ELSE 'update_preimage' END{values},
           is_new
    FROM (SELECT *, {is_new} AS is_new FROM ({pairs}))";

fn plan(call: &Call) -> Result<Plan> {
    let (history, types) = (History::of(call)?, ChangeTypes::of(call, ChangeTypes::ALL)?);
    Ok(Plan::new(with_fields(columns(COLUMNS), &history.fields.shown), move |_| {
        history.relay(types, Need::Rows, query)
    }))
}

fn query(history: &History, pairs: &Pairs) -> Query {
    let shown = &history.fields.shown;
    let values = shown.iter().map(|field| {
        format!(", CASE WHEN is_new THEN {} ELSE {} END", pairs.typed(Side::New, field), pairs.typed(Side::Old, field))
    });
    let is_new = match pairs.batch.two_sided() {
        true => "unnest(CASE kind WHEN 'update' THEN [false, true] ELSE [kind = 'insert'] END)",
        false => "kind = 'insert'",
    };
    let sql = fill(IMAGES, &[("values", &join(values, "")), ("is_new", is_new), ("pairs", &pairs.rows())]);
    pairs.query(sql, &[1, COLUMNS.len() + shown.len()])
}
