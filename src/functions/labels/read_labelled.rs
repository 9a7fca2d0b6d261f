//! `read_labelled(path)`.

use super::encoding::{self, ENCODING};
use crate::formats::union::Union;
use crate::host::{Call, Function, Parameter, Plan, Result};

pub const FUNCTION: Function = Function {
    name: "read_labelled",
    positional: &[Parameter::text("path")],
    named: &[ENCODING, &[Parameter::any("as_numbers")]],
    description: "Reads a SAS (.xpt, .sas7bdat), SPSS (.sav, .zsav) or Stata (.dta) file, or a glob of them. db_write \
                  keeps the labels of the columns that a query selects from it.",
    example: "CALL export_labelled('subjects', 'subjects.sav'); FROM read_labelled('subjects.sav')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    // Opening a remote file looks up its secret, which needs a transaction.
    call.begin()?;
    let pattern: String = call.args.required("path")?;
    let as_numbers = call.args.optional("as_numbers")?.unwrap_or_default();
    let files = Union::open(&call.db, &pattern, encoding::options(&call.args)?, as_numbers)?;
    Ok(Plan::new(files.columns(), move |_| Ok(files.rows())))
}
