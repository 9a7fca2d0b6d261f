//! `label_roundtrip(table_or_view)`.

use super::encoding::ENCODING;
use crate::codebook::comparison::compare;
use crate::codebook::source;
use crate::formats::{FileOptions, labelled};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, columns};
use crate::lake::DUCKLAKE_NAME;

pub const FUNCTION: Function = Function {
    name: "label_roundtrip",
    positional: &[Parameter::text("table_or_view")],
    named: &[&[Parameter::text("path"), Parameter::text("format").defaulting_to("'parquet'")], ENCODING, DUCKLAKE_NAME],
    description: "Compares a table's labels and codebook with those in the file at path. With no path, encodes them in format and \
                  decodes them again. Changes nothing.",
    example: "FROM label_roundtrip('subjects', format := 'xpt')",
    plan: |_| {
        Ok(Plan::new(
            columns(&[
                "column_name VARCHAR",
                "lake_label VARCHAR",
                "file_label VARCHAR",
                "status VARCHAR",
                "codebook_status VARCHAR",
                "codebook_lost VARCHAR",
            ]),
            run,
        ))
    },
};

fn run(call: &Call) -> Result<Rows> {
    call.begin()?;
    let table = source::table(call, &call.args.required::<String>("table_or_view")?)?;
    let (lake, named) = (source::labels(call, &table)?, call.args.optional::<String>("format")?);
    let (file, format) = if let Some(path) = call.args.optional::<String>("path")? {
        let format = labelled::by_content(&call.db, &path)?;
        if let Some(named) = named.filter(|named| labelled::named(named) != Some(format)) {
            bail!("{path} is a .{} file, and format says '{named}'. Leave format out", format.name());
        }
        (labelled::labels(&call.db, &path, &FileOptions::from_arguments(&call.args)?, false)?, format)
    } else {
        let format = labelled::writable(named.as_deref().unwrap_or("parquet"))?;
        (format.round_trip(&table, &lake)?, format)
    };
    Ok(Rows::values(compare(&lake, &table.columns, &file, format)))
}
