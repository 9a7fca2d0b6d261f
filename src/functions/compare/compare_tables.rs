//! `compare_tables(old, new)`.

use crate::compare::{Columns, Rules, Side, differences, prepare};
use crate::diff::TOLERANCES;
use crate::formats;
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, columns};
use crate::lake::DUCKLAKE_NAME;

pub const FUNCTION: Function = Function {
    name: "compare_tables",
    positional: &[Parameter::text("old"), Parameter::text("new")],
    named: &[
        &[
            Parameter::any("key"),
            Parameter::any("old_version"),
            Parameter::any("new_version"),
            Parameter::any("columns"),
            Parameter::any("exclude"),
        ],
        TOLERANCES,
        &[
            Parameter::flag("ignore_case", false),
            Parameter::flag("ignore_spaces", false),
            Parameter::flag("attributes", true),
            Parameter::any("file_options"),
        ],
        DUCKLAKE_NAME,
    ],
    description: "One row for each difference between two tables, versions, queries, files or DataFrames. No rows means \
                  that they are equal. It needs no lake.",
    example: "FROM compare_tables('vitals', 'vitals', old_version := 3, key := ['subject_id', 'visit'])",
    plan,
};

const COLUMNS: &[&str] = &[
    "difference VARCHAR",
    "row_key VARCHAR",
    "column_name VARCHAR",
    "old_value VARCHAR",
    "new_value VARCHAR",
    "delta DOUBLE",
];

fn plan(call: &Call) -> Result<Plan> {
    let rules = Rules::of(&call.args)?;
    prepare(call)?;
    Ok(Plan::new(columns(COLUMNS), move |call| {
        call.run_prepared()?;
        call.begin()?;
        let sides = Side::both(call, call.args.flag("attributes", true)?).map_err(formats::explain)?;
        call.db.log_stage("comparing two tables");
        let rules = rules.allow_for(sides.each_ref().map(|side| side.habits));
        let queries = differences(&call.db, &sides, &Columns::of(&call.args, &sides, &rules)?, &rules)?;
        Ok(Rows::Queries(Box::new(queries.into_iter().map(Ok))))
    }))
}
