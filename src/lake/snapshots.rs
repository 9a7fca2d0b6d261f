//! The snapshots that a lake shows: those that have not expired, and with its past those of the archive.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::archive::{self, Mark};
use super::past::in_archive;
use super::placeholders::unescaped;
use super::timeline::{READ_AHEAD, locked};
use super::{Lake, Snapshot, SnapshotId, store};
use crate::host::{Result, Row};
use crate::sql::{fill, join};

/// The archive cannot hold the commit that wrote it. If that has expired, it is known to have come next and changed no
/// table of the user's.
const ARCHIVED: &str = "
    (SELECT * REPLACE ({texts}) FROM {snapshots}
     UNION ALL BY NAME
     SELECT snapshot_id + 1 AS snapshot_id, make_timestamptz(epoch_us(snapshot_time) + 1) AS snapshot_time, schema_version,
            next_catalog_id, next_file_id, 'archived:' || snapshot_id AS changes_made, true AS by_archive
     FROM {snapshots} WHERE snapshot_id = {through} AND {came_next})";

/// Some snapshots that follow each other, in order.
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
        live: row.get(8)?,
        reuses_id: false,
    })
}

impl Lake {
    /// The snapshots from `first` to `last`.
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
        if let Some(past) = &self.past {
            let mut all = past.live.snapshots(first, last)?.to_vec();
            all.extend(self.read_archived(past.mark, first, last.min(past.last_expired))?);
            all.sort_by_key(|snapshot| (snapshot.id, !snapshot.live));
            all.dedup_by(|archived, live| {
                if archived.id == live.id && archived.time != live.time && !archived.is_inferred() {
                    live.reuses_id = true;
                    live.changes_made = format!("{},{}", live.changes_made, archived.changes_made);
                }
                archived.id == live.id
            });
            return Ok(all);
        }
        let within = format!("WHERE snapshot_id >= {first} AND snapshot_id <= {last}");
        let sql = format!(
            "SELECT snapshot_id, snapshot_time::TIMESTAMPTZ, author, commit_message, commit_extra_info, next_file_id,
                    changes_made, next_catalog_id, true
             FROM (FROM {} {within}) LEFT JOIN (FROM {} {within}) USING (snapshot_id)",
            self.meta("ducklake_snapshot"),
            self.meta("ducklake_snapshot_changes"),
        );
        let mut all = self.db.query(&sql)?.iter().map(read).collect::<Result<Vec<_>>>()?;
        all.sort_by_key(|snapshot| snapshot.id);
        Ok(all)
    }

    /// The rows of the archive's list of snapshots, as a subquery.
    pub fn archived_snapshots(&self, mark: Mark) -> String {
        let texts = ["author", "commit_message", "commit_extra_info", "changes_made", "changes"];
        let values: [(&str, &str); 4] = [
            ("texts", &join(texts.map(|name| format!("{} AS {name}", unescaped(name))), ", ")),
            ("snapshots", &archive::table(&self.name, archive::SNAPSHOTS)),
            ("through", &mark.through.to_string()),
            ("came_next", &(mark.through.next() == mark.written_at).to_string()),
        ];
        fill(ARCHIVED, &values)
    }

    /// The commits from `first` on that archived the lake.
    pub fn archivings(&self, first: SnapshotId) -> Result<BTreeSet<SnapshotId>> {
        let Some(mark) = self.mark()? else { return Ok(BTreeSet::new()) };
        let table = archive::table(&self.name, archive::SNAPSHOTS);
        let listed =
            self.db.query(&format!("SELECT snapshot_id FROM {table} WHERE by_archive AND snapshot_id >= {first}"));
        listed.map_err(in_archive)?.iter().map(|row| row.get(0)).chain([Ok(mark.written_at)]).collect()
    }

    fn archived_and_shown(&self, mark: Mark) -> String {
        let hidden =
            self.hidden.iter().map(|ids| format!(" AND snapshot_id NOT BETWEEN {} AND {}", ids.start(), ids.end()));
        format!("(FROM {} WHERE true{})", self.archived_snapshots(mark), join(hidden, ""))
    }

    /// In order, and from somewhat before `first`.
    pub(super) fn archived_from(&self, mark: Mark, first: SnapshotId) -> Result<Arc<[Snapshot]>> {
        let mut known = locked(&self.live().timeline.archived_snapshots);
        if known.0.is_none_or(|from| first < from) {
            let from = SnapshotId(first.0.saturating_sub(READ_AHEAD));
            let sql = format!(
                "SELECT snapshot_id, snapshot_time, author, commit_message, commit_extra_info, next_file_id, changes_made,
                        next_catalog_id, false
                 FROM {} WHERE snapshot_id >= {from}",
                self.archived_snapshots(mark)
            );
            let mut all = self.db.query(&sql).map_err(in_archive)?.iter().map(read).collect::<Result<Vec<_>>>()?;
            all.sort_by_key(|snapshot| snapshot.id);
            *known = (Some(from), all.into());
        }
        Ok(known.1.clone())
    }

    /// The archive has each as it was then, so amendments are made again.
    pub fn read_archived(&self, mark: Mark, first: SnapshotId, last: SnapshotId) -> Result<Vec<Snapshot>> {
        if first > last {
            return Ok(Vec::new());
        }
        let is_shown = |id: &SnapshotId| (first..=last).contains(id) && !self.hidden.iter().any(|ids| ids.contains(id));
        let mut all: Vec<_> =
            self.archived_from(mark, first)?.iter().filter(|own| is_shown(&own.id)).cloned().collect();
        for amendment in store::amendments(self)? {
            let Ok(at) = all.binary_search_by_key(&amendment.snapshot, |snapshot| snapshot.id) else { continue };
            *match amendment.field.as_str() {
                "author" => &mut all[at].author,
                "commit_message" => &mut all[at].commit_message,
                _ => &mut all[at].commit_extra_info,
            } = amendment.new_value;
        }
        Ok(all)
    }

    pub fn has_snapshot(&self, id: SnapshotId) -> Result<bool> {
        Ok(id == self.head || !self.snapshots(id, id)?.is_empty())
    }

    /// The last snapshot before `id`.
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
        if let Some(past) = &self.past {
            table = format!(
                "(SELECT snapshot_id, snapshot_time::TIMESTAMPTZ AS snapshot_time, next_file_id FROM {table} UNION ALL
                  SELECT snapshot_id, snapshot_time, next_file_id FROM {} WHERE snapshot_id NOT IN (SELECT snapshot_id FROM {table}))",
                self.archived_and_shown(past.mark)
            );
        }
        self.db.value(&format!("SELECT {pick}(snapshot_id) FROM {table} WHERE snapshot_id <= {head} AND {condition}"))
    }
}
