//! The files of two sides, and the threads and the memory that reading them may take.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use super::footer::Footer;
use super::stored::{Loader, RowGroup};
use crate::host::{Connection, Result};
use crate::sources::direct::Scan;
use crate::sources::listed::DataFile;

/// A thread holds three buffers of up to this size, and all threads together at most half of `memory_limit`.
const MAX_BUFFER_BYTES: usize = 64 << 20;

/// DuckDB reads many small files faster than they can be opened here once for each column.
const FEW_FILES: usize = 16;
const WORTHWHILE_ROWS: i64 = 2_000;

/// Values that repay starting a thread.
const VALUES_PER_THREAD: usize = 100_000;

const LIMITS: &str = "
    SELECT current_setting('threads')::BIGINT, try(parse_formatted_bytes(current_setting('memory_limit'))::BIGINT)";

pub struct Proof<'a> {
    db: &'a Arc<Connection>,
    sides: [&'a Scan; 2],
    /// By the file's id.
    footers: BTreeMap<i64, Footer>,
    threads: usize,
    pub max_bytes: usize,
}

impl<'a> Proof<'a> {
    pub fn open(sides: [&'a Scan; 2]) -> Result<Option<Self>> {
        let files: BTreeMap<i64, &DataFile> =
            sides.into_iter().flat_map(Scan::files).map(|file| (file.id, file)).collect();
        let rows: i64 = files.values().map(|file| file.rows).sum();
        // Over a network, DuckDB's cache and its larger requests count for more than decoding.
        let declined = files.values().any(|file| file.path.contains("://"))
            || (files.len() > FEW_FILES && rows < WORTHWHILE_ROWS * files.len() as i64);
        if declined || sides.into_iter().flat_map(Scan::inlined).next().is_some() {
            return Ok(None);
        }
        let db = &sides[0].storage.lake.db;
        let limits = db.query(LIMITS)?;
        let threads = limits[0].get::<i64>(0)?.max(1) as usize;
        let memory = limits[0].get::<Option<i64>>(1)?.map_or(usize::MAX, |bytes| bytes as usize);
        let max_bytes = MAX_BUFFER_BYTES.min(memory / 6 / threads);
        let footers: Option<_> = files.iter().map(|(&id, file)| Some((id, Footer::read(db, &file.path)?))).collect();
        Ok(footers.map(|footers| Self { db, sides, footers, threads, max_bytes }))
    }

    /// Each side's row groups that have rows that matter.
    pub fn groups(&self) -> [Vec<RowGroup<'_>>; 2] {
        self.sides.map(|scan| {
            let groups = scan.files().flat_map(|file| {
                let footer = &self.footers[&file.id];
                footer.groups.iter().map(move |group| RowGroup { file, footer, group, within: scan.within.as_ref() })
            });
            groups.filter(|group| !group.rows().is_empty()).collect()
        })
    }

    pub fn loader(&self) -> Loader<'_> {
        Loader::new(self.db, self.max_bytes)
    }

    /// Does `work` on all threads for each item, which has about this many values. A thread keeps its buffers.
    pub fn each<T: Sync, B: Default, R: Send>(
        &'a self,
        items: &[T],
        values: usize,
        work: impl Fn(&T, &mut Loader<'a>, &mut B) -> R + Sync,
    ) -> Vec<R> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
        let (db, max_bytes) = (self.db, self.max_bytes);
        let take_turns = || {
            let (mut loader, mut buffers) = (Loader::new(db, max_bytes), B::default());
            for at in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&at| at < items.len())
            {
                let result = work(&items[at], &mut loader, &mut buffers);
                results.lock().unwrap_or_else(PoisonError::into_inner).insert(at, result);
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.threads.min(items.len()).min(values * items.len() / VALUES_PER_THREAD) {
                // Without the thread, the others do its share.
                let _ = thread::Builder::new().name("lakeledger".into()).spawn_scoped(scope, take_turns);
            }
            take_turns();
        });
        results.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
    }
}
