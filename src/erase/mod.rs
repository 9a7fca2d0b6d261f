//! Removes some rows from a table, its history and its files, and keeps all other history.
//!
//! `found` and `follow` give the rows that ever matched. They are deleted, the lake is archived, and `archived` takes them out of
//! the archive. `purge` then does away with every file and statistic that held them. Each step can be taken again.

mod archived;
mod current;
mod follow;
mod found;
pub mod purge;

pub use archived::FromArchive;
pub use current::FromTable;
pub use follow::Found;
pub use found::Subject;
