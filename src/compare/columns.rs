//! Matches the two sides' columns by name, and lists how they differ.

use std::collections::HashMap;

use super::forms::{Rules, Shared};
use super::sides::Side;
use crate::formats::check_names;
use crate::formats::labels::{Labels, codebook_of, text_of};
use crate::host::{Arguments, Result};
use crate::sql::types::Type;
use crate::sql::{join, nearest, same_name};

pub struct Columns {
    pub key: Vec<Shared>,
    /// Without the key's.
    pub compared: Vec<Shared>,
    /// Each a `difference`, a `column_name`, an `old_value` and a `new_value`.
    pub differences: Vec<[Option<String>; 4]>,
}

fn places(side: &Side) -> HashMap<String, usize> {
    side.data.columns.iter().enumerate().map(|(at, (name, _))| (name.to_ascii_lowercase(), at)).collect()
}

/// The argument, or else the key that a side has stored.
fn key_names(args: &Arguments, [old, new]: &[Side; 2]) -> Result<Vec<String>> {
    let (was, is) = (&old.stored_key, &new.stored_key);
    let alike = was.len() == is.len() && was.iter().all(|name| is.iter().any(|own| same_name(own, name)));
    match args.optional::<Vec<String>>("key")? {
        Some(key) if check_names(&key).is_err() => bail!("argument key: it names a column twice"),
        Some(key) => Ok(key),
        None if is.is_empty() => Ok(was.clone()),
        None if was.is_empty() || alike => Ok(is.clone()),
        None => {
            bail!("the two sides have different stored keys, ({}) and ({}). Pass key", join(was, ", "), join(is, ", "))
        }
    }
}

impl Columns {
    pub fn of(args: &Arguments, sides: &[Side; 2], rules: &Rules) -> Result<Self> {
        let ([old, new], places) = (sides.each_ref().map(|side| &side.data.columns), sides.each_ref().map(places));
        let place = |nth: usize, name: &str| places[nth].get(&name.to_ascii_lowercase()).copied();
        let shared = |name: &str| {
            let (was, is) = (place(0, name)?, place(1, name)?);
            Some(Shared { name: new[is].0.clone(), places: [was, is], types: [old[was].1.clone(), new[is].1.clone()] })
        };
        let (key, only): (_, Option<Vec<String>>) = (key_names(args, sides)?, args.optional("columns")?);
        let left_out: Vec<String> = args.optional("exclude")?.unwrap_or_default();
        for (argument, names) in
            [("key", &key[..]), ("columns", only.as_deref().unwrap_or(&[])), ("exclude", &left_out)]
        {
            if let Some(name) = names.iter().find(|name| place(0, name).or(place(1, name)).is_none()) {
                let hint = nearest(name, new.iter().chain(old).map(|(own, _)| own));
                bail!("{argument} names \"{name}\", and neither side has such a column.{hint}");
            }
        }
        let typed: Vec<(&str, Type)> = new.iter().chain(old).map(|(name, of)| (name.as_str(), of.clone())).collect();
        rules.comparison.check(&typed, "neither side has such a column")?;
        if key.is_empty() && rules.comparison.has_tolerance() {
            bail!("a tolerance needs a key, to say which rows to hold against each other. Pass key := ['column']");
        }
        let is_among = |names: &[String], name: &str| names.iter().any(|own| same_name(own, name));
        let is_wanted =
            |name: &str| only.as_ref().is_none_or(|only| is_among(only, name)) && !is_among(&left_out, name);

        if !new.iter().chain(old).any(|(name, _)| is_wanted(name)) {
            bail!("columns and exclude leave no column to compare");
        }
        let mut columns = Self { key: Vec::new(), compared: Vec::new(), differences: Vec::new() };
        for name in &key {
            let Some(part) = shared(name) else {
                bail!("only one side has the key's column \"{name}\". Pass another key, or rename it in a query")
            };
            columns.key.push(part);
        }
        for (name, of) in old.iter().filter(|(name, _)| is_wanted(name) && place(1, name).is_none()) {
            columns.note("column_removed", Some(name), [Some(&of.to_string()), None]);
        }
        let (attributes, labels) =
            (args.flag("attributes", true)?, sides[0].labels.as_ref().zip(sides[1].labels.as_ref()));
        let by_name = labels.map(|(was, is)| [was, is].map(Labels::by_name));
        if let Some((was, is)) = labels.filter(|_| only.is_none()) {
            columns.note("label", None, [text_of(&was.table), text_of(&is.table)]);
        }
        for (name, of) in new.iter().filter(|(name, _)| is_wanted(name)) {
            let Some(column) = shared(name) else {
                columns.note("column_added", Some(name), [None, Some(&of.to_string())]);
                continue;
            };
            if attributes {
                columns.note("type", Some(name), [Some(&column.types[0].to_string()), Some(&of.to_string())]);
            }
            if let Some(by_name) = &by_name {
                let [was, is] = by_name.each_ref().map(|own| own(name));
                columns.note("label", Some(name), [was, is].map(text_of));
                columns.note(
                    "codebook",
                    Some(name),
                    codebook_of(was).differences(codebook_of(is)).each_ref().map(Option::as_deref),
                );
            }
            columns.compared.extend((!is_among(&key, name)).then_some(column));
        }
        Ok(columns)
    }

    fn note(&mut self, difference: &str, column: Option<&str>, [old, new]: [Option<&str>; 2]) {
        if old != new {
            self.differences.push([Some(difference), column, old, new].map(|text| text.map(str::to_owned)));
        }
    }
}
