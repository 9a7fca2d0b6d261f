//! Copies history into the lake's own archive, checks the copy, and expires what it then holds.
//!
//! `sources/archived` reads it back, and `docs/stored-formats.md` has its format.

mod check;
mod copy;
pub mod expire;
mod pairs;
mod row_tables;
mod schema;
mod tombstones;
mod writer;

pub use check::{first_unlike_in_catalog, mismatches};
pub use schema::{Founder, clear_statistics, commit_alone, keep_out_of_the_catalog, targets};
pub use writer::{Archiver, with_replaced};
