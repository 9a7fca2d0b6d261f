//! The snapshots at which a table changed, and the gaps that expiry has left between them.

use super::{History, Options};
use crate::host::{Arguments, Error, Result};
use crate::lake::{Snapshot, SnapshotId, Version};
use crate::sources::{Deeds, Loss, LossKind, RETRY_REACH, Rowids, Window};

/// From the table before a snapshot to the table as of it.
#[derive(Debug, Clone)]
pub struct Step {
    pub snapshot: Snapshot,
    pub window: Window,
    /// The era on each side, where the table exists. They differ across a rebuild.
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// Whether rows may have been removed, and added.
    pub old_rows: bool,
    pub new_rows: bool,
    /// Whether the table was created, replaced, renamed or altered.
    pub structural: bool,
    pub rowids: Rowids,
    /// Why the step may hold other commits' changes too.
    pub blur: Option<Blur>,
}

#[derive(Debug, Clone, Copy)]
pub enum Blur {
    /// These snapshots, just before the step, have expired.
    Expired(SnapshotId, SnapshotId),
    Lost(Loss),
    /// Two commits have had this id.
    Reused(SnapshotId),
}

impl Blur {
    pub fn cause(self, table: &str) -> String {
        match self {
            Self::Expired(first, last) if first == last => {
                format!("snapshot {first} has expired and may have changed {table}")
            }
            Self::Expired(first, last) => {
                format!("snapshots {first} to {last} have expired and may have changed {table}")
            }
            Self::Lost(Loss { first, last, kind: LossKind::FoldedDeletes }) => format!(
                "the deletes from {table} in snapshots {first} to {last} may share a deletion vector, which does not \
                 record who deleted what"
            ),
            Self::Lost(Loss { first, last, kind: LossKind::FlushedRows }) => format!(
                "a flush by a DuckLake before 1.0 dropped the rows of {table} that snapshots {first} to {last} updated \
                 or deleted while they were inlined"
            ),
            Self::Lost(Loss { last, kind: LossKind::LateDeletes, .. }) => format!(
                "the transaction of snapshot {last} was open across other commits, and DuckLake dated its deletes from \
                 {table} as one of those"
            ),
            Self::Reused(id) => format!(
                "snapshot {id} is not the commit that the archive has under that id, and one of the two changed {table}. \
                 DuckLake gives an expired id to a transaction that was open during the expiry"
            ),
        }
    }
}

impl Step {
    /// The era of each side. A side on which there is no table takes the other's.
    pub(super) fn eras(&self) -> Option<[usize; 2]> {
        Some([self.old.or(self.new)?, self.new.or(self.old)?])
    }

    /// The expired snapshots whose changes it may hold.
    pub fn gap(&self) -> Option<std::ops::RangeInclusive<SnapshotId>> {
        if let Some(Blur::Expired(first, last)) = self.blur { Some(first..=last) } else { None }
    }

    /// Nobody can be named for changes that may be another commit's.
    pub fn author(&self) -> Option<&str> {
        self.snapshot.author.as_deref().filter(|_| self.blur.is_none())
    }

    pub fn commit_message(&self) -> Option<&str> {
        self.snapshot.commit_message.as_deref().filter(|_| self.blur.is_none())
    }

    pub fn refusal(&self, table: &str, options: &Options) -> Option<Error> {
        let blur = self.blur?;
        let after = if let Blur::Lost(loss) = blur { loss.last } else { self.snapshot.id };
        let differ = if let Blur::Reused(_) = blur { "compare_tables and table_at" } else { "diff_table_versions" };
        let ways_out = options.offer(&[
            ("start_snapshot", &format!("start after snapshot {after}")),
            ("", &format!("compare two versions with {differ}")),
            ("strict", "pass strict := false for the net change with no author"),
        ]);
        let (cause, id) = (blur.cause(table), self.snapshot.id);
        Some(Error::new(format!("{cause}, so the changes at snapshot {id} cannot be told from others. {ways_out}")))
    }
}

/// What one snapshot did to the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Acts {
    pub rows: Deeds,
    /// It created, renamed, altered or dropped the table.
    pub altered: bool,
}

impl Acts {
    pub fn is_change(&self) -> bool {
        self.rows.inserted || self.rows.deleted || self.altered
    }
}

