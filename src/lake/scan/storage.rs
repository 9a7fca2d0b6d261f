//! Where a table's rows are: its data files, their deletes, and its inlined tables.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use super::contents::{DeleteContents, can_read, find_unlisted_stamps};
use super::deeds::Events;
use super::inlined::{Inlined, InlinedTable};
use super::{Images, Reader, Side, Window, direct, fenced};
use crate::host::{Result, Row};
use crate::lake::ids::id_list;
use crate::lake::objects::resolve_path;
use crate::lake::{Column, ColumnHistory, Lake, Object, ObjectId, SnapshotId, Span, Spec};
use crate::sql::fill;

pub(super) struct DataFile {
    pub id: i64,
    pub span: Span,
    pub path: String,
    pub rows: i64,
    pub row_id_start: Option<i64>,
    /// A flushed or merged file holds rows of several snapshots, up to this one.
    pub partial_max: Option<SnapshotId>,
    /// Whether the catalog says nothing against `read_parquet` reading it and its deletes as DuckLake would.
    pub plain: bool,
    /// Whether it was written under DuckLake 1.1, whose deletion vectors keep the snapshot of each delete.
    of_1_1: bool,
    pub deletes: Vec<Deletes>,
}

/// A delete file, or one snapshot's inlined deletes when there is no path.
pub(super) struct Deletes {
    /// The delete file's id and path.
    pub id: i64,
    pub path: Option<String>,
    pub first: SnapshotId,
    pub last: SnapshotId,
    pub rows: i64,
    /// Whether it may have replaced earlier deletes without keeping their snapshots.
    pub folds: bool,
    pub contents: OnceLock<DeleteContents>,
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

const FILES: &str = "
    SELECT begin_snapshot, end_snapshot, data_file_id, path, path_is_relative::BOOLEAN, record_count, partial_max,
           encryption_key IS NULL AND mapping_id IS NULL, file_format, true, row_id_start, {of_1_1}, table_id
    FROM {data_files} WHERE {wanted}
    UNION ALL
    SELECT begin_snapshot, end_snapshot, data_file_id, path, path_is_relative::BOOLEAN, delete_count, partial_max,
           encryption_key IS NULL, format, false, delete_file_id, NULL, table_id
    FROM {delete_files} WHERE {wanted}";

impl Storage {
    /// What is needed to read each of `tables` at `since` and later. Its queries do not grow in number with the tables.
    pub fn load(
        lake: &Lake,
        tables: &[(&Object, &ColumnHistory)],
        since: SnapshotId,
        read_files: bool,
    ) -> Result<Vec<Arc<Self>>> {
        let ids: Vec<ObjectId> = tables.iter().map(|(table, _)| table.id).collect();
        let wanted = format!(
            "table_id IN {} AND begin_snapshot <= {} AND (end_snapshot IS NULL OR end_snapshot > {since})",
            id_list(&ids),
            lake.head
        );
        let values: [(&str, &str); 4] = [
            ("data_files", &lake.meta("ducklake_data_file")),
            ("delete_files", &lake.meta("ducklake_delete_file")),
            ("wanted", &wanted),
            // A file from before a migration has no such count.
            ("of_1_1", if lake.spec < Spec::V1_1 { "false" } else { "row_group_count IS NOT NULL" }),
        ];
        let mut listed: HashMap<ObjectId, Vec<Row>> = HashMap::new();
        for row in lake.db.query(&fill(FILES, &values))? {
            listed.entry(row.get(12)?).or_default().push(row);
        }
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

    /// One side of ordered windows that share a schema. Only a direct read takes several.
    pub fn images(self: &Arc<Self>, side: Side, windows: &[Window], directly: bool) -> Images {
        let storage = self.clone();
        let reader = match windows {
            &[window] if !directly => Reader::Fenced(fenced::Scan { storage, side, window }),
            _ => Reader::Direct(direct::Scan { storage, side, windows: windows.to_vec(), within: None }),
        };
        Images { reader, credited_to: None }
    }

    /// The table at a snapshot as DuckLake's own time travel gives it: `rid`, `c<id>` for each column, and `counts`,
    /// which is false for a row that DuckLake is known to show too early. Only an aggregate is safe around it.
    pub fn time_travel(&self, at: SnapshotId, columns: &[&Column]) -> Result<String> {
        fenced::time_travel(self, at, columns)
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

    /// Whether the table has ever had a sort order, by which a merge shuffles rows.
    pub fn was_sorted(&self) -> Result<bool> {
        let sorts = self.lake.meta("ducklake_sort_info");
        self.lake.db.value(&format!("SELECT count(*) > 0 FROM {sorts} WHERE table_id = {}", self.table.id))
    }
}

/// One table's rows of [`FILES`], by file id.
fn read_files_of(lake: &Lake, table: &Object, listed: &[Row]) -> Result<BTreeMap<i64, DataFile>> {
    let (data, deletes): (Vec<&Row>, Vec<&Row>) = listed.iter().partition(|row| row.get(9).unwrap_or(false));
    let path = |row: &Row| -> Result<String> { Ok(resolve_path(&table.directory, row.get(3)?, row.get(4)?)) };
    // `read_parquet` would take a path with a wildcard for a pattern.
    let plain = |row: &Row| -> Result<bool> {
        Ok(row.get(7)? && row.get::<String>(8)? == "parquet" && !path(row)?.contains(['*', '?', '[']))
    };
    let mut files = BTreeMap::new();
    for row in data {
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
    for row in deletes {
        let Some(file) = files.get_mut(&row.get(2)?) else { continue };
        let first = row.get(0)?;
        // A flush writes the deletes of several snapshots into one file and records no upper bound for them.
        let unbounded = if file.partial_max.is_some() { lake.head } else { first };
        file.plain &= plain(row)?;
        file.deletes.push(Deletes {
            id: row.get(10)?,
            path: Some(path(row)?),
            first,
            last: row.get::<Option<_>>(6)?.unwrap_or(unbounded),
            rows: row.get(5)?,
            folds: row.get::<String>(8)? == "puffin" && !file.of_1_1,
            contents: OnceLock::new(),
        });
    }
    Ok(files)
}

/// The first of the ordered windows that holds any snapshot from `first` to `last`.
fn overlapping(windows: &[Window], first: SnapshotId, last: SnapshotId) -> Option<&Window> {
    windows.get(windows.partition_point(|window| window.after < first)).filter(|window| window.before < last)
}

pub(super) fn holding(windows: &[Window], at: SnapshotId) -> Option<&Window> {
    overlapping(windows, at, at)
}
