//! Identifiers, literals and checked fragments: the only way that a user's text enters SQL.

pub mod codebook;
mod column;
mod fragment;
pub mod id;
pub mod lex;
mod name;
mod quote;
pub mod references;
mod rel;
mod rows;
pub mod types;

pub use column::{Column, ColumnId, Shape};
pub use fragment::Fragment;
pub use name::{may_be_temp, nearest, parse_name, parse_name_list, same_name, unique_name};
pub use quote::{dotted, ident, join, literal, nullable, qualified};
pub use rel::{Rel, Select};
pub use rows::rows;

/// Ends a subquery so that the planner moves no filter or join into it. It is the largest limit that DuckDB takes.
///
/// `OFFSET 0` does the same, but DuckDB 2.0 warns of it.
pub const BARRIER: &str = "LIMIT 4611686018427387903";

/// A subquery that keeps the planner away from a scan. `MATERIALIZED` stops statistics and the barrier stops filters.
pub fn fence(query: &str) -> String {
    format!("(WITH fenced AS MATERIALIZED ({query}) SELECT * FROM (FROM fenced {BARRIER}))")
}

/// Fills each `{name}` of a SQL template, in one pass, so that braces in the values stay as they are.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut filled = String::with_capacity(template.len());
    let mut rest = template;
    while let Some(open) = rest.find('{') {
        filled += &rest[..open];
        rest = &rest[open + 1..];
        let name = rest.split('}').next().unwrap_or_default();
        match values.iter().find(|(known, _)| *known == name) {
            Some((_, value)) => {
                filled += value;
                rest = rest.get(name.len() + 1..).unwrap_or_default();
            }
            None => filled.push('{'),
        }
    }
    filled + rest
}

#[cfg(test)]
mod tests {
    #[test]
    fn filling_leaves_other_braces_alone() {
        assert_eq!(super::fill("{a} {x: {b}}", &[("a", "'{b}'"), ("b", "2")]), "'{b}' {x: 2}");
    }
}
