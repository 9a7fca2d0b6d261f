//! `file_labels(path)`.

use super::encoding::{self, ENCODING};
use crate::formats::labelled;
use crate::formats::labels::Label;
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, columns};

pub const FUNCTION: Function = Function {
    name: "file_labels",
    positional: &[Parameter::text("path")],
    named: &[ENCODING],
    description: "Lists the labels that a Parquet, SAS, SPSS or Stata file carries. A NULL column_name marks the \
                  table's label.",
    example: "CALL export_labelled('subjects', 'labelled.parquet'); FROM file_labels('labelled.parquet')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let (path, options) = (call.args.required::<String>("path")?, encoding::options(&call.args)?);
    Ok(Plan::new(columns(&["column_name VARCHAR", "label VARCHAR", "carrier VARCHAR"]), move |call| {
        call.begin()?;
        let labels = labelled::labels(&call.db, &path, options, false)?;
        let columns = labels.columns.into_iter().map(|(name, label)| (Some(name), label));
        let row = |(name, label): (Option<String>, Option<Label>)| {
            label.map(|label| vec![name.into(), label.text.into(), label.origin.into()])
        };
        Ok(Rows::values(std::iter::once((None, labels.table)).chain(columns).filter_map(row).collect()))
    }))
}
