//! What is said about snapshots: amended commit fields, tags and table keys.

pub mod amendments;
pub mod drop_tag;
pub mod ledger_log;
pub mod list_tags;
pub mod set_key;
pub mod set_metadata;
pub mod tag;
