//! To and from DuckDB's JSON form of a query.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::relation::Context;
use crate::formats::selection::column_names;
use crate::host::{Call, Connection, Error, Result, Value};
use crate::sql::literal;

pub fn text<'a>(node: &'a Json, key: &str) -> &'a str {
    node[key].as_str().unwrap_or_default()
}

pub fn list<'a>(node: &'a Json, key: &str) -> &'a [Json] {
    node[key].as_array().map_or(&[], Vec::as_slice)
}

/// A function's arguments. DuckDB 2.0 wraps each, and calls the list by another name.
pub fn arguments(function: &Json) -> Vec<&Json> {
    let wrapped = list(function, "arguments").iter().map(|argument| &argument["expression"]);
    list(function, "children").iter().chain(wrapped).collect()
}

pub fn texts<'a>(node: &'a Json, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    list(node, key).iter().filter_map(Json::as_str)
}

/// The query's root, or None for what has no JSON form, such as a `PIVOT` that finds its own columns.
pub fn parse(db: &Connection, sql: &str) -> Result<Option<Json>> {
    let serialized = db.value::<String>(&format!("SELECT system.main.json_serialize_sql({}::VARCHAR)", literal(sql)));
    let serialized = serialized.map_err(|error: Error| error.during("following labels needs the json extension"))?;
    let mut parser = serde_json::Deserializer::from_str(&serialized);
    // DuckDB's own limit bounds the depth. A sum of 64 columns is already past serde's.
    parser.disable_recursion_limit();
    let root = Json::deserialize(&mut parser).ok();
    Ok(root.and_then(|mut root| root.pointer_mut("/statements/0/node").map(Json::take)))
}

/// DuckDB's own tree for `template` with some parts replaced, as SQL. A tree built here would suit only one release.
fn rewritten(db: &Connection, template: &str, parts: &[(&str, Json)]) -> Result<String> {
    let mut node = parse(db, template)?.unwrap_or_default();
    for (pointer, part) in parts {
        let Some(place) = node.pointer_mut(pointer) else { bail!("internal error: a query's tree has no {pointer}") };
        *place = part.clone();
    }
    let tree = json!({"error": false, "statements": [{"node": node}]}).to_string();
    db.value(&format!("SELECT system.main.json_deserialize_sql({})", literal(&tree)))
}

/// Where a part of a query goes to be bound alone.
pub const AS_TABLE: &str = "/from_table";
pub const AS_SUBQUERY: &str = "/from_table/subquery/node";

/// The columns that DuckDB binds for a part of a query, if it can be bound apart from the rest.
pub fn bound_names(call: &Call, place: &str, part: Json, context: &Context) -> Result<Option<Vec<String>>> {
    let ctes: Vec<&Json> = context.ctes.iter().map(|(entry, _)| *entry).collect();
    let names: HashSet<_> = ctes.iter().map(|entry| text(entry, "key").to_ascii_lowercase()).collect();
    if names.len() < ctes.len() {
        return Ok(None);
    }
    let sql = rewritten(&call.db, "FROM (SELECT 1)", &[(place, part), ("/cte_map/map", json!(ctes))])?;
    Ok(call.attempt(|db| column_names(db, &sql)).ok())
}

/// The value of a constant expression, or NULL for any other.
pub fn evaluate(call: &Call, expression: &Json, cast: &str) -> Result<Value> {
    let sql = rewritten(&call.db, "SELECT 1", &[("/select_list/0", expression.clone())])?;
    Ok(call.attempt(|db| db.value(&format!("SELECT value{cast} FROM ({sql}) constant(value)"))).unwrap_or(Value::Null))
}

/// Whether any part of an expression, outside its subqueries, passes `test`.
pub fn any(node: &Json, test: &impl Fn(&Json) -> bool) -> bool {
    match node {
        Json::Object(members) => {
            test(node) || members.iter().any(|(key, member)| key != "subquery" && any(member, test))
        }
        Json::Array(items) => items.iter().any(|item| any(item, test)),
        _ => false,
    }
}
