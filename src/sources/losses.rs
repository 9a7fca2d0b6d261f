//! Stretches of snapshots that survive, but whose rows DuckLake has not kept apart.

use std::ops::Range;

use super::deeds::RETRY_REACH;
use super::storage::Storage;
use crate::host::Result;
use crate::lake::{Lake, Snapshot, SnapshotId};

/// The table is right again as of `last`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Loss {
    pub first: SnapshotId,
    pub last: SnapshotId,
    pub kind: LossKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LossKind {
    /// A deletion vector of DuckLake 1.0 has no snapshot for each row, and replaces the one before it.
    FoldedDeletes,
    /// Before 1.0, a flush dropped the inlined rows that had been deleted or updated.
    FlushedRows,
    /// A commit stamped its deletes with the id after its start, and other commits hide which ones those are.
    LateDeletes,
}

impl LossKind {
    /// As the archive stores them and `check_history` reports them, in the order above.
    pub const WORDS: [(Self, &str); 3] = [
        (Self::FoldedDeletes, "folded_deletes"),
        (Self::FlushedRows, "flushed_rows"),
        (Self::LateDeletes, "late_deletes"),
    ];
}

impl Storage {
    pub fn losses(&self) -> Result<Vec<Loss>> {
        Ok([self.folded_deletes()?, self.flushed_rows()?].concat())
    }

    /// `lake` may show snapshots that only the archive has. A delete file's id tells its commit, until another replaces it.
    pub(super) fn late_deletes(&self, lake: &Lake) -> Result<Vec<Loss>> {
        let all = self.files.iter().flat_map(|file| &file.deletes);
        let mut stamped = all.filter(|deletes| deletes.path.is_some() && deletes.first < deletes.last).peekable();
        let (table, mut losses) = (self.table.id, Vec::new());
        if stamped.peek().is_none() {
            return Ok(losses);
        }
        let snapshots = self.lake.snapshots(self.since, self.lake.head)?;
        for deletes in stamped {
            let at = snapshots.partition_point(|snapshot| snapshot.next_file_id <= deletes.id);
            let Some([before, commit]) = at.checked_sub(1).and_then(|before| snapshots.get(before..=at)) else {
                continue;
            };
            let (first, last, said) = (deletes.last, commit.id, commit.touch(table));
            if first >= last || before.id.next() != last || !said.deleted_from_files || said.flushed {
                continue;
            }
            // `deeds` gives such stamps to the right commit if it sees that nothing in between touched the table.
            let is_hidden = last.0 - first.0 > RETRY_REACH || may_have(lake, first..last, |own| own.may_touch(table))?;
            // A flush of inlined deletes also writes earlier stamps, and logs itself as a delete.
            let is_inlined = |own: &Snapshot| own.touch(table).deleted_inlined || own.logs_nothing();
            if is_hidden && !may_have(&lake.with_past()?, deletes.first..last, is_inlined)? {
                losses.push(Loss { first, last, kind: LossKind::LateDeletes });
            }
        }
        Ok(losses)
    }

    fn folded_deletes(&self) -> Result<Vec<Loss>> {
        let vectors = self.files.iter().flat_map(|file| {
            file.deletes.iter().filter(|deletes| deletes.folds).map(|deletes| (file.span.begin, deletes.first))
        });
        let vectors: Vec<_> = vectors.collect();
        let Some(since) = vectors.iter().map(|(written, _)| *written).min() else { return Ok(Vec::new()) };
        let may_delete = |snapshot: &&Snapshot| {
            let said = snapshot.touch(self.table.id);
            said.deleted_from_files || said.flushed || snapshot.logs_nothing()
        };
        let snapshots = self.lake.snapshots(since, self.lake.head)?;
        let deleting: Vec<SnapshotId> = snapshots.iter().filter(may_delete).map(|snapshot| snapshot.id).collect();
        let stretch = |(written, last): (SnapshotId, SnapshotId)| {
            let first = *deleting.get(deleting.partition_point(|&id| id <= written)).filter(|&&first| first < last)?;
            Some(Loss { first, last, kind: LossKind::FoldedDeletes })
        };
        Ok(vectors.into_iter().filter_map(stretch).collect())
    }

    /// Such a flush leaves commits that logged a delete of inlined rows, and have none to show.
    fn flushed_rows(&self) -> Result<Vec<Loss>> {
        let (id, mut losses) = (self.table.id, Vec::new());
        let later = self.lake.snapshots(self.since, self.lake.head)?;
        if !later.iter().any(|snapshot| snapshot.touch(id).flushed_live_rows) {
            return Ok(losses);
        }
        let snapshots = self.lake.snapshots(SnapshotId::ORIGIN, self.lake.head)?;
        for stretch in snapshots.split_inclusive(|snapshot| snapshot.touch(id).flushed) {
            if !stretch[stretch.len() - 1].touch(id).flushed_live_rows {
                continue;
            }
            let inlined = stretch.iter().find(|snapshot| snapshot.touch(id).inserted_inlined).unwrap_or(&stretch[0]);
            for snapshot in stretch.iter().rev().filter(|snapshot| snapshot.touch(id).deleted_inlined) {
                if snapshot.touch(id).deleted_from_files || !self.has_deletes_at(snapshot.id)? {
                    losses.push(Loss {
                        first: inlined.id.min(snapshot.id),
                        last: snapshot.id,
                        kind: LossKind::FlushedRows,
                    });
                    break;
                }
            }
        }
        Ok(losses)
    }
}

/// Whether one of these snapshots did something, or has expired.
fn may_have(lake: &Lake, ids: Range<SnapshotId>, did: impl Fn(&Snapshot) -> bool) -> Result<bool> {
    let known = lake.snapshots(ids.start, ids.end.previous())?;
    Ok((known.len() as i64) < ids.end.0 - ids.start.0 || known.iter().any(did))
}
