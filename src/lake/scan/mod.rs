//! Reads the rows that appeared or disappeared between two snapshots.
//!
//! A stored row never changes: it is written at one snapshot and deleted at a later one. The rows of a [`Window`] are
//! those alive at one of its ends and not the other, so steps inside a transaction cancel by construction.
//!
//! `direct` reads the files that the catalog lists, many windows at once. `fenced` asks DuckLake's own scans, one
//! window at a time, for what only DuckLake can read: encrypted or imported files, and struct fields that evolved.

mod contents;
mod deeds;
mod direct;
mod expiry;
mod fenced;
mod files;
mod inlined;
mod losses;
mod storage;
mod stretches;
mod unchanged;

use std::collections::HashSet;

pub use deeds::{Deeds, RETRY_REACH, Rowids};
pub use fenced::fence;
pub use losses::{Loss, LossKind};
pub use storage::Storage;
pub use stretches::Stretches;

use super::{Column, ColumnId, SnapshotId};
use crate::host::Result;
use crate::sql::join;

/// Rowids from here up were meant to last for one transaction. DuckLake commits them when it updates a row that the
/// same transaction inserted, and gives the same ones out again in the next.
pub const TEMPORARY_ROWIDS: i64 = 1_000_000_000_000_000_000;

/// From the table as of `before` to the table as of `after`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub before: SnapshotId,
    pub after: SnapshotId,
    /// Whether only the commit at `after` changed the table in between, and no snapshot in between has expired.
    pub single: bool,
}

impl Window {
    /// The window whose new rows are the whole table.
    pub fn state(at: SnapshotId) -> Self {
        Self { before: SnapshotId::ORIGIN, after: at, single: false }
    }

    pub fn holds(&self, at: SnapshotId) -> bool {
        self.before < at && at <= self.after
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Old,
    New,
}

/// Whether a merge may have given a row another rowid, as the `merged` column of [`Images`] has it.
pub mod merged {
    pub const NO: i64 = 0;
    /// The merge kept rowids, but an earlier merge of its sources may not have.
    pub const KEPT_ROWIDS: i64 = 1;
    /// The merge numbered the rows by their position in the file.
    pub const BY_POSITION: i64 = 2;
}

/// One side of some windows.
#[derive(Clone)]
pub struct Images {
    reader: Reader,
    credited_to: Option<SnapshotId>,
}

#[derive(Clone)]
enum Reader {
    Direct(direct::Scan),
    Fenced(fenced::Scan),
}

impl Images {
    /// A query with the columns `step` (the window's `after`), `rid`, `merged`, and `c<id>` for each column.
    /// Filters, joins and sorts around it are safe.
    pub fn sql(&self, columns: &[&Column]) -> Result<String> {
        let sql = match &self.reader {
            Reader::Direct(scan) => scan.sql(columns)?,
            Reader::Fenced(scan) => scan.sql(columns)?,
        };
        Ok(match self.credited_to {
            Some(step) => format!("SELECT * REPLACE ({step}::BIGINT AS step) FROM ({sql})"),
            None => sql,
        })
    }

    /// Every row of its files, of any snapshot, as `file, pos, rid` and `c<id>`. None if it reads no file itself.
    pub fn file_rows(&self, columns: &[&Column]) -> Option<String> {
        if let Reader::Direct(scan) = &self.reader { scan.file_rows(columns) } else { None }
    }

    /// It may then leave out any row of [`Self::file_rows`] that lies outside these.
    pub fn keep_to(&mut self, stretches: Stretches) {
        if let Reader::Direct(scan) = &mut self.reader {
            scan.within = Some(stretches);
        }
    }

    /// A bound on its rows, if its files alone give one.
    pub fn most_rows(&self) -> Option<i64> {
        if let Reader::Direct(scan) = &self.reader { scan.most_rows() } else { None }
    }

    /// Whether it reads through DuckLake's own scans, which mix a transaction's uncommitted writes into the past.
    pub fn is_fenced(&self) -> bool {
        matches!(self.reader, Reader::Fenced(_))
    }

    /// The same rows with another `step`.
    pub fn credited_to(self, step: SnapshotId) -> Self {
        Self { credited_to: Some(step), ..self }
    }

    /// Those of `columns` that are proven equal in each of these rows and any of `new`'s that has its rowid.
    pub fn unchanged_in(&self, new: &Self, columns: &[ColumnId]) -> Result<HashSet<ColumnId>> {
        match (&self.reader, &new.reader) {
            (Reader::Direct(old), Reader::Direct(new)) => unchanged::columns(old, new, columns),
            _ => Ok(HashSet::new()),
        }
    }

    /// Whether it is known, without reading the rows, that no rowid here is temporary or was made by a merge.
    pub fn has_sound_rowids(&self, side: Side) -> Result<bool> {
        match &self.reader {
            Reader::Direct(scan) => scan.has_sound_rowids(side),
            Reader::Fenced(_) => Ok(false),
        }
    }
}

/// The images of no rows.
pub fn no_images(columns: &[&Column]) -> String {
    let values = columns.iter().map(|column| format!(", NULL::{} AS c{}", column.sql_type(), column.id));
    format!("SELECT NULL::BIGINT AS step, NULL::BIGINT AS rid, 0 AS merged{} WHERE false", join(values, ""))
}

/// `, c1, c2` for these columns.
fn column_list(columns: &[&Column]) -> String {
    join(columns.iter().map(|column| format!(", c{}", column.id)), "")
}
