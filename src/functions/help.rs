//! `lakeledger_functions()`: the declarations, as a table.

use super::FUNCTIONS;
use crate::host::{Call, Function, Plan, Result, Rows, columns};

pub const FUNCTION: Function = Function {
    name: "lakeledger_functions",
    positional: &[],
    named: &[],
    description: "Lists every lakeledger function with its signature, a description and an example.",
    example: "SELECT name, signature FROM lakeledger_functions()",
    plan,
};

fn plan(_: &Call) -> Result<Plan> {
    let result = columns(&["name VARCHAR", "signature VARCHAR", "description VARCHAR", "example VARCHAR"]);
    Ok(Plan::new(result, |_| {
        let row = |f: &&Function| vec![f.name.into(), f.signature().into(), f.description.into(), f.example.into()];
        Ok(Rows::values(FUNCTIONS.iter().map(row).collect()))
    }))
}
