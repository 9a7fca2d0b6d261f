//! `table_row_versions`: one row for each version of each row.

use crate::diff::with_fields;
use crate::history::{History, Options, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Result, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE, Range, locate};

pub const FUNCTION: Function = Function {
    name: "table_row_versions",
    positional: TABLE,
    named: &[
        RANGE,
        &[
            Parameter::any("key"),
            Parameter::any("columns"),
            Parameter::any("exclude"),
            Parameter::text("row_filter"),
            Parameter::flag("strict", true),
        ],
        DUCKLAKE_NAME,
    ],
    description: "A type 2 dimension: one row for each version of each row, with when it held, who wrote it and what \
                  ended it. Neighbours that are equal in the chosen columns are one.",
    example: "FROM table_row_versions('vitals') WHERE ended_by = 'update'",
    plan,
};

const COLUMNS: &[&str] = &[
    "valid_from_snapshot BIGINT",
    "valid_to_snapshot BIGINT",
    "valid_from TIMESTAMPTZ",
    "valid_to TIMESTAMPTZ",
    "ended_by VARCHAR",
    "author VARCHAR",
    "commit_message VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let location = locate(call, &call.args.required::<String>("table")?)?;
    let range = location.lake.range(&call.args)?;
    let history = History::at(call, &location, Range { start: None, ..range }, Options::of(call)?)?;
    let mut result = with_fields(columns(COLUMNS), &history.versioned_fields());
    result.rotate_left(COLUMNS.len());
    Ok(Plan::new(result, move |_| history.row_versions(range.start)))
}
