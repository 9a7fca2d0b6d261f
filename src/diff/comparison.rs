//! When two values are the same.

use super::tolerance::{Amount, Tolerance};
use crate::host::{Arguments, Parameter, Result};
use crate::sql::types::Type;
use crate::sql::{join, nearest, same_name};

pub const TOLERANCES: &[Parameter] =
    &[Parameter::any("tolerance"), Parameter::any("relative_tolerance"), Parameter::flag("blank_is_null", false)];

#[derive(Debug, Clone, Default)]
pub struct Comparison {
    /// Whether a floating-point value that goes between NULL and NaN has not changed.
    pub nan_is_null: bool,
    /// Likewise for text that goes between NULL and `''`.
    pub blank_is_null: bool,
    pub absolute: Tolerance,
    pub relative: Tolerance,
}

impl Comparison {
    /// From [`TOLERANCES`].
    pub fn of(args: &Arguments) -> Result<Self> {
        let relative: Tolerance = args.optional("relative_tolerance")?.unwrap_or_default();
        if relative.amounts().any(|amount| matches!(amount, Amount::Micros(_))) {
            bail!("relative_tolerance is a share of a number. Give an INTERVAL in tolerance");
        }
        let absolute = args.optional("tolerance")?.unwrap_or_default();
        Ok(Self { nan_is_null: false, blank_is_null: args.flag("blank_is_null", false)?, absolute, relative })
    }

    /// Each with its argument's name.
    pub fn tolerances(&self) -> [(&'static str, &Tolerance); 2] {
        [("tolerance", &self.absolute), ("relative_tolerance", &self.relative)]
    }

    pub fn has_tolerance(&self) -> bool {
        self.absolute.amounts().chain(self.relative.amounts()).any(|amount| !amount.is_zero())
    }

    /// Fails if a tolerance names a column that is not among these, or that it suits under none of its types.
    pub fn check(&self, columns: &[(&str, Type)], lacking: &str) -> Result<()> {
        for (argument, tolerance) in self.tolerances() {
            for (name, amount) in &tolerance.by_column {
                let mut types = columns.iter().filter(|(own, _)| same_name(own, name)).map(|(_, of)| of);
                match types.clone().next() {
                    None => {
                        let hint = nearest(name, columns.iter().map(|(own, _)| own));
                        bail!("{argument} names \"{name}\", and {lacking}.{hint}")
                    }
                    Some(of) if !types.any(|of| amount.suits(of)) => bail!(
                        "{argument} does not suit \"{name}\", which is {of}. A number takes a number, and a time takes \
                         an INTERVAL in tolerance"
                    ),
                    Some(_) => {}
                }
            }
        }
        Ok(())
    }

    /// The same, without the tolerances that name another column than these or do not suit theirs.
    pub fn for_columns(mut self, columns: &[(&str, Type)]) -> Self {
        for tolerance in [&mut self.absolute, &mut self.relative] {
            let applies = |(name, amount): &(String, Amount)| {
                columns.iter().any(|(own, of)| same_name(own, name) && amount.suits(of))
            };
            tolerance.by_column.retain(applies);
        }
        self
    }

    /// A condition, never NULL, under which a column's two values count as equal though they differ, if there is one.
    pub fn excuses(&self, column: &str, old: &str, was: &Type, new: &str, is: &Type) -> Option<String> {
        let near = [(&self.absolute, false), (&self.relative, true)]
            .map(|(tolerance, is_relative)| tolerance.of(column)?.covers(is_relative, old, was, new, is));
        let nan = both_blank(old, &was.to_string(), new, &is.to_string()).filter(|_| self.nan_is_null);
        let blank = (self.blank_is_null && (was.is("VARCHAR") || is.is("VARCHAR")))
            .then(|| format!("(coalesce(strlen({old}::VARCHAR), 0) + coalesce(strlen({new}::VARCHAR), 0) = 0)"));
        let any = join(near.into_iter().chain([nan, blank]).flatten(), " OR ");
        (!any.is_empty()).then(|| format!("coalesce({any}, false)"))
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

/// Bytes that are equal for two lists of values, each with its type, only when all of them are the same.
pub fn fingerprint(values: impl IntoIterator<Item = (String, String)>) -> String {
    let part = |(value, sql_type): (String, String)| format!("{}, 'ASC NULLS LAST'", comparable(&value, &sql_type));
    // Without the text, a short key would be a BIGINT.
    format!("create_sort_key({}, '', 'ASC NULLS LAST')", join(values.into_iter().map(part), ", "))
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
