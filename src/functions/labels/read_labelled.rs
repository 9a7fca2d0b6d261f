//! `read_labelled(path)`.

use super::encoding::{CATALOG, ENCODING};
use crate::formats::union::Union;
use crate::formats::{FileOptions, labelled};
use crate::host::{Call, Function, Parameter, Plan, Result};

pub const FUNCTION: Function = Function {
    name: "read_labelled",
    positional: &[Parameter::text("path")],
    named: &[ENCODING, &[Parameter::any("as_numbers"), Parameter::text("missing").defaulting_to("'keep'")], CATALOG],
    description: "Reads a SAS (.xpt, .sas7bdat), SPSS (.sav, .zsav), Stata (.dta) or Dataset-JSON file, or a glob of them. db_write \
                  keeps the labels of the columns that a query selects from it.",
    example: "CALL export_labelled('subjects', 'subjects.sav'); FROM read_labelled('subjects.sav')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    // Opening a remote file looks up its secret, which needs a transaction.
    call.begin()?;
    let pattern: String = call.args.required("path")?;
    let options = FileOptions::from_arguments(&call.args)?;
    // Its labels reach a table through the query, but a wrong path must not pass unseen.
    options.catalog.as_ref().map(|path| labelled::catalog(&call.db, path, options.for_decoder()?)).transpose()?;
    let files = Union::open(&call.db, &pattern, options.for_decoder()?, options.as_numbers)?;
    Ok(Plan::new(files.columns(), move |_| files.rows()))
}
