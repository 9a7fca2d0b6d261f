//! The snapshots that a lake shows.

use std::sync::Arc;

use super::mirror::{SNAPSHOTS, archive_table};
use super::placeholders::unescaped;
use super::timeline::locked;
use super::{Lake, Snapshot, SnapshotId, store};
use crate::host::{Result, Row};
use crate::sql::{fence, join};

/// Some consecutive survivors, in order.
#[derive(Clone)]
pub struct Snapshots(Arc<[Snapshot]>, std::ops::Range<usize>);

impl std::ops::Deref for Snapshots {
    type Target = [Snapshot];

    fn deref(&self) -> &[Snapshot] {
        &self.0[self.1.clone()]
    }
}

fn read(row: &Row, has_expired: bool) -> Result<Snapshot> {
    Ok(Snapshot {
        id: row.get(0)?,
        time: row.get(1)?,
        author: row.get(2)?,
        commit_message: row.get(3)?,
        commit_extra_info: row.get(4)?,
        next_file_id: row.get(5)?,
        changes_made: row.get::<Option<String>>(6)?.unwrap_or_default(),
        next_catalog_id: row.get(7)?,
        has_expired,
    })
}

impl Lake {
    /// The snapshots from `first` to `last` that have not expired, or that the archive stands in for.
    pub fn snapshots(&self, first: SnapshotId, last: SnapshotId) -> Result<Snapshots> {
        let mut loaded = locked(&self.loaded);
        let (first, from) = (first.max(self.oldest), loaded.0.unwrap_or(self.head.next()));
        if first < from {
            *loaded = (Some(first), [&self.read_snapshots(first, from.previous())?[..], &loaded.1].concat().into());
        }
        let before = |id: SnapshotId| loaded.1.partition_point(|snapshot| snapshot.id < id);
        let all = Snapshots(loaded.1.clone(), before(first)..before(last.next()).max(before(first)));
        if !self.hidden.iter().any(|hidden| *hidden.start() <= last && first <= *hidden.end()) {
            return Ok(all);
        }
        let is_shown = |one: &&Snapshot| !one.has_expired || !self.hidden.iter().any(|hidden| hidden.contains(&one.id));
        let shown: Arc<[Snapshot]> = all.iter().filter(is_shown).cloned().collect();
        Ok(Snapshots(shown.clone(), 0..shown.len()))
    }

    fn read_snapshots(&self, first: SnapshotId, last: SnapshotId) -> Result<Vec<Snapshot>> {
        let Some(past) = &self.past else {
            let within = format!("WHERE snapshot_id >= {first} AND snapshot_id <= {last}");
            let sql = format!(
                "SELECT snapshot_id, snapshot_time::TIMESTAMPTZ, author, commit_message, commit_extra_info, next_file_id,
                        changes_made, next_catalog_id
                 FROM (FROM {} {within}) LEFT JOIN (FROM {} {within}) USING (snapshot_id)",
                self.meta("ducklake_snapshot"),
                self.meta("ducklake_snapshot_changes"),
            );
            let mut live = self.db.query(&sql)?.iter().map(|row| read(row, false)).collect::<Result<Vec<_>>>()?;
            live.sort_by_key(|snapshot| snapshot.id);
            return Ok(live);
        };
        let mut all = past.live.snapshots(first, last)?.to_vec();
        if first <= past.last_expired {
            all.extend(self.archived_snapshots(first, last.min(past.last_expired))?);
            all.sort_by_key(|snapshot| (snapshot.id, snapshot.has_expired));
            all.dedup_by_key(|snapshot| snapshot.id);
        }
        Ok(all)
    }

    /// The archive's copies, in order, with the amendments that were made since.
    pub fn archived_snapshots(&self, first: SnapshotId, last: SnapshotId) -> Result<Vec<Snapshot>> {
        let texts = ["author", "commit_message", "commit_extra_info"].map(unescaped);
        let sql = format!(
            "SELECT snapshot_id, snapshot_time, {}, next_file_id, {}, next_catalog_id FROM {}
             WHERE snapshot_id BETWEEN {first} AND {last}",
            join(texts, ", "),
            unescaped("changes_made"),
            archive_table(&self.name, SNAPSHOTS),
        );
        let mut all = self.db.query(&sql)?.iter().map(|row| read(row, true)).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|snapshot| snapshot.id);
        for amendment in store::amendments(self)? {
            let Ok(at) = all.binary_search_by_key(&amendment.snapshot, |snapshot| snapshot.id) else { continue };
            all[at].field(&amendment.field).into_iter().for_each(|text| text.clone_from(&amendment.new_value));
        }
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
        let (mut table, head) = (self.meta("ducklake_snapshot"), self.head);
        if self.past.is_some() {
            let columns = "SELECT snapshot_id, snapshot_time::TIMESTAMPTZ AS snapshot_time, next_file_id";
            let archived = fence(&format!("{columns} FROM {}", archive_table(&self.name, SNAPSHOTS)));
            let shown =
                self.hidden.iter().map(|ids| format!(" AND snapshot_id NOT BETWEEN {} AND {}", ids.start(), ids.end()));
            table = format!("({columns} FROM {table} UNION ALL FROM {archived} WHERE true{})", join(shown, ""));
        }
        self.db.value(&format!("SELECT {pick}(snapshot_id) FROM {table} WHERE snapshot_id <= {head} AND {condition}"))
    }
}
