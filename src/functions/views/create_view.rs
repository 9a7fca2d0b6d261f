//! `create_view(query, view_name)`.

use crate::functions::FUNCTIONS;
use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Writer};
use crate::lake::{DUCKLAKE_NAME, locate, placeholders};
use crate::sql::Fragment;
use crate::write::view::CreateView;

pub const FUNCTION: Function = Function {
    name: "create_view",
    positional: &[Parameter::text("query"), Parameter::text("view_name")],
    named: &[&[Parameter::flag("replace", true), Parameter::text("comment")], COMMIT, DUCKLAKE_NAME],
    description: "Stores a query as a view that works under any attach name. A replaced view keeps its comments.",
    example: "CALL create_view('SELECT site, count(*) AS n FROM subjects GROUP BY site', 'enrolment')",
    plan: |call| commit::plan(call, &WRITER),
};

pub const COLUMNS: &[&str] = &["view_name VARCHAR", "snapshot_id BIGINT"];

pub static WRITER: Declaration = Declaration { function: &FUNCTION, columns: COLUMNS, open };

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let query =
        Fragment::new(&call.args.required::<String>("query")?).map_err(|error| error.during("argument query"))?;
    let location = locate(call, &call.args.required::<String>("view_name")?)?;
    placeholders::check("the view's name", &location.name)?;
    let (replace, comment) = (call.args.flag("replace", true)?, call.args.optional("comment")?);
    Ok(Box::new(CreateView { location, query, replace, comment, functions: FUNCTIONS }))
}
