//! Works out one table's leaves again, and holds every other copy of its rows against them.
//!
//! A commit may be both in the archive and in the lake. Rows that were written before an expiry, or copied by a rewrite,
//! are in no commit that the lake still has, so whole versions are held against the sum of the commits up to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::chain::{Key, Leaves, ROWS};
use super::erased::Erased;
use super::row_hash::row_hash;
use super::rows::{Adder, Hashes, Sum, Walk};
use crate::history::{History, Step, skipped_edits};
use crate::host::Result;
use crate::lake::{ObjectId, SnapshotId};
use crate::sources::Window;
use crate::sql::fence;

pub struct Table<'a> {
    /// From the archive, as far as that reaches.
    pub walk: Walk<'a>,
    /// From DuckLake alone, if it still has the table.
    pub live: Option<Walk<'a>>,
    pub adder: &'a Adder,
    pub erased: &'a Erased,
    /// Nothing later needs a leaf.
    pub sealed: SnapshotId,
}

/// What each commit added to a table's sum.
type Sums = BTreeMap<SnapshotId, Sum>;

fn total<'a>(sums: impl IntoIterator<Item = (&'a SnapshotId, &'a Sum)>) -> Sum {
    sums.into_iter().fold(0, |total, (_, sum)| total.wrapping_add(*sum))
}

