//! The columns that a call reports, compares, matches by and filters on.

use std::collections::HashSet;

use super::Options;
use super::eras::Thread;
use crate::host::{Connection, Result, ResultColumn};
use crate::lake::{Column, Missing, convert, retype};
use crate::sql::{Fragment, ident, join, nearest, same_name, unique_name};

/// A column as results show it: under its last name and type in the range.
#[derive(Debug, Clone)]
pub struct Field {
    pub thread: Thread,
    pub column: Column,
    /// The era that `column` is from.
    pub era: usize,
    /// Whether it exists at the end of the range.
    pub live: bool,
    pub label: Option<String>,
    /// For a nested column, each time that it was replaced, oldest first. Its fields have new ids after each.
    pub rebuilds: Vec<Rebuild>,
}

/// A column as it left the era `from`, and as its namesake began.
#[derive(Debug, Clone)]
pub struct Rebuild {
    pub from: usize,
    pub left: Column,
    pub began: Column,
}

impl Field {
    /// A value of `column`, which is this field's definition at some time in `era`, in the type that results give it.
    pub fn carry<'a>(&'a self, mut value: String, mut column: &'a Column, era: usize) -> String {
        if (era, column.id) != (self.era, self.column.id) && self.rebuilds.is_empty() {
            return retype(&value, column, &self.column);
        }
        // A conversion repeats its argument, so a lambda names it, or a chain of them would grow exponentially.
        const CARRIED: &str = "__carried";
        let apply = |value: String, conversion: String| match conversion == CARRIED {
            true => value,
            false => format!("list_transform([{value}], lambda {CARRIED}: {conversion})[1]"),
        };
        let first = (era, column.id);
        for Rebuild { left, began, .. } in self.rebuilds.iter().skip_while(|past| (past.from, past.left.id) != first) {
            value = apply(value, convert(CARRIED, column, left, Missing::Null));
            value = apply(value, retype(CARRIED, left, began));
            column = began;
        }
        convert(&value, column, &self.column, Missing::Null)
    }
}

pub struct RowFilter {
    pub predicate: Fragment,
    /// The fields that it may name, and the name of each.
    pub fields: Vec<(String, Field)>,
}

pub struct Fields {
    /// Those that `columns` chose, or all.
    pub compared: Vec<Field>,
    /// Those of `compared` that a whole row shows.
    pub shown: Vec<Field>,
    pub key: Vec<Field>,
    pub filter: Option<RowFilter>,
    pub nan_is_null: bool,
}

impl Fields {
    /// `all` has the live fields first. `stored_key` serves when the options give no key.
    pub fn choose(
        db: &Connection,
        table: &str,
        all: &[Field],
        stored_key: Vec<Field>,
        options: &Options,
    ) -> Result<Self> {
        let live: Vec<Field> = all.iter().filter(|field| field.live).cloned().collect();
        let chosen = options.columns.as_ref().map(|names| pick(all, names, table, "columns")).transpose()?;
        let key = options.key.as_ref().map_or(Ok(stored_key), |names| pick(&live, names, table, "key"))?;
        let filter = options.row_filter.as_ref().map(|predicate| RowFilter::new(db, predicate, &live)).transpose()?;
        // A name that a dropped column left to a renamed one means both, and a whole row shows the later one.
        let names =
            |field: &&Field| chosen.iter().flatten().any(|named| same_name(&named.column.name, &field.column.name));
        let compared = all.iter().filter(|field| chosen.is_none() || names(field)).cloned().collect();
        Ok(Self { compared, shown: chosen.unwrap_or(live), key, filter, nan_is_null: options.nan_is_null })
    }

    /// Those that the key or the row filter reads.
    pub fn matched_or_filtered(&self) -> impl Iterator<Item = &Field> {
        self.filter.iter().flat_map(|filter| &filter.fields).map(|(_, field)| field).chain(&self.key)
    }
}

fn pick(fields: &[Field], names: &[String], table: &str, argument: &str) -> Result<Vec<Field>> {
    let mut picked: Vec<Field> = Vec::new();
    for name in names {
        let Some(field) = fields.iter().find(|field| same_name(&field.column.name, name)) else {
            let hint = nearest(name, fields.iter().map(|field| &field.column.name));
            bail!("{argument} names \"{name}\", and {table} has no such column.{hint}")
        };
        if picked.iter().any(|earlier| earlier.thread == field.thread) {
            bail!("{argument} names \"{name}\" twice");
        }
        picked.push(field.clone());
    }
    Ok(picked)
}

impl RowFilter {
    /// Binds the predicate against an empty row, so that a mistake shows even when the range has no changes.
    fn new(db: &Connection, predicate: &Fragment, live: &[Field]) -> Result<Self> {
        let named = with_fields(vec![ResultColumn::new("rowid", "BIGINT")], live);
        let row =
            join(named.iter().map(|column| format!("NULL::{} AS {}", column.sql_type, ident(&column.name))), ", ");
        db.prepare(&format!("SELECT 1 FROM (SELECT {row}) WHERE {predicate}"))
            .map_err(|error| error.during("row_filter"))?;
        let tokens = predicate.tokens();
        if tokens.iter().any(|token| token.is("columns") || token.is("#")) {
            bail!("row_filter must name its columns. COLUMNS(...) and positions are not supported");
        }
        let mentioned: HashSet<String> =
            tokens.iter().filter_map(|token| Some(token.name()?.to_ascii_lowercase())).collect();
        let fields = named.into_iter().skip(1).map(|column| column.name).zip(live.iter().cloned());
        let fields = fields.filter(|(name, _)| mentioned.contains(&name.to_ascii_lowercase())).collect();
        Ok(Self { predicate: predicate.clone(), fields })
    }
}

/// `result` and then the fields. One whose name is taken gets a suffix that no other field has.
pub fn with_fields(mut result: Vec<ResultColumn>, fields: &[Field]) -> Vec<ResultColumn> {
    let fixed: HashSet<String> = result.iter().map(|column| column.name.to_ascii_lowercase()).collect();
    let mut taken: HashSet<String> = fields.iter().map(|field| field.column.name.to_ascii_lowercase()).collect();
    for Field { column, .. } in fields {
        let mut name = column.name.clone();
        if fixed.contains(&name.to_ascii_lowercase()) {
            name = unique_name(&name, |name| {
                [&fixed, &taken].iter().any(|names| names.contains(&name.to_ascii_lowercase()))
            });
            taken.insert(name.to_ascii_lowercase());
        }
        result.push(ResultColumn::new(name, column.sql_type()));
    }
    result
}
