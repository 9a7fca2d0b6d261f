//! What a row filter reads and whether it can fail, from DuckDB's own parse of it.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::host::{Connection, Memo, Result};
use crate::sql::{Fragment, literal};

/// An extension is never unloaded.
static HAS_JSON: Memo<(), ()> = Memo::new();

pub struct Parsed(Json);

impl Parsed {
    /// None for one that is nested very deep, and without the json extension, which a filter must not cause to load.
    pub fn of(db: &Connection, predicate: &Fragment) -> Result<Option<Self>> {
        let loaded = "SELECT count(*) > 0 FROM duckdb_extensions() WHERE extension_name = 'json' AND loaded";
        // Listing extensions reads their folder, which may be forbidden.
        let listed = || db.sibling().and_then(|aside| aside.value(loaded)).unwrap_or(false);
        if HAS_JSON.get(db, ()).is_none() && !listed() {
            return Ok(None);
        }
        HAS_JSON.keep(db, (), ());
        let query = literal(&format!("SELECT {predicate}"));
        let tree: String = db.value(&format!("SELECT system.main.json_serialize_sql({query}::VARCHAR)"))?;
        let tree = serde_json::from_str::<Json>(&tree).ok();
        Ok(tree.and_then(|mut tree| tree.pointer_mut("/statements/0/node/select_list/0").map(Json::take)).map(Self))
    }

    /// Every part of every column reference, in lower case.
    pub fn names(&self) -> HashSet<String> {
        let (mut names, mut nodes) = (HashSet::new(), vec![&self.0]);
        while let Some(node) = nodes.pop() {
            // `name.lower()` is a call whose schema is a column.
            let parts = items(&node["column_names"]).iter().chain([&node["schema"], &node["catalog"]]);
            let path = node["qualified_name"]["path"].as_array().into_iter().flatten();
            names.extend(parts.chain(path).filter_map(Json::as_str).map(str::to_ascii_lowercase));
            nodes.extend(node.as_object().into_iter().flat_map(|members| members.values()).chain(items(node)));
        }
        names
    }

    /// Whether it only compares columns with constants. `is_text` is None for a name that is no column.
    pub fn only_compares(&self, is_text: &impl Fn(&str) -> Option<bool>) -> bool {
        only_compares(&self.0, is_text)
    }
}

/// The names by which a predicate may mean a column, in lower case.
pub fn names_in(db: &Connection, predicate: &Fragment) -> Result<HashSet<String>> {
    let words = || predicate.tokens().iter().filter_map(|word| Some(word.name()?.to_ascii_lowercase())).collect();
    Ok(Parsed::of(db, predicate)?.map_or_else(words, |parsed| parsed.names()))
}

fn items(node: &Json) -> &[Json] {
    node.as_array().map_or(&[], Vec::as_slice)
}

fn only_compares(node: &Json, is_text: &impl Fn(&str) -> Option<bool>) -> bool {
    let operands = match (node["class"].as_str(), node["type"].as_str()) {
        (Some("CONJUNCTION"), _) | (_, Some("OPERATOR_NOT")) => {
            return items(&node["children"]).iter().all(|child| only_compares(child, is_text));
        }
        (Some("COMPARISON"), _) => vec![&node["left"], &node["right"]],
        (Some("BETWEEN"), _) => vec![&node["input"], &node["lower"], &node["upper"]],
        (_, Some("COMPARE_IN" | "COMPARE_NOT_IN" | "OPERATOR_IS_NULL" | "OPERATOR_IS_NOT_NULL")) => {
            items(&node["children"]).iter().collect()
        }
        _ => return false,
    };
    let Some((column, constants)) = operands.split_first() else { return false };
    let [Json::String(name)] = items(&column["column_names"]) else { return false };
    // Text that is compared with anything else is cast.
    let fits = |constant: &Json, text: bool| match constant["class"].as_str() {
        Some("CONSTANT") => {
            !text || constant["value"]["type"]["id"] == "VARCHAR" || constant["literal"]["kind"] == "STRING"
        }
        Some("CAST") => !text && constant["child"]["class"] == "CONSTANT",
        _ => false,
    };
    is_text(name).is_some_and(|text| constants.iter().all(|constant| fits(constant, text)))
}
