//! The rows of lakeledger's own catalog tables.

use super::{ColumnId, ObjectId, SnapshotId};

/// One column of a stored key. A cleared key is one entry with no column, which hides a replaced table's key.
#[derive(Debug, Clone, PartialEq)]
pub struct KeyEntry {
    pub table: ObjectId,
    /// The table's name when the key was set, which outlasts the expiry of its id.
    pub schema_name: String,
    pub table_name: String,
    pub column: Option<(ColumnId, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tag {
    pub name: String,
    pub snapshot: SnapshotId,
    pub created_by: Option<String>,
    /// Microseconds since the epoch.
    pub created_at: i64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Amendment {
    pub snapshot: SnapshotId,
    pub field: String,
    pub old_value: Option<String>,
    pub new_value: Option<String>,
    pub amended_by: Option<String>,
    /// Microseconds since the epoch.
    pub amended_at: i64,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Erasure {
    pub id: i64,
    pub table: ObjectId,
    pub table_name: String,
    pub reason: Option<String>,
    /// No earlier snapshot showed the rows.
    pub first_snapshot: SnapshotId,
    pub rows: i64,
    pub versions: i64,
    pub is_finished: bool,
}

impl Erasure {
    /// Whether a call on a table with these ids is to finish it. The filter is not kept, so the reason stands for it.
    pub fn is_open_for(&self, ids: &[ObjectId], reason: &Option<String>) -> bool {
        !self.is_finished && ids.contains(&self.table) && self.reason == *reason
    }
}
