//! Copies history into the lake's own archive, checks the copy, and expires what it then holds.
//!
//! `sources/archived` reads it back, and `docs/stored-formats.md` has its format.

mod check;
mod copy;
pub mod expire;
mod pairs;
mod row_tables;
mod schema;
mod writer;

pub use check::mismatches;
pub use schema::{Founder, keep_out_of_the_catalog};
pub use writer::Archiver;
