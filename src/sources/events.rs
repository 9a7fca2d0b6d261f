//! The snapshots that a table's storage names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::inlined::InlinedTable;
use super::listed::DataFile;
use crate::lake::SnapshotId;

/// What became of the rowids in a commit that both deleted and wrote rows. Later ones are worse.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Ord, Eq)]
pub enum Rowids {
    #[default]
    Kept,
    /// Kept, but rows that it left alone were written again with it, by a rewrite that took its id.
    Carried,
    /// It replaced all the rows, and may have numbered the new ones from the start.
    Replaced,
    /// It numbered rows afresh, which may or may not be the same rows.
    Renumbered,
}

pub(super) struct Events {
    /// Those that the catalog itself gives.
    pub written: BTreeSet<SnapshotId>,
    pub ended: BTreeSet<SnapshotId>,
    pub rowids: BTreeMap<SnapshotId, Rowids>,
    /// From the first snapshot to the last that lies within some file of several.
    pub mixed_writes: Option<(SnapshotId, SnapshotId)>,
    /// The same for all delete files.
    pub file_deletes: Option<(SnapshotId, SnapshotId)>,
    /// Those that only the files give, read when one is needed.
    pub stamped_writes: OnceLock<Stamps>,
    pub stamped_deletes: OnceLock<Stamps>,
}

#[derive(Default)]
pub(super) struct Stamps {
    /// Each with the lowest id of a file that has it.
    pub known: BTreeMap<SnapshotId, i64>,
    /// The stretches of the files that cannot be read.
    pub possible: Vec<(SnapshotId, SnapshotId)>,
}

impl Stamps {
    pub fn note(&mut self, at: SnapshotId, file: i64) {
        self.known.entry(at).and_modify(|lowest| *lowest = file.min(*lowest)).or_insert(file);
    }

    pub fn may_hold(&self, at: SnapshotId) -> bool {
        self.possible.iter().any(|&(first, last)| first <= at && at <= last)
    }

    pub fn any_between(&self, before: SnapshotId, after: SnapshotId) -> bool {
        self.known.range(before.next()..after).next().is_some()
            || self.possible.iter().any(|&(first, last)| first < after && before < last)
    }
}

impl Events {
    pub fn of(files: &[DataFile], inlined: &[InlinedTable]) -> Self {
        let written = files.iter().flat_map(|file| [file.span.begin, file.last_write()]);
        let (in_files, inlined_deletes): (Vec<_>, Vec<_>) =
            files.iter().flat_map(|file| &file.deletes).partition(|deletes| deletes.path.is_some());
        let hull = |a: (SnapshotId, SnapshotId), b: (SnapshotId, SnapshotId)| (a.0.min(b.0), a.1.max(b.1));
        let ended =
            files.iter().filter_map(|file| file.span.end).chain(inlined_deletes.iter().map(|deletes| deletes.first));
        let mixed = files.iter().filter_map(|file| Some((file.span.begin, file.partial_max?)));
        Self {
            written: written.chain(inlined.iter().flat_map(|table| table.written.iter().copied())).collect(),
            ended: ended.chain(inlined.iter().flat_map(|table| table.deleted.iter().copied())).collect(),
            rowids: fates_of_rowids(files),
            mixed_writes: mixed.reduce(hull),
            file_deletes: in_files.iter().map(|deletes| (deletes.first, deletes.last)).reduce(hull),
            stamped_writes: OnceLock::new(),
            stamped_deletes: OnceLock::new(),
        }
    }
}

/// Only a rewrite leaves a whole file with no first rowid, and DuckLake never gives a file the rowids of one it replaces.
fn fates_of_rowids(files: &[DataFile]) -> BTreeMap<SnapshotId, Rowids> {
    let (whole, mut last_start) = (|| files.iter().filter(|file| file.partial_max.is_none()), BTreeMap::new());
    for (end, start) in whole().filter(|file| file.rows > 0).filter_map(|file| file.span.end.zip(file.row_id_start)) {
        last_start.entry(end).and_modify(|last: &mut i64| *last = start.max(*last)).or_insert(start);
    }
    let mut fates = BTreeMap::new();
    for file in whole() {
        let fate = match file.row_id_start {
            None => Rowids::Carried,
            Some(start) if last_start.get(&file.span.begin).is_some_and(|&last| start <= last) => Rowids::Renumbered,
            Some(_) => continue,
        };
        fates.entry(file.span.begin).and_modify(|worst: &mut Rowids| *worst = fate.max(*worst)).or_insert(fate);
    }
    fates
}
