//! What is known of a relation's columns, and of the place where a query is read.

use std::rc::Rc;

use serde_json::Value as Json;

use crate::formats::labels::{Label, Labels};
use crate::lake::SnapshotId;
use crate::sql::same_name;

/// A column of a relation. A computed one that has no alias has no name here.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Slot {
    pub name: Option<String>,
    pub label: Option<Label>,
}

impl Slot {
    pub fn is(&self, name: &str) -> bool {
        self.name.as_deref().is_some_and(|own| same_name(own, name))
    }

    /// Keeps only what `other` says too.
    pub fn agree(&mut self, other: Option<&Slot>) {
        self.label = self
            .label
            .as_ref()
            .zip(other.and_then(|other| other.label.as_ref()))
            .and_then(|(own, other)| own.in_common(other));
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Relation {
    pub slots: Vec<Slot>,
    /// Whether more columns may follow, of which nothing is known.
    pub open: bool,
    pub table: Option<Label>,
}

impl Relation {
    pub fn unknown() -> Self {
        Self { open: true, ..Self::default() }
    }

    pub fn renamed<'a>(mut self, aliases: impl Iterator<Item = &'a str>) -> Self {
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
pub struct Home {
    /// Its database, then its schema.
    pub place: Vec<String>,
    pub at: Option<SnapshotId>,
}

/// What a name in a query can refer to, besides the catalog.
#[derive(Clone)]
pub struct Context<'a> {
    pub home: Option<&'a Home>,
    /// Innermost last, each with its entry in the tree.
    pub ctes: Vec<(&'a Json, Rc<Relation>)>,
}
