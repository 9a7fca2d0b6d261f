//! Comments on tables, views and columns.

pub mod get;
pub mod set_columns;
pub mod set_table;
