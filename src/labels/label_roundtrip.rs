//! `label_roundtrip(table_or_view)`.

use std::collections::HashSet;
use std::io::Cursor;

use super::export::Target;
use super::file::{self, ENCODING, Format};
use super::source::Source;
use super::stat::encode::{Column, Limit, Table, Writer};
use super::stat::{Dataset, Kind, Options, Package};
use super::{Labels, parquet, text_of};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::DUCKLAKE_NAME;

pub const FUNCTION: Function = Function {
    name: "label_roundtrip",
    positional: &[Parameter::text("table_or_view")],
    named: &[&[Parameter::text("path"), Parameter::text("format").defaulting_to("'parquet'")], ENCODING, DUCKLAKE_NAME],
    description: "Compares a table's labels with those in the file at path. With no path, encodes them in format and \
                  decodes them again. Changes nothing.",
    example: "FROM label_roundtrip('subjects', format := 'xpt')",
    plan: |_| {
        Ok(Plan::new(
            columns(&["column_name VARCHAR", "lake_label VARCHAR", "file_label VARCHAR", "status VARCHAR"]),
            run,
        ))
    },
};

fn run(call: &Call) -> Result<Rows> {
    call.begin()?;
    let source = Source::table(call, &call.args.required::<String>("table_or_view")?)?;
    let (lake, named) = (source.labels(call)?, call.args.optional::<String>("format")?);
    let (file, format) = if let Some(path) = call.args.optional::<String>("path")? {
        let format = Format::of(&call.db, &path)?;
        if let Some(named) = named.filter(|named| Format::named(named) != Some(format)) {
            bail!("{path} is a .{} file, and format says '{named}'. Leave format out", format.name());
        }
        (file::labels(&call.db, &path, file::options(&call.args)?, false)?, format)
    } else {
        let target = Target::named(named.as_deref().unwrap_or("parquet"))?;
        let decoded = match target {
            Target::Parquet => parquet::round_trip(&source, &lake)?,
            Target::Statistical(package, writer) => round_trip(package, writer, &lake)?,
        };
        (decoded, target.format())
    };
    let writer = if let Format::Statistical(package) = format { package.writer() } else { None };
    Ok(Rows::values(compare(&lake, &file, writer)))
}

/// Writes a file of no rows in memory, and reads it. Columns go by number, since only their labels are on trial.
fn round_trip(package: Package, writer: &Writer, lake: &Labels) -> Result<Labels> {
    let fitted = |label, limit| writer.fit(text_of(label).unwrap_or_default(), limit).to_owned();
    let mut decoded = Labels::default();
    for part in lake.columns.chunks(writer.max_columns) {
        let columns = part.iter().enumerate().map(|(index, (_, label))| Column {
            name: format!("c{index}"),
            label: fitted(label, writer.label_limit),
            kind: Kind::Double,
            width: 1,
        });
        let label = fitted(&lake.table, writer.table_label_limit);
        let mut bytes = writer.head(&Table { name: String::new(), label, columns: columns.collect(), rows: 0 })?;
        bytes.extend(writer.tail(bytes.len() as u64));
        let dataset = Dataset::open(package, &|| Ok(Box::new(Cursor::new(bytes.clone()))), Options::default())?;
        let read = file::dataset_labels(&dataset, package);
        decoded.table = read.table;
        decoded.columns.extend(part.iter().zip(read.columns).map(|((name, _), (_, label))| (name.clone(), label)));
    }
    Ok(decoded)
}

fn compare(lake: &Labels, file: &Labels, writer: Option<&Writer>) -> Vec<Vec<Value>> {
    let row = |name: Option<&str>, lake: Option<&str>, file: Option<&str>| {
        let limit = |writer: &Writer| if name.is_some() { writer.label_limit } else { writer.table_label_limit };
        let status = status(lake, file, writer.map(|writer| (writer, limit(writer))));
        vec![name.into(), lake.into(), file.into(), status.into()]
    };
    let (in_file, mut rows) = (file.by_name(), Vec::new());
    if lake.table.is_some() || file.table.is_some() {
        rows.push(row(None, text_of(&lake.table), text_of(&file.table)));
    }
    for (name, label) in &lake.columns {
        rows.push(row(
            Some(name),
            text_of(label),
            in_file.get(&name.to_ascii_lowercase()).map(|label| &label.text[..]),
        ));
    }
    let in_lake: HashSet<String> = lake.columns.iter().map(|(name, _)| name.to_ascii_lowercase()).collect();
    let only_in_file = file.labelled().filter(|(name, _)| !in_lake.contains(&name.to_ascii_lowercase()));
    rows.extend(only_in_file.map(|(name, label)| row(Some(name), None, Some(label))));
    rows
}

/// A shorter label was truncated only if it reaches the format's limit. Otherwise someone reworded it.
fn status(lake: Option<&str>, file: Option<&str>, limit: Option<(&Writer, Limit)>) -> &'static str {
    let cut = |lake: &str, file: &str| {
        lake.starts_with(file) && limit.is_some_and(|(writer, limit)| file.len() >= writer.fit(lake, limit).len())
    };
    match (lake, file) {
        (None, None) => "unlabelled",
        (None, Some(_)) => "extra",
        (Some(_), None) => "missing",
        (Some(lake), Some(file)) if lake == file => "same",
        (Some(lake), Some(file)) if cut(lake, file) => "truncated",
        _ => "changed",
    }
}
