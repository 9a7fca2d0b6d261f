//! The arguments of the functions on the changes of many tables.

use crate::history::{Options, Touched, touched};
use crate::host::{Call, Parameter, Result};
use crate::lake::{Lake, Object, ObjectKind, Range, locate_in_range};
use crate::sql::{parse_name, same_name};

pub const TABLES: &[Parameter] = &[Parameter::any("tables")];

/// There is no `key`, since each table has its own.
pub const OPTIONS: &[Parameter] = &[
    Parameter::any("columns"),
    Parameter::any("exclude"),
    Parameter::text("row_filter"),
    Parameter::flag("nan_is_null", false),
    Parameter::flag("strict", true),
];

pub struct Tables {
    lake: Lake,
    tables: Vec<Object>,
    range: Range,
    options: Options,
}

impl Tables {
    pub fn of(call: &Call) -> Result<Self> {
        call.begin()?;
        let options = Options::of(call)?;
        let (lake, mut tables, range) = locate_in_range(call, options.strict)?;
        // A pattern passes over views.
        let written = call.args.required::<Vec<String>>("tables")?;
        let named: Vec<String> = written.iter().filter_map(|name| parse_name(name).ok()?.pop()).collect();
        tables.retain(|table| table.kind == ObjectKind::Table || named.iter().any(|name| same_name(name, &table.name)));
        let tables = tables.into_iter().map(Object::into_table).collect::<Result<_>>()?;
        Ok(Self { lake, tables, range, options })
    }

    pub fn touched(&self, call: &Call) -> Result<Vec<Touched>> {
        touched(call, &self.lake, &self.tables, self.range, &self.options)
    }
}
