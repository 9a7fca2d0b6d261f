//! Snapshots, and what each says that it did.

use super::{Lake, ObjectId, SnapshotId};
use crate::host::{Result, Row};

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub id: SnapshotId,
    /// Microseconds since the epoch.
    pub time: i64,
    pub author: Option<String>,
    pub commit_message: Option<String>,
    pub commit_extra_info: Option<String>,
    /// File ids below this were given out by this snapshot or before it.
    pub next_file_id: i64,
    /// Likewise for the ids of tables, views and the like.
    pub next_catalog_id: i64,
    changes_made: String,
}

/// What one snapshot did to one table or view. Creations and renames are logged by name, and are not in here.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Touch {
    pub inserted: bool,
    pub deleted: bool,
    /// Some of the deleted rows were in files.
    pub deleted_from_files: bool,
    pub altered: bool,
    pub dropped: bool,
    /// Files were rewritten without their deleted rows.
    pub rewritten: bool,
    pub merged: bool,
    pub flushed: bool,
}

impl Touch {
    /// Whether a user changed the object, as opposed to maintenance.
    pub fn is_change(&self) -> bool {
        self.inserted || self.deleted || self.altered || self.dropped
    }
}

impl Snapshot {
    /// Each action that the snapshot logged, with the id that it applies to.
    fn actions(&self) -> impl Iterator<Item = (&str, &str)> {
        // Quoted names may hold commas, and stand between odd and even quotes.
        let entries = self.changes_made.split('"').step_by(2).flat_map(|unquoted| unquoted.split(','));
        entries.filter_map(|entry| entry.split_once(':'))
    }

    pub fn drops_a_table(&self) -> bool {
        self.actions().any(|(action, _)| action == "dropped_table")
    }

    pub fn touch(&self, object: ObjectId) -> Touch {
        let mut touch = Touch::default();
        for (action, id) in self.actions() {
            match action {
                _ if id.parse() != Ok(object.0) => {}
                "inserted_into_table" | "inlined_insert" => touch.inserted = true,
                "deleted_from_table" => (touch.deleted, touch.deleted_from_files) = (true, true),
                "inlined_delete" => touch.deleted = true,
                "altered_table" | "altered_view" => touch.altered = true,
                "dropped_table" | "dropped_view" => touch.dropped = true,
                "rewrite_delete" => touch.rewritten = true,
                "merge_adjacent" => touch.merged = true,
                "inline_flush" => touch.flushed = true,
                _ => {}
            }
        }
        touch
    }
}

impl Lake {
    /// The snapshots from `first` to `last` that have not expired, in order.
    pub fn snapshots(&self, first: SnapshotId, last: SnapshotId) -> Result<Vec<Snapshot>> {
        let within = format!("WHERE snapshot_id >= {first} AND snapshot_id <= {}", last.min(self.head));
        let sql = format!(
            "SELECT snapshot_id, snapshot_time::TIMESTAMPTZ, author, commit_message, commit_extra_info, next_file_id,
                    coalesce(changes_made, ''), next_catalog_id
             FROM (FROM {} {within}) LEFT JOIN (FROM {} {within}) USING (snapshot_id)",
            self.meta("ducklake_snapshot"),
            self.meta("ducklake_snapshot_changes"),
        );
        let read = |row: &Row| {
            Ok(Snapshot {
                id: row.get(0)?,
                time: row.get(1)?,
                author: row.get(2)?,
                commit_message: row.get(3)?,
                commit_extra_info: row.get(4)?,
                next_file_id: row.get(5)?,
                changes_made: row.get(6)?,
                next_catalog_id: row.get(7)?,
            })
        };
        let mut snapshots = self.db.query(&sql)?.iter().map(read).collect::<Result<Vec<_>>>()?;
        snapshots.sort_by_key(|snapshot| snapshot.id);
        Ok(snapshots)
    }

    pub fn has_snapshot(&self, id: SnapshotId) -> Result<bool> {
        Ok(id == self.head || self.nearest_snapshot("max", &format!("snapshot_id = {id}"))?.is_some())
    }

    /// The last snapshot before `id` that has not expired.
    pub fn snapshot_before(&self, id: SnapshotId) -> Result<Option<SnapshotId>> {
        self.nearest_snapshot("max", &format!("snapshot_id < {id}"))
    }

    pub(super) fn nearest_snapshot(&self, pick: &str, condition: &str) -> Result<Option<SnapshotId>> {
        let (table, head) = (self.meta("ducklake_snapshot"), self.head);
        self.db.value(&format!("SELECT {pick}(snapshot_id) FROM {table} WHERE snapshot_id <= {head} AND {condition}"))
    }
}
