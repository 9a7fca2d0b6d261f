//! `table_at`: a table as it was at a version.

use crate::diff::with_fields;
use crate::history::{History, Options};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows};
use crate::lake::{DUCKLAKE_NAME, Range, locate};

pub const FUNCTION: Function = Function {
    name: "table_at",
    positional: &[Parameter::text("table"), Parameter::any("version")],
    named: &[DUCKLAKE_NAME],
    description: "The table's rows as of a snapshot id, a time or a tag, in the columns of that time. It also reads a \
                  table that was dropped, rebuilt or archived.",
    example: "FROM table_at('vitals', 3)",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let location = locate(call, &call.args.required::<String>("table")?)?;
    let at = location.lake.resolve(&call.args.required("version")?)?;
    let options = Options { key: Some(Vec::new()), ..Options::of(call)? };
    let history =
        History::open(&location.lake, location.table_at(call, at)?, Range { start: Some(at), end: at }, options)?;
    history.check_times(&call.args)?;
    Ok(Plan::new(with_fields(Vec::new(), &history.fields.shown), move |_| {
        Ok(Rows::query(Query::new(
            format!("SELECT * EXCLUDE (rid) FROM ({})", history.rows_at(at, false)?),
            Vec::new(),
        )))
    }))
}
