//! The columns that a call reports, compares, matches by and filters on.

use std::collections::HashSet;

use super::comparison::Comparison;
use super::filter::Parsed;
use crate::host::{Connection, Error, Result, ResultColumn};
use crate::sql::types::Type;
use crate::sql::{Column, Fragment, ident, join, nearest, same_name, unique_name};

/// One column through time, whatever its names and ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread(pub usize);

/// What a call asked for.
pub struct Choice<'a> {
    pub columns: Option<&'a [String]>,
    pub exclude: &'a [String],
    /// None takes the stored key.
    pub key: Option<&'a [String]>,
    pub row_filter: Option<&'a Fragment>,
    pub comparison: Comparison,
}

/// A column as results show it: under its last name and type in the range.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub thread: Thread,
    pub column: Column,
    /// Whether it exists at the end of the range.
    pub live: bool,
    pub label: Option<String>,
}

pub struct RowFilter {
    pub predicate: Fragment,
    /// The fields that it may name, and the name of each.
    pub fields: Vec<(String, Field)>,
    /// Whether it only compares columns with constants, and so fails on no row.
    pub cannot_fail: bool,
}

pub struct Fields {
    /// Those that `columns` chose, or all, less those of `exclude`.
    pub compared: Vec<Field>,
    /// Those of `compared` that a whole row shows.
    pub shown: Vec<Field>,
    pub key: Vec<Field>,
    pub filter: Option<RowFilter>,
    pub comparison: Comparison,
    /// Whether the call asked to pass over some edits, so that an update with no changed cell is no change.
    pub overlooks: bool,
}

impl Fields {
    /// `all` has the live fields first. `stored_key` serves when the choice has no key.
    pub fn choose(
        db: &Connection,
        table: &str,
        all: &[Field],
        stored_key: Vec<Field>,
        choice: &Choice,
    ) -> Result<Self> {
        let live: Vec<Field> = all.iter().filter(|field| field.live).cloned().collect();
        let chosen = choice.columns.map(|names| pick(all, names, table, "columns")).transpose()?;
        let key = choice.key.map_or(Ok(stored_key), |names| pick(&live, names, table, "key"))?;
        let filter = |predicate| RowFilter::new(db, predicate, &live).map_err(|error| explain(error, predicate, all));
        let filter = choice.row_filter.map(filter).transpose()?;
        // A name that a dropped column left to a renamed one means both, and a whole row shows the later one.
        let names =
            |field: &&Field| chosen.iter().flatten().any(|named| same_name(&named.column.name, &field.column.name));
        let mut compared: Vec<Field> = all.iter().filter(|field| chosen.is_none() || names(field)).cloned().collect();
        let mut shown = chosen.unwrap_or(live);
        pick(all, choice.exclude, table, "exclude")?;
        for fields in [&mut compared, &mut shown] {
            fields.retain(|field| !choice.exclude.iter().any(|name| same_name(name, &field.column.name)));
        }
        if shown.is_empty() && !choice.exclude.is_empty() {
            bail!("exclude leaves no column of {table} to compare");
        }
        let comparison = choice.comparison.clone();
        comparison.check(&types_of(all), &format!("{table} has no such column"))?;
        let overlooks = !choice.exclude.is_empty() || comparison.has_tolerance() || comparison.blank_is_null;
        Ok(Self { compared, shown, key, filter, comparison, overlooks })
    }

    /// Those that the key or the row filter reads.
    pub fn matched_or_filtered(&self) -> impl Iterator<Item = &Field> {
        self.filter.iter().flat_map(|filter| &filter.fields).map(|(_, field)| field).chain(&self.key)
    }
}

/// DuckDB says only that it cannot find a column, though the history still has it.
fn explain(error: Error, predicate: &Fragment, all: &[Field]) -> Error {
    let tokens = predicate.tokens();
    let is_gone =
        |name: &&str| all.iter().find(|field| same_name(&field.column.name, name)).is_some_and(|field| !field.live);
    let names: Vec<_> = tokens.iter().filter_map(|token| token.name()).collect();
    match names.iter().map(|name| &**name).find(is_gone) {
        Some(name) => error.during(format_args!(
            "the column \"{name}\" has been dropped. Find the rows' keys with table_at, and filter by those"
        )),
        None => error,
    }
}

pub fn types_of<'a>(fields: impl IntoIterator<Item = &'a Field>) -> Vec<(&'a str, Type)> {
    fields.into_iter().map(|Field { column, .. }| (column.name.as_str(), Type::Plain(column.sql_type()))).collect()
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
    pub fn bind(db: &Connection, predicate: &Fragment, live: &[Field]) -> Result<()> {
        let named = with_fields(vec![ResultColumn::new("rowid", "BIGINT")], live);
        let row =
            join(named.iter().map(|column| format!("NULL::{} AS {}", column.sql_type, ident(&column.name))), ", ");
        let bound = db.prepare(&format!("SELECT 1 FROM (SELECT {row}) WHERE {predicate}"));
        bound.map(drop).map_err(|error| error.during("row_filter"))
    }

    fn new(db: &Connection, predicate: &Fragment, live: &[Field]) -> Result<Self> {
        Self::bind(db, predicate, live)?;
        let named = with_fields(vec![ResultColumn::new("rowid", "BIGINT")], live);
        let tokens = predicate.tokens();
        if tokens.iter().any(|token| token.is("columns") || token.is("#")) {
            bail!("row_filter must name its columns. COLUMNS(...) and positions are not supported");
        }
        let names = named.into_iter().skip(1).map(|column| column.name);
        let mut fields: Vec<(String, Field)> = names.zip(live.iter().cloned()).collect();
        let Some(parsed) = Parsed::of(db, predicate)? else {
            return Ok(Self { predicate: predicate.clone(), fields, cannot_fail: false });
        };
        let mentioned = parsed.names();
        fields.retain(|(name, _)| mentioned.contains(&name.to_ascii_lowercase()));
        let is_text = |name: &str| {
            let own = fields.iter().find(|(own, _)| same_name(own, name));
            let own = own.map(|(_, field)| field.column.any(&|part| part.is("VARCHAR") || part.is("JSON")));
            own.or(same_name(name, "rowid").then_some(false))
        };
        let cannot_fail = parsed.only_compares(&is_text);
        Ok(Self { predicate: predicate.clone(), fields, cannot_fail })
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
