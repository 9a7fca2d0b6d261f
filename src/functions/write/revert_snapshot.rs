//! `revert_snapshot(version)`.

use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Writer};
use crate::lake::{DUCKLAKE_NAME, default_lake, locate};
use crate::write::revert::Revert;

pub const FUNCTION: Function = Function {
    name: "revert_snapshot",
    positional: &[Parameter::any("version")],
    named: &[
        &[Parameter::text("table_name"), Parameter::any("key"), Parameter::flag("strict", true)],
        COMMIT,
        DUCKLAKE_NAME,
        &[Parameter::text("on_conflict").defaulting_to("'fail'")],
    ],
    description: "Adds a snapshot that undoes one commit's row changes and keeps later edits to other cells. A cell that \
                  has changed again is a conflict: a dry run lists it, and the call fails unless on_conflict is 'skip'.",
    example: "CALL revert_snapshot(3, dry_run := true)",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: &[
        "table_name VARCHAR",
        "rowid BIGINT",
        "column_name VARCHAR",
        "current_value VARCHAR",
        "restored_value VARCHAR",
        "status VARCHAR",
        "snapshot_id BIGINT",
        "row_key VARCHAR",
    ],
    open,
};

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let only = call.args.optional::<String>("table_name")?.map(|name| locate(call, &name)).transpose()?;
    let lake = only.as_ref().map_or_else(|| default_lake(call), |only| Ok(only.lake.clone()))?;
    let version = lake.resolve(&call.args.required("version")?)?;
    let skips_conflicts = match call.args.optional::<String>("on_conflict")?.map(|how| how.to_lowercase()).as_deref() {
        None | Some("fail" | "error") => false,
        Some("skip") => true,
        Some(other) => bail!("on_conflict is 'fail' or 'skip', not '{other}'"),
    };
    Ok(Box::new(Revert { lake, only, version, skips_conflicts }))
}
