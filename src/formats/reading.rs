//! What a load tells a format about where the rows are going.

use std::sync::Arc;

use super::options::FileOptions;
use crate::host::{Connection, Result};
use crate::sql::types::Type;
use crate::sql::{join, literal, same_name};

/// The destination's rules on the values that it holds unchanged. Each takes and gives SQL.
pub trait Casts {
    /// A condition, never NULL, that `value` can be stored as `to`. None when every value can.
    fn fits(&self, value: &str, from: &Type, to: &Type) -> Result<Option<String>>;

    /// `value` as `to`. A value that would change fails the statement.
    fn checked(&self, column: &str, value: &str, from: &Type, to: &Type) -> Result<String>;

    /// An expression that fails with `value` in its message.
    fn refusal(&self, column: &str, value: &str, to: &Type, way_out: &str) -> String;
}

/// The type that `col_types` or the target has for a column.
#[derive(Clone)]
pub struct Wanted {
    pub name: String,
    pub to: Type,
    pub hold: Hold,
}

/// How firmly a type is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    Fixed,
    /// The same, but it was given for many tables, and this one may have no such column.
    IfPresent,
    /// It may give way to a wider type of its kind, and a struct may have other fields.
    Evolving,
    /// It may give way to a wider type of its kind, or to `all_text`.
    Replaceable,
}

/// What guides the reading of text.
pub struct Reading<'a> {
    pub db: &'a Arc<Connection>,
    pub options: &'a FileOptions,
    pub types: &'a [Wanted],
    pub casts: &'static dyn Casts,
}

impl Reading<'_> {
    pub fn wanted(&self, name: &str) -> Option<&Wanted> {
        let found = self.types.iter().find(|wanted| same_name(&wanted.name, name));
        found.filter(|wanted| wanted.hold != Hold::Replaceable || !self.options.all_text)
    }
}

pub fn path_list(paths: &[String]) -> String {
    format!("[{}]", join(paths.iter().map(|path| literal(path)), ", "))
}
