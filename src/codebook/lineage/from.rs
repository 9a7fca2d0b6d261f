//! The `FROM` clause: which columns a query's names can mean.

use std::collections::{HashMap, HashSet};

use serde_json::Value as Json;

use super::catalog::Catalog;
use super::relation::{Context, Relation, Slot};
use super::tree::{self, text, texts};
use crate::formats::labels::{Label, Labels};
use crate::host::Result;
use crate::sql::{same_name, unique_name};

/// A column, with the database, schema and name of the item that it comes from. An aliased item has only a name.
#[derive(Clone)]
pub struct Visible {
    pub owner: [String; 3],
    pub slot: Slot,
    /// Whether `USING` made it of two columns.
    pub merged: bool,
}

impl Visible {
    pub fn is_of(&self, qualifier: &[&str]) -> bool {
        let [database, schema, name] = &self.owner;
        let all = |parts: &[&String]| parts.iter().zip(qualifier).all(|(own, written)| same_name(own, written));
        match qualifier.len() {
            0 => true,
            1 => all(&[name]),
            2 => all(&[schema, name]) || all(&[database, name]),
            3 => all(&[database, schema, name]),
            _ => false,
        }
    }
}

#[derive(Default)]
pub struct Scope {
    /// What `*` gives, in order. None stands for any number of unknown columns.
    pub star: Vec<Option<Visible>>,
    /// Each item's own columns, for qualified names.
    pub qualified: Vec<Visible>,
    /// The names of items that may have more columns than are known.
    pub open_items: Vec<String>,
    pub table: Option<Label>,
}

impl Scope {
    fn of(relation: Relation, owner: [String; 3]) -> Self {
        let (mut taken, mut qualified) = (HashSet::new(), Vec::new());
        for mut slot in relation.slots {
            slot.name = slot.name.map(|name| unique_name(&name, |name| taken.contains(&name.to_ascii_lowercase())));
            taken.extend(slot.name.as_deref().map(str::to_ascii_lowercase));
            qualified.push(Visible { owner: owner.clone(), slot, merged: false });
        }
        let star = qualified.iter().cloned().map(Some).chain(relation.open.then_some(None)).collect();
        Self {
            star,
            qualified,
            open_items: relation.open.then(|| owner[2].clone()).into_iter().collect(),
            table: relation.table,
        }
    }

    /// Positions in `star` by name in lower case. A name that several columns have maps to None.
    pub fn positions(&self) -> HashMap<String, Option<usize>> {
        let mut positions = HashMap::new();
        for (at, column) in self.star.iter().enumerate() {
            if let Some(name) = column.as_ref().and_then(|column| column.slot.name.as_ref()) {
                positions.entry(name.to_ascii_lowercase()).and_modify(|held| *held = None).or_insert(Some(at));
            }
        }
        positions
    }

    fn join(mut self, mut right: Self, join: &Json) -> Self {
        let (kind, natural) = (text(join, "join_type"), text(join, "ref_type") == "NATURAL");
        self.table = None;
        if matches!(kind, "SEMI" | "ANTI") {
            return self;
        }
        let (on_left, on_right) = (self.positions(), right.positions());
        let mut shared: Vec<String> = texts(join, "using_columns").map(str::to_ascii_lowercase).collect();
        if natural {
            shared.extend(on_left.keys().filter(|name| on_right.contains_key(*name)).cloned());
        }
        let unsure = |side: &Self| {
            side.star.iter().any(|column| column.as_ref().is_none_or(|column| column.slot.name.is_none()))
        };
        let mut understood =
            matches!(kind, "INNER" | "LEFT" | "RIGHT" | "FULL") && !(natural && (unsure(&self) || unsure(&right)));
        let mut dropped = HashSet::new();
        for name in shared {
            let (left_at, right_at) = (on_left.get(&name).copied(), on_right.get(&name).copied());
            understood &= left_at != Some(None) && right_at != Some(None);
            dropped.extend(right_at.flatten());
            let other = right_at.flatten().and_then(|at| right.star[at].as_ref()).map(|column| &column.slot);
            let Some(column) = left_at.flatten().and_then(|at| self.star[at].as_mut()) else { continue };
            column.merged = true;
            match kind {
                "RIGHT" => column.slot.label = other.and_then(|other| other.label.clone()),
                "FULL" => column.slot.agree(other),
                _ => {}
            }
        }
        self.star.extend(
            right.star.into_iter().enumerate().filter(|(at, _)| !dropped.contains(at)).map(|(_, column)| column),
        );
        if !understood {
            self.star = vec![None];
        }
        self.qualified.append(&mut right.qualified);
        self.open_items.append(&mut right.open_items);
        self
    }
}

