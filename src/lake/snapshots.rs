//! The snapshots that have not expired.

use std::sync::Arc;

use super::timeline::locked;
use super::{Lake, Snapshot, SnapshotId};
use crate::host::{Result, Row};

/// Some consecutive survivors, in order.
#[derive(Clone)]
pub struct Snapshots(Arc<[Snapshot]>, std::ops::Range<usize>);

impl std::ops::Deref for Snapshots {
    type Target = [Snapshot];

    fn deref(&self) -> &[Snapshot] {
        &self.0[self.1.clone()]
    }
}

fn read(row: &Row) -> Result<Snapshot> {
    Ok(Snapshot {
        id: row.get(0)?,
        time: row.get(1)?,
        author: row.get(2)?,
        commit_message: row.get(3)?,
        commit_extra_info: row.get(4)?,
        next_file_id: row.get(5)?,
        changes_made: row.get::<Option<String>>(6)?.unwrap_or_default(),
        next_catalog_id: row.get(7)?,
    })
}

impl Lake {
    /// The snapshots from `first` to `last` that have not expired.
    pub fn snapshots(&self, first: SnapshotId, last: SnapshotId) -> Result<Snapshots> {
        let mut loaded = locked(&self.loaded);
        let (first, from) = (first.max(self.oldest), loaded.0.unwrap_or(self.head.next()));
        if first < from {
            *loaded = (Some(first), [&self.read_snapshots(first, from.previous())?[..], &loaded.1].concat().into());
        }
        let before = |id: SnapshotId| loaded.1.partition_point(|snapshot| snapshot.id < id);
        Ok(Snapshots(loaded.1.clone(), before(first)..before(last.next()).max(before(first))))
    }

    fn read_snapshots(&self, first: SnapshotId, last: SnapshotId) -> Result<Vec<Snapshot>> {
        let within = format!("WHERE snapshot_id >= {first} AND snapshot_id <= {last}");
        let sql = format!(
            "SELECT snapshot_id, snapshot_time::TIMESTAMPTZ, author, commit_message, commit_extra_info, next_file_id,
                    changes_made, next_catalog_id
             FROM (FROM {} {within}) LEFT JOIN (FROM {} {within}) USING (snapshot_id)",
            self.meta("ducklake_snapshot"),
            self.meta("ducklake_snapshot_changes"),
        );
        let mut all = self.db.query(&sql)?.iter().map(read).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|snapshot| snapshot.id);
        Ok(all)
    }

    pub fn has_snapshot(&self, id: SnapshotId) -> Result<bool> {
        Ok(id == self.head || !self.snapshots(id, id)?.is_empty())
    }

    /// The last snapshot before `id` that has not expired.
    pub fn snapshot_before(&self, id: SnapshotId) -> Result<Option<SnapshotId>> {
        if self.has_snapshot(id.previous())? {
            return Ok(Some(id.previous()));
        }
        if id <= self.oldest {
            return Ok(None);
        }
        self.nearest_snapshot("max", &format!("snapshot_id < {id}"))
    }

    /// `condition` may read `snapshot_id`, `snapshot_time` and `next_file_id`.
    pub fn nearest_snapshot(&self, pick: &str, condition: &str) -> Result<Option<SnapshotId>> {
        let (table, head) = (self.meta("ducklake_snapshot"), self.head);
        self.db.value(&format!("SELECT {pick}(snapshot_id) FROM {table} WHERE snapshot_id <= {head} AND {condition}"))
    }
}
