//! What may have happened to a table that its archive does not show.

use super::store::Store;
use super::window::Window;
use crate::diff::Digest;
use crate::host::Result;
use crate::lake::{Column, Snapshot, SnapshotId};

impl Store {
    /// Whether the snapshots that are missing between these two may have changed the table's rows.
    pub fn may_have_changed(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        let Some(kept) = self.kept.as_ref().filter(|kept| before.id <= kept.seam) else {
            return self.live.may_have_changed(before, after);
        };
        if after.id <= kept.seam {
            return Ok(self.record(after.id)?.is_some_and(|record| record.follows_gap));
        }
        let may_have = self.live.may_have_changed(before, after)?;
        if may_have || before.live {
            return Ok(may_have);
        }
        // A file that was dropped in between has left no trace, so only the rows can tell.
        let deeds = self.deeds(after)?;
        let is_gone = self.lake.object_at(self.live.table.id, after.id).is_none();
        if deeds.inserted || deeds.deleted || is_gone || self.live.is_reshaped_at(after.id) {
            return Ok(true);
        }
        let columns = self.live.columns.at(after.id)?;
        Ok(self.digest(before.id, &columns, false)? != self.digest(after.id, &columns, false)?)
    }

    /// Whether rows written between two snapshots may have been through a merge that nothing records.
    pub fn may_have_merged(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        Ok(!before.live || self.live.may_have_merged(before, after)?)
    }

    fn digest(&self, at: SnapshotId, columns: &[Column], rowids: bool) -> Result<Digest> {
        Digest::of_source(&self.lake.db, &*self.whole(at, at)?, columns, rowids)
    }

    /// Whether the archive left out rows that a reload within this window wrote again.
    pub fn is_thinned(&self, window: Window) -> Result<bool> {
        Ok(self.records(window)?.iter().any(|record| record.is_thinned()))
    }

    /// Whether each row, up to a snapshot, was removed under the rowid with which it was added.
    ///
    /// A merge renumbers DuckLake's past along with its present, and cannot renumber the archive.
    pub fn rowids_hold(&self, at: SnapshotId) -> Result<bool> {
        let Some(kept) = &self.kept else { return Ok(true) };
        let (last, chain) = (at.min(kept.seam), kept.archived.chain(at.min(kept.seam), false)?);
        let Some(first) = chain.first() else { return Ok(true) };
        if chain.iter().any(|record| record.is_thinned()) {
            return Ok(false);
        }
        if at > last && !kept.is_joined {
            return Ok(!self.live.files.iter().any(|file| file.partial_max.is_some() && file.span.begin <= last));
        }
        let later = self.lake.snapshots(first.snapshot, self.lake.head)?;
        let merged = |snapshot: &Snapshot| snapshot.touch(self.live.table.id).merged;
        if later.len() as i64 > self.lake.head.0 - first.snapshot.0 && !later.iter().any(merged) {
            return Ok(true);
        }
        let columns = self.live.columns.at(last)?;
        Ok(kept.archived.sum(&chain, &columns, true)? == self.digest(last, &columns, true)?)
    }

    /// As [`super::Storage::time_travel`], or else the same from the archive.
    pub fn time_travel(&self, at: SnapshotId, columns: &[&Column]) -> Result<String> {
        let live = if self.lake.live().has_snapshot(at)? { Some(at) } else { self.live_state(at, false)? };
        match live {
            Some(at) => self.live.time_travel(at, columns),
            None => Ok(format!("SELECT *, true AS counts FROM ({})", self.whole(at, at)?.images("kept", columns)?)),
        }
    }
}
