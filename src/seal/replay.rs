//! Holds the tags, keys and amendments that a lake has against those that its log leads to.

use std::collections::{BTreeMap, BTreeSet};

use super::catalog::{FIELDS, fields};
use crate::host::Result;
use crate::lake::log::Entry;
use crate::lake::{Lake, SnapshotId, store};

/// An edit that the log does not have.
pub struct Unlogged {
    pub snapshot: Option<SnapshotId>,
    pub table: Option<String>,
    pub what: String,
}

/// The first entry of each name that the two do not have alike.
fn unlike<'a, K: Ord>(logged: &'a BTreeMap<K, Entry>, stored: &'a [(K, Entry)]) -> Vec<&'a Entry> {
    let names: BTreeSet<&K> = stored.iter().map(|(name, _)| name).collect();
    let changed = stored.iter().filter(|(name, entry)| logged.get(name) != Some(entry)).map(|(_, entry)| entry);
    changed.chain(logged.iter().filter(|(name, _)| !names.contains(name)).map(|(_, entry)| entry)).collect()
}

pub fn unlogged(lake: &Lake, log: &[Entry]) -> Result<Vec<Unlogged>> {
    let (mut tags, mut keys, mut amendments, mut found) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::new(), Vec::new());
    let tag = |entry: &Entry| Entry {
        at: entry.at,
        by: entry.by.clone(),
        ..Entry::new("", entry.subject.clone(), entry.snapshot)
    };
    let key = |entry: &Entry| {
        let detail: Option<serde_json::Value> = entry.detail.as_ref().and_then(|text| serde_json::from_str(text).ok());
        let table = detail.and_then(|detail| detail["table_id"].as_i64());
        (table, Entry { detail: entry.detail.clone(), ..Entry::new("", entry.subject.clone(), None) })
    };
    for entry in log {
        match entry.action.as_str() {
            "tag_set" | "tag_moved" => drop(tags.insert(entry.subject.clone(), tag(entry))),
            "tag_dropped" => drop(tags.remove(&entry.subject)),
            "key_set" => keys.extend([key(entry)]),
            "amended" => drop(amendments.insert(amendments.len(), Entry { id: 0, ..entry.clone() })),
            _ => {}
        }
    }
    let mut add = |snapshot, table, what| found.push(Unlogged { snapshot, table, what });
    let stored: Vec<_> =
        store::tags(lake)?.iter().map(|own| (Some(own.name.clone()), tag(&Entry::of_tag(own, None)))).collect();
    for entry in unlike(&tags, &stored) {
        add(entry.snapshot, None, format!("the tag '{}'", entry.subject.as_deref().unwrap_or_default()));
    }
    let stored: Vec<_> =
        store::keys(lake)?.chunk_by(|a, b| a.table == b.table).map(|own| key(&Entry::of_key(own))).collect();
    unlike(&keys, &stored).into_iter().for_each(|entry| add(None, entry.subject.clone(), "the table's key".into()));
    let stored: Vec<_> = store::amendments(lake)?.iter().map(Entry::of_amendment).enumerate().collect();
    unlike(&amendments, &stored).into_iter().take(1).for_each(|entry| add(entry.snapshot, None, "an amendment".into()));

    let latest: BTreeMap<_, _> =
        amendments.values().map(|entry| ((entry.snapshot, entry.subject.as_deref()), &entry.new_value)).collect();
    for snapshot in lake.snapshots(lake.oldest, lake.head)?.iter().filter(|_| !latest.is_empty()) {
        for (field, text) in FIELDS.into_iter().zip(fields(snapshot)) {
            if latest.get(&(Some(snapshot.id), Some(field))).is_some_and(|logged| *logged != text) {
                add(Some(snapshot.id), None, format!("the commit's amended {field}"));
            }
        }
    }
    Ok(found)
}
