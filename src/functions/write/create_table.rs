//! `create_table(data, table)`.

use super::request;
use crate::host::Function;
use crate::lake::DUCKLAKE_NAME;
use crate::lake::commit::{self, COMMIT, Declaration};
use crate::write::load::{self, Expect};
use crate::write::report;

pub const FUNCTION: Function = Function {
    name: "create_table",
    positional: request::POSITIONAL,
    named: &[request::OPTIONS, COMMIT, DUCKLAKE_NAME],
    description: "db_write that fails if the table exists.",
    example: "CALL create_table('SELECT DISTINCT site FROM subjects', 'sites')",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: report::COLUMNS,
    open: |call| load::open(call, request::read(call)?, Expect::Absent),
};
