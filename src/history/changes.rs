//! Groups steps into batches, and pairs the rows of each.

use std::collections::VecDeque;
use std::sync::Arc;

use super::commits::Commits;
use super::{History, Step};
use crate::diff::{Batch, ChangeTypes, Need, Pairs, Side, Slot};
use crate::host::{Query, Result, Rows};
use crate::lake::{Column, SnapshotId};
use crate::sources::{Rebuilt, Rowids, Window};

/// Batches start small, so that a `LIMIT` reads little, and grow, so that a long range takes few queries.
const FIRST_BATCH_ROWS: i64 = 10_000;
const MAX_BATCH_ROWS: i64 = 1_000_000;
const MAX_BATCH_STEPS: usize = 2_000;

/// The range's changes, a batch at a time, in snapshot order.
pub struct Changes {
    history: Arc<History>,
    types: ChangeTypes,
    need: Need,
    steps: VecDeque<Step>,
    budget: i64,
    /// Steps in which several rows have no key yet, so that only rowids can pair them.
    keyless: Vec<SnapshotId>,
    /// Rows to be read. It is taken when the key has been checked at the range's end.
    unchecked: Option<i64>,
    /// Whether a repeated key is left for the caller to judge, by the column `doubted` of the pairs.
    tolerant: bool,
}

impl History {
    pub fn changes(self: &Arc<Self>, types: ChangeTypes) -> Result<Changes> {
        self.changes_in(self.steps()?, types)
    }

    /// One commit's step, if it has one. Under `strict`, only its own gaps matter.
    pub fn step_at(&self, at: SnapshotId) -> Result<Option<Step>> {
        let step = self.all_steps()?.into_iter().find(|step| step.snapshot.id == at);
        let refusal = step.as_ref().and_then(|step| step.refusal(&self.table.display_name(), &self.options));
        refusal.filter(|_| self.options.strict).map_or(Ok(step), Err)
    }

    pub fn changes_in(self: &Arc<Self>, steps: Vec<Step>, types: ChangeTypes) -> Result<Changes> {
        let keyed = !self.fields.key.is_empty() && self.options.strict;
        let steps: VecDeque<Step> =
            steps.into_iter().filter(|step| types.possible(step.old_rows, step.new_rows)).collect();
        let unchecked = keyed.then(|| steps.iter().map(|step| self.volume(step)).sum::<Result<i64>>()).transpose()?;
        Ok(Changes {
            history: self.clone(),
            types,
            need: Need::Rows,
            steps,
            budget: FIRST_BATCH_ROWS,
            keyless: Vec::new(),
            unchecked,
            tolerant: !self.options.strict,
        })
    }

    /// A result with one query for each batch.
    pub fn relay(
        self: &Arc<Self>,
        types: ChangeTypes,
        need: Need,
        query: fn(&History, &Commits) -> Query,
    ) -> Result<Rows> {
        let history = self.clone();
        Ok(Rows::Queries(Box::new(self.changes(types)?.needing(need).map(move |batch| Ok(query(&history, &batch?))))))
    }

    fn volume(&self, step: &Step) -> Result<i64> {
        step.new.or(step.old).map_or(Ok(0), |era| self.storage(era)?.volume(step.window))
    }

    /// The columns of the steps from `first` to `last`.
    pub(super) fn slots(&self, first: &Step, last: &Step) -> Result<Vec<Slot>> {
        let at = |era: Option<usize>, at| era.map(|era| self.eras[era].columns_at(at)).transpose();
        let (before, after) = (at(first.old, first.window.before)?, at(last.new, last.window.after)?);
        let (before, after) = (before.as_deref().or(after.as_deref()), after.as_deref().or(before.as_deref()));
        let Some([old, new]) = first.eras() else { return Ok(Vec::new()) };
        let sides = [before.unwrap_or_default(), after.unwrap_or_default()];
        let era = |side| if side == Side::Old { old } else { new };
        Ok(Slot::all(&self.fields, sides, old != new, |field, side, column| {
            self.replacements(field, era(side), column)
        }))
    }

