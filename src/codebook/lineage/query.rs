//! Whole queries: their CTEs and set operations.

use std::rc::Rc;

use serde_json::Value as Json;

use super::catalog::Catalog;
use super::relation::{Context, Home, Relation, Slot};
use super::tree::{self, list, text, texts};
use crate::formats::labels::Labels;
use crate::host::Result;

/// Each round of a recursive CTE loses a label or is the last. Nested ones multiply, so all of a call's are counted.
const MAX_ROUNDS: usize = 10_000;

impl Catalog<'_> {
    pub(super) fn query(&mut self, sql: &str, names: &[String], home: Option<&Home>) -> Result<Labels> {
        let mut relation = self.unchecked(sql, names, home)?;
        // DuckDB gives a repeated name a suffix.
        let fits = |(slot, name): (&Slot, &String)| {
            slot.name.as_ref().is_none_or(|own| name.to_ascii_lowercase().starts_with(&own.to_ascii_lowercase()))
        };
        let (known, real) = (relation.slots.len(), names.len());
        // A view may give its columns other names.
        if known > real
            || (known < real && !relation.open)
            || !(home.is_some() || relation.slots.iter().zip(names).all(fits))
        {
            relation = Relation::unknown();
        }
        let labels = relation.slots.into_iter().map(|slot| slot.label).chain(std::iter::repeat(None));
        Ok(Labels { table: relation.table, columns: names.iter().cloned().zip(labels).collect(), ..Labels::default() })
    }

    fn unchecked(&mut self, sql: &str, names: &[String], home: Option<&Home>) -> Result<Relation> {
        let Some(root) = tree::parse(&self.call.db, sql)? else { return Ok(Relation::unknown()) };
        self.node(&root, &Context { home, ctes: Vec::new() }, Some(names.len()))
    }

    /// `width` is the real number of columns, where that is known.
    pub(super) fn node<'a>(&mut self, node: &'a Json, outer: &Context<'a>, width: Option<usize>) -> Result<Relation> {
        let (entries, mut context) = (list(&node["cte_map"], "map"), outer.clone());
        for (index, entry) in entries.iter().enumerate() {
            // A name that a later CTE has is not followed, whichever it means.
            let mut within = context.clone();
            within.ctes.extend(entries[index + 1..].iter().map(|later| (later, Rc::new(Relation::unknown()))));
            let relation = self.cte(entry, &within)?;
            context.ctes.push((entry, Rc::new(relation)));
        }
        match text(node, "type") {
            "SELECT_NODE" => self.select(node, &context, outer, width),
            "SET_OPERATION_NODE" => {
                let width = width.filter(|_| text(node, "setop_type") != "UNION_BY_NAME");
                // DuckDB 1.5 has two sides, and 2.0 a list of them.
                let sides = [&node["left"], &node["right"]].into_iter().filter(|side| !side.is_null());
                let sides = sides.chain(list(node, "children")).map(|side| self.node(side, &context, width));
                let combined = |left, right| combine(text(node, "setop_type"), left, &right);
                Ok(sides.collect::<Result<Vec<_>>>()?.into_iter().reduce(combined).unwrap_or_else(Relation::unknown))
            }
            _ => Ok(Relation::unknown()),
        }
    }

    fn cte<'a>(&mut self, entry: &'a Json, context: &Context<'a>) -> Result<Relation> {
        // The first is DuckDB 2.0's.
        let node = entry["value"].get("query_node").unwrap_or(&entry["value"]["query"]["node"]);
        let aliases = || texts(&entry["value"], "aliases");
        if text(node, "type") != "RECURSIVE_CTE_NODE" {
            return Ok(self.node(node, context, None)?.renamed(aliases()));
        }
        if !list(&node["cte_map"], "map").is_empty() || !list(node, "key_targets").is_empty() {
            return Ok(Relation::unknown());
        }
        let mut relation = self.node(&node["left"], context, None)?.renamed(aliases());
        while self.rounds < MAX_ROUNDS {
            self.rounds += 1;
            let mut within = context.clone();
            within.ctes.push((entry, Rc::new(relation.clone())));
            let next = combine("UNION", relation.clone(), &self.node(&node["right"], &within, None)?);
            if next == relation {
                return Ok(relation);
            }
            relation = next;
        }
        Ok(Relation::unknown())
    }
}

fn combine(operation: &str, mut left: Relation, right: &Relation) -> Relation {
    left.table = None;
    match operation {
        // Every row is one of the left's.
        "EXCEPT" => {}
        "UNION_BY_NAME" => {
            // A column with no known name might match anything.
            let nameless = |side: &Relation| side.open || side.slots.iter().any(|slot| slot.name.is_none());
            let find = |side: &Relation, slot: &Slot| {
                side.slots.iter().position(|other| slot.name.as_ref().is_some_and(|name| other.is(name)))
            };
            let unsure = nameless(&left) && !right.slots.is_empty();
            let added: Vec<_> =
                right.slots.iter().filter(|slot| !unsure && find(&left, slot).is_none()).cloned().collect();
            for slot in &mut left.slots {
                match find(right, slot) {
                    None if !right.open => {}
                    found => slot.agree(found.map(|at| &right.slots[at])),
                }
            }
            left.slots.extend(added);
            left.open |= unsure || right.open;
        }
        _ => left.slots.iter_mut().enumerate().for_each(|(index, slot)| slot.agree(right.slots.get(index))),
    }
    left
}
