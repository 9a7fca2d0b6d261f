//! The query that a view had at any snapshot.

use super::listing::NAMES;
use super::{Lake, Object, SnapshotId};
use crate::host::Result;
use crate::sql::ident;
use crate::sql::lex::tokens;

/// What DuckLake stores in place of the lake's name, outside quotes.
const LAKE: &str = "{DUCKLAKE_CATALOG}";

impl Lake {
    pub fn view_query(&self, view: &Object, at: SnapshotId) -> Result<String> {
        let names = self.listed(&NAMES, &format!("object_id = {}", view.id))?;
        let stored: String = self.db.value(&format!(
            "SELECT view_sql FROM {names} WHERE kind = 'view' AND valid_from <= {at} AND coalesce(valid_to > {at}, true)"
        ))?;
        let (mut query, mut copied) = (String::new(), 0);
        for token in tokens(&stored)?.iter().filter(|token| stored[token.start..].starts_with(LAKE)) {
            query += &stored[copied..token.start];
            query += &ident(&self.name);
            copied = token.start + LAKE.len();
        }
        Ok(query + &stored[copied..])
    }
}
