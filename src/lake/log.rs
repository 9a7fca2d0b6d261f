//! The log of every catalog edit.

use serde_json::json;

use super::store::{self, Amendment, KeyEntry, Tag};
use super::{Lake, SnapshotId, display_name};
use crate::host::Result;
use crate::sql::join;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Entry {
    /// From 1, with no gaps.
    pub id: i64,
    /// Microseconds since the epoch. Format 1 kept no time for a key.
    pub at: Option<i64>,
    pub by: Option<String>,
    pub action: String,
    pub subject: Option<String>,
    pub snapshot: Option<SnapshotId>,
    pub old_value: Option<String>,
    pub new_value: Option<String>,
    pub reason: Option<String>,
    /// What else it takes to check the edit later.
    pub detail: Option<String>,
}

impl Entry {
    pub fn new(action: &str, subject: Option<String>, snapshot: Option<SnapshotId>) -> Self {
        Self { action: action.to_owned(), subject, snapshot, ..Self::default() }
    }

    pub fn of_tag(tag: &Tag, was: Option<SnapshotId>) -> Self {
        let action = if was.is_some() { "tag_moved" } else { "tag_set" };
        Self {
            at: Some(tag.created_at),
            by: tag.created_by.clone(),
            old_value: was.map(|id| id.to_string()),
            new_value: Some(tag.snapshot.to_string()),
            ..Self::new(action, Some(tag.name.clone()), Some(tag.snapshot))
        }
    }

    pub fn of_amendment(amendment: &Amendment) -> Self {
        let Amendment { snapshot, field, old_value, new_value, amended_by: by, amended_at, reason } = amendment.clone();
        Self {
            at: Some(amended_at),
            by,
            old_value,
            new_value,
            reason,
            ..Self::new("amended", Some(field), Some(snapshot))
        }
    }

    /// `key` is all the entries of one table, and there is at least one.
    pub fn of_key(key: &[KeyEntry]) -> Self {
        let KeyEntry { table, schema_name, table_name, .. } = &key[0];
        let columns: Vec<_> =
            key.iter().flat_map(|entry| &entry.column).map(|(id, name)| json!([id.0, name])).collect();
        let detail = json!({"table_id": table.0, "schema": schema_name, "table": table_name, "columns": columns});
        let subject = Some(display_name(schema_name, table_name));
        Self { new_value: key_text(key), detail: Some(detail.to_string()), ..Self::new("key_set", subject, None) }
    }
}

pub fn key_text(key: &[KeyEntry]) -> Option<String> {
    Some(join(key.iter().flat_map(|entry| &entry.column).map(|(_, name)| name), ", ")).filter(|text| !text.is_empty())
}

/// The entries after the one with this id, in order.
pub fn entries(lake: &Lake, after: i64) -> Result<Vec<Entry>> {
    read(lake, &format!("entry_id > {after}"), |entry| entry.id > after)
}

/// Those of one action, in order.
pub fn entries_of(lake: &Lake, action: &'static str) -> Result<Vec<Entry>> {
    read(lake, &format!("action = '{action}'"), |entry| entry.action == action)
}

/// `condition` and `test` say the same.
fn read(lake: &Lake, condition: &str, test: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
    if store::format(lake)? == 1 {
        return Ok(of_format_1(lake)?.into_iter().filter(test).collect());
    }
    let columns = "* REPLACE (logged_at::TIMESTAMPTZ AS logged_at)";
    store::read(lake, store::LOG, columns, &format!("WHERE {condition} ORDER BY entry_id ASC"), |row| {
        Ok(Entry {
            id: row.named("entry_id")?,
            at: row.named("logged_at")?,
            by: row.named("logged_by")?,
            action: row.named::<Option<String>>("action")?.unwrap_or_default(),
            subject: row.named("subject")?,
            snapshot: row.named("snapshot_id")?,
            old_value: row.named("old_value")?,
            new_value: row.named("new_value")?,
            reason: row.named("reason")?,
            detail: row.named("detail")?,
        })
    })
}

/// Format 1 had no log, so one begins with the keys, tags and amendments that it holds.
pub(super) fn of_format_1(lake: &Lake) -> Result<Vec<Entry>> {
    let mut all: Vec<Entry> = store::keys(lake)?.chunk_by(|a, b| a.table == b.table).map(Entry::of_key).collect();
    let mut tags: Vec<Entry> = store::tags(lake)?.iter().map(|tag| Entry::of_tag(tag, None)).collect();
    tags.sort_by_key(|tag| tag.at);
    let mut tags = tags.into_iter().peekable();
    // Amendments keep their own order, whatever the clients' clocks said.
    for amendment in store::amendments(lake)? {
        all.extend(std::iter::from_fn(|| tags.next_if(|tag| tag.at < Some(amendment.amended_at))));
        all.push(Entry::of_amendment(&amendment));
    }
    Ok((1..).zip(all.into_iter().chain(tags)).map(|(id, entry)| Entry { id, ..entry }).collect())
}
