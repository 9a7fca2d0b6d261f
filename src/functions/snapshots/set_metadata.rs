//! `set_snapshot_metadata(ducklake_name)`.

use std::collections::BTreeSet;

use crate::host::{Call, Function, Parameter, Plan, Result, Value};
use crate::lake::edit::{self, DRY_RUN, Edit, stored_time};
use crate::lake::log::Entry;
use crate::lake::store::Amendment;
use crate::lake::{Lake, Snapshot, SnapshotId, Version, default_lake, settings, store};
use crate::sql::literal;

pub const FUNCTION: Function = Function {
    name: "set_snapshot_metadata",
    positional: &[Parameter::text("ducklake_name")],
    named: &[
        &[
            Parameter::text("author"),
            Parameter::text("commit_message"),
            Parameter::text("commit_extra_info"),
            Parameter::any("snapshot_id"),
            Parameter::flag("overwrite", false),
            Parameter::text("reason"),
            Parameter::text("amended_by").defaulting_to("lakeledger_author"),
        ],
        DRY_RUN,
    ],
    description: "Fills in the author, message or extra info of committed snapshots, the latest by default, and logs \
                  the edit.",
    example: "CALL set_snapshot_metadata('trial', snapshot_id := 0, commit_extra_info := 'Protocol 2.1')",
    plan,
};

/// Each is an argument, and a column of `ducklake_snapshot_changes`.
const FIELDS: [&str; 3] = ["author", "commit_message", "commit_extra_info"];

fn stored(snapshot: &Snapshot) -> [&Option<String>; 3] {
    [&snapshot.author, &snapshot.commit_message, &snapshot.commit_extra_info]
}

struct Request {
    texts: [Option<String>; 3],
    snapshots: Vec<Version>,
    overwrite: bool,
    reason: Option<String>,
    amended_by: Option<String>,
}

fn plan(call: &Call) -> Result<Plan> {
    let lake = default_lake(call)?;
    let [author, message, extra_info] = FIELDS.map(|field| call.args.optional(field));
    let request = Request {
        texts: [settings::named("author", author?)?, message?, extra_info?],
        // "Latest" is fixed here, so that a retry cannot slide on to another writer's commit.
        snapshots: call.args.optional("snapshot_id")?.unwrap_or_else(|| vec![Version::Id(lake.head)]),
        overwrite: call.args.flag("overwrite", false)?,
        reason: call.args.optional("reason")?,
        amended_by: settings::author(call, "amended_by", call.args.optional("amended_by")?)?,
    };
    if request.texts.iter().all(Option::is_none) {
        bail!("there is nothing to set. Give author, commit_message or commit_extra_info");
    }
    let result = ["snapshot_id BIGINT", "field VARCHAR", "old_value VARCHAR", "new_value VARCHAR"];
    edit::plan(call, &result, lake, move |_, edit| amend(edit, &request))
}

fn amend(edit: &mut Edit, request: &Request) -> Result<Vec<Vec<Value>>> {
    let (mut rows, mut entries) = (Vec::<Vec<Value>>::new(), Vec::new());
    let mut changed: [Vec<SnapshotId>; 3] = Default::default();
    for snapshot in chosen(&edit.lake.with_past()?, &request.snapshots)? {
        for (index, old) in stored(&snapshot).into_iter().enumerate() {
            let (field, Some(new)) = (FIELDS[index], &request.texts[index]) else { continue };
            if let Some(old) = old.as_ref().filter(|_| !request.overwrite) {
                bail!(
                    "snapshot {} already has {field} set, to {}, so nothing was written. Pass overwrite := true to \
                     replace it. snapshot_amendments() keeps the old text",
                    snapshot.id,
                    literal(&old.chars().take(200).collect::<String>()),
                );
            }
            if old.as_ref() != Some(new) {
                changed[index].push(snapshot.id);
                rows.push(vec![snapshot.id.into(), field.into(), old.clone().into(), new.as_str().into()]);
                entries.push(Entry::of_amendment(&Amendment {
                    snapshot: snapshot.id,
                    field: field.to_owned(),
                    old_value: old.clone(),
                    new_value: Some(new.clone()),
                    amended_by: request.amended_by.clone(),
                    amended_at: edit.at,
                    reason: request.reason.clone(),
                }));
            }
        }
    }
    for ((field, text), snapshots) in FIELDS.into_iter().zip(&request.texts).zip(&changed) {
        edit.set_snapshot_field(snapshots, field, text.as_deref().unwrap_or_default());
    }
    let account = [request.amended_by.clone().into(), stored_time(edit.at), request.reason.clone().into()];
    let entry = |(id, row): (i64, &Vec<Value>)| [&[id.into()], &row[..], &account].concat();
    let log: Vec<_> = (store::last_amendment(&edit.lake)? + 1..).zip(&rows).map(entry).collect();
    edit.insert(store::AMENDMENTS, &log);
    edit.append(entries);
    Ok(rows)
}

/// In order and without repeats. Ids are checked against one read, however many there are.
fn chosen(lake: &Lake, versions: &[Version]) -> Result<Vec<Snapshot>> {
    let id = |version: &Version| if let Version::Id(id) = version { Ok(*id) } else { lake.resolve(version) };
    let mut ids = versions.iter().map(id).collect::<Result<BTreeSet<_>>>()?;
    let (Some(&first), Some(&last)) = (ids.first(), ids.last()) else { return Ok(Vec::new()) };
    let mut snapshots = lake.snapshots(first, last)?.to_vec();
    snapshots.retain(|snapshot| ids.remove(&snapshot.id));
    ids.into_iter().try_for_each(|missing| lake.check_snapshot(missing))?;
    Ok(snapshots)
}
