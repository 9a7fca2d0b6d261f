//! Deletes the rows that the table still has, in an ordinary commit.

use super::follow::STRETCHES;
use super::found::Subject;
use crate::diff::comparable;
use crate::history::History;
use crate::host::{Call, Result};
use crate::lake::Lake;
use crate::lake::commit::{Outcome, Target, Writer};
use crate::sql::{ident, join, same_name};

pub struct FromTable(pub Subject);

impl Subject {
    /// The table itself, unless it was dropped.
    pub(super) fn current(&self) -> impl Iterator<Item = (&History, &History)> {
        self.ids
            .iter()
            .filter(|(stored, _)| stored.table.span.end.is_none())
            .map(|(stored, typed)| (&**stored, &**typed))
    }

    pub(super) fn targets(&self) -> Vec<Target> {
        self.current()
            .map(|(own, _)| Target { schema: own.table.schema.clone(), name: own.table.name.clone() })
            .collect()
    }
}

impl Writer for FromTable {
    fn lake(&self) -> &Lake {
        &self.0.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let (subject, lake, mut changed) = (&self.0, &self.0.lake, false);
        subject.find()?;
        for (stored, typed) in subject.current() {
            let (table, rows) = (&stored.table, stored.store()?.live.whole(lake.head)?);
            let batch = typed.batch_of(table.id, lake.head, rows.clone())?;
            let rows = Subject::identified(typed, table.id, lake.head, rows)?;
            let rows = format!(
                "FROM ({rows}) images SEMI JOIN {STRETCHES} own ON images.id = own.id AND until > {}",
                lake.head
            );
            let expected =
                call.db.execute_as_written(&format!("CREATE OR REPLACE TEMP TABLE lakeledger_doomed AS {rows}"))?;
            // Rowids can repeat, and a column can hide them.
            let mut same =
                Vec::from_iter(typed.fields.key.iter().filter_map(|field| batch.position(field)).map(|at| {
                    let (column, sql_type) = (&batch.slots[at].new, batch.slots[at].new.sql_type());
                    let [own, other] = [format!("target.{}", ident(&column.name)), format!("doomed.v{at}")];
                    format!("{} IS NOT DISTINCT FROM {}", comparable(&own, &sql_type), comparable(&other, &sql_type))
                }));
            let has_rowids = !stored.columns_at(lake.head)?.iter().any(|column| same_name(&column.name, "rowid"));
            same.extend(has_rowids.then(|| "target.rowid = doomed.rid".to_owned()));
            if same.is_empty() {
                bail!(
                    "{} has a column called rowid, which hides the real one. Pass key := ['column']",
                    table.display_name()
                );
            }
            let delete = format!(
                "DELETE FROM {} target USING temp.lakeledger_doomed doomed WHERE {}",
                lake.sql_name(table),
                join(same, " AND ")
            );
            let deleted = if expected == 0 { 0 } else { call.db.execute(&delete)? };
            if deleted != expected {
                bail!(
                    "DuckLake found {deleted} rows of {} where {expected} were to go, so none went. Its rowids repeat or its \
                     statistics are wrong: give a key, or first overwrite the table from itself",
                    table.display_name()
                );
            }
            changed |= deleted > 0;
        }
        let message = format!("Erase rows from {}", subject.table.display_name());
        Ok(Outcome { changed, message, targets: subject.targets(), ..Outcome::default() })
    }
}
