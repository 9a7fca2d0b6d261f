//! Where a table's rows are: its data files, their deletes, and its inlined tables.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use super::files::can_read;
use super::inlined::InlinedTable;
use super::{Images, Reader, Side, Window, direct, fenced};
use crate::host::{Result, Row};
use crate::lake::objects::resolve_path;
use crate::lake::{Column, ColumnHistory, Lake, Object, SnapshotId, Span, Spec};
use crate::sql::fill;

pub(super) struct DataFile {
    pub id: i64,
    pub span: Span,
    pub path: String,
    pub rows: i64,
    pub row_id_start: Option<i64>,
    /// A flushed or merged file holds rows of several snapshots, up to this one.
    pub partial_max: Option<SnapshotId>,
    /// Whether `read_parquet` reads it and its deletes as DuckLake would.
    pub plain: bool,
    /// Whether it was written under DuckLake 1.1, whose deletion vectors keep the snapshot of each delete.
    of_1_1: bool,
    pub deletes: Vec<Deletes>,
}

/// A delete file, or one snapshot's inlined deletes when there is no path.
pub(super) struct Deletes {
    pub path: Option<String>,
    pub first: SnapshotId,
    pub last: SnapshotId,
    pub rows: i64,
    /// Whether it may have replaced earlier deletes without keeping their snapshots.
    pub folds: bool,
}

impl DataFile {
    pub fn last_write(&self) -> SnapshotId {
        self.partial_max.unwrap_or(self.span.begin)
    }
}

pub struct Storage {
    pub(super) lake: Lake,
    pub(super) table: Object,
    pub(super) columns: ColumnHistory,
    /// By id.
    pub(super) files: Vec<DataFile>,
    pub(super) inlined: Vec<InlinedTable>,
    pub(super) read_files: bool,
    /// Rows written or deleted in files, by the first snapshot that could have done so.
    volume: BTreeMap<SnapshotId, i64>,
    pub(super) row_events: OnceLock<BTreeSet<SnapshotId>>,
}

const FILES: &str = "
    SELECT begin_snapshot, end_snapshot, data_file_id, path, path_is_relative::BOOLEAN, record_count, partial_max,
           encryption_key IS NULL AND mapping_id IS NULL, file_format, true, row_id_start, {of_1_1}
    FROM {data_files} WHERE {wanted}
    UNION ALL
    SELECT begin_snapshot, end_snapshot, data_file_id, path, path_is_relative::BOOLEAN, delete_count, partial_max,
           encryption_key IS NULL, format, false, NULL, NULL
    FROM {delete_files} WHERE {wanted}";

impl Storage {
    /// What is needed to read `table` at `since` and later.
    pub fn load(
        lake: &Lake,
        table: &Object,
        columns: &ColumnHistory,
        since: SnapshotId,
        read_files: bool,
    ) -> Result<Arc<Self>> {
        let wanted = format!(
            "table_id = {} AND begin_snapshot <= {} AND (end_snapshot IS NULL OR end_snapshot > {since})",
            table.id, lake.head
        );
        let (data_files, delete_files) = (lake.meta("ducklake_data_file"), lake.meta("ducklake_delete_file"));
        // A file from before a migration has no such count.
        let of_1_1 = if lake.spec < Spec::V1_1 { "false" } else { "row_group_count IS NOT NULL" };
        let values = [("data_files", &*data_files), ("delete_files", &delete_files), ("wanted", &wanted)];
        let sql = fill(FILES, &[&values[..], &[("of_1_1", of_1_1)]].concat());
        let (data, deletes): (Vec<Row>, Vec<Row>) =
            lake.db.query(&sql)?.into_iter().partition(|row| row.get(9).unwrap_or(false));
        let path = |row: &Row| -> Result<String> { Ok(resolve_path(&table.directory, row.get(3)?, row.get(4)?)) };
        // `read_parquet` would take a path with a wildcard for a pattern.
        let plain = |row: &Row| -> Result<bool> {
            Ok(row.get(7)? && row.get::<String>(8)? == "parquet" && !path(row)?.contains(['*', '?', '[']))
        };
        let mut files = BTreeMap::new();
        for row in &data {
            let file = DataFile {
                id: row.get(2)?,
                span: Span::read(row, lake.head)?,
                path: path(row)?,
                rows: row.get(5)?,
                row_id_start: row.get(10)?,
                partial_max: row.get(6)?,
                plain: plain(row)?,
                of_1_1: row.get(11)?,
                deletes: Vec::new(),
            };
            files.insert(file.id, file);
        }
        for row in &deletes {
            let Some(file) = files.get_mut(&row.get(2)?) else { continue };
            let first = row.get(0)?;
            // A flush writes the deletes of several snapshots into one file and records no upper bound for them.
            let unbounded = if file.partial_max.is_some() { lake.head } else { first };
            let last = row.get::<Option<_>>(6)?.unwrap_or(unbounded);
            let folds = row.get::<String>(8)? == "puffin" && !file.of_1_1;
            file.plain &= plain(row)?;
            file.deletes.push(Deletes { path: Some(path(row)?), first, last, rows: row.get(5)?, folds });
        }
        let inlined_deletes = inlined_deletes(table);
        if !files.is_empty() && lake.has_late_table(&inlined_deletes)? {
            let source = lake.home.late_table(&inlined_deletes);
            for row in
                lake.db.query(&format!("SELECT file_id, begin_snapshot, count(*) FROM {source} GROUP BY 1, 2"))?
            {
                if let Some(file) = files.get_mut(&row.get(0)?) {
                    let at = row.get(1)?;
                    file.deletes.push(Deletes { path: None, first: at, last: at, rows: row.get(2)?, folds: false });
                }
            }
        }
        let mut volume = BTreeMap::new();
        for file in files.values() {
            let deletes = file.deletes.iter().map(|deletes| (deletes.first, deletes.rows));
            for (at, rows) in file.span.bounds().map(|at| (at, file.rows)).chain(deletes) {
                *volume.entry(at).or_default() += rows;
            }
        }
        Ok(Arc::new(Self {
            inlined: InlinedTable::load(lake, table, columns)?,
            lake: lake.clone(),
            table: table.clone(),
            columns: columns.clone(),
            files: files.into_values().collect(),
            read_files,
            volume,
            row_events: OnceLock::new(),
        }))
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

    /// One side of ordered windows that share a schema. Only a direct read takes several.
    pub fn images(self: &Arc<Self>, side: Side, windows: &[Window], directly: bool) -> Images {
        let storage = self.clone();
        let reader = match windows {
            &[window] if !directly => Reader::Fenced(fenced::Scan { storage, side, window }),
            _ => Reader::Direct(direct::Scan { storage, side, windows: windows.to_vec(), within: None }),
        };
        Images { reader, credited_to: None }
    }

    /// Whether the table has ever had a sort order, by which a merge shuffles rows.
    pub fn was_sorted(&self) -> Result<bool> {
        let sorts = self.lake.meta("ducklake_sort_info");
        self.lake.db.value(&format!("SELECT count(*) > 0 FROM {sorts} WHERE table_id = {}", self.table.id))
    }
}

pub(super) fn inlined_deletes(table: &Object) -> String {
    format!("ducklake_inlined_delete_{}", table.id)
}

/// The first of the ordered windows that holds any snapshot from `first` to `last`.
fn overlapping(windows: &[Window], first: SnapshotId, last: SnapshotId) -> Option<&Window> {
    windows.get(windows.partition_point(|window| window.after < first)).filter(|window| window.before < last)
}

pub(super) fn holding(windows: &[Window], at: SnapshotId) -> Option<&Window> {
    overlapping(windows, at, at)
}
