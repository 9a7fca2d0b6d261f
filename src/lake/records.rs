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
