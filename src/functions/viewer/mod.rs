//! The history of some tables as a page.

pub mod view_table_changes;
