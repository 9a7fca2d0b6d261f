//! What a user's text names as a source of rows and labels: a query, a table or a view.

use super::{Labels, lineage};
use crate::host::{Call, Connection, Result};
use crate::lake::locate_parts;
use crate::sql::{Fragment, parse_name, qualified};

const QUERY_WORDS: [&str; 9] = ["SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "DESCRIBE", "("];

/// The names and types of a query's columns. Repeated names get the suffixes that a table would give them.
pub fn describe(db: &Connection, query: &str) -> Result<Vec<(String, String)>> {
    let rows = db.query(&format!("DESCRIBE FROM ({query}\n)"))?;
    rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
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
        let tokens = crate::sql::lex::tokens(text).unwrap_or_default();
        if tokens.len() > 1 && QUERY_WORDS.iter().any(|word| tokens[0].is(word)) && !tokens[1].is(".") {
            return Self::query(call, Fragment::new(text)?.text().to_owned());
        }
        Self::table(call, text)
    }

    /// A name means what it would in SQL, in a lake or not. Failing that, it means what it does to any other function.
    pub fn table(call: &Call, name: &str) -> Result<Self> {
        let parts = parse_name(name)?;
        if matches!(&parts[..], [bare] if call.caller.has_temp_object(bare)) {
            bail!("{name} is temporary, so lakeledger's own connection cannot see it. Store it in a table first");
        }
        if call.args.optional::<String>("ducklake_name")?.is_none() && lineage::exists(call, &parts)? {
            return Self::query(
                call,
                format!("FROM {}", qualified(&parts.iter().map(String::as_str).collect::<Vec<_>>())),
            );
        }
        Self::query(call, format!("FROM {}", locate_parts(call, parts)?.live_existing(call)?.sql_name()))
    }

    fn query(call: &Call, query: String) -> Result<Self> {
        Ok(Self { columns: describe(&call.db, &query)?, query })
    }

    pub fn labels(&self, call: &Call) -> Result<Labels> {
        let names: Vec<String> = self.columns.iter().map(|(name, _)| name.clone()).collect();
        lineage::trace(call, &self.query, &names, false)
    }
}
