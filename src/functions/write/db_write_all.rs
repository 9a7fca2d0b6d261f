//! `db_write_all(files)`.

use super::request;
use crate::host::{Call, FromValue, Function, Parameter, Result, Value};
use crate::lake::commit::{self, COMMIT, Declaration, Writer};
use crate::lake::{DUCKLAKE_NAME, Location, default_lake, locate_parts};
use crate::sql::nearest;
use crate::write::batch::{self, Batch, File, Files};

pub const FUNCTION: Function = Function {
    name: "db_write_all",
    positional: &[Parameter::any("files")],
    named: &[request::OPTIONS, &[Parameter::any("keys")], request::CHANGES, COMMIT, DUCKLAKE_NAME],
    description: "db_write for each file of a glob or a list, to a table named after it, all in one snapshot. One bad \
                  file changes nothing: the error names every bad file, and a dry run lists them beside the others' counts.",
    example: "COPY subjects TO 'dm.csv'; CALL db_write_all('*.csv', mode := 'sync', keys := {dm: ['subject_id']})",
    plan: |call| commit::plan(call, &WRITER),
};

pub static WRITER: Declaration = Declaration { function: &FUNCTION, columns: batch::COLUMNS, open };

/// The options that may be a struct by table. Those marked are structs themselves.
const BY_TABLE: [(&str, bool); 8] = [
    ("keys", false),
    ("exclude", false),
    ("max_deleted", false),
    ("partition_by", false),
    ("sort_by", false),
    ("bucket_by", true),
    ("col_types", true),
    ("file_options", true),
];

/// An option's value for each table that it names, in lower case.
struct ByTable {
    option: &'static str,
    values: Vec<(String, Value)>,
}

fn open(call: &Call) -> Result<Box<dyn Writer>> {
    let patterns: Vec<String> = call.args.required("files")?;
    if patterns.is_empty() {
        bail!("argument files: the list is empty");
    }
    let (files, by_table) = (Files::find(&call.db, &patterns)?, by_table(call)?);
    let is_shared = |option| by_table.iter().all(|own| own.option != option);
    let locate = |table: &str| locate_parts(call, request::in_schema(call, vec![table.to_owned()])?);
    let first = files.usable.first().map(|file| locate(&file.table)).transpose()?;
    // Inside `with_transaction` the schema may be new.
    if let Some(first) = first.as_ref().filter(|at| at.lake.schema_named(&at.schema).is_none() && !call.is_nested) {
        bail!("the lake \"{}\" has no schema \"{}\". Make it with CREATE SCHEMA", first.lake.name, first.schema);
    }
    let lake = first.map_or_else(|| default_lake(call), |first| Ok(first.lake))?;
    let locate = |table: &str| Location::in_lake(call, &lake, &request::in_schema(call, vec![table.to_owned()])?);
    // A transfer may lack some of a study's tables, but a name that means nothing is a slip.
    for ByTable { option, values } in &by_table {
        for (table, _) in values.iter().filter(|(table, _)| !files.tables.contains(table)) {
            if !files.tables.is_empty() && locate(table)?.live()?.is_none() {
                let hint = nearest(table, &files.tables);
                bail!("argument {option}: \"{table}\" is the name of no file and of no table.{hint}");
            }
        }
    }
    let is_text = |file: &File| file.format.habits().is_text;
    let spares_others = is_shared("file_options") && files.usable.iter().any(is_text);
    let mut requests = Vec::new();
    for file in &files.usable {
        let mut own = call.clone();
        for ByTable { option, values } in &by_table {
            own.args.0.remove(option);
            if let Some((_, value)) = values.iter().find(|(table, value)| *table == file.table && *value != Value::Null)
            {
                own.args.0.insert(if *option == "keys" { "key" } else { option }, value.clone());
            }
        }
        if spares_others && !is_text(file) {
            own.args.0.remove("file_options");
        }
        let mut request = request::read_for(&own, file.path.clone(), locate(&file.table)?)
            .map_err(|error| if by_table.is_empty() { error } else { error.during(&file.path) })?;
        (request.col_types.shared, request.exclude.shared) = (is_shared("col_types"), is_shared("exclude"));
        requests.push((own, request));
    }
    Ok(Box::new(Batch::new(lake, files, requests)))
}

fn by_table(call: &Call) -> Result<Vec<ByTable>> {
    let holds_struct = |value: &Value| match value {
        Value::List(items) => matches!(items.first(), Some(Value::Pairs(_))),
        other => matches!(other, Value::Pairs(_)),
    };
    let mut all = Vec::new();
    for (option, is_struct) in BY_TABLE {
        let pairs = match call.args.optional(option)? {
            Some(Value::Pairs(pairs)) if !is_struct || pairs.iter().any(|(_, value)| holds_struct(value)) => pairs,
            Some(other) if option == "keys" => {
                bail!("argument keys: expected a struct by table such as {{dm: ['USUBJID']}}, not {}", other.kind())
            }
            _ => continue,
        };
        let mut values = Vec::new();
        for (table, value) in pairs {
            let table = String::from_value(&table).map_err(|error| error.during(format!("argument {option}")))?;
            if values.iter().any(|(own, _)| *own == table.to_lowercase()) {
                bail!("argument {option}: \"{table}\" is given twice");
            }
            values.push((table.to_lowercase(), value));
        }
        all.push(ByTable { option, values });
    }
    Ok(all)
}