    /// Whether a step only put a table with the same columns in the place of another, and those columns then stayed.
    pub(super) fn is_plain_rebuild(&self, step: &Step) -> bool {
        let (Some(old), Some(new), None) = (step.old, step.new, step.blur) else { return false };
        let (had, has) = (self.eras[old].columns_at(step.window.before), self.eras[new].columns_at(step.window.after));
        let stays = self.eras[new]
            .columns
            .changes()
            .iter()
            .all(|&at| at <= step.window.after || !self.eras[new].span.contains(at));
        old != new && stays && had.is_ok_and(|had| has.is_ok_and(|has| had == has))
    }

    /// The batch of several plain rebuilds, if their files can be read together.
    fn rebuilds(&self, steps: &[Step], slots: Vec<Slot>) -> Result<Option<Batch>> {
        let (mut versions, mut rows) = ([Vec::new(), Vec::new()], 0);
        for step in steps {
            let (Some([old, new]), Window { before, after, .. }) = (step.eras(), step.window) else { return Ok(None) };
            let mut most = 0;
            for (versions, (era, at)) in versions.iter_mut().zip([(old, before), (new, after)]) {
                versions.push((self.storage(era)?, at, after));
                most = most.max(self.storage(era)?.most_rows(Side::New, &[Window::state(at)])?);
            }
            rows += most;
        }
        let columns: Vec<&Column> = slots.iter().map(|slot| &slot.new).collect();
        let (old, new) = (Rebuilt::source(&versions[0], &columns)?, Rebuilt::source(&versions[1], &columns)?);
        Ok(old.zip(new).map(|(old, new)| Batch::new(slots, [Some(old), Some(new)], rows)))
    }

    /// The batch of these steps, or None if they cannot be read in one query.
    pub(super) fn batch(&self, steps: &[Step]) -> Result<Option<Batch>> {
        let (first, last) = (&steps[0], &steps[steps.len() - 1]);
        let Some([old, new]) = first.eras() else { return Ok(None) };
        let slots = self.slots(first, last)?;
        if steps.len() > 1 && old != new {
            return self.rebuilds(steps, slots);
        }
        let whole = first.old != first.new || slots.iter().any(Slot::is_swapped);
        let (mut sources, mut rows) = ([None, None], 0);
        let keyed = Batch::new(slots.clone(), [None, None], 0).key_slots(&self.fields).is_some();
        if let Some((record, sides)) = self.storage(new)?.rebuild(first.snapshot.id)?.filter(|_| keyed && old != new)
            && record.replaced == Some(self.eras[old].table().id)
            && self.settle(record.previous)?.id == first.window.before
        {
            return Ok(Some(Batch::new(slots, sides.map(Some), record.added.max(record.removed))));
        }
        for (source, (side, era)) in sources.iter_mut().zip([(Side::Old, old), (Side::New, new)]) {
            let has_rows = |step: &&Step| if side == Side::Old { step.old_rows } else { step.new_rows };
            let mut windows: Vec<Window> = steps.iter().filter(has_rows).map(|step| step.window).collect();
            if windows.is_empty() {
                continue;
            }
            // A table that appears, vanishes or has a column replaced has all its rows on that side.
            let mut read = side;
            if whole {
                (read, windows) = (
                    Side::New,
                    vec![Window::state(if side == Side::Old { first.window.before } else { first.window.after })],
                );
            }
            let stored = slots.iter().filter(|slot| slot.is_stored(side));
            let columns: Vec<&Column> = stored.map(|slot| slot.column(side)).collect();
            let storage = self.storage(era)?;
            let directly = storage.reads_directly(&windows, &columns)?;
            if !directly && steps.len() > 1 {
                return Ok(None);
            }
            rows = rows.max(storage.most_rows(read, &windows)?);
            *source = Some(match whole {
                true => storage.state(windows[0].after, first.snapshot.id, directly)?,
                false => storage.changes(side, &windows, directly, keyed)?,
            });
        }
        let mut batch = Batch::new(slots, sources, rows);
        (batch.single, batch.shares_rowids) = (first.window.single, old == new && first.rowids < Rowids::Replaced);
        // A whole version from the archive may have rowids that its rows have since lost, and others have been given.
        let store = self.storage(new)?;
        if batch.shares_rowids && keyed && (whole || store.compares_states(first.window)?) {
            batch.shares_rowids = store.rowids_hold(first.window.after)?;
        }
        Ok(Some(batch))
    }
}

