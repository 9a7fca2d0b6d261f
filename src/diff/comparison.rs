//! When two values are the same.

use crate::sql::Column;

#[derive(Debug, Clone, Copy, Default)]
pub struct Comparison {
    /// Whether a floating-point value that goes between NULL and NaN has not changed.
    pub nan_is_null: bool,
}

impl Comparison {
    /// A condition under which an update's two values count as equal though they differ. None if there is none.
    pub fn excuses(self, old: &str, was: &Column, new: &str, is: &Column) -> Option<String> {
        both_blank(old, &was.sql_type(), new, &is.sql_type()).filter(|_| self.nan_is_null)
    }
}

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
