//! Undoes one commit, in each table that it changed.

use std::collections::BTreeSet;

use super::undo::Undo;
use crate::history::{History, Options};
use crate::host::{Call, Error, Result};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, Location, Object, ObjectKind, Range, Snapshot, SnapshotId, locate_parts};
use crate::sources::Storage;

pub struct Revert {
    pub lake: Lake,
    pub only: Option<Location>,
    pub version: SnapshotId,
    pub skips_conflicts: bool,
}

impl Writer for Revert {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn goes_by_committed_names(&self) -> bool {
        true
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let (lake, version) = (&self.lake, self.version);
        let Some(snapshot) = lake.snapshots(version, version)?.first().cloned() else {
            bail!("snapshot {version} has expired")
        };
        let mut outcome = Outcome { message: format!("Revert snapshot {version}"), ..Outcome::default() };
        for then in self.changed_tables(call, &snapshot)? {
            let table = self.table_now(&then)?;
            let location = locate_parts(call, vec![lake.name.clone(), table.schema.clone(), table.name.clone()])?;
            let history = |start| {
                History::open(lake, table.clone(), Range { start: Some(start), end: lake.head }, Options::of(call)?)
            };
            let (commit, since) = (history(version)?, history(version.next())?);
            commit.check_times(&call.args)?;
            if (table.id != then.id || then.span.begin == version) && commit.fields.key.is_empty() {
                bail!(
                    "{} has been rebuilt {} snapshot {version}, so only a key can find the rows. Pass key := \
                     ['column'], or use restore_table_version",
                    table.display_name(),
                    if then.span.begin == version { "by" } else { "since" },
                );
            }
            if let Some(undo) = Undo::plan(call, &location, version, &commit, &since)? {
                outcome.rows.extend(undo.listing(call)?);
                let tally = undo.apply(call, self.skips_conflicts)?;
                outcome.changed |= tally.inserted + tally.updated + tally.deleted > 0;
                outcome.tallies.push(tally);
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
        let mut objects = only.as_ref().map_or_else(|| lake.objects().to_vec(), |only| lake.lineage(only));
        // A codebook stays, as labels do.
        objects.retain(|object| object.schema != crate::lake::codebooks::SCHEMA);
        objects.retain(|object| object.span.contains(version) || object.span.end == Some(version));
        let refusal = |object: &Object| {
            Error::new(format!(
                "snapshot {version} created, dropped or altered {}, and only changes to rows can be reverted. \
                 restore_table_version brings back a table as it was at snapshot {}",
                object.display_name(),
                version.previous()
            ))
        };
        let (mut changed, mut replaced) = (Vec::new(), Vec::new());
        for object in objects.iter().filter(|object| object.span.begin == version) {
            replaced.extend([self.rebuilt_from(object)?.ok_or_else(|| refusal(object))?.id, object.id]);
            changed.push(object.clone());
        }
        objects.retain(|object| !replaced.contains(&object.id));
        let reshapes = |object: &&Object| {
            object.span.end == Some(version) || object.kind == ObjectKind::View && snapshot.touch(object.id).altered
        };
        if let Some(object) = objects.iter().find(reshapes) {
            return Err(refusal(object));
        }
        let tables: Vec<&Object> = objects.iter().filter(|object| object.kind == ObjectKind::Table).collect();
        for (&table, storage) in tables.iter().zip(Storage::of_tables(lake, &tables, version.previous())?) {
            let deeds = storage.deeds(snapshot)?;
            let has_rows = deeds.inserted || deeds.deleted;
            // A write may bring labels or a layout with its rows. Those stay.
            if storage.is_reshaped_at(version) || (snapshot.touch(table.id).altered && !has_rows) {
                return Err(refusal(table));
            }
            changed.extend(has_rows.then(|| table.clone()));
        }
        if changed.is_empty() {
            let of = only.map(|only| format!(" of {}", only.display_name())).unwrap_or_default();
            bail!("snapshot {version} changed no rows{of}. list_table_snapshots shows the snapshots of a table");
        }
        Ok(changed)
    }

    /// The table that `table` replaced at the version, if both have the same columns.
    fn rebuilt_from(&self, table: &Object) -> Result<Option<Object>> {
        let (lake, version) = (&self.lake, self.version);
        let replaced =
            |old: &Object| old.kind == ObjectKind::Table && old.id != table.id && old.span.end == Some(version);
        let Some(old) = lake.lineage(table).into_iter().nth_back(1).filter(replaced) else { return Ok(None) };
        let histories = lake.column_histories(&[old.id, table.id])?;
        let columns = |table: &Object, at| -> Result<BTreeSet<_>> {
            let columns = histories.get(&table.id).map_or(Ok(Vec::new()), |history| history.at(at))?;
            Ok(columns.iter().map(|column| (column.name.to_ascii_lowercase(), column.sql_type())).collect())
        };
        Ok((columns(&old, version.previous())? == columns(table, version)?).then_some(old))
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