impl Changes {
    pub fn needing(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// For a caller that reads to the end before it shows a row.
    pub fn in_large_batches(self) -> Self {
        Self { budget: MAX_BATCH_ROWS, ..self }
    }

    pub fn despite_repeated_keys(self) -> Self {
        Self { tolerant: true, unchecked: None, ..self }
    }

    /// The steps that can share a query with the next one.
    fn take_steps(&mut self) -> Result<Vec<Step>> {
        let (mut taken, mut rows) = (Vec::<Step>::new(), 0);
        let mut schema_ends = None;
        while let Some(step) = self.steps.front().filter(|_| taken.len() < MAX_BATCH_STEPS) {
            rows += self.history.volume(step)?;
            let plain = |step: &Step| step.window.single && !step.structural;
            if let Some(first) = taken.first() {
                let keyless = |step: &Step| self.keyless.contains(&step.snapshot.id);
                let same_schema = step.new == first.new && schema_ends.is_none_or(|end| step.snapshot.id < end);
                let is_alike = plain(first) && plain(step) && same_schema || self.are_like_rebuilds(first, step)?;
                if !is_alike || keyless(first) != keyless(step) || rows > self.budget {
                    break;
                }
            } else if let Some(era) = step.new {
                schema_ends = self.history.eras[era].columns.changes().into_iter().find(|&at| at > step.snapshot.id);
            }
            taken.extend(self.steps.pop_front());
        }
        if rows > self.budget {
            self.budget = (self.budget * 4).min(MAX_BATCH_ROWS);
        }
        Ok(taken)
    }

    /// A reader of whole rows looks to a batch's first step for their table, so it takes rebuilds one by one.
    fn are_like_rebuilds(&self, first: &Step, step: &Step) -> Result<bool> {
        let history = &self.history;
        let fits = |step: &Step| -> Result<bool> {
            let (Some([old, new]), true) = (step.eras(), history.is_plain_rebuild(step)) else { return Ok(false) };
            Ok(Rebuilt::takes(history.storage(old)?, step.window.before)
                && Rebuilt::takes(history.storage(new)?, step.window.after))
        };
        Ok(self.need != Need::Rows
            && fits(first)?
            && fits(step)?
            && history.slots(first, first)? == history.slots(step, step)?)
    }

    fn put_back(&mut self, steps: Vec<Step>) {
        steps.into_iter().rev().for_each(|step| self.steps.push_front(step));
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<(Batch, Vec<Step>)>> {
        let mut steps = self.take_steps()?;
        while !steps.is_empty() {
            if let Some(batch) = self.history.batch(&steps)? {
                let (table, through) = (self.history.table.display_name(), steps[steps.len() - 1].snapshot.id);
                let left = self.steps.len();
                self.history
                    .lake
                    .db
                    .log_stage(format_args!("{table}: reading through snapshot {through}, commits left: {left}"));
                return Ok(Some((batch, steps)));
            }
            // Halving finds the steps that can still be read together.
            let rest = steps.split_off(steps.len() / 2);
            self.put_back(rest);
        }
        Ok(None)
    }

    fn next_pairs(&mut self) -> Result<Option<Commits>> {
        while let Some((batch, steps)) = self.next_batch()? {
            let (db, fields) = (&self.history.lake.db, &self.history.fields);
            if self.history.options.strict && batch.key_slots(fields).is_none() {
                self.history.check_archived_rowids(&steps)?;
            }
            let batch = batch.without_reloaded(fields, self.need)?;
            if batch.leaves_key_unique && self.history.settle(self.history.range.end)?.id == steps[0].snapshot.id {
                self.unchecked = None;
            }
            let near = batch.around_hits(db, fields)?;
            match self.history.pairing(&batch, near.as_ref(), &steps, &mut self.keyless, self.tolerant)? {
                Some(pairing) => {
                    let batch = near.filter(|_| pairing.only_hits).unwrap_or(batch);
                    let batch = batch.narrow(db, fields, &pairing, self.need, self.types)?.weighed(db, fields)?;
                    return Ok(Some(Commits { pairs: Pairs::new(batch, &pairing, fields, self.types)?, steps }));
                }
                None => self.put_back(steps),
            }
        }
        self.unchecked.take().map_or(Ok(()), |changed| self.history.check_key_at_end(changed)).map(|()| None)
    }
}

impl Iterator for Changes {
    type Item = Result<Commits>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_pairs().transpose()
    }
}
