//! Finds a table's stored key, through its renames and rebuilds.

use super::eras::{Era, eras};
use crate::diff::Thread;
use crate::host::Result;
use crate::lake::store::{self, KeyEntry};
use crate::lake::{Column, Lake, Object};
use crate::sql::same_name;

/// The stored entries that apply to a lineage: those of its newest table that has any.
pub(super) fn stored_entries(lake: &Lake, lineage: &[Object]) -> Result<Vec<KeyEntry>> {
    let mut entries = store::keys(lake)?;
    let own = lineage.iter().rev().map(|table| table.id).find(|&id| entries.iter().any(|entry| entry.table == id));
    // Expiry takes a replaced table out of the catalog, and then only its name links it to its successor.
    let expired = |entry: &&KeyEntry| {
        lineage.iter().any(|table| table.is_named(&entry.schema_name, &entry.table_name))
            && lake.objects().iter().all(|object| object.id != entry.table)
            && lineage.first().is_some_and(|first| entry.table < first.id)
    };
    let holder = own.or_else(|| entries.iter().filter(expired).map(|entry| entry.table).max());
    entries.retain(|entry| Some(entry.table) == holder && entry.column.is_some());
    Ok(entries)
}

/// The thread of each stored column, or its name if the table no longer has it.
pub(super) fn threads(
    lake: &Lake,
    eras: &[Era],
    entries: &[KeyEntry],
) -> Result<Vec<std::result::Result<Thread, String>>> {
    let (first, last) = (&eras[0], &eras[eras.len() - 1]);
    let (at_first, at_last) = (first.columns_at(first.span.begin)?, last.columns_at(last.last(lake.head))?);
    let named = |columns: &[(Thread, Column)], name: &str| {
        columns.iter().find(|(_, column)| same_name(&column.name, name)).map(|(thread, _)| *thread)
    };
    let find = |entry: &KeyEntry| {
        let (id, name) = entry.column.clone()?;
        let thread = match eras.iter().rfind(|era| era.table().id == entry.table) {
            Some(era) => era.threads.get(&id).copied(),
            None => named(&at_first, &name),
        };
        Some(thread.filter(|thread| at_last.iter().any(|(live, _)| live == thread)).ok_or(name))
    };
    Ok(entries.iter().filter_map(find).collect())
}

/// The table's stored key as it stands now. It is empty if there is none, or if a column of it is gone.
pub fn stored_key(lake: &Lake, table: &Object) -> Result<Vec<Column>> {
    let lineage = lake.lineage(table);
    let entries = stored_entries(lake, &lineage)?;
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let eras = eras(lake, &lineage)?;
    let last = &eras[eras.len() - 1];
    let columns = last.columns_at(last.last(lake.head))?;
    let column = |thread: Thread| columns.iter().find(|(live, _)| *live == thread).map(|(_, column)| column.clone());
    let key: Option<Vec<_>> = threads(lake, &eras, &entries)?.into_iter().map(|thread| column(thread.ok()?)).collect();
    Ok(key.unwrap_or_default())
}
