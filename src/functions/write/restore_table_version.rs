//! `restore_table_version(table, version)`.

use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Writer};
use crate::lake::{DUCKLAKE_NAME, locate, with_archive};
use crate::write::report;
use crate::write::restore::Restore;

pub const FUNCTION: Function = Function {
    name: "restore_table_version",
    positional: &[Parameter::text("table"), Parameter::any("version")],
    named: &[COMMIT, DUCKLAKE_NAME],
    description: "Adds a snapshot in which a table has the rows, columns and comments of an earlier version. It writes \
                  only the rows that differ where it can, and revives a dropped table.",
    example: "CALL restore_table_version('vitals', 3)",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration { function: &FUNCTION, columns: report::COLUMNS, open };

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let location = locate(&with_archive(call), &call.args.required::<String>("table")?)?;
    let version = location.lake.resolve(&call.args.required("version")?)?;
    Ok(Box::new(Restore::new(location, version)))
}
