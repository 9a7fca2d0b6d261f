//! Rows on their way to a file.

use crate::host::{Connection, Result};
use crate::sql::types::describe_as_text;
use crate::sql::{fill, ident, literal};

pub struct Selection {
    pub query: String,
    /// Names and types.
    pub columns: Vec<(String, String)>,
}

impl Selection {
    pub fn new(db: &Connection, query: String) -> Result<Self> {
        Ok(Self { columns: describe(db, &query)?, query })
    }
}

/// The names and types of a query's columns. Repeated names get the suffixes that a table would give them.
pub fn describe(db: &Connection, query: &str) -> Result<Vec<(String, String)>> {
    describe_as_text(db, &format!("FROM ({query}\n)"))
}

pub fn column_names(db: &Connection, query: &str) -> Result<Vec<String>> {
    Ok(describe(db, query)?.into_iter().map(|(name, _)| name).collect())
}

/// Computes every cell of a query, only for the errors.
pub fn rehearse(db: &Connection, query: &str) -> Result<()> {
    db.query(&format!("SELECT max(hash(COLUMNS(*)))::VARCHAR FROM ({query})")).map(drop)
}

/// `value` where `exact` holds, and otherwise an error that names the column.
pub fn exact_or_error(name: &str, exact: &str, value: &str, problem: &str) -> String {
    const CHECKED: &str =
        "CASE WHEN {column} IS NULL OR {exact} THEN {value} ELSE error({before} || {column} || {after}) END";
    let (before, after) = (literal(&format!("column \"{name}\": the value ")), literal(&format!(" {problem}")));
    fill(
        CHECKED,
        &[("column", &ident(name)), ("exact", exact), ("value", value), ("before", &before), ("after", &after)],
    )
}

pub fn longer_than_declared(length: u32) -> String {
    format!("is longer than its declared length of {length}. Raise or clear that with set_codebook")
}
