//! `export_labelled(table_or_query, path)`.

use crate::codebook::source;
use crate::formats::labelled;
use crate::host::{Call, File, Function, Parameter, Plan, Result, Rows, columns};
use crate::lake::DUCKLAKE_NAME;

pub const FUNCTION: Function = Function {
    name: "export_labelled",
    positional: &[Parameter::text("table_or_query"), Parameter::text("path")],
    named: &[
        &[Parameter::text("format"), Parameter::flag("overwrite", false)],
        DUCKLAKE_NAME,
        &[Parameter::any("version")],
    ],
    description: "Writes rows with their labels to a Parquet, SAS transport, SPSS or Stata file. What the format \
                  cannot hold is refused, never cut.",
    example: "CALL export_labelled('subjects', 'subjects.parquet')",
    plan,
};

const COLUMNS: &[&str] = &["path VARCHAR", "format VARCHAR", "rows_written BIGINT", "labels_written BIGINT"];

fn plan(call: &Call) -> Result<Plan> {
    let (data, path): (String, String) = (call.args.required("table_or_query")?, call.args.required("path")?);
    let format = call.args.optional::<String>("format")?;
    let target = labelled::writable(format.as_deref().unwrap_or(labelled::extension(&path)))?;
    if labelled::by_extension(&path).is_some_and(|named| named != target) {
        bail!("{path} would be misnamed for the format {}. Change one to match the other", target.name());
    }
    let overwrite = call.args.flag("overwrite", false)?;
    Ok(Plan::new(columns(COLUMNS), move |call| {
        call.begin()?;
        if File::open_if_present(&call.db, &path)?.is_some() && !overwrite {
            bail!("{path} exists. Pass overwrite := true to replace it");
        }
        call.read_as_caller()?;
        let selection = match call.args.optional("version")? {
            Some(version) => source::table_at(call, &data, &version)?,
            None => source::table_or_query(call, &data)?,
        };
        let labels = source::labels(call, &selection)?;
        let rows = target.write(call, &selection, &labels, &path)?;
        let written = labels.labelled().count() as i64;
        Ok(Rows::values(vec![vec![path.into(), target.name().into(), rows.into(), written.into()]]))
    }))
}
