//! Comments on tables, views and columns, and the views themselves. A comment is plain text in DuckLake's own catalog.

mod anchored;
pub mod create_view;
pub mod drop_view;
pub mod get;
mod portable;
pub mod set_columns;
pub mod set_table;
