//! The result of a write.

use super::patch::Counts;
use super::table::Definition;
use crate::lake::Location;
use crate::lake::commit::{Outcome, Tally};

pub const COLUMNS: &[&str] = &[
    "table_name VARCHAR",
    "snapshot_id BIGINT",
    "rows_inserted BIGINT",
    "rows_updated BIGINT",
    "rows_deleted BIGINT",
    "labels_stored BIGINT",
    "notes VARCHAR[]",
];

#[derive(Default)]
pub struct Report {
    pub counts: Counts,
    pub labels_stored: i64,
    pub notes: Vec<String>,
}

impl Report {
    /// `altered` is whether anything but rows changed.
    pub fn outcome(&self, location: &Location, table: &Definition, altered: bool, message: String) -> Outcome {
        let Counts { inserted, updated, deleted } = self.counts;
        let numbers = [inserted, updated, deleted, self.labels_stored].map(Into::into);
        Outcome {
            rows: vec![[&[table.name.as_str().into()], &numbers[..], &[self.notes.clone().into()]].concat()],
            changed: altered || self.counts != Counts::default(),
            message,
            targets: vec![location.target()],
            tallies: vec![Tally {
                table_name: table.name.clone(),
                inserted,
                updated,
                deleted,
                notes: self.notes.clone(),
            }],
            ..Outcome::default()
        }
    }
}
