//! Writes a table's stored key.

use super::edit::{self, Edit};
use super::log::{Entry, key_text};
use super::store::KeyEntry;
use super::{Column, Location, Object, find_column, store};
use crate::host::{Call, Result, Value};

/// Stores the key of the committed table at `location`, in a transaction of its own. It does not look at the rows.
pub fn store_key(call: &Call, location: &Location, key: &[String]) -> Result<()> {
    edit::apply(call, &location.lake, |edit| {
        let table = location.within(&edit.lake).table(call)?;
        let columns = edit.lake.columns(table.id, edit.lake.head)?;
        let find = |name: &String| find_column(&columns, name, &table.display_name());
        edit.set_key(&table, &key.iter().map(find).collect::<Result<Vec<_>>>()?)
    })
}

impl Edit {
    /// No columns clear the key.
    pub fn set_key(&mut self, table: &Object, key: &[&Column]) -> Result<()> {
        let mut wanted: Vec<_> = key.iter().map(|column| Some((column.id, column.name.clone()))).collect();
        let entries = store::keys(&self.lake)?;
        if key.is_empty() && !entries.is_empty() {
            wanted.push(None);
        }
        let stored = entries.iter().filter(|entry| entry.table == table.id);
        let same_name = stored.clone().all(|entry| table.is_named(&entry.schema_name, &entry.table_name));
        if same_name && stored.map(|entry| &entry.column).eq(&wanted) {
            return Ok(());
        }
        let entry = |column: &Option<_>| KeyEntry {
            table: table.id,
            schema_name: table.schema.clone(),
            table_name: table.name.clone(),
            column: column.clone(),
        };
        let holder =
            self.lake.lineage(table).into_iter().rfind(|name| entries.iter().any(|entry| entry.table == name.id));
        let old: Vec<_> =
            entries.into_iter().filter(|entry| Some(entry.table) == holder.as_ref().map(|name| name.id)).collect();
        let logged = Entry::of_key(&wanted.iter().map(entry).collect::<Vec<_>>());
        self.log(Entry { snapshot: Some(self.lake.head), old_value: key_text(&old), ..logged });
        let row = |(position, column): (i64, Option<_>)| -> Vec<Value> {
            let (id, name): (Option<super::ColumnId>, Option<String>) = column.unzip();
            let (schema, table_name) = (table.schema.as_str(), table.name.as_str());
            vec![table.id.into(), schema.into(), table_name.into(), position.into(), id.into(), name.into()]
        };
        self.delete(store::KEYS, "table_id", table.id.into());
        self.insert(store::KEYS, &(1..).zip(wanted).map(row).collect::<Vec<_>>());
        Ok(())
    }
}
