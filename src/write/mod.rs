//! Writes that keep a table's history whole. Data stays in DuckDB, and one call is one snapshot.
//!
//! `source` finds the data, `columns` and `cast` fit it to the table, and `load` writes it: whole, or as the `patch`
//! that `merge` works out. Restore and revert work out patches of their own. `batch` runs a load for each file.

pub mod batch;
pub mod load;
pub mod macros;
pub mod report;
pub mod restore;
pub mod revert;
pub mod source;
pub mod transaction;
pub mod unique;
pub mod view;

mod cast;
mod columns;
mod deletions;
mod evolve;
mod keys;
mod labels;
mod layout;
mod likeness;
mod merge;
mod patch;
mod relayout;
mod request;
mod table;
mod undo;

pub use columns::{ColumnNames, ColumnTypes};
pub use layout::LayoutOptions;
pub use request::{Mode, Request};
