//! Who changed which value, when, and from what.

pub mod blame;
pub mod check;
pub mod diff;
pub mod feed;
pub mod lake_changes;
pub mod lake_summary;
pub mod paired;
pub mod row_versions;
pub mod schema_changes;
pub mod summary;
pub mod table_at;
pub mod table_snapshots;
mod tables;
pub mod wide;
