//! What must stay true for a read to be right, where the catalog gives it no isolation.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Error, Result};

/// Queries for one BOOLEAN, each with the error to give once it is false.
#[derive(Default)]
pub struct Premises(Mutex<BTreeMap<String, String>>);

impl Premises {
    pub fn add(&self, query: String, failure: String) {
        self.all().insert(query, failure);
    }

    pub(super) fn clear(&self) {
        self.all().clear();
    }

    /// `holds` must ask outside the reader's transaction, which may be in the middle of a stream.
    pub(super) fn check(&self, holds: impl Fn(&str) -> Result<bool>) -> Result<()> {
        for (query, failure) in self.all().iter() {
            if !holds(query)? {
                return Err(Error::new(failure.as_str()));
            }
        }
        Ok(())
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
