//! A table or view under one name.

use super::{ObjectId, Span};
use crate::sql::same_name;

/// Its tables hold the codebooks, and `*` leaves it out.
pub const CODEBOOK_SCHEMA: &str = "lakeledger_codebook";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Table,
    View,
}

impl ObjectKind {
    pub fn word(self) -> &'static str {
        if self == Self::Table { "table" } else { "view" }
    }
}

/// A table or view under one name. A rename ends one of these and begins another with the same id.
#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub schema: String,
    pub name: String,
    pub span: Span,
    /// Where a table's files are.
    pub directory: String,
}

impl Object {
    /// `schema.name`, as results and messages show it. It can be passed back to any function.
    pub fn display_name(&self) -> String {
        display_name(&self.schema, &self.name)
    }

    pub fn is_named(&self, schema: &str, name: &str) -> bool {
        same_name(&self.schema, schema) && same_name(&self.name, name)
    }
}

/// As [`Object::display_name`], for a table or view that may not be committed yet.
pub fn display_name(schema: &str, name: &str) -> String {
    let plain = |part: &str| !part.contains(['.', '"', '*']) && part.trim_matches(' ') == part;
    let show = |part: &str| if plain(part) { part.to_owned() } else { crate::sql::ident(part) };
    format!("{}.{}", show(schema), show(name))
}

pub fn resolve_path(parent: &str, path: Option<String>, relative: Option<bool>) -> String {
    match path {
        Some(path) if relative == Some(false) => path,
        path => format!("{parent}{}", path.unwrap_or_default()),
    }
}
