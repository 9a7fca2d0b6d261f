//! Does away with the files, inlined rows and statistics that still hold deleted rows, and logs the erasure.

use super::follow::Found;
use super::found::Subject;
use crate::archive::commit_alone;
use crate::host::{Call, Result};
use crate::lake::commit::Fields;
use crate::lake::log::Entry;
use crate::lake::store::{self, Erasure};
use crate::lake::{Lake, Object, ObjectId, SnapshotId, archive, edit, id_list};
use crate::seal::erased::{Detail, left};
use crate::sources::Storage;
use crate::sources::archived::Archived;
use crate::sql::literal;

impl Subject {
    /// Its ids that DuckLake still has, and the archive's tables of their rows.
    pub fn holders(&self) -> Result<Vec<Object>> {
        let (live, mut ids) = (self.lake.live(), self.table_ids());
        for (stored, _) in self.ids.iter().filter(|_| live.mark().is_ok_and(|mark| mark.is_some())) {
            let archived = Archived::open(&self.lake, &stored.table);
            let records = archived.records(SnapshotId::ORIGIN, live.head)?;
            let holds = |own: &&Object| {
                own.schema == archive::SCHEMA && records.iter().any(|record| record.rows_in.as_ref() == Some(&own.name))
            };
            ids.extend(live.objects_at(live.head).filter(holds).map(|own| own.id));
        }
        Ok(live.last_names().into_values().filter(|table| ids.contains(&table.id)).cloned().collect())
    }

    /// The first snapshot that keeps a file or an inlined table with rows from `since` or later. A flush or a merge puts
    /// earlier rows in one file with them.
    pub fn first_to_expire(&self, since: SnapshotId) -> Result<SnapshotId> {
        let holders = self.holders()?;
        let storages = Storage::of_tables(self.lake.live(), &holders.iter().collect::<Vec<_>>(), SnapshotId::ORIGIN)?;
        Ok(storages.iter().filter_map(|storage| storage.first_sharing_with(since)).fold(since, SnapshotId::min))
    }

    /// The erasure that this call is to finish, if it was begun before.
    pub fn unfinished(&self, call: &Call) -> Result<Option<Erasure>> {
        let reason = call.args.optional("reason")?;
        Ok(store::erasures(&self.lake)?.into_iter().find(|own| own.is_open_for(&self.table_ids(), &reason)))
    }

    /// Records that the erasure has begun, and how much it takes. It has nothing of the filter.
    pub fn begin(&self, call: &Call, found: &Found, first: SnapshotId) -> Result<Erasure> {
        edit::apply(call, &self.lake, |edit| {
            let all = store::erasures(&edit.lake)?;
            let open = all.iter().find(|own| own.is_open_for(&self.table_ids(), &edit.reason));
            let erasure = Erasure {
                id: open.map_or(all.last().map_or(1, |last| last.id + 1), |open| open.id),
                table: self.table.id,
                table_name: self.table.display_name(),
                reason: edit.reason.clone(),
                first_snapshot: open.map_or(first, |open| open.first_snapshot.min(first)),
                rows: open.map_or(0, |open| open.rows).max(found.rows),
                versions: open.map_or(0, |open| open.versions).max(found.versions),
                is_finished: false,
            };
            edit.set_erasure(&erasure);
            Ok(erasure)
        })
    }
}

/// Writes the files of those tables that still exist again, without their deleted rows.
pub fn rewrite(call: &Call, lake: &Lake, holders: &[Object], fields: &Fields) -> Result<()> {
    let (name, fields) = (literal(&lake.name), fields.or_message("Remove erased rows from the files")?);
    let (current, deleted_by): (Vec<&Object>, _) =
        (holders.iter().filter(|table| table.span.end.is_none()).collect(), lake.head);
    for table in &current {
        let (schema, table) = (literal(&table.schema), literal(&table.name));
        let flush = format!("CALL ducklake_flush_inlined_data({name}, schema_name := {schema}, table_name := {table})");
        let rewrite =
            format!("CALL ducklake_rewrite_data_files({name}, {table}, schema := {schema}, delete_threshold := 0)");
        [flush, rewrite]
            .into_iter()
            .try_for_each(|statement| commit_alone(call, &[fields.statement(lake), statement]))?;
    }
    call.begin()?;
    let lake = lake.reopen(&call.db)?;
    for (table, storage) in current.iter().zip(Storage::of_tables(&lake, &current, SnapshotId::ORIGIN)?) {
        if storage.keeps_rows_deleted_by(deleted_by) {
            bail!(
                "DuckLake did not rewrite every file of {} that has deleted rows. If the \
                 table has auto_compact off, turn that on and call it again",
                table.display_name()
            );
        }
    }
    Ok(())
}

/// Deletes the tables' statistics, whose minimum or maximum may be an erased value, and logs the erasure.
pub fn finish(call: &Call, lake: &Lake, holders: &[Object], erasure: &Erasure, deleted_by: SnapshotId) -> Result<()> {
    let ids: Vec<ObjectId> = holders.iter().map(|table| table.id).collect();
    edit::apply(call, lake, |edit| {
        let (lake, since) = (&edit.lake.clone(), erasure.first_snapshot);
        let kept = format!(
            "SELECT min(begin_snapshot) FROM {} WHERE table_id IN {} AND end_snapshot <= {deleted_by} AND coalesce(partial_max, begin_snapshot) >= {since}",
            lake.meta("ducklake_data_file"),
            id_list(&ids)
        );
        if let Some(at) = lake.db.value::<Option<SnapshotId>>(&kept)? {
            bail!("snapshot {at} or a later one still keeps a file with the rows. Call it again");
        }
        if store::erasures(lake)?.iter().any(|own| own.id == erasure.id && own.is_finished) {
            return Ok(());
        }
        ids.iter().for_each(|&table| edit.delete_statistics(table, None));
        edit.set_erasure(&Erasure { is_finished: true, ..erasure.clone() });
        let left = left(lake)?.remove(&erasure.id).unwrap_or_default();
        let detail = Detail { erasure_id: erasure.id, versions_erased: erasure.versions, left };
        edit.log(Entry {
            old_value: Some(erasure.rows.to_string()),
            detail: serde_json::to_string(&detail).ok(),
            ..Entry::new("erased", Some(erasure.table_name.clone()), Some(lake.head))
        });
        Ok(())
    })
}
