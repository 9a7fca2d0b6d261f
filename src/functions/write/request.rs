//! The arguments of `db_write`, `create_table` and `replace_table`.

use crate::formats::check_names;
use crate::host::{Call, FromValue, Parameter, Result, Value};
use crate::lake::locate_parts;
use crate::sql::types::Type;
use crate::sql::{parse_name, same_name};
use crate::write::{ColumnTypes, LayoutOptions, Mode, Request};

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

pub fn read(call: &Call) -> Result<Request> {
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
    Ok(Request {
        data: args.required("data")?,
        location: locate_parts(call, table_name(call)?)?,
        mode,
        key,
        col_types: col_types(call).map_err(|error| error.during("argument col_types"))?,
        layout,
        labels: args.flag("labels", true)?,
    })
}

fn table_name(call: &Call) -> Result<Vec<String>> {
    let mut parts = parse_name(&call.args.required::<String>("table")?)?;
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
    Ok(ColumnTypes(types))
}
