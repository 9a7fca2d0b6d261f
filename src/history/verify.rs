//! Holds the engine's word against DuckLake's own time travel.
//!
//! A version's digest must be that of the one before, less the rows that the engine says went, plus those that came.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{History, Step};
use crate::diff::{ChangeTypes, Digest, Need, Side, Slot};
use crate::host::{Connection, Result};
use crate::lake::{Column, SnapshotId};

/// Asks DuckLake, on a connection whose transaction has not written to the table.
pub struct Witness<'a> {
    db: &'a Connection,
    /// By query. Each version is the end of one step and the start of the next.
    asked: HashMap<String, Digest>,
}

impl<'a> Witness<'a> {
    pub fn new(db: &'a Connection) -> Self {
        Self { db, asked: HashMap::new() }
    }

    fn digest(
        &mut self,
        history: &History,
        era: usize,
        at: SnapshotId,
        columns: &[&Column],
        rowids: bool,
    ) -> Result<Digest> {
        let rid = rowids.then(|| ("rid".to_owned(), "BIGINT".to_owned()));
        let values = columns.iter().map(|column| (format!("c{}", column.id), column.sql_type()));
        let rows = history.storage(era)?.time_travel(at, columns)?;
        let sql = format!("SELECT {} FROM ({rows})", Digest::aggregates(rid.into_iter().chain(values), "counts"));
        if let Some(digest) = self.asked.get(&sql) {
            return Ok(*digest);
        }
        let digest = Digest::read(&self.db.query(&sql)?[0], 0)?;
        if self.asked.len() > 2 {
            self.asked.clear();
        }
        Ok(*self.asked.entry(sql).or_insert(digest))
    }

    /// The table's values at a version, for [`Digest::of`] to match.
    pub fn table(&mut self, history: &History, at: SnapshotId) -> Result<Digest> {
        let step = history.net_step(None, at)?;
        let (Some(era), slots) = (step.new, history.slots(&step, &step)?) else { return Ok(Digest::default()) };
        self.digest(history, era, step.window.after, &slots.iter().map(|slot| &slot.new).collect::<Vec<_>>(), false)
    }

    /// What a step added less what it removed. None if the version before it has expired.
    fn change(&mut self, history: &History, step: &Step) -> Result<Option<Digest>> {
        let slots = history.slots(step, step)?;
        let mut ends = [Digest::default(); 2];
        for (end, (side, era)) in ends.iter_mut().zip([(Side::Old, step.old), (Side::New, step.new)]) {
            let Some(era) = era else { continue };
            let at = match side {
                Side::Old => history.lake.snapshot_before(step.window.before.next())?,
                Side::New => Some(step.window.after),
            };
            let Some(at) = at else { return Ok(None) };
            let columns = stored(&slots, side).map(|(_, slot)| slot.column(side)).collect::<Vec<_>>();
            *end = self.digest(history, era, history.settle(at)?.id, &columns, true)?;
        }
        Ok(Some(ends[1].less(ends[0])))
    }

    /// The snapshots of those steps whose rows DuckLake does not bear out. The history must have no row filter.
    pub fn mismatches(&mut self, history: &Arc<History>, steps: &[Step]) -> Result<Vec<SnapshotId>> {
        let (claimed, mut found) = (claims(history, steps)?, Vec::new());
        for step in steps {
            let claim = claimed.get(&step.snapshot.id).copied().unwrap_or_default();
            found.extend(self.change(history, step)?.filter(|&seen| seen != claim).map(|_| step.snapshot.id));
        }
        Ok(found)
    }

    /// As [`Self::mismatches`], for every snapshot of the range: also those that the engine says changed nothing.
    pub fn all_mismatches(&mut self, history: &Arc<History>) -> Result<Vec<SnapshotId>> {
        let steps = history.all_steps()?;
        let mut found = self.mismatches(history, &steps)?;
        found.extend(skipped_edits(history, &steps)?);
        let start = history.range.start.unwrap_or(history.lake.oldest);
        let snapshots =
            history.lake.snapshots(history.lake.snapshot_before(start)?.unwrap_or(start), history.range.end)?;
        // DuckLake's own time travel is wrong from a snapshot that bears a later commit's deletes, until that commit.
        let mut borrowed = false;
        for (previous, snapshot) in snapshots.iter().zip(snapshots.iter().skip(1)) {
            let quiet = steps.binary_search_by_key(&snapshot.id, |step| step.snapshot.id).is_err();
            borrowed =
                quiet && (borrowed || history.acts(previous)?.rows.borrowed || history.acts(snapshot)?.rows.borrowed);
            let Some(era) = history.era_at(snapshot.id).filter(|_| quiet && !borrowed) else { continue };
            let columns = history.eras[era].columns_at(snapshot.id)?;
            let columns: Vec<&Column> = columns.iter().map(|(_, column)| column).collect();
            let before = self.digest(history, era, previous.id, &columns, true)?;
            found.extend((before != self.digest(history, era, snapshot.id, &columns, true)?).then_some(snapshot.id));
        }
        found.sort();
        found.dedup();
        Ok(found)
    }
}

/// A column that the step drops is left out: it also goes from the rows that did not change.
fn stored(slots: &[Slot], side: Side) -> impl Iterator<Item = (usize, &Slot)> {
    slots.iter().enumerate().filter(move |(_, slot)| slot.is_stored(side) && slot.is_stored(Side::New))
}

/// What the engine says that each step added, less what it removed.
fn claims(history: &Arc<History>, steps: &[Step]) -> Result<BTreeMap<SnapshotId, Digest>> {
    let mut claimed = BTreeMap::new();
    for batch in history.changes_in(steps.to_vec(), ChangeTypes::ALL)?.despite_repeated_keys() {
        let (pairs, mut sides) = (batch?.pairs, Vec::new());
        for (side, rid, prefix, absent) in [(Side::Old, "old_rid", 'o', "insert"), (Side::New, "rid", 'n', "delete")] {
            let values = stored(&pairs.batch.slots, side);
            let values = values.map(|(at, slot)| (format!("{prefix}{at}"), slot.column(side).sql_type()));
            sides.push(Digest::aggregates(
                [(rid.into(), "BIGINT".into())].into_iter().chain(values),
                &format!("kind <> '{absent}'"),
            ));
        }
        let sql = format!("SELECT step, {} FROM ({}) GROUP BY step", sides.join(", "), pairs.with_moved_rows());
        for row in history.lake.db.query_files(&sql)? {
            claimed.insert(row.get(0)?, Digest::read(&row, 3)?.less(Digest::read(&row, 1)?));
        }
    }
    Ok(claimed)
}

/// The steps in which leaving out the columns that seem unchanged would hide an edit.
pub fn skipped_edits(history: &Arc<History>, steps: &[Step]) -> Result<Vec<SnapshotId>> {
    let mut balance = BTreeMap::<SnapshotId, i64>::new();
    for (need, sign) in [(Need::Rows, 1), (Need::UpdatedCells, -1)] {
        for batch in history.changes_in(steps.to_vec(), ChangeTypes::UPDATES)?.needing(need) {
            let sql = format!(
                "SELECT step, sum(len(changed))::BIGINT FROM ({}) GROUP BY step",
                batch?.pairs.with_moved_rows()
            );
            for row in history.lake.db.query_files(&sql)? {
                *balance.entry(row.get(0)?).or_default() += sign * row.get::<i64>(1)?;
            }
        }
    }
    Ok(balance.into_iter().filter(|(_, cells)| *cells != 0).map(|(step, _)| step).collect())
}
