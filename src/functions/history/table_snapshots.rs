//! `list_table_snapshots`: the snapshots that touched some tables or views.

use crate::history::snapshots_of;
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE, locate_in_range};
use crate::sql::{self, literal};

pub const FUNCTION: Function = Function {
    name: "list_table_snapshots",
    positional: &[Parameter::any("tables")],
    named: &[RANGE, DUCKLAKE_NAME, &[Parameter::flag("strict", true)]],
    description: "The snapshots that touched these tables or views, through renames, rebuilds and drops, maintenance included.",
    example: "SELECT snapshot_id, author, commit_message FROM list_table_snapshots('vitals')",
    plan,
};

const COLUMNS: &[&str] = &[
    "snapshot_id BIGINT",
    "snapshot_time TIMESTAMPTZ",
    "schema_version BIGINT",
    "changes MAP(VARCHAR, VARCHAR[])",
    "author VARCHAR",
    "commit_message VARCHAR",
    "commit_extra_info VARCHAR",
];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let strict = call.args.flag("strict", true)?;
    let (lake, objects, range) = locate_in_range(call, strict)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        let ids: Vec<_> = snapshots_of(&lake, &objects, range, strict)?.into_iter().map(|id| vec![id.into()]).collect();
        let ids = sql::rows(&["snapshot_id BIGINT"], &ids);
        let sql = format!(
            "SELECT snapshot_id, snapshot_time, schema_version, changes, author, commit_message, commit_extra_info
             FROM ducklake_snapshots({}) SEMI JOIN {ids} USING (snapshot_id)",
            literal(&lake.name)
        );
        Ok(Rows::query(Query::new(sql, vec![0])))
    }))
}
