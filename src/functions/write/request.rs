//! The arguments of `db_write`, `db_write_all`, `create_table` and `replace_table`.

use crate::formats::check_names;
use crate::host::{Call, FromValue, Parameter, Result, Value};
use crate::lake::{Location, locate_parts};
use crate::sql::types::Type;
use crate::sql::{parse_name, same_name};
use crate::write::{ColumnNames, ColumnTypes, LayoutOptions, Mode, Request};

pub const POSITIONAL: &[Parameter] = &[Parameter::text("data"), Parameter::text("table")];

pub const OPTIONS: &[Parameter] = &[
    Parameter::text("schema"),
    Parameter::text("mode").defaulting_to("'overwrite'"),
    Parameter::any("key"),
    Parameter::any("col_types"),
    Parameter::any("partition_by"),
    Parameter::any("bucket_by"),
    Parameter::any("sort_by"),
    Parameter::flag("labels", true),
    Parameter::any("file_options"),
    Parameter::text("commit_author"),
];

/// For a table that exists.
pub const CHANGES: &[Parameter] =
    &[Parameter::flag("evolve", false), Parameter::any("max_deleted"), Parameter::any("exclude")];

pub fn read(call: &Call) -> Result<Request> {
    let table = parse_name(&call.args.required::<String>("table")?)?;
    read_for(call, call.args.required("data")?, locate_parts(call, in_schema(call, table)?)?)
}

/// The options of a load from `data` to `location`.
pub fn read_for(call: &Call, data: String, location: Location) -> Result<Request> {
    let args = &call.args;
    let (mode, layout) = (args.optional("mode")?.unwrap_or(Mode::Overwrite), LayoutOptions::of(args)?);
    if mode == Mode::Append && layout.any() {
        bail!(
            "partition_by, bucket_by and sort_by do not go with mode 'append', which follows the table's own \
                 layout. Leave them out, or overwrite"
        );
    }
    let key: Option<Vec<String>> = args.optional("key")?;
    if key.as_ref().is_some_and(|key| key.is_empty() || check_names(key).is_err()) {
        bail!("argument key: it must name at least one column, and each only once");
    }
    let exclude = ColumnNames { names: args.optional("exclude")?.unwrap_or_default(), shared: false };
    if !exclude.names.is_empty() && !matches!(mode, Mode::Upsert | Mode::Sync) {
        bail!(
            "exclude names the columns that alone make no update, so it goes only with mode 'upsert' or 'sync'. To leave \
             a column out of the data, write a query with SELECT * EXCLUDE"
        );
    }
    Ok(Request {
        data,
        location,
        evolve: args.flag("evolve", false)?,
        max_deleted: args.optional("max_deleted")?,
        exclude,
        mode,
        key,
        col_types: col_types(call).map_err(|error| error.during("argument col_types"))?,
        layout,
        labels: args.flag("labels", true)?,
    })
}

/// A table's name with the argument `schema` in it.
pub fn in_schema(call: &Call, mut parts: Vec<String>) -> Result<Vec<String>> {
    let Some(schema) = call.args.optional::<String>("schema")? else { return Ok(parts) };
    let schema = match parse_name(&schema).as_deref() {
        Ok([only]) => only.clone(),
        _ => schema,
    };
    match &parts[..] {
        [.., own, _] if same_name(own, &schema) => {}
        [_, own, _] => bail!("the table's name has the schema \"{own}\", and schema names \"{schema}\". Give only one"),
        _ => parts.insert(parts.len() - 1, schema),
    }
    Ok(parts)
}

fn col_types(call: &Call) -> Result<ColumnTypes> {
    let pairs = match call.args.optional("col_types")? {
        None => Vec::new(),
        Some(Value::Pairs(pairs)) => pairs,
        Some(other) => bail!("expected a struct such as {{id: 'BIGINT'}} or a MAP, not {}", other.kind()),
    };
    // Each type takes a query to check, and a wide table has few different ones.
    let mut known = std::collections::HashMap::new();
    let mut types = Vec::new();
    for (name, written) in &pairs {
        let written = String::from_value(written)?;
        if !known.contains_key(&written) {
            known.insert(written.clone(), Type::named(&call.db, &written)?);
        }
        types.push((String::from_value(name)?, known[&written].clone()));
    }
    Ok(ColumnTypes { types, shared: false })
}
