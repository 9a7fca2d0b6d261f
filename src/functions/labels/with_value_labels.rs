//! `with_value_labels(table)`.

use crate::codebook::{source, values};
use crate::formats::labels::codebook_of;
use crate::host::{Call, Function, Parameter, Plan, Query, Result, ResultColumn, Rows};
use crate::lake::DUCKLAKE_NAME;
use crate::sql::join;
use crate::sql::types::Type;

pub const FUNCTION: Function = Function {
    name: "with_value_labels",
    positional: &[Parameter::text("table")],
    named: &[&[Parameter::any("version"), Parameter::flag("labels", true)], DUCKLAKE_NAME],
    description: "A table, a view or a query with its declared missing codes as NULL, and its labelled codes as their text. \
                  With labels := false the codes stay.",
    example: "CALL set_codebook('subjects', {site: {value_labels: MAP {1: 'North'}}}); FROM with_value_labels('subjects')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let rows = source::of_version(call, &call.args.required::<String>("table")?)?;
    let (labels, with_labels) = (source::labels(call, &rows)?, call.args.flag("labels", true)?);
    let (mut columns, mut select) = (Vec::new(), Vec::new());
    for (at, ((name, spelled), (_, label))) in rows.columns.iter().zip(&labels.columns).enumerate() {
        let of = Type::parse(spelled)?;
        let (value, is_text) = values::decoded(&format!("c{at}"), &of, codebook_of(label), with_labels);
        let sql_type = if is_text { Type::text() } else { of };
        select.push(format!("CAST({value} AS {sql_type})"));
        columns.push(ResultColumn::new(name, sql_type.to_string()));
    }
    let aliases = join((0..columns.len()).map(|at| format!("c{at}")), ", ");
    let sql = format!("SELECT {} FROM ({}\n) coded({aliases})", select.join(", "), rows.query);
    Ok(Plan::new(columns, move |_| Ok(Rows::query(Query::new(sql, Vec::new())))))
}
