//! The column `steps`: what each statement of a script did.

use super::script::{Statement, opening};
use crate::host::{FromValue, Value};
use crate::lake::commit::{Declaration, Outcome, Tally, Target};
use crate::lake::display_name;

pub const STEPS: &str = "steps STRUCT(step BIGINT, statement VARCHAR, table_name VARCHAR, rows_changed BIGINT, \
                         rows_inserted BIGINT, rows_updated BIGINT, rows_deleted BIGINT, notes VARCHAR[])[]";

/// What one statement did to one table. A count is None where DuckDB gives none.
#[derive(Default)]
pub struct Step {
    table_name: Option<String>,
    changed: Option<i64>,
    /// Inserted, updated and deleted.
    counts: Option<[i64; 3]>,
    notes: Vec<String>,
}

impl Step {
    /// A statement that begins with `verb`, and that DuckDB says changed this many rows.
    pub fn of_rows(table_name: String, verb: &str, rows: i64) -> Self {
        let counts = match verb {
            "INSERT" | "COPY" | "CREATE" => Some([rows, 0, 0]),
            "UPDATE" => Some([0, rows, 0]),
            "DELETE" | "TRUNCATE" => Some([0, 0, rows]),
            _ => None,
        };
        Self { table_name: Some(table_name), changed: Some(rows), counts, notes: Vec::new() }
    }

    /// One for each table whose rows a writer wrote, or else one with the notes in its result.
    pub fn of_writer(declaration: &Declaration, outcome: &Outcome) -> Vec<Self> {
        let of_tally = |&Tally { ref table_name, inserted, updated, deleted, ref notes }| Self {
            table_name: Some(table_name.clone()),
            changed: Some(inserted + updated + deleted),
            counts: Some([inserted, updated, deleted]),
            notes: notes.clone(),
        };
        if !outcome.tallies.is_empty() {
            return outcome.tallies.iter().map(of_tally).collect();
        }
        let mut columns = declaration.columns.iter().filter(|column| !column.starts_with("snapshot_id "));
        let at = columns.position(|column| *column == "notes VARCHAR[]");
        let notes = outcome.rows.iter().filter_map(|row| Vec::<String>::from_value(row.get(at?)?).ok()).flatten();
        let table_name = match &outcome.targets[..] {
            [Target { schema, name }] => Some(display_name(schema, name)),
            _ => None,
        };
        vec![Self { table_name, notes: notes.collect(), ..Self::default() }]
    }

    pub fn value(self, number: usize, statement: &Statement) -> Value {
        let count = |at: usize| self.counts.map(|counts| counts[at]).into();
        let fields: [(&str, Value); 8] = [
            ("step", (number as i64).into()),
            ("statement", opening(&statement.sql).into()),
            ("table_name", self.table_name.into()),
            ("rows_changed", self.changed.into()),
            ("rows_inserted", count(0)),
            ("rows_updated", count(1)),
            ("rows_deleted", count(2)),
            ("notes", self.notes.into()),
        ];
        Value::Pairs(fields.map(|(name, value)| (name.into(), value)).into())
    }
}
