//! The arguments of the functions on the changes of many tables.

use crate::history::{Options, Touched, touched};
use crate::host::{Call, Parameter, Result};
use crate::lake::{Lake, Object, Range, locate_tables};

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
        let (lake, tables, range) = locate_tables(call, options.strict)?;
        Ok(Self { lake, tables, range, options })
    }

    pub fn touched(&self, call: &Call) -> Result<Vec<Touched>> {
        touched(call, &self.lake, &self.tables, self.range, &self.options)
    }
}
