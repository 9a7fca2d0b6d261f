//! The stretch of snapshots that one step spans.

use crate::lake::SnapshotId;

/// From the table as of `before` to the table as of `after`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub before: SnapshotId,
    pub after: SnapshotId,
    /// Whether only the commit at `after` changed the table in between, and no snapshot in between has expired.
    pub single: bool,
}

impl Window {
    /// The window whose new rows are the whole table.
    pub fn state(at: SnapshotId) -> Self {
        Self { before: SnapshotId::ORIGIN, after: at, single: false }
    }

    pub fn holds(&self, at: SnapshotId) -> bool {
        self.before < at && at <= self.after
    }
}

/// The first of the ordered windows that holds any snapshot from `first` to `last`.
pub(super) fn overlapping(windows: &[Window], first: SnapshotId, last: SnapshotId) -> Option<&Window> {
    windows.get(windows.partition_point(|window| window.after < first)).filter(|window| window.before < last)
}

pub(super) fn holding(windows: &[Window], at: SnapshotId) -> Option<&Window> {
    overlapping(windows, at, at)
}

/// The window over all of these, if each is one snapshot and they leave none out.
pub(super) fn adjoining(windows: &[Window]) -> Option<Window> {
    let (before, after) = (windows.first()?.before, windows.last()?.after);
    (before != SnapshotId::ORIGIN && after.0 - before.0 == windows.len() as i64).then_some(Window {
        before,
        after,
        single: false,
    })
}
