//! A table's history as a page.

pub mod view_table_changes;
