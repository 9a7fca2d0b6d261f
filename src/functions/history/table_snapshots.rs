//! `list_table_snapshots`: the snapshots that touched some tables or views.

use crate::history::snapshots_of;
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, RANGE, Snapshot, locate_in_range};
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
        let (ids, all) = (
            snapshots_of(&lake, &objects, range, strict)?,
            lake.snapshots(range.start.unwrap_or_default(), range.end)?,
        );
        let row = |own: &Snapshot| -> Vec<Value> {
            let texts = [&own.author, &own.commit_message, &own.commit_extra_info].map(|text| text.clone().into());
            [own.id.into(), own.live.into()].into_iter().chain(texts).collect()
        };
        let chosen: Vec<_> = all.iter().filter(|own| ids.binary_search(&own.id).is_ok()).map(row).collect();
        let chosen = sql::rows(&[&["snapshot_id BIGINT", "live BOOLEAN"], &COLUMNS[4..]].concat(), &chosen);
        let listed = |live: bool, from: String| {
            let changes = if live { "changes" } else { "changes::JSON::MAP(VARCHAR, VARCHAR[])" };
            format!(
                "SELECT snapshot_id, snapshot_time, schema_version, {changes} AS changes, {live} AS live FROM {from}"
            )
        };
        let mut lists = vec![listed(true, format!("ducklake_snapshots({})", literal(&lake.name)))];
        lists.extend(lake.last_expired().and(lake.mark()?).map(|mark| listed(false, lake.archived_snapshots(mark))));
        let sql = format!(
            "SELECT * EXCLUDE (live) FROM ({}) JOIN {chosen} USING (snapshot_id, live)",
            lists.join(" UNION ALL ")
        );
        Ok(Rows::query(Query::new(sql, vec![0])))
    }))
}
