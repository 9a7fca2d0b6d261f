//! The catalog's ids, each its own type.

use std::fmt;

use crate::host::{Result, Row};
use crate::sql::id::id;

id!(SnapshotId);
id!(
    /// Of a table or a view, which share one sequence. A rename keeps it and a rebuild does not.
    ObjectId
);

impl Default for SnapshotId {
    fn default() -> Self {
        Self::ORIGIN
    }
}

impl SnapshotId {
    /// Before the lake's first snapshot, when nothing exists.
    pub const ORIGIN: Self = Self(-1);

    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The snapshots in which a catalog row holds: from `begin` up to, and not including, `end`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    pub begin: SnapshotId,
    pub end: Option<SnapshotId>,
}

impl Span {
    /// From a row's first two columns. An end past `head` has not happened yet.
    pub fn read(row: &Row, head: SnapshotId) -> Result<Self> {
        Ok(Self { begin: row.get(0)?, end: row.get::<Option<SnapshotId>>(1)?.filter(|&end| end <= head) })
    }

    pub fn contains(&self, at: SnapshotId) -> bool {
        self.begin <= at && self.end.is_none_or(|end| at < end)
    }

    pub fn bounds(&self) -> impl Iterator<Item = SnapshotId> + use<> {
        std::iter::once(self.begin).chain(self.end)
    }
}

/// The right side of an `IN`, which SQL does not allow to be empty.
pub fn id_list(ids: &[impl fmt::Display]) -> String {
    format!("({})", if ids.is_empty() { "NULL".to_owned() } else { crate::sql::join(ids, ", ") })
}
