//! What only a file itself can tell: whether `read_parquet` reads it as DuckLake does, and which snapshots it holds.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::files::{ROWID_FIELD, SNAPSHOT_FIELD, data_scan, delete_scan};
use super::listed::{DataFile, DeleteContents, Deletes};
use crate::host::{Memo, Result};
use crate::lake::{Column, Lake, Shape, SnapshotId};
use crate::sql::{fill, join, literal};

#[derive(Clone, Copy)]
struct Footer {
    /// Without field ids, DuckLake takes a file's columns by position.
    has_ids: bool,
    has_stamps: bool,
    has_rowids: bool,
}

/// By attach, file id and path. A data file never changes.
type FileKey = (i64, i64, String);
static FOOTERS: Memo<FileKey, Footer> = Memo::new();
static STAMPS: Memo<FileKey, Arc<[SnapshotId]>> = Memo::new();

const FOOTER_FACTS: &str = "
    SELECT file_name, count(field_id) > 0, count(*) FILTER (field_id = {stamps}) > 0, count(*) FILTER (field_id = {rowids}) > 0
    FROM parquet_schema([{paths}]) GROUP BY 1";

/// A window with no order of its own takes the rows as the files hold them.
const DELETE_FACTS: &str = "
    SELECT file, list(DISTINCT stamp), count(pos) = count(*) AND count(stamp) IN (0, count(*)) AND bool_and(rises)
    FROM (
        SELECT file_index::BIGINT AS file, pos, stamp, pos > if(file_row_number = 0, -1, lag(pos) OVER ()) AS rises FROM {scan}
    ) GROUP BY file";

fn key(lake: &Lake, file: &DataFile) -> FileKey {
    (lake.oid, file.id, file.path.clone())
}

fn path_list(files: &[&DataFile]) -> String {
    join(files.iter().map(|file| literal(&file.path)), ", ")
}

fn footers(lake: &Lake, files: &[&DataFile]) -> Result<Vec<Footer>> {
    let known: Vec<Option<Footer>> = files.iter().map(|file| FOOTERS.get(&lake.db, key(lake, file))).collect();
    let unread: Vec<&DataFile> =
        files.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(file, _)| *file).collect();
    let mut read = HashMap::new();
    if !unread.is_empty() {
        let (stamps, rowids) = (SNAPSHOT_FIELD.to_string(), ROWID_FIELD.to_string());
        let sql = fill(FOOTER_FACTS, &[("stamps", &stamps), ("rowids", &rowids), ("paths", &path_list(&unread))]);
        for row in lake.db.query_files(&sql)? {
            read.insert(
                row.get::<String>(0)?,
                Footer { has_ids: row.get(1)?, has_stamps: row.get(2)?, has_rowids: row.get(3)? },
            );
        }
    }
    let footer = |(file, known): (&&DataFile, Option<Footer>)| {
        let fresh = || read.get(&file.path).copied().inspect(|&footer| FOOTERS.keep(&lake.db, key(lake, file), footer));
        known.or_else(fresh).unwrap_or(Footer { has_ids: false, has_stamps: false, has_rowids: true })
    };
    Ok(files.iter().zip(known).map(footer).collect())
}

/// Those of these plain files that may hold their rows' rowids.
pub(super) fn with_rowids<'a>(lake: &Lake, files: &[&'a DataFile]) -> Result<Vec<&'a DataFile>> {
    Ok(files.iter().zip(footers(lake, files)?).filter(|(_, footer)| footer.has_rowids).map(|(file, _)| *file).collect())
}

/// The snapshots that each of these plain files names for its rows. None for a file that names none by field id.
pub(super) fn stamps(lake: &Lake, files: &[&DataFile]) -> Result<Vec<Option<Arc<[SnapshotId]>>>> {
    let mut found: Vec<_> = files.iter().map(|file| STAMPS.get(&lake.db, key(lake, file))).collect();
    let stamped = footers(lake, files)?;
    let unread: Vec<usize> = (0..files.len()).filter(|&at| found[at].is_none() && stamped[at].has_stamps).collect();
    if !unread.is_empty() {
        let scan = data_scan(&unread.iter().map(|&at| files[at]).collect::<Vec<_>>(), &[], None);
        let sql = format!("SELECT file_index::BIGINT, list(DISTINCT stored_snapshot) FROM {scan} GROUP BY 1");
        for row in lake.db.query_files(&sql)? {
            let at = unread[row.get::<i64>(0)? as usize];
            let all: Arc<[SnapshotId]> = row.get::<Vec<Option<SnapshotId>>>(1)?.into_iter().flatten().collect();
            STAMPS.keep(&lake.db, key(lake, files[at]), all.clone());
            found[at] = Some(all);
        }
    }
    Ok(found)
}

