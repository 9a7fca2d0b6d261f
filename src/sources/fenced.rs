//! Reads one window's row images through DuckLake's own scans.
//!
//! Those scans answer wrongly, or crash, when a filter or the table's statistics reach them, so each is fenced. A
//! user's column named `rowid` would hide the real one, so all columns are aliased by position. The snapshot that
//! they report for a row is not to be trusted, and is not used as one.

use std::collections::HashSet;
use std::sync::Arc;

use super::files::column_list;
use super::listed::DataFile;
use super::storage::Storage;
use super::window::Window;
use crate::diff::{Side, Source, as_columns, merged, no_images};
use crate::host::Result;
use crate::lake::{Column, ColumnId, SnapshotId};
use crate::sql::{Rel, fence, fill, join, literal};

#[derive(Clone)]
pub(super) struct Scan {
    pub storage: Arc<Storage>,
    pub side: Side,
    pub window: Window,
    /// What its rows are credited to.
    pub step: SnapshotId,
}

/// A row that one transaction both wrote and deleted is on both sides, at one position of one file. An inlined row
/// never is. A file emptied in two statements reports some deletes twice.
const ONE_COMMIT: &str = "
    SELECT DISTINCT ON (file, pos) * FROM {own} own
    ANTI JOIN (FROM {other} WHERE NOT starts_with(file, 'ducklake_inlined_data_')) other USING (file, pos)";

/// An inlined row's position is its rowid, so its versions differ only in `stamp`.
const TWO_STATES: &str = "SELECT * FROM {own} own ANTI JOIN {other} other USING (file, pos, stamp)";

impl Source for Scan {
    fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel> {
        let Window { before, after, single } = self.window;
        // The feed would take such a file's rows for those of its first snapshot.
        let (single, state) = (single && !self.storage.has_unlisted_stamps, |at, of| state(&self.storage, at, of));
        // It also lacks a column that the commit dropped.
        let left: HashSet<ColumnId> = self.storage.columns.at(after)?.iter().map(|column| column.id).collect();
        let single = single && columns.iter().all(|column| left.contains(&column.id));
        let existed = self.storage.lake.object_at(self.storage.table.id, before).is_some();
        let rows = if single {
            let [own, other] = self.oriented(["ducklake_table_deletions", "ducklake_table_insertions"]);
            fill(ONE_COMMIT, &[("own", &self.feed(own, columns)?), ("other", &self.feed(other, &[])?)])
        } else if existed {
            let [own, other] = self.oriented([before, after]);
            fill(TWO_STATES, &[("own", &state(own, columns)?), ("other", &state(other, &[])?)])
        } else if self.side == Side::New {
            format!("FROM {}", state(after, columns)?)
        } else {
            return Ok(no_images(name, columns));
        };
        let (merged, values) = (self.merged()?, column_list(columns));
        Ok(Rel::new(
            name,
            format!("SELECT {}::BIGINT AS step, rid, {merged} AS merged{values} FROM ({rows})", self.step),
        ))
    }

    fn sees_uncommitted(&self) -> bool {
        true
    }
}

impl Scan {
    fn oriented<T>(&self, [old, new]: [T; 2]) -> [T; 2] {
        if self.side == Side::Old { [old, new] } else { [new, old] }
    }

    fn feed(&self, function: &str, columns: &[&Column]) -> Result<String> {
        let (lake, Window { before, after, .. }) = (&self.storage.lake, self.window);
        let table = lake.object_at(self.storage.table.id, after).unwrap_or(&self.storage.table);
        let name = join([&lake.name, &table.schema, &table.name].map(|part| literal(part)), ", ");
        Ok(fence(&read(&self.storage, &format!("{function}({name}, {}, {after})", before.next()), "", after, columns)?))
    }

    /// The `merged` column. A merge that kept rowids leaves `row_id_start` empty.
    fn merged(&self) -> Result<String> {
        let mut cases = String::new();
        let windows = [self.window];
        let partial = |file: &&DataFile| self.side == Side::New && file.partial_max.is_some();
        for file in self.storage.files_of(self.side, &windows).filter(partial) {
            let how = match file.row_id_start {
                None => merged::KEPT_ROWIDS,
                Some(_) if self.was_flushed(file)? => continue,
                Some(_) => merged::BY_POSITION,
            };
            let name = file.path.rsplit(['/', '\\']).next().unwrap_or_default();
            cases += &format!(" WHEN ends_with(file, {}) THEN {how}", literal(name));
        }
        Ok(if cases.is_empty() { merged::NO.to_string() } else { format!("CASE{cases} ELSE {} END", merged::NO) })
    }

    /// Whether the snapshot that gave out this file's id survives, and was no merge.
    fn was_flushed(&self, file: &DataFile) -> Result<bool> {
        let lake = &self.storage.lake;
        let Some(maker) = lake.nearest_snapshot("min", &format!("next_file_id > {}", file.id))? else {
            return Ok(false);
        };
        let both = lake.snapshots(maker.previous(), maker)?;
        Ok(both.len() == 2 && !both[1].touch(self.storage.table.id).merged)
    }
}

/// The whole table at a snapshot.
fn state(storage: &Storage, at: SnapshotId, columns: &[&Column]) -> Result<String> {
    Ok(format!("(FROM {} WHERE counts)", fence(&storage.time_travel(at, columns)?)))
}

fn read(storage: &Storage, source: &str, suffix: &str, at: SnapshotId, columns: &[&Column]) -> Result<String> {
    let (stored, stale) = (storage.columns.at(at)?, storage.columns.stale_at(at));
    // DuckLake shows a column once for each name left open, and reads it right only if one of them is asked for.
    let aliases = stored.iter().flat_map(|column| {
        let own = stale.iter().enumerate().filter(|(_, id)| **id == column.id);
        own.map(|(nth, _)| format!("stale{nth}")).chain([format!("s{}", column.id)])
    });
    let aliases = join(aliases, ", ");
    Ok(format!(
        "SELECT rowid AS rid, snapshot_id AS stamp, filename AS file, file_row_number AS pos{}
         FROM {source} scanned({aliases}) {suffix}",
        as_columns(&stored, columns, |from| format!("s{}", from.id))
    ))
}

impl Storage {
    /// The table at a snapshot as DuckLake's own time travel gives it: `rid`, `c<id>` for each column, and `counts`,
    /// which is false for a row that DuckLake is known to show too early. Only an aggregate or a fence is safe around it.
    pub fn time_travel(&self, at: SnapshotId, columns: &[&Column]) -> Result<String> {
        let table = self.lake.object_at(self.table.id, at).unwrap_or(&self.table);
        let rows = read(self, &self.lake.sql_name(table), &format!("AT (VERSION => {at})"), at, columns)?;
        // DuckLake shows all of such a file's rows from its first snapshot on, though it reports the snapshot of each.
        let counts = if self.has_unlisted_stamps { format!("stamp <= {at}") } else { "true".to_owned() };
        Ok(format!("SELECT *, {counts} AS counts FROM ({rows})"))
    }
}
