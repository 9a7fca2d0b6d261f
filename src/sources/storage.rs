//! Where a table's rows are: its data files, their deletes, and its inlined tables.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::contents::{can_read, find_unlisted_stamps};
use super::events::Events;
use super::inlined::{Inlined, InlinedTable};
use super::listed::{DataFile, Deletes, list, read_files_of};
use super::window::{Window, holding, overlapping};
use crate::diff::Side;
use crate::host::Result;
use crate::lake::{Column, ColumnHistory, Lake, Object, ObjectId, SnapshotId};

pub struct Storage {
    pub(super) lake: Lake,
    pub(super) table: Object,
    pub(super) columns: ColumnHistory,
    /// Nothing is known of the files that ended by this snapshot.
    pub(super) since: SnapshotId,
    /// By id.
    pub(super) files: Vec<DataFile>,
    pub(super) inlined: Vec<InlinedTable>,
    pub(super) read_files: bool,
    /// Whether some file holds rows of several snapshots, and the catalog does not say so.
    pub(super) has_unlisted_stamps: bool,
    /// Rows written or deleted in files, by the first snapshot that could have done so.
    volume: BTreeMap<SnapshotId, i64>,
    pub(super) events: Events,
    reshaped: Vec<SnapshotId>,
}

impl Storage {
    /// What is needed to read each of `tables` at `since` and later. Its queries do not grow in number with the tables.
    pub fn load(
        lake: &Lake,
        tables: &[(&Object, &ColumnHistory)],
        since: SnapshotId,
        read_files: bool,
    ) -> Result<Vec<Arc<Self>>> {
        let ids: Vec<ObjectId> = tables.iter().map(|(table, _)| table.id).collect();
        let listed = list(lake, &ids, since)?;
        let inlined = Inlined::load(lake, &ids, |id| listed.contains_key(&id))?;
        let build = |&(table, columns): &(&Object, &ColumnHistory)| {
            let mut files = read_files_of(lake, table, listed.get(&table.id).map_or(&[], Vec::as_slice))?;
            for &(file, at, rows) in inlined.deletes.get(&table.id).into_iter().flatten() {
                let Some(file) = files.get_mut(&file) else { continue };
                let contents = OnceLock::new();
                file.deletes.push(Deletes { id: -1, path: None, first: at, last: at, rows, folds: false, contents });
            }
            let mut files: Vec<DataFile> = files.into_values().collect();
            let has_unlisted_stamps = find_unlisted_stamps(lake, &mut files, since)?;
            let mut volume = BTreeMap::new();
            for file in &files {
                let deletes = file.deletes.iter().map(|deletes| (deletes.first, deletes.rows));
                for (at, rows) in file.span.bounds().map(|at| (at, file.rows)).chain(deletes) {
                    *volume.entry(at).or_default() += rows;
                }
            }
            let inlined = inlined.tables_of(table, columns);
            let (events, reshaped) = (Events::of(&files, &inlined), columns.changes());
            let (lake, table, columns) = (lake.clone(), table.clone(), columns.clone());
            Ok(Arc::new(Self {
                lake,
                table,
                columns,
                since,
                files,
                inlined,
                read_files,
                has_unlisted_stamps,
                volume,
                events,
                reshaped,
            }))
        };
        tables.iter().map(build).collect()
    }

    /// As [`Self::load`], for a caller that only asks what snapshots did.
    pub fn of_tables(lake: &Lake, tables: &[&Object], since: SnapshotId) -> Result<Vec<Arc<Self>>> {
        let (columns, none) = (
            lake.column_histories(&tables.iter().map(|table| table.id).collect::<Vec<_>>())?,
            ColumnHistory::default(),
        );
        let tables: Vec<_> = tables.iter().map(|&table| (table, columns.get(&table.id).unwrap_or(&none))).collect();
        Self::load(lake, &tables, since, true)
    }

    /// Whether a column was added, changed or dropped at this snapshot.
    pub fn is_reshaped_at(&self, at: SnapshotId) -> bool {
        self.reshaped.binary_search(&at).is_ok()
    }

