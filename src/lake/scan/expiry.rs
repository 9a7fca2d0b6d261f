//! What a table's storage can still say about snapshots whose record is gone.

use std::collections::BTreeSet;

use super::files::{data_scan, delete_scan};
use super::storage::{DataFile, Storage};
use crate::host::Result;
use crate::lake::{Snapshot, SnapshotId};
use crate::sql::{fill, join};

/// DuckLake adds every row that it stores to `record_count`, and takes none away when expiry removes a file. A
/// rewrite resets the count, and leaves a file with no `row_id_start`.
const NO_ROWS_VANISHED: &str = "
    SELECT coalesce(sum(record_count), 0) + {inlined_rows} = coalesce((SELECT max(record_count) FROM {stats} WHERE table_id = {id}), 0)
           AND count(*) = count(row_id_start)
    FROM {data_files} WHERE table_id = {id}";

const FILES_LEFT: &str = "
    SELECT (SELECT count(*) FROM {data_files} WHERE data_file_id >= {first} AND data_file_id < {next})
         + (SELECT count(*) FROM {delete_files} WHERE delete_file_id >= {first} AND delete_file_id < {next})";

impl Storage {
    /// Whether the expired snapshots between two surviving ones may have changed the table's rows.
    pub fn may_have_changed(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        if self.row_events()?.range(before.id.next()..after.id).next().is_some() {
            return Ok(true);
        }
        // Expiry also removes a file that no surviving snapshot shows: one written in the gap, and ended in it or
        // straight after.
        let touch = after.touch(self.table.id);
        let room = after.id.0 - before.id.0 > 2 || touch.deleted_from_files || touch.rewritten || touch.dropped;
        Ok(room && self.vanished_files(before, after)? > 0)
    }

    /// Whether rows written between two snapshots may have been through a merge, when some in between have expired.
    pub fn may_have_merged(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        let mixed =
            |file: &DataFile| file.span.begin <= after.id && file.partial_max.is_some_and(|last| last > before.id);
        // A merged file that is gone leaves two ids unused: its own and its source's.
        Ok(self.files.iter().any(mixed) || self.vanished_files(before, after)? >= 2)
    }

    /// Every snapshot at which a stored row was, or for an unreadable file may have been, written or deleted.
    fn row_events(&self) -> Result<&BTreeSet<SnapshotId>> {
        if let Some(events) = self.row_events.get() {
            return Ok(events);
        }
        let mut events = BTreeSet::new();
        let (mut mixed_files, mut mixed_deletes) = (Vec::<&DataFile>::new(), Vec::new());
        for file in &self.files {
            events.extend(file.span.bounds());
            let mut assume = |first: SnapshotId, last: SnapshotId| events.extend((first.0..=last.0).map(SnapshotId));
            match file.partial_max {
                Some(_) if file.plain => mixed_files.push(file),
                _ => assume(file.span.begin, file.last_write()),
            }
            for deletes in &file.deletes {
                match &deletes.path {
                    Some(path) if file.plain && deletes.first < deletes.last => {
                        assume(deletes.first, deletes.first);
                        mixed_deletes.push(path.as_str());
                    }
                    _ => assume(deletes.first, deletes.last),
                }
            }
        }
        events.extend(self.inlined.iter().flat_map(|table| table.written.union(&table.deleted)));
        let mut stamps = Vec::new();
        if !mixed_files.is_empty() {
            stamps.push(format!("SELECT stored_snapshot FROM {}", data_scan(&mixed_files, &[], None)));
        }
        if !mixed_deletes.is_empty() {
            stamps.push(format!("SELECT stamp FROM {}", delete_scan(mixed_deletes.into_iter(), 1)));
        }
        if !stamps.is_empty() {
            let sql = format!(
                "SELECT DISTINCT stamp FROM ({}) stamps(stamp) WHERE stamp IS NOT NULL",
                stamps.join(" UNION ALL ")
            );
            for row in self.lake.db.query(&sql)? {
                events.insert(row.get(0)?);
            }
        }
        Ok(self.row_events.get_or_init(|| events))
    }

    /// At most how many of the table's files, made between two snapshots, are gone: the file ids of that time that
    /// are not in use, unless every row that the table ever stored is still there.
    fn vanished_files(&self, before: &Snapshot, after: &Snapshot) -> Result<i64> {
        let lake = &self.lake;
        let counts =
            self.inlined.iter().map(|table| format!(" + (SELECT count(*) FROM {})", lake.late_table(&table.name)));
        let values: [(&str, &str); 7] = [
            ("data_files", &lake.meta("ducklake_data_file")),
            ("delete_files", &lake.meta("ducklake_delete_file")),
            ("stats", &lake.meta("ducklake_table_stats")),
            ("first", &before.next_file_id.to_string()),
            ("next", &after.next_file_id.to_string()),
            ("id", &self.table.id.to_string()),
            ("inlined_rows", &format!("0{}", join(counts, ""))),
        ];
        let files_left: i64 = lake.db.value(&fill(FILES_LEFT, &values))?;
        let unused = after.next_file_id - before.next_file_id - files_left;
        Ok(if unused == 0 || lake.db.value(&fill(NO_ROWS_VANISHED, &values))? { 0 } else { unused })
    }

    /// The stretches of snapshots whose deletes may have been folded into a later one's.
    ///
    /// A deletion vector has no snapshot for each row, and DuckLake drops the old vector when it writes a new one.
    pub fn folded_deletes(&self) -> Result<Vec<(SnapshotId, SnapshotId)>> {
        let vectors = self.files.iter().flat_map(|file| {
            file.deletes.iter().filter(|deletes| deletes.vector).map(|deletes| (file.span.begin, deletes.first))
        });
        let vectors: Vec<_> = vectors.collect();
        let Some(since) = vectors.iter().map(|(written, _)| *written).min() else { return Ok(Vec::new()) };
        let mut deleting = self.lake.snapshots(since, self.lake.head)?;
        deleting.retain(|snapshot| snapshot.touch(self.table.id).deleted_from_files);
        let stretch = |(written, vector): (SnapshotId, SnapshotId)| {
            deleting
                .iter()
                .find(|earlier| written < earlier.id && earlier.id < vector)
                .map(|earlier| (earlier.id, vector))
        };
        Ok(vectors.into_iter().filter_map(stretch).collect())
    }
}
