//! `data_dictionary(tables)`.

use crate::codebook::lineage::with_deep_stack;
use crate::codebook::{dictionary, fields};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, locate_all};

pub const FUNCTION: Function = Function {
    name: "data_dictionary",
    positional: &[Parameter::any("tables")],
    named: &[&[Parameter::any("version")], DUCKLAKE_NAME],
    description: "Lists every column of tables and views with its type, label and codebook. A view's columns show the labels of \
                  the columns that they select.",
    example: "SELECT table_name, column_name, type, label FROM data_dictionary('*')",
    plan: |_| Ok(Plan::new(columns(&[COLUMNS, &fields::COLUMNS].concat()), |call| with_deep_stack(|| run(call)))),
};

const COLUMNS: &[&str] = &[
    "schema_name VARCHAR",
    "table_name VARCHAR",
    "table_label VARCHAR",
    "position BIGINT",
    "column_name VARCHAR",
    "type VARCHAR",
    "nullable BOOLEAN",
    "is_key BOOLEAN",
    "label VARCHAR",
    "label_source VARCHAR",
];

fn run(call: &Call) -> Result<Rows> {
    call.begin()?;
    let version = |lake: &Lake| lake.version_argument(&call.args, "version");
    let pick = |location: &Location, at| location.as_of(call, at);
    let (lake, objects) = locate_all(call, version, pick)?;
    dictionary::rows(call, &lake, &objects, version(&lake)?).map(Rows::values)
}
