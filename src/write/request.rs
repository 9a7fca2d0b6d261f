//! What a load is asked to do.

use super::columns::{ColumnNames, ColumnTypes};
use super::deletions::MaxDeleted;
use super::layout::LayoutOptions;
use crate::host::{FromValue, Result, Value};
use crate::lake::Location;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Overwrite,
    Append,
    Upsert,
    Sync,
}

impl Mode {
    /// As a commit message begins.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Overwrite => "Overwrite",
            Self::Append => "Append to",
            Self::Upsert => "Upsert into",
            Self::Sync => "Sync",
        }
    }
}

impl FromValue for Mode {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(match String::from_value(value)?.to_ascii_lowercase().as_str() {
            "overwrite" => Self::Overwrite,
            "append" => Self::Append,
            "upsert" => Self::Upsert,
            "sync" => Self::Sync,
            other => bail!("'{other}' is not a mode. The modes are 'overwrite', 'append', 'upsert' and 'sync'"),
        })
    }
}

pub struct Request {
    pub data: String,
    pub location: Location,
    pub mode: Mode,
    pub key: Option<Vec<String>>,
    pub col_types: ColumnTypes,
    pub layout: LayoutOptions,
    pub labels: bool,
    pub evolve: bool,
    pub max_deleted: Option<MaxDeleted>,
    /// The columns that alone make no update.
    pub exclude: ColumnNames,
}
