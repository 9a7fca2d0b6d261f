//! Follows tables through a script's renames, so that a later write still finds their key and layout.

use std::collections::HashMap;

use crate::lake::Uncommitted;
use crate::lake::commit::Target;
use crate::sql::lex::{Token, dotted_name};

/// By the table's schema and present name, in lower case.
#[derive(Default)]
pub struct Pending(HashMap<(String, String), Uncommitted>);

fn place(schema: &str, name: &str) -> (String, String) {
    (schema.to_ascii_lowercase(), name.to_ascii_lowercase())
}

impl Pending {
    pub fn of(&mut self, schema: &str, name: &str) -> &mut Uncommitted {
        self.0.entry(place(schema, name)).or_default()
    }

    pub fn rename_table(&mut self, Target { schema, name }: &Target, to: &str) {
        let mut table = self.0.remove(&place(schema, name)).unwrap_or_default();
        table.former_name.get_or_insert_with(|| name.clone());
        self.0.insert(place(schema, to), table);
    }
}

/// The table, and the column's two names, in `ALTER TABLE t RENAME a TO b`.
pub fn column_rename(words: &[Token]) -> Option<(Vec<String>, String, String)> {
    let [alter, kind, rest @ ..] = words else { return None };
    let rest = match rest {
        _ if !alter.is("ALTER") || !kind.is("TABLE") => return None,
        [first, second, rest @ ..] if first.is("IF") && second.is("EXISTS") => rest,
        _ => rest,
    };
    let (table, length) = dotted_name(rest);
    match &rest[length..] {
        [rename, from, _, to] if rename.is("RENAME") => Some((table, from.name()?, to.name()?)),
        [rename, column, from, _, to] if rename.is("RENAME") && column.is("COLUMN") => {
            Some((table, from.name()?, to.name()?))
        }
        _ => None,
    }
}
