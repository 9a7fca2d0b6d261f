//! How many rows and cells each step changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{History, Step};
use crate::diff::{ChangeTypes, Need};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sql::fill;

/// Each row counts once at position -1, and an update once more for each changed cell.
const COUNTS: &str = "
    SELECT step, kind, position, count(*) AS number
    FROM (SELECT step, kind, unnest(CASE kind WHEN 'update' THEN list_append(changed, -1) ELSE [-1] END) AS position FROM ({pairs}))
    GROUP BY 1, 2, 3 ORDER BY 3 ASC";

#[derive(Default)]
pub struct Counts {
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
    pub columns: Vec<(String, i64)>,
}

pub fn count(history: &Arc<History>, steps: Vec<Step>) -> Result<BTreeMap<SnapshotId, Counts>> {
    let mut all = BTreeMap::<SnapshotId, Counts>::new();
    for batch in history.changes_in(steps, ChangeTypes::ALL)?.needing(Need::UpdatedCells) {
        let pairs = batch?.pairs;
        for row in history.lake.db.query_files(&fill(COUNTS, &[("pairs", &pairs.rows().to_string())]))? {
            let (counts, number) = (all.entry(row.named("step")?).or_default(), row.named("number")?);
            match (usize::try_from(row.named::<i64>("position")?), row.named::<String>("kind")?.as_str()) {
                (Ok(position), _) => {
                    // A dropped column and a renamed one can end with one name, which a map holds once.
                    let name = &pairs.batch.slots[position].field.column.name;
                    match counts.columns.iter_mut().find(|(known, _)| known == name) {
                        Some((_, cells)) => *cells += number,
                        None => counts.columns.push((name.clone(), number)),
                    }
                }
                (_, "insert") => counts.inserted = number,
                (_, "update") => counts.updated = number,
                _ => counts.deleted = number,
            }
        }
    }
    Ok(all)
}
