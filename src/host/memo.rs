//! Facts that stay true for as long as a database is open.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use super::Connection;

/// Nothing tells us when a database closes, so all is forgotten whenever it has grown this large.
const MAX_ENTRIES: usize = 200_000;

pub struct Memo<K, V>(Mutex<BTreeMap<(u64, K), V>>);

impl<K: Ord, V: Clone> Memo<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn get(&self, db: &Connection, key: K) -> Option<V> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(&(db.database.serial, key)).cloned()
    }

    pub fn keep(&self, db: &Connection, key: K, value: V) {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert((db.database.serial, key), value);
    }
}
