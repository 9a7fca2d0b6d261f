//! A name for a lake that holds under any attach name, for lakeledger's calls inside a stored view.
//!
//! DuckDB does not tell a function which view is calling it, so `table_changes_paired('t')` in one lake's view would
//! read the `t` of whichever lake the reader is using. An anchor stands in `ducklake_name` and lists, by their UUIDs,
//! the schemas in which the view's author looked names up.

use super::Lake;
use super::attachment::Attachment;
use crate::host::{Call, Result};
use crate::sql::{join, same_name};

const PREFIX: &str = "schemas:";

pub(super) fn is_anchor(text: &str) -> bool {
    text.starts_with(PREFIX)
}

/// The anchor for these schemas of `lake`, in order.
pub(super) fn write(lake: &Lake, schemas: &[String]) -> Result<String> {
    let mut uuids: Vec<&str> = Vec::new();
    for schema in schemas {
        let found = lake.schema_uuids().find(|(_, name)| same_name(name, schema)).map(|(uuid, _)| uuid);
        uuids.extend(found.filter(|uuid| !uuids.contains(uuid)));
    }
    if uuids.is_empty() {
        bail!("no committed schema of \"{}\" is on the search path. USE one of them first", lake.name);
    }
    Ok(format!("{PREFIX}{}", uuids.join(",")))
}

/// The one lake that an anchor means, as a position in `lakes`, and the names of its schemas.
pub(super) fn resolve(call: &Call, lakes: &[Attachment], anchor: &str) -> Result<(usize, Vec<String>)> {
    let mut matches = Vec::new();
    for (index, attachment) in lakes.iter().enumerate() {
        let lake = Lake::open(&call.db, attachment)?;
        let name =
            |wanted: &str| lake.schema_uuids().find(|(uuid, _)| *uuid == wanted).map(|(_, name)| name.to_owned());
        let schemas: Vec<String> = anchor[PREFIX.len()..].split(',').filter_map(name).collect();
        if !schemas.is_empty() {
            matches.push((index, schemas));
        }
    }
    if matches.len() > 1 {
        let names = join(matches.iter().map(|&(index, _)| format!("\"{}\"", lakes[index].name)), " and ");
        bail!(
            "this view could belong to any of {names}, which are one lake or copies of it. Attach only one, or call \
             the function directly"
        );
    }
    let Some(found) = matches.pop() else {
        bail!("this view was made for a lake that is not attached. Make it again with create_view")
    };
    Ok(found)
}
