//! A hash chain over a lake's history, and the check that the history still gives it. `docs/digest.md` defines it.
//!
//! A seal binds the one before it to its new leaves: one for each commit, table definition, commit's rows and log entry.
//! The leaves are stored too, but only to say where a difference lies.

mod catalog;
mod chain;
mod create;
mod encoding;
pub mod erased;
pub mod receipt;
mod replay;
mod row_hash;
mod rows;
mod tables;
pub mod verify;

pub use chain::seals;
pub use create::seal;
pub use encoding::{hex, parse_digest};
pub use row_hash::ROW_HASH;
