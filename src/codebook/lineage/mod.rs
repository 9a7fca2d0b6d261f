//! Follows labels through a query, on the tree that DuckDB's own parser gives.
//!
//! A column keeps its label only while it is selected or renamed. Whatever is not understood gives no label, and the
//! result is checked against the columns that DuckDB really binds.

mod catalog;
mod from;
mod query;
mod relation;
mod select;
mod tree;

pub use catalog::Catalog;

use crate::formats::labels::Labels;
use crate::host::{Call, Error, Result};

/// The labels of a query's columns, whose real `names` the caller knows, and notes on the files that it reads.
///
/// A query that only reads one whole table, view or file also has that one's table label.
pub fn of_query(call: &Call, sql: &str, names: &[String]) -> Result<Labels> {
    trace(call, sql, names, true)
}

pub fn trace(call: &Call, sql: &str, names: &[String], scan_rows: bool) -> Result<Labels> {
    with_deep_stack(|| {
        let mut catalog = Catalog::new(call, scan_rows)?;
        let mut labels = catalog.query(sql, names, None)?;
        labels.add_notes(&catalog.found.notes);
        Ok(labels)
    })
}

/// DuckDB's trees are up to 1,000 expressions deep, and the host's threads may have as little as 512 KiB of stack.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(128 << 20).spawn_scoped(scope, work).map_err(Error::from)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
