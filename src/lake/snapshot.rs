//! A snapshot, and what it says that it did.

use super::{ObjectId, SnapshotId};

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
    /// Whether DuckLake still has it, and not only the archive.
    pub live: bool,
    /// Whether the archive has another commit under its id. `changes_made` is then that of both.
    pub reuses_id: bool,
    pub changes_made: String,
}

/// What one snapshot says that it did to one table or view. Creations and renames are logged by name, and are not in here.
///
/// It is only a hint: writers leave things out, or log nothing. `Storage::deeds` tells what happened to the rows.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Touch {
    pub inserted: bool,
    pub deleted: bool,
    /// Some of the deleted rows were in files.
    pub deleted_from_files: bool,
    /// Some of the inserted rows were inlined, and some of the deleted ones.
    pub inserted_inlined: bool,
    pub deleted_inlined: bool,
    pub altered: bool,
    pub dropped: bool,
    /// Files were rewritten without their deleted rows.
    pub rewritten: bool,
    pub merged: bool,
    pub flushed: bool,
    /// The flush was one from before DuckLake 1.0, which kept only the live rows.
    pub flushed_live_rows: bool,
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

    /// The ids of the tables that it logged as dropped.
    pub fn dropped_tables(&self) -> impl Iterator<Item = ObjectId> {
        self.actions()
            .filter(|(action, _)| *action == "dropped_table")
            .filter_map(|(_, id)| id.parse().ok().map(ObjectId))
    }

    pub fn may_drop_a_table(&self) -> bool {
        self.logs_nothing() || self.dropped_tables().next().is_some()
    }

    /// Whether it is a commit of the archive's own that expired before the archive could list it.
    pub fn is_inferred(&self) -> bool {
        !self.live && self.changes_made.starts_with("archived:")
    }

    pub fn logs_nothing(&self) -> bool {
        self.actions().next().is_none()
    }

    /// Whether its log leaves open that it did something to this object.
    pub fn may_touch(&self, object: ObjectId) -> bool {
        self.logs_nothing() || self.touch(object) != Touch::default()
    }

    pub fn touch(&self, object: ObjectId) -> Touch {
        let mut touch = Touch::default();
        for (action, id) in self.actions() {
            match action {
                _ if id.parse() != Ok(object.0) => {}
                "inserted_into_table" => touch.inserted = true,
                "inlined_insert" => (touch.inserted, touch.inserted_inlined) = (true, true),
                "deleted_from_table" => (touch.deleted, touch.deleted_from_files) = (true, true),
                "inlined_delete" => (touch.deleted, touch.deleted_inlined) = (true, true),
                "altered_table" | "altered_view" => touch.altered = true,
                "dropped_table" | "dropped_view" => touch.dropped = true,
                "rewrite_delete" => touch.rewritten = true,
                "merge_adjacent" => touch.merged = true,
                "compacted_table" => (touch.rewritten, touch.merged) = (true, true),
                "inline_flush" => touch.flushed = true,
                "flushed_inlined" => (touch.flushed, touch.flushed_live_rows) = (true, true),
                _ => {}
            }
        }
        touch
    }
}
