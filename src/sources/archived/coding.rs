//! A value as the archive stores it, and back. Nearly all are stored as they are.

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

pub fn encode(value: &str, column: &Column) -> String {
    recode(value, column, &stored(column), true)
}

pub fn decode(value: &str, column: &Column) -> String {
    recode(value, &stored(column), column, false)
}

pub fn is_float(column: &Column) -> bool {
    column.is("FLOAT") || column.is("DOUBLE")
}

/// The column `negative_zeros`, from pairs of a stored float column's name and its value.
///
/// A Parquet dictionary gives all its zeros the sign of the first, so every zero is stored as a positive one.
pub fn negative_zeros(floats: &[(String, String)]) -> String {
    let is_one = |value: &String| format!("({value} = 0 AND signbit({value}))");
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

/// Text is escaped since it reaches DuckLake's statistics, where a placeholder would be expanded.
fn recode(value: &str, from: &Column, to: &Column, encodes: bool) -> String {
    if from == to && !from.any(&|leaf| leaf.is("VARCHAR") || leaf.is("JSON") || encodes && is_float(leaf)) {
        return value.to_owned();
    }
    let item = format!("__coded{}", to.id);
    let part =
        |of: &str, name: &str, from, to| recode(&format!("struct_extract({of}, {})", literal(name)), from, to, encodes);
    let recoded = match (&from.shape, &to.shape) {
        (Shape::Struct(had), Shape::Struct(has)) => {
            let fields = had
                .iter()
                .zip(has)
                .map(|(from, to)| format!("{} := {}", ident(&to.name), part(value, &to.name, from, to)));
            format!("CASE WHEN {value} IS NOT NULL THEN struct_pack({}) END", join(fields, ", "))
        }
        (Shape::List(from), Shape::List(to)) => {
            format!("list_transform({value}, lambda {item}: {})", recode(&item, from, to, encodes))
        }
        (Shape::Map(from), Shape::Map(to)) => {
            let (key, entry) = (part(&item, "key", &from[0], &to[0]), part(&item, "value", &from[1], &to[1]));
            format!("map_from_entries(list_transform(map_entries({value}), lambda {item}: row({key}, {entry})))")
        }
        _ if to.is(NULL_TYPE) => "NULL".to_owned(),
        _ if is_float(to) => format!("CASE WHEN {value} = 0 THEN 0 ELSE {value} END"),
        _ if from == to => (if encodes { escaped } else { unescaped })(&format!("{value}::VARCHAR")),
        _ => value.to_owned(),
    };
    format!("CAST({recoded} AS {})", to.sql_type())
}
