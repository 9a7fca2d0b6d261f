//! The select list: stars, column references, and everything else, which is computed.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::catalog::Catalog;
use super::from::{Scope, Visible};
use super::relation::{Context, Relation, Slot};
use super::tree::{self, list, text, texts};
use crate::formats::labels::Label;
use crate::host::{FromValue, Result, Value};
use crate::sql::{join, literal, same_name};

/// None stands for any number of unknown columns.
type Items = Vec<Option<Slot>>;

struct Names {
    scope: Scope,
    positions: HashMap<String, Option<usize>>,
    /// Aliases given earlier in the list, in lower case.
    aliases: HashMap<String, Option<Label>>,
}

impl Names {
    /// What an expression that makes one column is called, and its label.
    fn slot(&self, expression: &Json) -> Slot {
        match text(expression, "class") {
            "COLUMN_REF" => {
                let parts: Vec<&str> = texts(expression, "column_names").collect();
                let Some((name, qualifier)) = parts.split_last() else { return Slot::default() };
                Slot { name: Some((*name).to_owned()), label: self.label(qualifier, name) }
            }
            // A position counts both columns of a USING pair.
            "POSITIONAL_REFERENCE" if self.scope.open_items.is_empty() => {
                let at = expression["index"].as_u64().and_then(|index| (index as usize).checked_sub(1));
                at.and_then(|at| self.scope.qualified.get(at)).map(|column| column.slot.clone()).unwrap_or_default()
            }
            _ => Slot::default(),
        }
    }

    fn label(&self, qualifier: &[&str], name: &str) -> Option<Label> {
        if !qualifier.is_empty() {
            let mut found =
                self.scope.qualified.iter().filter(|column| column.slot.is(name) && column.is_of(qualifier));
            return found.next().filter(|_| found.next().is_none())?.slot.label.clone();
        }
        let key = name.to_ascii_lowercase();
        match self.positions.get(&key) {
            Some(at) => self.scope.star[(*at)?].as_ref()?.slot.label.clone(),
            // A column, a table's `rowid` and a table's name all come before an alias.
            None if self.scope.star.iter().any(|column| column.as_ref().is_none_or(|column| column.is_of(&[name]))) => {
                None
            }
            None if ["rowid", "snapshot_id", "filename", "file_row_number", "file_index"].contains(&key.as_str()) => {
                None
            }
            None => self.aliases.get(&key)?.clone(),
        }
    }

    fn star(&self, star: &Json) -> Items {
        let owner = text(star, "relation_name");
        let mut columns: Vec<Option<&Visible>> = self.scope.star.iter().map(Option::as_ref).collect();
        if !owner.is_empty() {
            columns = self.scope.qualified.iter().filter(|column| column.is_of(&[owner])).map(Some).collect();
            // With no such item, it is a struct's fields.
            if columns.is_empty() || self.scope.open_items.iter().any(|open| same_name(open, owner)) {
                columns.push(None);
            }
        }
        let keys = || {
            list(star, "qualified_exclude_list").iter().chain(list(star, "rename_list").iter().map(|pair| &pair["key"]))
        };
        // Naming one half of a USING pair moves the other.
        let splits = |column: &&Visible| {
            column.merged && keys().any(|key| !text(key, "table").is_empty() && column.slot.is(text(key, "column")))
        };
        let edited = ["exclude_list", "qualified_exclude_list", "replace_list", "rename_list"]
            .iter()
            .any(|key| !list(star, key).is_empty());
        if columns.iter().flatten().any(splits)
            || (edited && columns.iter().flatten().any(|column| column.slot.name.is_none()))
        {
            return vec![None];
        }
        let (mut items, mut replaced) = (Items::new(), Vec::new());
        for column in columns {
            let Some(column) = column else {
                items.push(None);
                continue;
            };
            let is = |key: &Json| {
                let qualifier = ["catalog", "schema", "table"].map(|part| text(key, part));
                column.slot.is(text(key, "column"))
                    && column.is_of(&qualifier.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>())
            };
            if texts(star, "exclude_list").any(|name| column.slot.is(name))
                || list(star, "qualified_exclude_list").iter().any(is)
            {
                continue;
            }
            let mut slot = column.slot.clone();
            if let Some(pair) = list(star, "replace_list").iter().find(|pair| slot.is(text(pair, "key"))) {
                // DuckDB replaces the first column of that name, and drops any other.
                if replaced.contains(&text(pair, "key")) {
                    continue;
                }
                replaced.push(text(pair, "key"));
                if expands(&pair["value"]) {
                    return vec![None];
                }
                slot.label = self.slot(&pair["value"]).label;
            } else if let Some(pair) = list(star, "rename_list").iter().find(|pair| is(&pair["key"])) {
                slot.name = Some(text(pair, "value").to_owned());
            }
            items.push(Some(slot));
        }
        items
    }
}

/// Whether an expression may make several columns.
fn expands(expression: &Json) -> bool {
    tree::any(expression, &|node| {
        text(node, "class") == "STAR" || matches!(text(node, "function_name"), "unnest" | "unlist")
    })
}

