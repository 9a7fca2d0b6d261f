//! Reads a column as its codebook says: missing codes as NULL, and labelled codes as their text.

use crate::formats::without_point_zero;
use crate::host::Value;
use crate::sql::codebook::Codebook;
use crate::sql::types::{Family, Type};
use crate::sql::{self, join, literal};

/// A CASE tries its branches in turn, so more labels than this are joined.
const MOST_BRANCHES: usize = 100;

/// `x` in the type in which it is held against a code, and that type. None if no code can stand for a value of it.
fn comparable(x: &str, of: &Type) -> Option<(String, &'static str)> {
    Some(match of.family() {
        Family::Text => (format!("({x}::VARCHAR COLLATE \"binary\")"), "VARCHAR"),
        Family::Integer => (format!("TRY_CAST({x} AS HUGEINT)"), "HUGEINT"),
        Family::Float if of.is("FLOAT") => (x.to_owned(), "FLOAT"),
        Family::Float => (x.to_owned(), "DOUBLE"),
        Family::Decimal => (format!("{x}::VARCHAR::DOUBLE"), "DOUBLE"),
        _ if of.is("BOOLEAN") => (format!("{x}::HUGEINT"), "HUGEINT"),
        _ => return None,
    })
}

/// The column's expression, and whether that is text in place of codes.
pub fn decoded(x: &str, of: &Type, codebook: &Codebook, with_labels: bool) -> (String, bool) {
    let Some((value, sql_type)) = comparable(x, of) else { return (x.to_owned(), false) };
    let is_possible = |code: &String| match sql_type {
        "VARCHAR" => true,
        "HUGEINT" => code.parse::<i128>().is_ok(),
        _ => code.parse::<f64>().is_ok(),
    };
    let typed = |code: &String| format!("TRY_CAST({} AS {sql_type})", literal(code));
    let codes = join(codebook.missing_values.iter().filter(|code| is_possible(code)).map(typed), ", ");
    let range = codebook.missing_range.as_ref().filter(|_| sql_type != "VARCHAR").map(|ends| {
        let end_type = if sql_type == "FLOAT" { sql_type } else { "DOUBLE" };
        let [low, high] = ends.each_ref().map(|end| format!("TRY_CAST({} AS {end_type})", literal(end)));
        format!("{value} BETWEEN {low} AND {high}")
    });
    let is_missing =
        join((!codes.is_empty()).then(|| format!("{value} IN ({codes})")).into_iter().chain(range), " OR ");
    // Of '01' and '1', which were once text, the last holds, as in a file.
    let labels =
        Vec::from_iter(codebook.value_labels.iter().rev().filter(|(code, _)| with_labels && is_possible(code)));
    let text = if of.family() == Family::Float {
        without_point_zero(&format!("{x}::VARCHAR"))
    } else {
        format!("{x}::VARCHAR")
    };
    let shown = match labels.len() {
        0 => x.to_owned(),
        1..=MOST_BRANCHES => {
            let branches = labels.iter().map(|(code, label)| format!(" WHEN {} THEN {}", typed(code), literal(label)));
            format!("CASE {value}{} ELSE {text} END", join(branches, ""))
        }
        _ => {
            let rows = labels.iter().map(|(code, label)| vec![Value::from(code.as_str()), label.as_str().into()]);
            let rows = sql::rows(&["code VARCHAR", "label VARCHAR"], &rows.collect::<Vec<_>>());
            format!(
                "coalesce((SELECT arg_max(label, code) FROM {rows} WHERE TRY_CAST(code AS {sql_type}) = {value}), {text})"
            )
        }
    };
    (
        if is_missing.is_empty() { shown } else { format!("CASE WHEN {is_missing} THEN NULL ELSE {shown} END") },
        !labels.is_empty(),
    )
}
