//! `file_labels(path)`.

use super::encoding::{CATALOG, ENCODING};
use crate::codebook::fields;
use crate::formats::labels::{Label, codebook_of, text_of};
use crate::formats::{FileOptions, labelled};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, columns};

pub const FUNCTION: Function = Function {
    name: "file_labels",
    positional: &[Parameter::text("path")],
    named: &[ENCODING, CATALOG, &[Parameter::flag("all_columns", false)]],
    description: "Lists the labels and the codebook of a Parquet, SAS, SPSS, Stata or Dataset-JSON file. A NULL column_name marks the \
                  table's label. all_columns adds those that have no label, value labels or missing codes.",
    example: "CALL export_labelled('subjects', 'labelled.parquet'); FROM file_labels('labelled.parquet')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let (path, options) = (call.args.required::<String>("path")?, FileOptions::from_arguments(&call.args)?);
    let all_columns = call.args.flag("all_columns", false)?;
    Ok(Plan::new(
        columns(&[&["column_name VARCHAR", "label VARCHAR", "carrier VARCHAR"][..], &fields::COLUMNS].concat()),
        move |call| {
            call.begin()?;
            let labels = labelled::labels(&call.db, &path, &options, false)?;
            let columns = labels.columns.into_iter().map(|(name, label)| (Some(name), label));
            let row = |(name, label): (Option<String>, Option<Label>)| {
                let (text, codebook) = (text_of(&label), codebook_of(&label));
                let has_codes = !codebook.value_labels.is_empty() || codebook.declares_missing();
                let is_listed = text.is_some() || has_codes || all_columns && name.is_some();
                let first = [name.into(), text.into(), label.as_ref().map(|label| label.origin.as_str()).into()];
                is_listed.then(|| first.into_iter().chain(fields::values(codebook)).collect())
            };
            Ok(Rows::values(std::iter::once((None, labels.table)).chain(columns).filter_map(row).collect()))
        },
    ))
}
