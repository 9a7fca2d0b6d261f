//! Decides from the probe's facts how a batch's rows are paired, or refuses.

use super::{History, Step};
use crate::diff::{Batch, Facts, Matching, Pairing, may_repeat, probe, probe_rowids};
use crate::host::{Error, Result};
use crate::lake::SnapshotId;
use crate::sources::{Rowids, Window};

/// The key of a larger table is checked whole only when the call reads about as many rows anyway.
const ALWAYS_CHECK_KEY_ROWS: i64 = 1_000_000;

/// Why a step's rows cannot be paired by rowid.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    Repeated,
    Renumbered,
    /// The commit itself numbered its rows afresh.
    Restarted,
    /// The archive has only the rows that a reload changed.
    Thinned,
    /// The archive's rowids are not the lake's.
    Outdated,
}

impl Doubt {
    /// The doubts that the archive records, each with its word there.
    pub const ARCHIVED: [(Self, &str); 3] =
        [(Self::Repeated, "repeated"), (Self::Renumbered, "renumbered"), (Self::Outdated, "outdated")];

    pub fn cause(self, table: &str, step: SnapshotId) -> String {
        match self {
            Self::Repeated => format!(
                "snapshot {step} replaces rows of {table} that have temporary or repeated rowids. DuckLake gives those \
                 to rows that one transaction inserts and then updates"
            ),
            Self::Restarted => format!(
                "the writer of snapshot {step} gave rows of {table} the rowids of rows that it replaced, so updates \
                 cannot be told from deletes and inserts"
            ),
            Self::Thinned => format!(
                "a reload of {table} by snapshot {step} was archived by its key, without the rows that stayed the same, \
                 so rowids cannot follow its rows"
            ),
            Self::Outdated => format!(
                "rows of {table} have had other rowids since they were archived, through a reload or a merge of its \
                 files, so rowids cannot follow them to snapshot {step}"
            ),
            Self::Renumbered => format!(
                "snapshot {step} removed and added rows of {table}, and a later merge of its files (CHECKPOINT runs \
                 one) may have renumbered their rowids, so updates cannot be told from deletes and inserts"
            ),
        }
    }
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
        let two_sided = |id: i64| {
            steps
                .binary_search_by_key(&id, |step| step.snapshot.id.0)
                .is_ok_and(|at| steps[at].old_rows && steps[at].new_rows)
        };
        let paired = steps.iter().any(|step| step.old_rows && step.new_rows);
        // One row cannot repeat a key.
        let needs_no_key = key.is_none() || (!paired && near.and_then(Batch::most_rows).is_some_and(|rows| rows <= 1));
        if needs_no_key && (!paired || !batch.shares_rowids) {
            if let Some(&(step, doubt)) = restarted(steps).first().filter(|_| paired && self.options.strict) {
                return Err(self.refuse(step, doubt));
            }
            return Ok(Some(Pairing::NEVER));
        }
        if key.is_some() && paired && batch.unchanged_by_key.is_some() {
            return Ok(Some(Pairing { matching: Matching::Key, only_hits: false, facts: None }));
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
            if let Some(&(step, doubt)) = self.doubts(steps, &all)?.first().filter(|_| self.options.strict) {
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
                _ if facts.only_blank_repeats => keyless.push(SnapshotId(facts.step)),
                Some(key) if !tolerant => return Err(self.refuse_repeat(SnapshotId(facts.step), key)),
                _ => repeats = true,
            }
        }
        let matching = match facts.iter().any(|facts| facts.lost && facts.found) && batch.shares_rowids {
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
            let batch = batch.around_hits(&self.lake.db, &self.fields)?.unwrap_or(batch);
            if !may_repeat(&self.lake.db, &batch, &key, &self.fields)? {
                return Ok(());
            }
            for facts in probe(&self.lake.db, &batch, &key, &self.fields, true)? {
                if let Some(key) = facts.repeated.filter(|_| !facts.only_blank_repeats) {
                    return Err(self.refuse_repeat(SnapshotId(facts.step), &key));
                }
            }
        }
        Ok(())
    }

    /// Whether the archive's rowids follow each row to the end of the range.
    pub(super) fn rowids_hold(&self) -> Result<bool> {
        if let Some(known) = self.rowids_hold.get() {
            return Ok(*known);
        }
        let mut hold = true;
        for (index, era) in self.eras.iter().enumerate().filter(|_| self.lake.last_expired().is_some()) {
            let last = era.last(self.range.end);
            hold = hold && (last < era.span.begin || last <= self.horizon || self.storage(index)?.rowids_hold(last)?);
        }
        Ok(*self.rowids_hold.get_or_init(|| hold))
    }

    /// For steps that have no key: why the archive cannot give them by rowid.
    pub(super) fn archived_doubt(&self, steps: &[Step]) -> Result<Option<(SnapshotId, Doubt)>> {
        for step in steps {
            let (Some(era), at) = (step.new.or(step.old), step.snapshot.id) else { continue };
            let store = self.storage(era)?;
            if step.old == step.new && store.is_thinned(step.window)? {
                return Ok(Some((at, Doubt::Thinned)));
            }
            let end = if step.new.is_some() { at } else { step.window.before };
            let window = if step.old == step.new { step.window } else { Window::state(end) };
            if store.is_spread(window)? && !store.rowids_hold(end)? {
                return Ok(Some((at, Doubt::Outdated)));
            }
        }
        Ok(None)
    }

    pub(super) fn check_archived_rowids(&self, steps: &[Step]) -> Result<()> {
        self.archived_doubt(steps)?.map_or(Ok(()), |(step, doubt)| Err(self.refuse(step, doubt)))
    }

    /// Those steps of a batch whose rowids cannot be trusted.
    pub(super) fn doubts(&self, steps: &[Step], facts: &[Facts]) -> Result<Vec<(SnapshotId, Doubt)>> {
        let first = &steps[0];
        // Over several commits a delete and an insert are no sign of anything, so each commit is asked instead.
        let one_commit = first.window.single || first.rowids == Rowids::Carried;
        let was_sorted = || first.new.map_or(Ok(false), |era| self.storage(era)?.live.was_sorted());
        let mut doubts = Vec::new();
        for facts in facts {
            if facts.repeats_rowids() {
                doubts.push((SnapshotId(facts.step), Doubt::Repeated));
            } else if one_commit && facts.seems_renumbered(was_sorted)? {
                doubts.push((SnapshotId(facts.step), Doubt::Renumbered));
            }
        }
        for step in steps {
            let Some(era) = step.new.filter(|_| step.old == step.new) else { continue };
            for record in self.storage(era)?.records(step.window)? {
                let recorded = Doubt::ARCHIVED.iter().find(|(_, word)| record.rowid_doubt.as_deref() == Some(word));
                doubts.extend(recorded.map(|(doubt, _)| (record.snapshot, *doubt)));
            }
        }
        doubts.sort_by_key(|(at, _)| *at);
        doubts.dedup_by_key(|(at, _)| *at);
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

/// The doubt over each step whose writer numbered its rows afresh.
pub(super) fn restarted(steps: &[Step]) -> Vec<(SnapshotId, Doubt)> {
    steps
        .iter()
        .filter(|step| step.rowids == Rowids::Renumbered)
        .map(|step| (step.snapshot.id, Doubt::Restarted))
        .collect()
}
