//! `revert_snapshot(version)`.

use super::undo::Undo;
use crate::history::{History, Options};
use crate::host::{Call, Function, Parameter, Result};
use crate::lake::commit::{self, COMMIT, Declaration, Outcome, Writer};
use crate::lake::{
    DUCKLAKE_NAME, Lake, Location, Object, Range, Snapshot, SnapshotId, default_lake, locate, locate_parts,
};

pub const FUNCTION: Function = Function {
    name: "revert_snapshot",
    positional: &[Parameter::any("version")],
    named: &[
        &[Parameter::text("table_name"), Parameter::any("key"), Parameter::flag("strict", true)],
        COMMIT,
        DUCKLAKE_NAME,
    ],
    description: "Adds a snapshot that undoes one commit's row changes and keeps later edits to other cells. A cell that \
                  has changed again is a conflict: the call fails, and a dry run lists it.",
    example: "CALL revert_snapshot(3, dry_run := true)",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration {
    function: &FUNCTION,
    columns: &[
        "table_name VARCHAR",
        "rowid BIGINT",
        "column_name VARCHAR",
        "current_value VARCHAR",
        "restored_value VARCHAR",
        "status VARCHAR",
        "snapshot_id BIGINT",
    ],
    open,
};

struct Revert {
    lake: Lake,
    only: Option<Location>,
    version: SnapshotId,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let only = call.args.optional::<String>("table_name")?.map(|name| locate(call, &name)).transpose()?;
    let lake = only.as_ref().map_or_else(|| default_lake(call), |only| Ok(only.lake.clone()))?;
    let version = lake.resolve(&call.args.required("version")?)?;
    Ok(Box::new(Revert { lake, only, version }))
}

impl Writer for Revert {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let (lake, version) = (&self.lake, self.version);
        let Some(snapshot) = lake.snapshots(version, version)?.pop() else { bail!("snapshot {version} has expired") };
        let mut outcome = Outcome { message: format!("Revert snapshot {version}"), ..Outcome::default() };
        for then in self.changed_tables(call, &snapshot)? {
            let table = self.table_now(&then)?;
            let location = locate_parts(call, vec![lake.name.clone(), table.schema.clone(), table.name.clone()])?;
            let history = |start| {
                History::open(lake, table.clone(), Range { start: Some(start), end: lake.head }, Options::of(call)?)
            };
            let (commit, since) = (history(version)?, history(version.next())?);
            if table.id != then.id && commit.fields.key.is_empty() {
                bail!(
                    "{} has been rebuilt since snapshot {version}, so only a key can find the rows. Pass key := \
                     ['column'], or use restore_table_version",
                    table.display_name()
                );
            }
            if let Some(undo) = Undo::plan(call, &location, version, &commit, &since)? {
                outcome.rows.extend(undo.listing(call)?);
                outcome.changed |= undo.apply(call)?;
                outcome.targets.push(location.target());
            }
            if self.only.is_some() {
                outcome.message += &format!(" in {}", table.display_name());
            }
        }
        Ok(outcome)
    }
}

impl Revert {
    /// The tables whose rows the commit changed, as they were named then.
    fn changed_tables(&self, call: &Call, snapshot: &Snapshot) -> Result<Vec<Object>> {
        let (lake, version) = (&self.lake, self.version);
        let only = self.only.as_ref().map(|only| only.table(call)).transpose()?;
        lake.refuse_nested(|object| {
            let named = object.span.bounds().any(|bound| bound == version);
            only.is_none() && (named || snapshot.touch(object.id).is_change())
        })?;
        let mut changed = Vec::new();
        for object in only.as_ref().map_or_else(|| lake.objects().to_vec(), |only| lake.lineage(only)) {
            let touch = snapshot.touch(object.id);
            let (then, has_rows) = (object.span.contains(version), touch.inserted || touch.deleted);
            // A write may bring labels or a layout with its rows. Those stay.
            let reshaped = || -> Result<bool> {
                Ok(!has_rows || lake.column_histories(&[object.id])?[&object.id].changes().contains(&version))
            };
            if object.span.bounds().any(|bound| bound == version) || (then && touch.altered && reshaped()?) {
                bail!(
                    "snapshot {version} created, dropped or altered {}, and only changes to rows can be reverted. \
                     restore_table_version brings back a table as it was at snapshot {}",
                    object.display_name(),
                    version.previous()
                );
            }
            changed.extend((then && has_rows).then_some(object));
        }
        if changed.is_empty() {
            let of = only.map(|only| format!(" of {}", only.display_name())).unwrap_or_default();
            bail!("snapshot {version} changed no rows{of}. list_table_snapshots shows the snapshots of a table");
        }
        Ok(changed)
    }

    fn table_now(&self, then: &Object) -> Result<Object> {
        let lake = &self.lake;
        let successor = || lake.objects_at(lake.head).find(|now| lake.lineage(now).contains(then));
        match lake.object_at(then.id, lake.head).or_else(successor) {
            Some(now) => Ok(now.clone()),
            None => bail!(
                "{} has been dropped since snapshot {}. Revive it with restore_table_version, or revert one of the \
                 commit's other tables with table_name",
                then.display_name(),
                self.version
            ),
        }
    }
}
