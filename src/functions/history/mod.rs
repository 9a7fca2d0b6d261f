//! Who changed which value, when, and from what.

pub mod blame;
pub mod check;
pub mod diff;
pub mod feed;
pub mod paired;
pub mod schema_changes;
pub mod summary;
pub mod table_snapshots;
pub mod wide;
