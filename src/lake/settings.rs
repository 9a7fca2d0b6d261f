//! The settings that `LOAD` registers.

use crate::host::Setting;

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
