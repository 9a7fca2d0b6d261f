//! `table_blame`: the commit that last changed each current cell.

use crate::diff::with_fields;
use crate::history::{History, OPTIONS, Options, TABLE, blame};
use crate::host::{Call, Function, Parameter, Plan, Result, columns};
use crate::lake::{DUCKLAKE_NAME, Range, locate};

pub const FUNCTION: Function = Function {
    name: "table_blame",
    positional: TABLE,
    named: &[&[Parameter::any("version")], OPTIONS, DUCKLAKE_NAME],
    description: "One row for each cell of the table, with its value and the commit that last changed it.",
    example: "SELECT rowid, column_name, value, author FROM table_blame('vitals', row_filter := 'rowid = 0')",
    plan,
};

const COLUMNS: &[&str] = &[
    "rowid BIGINT",
    "column_name VARCHAR",
    "value VARCHAR",
    "snapshot_id BIGINT",
    "snapshot_time TIMESTAMPTZ",
    "author VARCHAR",
    "commit_message VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let location = locate(call, &call.args.required::<String>("table")?)?;
    let range = Range { start: None, end: location.lake.version_argument(&call.args, "version")? };
    let history = History::at(call, &location, range, Options::of(call)?)?;
    if !history.exists_at(range.end) {
        bail!("{} did not exist at snapshot {}", history.table.display_name(), range.end);
    }
    Ok(Plan::new(with_fields(columns(COLUMNS), &history.fields.key), move |_| blame(&history)))
}
