//! What must stay true for a read to be right, where the catalog gives it no isolation.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Connection, Error, Result};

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

    /// Asks outside the transaction of `db`, which may be in the middle of a stream.
    pub(super) fn check(&self, db: &Connection) -> Result<()> {
        for (query, failure) in self.all().iter() {
            if !db.sibling()?.value::<bool>(query)? {
                return Err(Error::new(failure.as_str()));
            }
        }
        Ok(())
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
