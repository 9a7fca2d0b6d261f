//! `export_labelled(table_or_query, path)`.

use std::collections::HashSet;

use crate::codebook::export::{self, Item};
use crate::formats::{Format, labelled};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::input::as_query;
use crate::lake::{DUCKLAKE_NAME, Lake, Location, ObjectKind, locate, locate_all};

pub const FUNCTION: Function = Function {
    name: "export_labelled",
    positional: &[Parameter::any("table_or_query"), Parameter::text("path")],
    named: &[
        &[Parameter::text("format"), Parameter::flag("overwrite", false)],
        DUCKLAKE_NAME,
        &[Parameter::any("version")],
    ],
    description: "Writes rows with their labels and codebook to a Parquet, SAS transport, SPSS, Stata or Dataset-JSON file, or \
                  a list of tables or '*' to a folder. A value that the format cannot hold is refused, never cut.",
    example: "CALL export_labelled('subjects', 'subjects.parquet')",
    plan,
};

const COLUMNS: &[&str] =
    &["path VARCHAR", "format VARCHAR", "rows_written BIGINT", "labels_written BIGINT", "notes VARCHAR[]"];

fn plan(call: &Call) -> Result<Plan> {
    let (data, path): (Value, String) = (call.args.required("table_or_query")?, call.args.required("path")?);
    let one = match data {
        Value::List(_) => None,
        _ => Some(call.args.required::<String>("table_or_query")?)
            .filter(|text| as_query(text).is_some() || !text.trim_end().ends_with('*')),
    };
    let named = match (call.args.optional::<String>("format")?, &one) {
        (Some(named), _) => named,
        (None, Some(_)) => labelled::extension(&path).to_owned(),
        (None, None) => bail!("several tables go to a folder, a file each. Give format, as in format := 'xpt'"),
    };
    let format = labelled::writable(&named)?;
    if labelled::by_extension(&path).is_some_and(|own| own != format && one.is_some()) {
        bail!("{path} would be misnamed for the format {}. Change one to match the other", format.name());
    }
    Ok(Plan::new(columns(COLUMNS), move |call| {
        call.begin()?;
        call.read_as_caller()?;
        let items = match one {
            Some(text) => vec![single(call, &text, path)?],
            None => several(call, &path, format, &named)?,
        };
        let written = export::write(call, format, &items, call.args.flag("overwrite", false)?)?;
        let row = |(item, written): (Item, crate::formats::Written)| {
            let labels = item.labels.labelled().count() as i64;
            vec![item.path.into(), format.name().into(), written.rows.into(), labels.into(), written.notes.into()]
        };
        Ok(Rows::values(items.into_iter().zip(written).map(row).collect()))
    }))
}

fn single(call: &Call, text: &str, path: String) -> Result<Item> {
    let is_query = as_query(text).is_some();
    if call.args.optional::<Value>("version")?.is_none() {
        return Item::current(call, text, (!is_query).then(|| locate(call, text).ok()).flatten(), path);
    }
    if is_query {
        bail!("version needs a table's name. In a query, read the table with table_at('name', version)");
    }
    let location = locate(call, text)?;
    let at = location.lake.version_argument(&call.args, "version")?;
    Item::version(call, &location.lake, &location.table_at(call, at)?, at, path)
}

fn several(call: &Call, folder: &str, format: &'static dyn Format, named: &str) -> Result<Vec<Item>> {
    let mut call = call.clone();
    call.args.0.insert("tables", call.args.required("table_or_query")?);
    let version = |lake: &Lake| lake.version_argument(&call.args, "version");
    let (lake, objects) = locate_all(&call, version, |location: &Location, at| location.table_at(&call, at))?;
    let (at, ending, mut items, mut taken) =
        (version(&lake)?, labelled::ending(format, named), Vec::new(), HashSet::new());
    for table in objects.iter().filter(|object| object.kind == ObjectKind::Table) {
        if table.name.contains(['/', '\\', ':']) || !taken.insert(table.name.to_lowercase()) {
            bail!(
                "{} has a name that no file can have here, or the name of another. Export it by itself",
                table.display_name()
            );
        }
        let path = format!("{}/{}.{ending}", folder.trim_end_matches('/'), table.name);
        items.push(
            Item::version(&call, &lake, table, at, path)
                .map_err(|error| error.during(format!("table {}", table.display_name())))?,
        );
    }
    if items.is_empty() {
        bail!("no table of those names existed at snapshot {at}");
    }
    Ok(items)
}
