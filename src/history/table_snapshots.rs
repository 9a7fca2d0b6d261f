//! `list_table_snapshots`: the snapshots that touched some tables or views.

use std::collections::BTreeSet;

use super::steps::Blur;
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, Value, columns};
use crate::lake::scan::Storage;
use crate::lake::{DUCKLAKE_NAME, Lake, Object, ObjectKind, RANGE, Range, Snapshot, Touch, locate_in_range};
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
        let ids = sql::rows(&["snapshot_id BIGINT"], &touching(&lake, &objects, range, strict)?);
        let sql = format!(
            "SELECT snapshot_id, snapshot_time, schema_version, changes, author, commit_message, commit_extra_info
             FROM ducklake_snapshots({}) SEMI JOIN {ids} USING (snapshot_id)",
            literal(&lake.name)
        );
        Ok(Rows::query(Query::new(sql, vec![0])))
    }))
}

fn touching(lake: &Lake, objects: &[Object], range: Range, strict: bool) -> Result<Vec<Vec<Value>>> {
    let names: Vec<Object> =
        objects.iter().flat_map(|object| [lake.lineage(object), lake.renames(object)].concat()).collect();
    let start = range.start.unwrap_or(lake.oldest);
    let later = lake.snapshots(start, lake.head)?;
    if let Some(first) = later.first().filter(|first| strict && first.id > start)
        && let Some(name) =
            names.iter().find(|name| name.span.begin < first.id && name.span.end.is_none_or(|end| end >= start))
    {
        bail!(
            "{}. Start at snapshot {}, or pass strict := false for the snapshots that remain",
            Blur::Expired(start, first.id.previous()).cause(&name.display_name()),
            first.id
        );
    }
    let tables: Vec<&Object> = names.iter().filter(|name| name.kind == ObjectKind::Table).collect();
    let (snapshots, mut found) = (lake.snapshots(start, range.end)?, BTreeSet::new());
    for name in &names {
        let said =
            |snapshot: &&Snapshot| name.span.contains(snapshot.id) && snapshot.touch(name.id) != Touch::default();
        found.extend(snapshots.iter().filter(said).map(|snapshot| snapshot.id).chain(name.span.bounds()));
    }
    for (table, storage) in tables.iter().zip(Storage::of_tables(lake, &tables, start.previous())?) {
        for snapshot in snapshots.iter().filter(|snapshot| table.span.contains(snapshot.id)) {
            if !found.contains(&snapshot.id) {
                let deeds = storage.deeds(snapshot)?;
                found.extend(
                    (deeds.inserted || deeds.deleted || storage.is_reshaped_at(snapshot.id)).then_some(snapshot.id),
                );
            }
        }
    }
    Ok(found.into_iter().filter(|&id| range.contains(id)).map(|id| vec![id.into()]).collect())
}