impl History {
    /// The steps in the range. Under `strict`, a blurred one is an error.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let steps = self.all_steps()?;
        let refusal = steps.iter().find_map(|step| step.refusal(&self.table.display_name(), &self.options));
        refusal.filter(|_| self.options.strict).map_or(Ok(steps), Err)
    }

    pub(super) fn all_steps(&self) -> Result<Vec<Step>> {
        let start = self.range.start.unwrap_or(self.lake.oldest).max(self.eras[0].span.begin.min(self.keyed_origin()));
        if start > self.range.end {
            return Ok(Vec::new());
        }
        let first =
            self.lake.snapshot_before(start)?.map_or(Ok(start), |before| self.settle(before).map(|at| at.id))?;
        let snapshots = self.lake.snapshots(first, self.range.end)?;
        let (mut steps, mut settled, mut borrowed) = (Vec::new(), SnapshotId::ORIGIN, false);
        for (index, snapshot) in snapshots.iter().enumerate() {
            let (previous, acts) = (index.checked_sub(1).map(|index| &snapshots[index]), self.acts(snapshot)?);
            if snapshot.id >= start {
                steps.extend(match previous {
                    Some(previous) => self.step(previous, (settled, borrowed), snapshot, acts)?,
                    None => self.first_step(snapshot, acts),
                });
            }
            if settles(previous, snapshot, acts) {
                (settled, borrowed) = (snapshot.id, false);
            }
            borrowed |= acts.rows.borrowed;
        }
        self.mark_losses(&mut steps)?;
        Ok(steps)
    }

    /// Under `strict`, refuses a time that may mean an expired snapshot, unless the table is the same either way.
    pub fn check_times(&self, args: &Arguments) -> Result<()> {
        for name in ["end_snapshot", "version", "old_version", "new_version"].iter().filter(|_| self.options.strict) {
            let Some(version) = args.optional::<Version>(name)? else { continue };
            let Some((before, after)) = self.lake.gap_around(&version)? else { continue };
            let existed = self.eras[0].span.begin < after.id;
            if before.as_ref().map_or(Ok(existed), |before| self.gap_matters(before, &after))? {
                let first = before.map_or(SnapshotId(0), |before| before.id.next());
                let cause = Blur::Expired(first, after.id.previous()).cause(&self.table.display_name());
                let ways_out = self.options.offer(&[
                    ("", "give a snapshot id or a tag"),
                    ("strict", "pass strict := false for the last snapshot that survives from before then"),
                ]);
                bail!("{cause}, before or after the time in {name}. {ways_out}");
            }
        }
        Ok(())
    }

    /// With a key, an earlier table of this name may have vanished with its snapshots, so all of them are looked at.
    fn keyed_origin(&self) -> SnapshotId {
        if self.fields.key.is_empty() { self.lake.head } else { self.lake.oldest }
    }

    pub(super) fn acts(&self, snapshot: &Snapshot) -> Result<Acts> {
        let id = snapshot.id;
        let named = self.eras.iter().flat_map(|era| &era.names).any(|name| name.span.bounds().any(|bound| bound == id));
        let Some(era) = self.era_at(id) else { return Ok(Acts { altered: named, ..Acts::default() }) };
        let (table, storage) = (self.eras[era].table().id, self.storage(era)?);
        let commented = || self.comments.iter().any(|own| own.object == table && own.span.bounds().any(|at| at == id));
        let said = snapshot.touch(table);
        let altered = named
            || said.altered
            || snapshot.reuses_id && said.is_change()
            || storage.live.is_reshaped_at(id)
            || commented()
            || self.lake.is_recoded_at(table, id)?;
        Ok(Acts { rows: storage.deeds(snapshot)?, altered })
    }

    /// The earliest snapshot at which the table is as it is at `at`.
    ///
    /// A retried commit stamps its deletes with the id that it first tried, which went to another table's commit.
    /// Reading at the settled snapshot keeps those deletes out.
    pub fn settle(&self, at: SnapshotId) -> Result<Snapshot> {
        self.lake.refuse_hidden(at, &self.table)?;
        let snapshots = self.lake.snapshots(SnapshotId(at.0 - RETRY_REACH).max(self.horizon.next()), at)?;
        let mut earlier = &snapshots[..];
        while let Some((last, rest)) = earlier.split_last() {
            if settles(rest.last(), last, self.acts(last)?) {
                return Ok(last.clone());
            }
            earlier = rest;
        }
        bail!("snapshot {at} has expired")
    }

    /// `borrowed` says that a snapshot since `settled` bears the deletes of a later commit, which may have expired.
    fn step(
        &self,
        previous: &Snapshot,
        (settled, borrowed): (SnapshotId, bool),
        snapshot: &Snapshot,
        acts: Acts,
    ) -> Result<Option<Step>> {
        let id = snapshot.id;
        let gap = previous.id.next() < id;
        let blurred = gap && (borrowed || self.gap_matters(previous, snapshot)?);
        let (old, new) = (self.era_at(previous.id), self.era_at(id));
        // A gap just before an explicit start is outside the range, so it is no cause to refuse unless the start changed
        // the table. Without `strict` its net change belongs to this snapshot, wherever the range starts.
        let outside = self.options.strict && self.range.start == Some(id);
        if !acts.is_change() && (!blurred || outside) {
            return Ok(None);
        }
        let swapped = || acts.altered && new.is_some_and(|era| self.eras[era].swaps_a_column(previous.id, id));
        let (whole, before) =
            (blurred || old != new || swapped(), if gap && !blurred && old == new { id.previous() } else { settled });
        Ok(Some(Step {
            snapshot: snapshot.clone(),
            window: Window { before, after: id, single: !whole && acts.rows.rowids == Rowids::Kept },
            old,
            new,
            old_rows: old.is_some() && (whole || acts.rows.deleted),
            new_rows: new.is_some() && (whole || acts.rows.inserted),
            structural: whole || acts.altered,
            rowids: if old == new { acts.rows.rowids } else { Rowids::Kept },
            blur: (blurred.then_some(Blur::Expired(previous.id.next(), id.previous())))
                .or(snapshot.reuses_id.then_some(Blur::Reused(id))),
        }))
    }

    /// The oldest surviving snapshot has nothing to be compared with, so it counts only when a start asks for it.
    fn first_step(&self, snapshot: &Snapshot, acts: Acts) -> Option<Step> {
        let (id, new) = (snapshot.id, self.era_at(snapshot.id));
        let start = self.range.start.filter(|&start| start <= id)?;
        if !(acts.is_change() || start < id && new.is_some()) {
            return None;
        }
        let replaced = !self.fields.key.is_empty() && snapshot.may_drop_a_table();
        let created = self.eras[0].span.begin == id && !replaced;
        Some(Step {
            snapshot: snapshot.clone(),
            window: Window { before: id.previous(), after: id, single: false },
            old: if created { None } else { new },
            new,
            old_rows: false,
            new_rows: created,
            structural: created,
            rowids: Rowids::Kept,
            blur: (!created).then_some(Blur::Expired(SnapshotId(0), id.previous())),
        })
    }

    /// Whether the snapshots that expired between these two may have changed the table.
    fn gap_matters(&self, before: &Snapshot, after: &Snapshot) -> Result<bool> {
        let inside = |at: SnapshotId| before.id < at && at < after.id;
        if self.eras.iter().flat_map(|era| &era.names).any(|name| name.span.bounds().any(inside)) {
            return Ok(true);
        }
        let Some(index) = self.era_at(before.id) else {
            // A table of this name may have lived only inside the gap. Its id would then be missing from the catalog.
            let room = after.id.0 - before.id.0 > 2 || after.may_drop_a_table();
            let minded = !self.fields.key.is_empty() || self.options.minds_predecessors;
            return Ok(minded && room && !self.lake.accounts_for_ids(before.next_catalog_id, after.next_catalog_id));
        };
        let era = &self.eras[index];
        let comments = self.comments.iter().filter(|comment| comment.object == era.table().id);
        let mut catalog_changes =
            era.columns.changes().into_iter().chain(comments.flat_map(|comment| comment.span.bounds()));
        Ok(catalog_changes.any(inside) || self.storage(index)?.may_have_changed(before, after)?)
    }

    fn mark_losses(&self, steps: &mut [Step]) -> Result<()> {
        for era in 0..self.eras.len() {
            let mut own = steps.iter_mut().filter(|step| step.old == Some(era) || step.new == Some(era)).peekable();
            let losses = if own.peek().is_some() { self.storage(era)?.losses()? } else { Vec::new() };
            for step in own {
                let blurs = |loss: &&Loss| {
                    let deletes = step.old == Some(era) && step.old_rows;
                    (loss.first..=loss.last).contains(&step.snapshot.id)
                        && (deletes || loss.kind == LossKind::FlushedRows && step.new_rows)
                };
                step.blur = step.blur.or(losses.iter().find(blurs).copied().map(Blur::Lost));
            }
        }
        Ok(())
    }
}

/// Whether the table may differ from that of the snapshot before, in its rows or in how they are stored.
fn settles(previous: Option<&Snapshot>, snapshot: &Snapshot, acts: Acts) -> bool {
    previous.is_none_or(|previous| previous.id.next() != snapshot.id) || acts.is_change() || acts.rows.rewritten
}
