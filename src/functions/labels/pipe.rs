//! `__lakeledger_pipe(ticket)`, which only lakeledger's own SQL calls.

use crate::formats::pipe;
use crate::host::{Call, Function, Parameter, Plan, Result, columns};

pub const FUNCTION: Function = Function {
    name: pipe::NAME,
    positional: &[Parameter::text("ticket")],
    named: &[],
    description: "Carries a file's bytes from export_labelled to COPY.",
    example: "",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    let ticket: String = call.args.required("ticket")?;
    Ok(Plan::new(columns(&["bytes BLOB"]), move |_| pipe::claim(&ticket)))
}
