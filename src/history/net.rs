//! Steps that go from one version straight to another, whatever happened in between.

use std::sync::Arc;

use super::steps::Blur;
use super::{History, Step};
use crate::diff::{Batch, Side, probe};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sources::{Loss, Rowids, Window};

impl History {
    /// The step from one version, or from nothing, straight to another.
    pub(super) fn net_step(&self, from: Option<SnapshotId>, to: SnapshotId) -> Result<Step> {
        let snapshot = self.settle(to)?;
        let before = from.map_or(Ok(SnapshotId::ORIGIN), |from| self.settle(from).map(|settled| settled.id))?;
        let (old, new) = (self.era_at(before), self.era_at(snapshot.id));
        let window = Window { before, after: snapshot.id, single: false };
        let moves = before < snapshot.id;
        let (old_rows, new_rows) = (moves && old.is_some(), moves && new.is_some());
        let mut rowids = Rowids::Kept;
        if let Some(era) = old.filter(|_| old == new) {
            for between in self.lake.snapshots(before.next(), snapshot.id)?.iter() {
                // Once every row has been replaced, no later doubt matters.
                match self.storage(era)?.deeds(between)?.rowids {
                    fate @ (Rowids::Replaced | Rowids::Renumbered) if rowids != Rowids::Replaced => rowids = fate,
                    _ => {}
                }
            }
        }
        Ok(Step { snapshot, window, old, new, old_rows, new_rows, structural: true, rowids, blur: None })
    }

    /// The whole table at a version, as a batch with only new rows.
    pub(super) fn state(&self, at: SnapshotId) -> Result<Option<(Batch, Step)>> {
        let step = self.net_step(None, at)?;
        Ok(self.batch(std::slice::from_ref(&step))?.map(|batch| (batch, step)))
    }

    /// The step between two versions. The history's range must be the snapshots after `from`, up to `to`.
    pub fn net_step_checked(self: &Arc<Self>, from: SnapshotId, to: SnapshotId) -> Result<Step> {
        let step = self.net_step(Some(from), to)?;
        if self.options.strict {
            self.check_net_step(&step, from)?;
        }
        Ok(step)
    }

    /// The whole table at a version: the rowid, then each column. The history's range must end there.
    pub fn rows_at(&self, at: SnapshotId, nested: bool) -> Result<String> {
        let table = self.table.display_name();
        let Some((batch, step)) = self.state(at)? else { bail!("{table} did not exist at snapshot {at}") };
        self.check_losses(&step)?;
        batch.refuse_if_uncommitted(nested, &table)?;
        let positions: Vec<usize> = (0..batch.slots.len()).collect();
        Ok(format!(
            "SELECT * EXCLUDE (step, merged, hit) FROM ({})",
            batch.side(Side::New, "rows", &positions, &self.fields, false)?
        ))
    }

    fn check_losses(&self, step: &Step) -> Result<()> {
        let ends = [step.window.before, step.window.after];
        for era in step.old.into_iter().chain(step.new) {
            let blurs = |loss: &Loss| ends.iter().any(|at| (loss.first..loss.last).contains(at));
            if let Some(loss) = self.storage(era)?.losses()?.into_iter().find(blurs) {
                let ways_out = [("", "choose a version outside those snapshots"), ("strict", "pass strict := false")];
                bail!("{}. {}", Blur::Lost(loss).cause(&self.table.display_name()), self.options.offer(&ways_out));
            }
        }
        Ok(())
    }

    /// Without a key, two states can be compared only if rowids meant the same rows all the way between them.
    fn check_net_step(self: &Arc<Self>, step: &Step, from: SnapshotId) -> Result<()> {
        let (table, way_out) = (self.table.display_name(), self.options.offer_a_key());
        if step.old.is_none() && self.lake.lineage(&self.table).iter().any(|earlier| earlier.span.contains(from)) {
            bail!("{table} was rebuilt after snapshot {from}, so its rowids then and now are unrelated. {way_out}");
        }
        self.check_losses(step)?;
        for own in self.lake.snapshots(from.next(), step.snapshot.id)?.iter().filter(|own| own.reuses_id) {
            if self.acts(own)?.is_change() {
                bail!("{}. Compare the versions with compare_tables and table_at", Blur::Reused(own.id).cause(&table));
            }
        }
        let paired = step.old_rows && step.new_rows && step.old == step.new;
        let batch = if paired { self.batch(std::slice::from_ref(step))? } else { None };
        let by_rowid = |batch: &Batch| batch.key_slots(&self.fields).is_none() && step.rowids != Rowids::Replaced;
        let Some(batch) = batch.filter(by_rowid) else { return Ok(()) };
        let facts = probe(&self.lake.db, &batch, &[], &self.fields, false)?;
        let Some(facts) = facts.first().filter(|facts| facts.both_sides) else { return Ok(()) };
        let (blurred, exact): (Vec<Step>, Vec<Step>) =
            self.all_steps()?.into_iter().partition(|step| step.blur.is_some());
        if let Some(&(step, doubt)) = self.rowid_doubts(exact)?.first() {
            return Err(self.refuse(step, doubt));
        }
        if let Some(blur) = blurred.first().and_then(|step| step.blur).filter(|_| facts.lost && facts.found)
            && self
                .storage(step.new.unwrap_or_default())?
                .may_have_merged(&self.settle(step.window.before)?, &step.snapshot)?
        {
            bail!(
                "{}, and without them a renumbered rowid cannot be told from a delete and an insert. {way_out}",
                blur.cause(&table)
            );
        }
        Ok(())
    }
}