impl Catalog<'_> {
    pub(super) fn select<'a>(
        &mut self,
        node: &'a Json,
        context: &Context<'a>,
        outer: &Context,
        width: Option<usize>,
    ) -> Result<Relation> {
        // Binding a CSV file means sniffing it again, only to learn of columns that have no labels.
        if width.is_some() && self.is_unlabelled_function(&node["from_table"])? {
            return Ok(Relation::unknown());
        }
        let scope = self.scope(&node["from_table"], context)?;
        let mut names = Names { positions: scope.positions(), scope, aliases: HashMap::new() };
        let mut items = Items::new();
        for expression in list(node, "select_list") {
            let alias = text(expression, "alias");
            if expands(expression) {
                items.extend(self.expand(&names, expression)?);
                continue;
            }
            let mut slot = names.slot(expression);
            if !alias.is_empty() {
                slot.name = Some(alias.to_owned());
                names
                    .aliases
                    .entry(alias.to_ascii_lowercase())
                    .and_modify(|label| *label = None)
                    .or_insert(slot.label.clone());
            }
            items.push(Some(slot));
        }
        let table = names.scope.table.filter(|_| reads_all(node));
        let first: Vec<Slot> = items.iter().map_while(Clone::clone).collect();
        if first.len() == items.len() {
            return Ok(Relation { slots: first, open: false, table });
        }
        // With the real width, what follows the unknown columns can be counted from the end.
        let real =
            if width.is_some() { None } else { tree::bound_names(self.call, tree::AS_SUBQUERY, node.clone(), outer)? };
        let last: Vec<Slot> = items.iter().rev().map_while(Clone::clone).collect();
        let between =
            width.or(real.as_ref().map(Vec::len)).and_then(|width| width.checked_sub(first.len() + last.len()));
        let Some(between) = between else { return Ok(Relation { slots: first, open: true, table }) };
        let slots = first.into_iter().chain(vec![Slot::default(); between]).chain(last.into_iter().rev()).collect();
        Ok(Relation { slots, open: false, table }.renamed(real.iter().flatten().map(String::as_str)))
    }

    /// `*`, `COLUMNS(...)` or `* LIKE ...`. Any other expression over them is computed.
    fn expand(&self, names: &Names, expression: &Json) -> Result<Items> {
        let (star, test, pattern) = match (text(expression, "class"), &tree::arguments(expression)[..]) {
            ("STAR", _) => (expression, "regexp_matches", &expression["expr"]),
            ("FUNCTION", &[star, pattern]) if text(star, "class") == "STAR" && star["columns"] != true => {
                match text(expression, "function_name") {
                    test @ ("~~" | "!~~" | "~~*" | "!~~*" | "~~~" | "regexp_full_match") => (star, test, pattern),
                    _ => return Ok(vec![None]),
                }
            }
            _ => return Ok(vec![None]),
        };
        let mut items = names.star(star);
        if !pattern.is_null() {
            let Some(slots) =
                items.into_iter().map(|slot| slot.filter(|slot| slot.name.is_some())).collect::<Option<Vec<_>>>()
            else {
                return Ok(vec![None]);
            };
            let kept: Vec<bool> = match tree::evaluate(self.call, pattern, "")? {
                Value::Text(pattern) if list(star, "rename_list").is_empty() => {
                    let all = join(slots.iter().filter_map(|slot| slot.name.as_deref()).map(literal), ", ");
                    self.call.db.value(&format!(
                        "SELECT list_transform([{all}], lambda name: \"{test}\"(name, {}))",
                        literal(&pattern)
                    ))?
                }
                ref listed @ Value::List(_) if let Ok(listed) = Vec::<String>::from_value(listed) => {
                    slots.iter().map(|slot| listed.iter().any(|name| slot.is(name))).collect()
                }
                _ => return Ok(vec![None]),
            };
            items = slots.into_iter().zip(kept).filter(|(_, kept)| *kept).map(|(slot, _)| Some(slot)).collect();
        }
        // An alias may be a pattern that makes a name for each.
        if !text(expression, "alias").is_empty() {
            items.iter_mut().flatten().for_each(|slot| slot.name = None);
        }
        Ok(items)
    }
}

/// Whether the query is a bare `FROM x`, at most sorted.
fn reads_all(node: &Json) -> bool {
    let plain = |star: &Json| {
        let edits = ["exclude_list", "qualified_exclude_list", "replace_list", "rename_list"];
        text(star, "class") == "STAR" && star["expr"].is_null() && edits.iter().all(|key| list(star, key).is_empty())
    };
    matches!(list(node, "select_list"), [star] if plain(star))
        && ["where_clause", "having", "qualify", "sample"].iter().all(|key| node[key].is_null())
        && node["from_table"]["sample"].is_null()
        && text(node, "aggregate_handling") == "STANDARD_HANDLING"
        && list(node, "group_expressions").is_empty()
        && list(node, "modifiers").iter().all(|modifier| text(modifier, "type") == "ORDER_MODIFIER")
}
