//! `check_history`: what stands between a table and a complete audit trail.

use crate::archive::{mismatches, with_replaced};
use crate::history::Options;
use crate::history::check::{Finding, expired_tags, findings, unfinished_erasures, vanished_tables};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, Object, ObjectKind, RANGE, locate_in_range, store};

pub const FUNCTION: Function = Function {
    name: "check_history",
    positional: &[Parameter::any("tables")],
    named: &[RANGE, DUCKLAKE_NAME, &[Parameter::flag("deep", false)]],
    description: "Lists what weakens these tables' history: expired snapshots, rebuilds, unsound rowids, repeated keys, \
                  commits with no author or message, amendments and expired tags, and says how far each is archived. deep also \
                  holds every commit against DuckLake's own time travel, and the archive against the lake. No rows means that it found none.",
    example: "FROM check_history('*')",
    plan,
};

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let (lake, tables, range) = locate_in_range(call, false)?;
    let (options, deep) = (Options::of(call)?, call.args.flag("deep", false)?);
    let whole_lake = call.args.required::<Vec<String>>("tables")?.iter().any(|name| name.trim() == "*");
    if let [view] = &tables[..]
        && !call.args.required::<Vec<String>>("tables")?.iter().any(|name| name.trim_end().ends_with('*'))
    {
        view.clone().into_table()?;
    }
    let result = ["table_name VARCHAR", "snapshot_id BIGINT", "finding VARCHAR", "detail VARCHAR", "severity VARCHAR"];
    Ok(Plan::new(columns(&result), move |call| {
        let row = |table: Option<String>, keyed: bool, found: Finding| -> Vec<Value> {
            let severity = found.severity(keyed);
            vec![table.into(), found.snapshot.into(), found.finding.into(), found.detail.into(), severity.into()]
        };
        let (amendments, mut rows) = (store::amendments(&lake)?, Vec::new());
        let tables: Vec<&Object> = tables.iter().filter(|table| table.kind == ObjectKind::Table).collect();
        for (table, (keyed, found)) in tables.iter().zip(findings(&lake, &tables, range, &options, &amendments, deep)?)
        {
            rows.extend(found.into_iter().map(|found| row(Some(table.display_name()), keyed, found)));
        }
        let tables: Vec<Object> = tables.into_iter().cloned().collect();
        for found in if deep { mismatches(call, &lake, &with_replaced(&lake, &tables), range)? } else { Vec::new() } {
            let finding = Finding { snapshot: found.snapshot, finding: "archive_mismatch", detail: found.cause() };
            rows.extend((!found.is_doubt).then(|| row(found.table, false, finding)));
        }
        rows.extend(unfinished_erasures(&lake)?.into_iter().map(|(table, found)| row(Some(table), false, found)));
        let vanished = if whole_lake { vanished_tables(&lake, range)? } else { Vec::new() };
        rows.extend(vanished.into_iter().chain(expired_tags(&lake, range)?).map(|found| row(None, false, found)));
        Ok(Rows::values(rows))
    }))
}
