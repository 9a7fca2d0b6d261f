//! Which changes a page keeps when `max_rows` has no room for all.

use std::cmp::Reverse;

/// More rows than this, inserted into one table by one commit, are a load. A reviewer looks for what came after it.
const BULK_ROWS: i64 = 100;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Delete,
    Insert,
    Update,
    /// An update of which a filtered feed kept one image.
    OneSided,
}

impl Class {
    /// By their numbers in [`Self::SQL`].
    pub const ALL: [Self; 4] = [Self::Delete, Self::Insert, Self::Update, Self::OneSided];

    pub const SQL: &str =
        "CASE WHEN kind = 'delete' THEN 0 WHEN kind = 'insert' THEN 1 WHEN has_old AND has_new THEN 2 ELSE 3 END";

    pub fn feed_rows(self) -> i64 {
        if self == Self::Update { 2 } else { 1 }
    }

    pub fn change_type(self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::Insert => "insert",
            Self::Update | Self::OneSided => "update",
        }
    }
}

/// One commit's changes of one class to one table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Group {
    pub snapshot: i64,
    pub table: usize,
    pub class: Class,
}

/// How many of each group's changes fit. Loads go first, then the oldest commits, and within a commit its largest group.
/// At most one group is kept in part.
pub fn allot(mut sizes: Vec<(Group, i64)>, max_rows: i64) -> Vec<(Group, i64)> {
    sizes.sort_by_key(|&(group, size)| {
        (group.class == Class::Insert && size > BULK_ROWS, Reverse(group.snapshot), size)
    });
    let mut room = max_rows;
    for (group, size) in &mut sizes {
        let fits = (room / group.class.feed_rows()).min(*size);
        room = if fits < *size { 0 } else { room - fits * group.class.feed_rows() };
        *size = fits;
    }
    sizes
}
