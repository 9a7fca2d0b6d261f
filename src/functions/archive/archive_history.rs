//! `archive_history(tables)`.

use crate::archive::{Archiver, Founder, keep_out_of_the_catalog};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::commit::{self, COMMIT, Declaration, Fields};
use crate::lake::{DUCKLAKE_NAME, Lake, Object, locate_tables, with_archive};

pub const FUNCTION: Function = Function {
    name: "archive_history",
    positional: &[Parameter::any("tables")],
    named: &[COMMIT, DUCKLAKE_NAME],
    description: "Copies the history that is not yet archived into the lake's schema lakeledger, where it outlives the \
                  expiry of its snapshots.",
    example: "CALL archive_history('*')",
    plan,
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: &["table_name VARCHAR", "archived_through BIGINT", "rows_archived BIGINT", "snapshot_id BIGINT"],
    open: |call| tables(call).map(|(lake, tables)| Box::new(Archiver { lake, tables }) as _),
};

static FOUNDER: Declaration = Declaration { open: |call| Ok(Box::new(Founder(tables(call)?.0))), ..WRITER };

/// The tables of the argument `tables`, in a lake with its past.
pub fn tables(call: &Call) -> Result<(Lake, Vec<Object>)> {
    let (lake, tables, _) = locate_tables(&with_archive(call), false)?;
    tables.iter().try_for_each(|table| lake.refuse_archive(&table.schema, &table.name))?;
    Ok((lake, tables))
}

/// The same call with `'*'` for `tables` and its `reason` for `commit_message`, where it lacks those.
pub fn with_all_tables(call: &Call) -> Result<Call> {
    let mut call = call.clone();
    let (tables, reason) = (call.args.optional::<Value>("tables")?, call.args.optional::<String>("reason")?);
    call.args.0.insert("tables", tables.unwrap_or("*".into()));
    if call.args.optional::<String>("commit_message")?.is_none() {
        call.args.0.insert("commit_message", reason.into());
    }
    Ok(call)
}

fn plan(call: &Call) -> Result<Plan> {
    let (lake, fields) = commit::admit(call, &WRITER)?;
    Ok(Plan::new(columns(WRITER.columns), move |call| run(call, &lake, &fields).map(Rows::values)))
}

pub fn run(call: &Call, lake: &Lake, fields: &Fields) -> Result<Vec<Vec<Value>>> {
    if !call.args.flag("dry_run", false)? {
        if lake.mark()?.is_none() {
            commit::run(call, &FOUNDER, lake, fields)?;
        }
        keep_out_of_the_catalog(call, lake)?;
    }
    commit::run(call, &WRITER, lake, fields)
}
