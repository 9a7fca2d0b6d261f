//! `verify_history()`.

use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, default_lake};
use crate::seal::parse_digest;
use crate::seal::receipt::Receipt;
use crate::seal::verify::{Outside, Verdict, verify};

pub const FUNCTION: Function = Function {
    name: "verify_history",
    positional: &[],
    named: &[&[Parameter::text("digest"), Parameter::text("path"), Parameter::flag("strict", true)], DUCKLAKE_NAME],
    description: "Works the hash chain out again from the stored rows, and holds it against the seals, and against a \
                  digest or a receipt that was kept elsewhere. With strict, anything altered or missing is an error.",
    example: "SELECT seal_id, snapshot_id, status FROM verify_history()",
    plan,
};

const COLUMNS: &[&str] =
    &["seal_id BIGINT", "snapshot_id BIGINT", "table_name VARCHAR", "status VARCHAR", "detail VARCHAR"];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let (lake, digest) = (default_lake(call)?, call.args.optional::<String>("digest")?);
    let digest = digest.map(|text| parse_digest(&text)).transpose().map_err(|error| error.during("argument digest"))?;
    Ok(Plan::new(columns(COLUMNS), move |call| {
        let receipt = call.args.optional::<String>("path")?.map(|path| Receipt::read(&call.db, &path)).transpose()?;
        let verdicts = verify(call, &lake, &Outside { digest, receipt })?;
        let failures: Vec<&Verdict> = verdicts.iter().filter(|verdict| verdict.status.is_failure()).collect();
        if let (Some(first), true) = (failures.first(), call.args.flag("strict", true)?) {
            let at = first.snapshot.map(|at| format!(" at snapshot {at}")).unwrap_or_default();
            let table = first.table.as_ref().map(|table| format!(" in the table {table}")).unwrap_or_default();
            bail!(
                "history is {}{at}{table}: {}. Pass strict := false to list all {} findings",
                first.status.word(),
                first.detail,
                failures.len()
            );
        }
        Ok(Rows::values(verdicts.into_iter().map(row).collect()))
    }))
}

fn row(Verdict { seal, snapshot, table, status, detail }: Verdict) -> Vec<Value> {
    vec![seal.into(), snapshot.into(), table.into(), status.word().into(), detail.into()]
}
