//! Loads, scripts and macros, each in one snapshot.

pub mod create_table;
pub mod db_write;
pub mod db_write_all;
pub mod install_macros;
pub mod replace_table;
mod request;
pub mod restore_table_version;
pub mod revert_snapshot;
pub mod with_transaction;
