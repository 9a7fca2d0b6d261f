//! `replace_table(data, table)`.

use super::request;
use crate::host::Function;
use crate::lake::DUCKLAKE_NAME;
use crate::lake::commit::{self, COMMIT, Declaration};
use crate::write::load::{self, Expect};
use crate::write::report;

pub const FUNCTION: Function = Function {
    name: "replace_table",
    positional: request::POSITIONAL,
    named: &[request::OPTIONS, COMMIT, DUCKLAKE_NAME, request::CHANGES],
    description: "db_write that fails unless the table exists.",
    example: "CALL replace_table('FROM subjects WHERE site IS NOT NULL', 'subjects')",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: report::COLUMNS,
    open: |call| load::open(call, request::read(call)?, Expect::Present),
};
