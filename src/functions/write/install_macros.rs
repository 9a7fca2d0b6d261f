//! `install_macros()`.

use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Writer};
use crate::lake::{DUCKLAKE_NAME, default_lake};
use crate::write::macros::install::InstallMacros;

pub const FUNCTION: Function = Function {
    name: "install_macros",
    positional: &[],
    named: &[&[Parameter::flag("overwrite", false)], COMMIT, DUCKLAKE_NAME],
    description: "Stores the SQL macros snapshot_cell_changes, column_labels and column_label in the lake, for clients \
                  that cannot load an extension. overwrite replaces other macros of those names.",
    example: "CALL install_macros()",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration =
    Declaration { function: &FUNCTION, columns: &["name VARCHAR", "snapshot_id BIGINT"], open };

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    Ok(Box::new(InstallMacros { lake: default_lake(call)?, overwrite: call.args.flag("overwrite", false)? }))
}
