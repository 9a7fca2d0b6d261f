//! Seals, which are entries of the log, and their leaves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::encoding::{Hash, hash, hex, parse_digest};
use crate::host::{Result, Value};
use crate::lake::edit::Edit;
use crate::lake::log::{self, Entry};
use crate::lake::{Lake, ObjectId, SnapshotId, store};

pub const ARCHIVING: &str = "archiving";
pub const COMMIT: &str = "commit";
pub const DEFINITION: &str = "definition";
pub const LOG: &str = "log";
pub const ROWS: &str = "rows";

/// What a leaf is of. Leaves are hashed in this order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: String,
    /// A snapshot's id, or a log entry's.
    pub position: i64,
    pub table: Option<ObjectId>,
}

impl Key {
    pub fn new(kind: &str, position: i64, table: Option<ObjectId>) -> Self {
        Self { kind: kind.to_owned(), position, table }
    }
}

pub type Leaves = BTreeMap<Key, Hash>;

#[derive(Serialize, Deserialize)]
struct Detail {
    seal_id: i64,
    table_ids: Option<Vec<i64>>,
}

#[derive(Clone)]
pub struct Seal {
    pub id: i64,
    pub snapshot: SnapshotId,
    /// In order. None is every table.
    pub tables: Option<Vec<ObjectId>>,
    pub digest: Hash,
    pub entry: Entry,
}

impl Seal {
    /// None for an entry that does not read as a seal.
    pub(super) fn of(entry: &Entry) -> Option<Self> {
        let Detail { seal_id, table_ids } = serde_json::from_str(entry.detail.as_deref()?).ok()?;
        let (tables, digest) = (
            table_ids.map(|ids| ids.into_iter().map(ObjectId).collect()),
            parse_digest(entry.new_value.as_deref()?).ok()?,
        );
        Some(Self { id: seal_id, snapshot: entry.snapshot?, tables, digest, entry: entry.clone() })
    }

    pub fn covers(&self, table: ObjectId) -> bool {
        self.tables.as_ref().is_none_or(|tables| tables.contains(&table))
    }

    /// Whether the leaf is this seal's or an earlier one's.
    pub(super) fn reaches(&self, key: &Key) -> bool {
        let last = if key.kind == LOG { self.entry.id - 1 } else { self.snapshot.0 };
        key.position <= last && key.table.is_none_or(|table| self.covers(table))
    }

    pub(super) fn digest_of(&self, previous: Option<Hash>, leaves: &Leaves) -> Hash {
        let blob = |hash: &Hash| Value::Blob(hash.to_vec());
        let leaf = |(key, hash): (&Key, &Hash)| {
            Value::List(vec![key.kind.as_str().into(), key.position.into(), key.table.into(), blob(hash)])
        };
        let (previous, leaves) = (previous.as_ref().map(blob).into(), Value::List(leaves.iter().map(leaf).collect()));
        hash(&Value::List(vec![
            "lakeledger seal 1".into(),
            previous,
            self.id.into(),
            self.snapshot.into(),
            self.tables.clone().into(),
            leaves,
        ]))
    }

    /// Logs it, with `subject` for its tables as they were written.
    pub(super) fn store(
        &mut self,
        edit: &mut Edit,
        subject: &str,
        previous: Option<Hash>,
        leaves: &Leaves,
        lake: &Lake,
    ) {
        self.digest = self.digest_of(previous, leaves);
        let detail =
            Detail { seal_id: self.id, table_ids: self.tables.as_ref().map(|ids| ids.iter().map(|id| id.0).collect()) };
        self.entry = Entry {
            id: edit.last_entry + 1,
            at: Some(edit.at),
            reason: edit.reason.clone(),
            by: self.entry.by.clone(),
            old_value: previous.as_ref().map(hex),
            new_value: Some(hex(&self.digest)),
            detail: serde_json::to_string(&detail).ok(),
            ..Entry::new("sealed", Some(subject.to_owned()), Some(self.snapshot))
        };
        edit.append(vec![self.entry.clone()]);
        let names = lake.last_names();
        let row = |(key, hash): (&Key, &Hash)| -> Vec<Value> {
            let name = key.table.and_then(|id| Some(names.get(&id)?.display_name()));
            vec![
                self.id.into(),
                key.kind.as_str().into(),
                key.position.into(),
                key.table.into(),
                name.into(),
                hex(hash).into(),
            ]
        };
        edit.insert(store::LEAVES, &leaves.iter().map(row).collect::<Vec<_>>());
    }
}

/// In order.
pub fn seals(lake: &Lake) -> Result<Vec<Seal>> {
    let read = |entry: &Entry| {
        let Some(seal) = Seal::of(entry) else {
            bail!("entry {} of the log is a seal, and is damaged. Restore lakeledger_log from a backup", entry.id)
        };
        Ok(seal)
    };
    log::entries_of(lake, "sealed")?.iter().map(read).collect()
}

pub(super) struct StoredLeaf {
    pub seal: i64,
    pub key: Key,
    pub table_name: Option<String>,
    pub hash: Hash,
}

/// One that is damaged reads as another hash.
pub(super) fn stored_leaves(lake: &Lake) -> Result<Vec<StoredLeaf>> {
    store::read(lake, store::LEAVES, "*", "", |row| {
        let text = |name| row.named::<Option<String>>(name).map(Option::unwrap_or_default);
        let number = |name| row.named::<Option<i64>>(name).map(Option::unwrap_or_default);
        Ok(StoredLeaf {
            seal: number("seal_id")?,
            key: Key { kind: text("kind")?, position: number("position")?, table: row.named("table_id")? },
            table_name: row.named("table_name")?,
            hash: parse_digest(&text("hash")?).unwrap_or_default(),
        })
    })
}