/// Gives a `partial_max` to each merged file that lost its own in the migration to DuckLake 1.0, and says if any had.
///
/// Only a file whose id was given out after the snapshot at which it begins can be one.
pub(super) fn find_unlisted_stamps(lake: &Lake, files: &mut [DataFile], since: SnapshotId) -> Result<bool> {
    if files.is_empty() {
        return Ok(false);
    }
    let snapshots = lake.snapshots(since, lake.head)?;
    let made_later = |file: &DataFile| {
        let first = snapshots.get(snapshots.partition_point(|snapshot| snapshot.id < file.span.begin));
        file.plain && file.partial_max.is_none() && first.is_some_and(|first| first.next_file_id <= file.id)
    };
    let found = stamps(lake, &files.iter().filter(|file| made_later(file)).collect::<Vec<_>>())?;
    let mut any = false;
    for (file, stamps) in files.iter_mut().filter(|file| made_later(file)).zip(found) {
        file.partial_max = stamps.and_then(|all| all.iter().copied().max()).filter(|&last| last > file.span.begin);
        any |= file.partial_max.is_some();
    }
    Ok(any)
}

/// Fills in the `contents` of these plain delete files.
pub(super) fn read_deletes<'a>(lake: &Lake, deletes: impl Iterator<Item = &'a Deletes>) -> Result<()> {
    let mut seen = BTreeSet::new();
    let unread: Vec<&Deletes> = deletes
        .filter(|deletes| deletes.path.is_some() && deletes.contents.get().is_none() && seen.insert(deletes.id))
        .collect();
    if unread.is_empty() {
        return Ok(());
    }
    let paths = unread.iter().filter_map(|deletes| deletes.path.as_deref());
    let scan = delete_scan(paths, unread.iter().map(|deletes| deletes.rows).sum());
    for row in lake.db.query_files(&fill(DELETE_FACTS, &[("scan", &scan)]))? {
        let stamps = row.get::<Vec<Option<SnapshotId>>>(1)?.into_iter().flatten().collect();
        let sound = row.get::<Option<bool>>(2)? == Some(true);
        unread[row.get::<i64>(0)? as usize].contents.get_or_init(|| DeleteContents { sound, stamps });
    }
    // One with no rows.
    unread
        .iter()
        .for_each(|deletes| _ = deletes.contents.get_or_init(|| DeleteContents { sound: true, stamps: Vec::new() }));
    Ok(())
}

/// Whether `read_parquet` is known to give these columns of these files, and their deletes, as DuckLake would.
pub(super) fn can_read(lake: &Lake, files: &[&DataFile], columns: &[&Column]) -> Result<bool> {
    let special = |column: &Column| column.is("VARIANT") || column.is("GEOMETRY");
    if files.iter().any(|file| !file.plain) || columns.iter().any(|column| column.any(&special)) {
        return Ok(false);
    }
    let as_listed = |(file, footer): (&&DataFile, Footer)| {
        footer.has_ids && (footer.has_stamps || file.last_write() == file.span.begin)
    };
    if !files.iter().zip(footers(lake, files)?).all(as_listed) {
        return Ok(false);
    }
    let deletes = || files.iter().flat_map(|file| &file.deletes);
    read_deletes(lake, deletes())?;
    Ok(deletes().filter_map(|deletes| deletes.contents.get()).all(|contents| contents.sound)
        && !has_evolved_structs(lake, files, columns)?)
}

/// `read_parquet` matches struct fields by name, which is right only where every file has them as the table does.
fn has_evolved_structs(lake: &Lake, files: &[&DataFile], columns: &[&Column]) -> Result<bool> {
    let is_struct = |column: &Column| matches!(column.shape, Shape::Struct(_));
    let structs: Vec<_> = columns.iter().filter(|column| column.any(&is_struct)).collect();
    if structs.is_empty() || files.is_empty() {
        return Ok(false);
    }
    let sql = format!(
        "SELECT field_id::BIGINT, name, count(*) FROM parquet_schema([{}]) WHERE field_id IS NOT NULL GROUP BY 1, 2",
        path_list(files)
    );
    let (mut by_id, mut by_name) = (HashMap::<i64, i64>::new(), HashMap::<(i64, String), i64>::new());
    for row in lake.db.query(&sql)? {
        *by_id.entry(row.get(0)?).or_default() += row.get::<i64>(2)?;
        by_name.insert((row.get(0)?, row.get(1)?), row.get(2)?);
    }
    let lacks =
        |parent: &Column, field: &Column| by_name.get(&(field.id.0, field.name.clone())) != by_id.get(&parent.id.0);
    let evolved = |column: &Column| is_struct(column) && column.children().iter().any(|field| lacks(column, field));
    Ok(structs.iter().any(|column| column.any(&evolved)))
}