impl Catalog<'_> {
    pub(super) fn scope<'a>(&mut self, item: &'a Json, context: &Context<'a>) -> Result<Scope> {
        let mut owner = [String::new(), String::new(), String::new()];
        let relation = match text(item, "type") {
            "EMPTY" => return Ok(Scope::default()),
            "JOIN" => return Ok(self.scope(&item["left"], context)?.join(self.scope(&item["right"], context)?, item)),
            "SUBQUERY" => {
                owner[2] = "unnamed_subquery".into();
                self.node(&item["subquery"]["node"], context, None)?
            }
            "BASE_TABLE" => {
                let relation;
                (relation, owner) = self.named(item, context)?;
                relation
            }
            "TABLE_FUNCTION" => {
                owner[2] = text(&item["function"], "function_name").into();
                let labels = self.function_labels(&item["function"])?;
                self.bound(item, context, labels)?
            }
            _ => self.bound(item, context, Default::default())?,
        };
        if !text(item, "alias").is_empty() {
            owner = [String::new(), String::new(), text(item, "alias").into()];
        }
        Ok(Scope::of(relation.renamed(texts(item, "column_name_alias")), owner))
    }

    pub(super) fn is_unlabelled_function(&mut self, item: &Json) -> Result<bool> {
        Ok(text(item, "type") == "TABLE_FUNCTION" && self.function_labels(&item["function"])?.columns.is_empty())
    }

    /// A CTE, a table, a view or a file.
    fn named(&mut self, item: &Json, context: &Context) -> Result<(Relation, [String; 3])> {
        let written = ["catalog_name", "schema_name", "table_name"].map(|key| text(item, key).to_owned());
        // Only DuckDB 2 gives the whole path, without which a nested schema is known by its last name.
        let mut parts: Vec<String> = texts(&item["qualified_name"], "path").map(str::to_owned).collect();
        if parts.len() <= written.len() {
            parts = written.iter().filter(|part| !part.is_empty()).cloned().collect();
        }
        let cte = context.ctes.iter().rfind(|(entry, _)| parts.len() == 1 && same_name(text(entry, "key"), &parts[0]));
        if let Some((_, relation)) = cte {
            return Ok((Relation::clone(relation), written));
        }
        if let Some((labels, owner)) = self.object(&parts, &item["at_clause"], context.home)? {
            return Ok((labels.map_or_else(Relation::unknown, |labels| Relation::from(&*labels)), owner));
        }
        let path = parts.join(".");
        let labels = self.replacement_labels(&path)?;
        // DuckDB names a file by its stem.
        let stem = path.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next()).unwrap_or_default();
        Ok((self.bound(item, context, labels)?, [String::new(), String::new(), stem.into()]))
    }

    /// An item whose columns only DuckDB knows, with any `labels` that its files give those names.
    fn bound(&self, item: &Json, context: &Context, labels: Labels) -> Result<Relation> {
        let mut bare = item.clone();
        if let Some(aliases) = bare.get_mut("column_name_alias") {
            *aliases = Json::Array(Vec::new());
        }
        let Some(names) = tree::bound_names(self.call, tree::AS_TABLE, bare, context)? else {
            return Ok(Relation::unknown());
        };
        let by_name = labels.by_name();
        let slot = |name: String| Slot { label: by_name(&name).clone(), name: Some(name) };
        Ok(Relation { slots: names.into_iter().map(slot).collect(), open: false, table: labels.table.clone() })
    }
}
