//! What a table's storage can still say about snapshots whose record is gone.

use super::files::{FileFacts, data_scan};
use super::listed::DataFile;
use super::storage::Storage;
use crate::host::Result;
use crate::lake::Snapshot;
use crate::sql::{fill, join};

/// Neither test is proof alone. `record_count` counts every version of a row, but DuckDB 2.0's DuckLake takes a dropped
/// file off it, in any version of catalog. Every rowid is given out once, but an inlined update takes none.
const NO_ROWS_VANISHED: &str = "
    WITH files AS MATERIALIZED (FROM {data_files} WHERE table_id = {id}),
    stats AS MATERIALIZED (
        SELECT coalesce(max(record_count), 0) AS counted, coalesce(max(next_row_id), 0) AS given
        FROM {stats} WHERE table_id = {id}
    ),
    stored AS (
        SELECT coalesce(sum(record_count), 0) + (SELECT count(*) FROM ({inlined})) AS kept,
               coalesce(sum(record_count) FILTER (end_snapshot IS NOT NULL), 0) AS dropped,
               count(*) = count(row_id_start) AS never_rewritten
        FROM files
    ),
    runs(first, next) AS (
        SELECT row_id_start, row_id_start + record_count FROM files WHERE data_file_id NOT IN ({listed_files})
        UNION ALL SELECT rid, rid + 1 FROM ({listed_rowids} UNION ALL {inlined}) WHERE rid < (SELECT given FROM stats)
        UNION ALL SELECT given, given FROM stats
    ),
    reach AS (
        SELECT first, max(next) OVER (ORDER BY first ASC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reached
        FROM runs
    )
    SELECT never_rewritten AND counted IN (kept, kept - dropped)
           AND NOT EXISTS (FROM reach WHERE first > coalesce(reached, 0))
    FROM stored, stats";

/// The rows that a snapshot inlined, and of which no earlier version is stored, inlined or within a file's rowids.
const FIRST_VERSIONS: &str = "
    SELECT count(*) > 0 FROM (SELECT rid FROM ({versions}) GROUP BY rid HAVING min(written) = {at})
    WHERE NOT EXISTS (
        FROM {data_files} WHERE table_id = {id} AND begin_snapshot < {at}
        AND rid >= row_id_start AND rid < row_id_start + record_count
    )";

const FILES_LEFT: &str = "
    SELECT (SELECT count(*) FROM {data_files} WHERE data_file_id >= {first} AND data_file_id < {next})
         + (SELECT count(*) FROM {delete_files} WHERE delete_file_id >= {first} AND delete_file_id < {next})";

impl Storage {
    /// Whether the expired snapshots between two surviving ones may have changed the table's rows.
    pub fn may_have_changed(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        if self.has_events_between(before.id, after.id)? {
            return Ok(true);
        }
        // Expiry also removes what no surviving snapshot shows: a file, or from DuckLake 1.1 on an inlined row, that
        // was written in the gap, and ended in it or straight after.
        let touch = after.touch(self.table.id);
        let room = after.id.0 - before.id.0 > 2
            || touch.deleted
            || touch.rewritten
            || touch.dropped
            || touch.flushed
            || after.logs_nothing();
        Ok(room && self.vanished_files(before, after)? > 0)
    }

    /// Whether rows written between two snapshots may have been through a merge, when some in between have expired.
    pub fn may_have_merged(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        let mixed =
            |file: &DataFile| file.span.begin <= after.id && file.partial_max.is_some_and(|last| last > before.id);
        // A merged file that is gone leaves two ids unused: its own and its source's.
        Ok(self.files.iter().any(mixed) || self.vanished_files(before, after)? >= 2)
    }

    /// At most how many of the table's files, made between two snapshots, are gone: the file ids of that time that
    /// are not in use, unless every row that the table ever stored is still there.
    fn vanished_files(&self, before: &Snapshot, after: &Snapshot) -> Result<i64> {
        let lake = &self.lake;
        let (data_files, id) = (lake.meta("ducklake_data_file"), self.table.id.to_string());
        let versions = self.inlined_versions();
        // A flushed file's rowids have gaps and repeats, so its first one says nothing of the rest.
        let listed: Vec<&DataFile> =
            self.files.iter().filter(|file| file.partial_max.is_some() && file.plain).collect();
        let listed_rowids = match &listed[..] {
            [] => "SELECT 0::BIGINT AS rid WHERE false".to_owned(),
            files => {
                let facts = FileFacts::of(files);
                format!("SELECT {} AS rid FROM {} d {}", facts.rowid(), data_scan(files, &[], None), facts.join())
            }
        };
        let values: [(&str, &str); 11] = [
            ("data_files", &data_files),
            ("delete_files", &lake.meta("ducklake_delete_file")),
            ("stats", &lake.meta("ducklake_table_stats")),
            ("first", &before.next_file_id.to_string()),
            ("next", &after.next_file_id.to_string()),
            ("id", &id),
            ("at", &after.id.to_string()),
            ("versions", &versions),
            ("inlined", &format!("SELECT rid FROM ({versions})")),
            ("listed_files", &join(listed.iter().map(|file| file.id).chain([-1]), ", ")),
            ("listed_rowids", &listed_rowids),
        ];
        let files_left: i64 = lake.db.value(&fill(FILES_LEFT, &values))?;
        let unused = after.next_file_id - before.next_file_id - files_left;
        if unused == 0 {
            return Ok(0);
        }
        // A row that was inlined in the gap and updated after it would look new, with every rowid accounted for.
        // Each of those two commits leaves a file id unused, unless it also wrote a file.
        let wrote_file = self.files.iter().any(|file| file.span.begin == after.id);
        let updated = after.touch(self.table.id).deleted && (unused > 1 || wrote_file);
        let whole = lake.db.value(&fill(NO_ROWS_VANISHED, &values))?
            && !(updated && lake.db.value(&fill(FIRST_VERSIONS, &values))?);
        Ok(if whole { 0 } else { unused })
    }
}
