//! What a user's text names as a source of rows and labels: a query, a table or a view.

use super::lineage;
use crate::adopt;
use crate::formats::labels::Labels;
use crate::formats::selection::Selection;
use crate::host::{Call, Result};
use crate::input::{as_query, in_catalog, refuse_invisible};
use crate::lake::{Version, locate, locate_parts};
use crate::sql::{dotted, literal, parse_name};

pub fn table_or_query(call: &Call, text: &str) -> Result<Selection> {
    let Some(query) = as_query(text) else { return table(call, text) };
    refuse_invisible(call, text)?;
    Selection::new(&call.db, adopt::query(call, &query?)?.text().to_owned())
}

/// A name means what it would in SQL, in a lake or not. Failing that, it means what it does to any other function.
pub fn table(call: &Call, name: &str) -> Result<Selection> {
    let parts = parse_name(name)?;
    refuse_invisible(call, name)?;
    adopt::names(call)?;
    let as_written = || Selection::new(&call.db, format!("FROM {}", dotted(&parts)));
    let is_known = in_catalog(call, &parts);
    if is_known && call.args.optional::<String>("ducklake_name")?.is_none() {
        return as_written();
    }
    match locate_parts(call, parts.clone()).and_then(|location| location.live_existing(call)) {
        Ok(object) => Selection::new(&call.db, format!("FROM {}", object.sql_name())),
        // `with_transaction` gives every call a `ducklake_name`, which must not hide another database.
        Err(_) if is_known && call.is_nested => as_written(),
        Err(error) => Err(error),
    }
}

pub fn table_at(call: &Call, name: &str, version: &Version) -> Result<Selection> {
    if as_query(name).is_some() {
        bail!("version needs a table's name. In a query, read the table with table_at('name', version)");
    }
    let (location, version) = (
        locate(call, name)?,
        match version {
            Version::Id(id) => id.to_string(),
            Version::Time(text) | Version::Tag(text) => literal(text),
        },
    );
    Selection::new(&call.db, format!("FROM table_at({}, {version})", literal(&location.sql_name())))
}

/// A table as of the argument `version`, or without one a table or a query.
pub fn of_version(call: &Call, text: &str) -> Result<Selection> {
    call.args.optional("version")?.map_or_else(|| table_or_query(call, text), |version| table_at(call, text, &version))
}

pub fn labels(call: &Call, source: &Selection) -> Result<Labels> {
    let names: Vec<String> = source.columns.iter().map(|(name, _)| name.clone()).collect();
    lineage::trace(call, &source.query, &names, false)
}
