//! Follows labels through a query, on the tree that DuckDB's own parser gives.
//!
//! A column keeps its label only while it is selected or renamed. Whatever is not understood gives no label, and the
//! result is checked against the columns that DuckDB really binds.

mod catalog;
mod from;
mod query;
mod select;
mod tree;

use std::rc::Rc;

pub use catalog::Catalog;
use serde_json::Value as Json;

use super::{Label, Labels};
use crate::host::{Call, Error, Result};
use crate::lake::SnapshotId;
use crate::sql::same_name;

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

/// A column of a relation. A computed one that has no alias has no name here.
#[derive(Debug, Clone, Default, PartialEq)]
struct Slot {
    name: Option<String>,
    label: Option<Label>,
}

impl Slot {
    fn is(&self, name: &str) -> bool {
        self.name.as_deref().is_some_and(|own| same_name(own, name))
    }

    /// Keeps the label only if `other` has the same.
    fn agree(&mut self, other: Option<&Slot>) {
        if other.map(|other| super::text_of(&other.label)) != Some(super::text_of(&self.label)) {
            self.label = None;
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Relation {
    slots: Vec<Slot>,
    /// Whether more columns may follow, of which nothing is known.
    open: bool,
    table: Option<Label>,
}

impl Relation {
    fn unknown() -> Self {
        Self { open: true, ..Self::default() }
    }

    fn renamed<'a>(mut self, aliases: impl Iterator<Item = &'a str>) -> Self {
        for (index, alias) in aliases.enumerate() {
            if index == self.slots.len() && self.open {
                self.slots.push(Slot::default());
            }
            if let Some(slot) = self.slots.get_mut(index) {
                slot.name = Some(alias.to_owned());
            }
        }
        self
    }
}

impl From<&Labels> for Relation {
    fn from(labels: &Labels) -> Self {
        let slots = labels.columns.iter().map(|(name, label)| Slot { name: Some(name.clone()), label: label.clone() });
        Self { slots: slots.collect(), open: false, table: labels.table.clone() }
    }
}

/// The view whose query is being read. Names are looked up beside it first, and at its version.
#[derive(Clone)]
struct Home {
    /// Its database, then its schema.
    place: Vec<String>,
    at: Option<SnapshotId>,
}

/// What a name in a query can refer to, besides the catalog.
#[derive(Clone)]
struct Context<'a> {
    home: Option<&'a Home>,
    /// Innermost last, each with its entry in the tree.
    ctes: Vec<(&'a Json, Rc<Relation>)>,
}
