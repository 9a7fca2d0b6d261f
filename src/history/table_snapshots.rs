//! `list_table_snapshots`: the snapshots that touched some tables or views.

use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, Lake, Object, RANGE, Range, SnapshotId, Touch, locate_all};
use crate::sql::{self, literal};

pub const FUNCTION: Function = Function {
    name: "list_table_snapshots",
    positional: &[Parameter::any("tables")],
    named: &[RANGE, DUCKLAKE_NAME],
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
    let (lake, objects) = locate_all(
        call,
        |lake| Ok(lake.head),
        |location, _| location.last_holder().cloned().ok_or_else(|| location.missing(call)),
    )?;
    let range = lake.range(&call.args)?;
    Ok(Plan::new(columns(COLUMNS), move |_| {
        let ids = sql::rows(&["snapshot_id BIGINT"], &touching(&lake, &objects, range)?);
        let sql = format!(
            "SELECT snapshot_id, snapshot_time, schema_version, changes, author, commit_message, commit_extra_info
             FROM ducklake_snapshots({}) SEMI JOIN {ids} USING (snapshot_id)",
            literal(&lake.name)
        );
        Ok(Rows::query(Query::new(sql, vec![0])))
    }))
}

fn touching(lake: &Lake, objects: &[Object], range: Range) -> Result<Vec<Vec<Value>>> {
    let names: Vec<Object> =
        objects.iter().flat_map(|object| [lake.lineage(object), lake.renames(object)].concat()).collect();
    let mut snapshots = lake.snapshots(range.start.unwrap_or(SnapshotId::ORIGIN), range.end)?;
    snapshots.retain(|snapshot| {
        names.iter().any(|name| {
            name.span.bounds().any(|bound| bound == snapshot.id)
                || (name.span.contains(snapshot.id) && snapshot.touch(name.id) != Touch::default())
        })
    });
    Ok(snapshots.iter().map(|snapshot| vec![snapshot.id.into()]).collect())
}
