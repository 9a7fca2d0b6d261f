//! The snapshots at which a table changed, and the gaps that expiry has left between them.

use super::History;
use crate::host::{Error, Result};
use crate::lake::scan::Window;
use crate::lake::{Snapshot, SnapshotId, Touch};

/// How far back a retried commit's first id is looked for. DuckLake gives up after far fewer attempts.
const LOOK_BACK: i64 = 256;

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
    /// Why the step may hold other commits' changes too.
    pub blur: Option<Blur>,
}

#[derive(Debug, Clone, Copy)]
pub enum Blur {
    /// These snapshots, just before the step, have expired.
    Expired(SnapshotId, SnapshotId),
    /// The deletes of these snapshots share a deletion vector.
    FoldedDeletes(SnapshotId, SnapshotId),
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
            Self::FoldedDeletes(first, last) => format!(
                "the deletes from {table} in snapshots {first} to {last} may share a deletion vector, which does not \
                 record who deleted what"
            ),
        }
    }
}

impl Step {
    /// Nobody can be named for changes that may be another commit's.
    pub fn author(&self) -> Option<&str> {
        self.snapshot.author.as_deref().filter(|_| self.blur.is_none())
    }

    pub fn commit_message(&self) -> Option<&str> {
        self.snapshot.commit_message.as_deref().filter(|_| self.blur.is_none())
    }

    pub fn refusal(&self, table: &str) -> Option<Error> {
        let blur = self.blur?;
        let after = if let Blur::FoldedDeletes(_, last) = blur { last } else { self.snapshot.id };
        Some(Error::new(format!(
            "{}, so the changes at snapshot {} cannot be told from others. Start after snapshot {after}, compare two \
             versions with diff_table_versions, or pass strict := false for the net change with no author",
            blur.cause(table),
            self.snapshot.id,
        )))
    }
}

