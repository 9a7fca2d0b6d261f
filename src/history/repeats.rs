//! Finds the commits that made a key repeat, even a row at a time.

use std::sync::Arc;

use super::History;
use crate::diff::{Batch, ChangeTypes, Side, describe_key};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sql::{fill, join};

const TALLY: &str = "CREATE OR REPLACE TEMP TABLE lakeledger_keys (step BIGINT, key VARCHAR COLLATE \"binary\", rows BIGINT, is_state BOOLEAN)";

/// A key's rows as of a step are those at the end, less what later steps added. One that no step in the range made
/// repeat is reported at the end.
const REPEATS: &str = "
    WITH steps AS (
        SELECT key, step, coalesce(sum(rows) FILTER (NOT is_state), 0) AS added, coalesce(sum(rows) FILTER (is_state), 0) AS kept
        FROM temp.lakeledger_keys GROUP BY key, step
    ), counted AS (
        SELECT *, added + sum(kept - added) OVER (PARTITION BY key ORDER BY step DESC) AS rows FROM steps
    )
    SELECT step, count(*), min(key) FROM (
        FROM counted WHERE rows > 1
        QUALIFY added > 0 OR step = min(step) OVER (PARTITION BY key) AND NOT bool_or(added > 0) OVER (PARTITION BY key)
    ) GROUP BY step ORDER BY step ASC";

pub struct Repeat {
    pub snapshot: SnapshotId,
    pub keys: i64,
    /// One of them, as in `id = 7`.
    pub example: String,
}

impl History {
    pub(super) fn repeated_keys(self: &Arc<Self>) -> Result<Vec<Repeat>> {
        let db = &self.lake.db;
        db.execute(TALLY)?;
        let mut changes = self.changes_in(self.all_steps()?, ChangeTypes::ALL)?;
        while let Some((batch, _)) = changes.next_batch()? {
            self.tally(&batch, Side::Old, "-1, false")?;
            self.tally(&batch, Side::New, "1, false")?;
        }
        if let Some((state, _)) = self.era_at(self.range.end).map(|_| self.state(self.range.end)).transpose()?.flatten()
        {
            self.tally(&state, Side::New, "1, true")?;
        }
        let read =
            |row: &crate::host::Row| Ok(Repeat { snapshot: row.get(0)?, keys: row.get(1)?, example: row.get(2)? });
        db.query(REPEATS)?.iter().map(read).collect()
    }

    /// Rows with no key at all are no repeat: rowids pair them.
    fn tally(&self, batch: &Batch, side: Side, marks: &str) -> Result<()> {
        let stored = |field| batch.position(field).filter(|&at| batch.slots[at].is_stored(side));
        let Some(key) = self.fields.key.iter().map(stored).collect::<Option<Vec<_>>>() else { return Ok(()) };
        let values: [(&str, &str); 4] = [
            ("key", &describe_key(key.iter().map(|&at| (&*batch.slots[at].field.column.name, format!("v{at}"))))),
            ("marks", marks),
            ("rows", &batch.side(side, "keys", &key, &self.fields, false)?.to_string()),
            ("any", &join(key.iter().map(|at| format!("v{at} IS NOT NULL")), " OR ")),
        ];
        let insert = "INSERT INTO temp.lakeledger_keys SELECT step, {key}, {marks} FROM ({rows}) WHERE {any}";
        self.lake.db.execute(&fill(insert, &values)).map(drop)
    }
}
