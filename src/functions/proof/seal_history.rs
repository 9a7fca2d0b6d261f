//! `seal_history()`.

use crate::formats::output::write_text;
use crate::functions::archive::archive_history::{tables, with_all_tables};
use crate::host::{Call, File, Function, Parameter, Plan, Result, Rows, columns};
use crate::lake::edit::{self, DRY_RUN, REASON};
use crate::lake::{DUCKLAKE_NAME, settings};
use crate::seal::{hex, receipt, seal};
use crate::sql::{parse_name, same_name};

pub const FUNCTION: Function = Function {
    name: "seal_history",
    positional: &[],
    named: &[
        &[Parameter::any("tables").defaulting_to("'*'")],
        REASON,
        &[
            Parameter::text("sealed_by").defaulting_to("lakeledger_author"),
            Parameter::text("path"),
            Parameter::flag("overwrite", false),
        ],
        DRY_RUN,
        DUCKLAKE_NAME,
    ],
    description: "Extends a hash chain over the history to the latest snapshot, and returns its digest. path writes a \
                  receipt, to keep and sign elsewhere.",
    example: "CALL seal_history(reason := 'Database lock', path := 'lock.txt')",
    plan,
};

const COLUMNS: &[&str] = &[
    "seal_id BIGINT",
    "snapshot_id BIGINT",
    "digest VARCHAR",
    "sealed_by VARCHAR",
    "sealed_at TIMESTAMPTZ",
    "reason VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    edit::admit(call, &tables(&with_all_tables(call)?)?.0)?;
    let by = settings::author(call, "sealed_by", call.args.optional("sealed_by")?)?;
    let path = call.args.optional::<String>("path")?;
    if path.as_ref().is_some_and(|path| path.trim().is_empty()) {
        bail!("path is empty. Name a file for the receipt, or leave it out");
    }
    Ok(Plan::new(columns(COLUMNS), move |call| {
        let (call, path) =
            (&with_all_tables(call)?, path.filter(|_| !call.args.flag("dry_run", false).unwrap_or(true)));
        if let Some(path) = &path
            && File::open_if_present(&call.db, path)?.is_some_and(|file| file.size().is_ok_and(|size| size > 0))
            && !call.args.flag("overwrite", false)?
        {
            bail!("{path} exists, and may be an earlier receipt. Choose another path, or pass overwrite := true");
        }
        let written = call.args.required::<Vec<String>>("tables")?;
        let made = seal(call, by, || {
            let (lake, tables) = tables(call)?;
            let is_all = |name: &String| match parse_name(name).as_deref() {
                Ok([first, _]) if !same_name(first, &lake.name) || lake.schema_named(first).is_some() => false,
                parts => parts.is_ok_and(|parts| parts.len() <= 2) && name.trim_end().ends_with('*'),
            };
            let are_all = written.iter().any(is_all);
            Ok((lake, tables, are_all))
        })?;
        let digest = hex(&made.digest);
        if let Some(path) = &path {
            let cause = format!("seal {} is made, with the digest {digest}, but it has no receipt", made.id);
            write_text(&call.db, path, &receipt::text(&made)).map_err(|error| error.during(cause))?;
        }
        let (entry, first) = (made.entry, [made.id.into(), made.snapshot.into(), digest.into()]);
        Ok(Rows::values(vec![[first, [entry.by.into(), entry.at.into(), entry.reason.into()]].concat()]))
    }))
}
