//! The versions of a table that is rebuilt again and again, read in one scan.

use std::sync::Arc;

use super::contents::can_read;
use super::direct::Scan;
use super::files::{FileFacts, column_list, data_scan};
use super::listed::DataFile;
use super::store::Store;
use super::window::Window;
use crate::diff::{Side, Source, no_images};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sql::{Column, Rel};

/// Each version is the rows of a step. All have the same columns, under the same ids.
pub struct Rebuilt(Vec<Scan>);

fn scan(store: &Store, at: SnapshotId, step: SnapshotId) -> Scan {
    let (storage, windows) = (store.live.clone(), vec![Window::state(at)]);
    Scan { storage, side: Side::New, windows, step: Some(step), within: None, only: None }
}

impl Rebuilt {
    /// Whether a version is made of whole files, and has no part in the archive.
    pub fn takes(store: &Store, at: SnapshotId) -> bool {
        let is_live = store.kept.is_none() && store.live.read_files;
        is_live && scan(store, at, at).whole_files().is_some_and(|files| files.iter().all(|file| file.plain))
    }

    /// From the store, the snapshot and the step of each version that it takes. None if only DuckLake can read them.
    pub fn source(
        versions: &[(&Store, SnapshotId, SnapshotId)],
        columns: &[&Column],
    ) -> Result<Option<Arc<dyn Source>>> {
        let scans: Vec<Scan> = versions.iter().map(|&(store, at, step)| scan(store, at, step)).collect();
        let files: Vec<&DataFile> = scans.iter().flat_map(Scan::files).collect();
        let is_taken = versions.iter().all(|&(store, at, _)| Self::takes(store, at));
        let is_readable = is_taken && can_read(&scans[0].storage.lake, &files, columns)?;
        Ok(is_readable.then(|| Arc::new(Self(scans)) as _))
    }
}

impl Source for Rebuilt {
    fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel> {
        let (files, steps): (Vec<&DataFile>, Vec<_>) =
            self.0.iter().flat_map(|scan| scan.files().map(|file| (file, scan.step))).unzip();
        if files.is_empty() {
            return Ok(no_images(name, columns));
        }
        let facts = FileFacts::of(&files).begun_at(steps);
        let (step, rid, values) = (facts.get("began"), facts.rowid(), column_list(columns));
        let (data, join) = (data_scan(&files, columns, None), facts.join());
        Ok(Rel::new(name, format!("SELECT {step} AS step, {rid} AS rid, 0 AS merged{values} FROM {data} d {join}")))
    }
}
