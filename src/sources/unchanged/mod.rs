//! Proves columns unchanged from the bytes in the data files, so that DuckDB need not decode, join and compare them.
//!
//! The proof is that all stored rows with one rowid, on either side, have the same bytes in the column. It asks nothing
//! about which of them are deleted, and gives no values. Whatever it cannot read or afford is None here, which proves
//! nothing: DuckDB then reads that column, and reports any damage.

mod footer;
mod pages;
mod stored;
mod thrift;
mod versions;

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use self::footer::Footer;
use self::stored::{Loader, RowGroup};
use self::versions::Versions;
use super::direct::Scan;
use super::listed::DataFile;
use crate::host::{Connection, Result};
use crate::lake::ColumnId;

/// New rows are taken about this many at a time, and no larger row group is read.
const PART_ROWS: u32 = 1 << 19;
const MAX_GROUP_ROWS: u32 = 1 << 20;

/// A thread holds three buffers of up to this size, and all threads together at most half of `memory_limit`.
const MAX_BUFFER_BYTES: usize = 64 << 20;

/// DuckDB reads many small files faster than they can be opened here once for each column.
const FEW_FILES: usize = 16;
const WORTHWHILE_ROWS: i64 = 2_000;

/// Values that repay starting a thread.
const VALUES_PER_THREAD: usize = 100_000;

const LIMITS: &str = "
    SELECT current_setting('threads')::BIGINT, try(parse_formatted_bytes(current_setting('memory_limit'))::BIGINT)";

/// Those of `columns` that are the same in every old and new row that share a rowid.
pub(super) fn columns(old: &Scan, new: &Scan, columns: &[ColumnId]) -> Result<HashSet<ColumnId>> {
    let files: BTreeMap<i64, &DataFile> = old.files().chain(new.files()).map(|file| (file.id, file)).collect();
    let rows: i64 = files.values().map(|file| file.rows).sum();
    // Over a network, DuckDB's cache and its larger requests count for more than decoding.
    let declined = files.values().any(|file| file.path.contains("://"))
        || (files.len() > FEW_FILES && rows < WORTHWHILE_ROWS * files.len() as i64);
    if declined || columns.is_empty() || old.inlined().chain(new.inlined()).next().is_some() {
        return Ok(HashSet::new());
    }
    let db = &old.storage.lake.db;
    let limits = db.query(LIMITS)?;
    let threads = limits[0].get::<i64>(0)?.max(1) as usize;
    let memory = limits[0].get::<Option<i64>>(1)?.map_or(usize::MAX, |bytes| bytes as usize);
    let proof = Proof { db, threads, max_bytes: MAX_BUFFER_BYTES.min(memory / 6 / threads) };
    Ok(proof.run(&files, [old, new], columns.to_vec()).unwrap_or_default().into_iter().collect())
}

struct Proof<'a> {
    db: &'a Arc<Connection>,
    threads: usize,
    max_bytes: usize,
}

impl Proof<'_> {
    fn run(
        &self,
        files: &BTreeMap<i64, &DataFile>,
        sides: [&Scan; 2],
        mut columns: Vec<ColumnId>,
    ) -> Option<Vec<ColumnId>> {
        let footers = files.iter().map(|(&id, file)| Some((id, Footer::read(self.db, &file.path)?)));
        let footers: BTreeMap<i64, Footer> = footers.collect::<Option<_>>()?;
        let [old, new] = sides.map(|scan| {
            let groups = scan.files().flat_map(|file| {
                let footer = &footers[&file.id];
                footer.groups.iter().map(move |group| RowGroup { file, footer, group, within: scan.within.as_ref() })
            });
            groups.filter(|group| !group.rows().is_empty()).collect::<Vec<_>>()
        });
        // Rows past the last old rowid are inserts.
        let last = old.iter().map(|group| *group.rowid_range().end()).max();
        let new: Vec<_> = new.into_iter().filter(|group| Some(*group.rowid_range().start()) <= last).collect();
        if old.iter().chain(&new).any(|group| group.group.rows > MAX_GROUP_ROWS) {
            return None;
        }
        // Rows in no order would have each part read all the old groups again.
        let (mut visits, mut rest) = (2 * (old.len() + new.len()), &new[..]);
        while !rest.is_empty() && !columns.is_empty() {
            let totals = rest.iter().scan(0, |rows, group| {
                *rows += group.group.rows;
                Some(*rows)
            });
            let part = rest.split_off(..totals.take_while(|&rows| rows <= PART_ROWS).count().max(1))?;
            let versions = Versions::find(&old, part, &mut self.loader(), &mut visits)?;
            columns = self.agreeing(&versions, &columns);
        }
        Some(columns)
    }

    fn loader(&self) -> Loader<'_> {
        Loader::new(self.db, self.max_bytes)
    }

    fn agreeing(&self, versions: &Versions, columns: &[ColumnId]) -> Vec<ColumnId> {
        let (next, agreeing) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || {
            let (mut loader, mut pages) = (self.loader(), Vec::new());
            while let Some(&column) = columns.get(next.fetch_add(1, Ordering::Relaxed)) {
                if versions.agree(column.0, &mut loader, &mut pages).is_some() {
                    agreeing.lock().unwrap_or_else(PoisonError::into_inner).push(column);
                }
            }
        };
        let threads = self.threads.min(columns.len()).min(versions.values() * columns.len() / VALUES_PER_THREAD);
        thread::scope(|scope| {
            for _ in 1..threads {
                // Without the thread, the others do its share.
                let _ = thread::Builder::new().name("lakeledger".into()).spawn_scoped(scope, work);
            }
            work();
        });
        agreeing.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
