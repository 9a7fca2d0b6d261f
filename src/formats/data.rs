//! Rows on their way to a table.

use std::collections::HashSet;

use crate::host::{Connection, Result};
use crate::sql::same_name;
use crate::sql::types::{Type, describe};

/// Rows that can be read, with their columns.
#[derive(Clone)]
pub struct Data {
    /// A parenthesised query.
    pub sql: String,
    pub columns: Vec<(String, Type)>,
}

impl Data {
    pub fn describe(db: &Connection, sql: String) -> Result<Self> {
        let columns = describe(db, &sql)?;
        check_names(columns.iter().map(|(name, _)| name))?;
        Ok(Self { sql, columns })
    }

    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|(own, _)| same_name(own, name))
    }

    /// The same rows in a temp table, which spills to disk and which later statements cannot change.
    pub fn staged(&self, db: &Connection, table: &str) -> Result<Self> {
        db.execute(&format!("CREATE OR REPLACE TEMP TABLE {table} AS FROM {}", self.sql))?;
        Ok(Self { sql: format!("(FROM {table})"), columns: self.columns.clone() })
    }
}

pub fn check_names<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    if let Some(name) = names.into_iter().find(|name| !seen.insert(name.to_ascii_lowercase())) {
        bail!("the data has two columns called \"{name}\". Columns match by name, so rename or leave out one");
    }
    Ok(())
}
