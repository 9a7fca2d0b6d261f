//! Decides from the probe's facts how a batch's rows are paired, or refuses.

use super::batch::Batch;
use super::pairs::Matching;
use super::probe::{Doubt, Facts, probe, probe_rowids};
use super::{History, Step};
use crate::host::{Error, Result};
use crate::lake::SnapshotId;
use crate::lake::scan::Rowids;

/// The key of a larger table is checked whole only when the call reads about as many rows anyway.
const ALWAYS_CHECK_KEY_ROWS: i64 = 1_000_000;

pub(super) struct Pairing {
    pub matching: Matching,
    /// Whether the row filter may reach the scans.
    pub only_hits: bool,
    /// About the rows that will be read, if they had to be probed.
    pub facts: Option<Vec<Facts>>,
}

impl History {
    /// How to pair a batch, given its part `near` the row filter's hits.
    ///
    /// None asks for it to be grouped again, with the steps that this added to `keyless` apart.
    pub(super) fn pairing(
        &self,
        batch: &Batch,
        near: Option<&Batch>,
        steps: &[Step],
        keyless: &mut Vec<SnapshotId>,
        tolerant: bool,
    ) -> Result<Option<Pairing>> {
        let (db, fields) = (&self.lake.db, &self.fields);
        let key = batch.key_slots(fields).filter(|_| !keyless.contains(&steps[0].snapshot.id));
        let two_sided = |id: SnapshotId| {
            steps
                .binary_search_by_key(&id, |step| step.snapshot.id)
                .is_ok_and(|at| steps[at].old_rows && steps[at].new_rows)
        };
        let paired = steps.iter().any(|step| step.old_rows && step.new_rows);
        // One row cannot repeat a key.
        let needs_no_key = key.is_none() || (!paired && near.and_then(Batch::most_rows).is_some_and(|rows| rows <= 1));
        if needs_no_key && (!paired || !batch.shares_rowids()) {
            if let Some(&(step, doubt)) = restarted(batch, steps).first().filter(|_| paired && self.options.strict) {
                return Err(self.refuse(step, doubt));
            }
            return Ok(Some(Pairing { matching: Matching::Never, only_hits: true, facts: None }));
        }
        // The filter may reach the scans if it splits no pair: if each row that it keeps has its partner kept too.
        let mut facts = Vec::new();
        let mut only_hits = false;
        if let Some(near) = near {
            facts = probe(db, near, key.as_deref().unwrap_or_default(), fields, true)?;
            only_hits = !facts.iter().any(|facts| (facts.lost || facts.found) && two_sided(facts.step));
        }
        let Some(key) = key else {
            let all = probe_rowids(db, batch, fields)?;
            if let Some(&(step, doubt)) = self.doubts(batch, &all)?.first().filter(|_| self.options.strict) {
                return Err(self.refuse(step, doubt));
            }
            let repeated = all.iter().any(|facts| facts.ambiguous);
            let (matching, only_hits) =
                if repeated { (Matching::RepeatedRowid, false) } else { (Matching::Rowid, only_hits) };
            let facts = if only_hits { Some(facts) } else { Some(all).filter(|all| !all.is_empty()) };
            return Ok(Some(Pairing { matching, only_hits, facts }));
        };
        if !only_hits {
            facts = probe(db, batch, &key, fields, false)?;
        }
        let (known, mut repeats) = (keyless.len(), false);
        for facts in facts.iter().filter(|facts| facts.repeated.is_some()) {
            match &facts.repeated_hit {
                _ if facts.only_blank_repeats => keyless.push(facts.step),
                Some(key) if !tolerant => return Err(self.refuse_repeat(facts.step, key)),
                _ => repeats = true,
            }
        }
        let matching = match facts.iter().any(|facts| facts.lost && facts.found) && batch.shares_rowids() {
            _ if !paired => Matching::Never,
            _ if repeats => Matching::RepeatedKey,
            true => Matching::KeyThenRowid,
            false => Matching::Key,
        };
        Ok((keyless.len() == known).then_some(Pairing { matching, only_hits, facts: Some(facts) }))
    }

    /// Each step's check sees only that step's rows. This one finds a key that was repeated a row at a time.
    pub fn check_key_at_end(&self, changed: i64) -> Result<()> {
        if self.era_at(self.range.end).is_none() {
            return Ok(());
        }
        let Some((batch, _)) = self.state(self.range.end)? else { return Ok(()) };
        let Some(key) = batch.key_slots(&self.fields) else { return Ok(()) };
        if batch.rows <= ALWAYS_CHECK_KEY_ROWS.max(changed * 2) {
            let batch = self.around_hits(&batch)?.unwrap_or(batch);
            for facts in probe(&self.lake.db, &batch, &key, &self.fields, true)? {
                if let Some(key) = facts.repeated.filter(|_| !facts.only_blank_repeats) {
                    return Err(self.refuse_repeat(facts.step, &key));
                }
            }
        }
        Ok(())
    }

    /// The steps of a batch whose rowids cannot be trusted.
    pub(super) fn doubts(&self, batch: &Batch, facts: &[Facts]) -> Result<Vec<(SnapshotId, Doubt)>> {
        let mut doubts = Vec::new();
        for facts in facts {
            // Over several commits a delete and an insert are no sign of anything, so each commit is asked instead.
            let doubt = facts.doubt(|| self.storage(batch.eras.1)?.was_sorted())?;
            let one_commit = batch.single || batch.rowids == Rowids::Carried;
            doubts
                .extend(doubt.filter(|&doubt| one_commit || doubt == Doubt::Repeated).map(|doubt| (facts.step, doubt)));
        }
        Ok(doubts)
    }

    pub(super) fn refuse(&self, step: SnapshotId, doubt: Doubt) -> Error {
        Error::new(format!("{}. {}", doubt.cause(&self.table.display_name(), step), self.options.offer_a_key()))
    }

    pub fn refuse_repeat(&self, step: SnapshotId, key: &str) -> Error {
        let ways_out = self.options.offer(&[
            ("", "add a column to the key"),
            ("row_filter", "leave those rows out with row_filter"),
            ("start_snapshot", "choose a range without the repeat"),
            ("key", "pass key := [] to match by rowid"),
            ("strict", "pass strict := false to match those rows as well as can be"),
        ]);
        Error::new(format!(
            "the key is repeated in {} at snapshot {step}: {key}. {ways_out}",
            self.table.display_name()
        ))
    }
}

/// The doubt over a batch whose writer numbered its rows afresh.
pub(super) fn restarted(batch: &Batch, steps: &[Step]) -> Vec<(SnapshotId, Doubt)> {
    steps
        .iter()
        .filter(|_| batch.rowids == Rowids::Renumbered)
        .map(|step| (step.snapshot.id, Doubt::Restarted))
        .collect()
}
