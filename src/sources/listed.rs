//! Data files and their deletes, as the catalog lists them.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use crate::host::{Result, Row};
use crate::lake::{Lake, Object, ObjectId, SnapshotId, Span, Spec, id_list, resolve_path};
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

pub(super) struct DeleteContents {
    /// Whether it passes the checks that DuckLake makes as it reads one.
    pub sound: bool,
    /// The snapshots that it names for its rows, if it names any.
    pub stamps: Vec<SnapshotId>,
}

const FILES: &str = "
    SELECT begin_snapshot, end_snapshot, data_file_id, path, path_is_relative::BOOLEAN, record_count, partial_max,
           encryption_key IS NULL AND mapping_id IS NULL, file_format, true, row_id_start, {of_1_1}, table_id
    FROM {data_files} WHERE {wanted}
    UNION ALL
    SELECT begin_snapshot, end_snapshot, data_file_id, path, path_is_relative::BOOLEAN, delete_count, partial_max,
           encryption_key IS NULL, format, false, delete_file_id, NULL, table_id
    FROM {delete_files} WHERE {wanted}";

/// The catalog's rows for these tables' files that outlived `since`, by table.
pub(super) fn list(lake: &Lake, ids: &[ObjectId], since: SnapshotId) -> Result<HashMap<ObjectId, Vec<Row>>> {
    let wanted = format!(
        "table_id IN {} AND begin_snapshot <= {} AND (end_snapshot IS NULL OR end_snapshot > {since})",
        id_list(ids),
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
    Ok(listed)
}

/// One table's rows of [`list`], by file id.
pub(super) fn read_files_of(lake: &Lake, table: &Object, listed: &[Row]) -> Result<BTreeMap<i64, DataFile>> {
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
