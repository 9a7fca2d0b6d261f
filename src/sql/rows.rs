//! Rows from Rust as a subquery.

use std::fmt::Write;

use super::join;
use crate::host::Value;

/// A parenthesised subquery with these rows. Columns are declared as `"name TYPE"`, and hold integers, booleans,
/// text, or microseconds for a TIMESTAMPTZ.
///
/// Each column is one string that SQL splits, since `VALUES` takes far longer to bind than a small query to run.
pub fn rows(columns: &[&str], rows: &[Vec<Value>]) -> String {
    let selects = columns.iter().enumerate().map(|(index, declaration)| {
        let (name, sql_type) = declaration.split_once(' ').unwrap_or((declaration, "VARCHAR"));
        let cell = format!("nullif(unnest(string_split(packed{index}, ',')), '-')");
        match sql_type {
            "VARCHAR" => format!("decode(unhex({cell})) AS {name}"),
            "TIMESTAMPTZ" => format!("make_timestamptz({cell}::BIGINT) AS {name}"),
            _ => format!("{cell}::{sql_type} AS {name}"),
        }
    });
    // In a subquery of their own, the strings are split when the query runs and not by the planner, which is slow at it.
    let packed = (0..columns.len())
        .map(|index| format!("'{}' AS packed{index}", join(rows.iter().map(|row| encode(&row[index])), ",")));
    format!("(SELECT {} FROM (SELECT {} WHERE {}))", join(selects, ", "), join(packed, ", "), !rows.is_empty())
}

fn encode(value: &Value) -> String {
    match value {
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::Text(text) => text.bytes().fold(String::new(), |mut hex, byte| {
            let _ = write!(hex, "{byte:02x}");
            hex
        }),
        _ => "-".to_owned(),
    }
}