impl History {
    /// The steps in the range. Under `strict`, a blurred one is an error.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let steps = self.all_steps()?;
        let refusal = steps.iter().find_map(|step| step.refusal(&self.table.display_name()));
        refusal.filter(|_| self.options.strict).map_or(Ok(steps), Err)
    }

    pub(super) fn all_steps(&self) -> Result<Vec<Step>> {
        let start = self.range.start.unwrap_or(self.lake.oldest).max(self.eras[0].span.begin.min(self.keyed_origin()));
        if start > self.range.end {
            return Ok(Vec::new());
        }
        let snapshots = self.snapshots_from(start, self.range.end)?;
        self.look_back_to(snapshots.first().map_or(SnapshotId::ORIGIN, |first| first.id.previous()));
        let mut steps = Vec::new();
        let mut settled = SnapshotId::ORIGIN;
        for (index, snapshot) in snapshots.iter().enumerate() {
            let previous = index.checked_sub(1).map(|index| &snapshots[index]);
            if snapshot.id >= start {
                steps.extend(match previous {
                    Some(previous) => self.step(previous, settled, snapshot)?,
                    None => self.first_step(snapshot),
                });
            }
            if self.settles(previous, snapshot) {
                settled = snapshot.id;
            }
        }
        self.mark_folded_deletes(&mut steps)?;
        Ok(steps)
    }

    /// With a key, an earlier table of this name may have vanished with its snapshots, so all of them are looked at.
    fn keyed_origin(&self) -> SnapshotId {
        if self.fields.key.is_empty() { self.lake.head } else { self.lake.oldest }
    }

    /// The snapshots from `start` to `end`, after some earlier ones if there are any.
    fn snapshots_from(&self, start: SnapshotId, end: SnapshotId) -> Result<Vec<Snapshot>> {
        let snapshots = self.lake.snapshots(SnapshotId(start.0 - LOOK_BACK), end)?;
        if start <= self.lake.oldest || snapshots.first().is_some_and(|first| first.id < start) {
            return Ok(snapshots);
        }
        self.lake.snapshots(self.lake.snapshot_before(start)?.unwrap_or(start), end)
    }

    fn touch(&self, snapshot: &Snapshot) -> Touch {
        self.era_at(snapshot.id).map(|era| snapshot.touch(self.eras[era].table().id)).unwrap_or_default()
    }

    pub(super) fn is_named_at(&self, at: SnapshotId) -> bool {
        self.eras.iter().flat_map(|era| &era.names).any(|name| name.span.bounds().any(|bound| bound == at))
    }

    /// Whether the table may differ from that of the snapshot before, in its rows or in how they are stored.
    fn settles(&self, previous: Option<&Snapshot>, snapshot: &Snapshot) -> bool {
        let touch = self.touch(snapshot);
        let follows = previous.is_some_and(|previous| previous.id.next() == snapshot.id);
        !follows || touch.is_change() || touch.rewritten || self.is_named_at(snapshot.id)
    }

    /// The earliest snapshot at which the table is as it is at `at`.
    ///
    /// A retried commit stamps its deletes with the id that it first tried, which went to another table's commit.
    /// Reading at the settled snapshot keeps those deletes out.
    pub(super) fn settle(&self, at: SnapshotId) -> Result<Snapshot> {
        let mut snapshots = self.snapshots_from(at, at)?;
        while let Some(last) = snapshots.pop() {
            if self.settles(snapshots.last(), &last) {
                return Ok(last);
            }
        }
        bail!("snapshot {at} has expired")
    }

    fn step(&self, previous: &Snapshot, settled: SnapshotId, snapshot: &Snapshot) -> Result<Option<Step>> {
        let id = snapshot.id;
        let gap = previous.id.next() < id;
        let blurred = gap && self.gap_matters(previous, snapshot)?;
        let (old, new, touch) = (self.era_at(previous.id), self.era_at(id), self.touch(snapshot));
        let own_change = touch.is_change() || self.is_named_at(id);
        // A gap just before an explicit start is outside the range, so it is no cause to refuse unless the start changed
        // the table. Without `strict` its net change belongs to this snapshot, wherever the range starts.
        let outside = self.options.strict && self.range.start == Some(id);
        if !own_change && (!blurred || outside) {
            return Ok(None);
        }
        let (whole, before) =
            (blurred || old != new, if gap && !blurred && old == new { id.previous() } else { settled });
        Ok(Some(Step {
            snapshot: snapshot.clone(),
            window: Window { before, after: id, single: !whole },
            old,
            new,
            old_rows: old.is_some() && (whole || touch.deleted),
            new_rows: new.is_some() && (whole || touch.inserted),
            structural: whole || touch.altered || self.is_named_at(id),
            blur: blurred.then_some(Blur::Expired(previous.id.next(), id.previous())),
        }))
    }

    /// The oldest surviving snapshot has nothing to be compared with, so it counts only when asked for by name.
    fn first_step(&self, snapshot: &Snapshot) -> Option<Step> {
        let (id, new) = (snapshot.id, self.era_at(snapshot.id));
        if self.range.start != Some(id) || !(self.touch(snapshot).is_change() || self.is_named_at(id)) {
            return None;
        }
        let replaced = !self.fields.key.is_empty() && snapshot.drops_a_table();
        let created = self.eras[0].span.begin == id && !replaced;
        Some(Step {
            snapshot: snapshot.clone(),
            window: Window { before: id.previous(), after: id, single: false },
            old: if created { None } else { new },
            new,
            old_rows: false,
            new_rows: created,
            structural: created,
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
            let room = after.id.0 - before.id.0 > 2 || after.drops_a_table();
            let minded = !self.fields.key.is_empty() || self.options.minds_predecessors;
            return Ok(minded && room && !self.lake.accounts_for_ids(before.next_catalog_id, after.next_catalog_id));
        };
        let era = &self.eras[index];
        let comments = self.comments.iter().filter(|comment| comment.object == era.table().id);
        let mut catalog_changes =
            era.columns.changes().into_iter().chain(comments.flat_map(|comment| comment.span.bounds()));
        Ok(catalog_changes.any(inside) || self.storage(index)?.may_have_changed(before, after)?)
    }

    fn mark_folded_deletes(&self, steps: &mut [Step]) -> Result<()> {
        for era in 0..self.eras.len() {
            let mut deleting = steps.iter_mut().filter(|step| step.old == Some(era) && step.old_rows).peekable();
            if deleting.peek().is_some() {
                let folded = self.storage(era)?.folded_deletes()?;
                for step in deleting {
                    let stretch = folded.iter().find(|(first, last)| (*first..=*last).contains(&step.snapshot.id));
                    step.blur = step.blur.or(stretch.map(|&(first, last)| Blur::FoldedDeletes(first, last)));
                }
            }
        }
        Ok(())
    }
}
