//! `with_transaction(statements)`.

use crate::functions::{FUNCTIONS, WRITERS};
use crate::host::{Call, Function, Parameter, Result};
use crate::lake::DUCKLAKE_NAME;
use crate::lake::commit::{self, COMMIT, Declaration, Writer};
use crate::write::transaction::{self, Known};

pub const FUNCTION: Function = Function {
    name: "with_transaction",
    positional: &[Parameter::any("statements")],
    named: &[COMMIT, DUCKLAKE_NAME],
    description: "Runs a script, or a list of statements, as one snapshot with an author and a message. Any error \
                  rolls all of it back. steps has each statement's counts and notes.",
    example: "CALL with_transaction('UPDATE subjects SET site = site + 100', commit_message := 'Renumber the sites')",
    plan: |call| commit::plan(call, &WRITER),
};

static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: &["snapshot_id BIGINT", "author VARCHAR", "commit_message VARCHAR", transaction::STEPS],
    open,
};

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let known = Known { functions: FUNCTIONS, writers: WRITERS, own_name: FUNCTION.name };
    transaction::open(call, &call.args.required::<Vec<String>>("statements")?, &known)
}