impl Table<'_> {
    /// Adds its leaves, and returns the snapshots at which a copy of its rows differs, each with what that is.
    ///
    /// `totals` has the last sum of each table before it, and gets this one's.
    pub fn check(
        &self,
        leaves: &mut Leaves,
        totals: &mut BTreeMap<ObjectId, Sum>,
    ) -> Result<Vec<(SnapshotId, &'static str)>> {
        let (history, steps) = (self.walk.history, self.walk.history.steps()?);
        let sums = self.hash(&steps, leaves)?;
        let first = steps.first().filter(|first| first.old.is_none()).map(|first| first.snapshot.id);
        let replaced = first.map(|at| self.walk.replaced(at)).transpose()?.flatten();
        let carried = replaced.and_then(|(other, _)| totals.get(&other.table.id)).copied().unwrap_or(0);
        totals.insert(history.table.id, carried.wrapping_add(total(&sums)));
        let sum_at = |at: SnapshotId| carried.wrapping_add(total(sums.range(..=at)));

        let mut found = Vec::new();
        let records = history.store()?.records(Window::state(history.range.end))?;
        for base in records.iter().filter(|record| record.is_base && Some(record.snapshot) != self.walk.start()) {
            let (at, rows) = (base.snapshot, history.store()?.whole(base.snapshot, base.snapshot)?);
            found.extend(
                (self.sum(&Hashes::of_state(at, rows, history.columns_at(at)?)?.sql)? != sum_at(at))
                    .then_some((at, "the archive's copy of the table")),
            );
        }
        let is_paired = |step: &&Step| {
            records.binary_search_by_key(&step.snapshot.id, |record| record.snapshot).is_ok()
                && step.old_rows
                && step.new_rows
                && step.old == step.new
        };
        let paired: Vec<Step> = steps.iter().filter(is_paired).cloned().collect();
        found.extend(
            skipped_edits(history, &paired)?.into_iter().map(|at| (at, "the archive's list of changed columns")),
        );
        let Some(live) = &self.live else { return Ok(found) };
        let live_steps = live.history.steps()?;
        if !Arc::ptr_eq(live.history, history) {
            let unlike = self.unlike_commits(live, &live_steps, &sums, replaced.is_some())?;
            found.extend(unlike.into_iter().map(|at| (at, "the lake's copy of the commit's rows")));
        }
        for (at, sql) in self.versions(live.history, &live_steps)? {
            found.extend((self.sum(&sql)? != sum_at(at)).then_some((at, "the table")));
        }
        Ok(found)
    }

    fn sum(&self, sql: &str) -> Result<Sum> {
        let mut sums = Sums::new();
        self.adder.sums(&self.walk.history.lake.db, sql, &mut sums).map(|()| total(&sums))
    }

    /// The sums leave out erased rows, as the table does.
    fn hash(&self, steps: &[Step], leaves: &mut Leaves) -> Result<Sums> {
        let (db, id) = (&self.walk.history.lake.db, self.walk.history.table.id);
        let (mut sums, mut gone, mut unseen) =
            (Sums::new(), Sums::new(), BTreeSet::from_iter(self.erased.steps_of(id)));
        let mut take = |steps: &[SnapshotId], rows: Option<String>| -> Result<()> {
            let erased = self.erased.hashes(id, steps);
            if let Some(erased) = &erased {
                self.adder.sums(db, erased, &mut gone)?;
            }
            let sql = format!(
                "FROM ({}) hashes(step, row_hash, net)",
                Vec::from_iter(rows.into_iter().chain(erased)).join(" UNION ALL ")
            );
            if steps[0] > self.sealed {
                return self.adder.sums(db, &sql, &mut sums);
            }
            for (step, (hash, sum)) in self.adder.leaves(db, &sql)? {
                leaves.insert(Key::new(ROWS, step.0, Some(id)), hash);
                sums.insert(step, sum);
            }
            Ok(())
        };
        self.walk.each(self.walk.start(), steps, |hashes| {
            hashes.steps.iter().for_each(|step| _ = unseen.remove(step));
            take(&hashes.steps, Some(hashes.sql))
        })?;
        if !unseen.is_empty() {
            take(&Vec::from_iter(unseen), None)?;
        }
        for (step, gone) in gone {
            let sum = sums.entry(step).or_default();
            *sum = sum.wrapping_sub(gone);
        }
        Ok(sums)
    }

    /// The archived commits of which the lake still has both ends, and other rows.
    fn unlike_commits(&self, live: &Walk, steps: &[Step], sums: &Sums, replaces: bool) -> Result<Vec<SnapshotId>> {
        let (history, lake) = (live.history, &live.history.lake);
        let Some(reach) = lake.coverages()?.get(&history.table.id).map(|coverage| coverage.reach) else {
            return Ok(Vec::new());
        };
        let mut comparable = BTreeSet::new();
        for pair in lake.snapshots(lake.oldest, reach)?.windows(2).filter(|pair| pair[0].id.next() == pair[1].id) {
            let (before, at) = (pair[0].id, pair[1].id);
            let has_both =
                history.exists_at(before) || !history.exists_at(at) || live.replaced(at)?.is_some() == replaces;
            comparable.extend(has_both.then_some(at));
        }
        for loss in history.store()?.losses()? {
            comparable.retain(|at| !(loss.first..=loss.last).contains(at));
        }
        let (steps, mut own): (Vec<Step>, _) =
            (steps.iter().filter(|step| comparable.contains(&step.snapshot.id)).cloned().collect(), Sums::new());
        live.each(None, &steps, |hashes| self.adder.sums(&lake.db, &hashes.sql, &mut own))?;
        Ok(comparable.into_iter().filter(|at| own.get(at).unwrap_or(&0) != sums.get(at).unwrap_or(&0)).collect())
    }

    /// The hashes of each version that no step vouches for, and of the table as DuckLake itself reads it today.
    fn versions(&self, live: &Arc<History>, steps: &[Step]) -> Result<Vec<(SnapshotId, String)>> {
        let (lake, storage, mut versions) = (&live.lake, &live.store()?.live, Vec::new());
        let (snapshots, is_alone) = (lake.snapshots(lake.oldest, lake.head)?, Arc::ptr_eq(live, self.walk.history));
        for (nth, snapshot) in snapshots.iter().enumerate().filter(|(_, snapshot)| live.exists_at(snapshot.id)) {
            let (at, said) = (snapshot.id, snapshot.touch(live.table.id));
            let follows_gap = nth.checked_sub(1).is_none_or(|before| snapshots[before].id.next() < at);
            let is_step = steps.binary_search_by_key(&at, |step| step.snapshot.id).is_ok();
            let rows = match () {
                _ if at == lake.head => None,
                _ if follows_gap && !(is_alone && (is_step || nth == 0)) => Some(live.whole(at)?),
                _ if (said.rewritten || said.merged)
                    && !is_step
                    && storage.has_events_between(at.previous(), at.next())? =>
                {
                    Some(storage.whole(at)?)
                }
                _ => continue,
            };
            let columns = live.columns_at(at)?;
            let sql = match rows {
                _ if live.is_lost_at(at)? => continue,
                Some(rows) => Hashes::of_state(at, rows, columns)?.sql,
                None => {
                    let rows = storage.time_travel(at, &columns.iter().collect::<Vec<_>>())?;
                    format!(
                        "FROM {}",
                        fence(&format!("SELECT {at}::BIGINT, {}, counts::BIGINT FROM ({rows})", row_hash(&columns)))
                    )
                }
            };
            versions.push((at, sql));
        }
        Ok(versions)
    }
}
