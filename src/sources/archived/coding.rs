//! A value as the archive stores it, and back. Nearly all are stored as they are.

use crate::diff::map_leaves;
use crate::lake::placeholders::{escaped, unescaped};
use crate::sql::types::NULL_TYPE;
use crate::sql::{Column, Shape, ident, join, literal};

/// DuckLake keeps these whole while they are inlined, and its files round them, or cannot hold some at all.
const AS_TEXT: [&str; 7] =
    ["HUGEINT", "UHUGEINT", "INTERVAL", "TIME WITH TIME ZONE", "TIME_NS", "TIMESTAMP_S", NULL_TYPE];

fn is_text(leaf: &Column) -> bool {
    AS_TEXT.iter().any(|sql_type| leaf.is(sql_type))
}

/// Whether a flush may change its values.
pub fn is_fragile(column: &Column) -> bool {
    column.any(&|leaf| is_text(leaf) || leaf.is("VARIANT"))
}

/// The column with the type in which it is stored.
pub fn stored(column: &Column) -> Column {
    let shape = match &column.shape {
        Shape::Plain(_) if is_text(column) => Shape::Plain("VARCHAR".into()),
        Shape::Plain(_) => column.shape.clone(),
        Shape::Struct(fields) => Shape::Struct(fields.iter().map(stored).collect()),
        Shape::List(element) => Shape::List(Box::new(stored(element))),
        Shape::Map(pair) => Shape::Map(Box::new(pair.each_ref().map(stored))),
    };
    Column { shape, ..column.clone() }
}

/// Text is escaped since it reaches DuckLake's statistics, where a placeholder would be expanded.
pub fn encode(value: &str, column: &Column) -> String {
    let leaf = |value: &str, leaf: &Column| match () {
        _ if is_text(leaf) => Some(format!("{value}::VARCHAR")),
        _ if is_float(leaf) => Some(format!("CASE WHEN {value} = 0 THEN 0::{} ELSE {value} END", leaf.sql_type())),
        _ => with_text(value, leaf, escaped),
    };
    map_leaves(value, column, &leaf)
}

pub fn decode(value: &str, column: &Column) -> String {
    let leaf = |value: &str, leaf: &Column| match () {
        _ if is_text(leaf) => {
            Some(format!("CAST({} AS {})", if leaf.is(NULL_TYPE) { "NULL" } else { value }, leaf.sql_type()))
        }
        _ => with_text(value, leaf, unescaped),
    };
    map_leaves(value, column, &leaf)
}

fn with_text(value: &str, leaf: &Column, rewrite: fn(&str) -> String) -> Option<String> {
    let rewritten = || format!("CAST({} AS {})", rewrite(&format!("{value}::VARCHAR")), leaf.sql_type());
    (leaf.is("VARCHAR") || leaf.is("JSON")).then(rewritten)
}

pub fn is_float(column: &Column) -> bool {
    column.is("FLOAT") || column.is("DOUBLE")
}

/// The column `negative_zeros`, from pairs of a stored float column's name and its value.
///
/// A Parquet dictionary gives all its zeros the sign of the first, so every zero is stored as a positive one.
pub fn negative_zeros(floats: &[(String, String)]) -> String {
    // In DuckDB's hash of an expression, two mentions of a column cancel. The tests of all columns would collide, and
    // planning would be quadratic, but for the third.
    let is_one = |value: &String| format!("({value} = 0 AND signbit({value}) AND {value} IS NOT NULL)");
    let names = floats.iter().map(|(name, value)| format!("CASE WHEN {} THEN [{}] END", is_one(value), literal(name)));
    let any = join(floats.iter().map(|(_, value)| is_one(value)).chain(["false".into()]), ", ");
    format!(
        "CASE WHEN greatest({any}) THEN list_concat([]::VARCHAR[]{}) END",
        join(names.map(|name| format!(", {name}")), "")
    )
}

/// The stored float column of this name, with its zeros' signs.
pub fn signed(name: &str) -> String {
    format!("CASE WHEN list_contains(negative_zeros, {}) THEN -{own} ELSE {own} END", literal(name), own = ident(name))
}
