//! The leaves that come from the catalog: commits, tables' definitions, and the log.

use std::collections::{BTreeSet, HashMap};

use super::chain::{ARCHIVING, COMMIT, DEFINITION, Key, LOG, Leaves};
use super::encoding::hash;
use crate::host::{Result, Value};
use crate::lake::log::Entry;
use crate::lake::{Comment, Lake, Object, Snapshot, SnapshotId};

pub const FIELDS: [&str; 3] = ["author", "commit_message", "commit_extra_info"];

pub fn fields(snapshot: &Snapshot) -> [&Option<String>; 3] {
    [&snapshot.author, &snapshot.commit_message, &snapshot.commit_extra_info]
}

/// Each commit as it was made. `amendments` are the log's, in order.
pub fn commits(lake: &Lake, first: SnapshotId, amendments: &[Entry]) -> Result<Leaves> {
    let mut originals = HashMap::new();
    for entry in amendments {
        originals.entry((entry.snapshot, entry.subject.as_deref())).or_insert(&entry.old_value);
    }
    let archivings = lake.archivings(first)?;
    let leaf = |snapshot: &Snapshot| {
        let original = |(field, now): (&'static str, &Option<String>)| {
            Value::from(originals.get(&(Some(snapshot.id), Some(field))).map_or(now, |was| was).clone())
        };
        let values = [snapshot.time.into()].into_iter().chain(FIELDS.into_iter().zip(fields(snapshot)).map(original));
        let kind = if archivings.contains(&snapshot.id) { ARCHIVING } else { COMMIT };
        (Key::new(kind, snapshot.id.0, None), hash(&Value::List(values.collect())))
    };
    Ok(lake.snapshots(first, lake.head)?.iter().filter(|snapshot| !snapshot.is_inferred()).map(leaf).collect())
}

pub fn log(entries: &[Entry]) -> Leaves {
    let leaf = |entry: &Entry| {
        let Entry { id, at, by, action, subject, snapshot, old_value, new_value, reason, detail } = entry.clone();
        let first = [at.into(), by.into(), action.into(), subject.into(), snapshot.into()];
        let values = first.into_iter().chain([old_value, new_value, reason, detail].map(Value::from));
        (Key::new(LOG, id, None), hash(&Value::List(values.collect())))
    };
    entries.iter().map(leaf).collect()
}

/// One for each snapshot from `first` on at which the table's name, columns or comments are not as at the one before.
pub fn definitions(lake: &Lake, table: &Object, first: SnapshotId) -> Result<Leaves> {
    let (names, comments) = (lake.renames(table), lake.comments(&[table.id])?);
    let columns = lake.column_histories(&[table.id])?.remove(&table.id).unwrap_or_default();
    let spans = names.iter().map(|name| name.span).chain(comments.iter().map(|comment| comment.span));
    let bounds: BTreeSet<SnapshotId> = spans.flat_map(|span| span.bounds()).chain(columns.changes()).collect();
    let definition = |at: SnapshotId| {
        let Some(name) = names.iter().find(|name| name.span.contains(at)) else { return Value::Null };
        let holds = |comment: &&Comment| comment.span.contains(at);
        let texts: HashMap<_, _> = comments.iter().filter(holds).map(|own| (own.column, own.text.as_str())).collect();
        let column = |(parent, stored_type, column): (_, &str, &crate::lake::Column)| {
            let first = [
                column.id.into(),
                Option::into(parent),
                column.name.as_str().into(),
                stored_type.into(),
                column.nullable.into(),
            ];
            let texts =
                [column.initial_default.as_deref(), column.default.as_deref(), texts.get(&Some(column.id)).copied()];
            Value::List(first.into_iter().chain(texts.map(Value::from)).collect())
        };
        let (comment, columns) =
            (texts.get(&None).copied().into(), Value::List(columns.flat_at(at).map(column).collect()));
        Value::List(vec![name.schema.as_str().into(), name.name.as_str().into(), comment, columns])
    };
    let before = lake.snapshot_before(first.max(lake.oldest))?;
    let (later, mut last, mut leaves) =
        (lake.snapshots(first, lake.head)?, before.map_or(Value::Null, definition), Leaves::new());
    for &bound in bounds.iter().filter(|&&bound| Some(bound) > before) {
        let Some(snapshot) = later.get(later.partition_point(|snapshot| snapshot.id < bound)) else { break };
        let now = definition(snapshot.id);
        if now != last {
            leaves.insert(Key::new(DEFINITION, snapshot.id.0, Some(table.id)), hash(&now));
        }
        last = now;
    }
    Ok(leaves)
}
