//! `db_write(data, table)`.

use super::request;
use crate::host::Function;
use crate::lake::DUCKLAKE_NAME;
use crate::lake::commit::{self, COMMIT, Declaration};
use crate::write::load::{self, Expect};
use crate::write::report;

pub const FUNCTION: Function = Function {
    name: "db_write",
    positional: request::POSITIONAL,
    named: &[request::OPTIONS, COMMIT, DUCKLAKE_NAME, request::CHANGES],
    description: "Writes a query, table, DataFrame or file to a table in one snapshot: overwrite, append, upsert or sync.",
    example: "CALL db_write('FROM subjects', 'subjects_copy')",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: report::COLUMNS,
    open: |call| load::open(call, request::read(call)?, Expect::Either),
};
