//! `get_table_changes`: one row for each row image.

use crate::diff::{ChangeTypes, Need, Side, TOLERANCES, with_fields};
use crate::history::{Commits, History, OPTIONS, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE};

pub(super) const CHANGE_TYPES: &[Parameter] =
    &[Parameter::any("change_types").defaulting_to("['insert', 'update', 'delete']")];

pub const FUNCTION: Function = Function {
    name: "get_table_changes",
    positional: TABLE,
    named: &[RANGE, CHANGE_TYPES, OPTIONS, TOLERANCES, DUCKLAKE_NAME],
    description: "The change feed: each inserted or deleted row, and each updated row before and after.",
    example: "FROM get_table_changes('vitals') WHERE change_type <> 'insert'",
    plan,
};

const COLUMNS: &[&str] = &["snapshot_id BIGINT", "rowid BIGINT", "change_type VARCHAR"];

fn plan(call: &Call) -> Result<Plan> {
    let (history, types) = (History::of(call)?, ChangeTypes::of(call, ChangeTypes::ALL)?);
    Ok(Plan::new(with_fields(columns(COLUMNS), &history.fields.shown), move |_| {
        history.relay(types, Need::Rows, query)
    }))
}

fn query(history: &History, batch: &Commits) -> Query {
    let pairs = &batch.pairs;
    let values = history.fields.shown.iter().map(|field| {
        format!("CASE WHEN is_new THEN {} ELSE {} END", pairs.typed(Side::New, field), pairs.typed(Side::Old, field))
    });
    let is_new = match pairs.batch.two_sided() {
        true => "unnest(CASE kind WHEN 'update' THEN [false, true] ELSE [kind = 'insert'] END)",
        false => "kind = 'insert'",
    };
    let kind = "CASE WHEN kind <> 'update' THEN kind WHEN is_new THEN 'update_postimage' ELSE 'update_preimage' END";
    let images = pairs
        .rows()
        .then("images", format!("SELECT *, {is_new} AS is_new FROM changes"))
        .select()
        .column("snapshot_id", "step")
        .column("rowid", "rid")
        .column("change_type", kind)
        .columns("value", values)
        .column("is_new", "is_new");
    batch.query(images, &["rowid", "is_new"])
}
