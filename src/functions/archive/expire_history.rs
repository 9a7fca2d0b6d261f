//! `expire_history(before)`.

use super::archive_history::{self, WRITER, tables, with_all_tables};
use crate::archive::expire::{Expiry, clean_up};
use crate::archive::with_replaced;
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::commit::{self, COMMIT};
use crate::lake::edit::REASON;
use crate::lake::{DUCKLAKE_NAME, Snapshot};
use crate::sql::{join, literal};

pub const FUNCTION: Function = Function {
    name: "expire_history",
    positional: &[Parameter::any("before")],
    named: &[
        &[
            Parameter::any("tables").defaulting_to("'*'"),
            Parameter::flag("cleanup", false),
            Parameter::flag("strict", true),
        ],
        REASON,
        COMMIT,
        DUCKLAKE_NAME,
    ],
    description: "Archives these tables, checks the archive against the lake, and expires the snapshots older than a \
                  version, except tagged ones. cleanup also deletes the files that no snapshot needs.",
    example: "CALL expire_history(now() - INTERVAL 30 DAYS, cleanup := true, reason := 'Retention')",
    plan,
};

const COLUMNS: &[&str] = &["snapshot_id BIGINT", "snapshot_time TIMESTAMPTZ", "status VARCHAR", "detail VARCHAR"];

fn plan(call: &Call) -> Result<Plan> {
    let (lake, fields) = commit::admit(&with_all_tables(call)?, &WRITER)?;
    // It is fixed here, so that no commit that lands later can expire.
    let before = lake.last_seen(&call.args.required("before")?)?;
    Ok(Plan::new(columns(COLUMNS), move |call| {
        let (call, dry_run) = (&with_all_tables(call)?, call.args.flag("dry_run", false)?);
        archive_history::run(call, &lake, &fields)?;
        call.begin()?;
        let (lake, tables) = tables(call)?;
        let mut expiry = Expiry::of(&lake, lake.oldest..before)?;
        expiry.refuse_doubts(call, &lake, &tables)?;
        if !dry_run {
            expiry.check(call, &lake, &with_replaced(&lake, &tables), call.args.flag("strict", true)?)?;
            expiry = expiry.run(call, &lake, &call.args.required::<Vec<String>>("tables")?.join(", "))?;
            if call.args.flag("cleanup", false)? {
                clean_up(call, &lake)
                    .map_err(|error| error.during("the snapshots have expired, but deleting their files failed"))?;
            }
        }
        Ok(Rows::values(expiry.snapshots.into_iter().map(row).collect()))
    }))
}

fn row((snapshot, tags): (Snapshot, Vec<String>)) -> Vec<Value> {
    let detail = (!tags.is_empty()).then(|| format!("tagged {}", join(tags.iter().map(|tag| literal(tag)), ", ")));
    vec![
        snapshot.id.into(),
        snapshot.time.into(),
        if tags.is_empty() { "expired" } else { "kept" }.into(),
        detail.into(),
    ]
}
