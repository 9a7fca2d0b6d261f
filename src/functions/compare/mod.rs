//! Comparing.

pub mod compare_tables;
