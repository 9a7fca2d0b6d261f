//! Reads row images from the files and inlined tables that the catalog lists.
//!
//! Each stored row gets the snapshots at which it was `written` and `deleted`, and those place it in a window.

use std::collections::HashMap;
use std::sync::Arc;

use super::storage::{DataFile, Storage, holding, inlined_deletes};
use super::{Side, TEMPORARY_ROWIDS, Window, column_list, merged, no_images};
use crate::host::{Result, Value};
use crate::lake::{Column, Lake, Shape, SnapshotId};
use crate::sql::{self, fill, join, literal, nullable};

/// The Parquet field ids under which a file may hold its rows' rowids and snapshots.
const ROWID_FIELD: i64 = 2_147_483_540;
const SNAPSHOT_FIELD: i64 = 2_147_483_539;

pub(super) struct Scan {
    pub storage: Arc<Storage>,
    pub side: Side,
    pub windows: Vec<Window>,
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
    SELECT coalesce(d.stored_rid, {row_id_start} + d.file_row_number) AS rid,
           CASE WHEN NOT {partial} THEN {no} WHEN d.stored_rid IS NULL THEN {by_position}
                WHEN {row_id_start} IS NULL THEN {kept_rowids} ELSE {no} END AS merged,
           CASE WHEN {partial} THEN coalesce(d.stored_snapshot, {began}) ELSE {began} END AS written,
           {deleted} AS deleted{columns}
    FROM {data} d {joins}";

/// What the catalog says of each file, as `f` holds it.
const FILE_FACTS: [&str; 6] =
    ["source UBIGINT", "file BIGINT", "row_id_start BIGINT", "partial BOOLEAN", "began BIGINT", "ended BIGINT"];

const DELETE_FILES: &str = "
    SELECT m.file, x.pos, coalesce(x.stamp, m.began) AS deleted
    FROM {scan} x JOIN {sources} m ON x.file_index = m.source";

impl Scan {
    pub fn sql(&self, columns: &[&Column]) -> Result<String> {
        let storage = &self.storage;
        let files: Vec<&DataFile> = storage.files_of(self.side, &self.windows).collect();
        let mut parts = Vec::new();
        // Of a file that only lost some rows, just those are kept.
        let (whole, partly): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| {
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
        for table in storage.inlined.iter().filter(|table| table.since <= self.last()) {
            parts.push(table.rows(&storage.lake, &storage.columns, columns)?);
        }
        if parts.is_empty() {
            return Ok(no_images(columns));
        }
        let (rows, values) = (parts.join(" UNION ALL "), column_list(columns));
        let (event, other_end) = match self.side {
            Side::New => ("written", "(deleted IS NULL OR deleted > {after})"),
            Side::Old => ("deleted", "written <= {before}"),
        };
        Ok(if let [Window { before, after, .. }] = self.windows[..] {
            let other_end = fill(other_end, &[("before", &before.to_string()), ("after", &after.to_string())]);
            format!(
                "SELECT {after}::BIGINT AS step, rid, merged{values} FROM ({rows})
                 WHERE {event} > {before} AND {event} <= {after} AND {other_end}"
            )
        } else {
            let other_end = fill(other_end, &[("before", "w.lower"), ("after", "w.step")]);
            let windows = self.window_table();
            format!(
                "SELECT w.step, rid, merged{values} FROM ({rows}) JOIN {windows} w ON {event} = w.snapshot WHERE {other_end}"
            )
        })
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
        self.windows.len() == 1 && deleted >= least.max(file.rows / DENSE_ONE_IN) && file.rows <= i64::from(i32::MAX)
    }

    fn stored_rows(&self, files: &[&DataFile], keep: Keep, columns: &[&Column]) -> String {
        let describe = |(index, file): (i64, &&DataFile)| -> Vec<Value> {
            let partial = file.partial_max.is_some();
            let (began, ended) = (file.span.begin.into(), file.span.end.into());
            vec![index.into(), file.id.into(), file.row_id_start.into(), partial.into(), began, ended]
        };
        let facts: Vec<_> = (0..).zip(files).map(describe).collect();
        let catalog = sql::rows(&FILE_FACTS, &facts);
        // One file's facts are constants, which spares every row a join.
        let [_, file, row_id_start, partial, began, ended] = std::array::from_fn(|index| {
            let (name, sql_type) = FILE_FACTS[index].split_once(' ').unwrap_or_default();
            match (&facts[..], &facts[0][index]) {
                ([_], Value::Int(number)) => format!("{number}::{sql_type}"),
                ([_], Value::Bool(flag)) => flag.to_string(),
                ([_], _) => format!("NULL::{sql_type}"),
                _ => format!("f.{name}"),
            }
        });
        let by_file =
            if files.len() > 1 { format!("JOIN {catalog} f ON d.file_index = f.source") } else { String::new() };
        let (joins, deleted) = match (keep, self.deletes(files)) {
            (_, None) => (by_file, ended),
            (Keep::Marked, Some(deletes)) => {
                let Window { before, after, .. } = self.windows[0];
                let wanted = format!("file = {file} AND deleted > {before} AND deleted <= {after}");
                let bitmap = format!("SELECT bitstring_agg(pos, 0, {}) FROM ({deletes}) WHERE {wanted}", files[0].rows);
                (format!("WHERE get_bit(({bitmap}), d.file_row_number::INTEGER) = 1"), format!("{after}::BIGINT"))
            }
            (Keep::Deleted, Some(deletes)) => {
                // The fence keeps the planner from joining the wide rows first.
                let located = format!("SELECT * FROM ({deletes}) JOIN {catalog} USING (file) OFFSET 0");
                (
                    format!("JOIN ({located}) f ON d.file_index = f.source AND d.file_row_number = f.pos"),
                    "f.deleted".into(),
                )
            }
            (Keep::All, Some(deletes)) => (
                format!("{by_file} LEFT JOIN ({deletes}) x ON x.file = {file} AND d.file_row_number = x.pos"),
                format!("least(x.deleted, {ended})"),
            ),
        };
        fill(
            STORED_ROWS,
            &[
                ("no", &merged::NO.to_string()),
                ("by_position", &merged::BY_POSITION.to_string()),
                ("kept_rowids", &merged::KEPT_ROWIDS.to_string()),
                ("row_id_start", &row_id_start),
                ("partial", &partial),
                ("began", &began),
                ("deleted", &deleted),
                ("columns", &column_list(columns)),
                ("data", &data_scan(files, columns)),
                ("joins", &joins),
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
            parts.push(fill(DELETE_FILES, &[("scan", &scan), ("sources", &sources)]));
        }
        if !inlined.is_empty() {
            let table = self.storage.lake.late_table(&inlined_deletes(&self.storage.table));
            parts.push(format!("SELECT file_id AS file, row_id AS pos, begin_snapshot AS deleted FROM {table}"));
            // Two writers may both record the delete of one row.
            overlap = true;
        }
        let all = (!parts.is_empty()).then(|| parts.join(" UNION ALL "))?;
        Some(if overlap {
            format!("SELECT file, pos, min(deleted) AS deleted FROM ({all}) GROUP BY 1, 2")
        } else {
            all
        })
    }

    pub fn has_sound_rowids(&self, side: Side) -> Result<bool> {
        let files: Vec<&DataFile> = self.storage.files_of(self.side, &self.windows).collect();
        if files.iter().any(|file| file.partial_max.is_some()) {
            return Ok(false);
        }
        // A temporary rowid does harm only once its row is replaced. Parquet's statistics answer this.
        if files.is_empty() || side == Side::New {
            return Ok(true);
        }
        let sql = format!("SELECT 1 FROM {} WHERE stored_rid >= {TEMPORARY_ROWIDS} LIMIT 1", data_scan(&files, &[]));
        Ok(self.storage.lake.db.query_files(&sql)?.is_empty())
    }
}

fn field(name: &str, sql_type: &str, default: Option<&str>) -> String {
    format!("{{name: '{name}', type: {}, default_value: {}}}", literal(sql_type), nullable(default))
}

/// A lone file is worth a second thread from about this many values.
const SHARED_SCAN_VALUES: i64 = 1_000_000;

fn parquet_scan<'a>(paths: impl Iterator<Item = &'a str>, fields: &str, rows: i64) -> String {
    let paths = join(paths.map(literal), ", ");
    format!(
        "read_parquet([{paths}], schema := MAP {{{fields}}}, hive_partitioning := false, explicit_cardinality := {rows})"
    )
}

/// Columns by field id, so renames and promotions need no care, and a file that lacks one gives its default.
pub(super) fn data_scan(files: &[&DataFile], columns: &[&Column]) -> String {
    let stored = [(ROWID_FIELD, "stored_rid"), (SNAPSHOT_FIELD, "stored_snapshot")];
    let stored = stored.map(|(id, name)| format!("{id}: {}", field(name, "BIGINT", None)));
    let values = columns.iter().map(|column| {
        let name = format!("c{}", column.id);
        format!("{}: {}", column.id, field(&name, &column.sql_type(), column.initial_default.as_deref()))
    });
    let (fields, rows) = (join(stored.into_iter().chain(values), ", "), files.iter().map(|file| file.rows).sum());
    match files {
        // Given a schema, DuckDB reads a lone file on one thread and a list on all. The copy's rows are never read.
        [lone] if columns.len() > 1 && lone.rows.saturating_mul(columns.len() as i64) >= SHARED_SCAN_VALUES => {
            let twice = parquet_scan([lone.path.as_str(); 2].into_iter(), &fields, rows);
            format!("(SELECT *, file_index, file_row_number FROM {twice} WHERE file_index = 0)")
        }
        _ => parquet_scan(files.iter().map(|file| file.path.as_str()), &fields, rows),
    }
}

/// `pos`, and `stamp` where the file holds the deletes of several snapshots.
pub(super) fn delete_scan<'a>(paths: impl Iterator<Item = &'a str>, rows: i64) -> String {
    let (pos, stamp) = (field("pos", "BIGINT", None), field("stamp", "BIGINT", None));
    parquet_scan(paths, &format!("'pos': {pos}, '_ducklake_internal_snapshot_id': {stamp}"), rows)
}

pub(super) fn can_read(lake: &Lake, files: &[&DataFile], columns: &[&Column]) -> Result<bool> {
    let special = |column: &Column| column.is("VARIANT") || column.is("GEOMETRY");
    if files.iter().any(|file| !file.plain) || columns.iter().any(|column| column.any(&special)) {
        return Ok(false);
    }
    let is_struct = |column: &Column| matches!(column.shape, Shape::Struct(_));
    let structs: Vec<_> = columns.iter().filter(|column| column.any(&is_struct)).collect();
    if structs.is_empty() || files.is_empty() {
        return Ok(true);
    }
    // `read_parquet` matches struct fields by name, which is right only where every file has them as the table does.
    let paths = join(files.iter().map(|file| literal(&file.path)), ", ");
    let sql = format!(
        "SELECT field_id::BIGINT, name, count(*) FROM parquet_schema([{paths}]) WHERE field_id IS NOT NULL GROUP BY 1, 2"
    );
    let (mut by_id, mut by_name) = (HashMap::<i64, i64>::new(), HashMap::<(i64, String), i64>::new());
    for row in lake.db.query(&sql)? {
        *by_id.entry(row.get(0)?).or_default() += row.get::<i64>(2)?;
        by_name.insert((row.get(0)?, row.get(1)?), row.get(2)?);
    }
    let lacks =
        |parent: &Column, field: &Column| by_name.get(&(field.id.0, field.name.clone())) != by_id.get(&parent.id.0);
    let evolved = |column: &Column| is_struct(column) && column.children().iter().any(|field| lacks(column, field));
    Ok(!structs.iter().any(|column| column.any(&evolved)))
}