    /// Roughly how many rows a window holds. It is cheap, and blind to the spread of flushed and merged files.
    pub fn volume(&self, window: Window) -> i64 {
        self.volume.range(window.before.next()..=window.after.max(window.before.next())).map(|(_, rows)| rows).sum()
    }

    /// The most rows that files can give to one side of these windows.
    pub fn most_rows(&self, side: Side, windows: &[Window]) -> i64 {
        let rows = |file: &DataFile| match side {
            Side::Old if file.span.end.is_none_or(|end| holding(windows, end).is_none()) => {
                file.deletes.iter().map(|deletes| deletes.rows).sum()
            }
            _ => file.rows,
        };
        self.files_of(side, windows).map(rows).sum()
    }

    /// The files that may have rows on one side of these windows.
    pub(super) fn files_of(&self, side: Side, windows: &[Window]) -> impl Iterator<Item = &DataFile> {
        self.files.iter().filter(move |file| match side {
            Side::New => overlapping(windows, file.span.begin, file.last_write())
                .is_some_and(|window| file.span.end.is_none_or(|end| end > window.after)),
            Side::Old => {
                let deletes = file.deletes.iter().map(|deletes| (deletes.first, deletes.last));
                let mut ends = deletes.chain(file.span.end.map(|end| (end, end)));
                let written_before = windows.last().is_some_and(|last| file.span.begin <= last.before);
                written_before && ends.any(|(first, last)| overlapping(windows, first, last).is_some())
            }
        })
    }

    /// Whether these columns of these windows can be read from the files, and so in one query.
    pub fn reads_directly(&self, windows: &[Window], columns: &[&Column]) -> Result<bool> {
        let files: Vec<_> = self.files_of(Side::Old, windows).chain(self.files_of(Side::New, windows)).collect();
        Ok(self.read_files && can_read(&self.lake, &files, columns)?)
    }

    /// `rid, written, deleted` for every inlined row.
    pub(super) fn inlined_versions(&self) -> String {
        let tables = self.inlined.iter().map(|table| self.lake.home.late_table(&table.name));
        let versions = crate::sql::join(tables.map(|table| format!(" UNION ALL SELECT #1, #2, #3 FROM {table}")), "");
        format!("SELECT 0::BIGINT AS rid, 0::BIGINT AS written, 0::BIGINT AS deleted WHERE false{versions}")
    }

    /// Whether the catalog leaves open that the table had no rows at a snapshot.
    pub fn may_be_empty(&self, at: SnapshotId) -> bool {
        let emptied = |file: &DataFile| file.deletes.iter().map(|deletes| deletes.rows).sum::<i64>() >= file.rows;
        self.files.iter().all(|file| !file.span.contains(at) || file.last_write() > at || emptied(file))
    }

    /// The first snapshot that keeps a file with rows from `since` or later, now or once the inlined ones are flushed.
    pub fn first_sharing_with(&self, since: SnapshotId) -> Option<SnapshotId> {
        let files = self.files.iter().filter(|file| file.last_write() >= since).map(|file| file.span.begin);
        let inlined = self.inlined.iter().filter(|table| table.written.last() >= Some(&since));
        // A dropped table cannot be flushed, and keeps its inlined rows while any snapshot shows it.
        let first = |table: &InlinedTable| match self.table.span.end {
            Some(_) => self.reshaped.first().copied(),
            None => table.written.first().copied(),
        };
        files.chain(inlined.filter_map(first)).min()
    }

    /// Whether a current file or inlined table still holds a row that was deleted by this snapshot.
    pub fn keeps_rows_deleted_by(&self, at: SnapshotId) -> bool {
        let mut deletes = self.files.iter().filter(|file| file.span.end.is_none()).flat_map(|file| &file.deletes);
        deletes.any(|deletes| deletes.first <= at)
            || self.inlined.iter().any(|table| table.deleted.first().is_some_and(|&first| first <= at))
    }

    /// Whether the table has ever had a sort order, by which a merge shuffles rows.
    pub fn was_sorted(&self) -> Result<bool> {
        let sorts = self.lake.meta("ducklake_sort_info");
        self.lake.db.value(&format!("SELECT count(*) > 0 FROM {sorts} WHERE table_id = {}", self.table.id))
    }
}
