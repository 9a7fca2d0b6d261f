//! `ledger_log()`.

use crate::host::{Call, Function, Plan, Result, Rows, Value, columns};
use crate::lake::log::{self, Entry};
use crate::lake::{DUCKLAKE_NAME, default_lake};

pub const FUNCTION: Function = Function {
    name: "ledger_log",
    positional: &[],
    named: &[DUCKLAKE_NAME],
    description: "Lists every catalog edit, oldest first: tags, keys, amendments, expiries, seals and erasures.",
    example: "SELECT action, subject, old_value, new_value, reason FROM ledger_log()",
    plan,
};

const COLUMNS: &[&str] = &[
    "entry_id BIGINT",
    "logged_at TIMESTAMPTZ",
    "logged_by VARCHAR",
    "action VARCHAR",
    "subject VARCHAR",
    "snapshot_id BIGINT",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "reason VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let lake = default_lake(call)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        let visible =
            log::entries(&lake, 0)?.into_iter().filter(|entry| !lake.pinned || entry.snapshot <= Some(lake.head));
        Ok(Rows::values(visible.map(row).collect()))
    }))
}

fn row(entry: Entry) -> Vec<Value> {
    let Entry { id, at, by, action, subject, snapshot, old_value, new_value, reason, .. } = entry;
    let first = [id.into(), at.into(), by.into(), action.into(), subject.into(), snapshot.into()];
    first.into_iter().chain([old_value, new_value, reason].map(Value::from)).collect()
}
