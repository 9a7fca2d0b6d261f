//! `set_table_key(table, columns)`.

use crate::host::{Call, Function, Parameter, Plan, Result, Value};
use crate::lake::edit::{self, DRY_RUN, REASON};
use crate::lake::{Column, DUCKLAKE_NAME, find_column, locate};
use crate::write::unique::check_unique;

pub const FUNCTION: Function = Function {
    name: "set_table_key",
    positional: &[Parameter::text("table"), Parameter::any("columns")],
    named: &[DRY_RUN, DUCKLAKE_NAME, REASON],
    description: "Stores the columns that identify a table's rows, as the default key of every history function. NULL \
                  clears it.",
    example: "CALL set_table_key('subjects', ['subject_id'])",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let location = locate(call, &call.args.required::<String>("table")?)?;
    let names: Vec<String> = call.args.optional("columns")?.unwrap_or_default();
    let result = ["table_name VARCHAR", "position BIGINT", "column_name VARCHAR"];
    edit::plan(call, &result, location.lake.clone(), move |call, edit| {
        let table = location.within(&edit.lake).table(call)?;
        let (shown, columns) = (table.display_name(), edit.lake.columns(table.id, edit.lake.head)?);
        let mut key: Vec<&Column> = Vec::new();
        for name in &names {
            let column = find_column(&columns, name, &shown)?;
            if key.iter().any(|known| known.id == column.id) {
                bail!("the column \"{}\" is in the key twice. Name it once", column.name);
            }
            key.push(column);
        }
        if !key.is_empty() {
            check_unique(&edit.lake, &table, &key)?;
        }
        edit.set_key(&table, &key)?;
        let row = |(position, column): (i64, &Column)| -> Vec<Value> {
            vec![shown.as_str().into(), position.into(), column.name.as_str().into()]
        };
        Ok((1..).zip(key).map(row).collect())
    })
}
