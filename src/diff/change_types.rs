//! The kinds of row change.

use crate::host::{Call, Result};

/// Those that a function reports.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ChangeTypes {
    pub insert: bool,
    pub update: bool,
    pub delete: bool,
}

impl ChangeTypes {
    pub const ALL: Self = Self { insert: true, update: true, delete: true };
    pub const UPDATES: Self = Self { insert: false, update: true, delete: false };

    pub fn of(call: &Call, default: Self) -> Result<Self> {
        let Some(names) = call.args.optional::<Vec<String>>("change_types")? else { return Ok(default) };
        let mut types = Self { insert: false, update: false, delete: false };
        for name in names {
            match name.to_lowercase().as_str() {
                "insert" => types.insert = true,
                "update" => types.update = true,
                "delete" => types.delete = true,
                _ => bail!("'{name}' is no change type. change_types takes 'insert', 'update' and 'delete'"),
            }
        }
        Ok(types)
    }

    /// Whether a snapshot with these sides can hold any of the kinds.
    pub fn possible(self, old_rows: bool, new_rows: bool) -> bool {
        (self.insert && new_rows) || (self.delete && old_rows) || (self.update && old_rows && new_rows)
    }
}
