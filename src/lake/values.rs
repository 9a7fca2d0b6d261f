//! SQL that compares a column's values exactly, and that carries them from one definition of it to another.

use std::collections::HashMap;

use super::{Column, Shape};
use crate::sql::{fill, ident, join, literal};

/// An expression that is equal for two values of `sql_type` only when they are the same value.
pub fn comparable(value: &str, sql_type: &str) -> String {
    match sql_type {
        // `default_collation` could make 'a' equal 'A'.
        "VARCHAR" => format!("({value} COLLATE \"binary\")"),
        "JSON" => format!("({value}::VARCHAR COLLATE \"binary\")"),
        // Variants of different types refuse to be compared, and 1 prints like '1'.
        "VARIANT" => format!(
            "CASE WHEN {value} IS NOT NULL THEN [variant_typeof(variant_normalize({value})), \
             variant_normalize({value})::JSON::VARCHAR] END"
        ),
        // A month equals 30 days.
        _ if sql_type.contains("INTERVAL") || sql_type.contains("VARIANT") => {
            format!("({value}::VARCHAR COLLATE \"binary\")")
        }
        _ => value.to_owned(),
    }
}

/// Whether two values differ. Across types, they are the same when each casts to the other or both print alike.
pub fn differs(old: &str, old_type: &str, new: &str, new_type: &str) -> String {
    if old_type == new_type {
        return format!("{} IS DISTINCT FROM {}", comparable(old, old_type), comparable(new, new_type));
    }
    let printed = differs(&format!("{old}::VARCHAR"), "VARCHAR", &format!("{new}::VARCHAR"), "VARCHAR");
    if [old_type, new_type].iter().any(|sql_type| sql_type.contains("STRUCT")) {
        return printed;
    }
    let forward = differs(&format!("TRY_CAST({old} AS {new_type})"), new_type, new, new_type);
    let back = differs(old, old_type, &format!("TRY_CAST({new} AS {old_type})"), old_type);
    format!("({printed} AND ({forward} OR {back}))")
}

/// Whether each of two floating-point values is NULL or NaN. None for other types.
pub fn both_blank(old: &str, old_type: &str, new: &str, new_type: &str) -> Option<String> {
    let floats = [old_type, new_type].iter().all(|sql_type| ["FLOAT", "DOUBLE"].contains(sql_type));
    floats.then(|| format!("(coalesce(isnan({old}), true) AND coalesce(isnan({new}), true))"))
}

/// What a struct field reads as in a value from before it was added.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Null,
    Default,
}

impl Missing {
    pub fn value(self, column: &Column) -> String {
        if self == Self::Default { column.initial_value() } else { format!("NULL::{}", column.sql_type()) }
    }
}

/// A value of `from` as a value of `to`, another definition of the same column. Fields are matched by id.
pub fn convert(value: &str, from: &Column, to: &Column, missing: Missing) -> String {
    if same_layout(from, to) {
        return value.to_owned();
    }
    let item = format!("__item{}", to.id);
    let converted = match (&from.shape, &to.shape) {
        (Shape::Struct(had), Shape::Struct(wanted)) => {
            let field = |to: &Column| {
                let value = had.iter().find(|from| from.id == to.id).map_or_else(
                    || missing.value(to),
                    |from| convert(&format!("struct_extract({value}, {})", literal(&from.name)), from, to, missing),
                );
                format!("{} := {value}", ident(&to.name))
            };
            format!("CASE WHEN {value} IS NOT NULL THEN struct_pack({}) END", join(wanted.iter().map(field), ", "))
        }
        (Shape::List(from), Shape::List(to)) => {
            format!("list_transform({value}, lambda {item}: {})", convert(&item, from, to, missing))
        }
        (Shape::Map(from), Shape::Map(to)) => {
            let key = convert(&format!("struct_extract({item}, 'key')"), &from[0], &to[0], missing);
            let entry = convert(&format!("struct_extract({item}, 'value')"), &from[1], &to[1], missing);
            format!("map_from_entries(list_transform(map_entries({value}), lambda {item}: row({key}, {entry})))")
        }
        _ => value.to_owned(),
    };
    format!("CAST({converted} AS {})", to.sql_type())
}

/// `, value AS c<id>` for each of `wanted`, from rows that have the `stored` columns. `read` gives one of those.
pub fn as_columns(stored: &[Column], wanted: &[&Column], read: impl Fn(&Column) -> String) -> String {
    let stored: HashMap<_, _> = stored.iter().map(|column| (column.id, column)).collect();
    let value = |to: &Column| match stored.get(&to.id) {
        Some(from) => convert(&read(from), from, to, Missing::Default),
        None => to.initial_value(),
    };
    join(wanted.iter().map(|to| format!(", {} AS c{}", value(to), to.id)), "")
}

fn same_layout(a: &Column, b: &Column) -> bool {
    let same_child = |(a, b): (&Column, &Column)| a.id == b.id && same_layout(a, b);
    a.sql_type() == b.sql_type() && a.children().iter().zip(b.children()).all(same_child)
}

const RETYPE: &str = "
    CASE WHEN {lost}
    THEN error({cause} || {value}::VARCHAR || ' does not fit. table_changes_paired gives such values as text, '
               || 'and get_table_changes can leave the column out, or end before the change')
    ELSE TRY_CAST({value} AS {to}) END";

/// A value of a column that was dropped or rebuilt as a value of its namesake. One that would change is an error.
pub fn retype(value: &str, from: &Column, to: &Column) -> String {
    let (from_type, to_type) = (from.sql_type(), to.sql_type());
    if from_type == to_type {
        return value.to_owned();
    }
    let lost =
        differs(value, &from_type, &format!("TRY_CAST(TRY_CAST({value} AS {to_type}) AS {from_type})"), &from_type);
    let cause =
        literal(&format!("the column \"{}\" was replaced, and changed from {from_type} to {to_type}, and ", to.name));
    fill(RETYPE, &[("lost", &lost), ("cause", &cause), ("value", value), ("to", &to_type)])
}
