//! What each snapshot did to a table's rows, from its files, delete files and inlined stamps.
//!
//! The snapshot's own log can add to this, and can never take from it.

use std::collections::BTreeSet;

use super::contents::{read_deletes, stamps};
use super::events::{Rowids, Stamps};
use super::listed::{DataFile, Deletes};
use super::storage::Storage;
use crate::host::Result;
use crate::lake::{Snapshot, SnapshotId};

/// How far a retried commit can be from the id that it first tried. DuckLake gives up after far fewer attempts.
pub const RETRY_REACH: i64 = 256;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Deeds {
    /// Whether rows may have been written, and deleted.
    pub inserted: bool,
    pub deleted: bool,
    /// Maintenance moved the live rows to other files, and did nothing else.
    pub rewritten: bool,
    /// Deletes carry its id that are those of a later commit, which tried this id first.
    pub borrowed: bool,
    pub rowids: Rowids,
}

impl Storage {
    pub fn deeds(&self, snapshot: &Snapshot) -> Result<Deeds> {
        let (id, events, said) = (snapshot.id, &self.events, snapshot.touch(self.table.id));
        if (said.rewritten || said.merged) && !said.is_change() {
            return Ok(Deeds { rewritten: said.rewritten, ..Deeds::default() });
        }
        let mut deeds = Deeds {
            inserted: said.inserted || events.written.contains(&id),
            deleted: said.deleted || events.ended.contains(&id),
            ..Deeds::default()
        };
        if !deeds.inserted && events.mixed_writes.is_some_and(|(first, last)| first < id && id < last) {
            let stamps = self.stamped_writes()?;
            deeds.inserted = stamps.known.contains_key(&id) || (snapshot.logs_nothing() && stamps.may_hold(id));
        }
        if !deeds.deleted && events.file_deletes.is_some_and(|(first, last)| first <= id && id <= last) {
            let stamps = self.stamped_deletes()?;
            if let Some(&file) = stamps.known.get(&id) {
                deeds.borrowed = file >= snapshot.next_file_id && self.was_tried_by_a_later_commit(snapshot)?;
                deeds.deleted = !deeds.borrowed;
            } else {
                deeds.deleted = snapshot.may_touch(self.table.id) && stamps.may_hold(id);
            }
        }
        if deeds.inserted && deeds.deleted {
            deeds.rowids = events.rowids.get(&id).copied().unwrap_or_default();
            if said.inserted && !said.deleted && !said.flushed && self.started_afresh(id, deeds.rowids)? {
                deeds.rowids = Rowids::Replaced;
            }
        }
        Ok(deeds)
    }

    /// Whether no earlier row outlived this snapshot, and its own may have taken their rowids.
    fn started_afresh(&self, at: SnapshotId, in_files: Rowids) -> Result<bool> {
        if self.files.iter().any(|file| file.span.begin < at && file.span.contains(at)) {
            return Ok(false);
        }
        let versions = self.inlined_versions();
        let inlined = self.lake.db.query(&format!(
            "SELECT count(*) FILTER (deleted IS NULL OR deleted > {at}), max(rid) FILTER (deleted = {at})
             FROM ({versions}) WHERE written < {at}"
        ))?;
        let (survivors, last) = (inlined[0].get::<i64>(0)?, inlined[0].get::<Option<i64>>(1)?);
        let reuses = |file: &DataFile| {
            file.span.begin == at && file.row_id_start.zip(last).is_some_and(|(start, last)| start <= last)
        };
        let wrote_inlined = self.inlined.iter().any(|table| table.written.contains(&at));
        Ok(survivors == 0 && (in_files == Rowids::Renumbered || wrote_inlined || self.files.iter().any(reuses)))
    }

    /// DuckLake lets a commit pass only those that left its table alone, and it logs its own deletes.
    fn was_tried_by_a_later_commit(&self, snapshot: &Snapshot) -> Result<bool> {
        if snapshot.may_touch(self.table.id) {
            return Ok(false);
        }
        let later = self.lake.snapshots(snapshot.id.next(), SnapshotId(snapshot.id.0 + RETRY_REACH))?;
        let first = (1..)
            .zip(later.iter())
            .find(|(nth, next)| next.id.0 > snapshot.id.0 + nth || next.may_touch(self.table.id));
        // Under a pin or after expiry, that commit may be out of sight.
        Ok(first.map_or(self.lake.pinned, |(nth, next)| {
            next.id.0 > snapshot.id.0 + nth || next.touch(self.table.id).deleted
        }))
    }

    fn delete_files(&self) -> impl Iterator<Item = (&DataFile, &Deletes)> {
        let all = self.files.iter().flat_map(|file| file.deletes.iter().map(move |deletes| (file, deletes)));
        all.filter(|(_, deletes)| deletes.path.is_some() && deletes.last > self.since)
    }

    fn stamped_deletes(&self) -> Result<&Stamps> {
        if let Some(stamps) = self.events.stamped_deletes.get() {
            return Ok(stamps);
        }
        let mixed = self.delete_files().filter(|(file, deletes)| file.plain && deletes.first < deletes.last);
        read_deletes(&self.lake, mixed.map(|(_, deletes)| deletes))?;
        let mut stamps = Stamps::default();
        for (_, deletes) in self.delete_files() {
            stamps.note(deletes.first, deletes.id);
            match deletes.contents.get() {
                Some(contents) => contents.stamps.iter().for_each(|&at| stamps.note(at, deletes.id)),
                None if deletes.first < deletes.last => stamps.possible.push((deletes.first, deletes.last)),
                None => {}
            }
        }
        Ok(self.events.stamped_deletes.get_or_init(|| stamps))
    }

    fn stamped_writes(&self) -> Result<&Stamps> {
        if let Some(stamps) = self.events.stamped_writes.get() {
            return Ok(stamps);
        }
        let mixed = self.files.iter().filter(|file| file.last_write() > file.span.begin.next().max(self.since));
        let (plain, other): (Vec<&DataFile>, Vec<&DataFile>) = mixed.partition(|file| file.plain);
        let read = stamps(&self.lake, &plain)?;
        let mut stamps = Stamps::default();
        for (file, all) in plain.into_iter().zip(read).chain(other.into_iter().map(|file| (file, None))) {
            match all {
                Some(all) => all.iter().for_each(|&at| stamps.note(at.max(file.span.begin), file.id)),
                None => stamps.possible.push((file.span.begin, file.last_write())),
            }
        }
        Ok(self.events.stamped_writes.get_or_init(|| stamps))
    }

    /// Whether a stored row was, or in an unreadable file may have been, written or deleted between two snapshots.
    pub fn has_events_between(&self, before: SnapshotId, after: SnapshotId) -> Result<bool> {
        let within = |events: &BTreeSet<SnapshotId>| events.range(before.next()..after).next().is_some();
        Ok(within(&self.events.written)
            || within(&self.events.ended)
            || self.stamped_deletes()?.any_between(before, after)
            || self.stamped_writes()?.any_between(before, after))
    }

    /// Whether some stored row was deleted at this snapshot.
    pub(super) fn has_deletes_at(&self, at: SnapshotId) -> Result<bool> {
        Ok(self.events.ended.contains(&at) || self.stamped_deletes()?.any_between(at.previous(), at.next()))
    }
}
