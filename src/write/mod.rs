//! Writes that keep a table's history whole. Data stays in DuckDB, and one call is one snapshot.
//!
//! `source` finds the data, `columns` and `cast` fit it to the table, and `load` writes it: whole, or as the `patch`
//! that `merge` works out. Restore and revert work out patches of their own.

pub mod create_table;
pub mod db_write;
pub mod replace_table;
pub mod restore;
pub mod revert;

mod cast;
mod columns;
mod files;
mod keys;
mod labels;
mod layout;
mod likeness;
mod load;
mod merge;
mod patch;
mod report;
mod request;
mod source;
mod table;
mod undo;

use crate::sql::types;
