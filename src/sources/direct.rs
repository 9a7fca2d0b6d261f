//! Reads row images from the files and inlined tables that the catalog lists.
//!
//! Each stored row gets the snapshots at which it was `written` and `deleted`, and those place it in a window.

use std::sync::Arc;

use super::contents::with_rowids;
use super::files::{FileFacts, column_list, data_scan, delete_scan};
use super::inlined::{InlinedTable, deletes_table};
use super::listed::DataFile;
use super::storage::Storage;
use super::window::{Window, adjoining, holding};
use crate::diff::{Side, Stretches, TEMPORARY_ROWIDS, no_images};
use crate::host::{Result, Value};
use crate::lake::{Column, SnapshotId};
use crate::sql::{self, BARRIER, Rel, fill};

#[derive(Clone)]
pub(super) struct Scan {
    pub storage: Arc<Storage>,
    pub side: Side,
    pub windows: Vec<Window>,
    /// What a lone window's rows are credited to, if not its end.
    pub step: Option<SnapshotId>,
    /// The only rows of the files that matter, if that is known.
    pub within: Option<Stretches>,
    /// The only rows that it may give, as a file's id and a position, in order. Its files must be whole.
    pub only: Option<Arc<[(i64, i64)]>>,
}

/// Which of a file's rows a scan keeps.
enum Keep {
    All,
    /// Those that a join to the deletes finds.
    Deleted,
    /// Those that a bitmap of the deletes marks. For one file and one window.
    Marked,
}

/// When a file has lost one row in this many, testing a bit beats probing a hash table.
const DENSE_ONE_IN: i64 = 100;
/// Each bitmap needs a scan of its own. Among more than a few files, only one with many deletes repays that.
const FEW_FILES: usize = 2;
const MANY_DELETES: i64 = 10_000;

const STORED_ROWS: &str = "
    SELECT {rid} AS rid, {merged} AS merged, {written} AS written, {deleted} AS deleted{columns}
    FROM {data} d {joins} WHERE {kept}";

const DELETE_FILES: &str = "
    SELECT m.file, x.pos, coalesce(x.stamp, m.began) AS deleted
    FROM {scan} x JOIN {sources} m ON x.file_index = m.source";

