//! Changes a table's codebook.

use std::collections::{HashMap, HashSet};

use super::fields;
use crate::host::{Call, FromValue, Result, Value};
use crate::input::refuse_unseen;
use crate::lake::codebooks::LiveCodebook;
use crate::lake::commit::Outcome;
use crate::lake::{Location, ObjectKind};
use crate::sql::types::{Type, describe};
use crate::sql::{Fragment, ident, join, nearest, same_name};

/// Far more columns than any table has. It stops a wrong query from being read whole.
const MAX_ENTRIES: usize = 100_000;

/// A column's name, and a struct of its fields or NULL.
pub type Entry = (Value, Value);

/// From a query that has `column_name` and some of the fields, as `data_dictionary` and `file_labels` do.
pub fn of_query(call: &Call, query: &Fragment) -> Result<Vec<Entry>> {
    refuse_unseen(call, query)?;
    let query = crate::adopt::query(call, query)?;
    let columns = describe(&call.db, &query.to_string())?;
    let has = |name: &&str| columns.iter().any(|(own, _)| same_name(own, name));
    let given: Vec<&str> = fields::names().into_iter().filter(has).collect();
    if !has(&"column_name") || given.is_empty() {
        bail!("the query must have the column column_name, and some of {}", fields::names().join(", "));
    }
    let value = |name: &&str| match (*name, ident(name)) {
        ("value_labels", map) => {
            format!("list_transform(map_entries({map}::MAP(VARCHAR, VARCHAR)), lambda own: [own.key, own.value])")
        }
        ("missing_values" | "missing_range", list) => format!("{list}::VARCHAR[]"),
        ("length", length) => format!("{length}::BIGINT"),
        (_, text) => format!("{text}::VARCHAR"),
    };
    let values = join(given.iter().map(value), ", ");
    let rows = call.db.query(&format!(
        "SELECT column_name::VARCHAR, {values} FROM {query} WHERE column_name NOTNULL LIMIT {}",
        MAX_ENTRIES + 1
    ))?;
    if rows.len() > MAX_ENTRIES {
        bail!("the query has more rows than the limit of {MAX_ENTRIES}. It should have one for each column");
    }
    let field = |(name, value): (&&str, &Value)| {
        let pairs =
            Vec::<Vec<Value>>::from_value(value).ok().filter(|_| *name == "value_labels" && *value != Value::Null);
        let pairs =
            pairs.map(|pairs| Value::Pairs(pairs.iter().map(|pair| (pair[0].clone(), pair[1].clone())).collect()));
        (Value::from(*name), pairs.unwrap_or_else(|| value.clone()))
    };
    Ok(rows
        .iter()
        .map(|row| (row.0[0].clone(), Value::Pairs(given.iter().zip(&row.0[1..]).map(field).collect())))
        .collect())
}

/// Applies them in the open transaction. The outcome has each column's name, and the fields that changed, before and after.
pub fn write(call: &Call, location: &Location, entries: &[Entry]) -> Result<Outcome> {
    let table = location.live_existing(call)?;
    let shown = table.display_name();
    if table.kind == ObjectKind::View {
        bail!("{shown} is a view, which has the codebook of the columns that it selects. Set that of their table");
    }
    let (columns, stored) = (table.columns(call)?, LiveCodebook::of(call, &location.lake, &table.schema, &table.name)?);
    let by_name: HashMap<_, _> = columns.iter().map(|column| (column.name.to_ascii_lowercase(), column)).collect();
    let (mut all, mut seen, mut rows) = (stored.columns.clone(), HashSet::new(), Vec::new());
    for (name, given) in entries {
        let name = String::from_value(name)?;
        let Some(column) = by_name.get(&name.to_ascii_lowercase()) else {
            bail!("{shown} has no column \"{name}\".{}", nearest(&name, columns.iter().map(|column| &column.name)))
        };
        if !seen.insert(&column.name) {
            bail!("the column \"{}\" is given more than once. Give each column one entry", column.name);
        }
        let was = all.remove(&column.name).unwrap_or_default();
        let (mut is, given) = match given {
            Value::Null => (Default::default(), &[][..]),
            Value::Pairs(pairs) => (was.clone(), &pairs[..]),
            other => bail!("column \"{name}\": expected a struct such as {{format: 'DATE9.'}}, not {}", other.kind()),
        };
        for (field, value) in given {
            let field = String::from_value(field)?;
            fields::set(&mut is, &field, value, &Type::parse(&column.sql_type)?)
                .map_err(|error| error.during(format!("column \"{name}\", {field}")))?;
        }
        let is = is.sorted();
        let [old, new] = was.differences(&is);
        rows.push(vec![column.name.as_str().into(), old.into(), new.into()]);
        all.extend((!is.is_empty()).then(|| (column.name.clone(), is)));
    }
    let changed = all != stored.columns;
    if changed {
        stored.write(call, &table.schema, &table.name, all)?;
    }
    Ok(Outcome {
        rows,
        changed,
        message: format!("Set the codebook of {shown}"),
        targets: vec![location.target()],
        ..Outcome::default()
    })
}
