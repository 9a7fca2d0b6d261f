//! `snapshot_amendments()`.

use crate::host::{Call, Function, Plan, Result, Rows, Value, columns};
use crate::lake::store::{self, Amendment};
use crate::lake::{DUCKLAKE_NAME, default_lake};

pub const FUNCTION: Function = Function {
    name: "snapshot_amendments",
    positional: &[],
    named: &[DUCKLAKE_NAME],
    description: "Lists every edit that set_snapshot_metadata has made, oldest first, with the text that it replaced.",
    example: "FROM snapshot_amendments()",
    plan,
};

const COLUMNS: &[&str] = &[
    "snapshot_id BIGINT",
    "field VARCHAR",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "amended_by VARCHAR",
    "amended_at TIMESTAMPTZ",
    "reason VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let lake = default_lake(call)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        let visible = store::amendments(&lake)?.into_iter().filter(|amendment| amendment.snapshot <= lake.head);
        Ok(Rows::values(visible.map(row).collect()))
    }))
}

fn row(amendment: Amendment) -> Vec<Value> {
    let Amendment { snapshot, field, old_value, new_value, amended_by, amended_at, reason } = amendment;
    vec![
        snapshot.into(),
        field.into(),
        old_value.into(),
        new_value.into(),
        amended_by.into(),
        amended_at.into(),
        reason.into(),
    ]
}