impl Scan {
    pub fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel> {
        let storage = &self.storage;
        let mut parts = Vec::new();
        // Of a file that only lost some rows, just those are kept.
        let (whole, partly): (Vec<_>, Vec<_>) = self.files().partition(|file| {
            self.side == Side::New || file.span.end.is_some_and(|end| holding(&self.windows, end).is_some())
        });
        let least = if partly.len() <= FEW_FILES { 1 } else { MANY_DELETES };
        let (dense, sparse): (Vec<_>, Vec<_>) =
            partly.into_iter().partition(|file| self.has_dense_deletes(file, least));
        for file in dense {
            parts.push(self.stored_rows(&[file], Keep::Marked, columns));
        }
        for (files, keep) in [(whole, Keep::All), (sparse, Keep::Deleted)] {
            if !files.is_empty() {
                parts.push(self.stored_rows(&files, keep, columns));
            }
        }
        for table in self.inlined() {
            parts.push(table.rows(&storage.lake, &storage.columns, columns)?);
        }
        if parts.is_empty() {
            return Ok(no_images(name, columns));
        }
        let (rows, values) = (format!("{name}_stored"), column_list(columns));
        let (event, other_end) = match self.side {
            Side::New => ("written", "(deleted IS NULL OR deleted > {after})"),
            Side::Old => ("deleted", "written <= {before}"),
        };
        let placed = if let [Window { before, after, .. }] = self.windows[..] {
            let step = self.step.unwrap_or(after);
            let other_end = fill(other_end, &[("before", &before.to_string()), ("after", &after.to_string())]);
            format!(
                "SELECT {step}::BIGINT AS step, rid, merged{values} FROM {rows}
                 WHERE {event} > {before} AND {event} <= {after} AND {other_end}"
            )
        } else if let Some(Window { before, after, .. }) = adjoining(&self.windows) {
            let other_end = fill(other_end, &[("before", "deleted - 1"), ("after", "written")]);
            format!(
                "SELECT {event}::BIGINT AS step, rid, merged{values} FROM {rows}
                 WHERE {event} > {before} AND {event} <= {after} AND {other_end}"
            )
        } else {
            let other_end = fill(other_end, &[("before", "w.lower"), ("after", "w.step")]);
            let windows = self.window_table();
            format!(
                "SELECT w.step, rid, merged{values} FROM {rows} JOIN {windows} w ON {event} = w.snapshot WHERE {other_end}"
            )
        };
        Ok(Rel::new(&rows, parts.join("\nUNION ALL\n")).then(name, placed))
    }

    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        let files = self.storage.files_of(self.side, &self.windows);
        let has_rows = |file: &&DataFile| {
            self.within.as_ref().is_none_or(|within| within.rows_in(file.id) > 0)
                && self.only.as_ref().is_none_or(|only| only.binary_search_by_key(&file.id, |(own, _)| *own).is_ok())
        };
        files.filter(has_rows)
    }

    /// Its files, if its rows are all of theirs and no others.
    pub fn whole_files(&self) -> Option<Vec<&DataFile>> {
        let ([window], None) = (&self.windows[..], self.inlined().next()) else { return None };
        let is_whole = |file: &DataFile| {
            let (alive_at, ends) = match self.side {
                Side::Old => (window.before, file.span.end.is_some_and(|end| window.holds(end))),
                Side::New => (window.after, true),
            };
            ends && file.partial_max.is_none() && file.deletes.iter().all(|deletes| deletes.first > alive_at)
        };
        self.files().map(|file| is_whole(file).then_some(file)).collect()
    }

    pub fn file_rows(&self, columns: &[&Column]) -> Option<String> {
        let files: Vec<&DataFile> = self.files().collect();
        let facts = (!files.is_empty()).then(|| FileFacts::of(&files))?;
        Some(format!(
            "SELECT {} AS file, d.file_row_number AS pos, {} AS rid{} FROM {} d {}",
            facts.get("file"),
            facts.rowid(),
            column_list(columns),
            data_scan(&files, columns, None),
            facts.join()
        ))
    }

    pub fn most_rows(&self) -> Option<i64> {
        let files: Vec<&DataFile> = self.files().collect();
        let rows = self.rows_wanted(&files).unwrap_or_else(|| files.iter().map(|file| file.rows).sum());
        self.inlined().next().is_none().then_some(rows)
    }

    fn rows_wanted(&self, files: &[&DataFile]) -> Option<i64> {
        self.within.as_ref().map(|within| files.iter().map(|file| within.rows_in(file.id)).sum())
    }

    /// A condition on a position in any of these files, which lets a scan skip row groups.
    fn in_bounds(&self, files: impl IntoIterator<Item = i64>, position: &str) -> Option<String> {
        let bounds = self.within.as_ref()?.bounds(files)?;
        Some(format!("{position} BETWEEN {} AND {}", bounds.start(), bounds.end()))
    }

    pub fn inlined(&self) -> impl Iterator<Item = &InlinedTable> {
        self.storage.inlined.iter().filter(|table| table.bears_on(self.side, &self.windows))
    }

    fn last(&self) -> SnapshotId {
        self.windows.last().map_or(SnapshotId::ORIGIN, |window| window.after)
    }

    /// Each snapshot that a row of this side can be stamped with, and its window.
    ///
    /// A retried commit stamps deletes with the id that it first tried, so they may lie anywhere in the window.
    fn window_table(&self) -> String {
        let bounds = self.windows.iter().map(|window| vec![window.before.into(), window.after.into()]);
        let bounds = sql::rows(&["lower BIGINT", "step BIGINT"], &bounds.collect::<Vec<_>>());
        let snapshot = if self.side == Side::Old { "unnest(range(lower + 1, step + 1))" } else { "step" };
        format!("(SELECT lower, step, {snapshot} AS snapshot FROM {bounds})")
    }

    fn has_dense_deletes(&self, file: &DataFile, least: i64) -> bool {
        let deleted: i64 = file.deletes.iter().map(|deletes| deletes.rows).sum();
        let bounds = self.within.as_ref().and_then(|within| within.bounds([file.id]));
        let deleted = bounds.map_or(deleted, |bounds| deleted.min(bounds.end() - bounds.start()));
        self.windows.len() == 1 && deleted >= least.max(file.rows / DENSE_ONE_IN) && file.rows <= i64::from(i32::MAX)
    }

    fn stored_rows(&self, files: &[&DataFile], keep: Keep, columns: &[&Column]) -> String {
        let facts = FileFacts::of(files);
        let (file, ended) = (facts.get("file"), facts.get("ended"));
        let mut kept = self.in_bounds(files.iter().map(|file| file.id), "d.file_row_number").unwrap_or("true".into());
        if let Some(only) = &self.only {
            let places = Vec::from_iter(only.iter().map(|(file, position)| vec![Value::Int((file << 32) + position)]));
            kept += &format!(" AND ({file} << 32) + d.file_row_number IN {}", sql::rows(&["place BIGINT"], &places));
        }
        let (joins, deleted) = match (keep, self.deletes(files)) {
            (_, None) => (facts.join(), ended),
            (Keep::Marked, Some(deletes)) => {
                let Window { before, after, .. } = self.windows[0];
                let wanted = format!("file = {file} AND deleted > {before} AND deleted <= {after}");
                let bitmap = format!("SELECT bitstring_agg(pos, 0, {}) FROM ({deletes}) WHERE {wanted}", files[0].rows);
                kept += &format!(" AND get_bit(({bitmap}), d.file_row_number::INTEGER) = 1");
                (String::new(), format!("{after}::BIGINT"))
            }
            (Keep::Deleted, Some(deletes)) if files.len() == 1 => {
                (format!("JOIN ({deletes}) x ON x.file = {file} AND d.file_row_number = x.pos"), "x.deleted".into())
            }
            (Keep::Deleted, Some(deletes)) => {
                // The fence keeps the planner from joining the wide rows first.
                let located = format!("SELECT * FROM ({deletes}) JOIN {} USING (file) {BARRIER}", facts.table());
                (
                    format!("JOIN ({located}) f ON d.file_index = f.source AND d.file_row_number = f.pos"),
                    "f.deleted".into(),
                )
            }
            (Keep::All, Some(deletes)) => (
                format!("{} LEFT JOIN ({deletes}) x ON x.file = {file} AND d.file_row_number = x.pos", facts.join()),
                format!("least(x.deleted, {ended})"),
            ),
        };
        fill(
            STORED_ROWS,
            &[
                ("rid", &facts.rowid()),
                ("merged", &facts.merged()),
                ("written", &facts.written()),
                ("deleted", &deleted),
                ("columns", &column_list(columns)),
                ("data", &data_scan(files, columns, self.rows_wanted(files))),
                ("joins", &joins),
                ("kept", &kept),
            ],
        )
    }

    /// `file, pos, deleted` for the deletes that can bear on these files' rows, if there are any.
    fn deletes(&self, files: &[&DataFile]) -> Option<String> {
        let (mut stored, mut inlined, mut overlap) = (Vec::new(), Vec::new(), false);
        for file in files {
            // A new row is dropped only by a delete in its own window.
            let own_window = holding(&self.windows, file.last_write()).filter(|_| self.side == Side::New);
            let horizon = own_window.map_or(self.last(), |window| window.after);
            let (in_files, in_catalog): (Vec<_>, Vec<_>) = file
                .deletes
                .iter()
                .filter(|deletes| deletes.first <= horizon)
                .partition(|deletes| deletes.path.is_some());
            overlap |= in_files.len() + usize::from(!in_catalog.is_empty()) > 1;
            stored.extend(in_files.into_iter().map(|deletes| (file.id, deletes)));
            inlined.extend(in_catalog.first().map(|_| file.id));
        }
        let mut parts = Vec::new();
        if !stored.is_empty() {
            let sources = (0..)
                .zip(&stored)
                .map(|(index, (file, deletes)): (i64, _)| vec![index.into(), Value::Int(*file), deletes.first.into()]);
            let sources = sql::rows(&["source UBIGINT", "file BIGINT", "began BIGINT"], &sources.collect::<Vec<_>>());
            let paths = stored.iter().filter_map(|(_, deletes)| deletes.path.as_deref());
            let scan = delete_scan(paths, stored.iter().map(|(_, deletes)| deletes.rows).sum());
            parts.push(match stored[..] {
                [(file, only)] => format!(
                    "SELECT {file}::BIGINT AS file, pos, coalesce(stamp, {}) AS deleted FROM {scan}",
                    only.first
                ),
                _ => fill(DELETE_FILES, &[("scan", &scan), ("sources", &sources)]),
            });
        }
        if !inlined.is_empty() {
            let table = self.storage.lake.home.late_table(&deletes_table(self.storage.table.id));
            parts.push(format!("SELECT file_id AS file, row_id AS pos, begin_snapshot AS deleted FROM {table}"));
            // Two writers may both record the delete of one row.
            overlap = true;
        }
        let mut all = (!parts.is_empty()).then(|| parts.join(" UNION ALL "))?;
        if let Some(condition) = self.in_bounds(stored.iter().map(|(file, _)| *file).chain(inlined), "pos") {
            all = format!("FROM ({all}) WHERE {condition}");
        }
        Some(if overlap {
            format!("SELECT file, pos, min(deleted) AS deleted FROM ({all}) GROUP BY 1, 2")
        } else {
            all
        })
    }

    pub fn has_sound_rowids(&self, side: Side) -> Result<bool> {
        let files: Vec<&DataFile> = self.files().collect();
        if files.iter().any(|file| file.partial_max.is_some()) {
            return Ok(false);
        }
        // A temporary rowid does harm only once its row is replaced. Parquet's statistics answer this.
        let files = if side == Side::Old { with_rowids(&self.storage.lake, &files)? } else { Vec::new() };
        if files.is_empty() {
            return Ok(true);
        }
        let sql =
            format!("SELECT 1 FROM {} WHERE stored_rid >= {TEMPORARY_ROWIDS} LIMIT 1", data_scan(&files, &[], None));
        Ok(self.storage.lake.db.query_files(&sql)?.is_empty())
    }
}
