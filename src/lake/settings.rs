//! The settings that `LOAD` registers.

use crate::host::{Call, Result, Setting};

pub const AUTHOR: Setting = Setting {
    name: "lakeledger_author",
    description: "The author of lakeledger's commits and amendments when a call names none",
    switch: None,
};

pub const COMMIT_INSIDE_TRANSACTION: Setting = Setting {
    name: "lakeledger_commit_inside_transaction",
    description: "Let lakeledger's writers commit on their own connection while the caller has a transaction open",
    switch: Some(false),
};

pub const READ_FILES: Setting = Setting {
    name: "lakeledger_read_files",
    description: "Read history from the files that the catalog lists. When false, use DuckLake's slower scans",
    switch: Some(true),
};

pub const ALL: &[&Setting] = &[&AUTHOR, &COMMIT_INSIDE_TRANSACTION, &READ_FILES];

/// The author that the argument `name` gave, or else that of the setting.
pub fn author(call: &Call, name: &str, given: Option<String>) -> Result<Option<String>> {
    let setting = call.caller.setting::<Option<String>>(AUTHOR.name)?.filter(|author| !author.trim().is_empty());
    Ok(named(name, given)?.or(setting))
}

/// Refuses a blank author in the argument `name`, which would count as set and name nobody.
pub fn named(name: &str, given: Option<String>) -> Result<Option<String>> {
    if given.as_ref().is_some_and(|author| author.trim().is_empty()) {
        bail!("argument {name} is empty. Give a name, or leave it out");
    }
    Ok(given)
}
