//! SQL that carries a column's values from one definition of it to another.

use std::collections::HashMap;

use super::comparison::differs;
use crate::sql::{Column, Shape, fill, ident, join, literal};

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

/// A value with each plain one in it replaced by what `change` gives for it, if anything.
pub fn map_leaves(value: &str, column: &Column, change: &impl Fn(&str, &Column) -> Option<String>) -> String {
    if !column.any(&|part| part.children().is_empty() && change(value, part).is_some()) {
        return value.to_owned();
    }
    let item = format!("__leaf{}", column.id);
    let part =
        |of: &str, name: &str, part| map_leaves(&format!("struct_extract({of}, {})", literal(name)), part, change);
    match &column.shape {
        Shape::Plain(_) => change(value, column).unwrap_or_default(),
        Shape::Struct(fields) => {
            let fields =
                fields.iter().map(|field| format!("{} := {}", ident(&field.name), part(value, &field.name, field)));
            format!("CASE WHEN {value} IS NOT NULL THEN struct_pack({}) END", join(fields, ", "))
        }
        Shape::List(element) => {
            format!("list_transform({value}, lambda {item}: {})", map_leaves(&item, element, change))
        }
        Shape::Map(pair) => {
            let (key, entry) = (part(&item, "key", &pair[0]), part(&item, "value", &pair[1]));
            format!("map_from_entries(list_transform(map_entries({value}), lambda {item}: row({key}, {entry})))")
        }
    }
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

/// A column as it was dropped, and as its namesake began. Its fields have new ids after that.
#[derive(Debug, Clone, PartialEq)]
pub struct Replacement {
    pub left: Column,
    pub began: Column,
}

/// A value of `column` as one of `to`, which `column` became through these replacements.
pub fn carry<'a>(mut value: String, mut column: &'a Column, through: &'a [Replacement], to: &Column) -> String {
    // A conversion repeats its argument, so a lambda names it, or a chain of them would grow exponentially.
    const CARRIED: &str = "__carried";
    let apply = |value: String, conversion: String| match conversion == CARRIED {
        true => value,
        false => format!("list_transform([{value}], lambda {CARRIED}: {conversion})[1]"),
    };
    for Replacement { left, began } in through {
        value = apply(value, convert(CARRIED, column, left, Missing::Null));
        value = apply(value, retype(CARRIED, left, began));
        column = began;
    }
    convert(&value, column, to, Missing::Null)
}
