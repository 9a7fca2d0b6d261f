//! What a user's text names as a source of rows and labels: a query, a table or a view.

use super::{Labels, lineage};
use crate::adopt;
use crate::host::{Call, Connection, Result};
use crate::input::{as_query, in_catalog, refuse_invisible};
use crate::lake::locate_parts;
use crate::sql::types::describe_as_text;
use crate::sql::{dotted, parse_name};

/// The names and types of a query's columns. Repeated names get the suffixes that a table would give them.
pub fn describe(db: &Connection, query: &str) -> Result<Vec<(String, String)>> {
    describe_as_text(db, &format!("FROM ({query}\n)"))
}

pub fn column_names(db: &Connection, query: &str) -> Result<Vec<String>> {
    Ok(describe(db, query)?.into_iter().map(|(name, _)| name).collect())
}

pub struct Source {
    pub query: String,
    /// Names and types.
    pub columns: Vec<(String, String)>,
}

impl Source {
    pub fn table_or_query(call: &Call, text: &str) -> Result<Self> {
        let Some(query) = as_query(text) else { return Self::table(call, text) };
        refuse_invisible(call, text)?;
        Self::query(call, adopt::query(call, &query?)?.text().to_owned())
    }

    /// A name means what it would in SQL, in a lake or not. Failing that, it means what it does to any other function.
    pub fn table(call: &Call, name: &str) -> Result<Self> {
        let parts = parse_name(name)?;
        refuse_invisible(call, name)?;
        adopt::names(call)?;
        let as_written = || Self::query(call, format!("FROM {}", dotted(&parts)));
        let is_known = in_catalog(call, &parts);
        if is_known && call.args.optional::<String>("ducklake_name")?.is_none() {
            return as_written();
        }
        match locate_parts(call, parts.clone()).and_then(|location| location.live_existing(call)) {
            Ok(object) => Self::query(call, format!("FROM {}", object.sql_name())),
            // `with_transaction` gives every call a `ducklake_name`, which must not hide another database.
            Err(_) if is_known && call.is_nested => as_written(),
            Err(error) => Err(error),
        }
    }

    fn query(call: &Call, query: String) -> Result<Self> {
        Ok(Self { columns: describe(&call.db, &query)?, query })
    }

    pub fn labels(&self, call: &Call) -> Result<Labels> {
        let names: Vec<String> = self.columns.iter().map(|(name, _)| name.clone()).collect();
        lineage::trace(call, &self.query, &names, false)
    }
}
