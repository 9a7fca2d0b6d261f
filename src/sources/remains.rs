//! Reads the files and inlined tables that hold deleted rows, whole.
//!
//! No snapshot shows a row that one transaction wrote and deleted, or whose snapshots have all expired. It is stored still.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::contents::can_read;
use super::files::{FileFacts, column_list, data_scan};
use super::inlined::InlinedTable;
use super::listed::DataFile;
use super::storage::Storage;
use crate::diff::Source;
use crate::host::Result;
use crate::lake::{Column, SnapshotId};
use crate::sql::Rel;

/// Rows that were written in the same columns. Each one's `step` is the snapshot that wrote it.
pub struct Remains {
    storage: Arc<Storage>,
    /// A snapshot that has those columns.
    pub at: SnapshotId,
    files: Vec<usize>,
    inlined: Vec<InlinedTable>,
}

impl Storage {
    /// Also says whether it left out files that only DuckLake can read.
    pub fn remains(self: &Arc<Self>) -> Result<(Vec<Remains>, bool)> {
        let (changes, mut parts, mut left_out) =
            (self.columns.changes(), BTreeMap::<_, (Vec<_>, Vec<_>)>::new(), false);
        let version = |at| changes.get(changes.partition_point(|&change| change <= at).saturating_sub(1)).copied();
        for (index, file) in self.files.iter().enumerate().filter(|(_, file)| !file.deletes.is_empty()) {
            parts.entry(version(file.last_write())).or_default().0.push(index);
        }
        for table in self.inlined.iter().filter(|table| !table.deleted.is_empty()) {
            parts.entry(table.written.last().copied().and_then(version)).or_default().1.push(table.clone());
        }
        let mut all = Vec::new();
        for (at, (files, inlined)) in parts {
            let Some(at) = at else { continue };
            let (mut own, columns) = (Remains { storage: self.clone(), at, files, inlined }, self.columns.at(at)?);
            if !can_read(&self.lake, &own.files(), &columns.iter().collect::<Vec<_>>())? {
                (own.files, left_out) = (Vec::new(), true);
            }
            all.extend((own.files.len() + own.inlined.len() > 0).then_some(own));
        }
        Ok((all, left_out))
    }
}

impl Remains {
    fn files(&self) -> Vec<&DataFile> {
        self.files.iter().map(|&index| &self.storage.files[index]).collect()
    }
}

impl Source for Remains {
    fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel> {
        let (storage, files, values) = (&self.storage, self.files(), column_list(columns));
        let mut parts = Vec::new();
        for table in &self.inlined {
            let rows = table.rows(&storage.lake, &storage.columns, columns)?;
            parts.push(format!("SELECT written AS step, rid, merged{values} FROM ({rows})"));
        }
        if !files.is_empty() {
            let (facts, scan) = (FileFacts::of(&files), data_scan(&files, columns, None));
            let (step, rid, join) = (facts.written(), facts.rowid(), facts.join());
            parts.push(format!("SELECT {step} AS step, {rid} AS rid, 0 AS merged{values} FROM {scan} d {join}"));
        }
        Ok(Rel::new(name, parts.join(" UNION ALL ")))
    }
}
