//! `get_table_comments(tables)`.

use crate::codebook::comments;
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate_all};

pub const FUNCTION: Function = Function {
    name: "get_table_comments",
    positional: &[Parameter::any("tables")],
    named: &[&[Parameter::any("version")], DUCKLAKE_NAME],
    description: "Lists the comments of tables, views and columns, as they are now or as they were at a version.",
    example: "FROM get_table_comments('*')",
    plan,
};

const COLUMNS: &[&str] =
    &["object_type VARCHAR", "schema_name VARCHAR", "table_name VARCHAR", "column_name VARCHAR", "comment VARCHAR"];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let version = |lake: &Lake| lake.version_argument(&call.args, "version");
    let (lake, objects) = locate_all(call, version, |location: &Location, at| location.as_of(call, at))?;
    let at = version(&lake)?;
    Ok(Plan::new(columns(COLUMNS), move |_| comments::list(&lake, &objects, at).map(Rows::values)))
}
