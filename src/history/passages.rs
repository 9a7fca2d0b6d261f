//! A table's history as it is stored: the rows that each commit removed and added, in the columns of their time.

use std::collections::HashSet;
use std::sync::Arc;

use super::pairing::Doubt;
use super::steps::Blur;
use super::{History, Options, Step};
use crate::diff::{Batch, ChangeTypes, Side, Slot, Source, Thread};
use crate::host::{Call, Result};
use crate::lake::{Column, Lake, Object, ObjectId, Range, SnapshotId};
use crate::sources::archived::Record;
use crate::sources::{Deeds, Store, Window};

/// Steps that one query reads. Each pair is the old side and then the new.
pub struct Passage {
    pub steps: Vec<Step>,
    pub columns: [Vec<Column>; 2],
    pub rows: [Option<Arc<dyn Source>>; 2],
}

impl History {
    /// Each table id alone, by rowid and with no refusal.
    pub fn as_stored(call: &Call, lake: &Lake, tables: &[(Object, Range)]) -> Result<Vec<Arc<Self>>> {
        lake.load_definitions(&tables.iter().map(|(table, _)| table.id).collect::<Vec<_>>())?;
        let options = Options { key: Some(Vec::new()), strict: false, ..Options::of(call)?.unrestricted() };
        let open = |(table, range): &(Object, Range)| Self::open(lake, table.clone(), *range, options.clone());
        let all = tables.iter().map(open).collect::<Result<Vec<_>>>()?;
        Self::load_storage(&all.iter().map(|history| &**history).collect::<Vec<_>>()).map(|()| all)
    }

    /// That of its last table id.
    pub fn store(&self) -> Result<&Store> {
        self.storage(self.eras.len() - 1)
    }

    pub fn columns_at(&self, at: SnapshotId) -> Result<Vec<Column>> {
        self.eras[self.eras.len() - 1].columns.at(at)
    }

    /// The whole table at a snapshot, free of the deletes that a later commit stamped with its id.
    pub fn whole(&self, at: SnapshotId) -> Result<Arc<dyn Source>> {
        self.whole_as_of(at, at)
    }

    /// The same, as rows of `step`.
    pub fn whole_as_of(&self, at: SnapshotId, step: SnapshotId) -> Result<Arc<dyn Source>> {
        self.store()?.whole(self.settle(at)?.id, step)
    }

    /// The step from nothing to the table at a snapshot.
    pub fn step_to(&self, at: SnapshotId) -> Result<Step> {
        let Some(snapshot) = self.lake.snapshots(at, at)?.first().cloned() else { bail!("snapshot {at} has expired") };
        Ok(Step { snapshot, ..self.net_step(None, at)? })
    }

    /// Whether DuckLake has not kept the table's rows as of a snapshot.
    pub fn is_lost_at(&self, at: SnapshotId) -> Result<bool> {
        Ok(self.store()?.losses()?.iter().any(|loss| (loss.first..loss.last).contains(&at)))
    }

    pub fn has_table(&self, table: ObjectId) -> bool {
        self.eras.iter().any(|era| era.table().id == table)
    }

    /// The table ids of a step's two sides.
    pub fn tables_of(&self, step: &Step) -> [ObjectId; 2] {
        step.eras().unwrap_or_default().map(|era| self.eras[era].table().id)
    }

    fn era_of(&self, table: ObjectId) -> Result<usize> {
        let Some(era) = self.eras.iter().rposition(|era| era.table().id == table) else {
            bail!("internal error, please report it: the table with id {table} is no part of this history")
        };
        Ok(era)
    }

    /// Whether one of its table ids had a column altered, added or dropped that the key or the row filter reads.
    pub fn alters_what_it_matches(&self, table: ObjectId, window: Window) -> Result<bool> {
        let read: HashSet<Thread> = self.fields.matched_or_filtered().map(|field| field.thread).collect();
        let columns = |at| -> Result<Vec<_>> {
            let all = self.eras[self.era_of(table)?].columns_at(at)?;
            Ok(all.into_iter().filter(|(thread, _)| read.contains(thread)).collect())
        };
        Ok(columns(window.before)? != columns(window.after)?)
    }

    /// Any rows in the columns that one of its table ids had at a snapshot, as the new side of a batch.
    pub fn batch_of(&self, table: ObjectId, at: SnapshotId, rows: Arc<dyn Source>) -> Result<Batch> {
        let era = self.era_of(table)?;
        let columns = self.eras[era].columns_at(at)?;
        let slots = Slot::all(&self.fields, [&columns, &columns], false, |field, _, column| {
            self.replacements(field, era, column)
        });
        Ok(Batch::new(slots, [None, Some(rows)], i64::MAX))
    }

    /// Fails unless rowids follow each row through all these steps.
    pub fn require_rowids(self: &Arc<Self>, steps: &[Step]) -> Result<()> {
        let outdated = (!self.rowids_hold()?).then_some((self.range.end, Doubt::Outdated));
        let doubt = self.rowid_doubts(steps.to_vec())?.first().copied().or(outdated);
        doubt.map_or(Ok(()), |(step, doubt)| Err(self.refuse(step, doubt)))
    }

    /// Fails if the archive left out rows that its key paired, though their rowids differed.
    pub fn require_archived_rowids(self: &Arc<Self>) -> Result<()> {
        let steps = self.steps()?;
        self.check_archived_rowids(&steps).and_then(|()| self.require_rowids(&steps))
    }

    /// Those of these steps in which a rowid may not say which old row a new one was.
    pub fn steps_without_rowids(self: &Arc<Self>, steps: Vec<Step>) -> Result<Vec<SnapshotId>> {
        Ok(self.rowid_doubts(steps)?.into_iter().map(|(step, _)| step).collect())
    }

    fn deeds(&self, step: &Step) -> Result<Deeds> {
        let (deeds, blurred) = (self.store()?.deeds(&step.snapshot)?, step.gap().is_some());
        let (inserted, deleted) = (deeds.inserted || blurred || step.old.is_none(), deeds.deleted || blurred);
        Ok(Deeds {
            inserted: inserted && step.new.is_some(),
            deleted: deleted && step.old.and(step.new).is_some(),
            ..deeds
        })
    }

    /// The passages of those steps that may have rows. A table that is dropped has none: it ends with all it had.
    pub fn passages(self: &Arc<Self>, steps: &[Step]) -> Result<impl Iterator<Item = Result<Passage>> + use<>> {
        let mut with_rows = Vec::new();
        for step in steps {
            let Deeds { inserted: new_rows, deleted: old_rows, .. } = self.deeds(step)?;
            with_rows.push(Step { old_rows, new_rows, ..step.clone() });
        }
        let (history, mut changes) = (self.clone(), self.changes_in(with_rows, ChangeTypes::ALL)?);
        let batches = std::iter::from_fn(move || changes.next_batch().transpose());
        Ok(batches.map(move |batch| history.passage(batch?.1)))
    }

    fn passage(&self, steps: Vec<Step>) -> Result<Passage> {
        let (store, Window { before, after, .. }) = (self.store()?, steps[0].window);
        let new = self.columns_at(after)?;
        if steps[0].old.is_none() {
            return Ok(Passage { columns: [new.clone(), new], rows: [None, Some(self.whole(after)?)], steps });
        }
        let (columns, mut rows) = ([self.columns_at(before)?, new], [None, None]);
        for (at, side) in [Side::Old, Side::New].into_iter().enumerate() {
            // DuckLake's feed gives a commit's old rows in its new columns.
            let window = |step: &Step| Window { single: step.window.single && columns[0] == columns[1], ..step.window };
            let has_rows = |step: &&Step| if side == Side::Old { step.old_rows } else { step.new_rows };
            let windows: Vec<Window> = steps.iter().filter(has_rows).map(window).collect();
            if !windows.is_empty() {
                let directly = store.reads_directly(&windows, &columns[at].iter().collect::<Vec<_>>())?;
                rows[at] = Some(store.changes(side, &windows, directly, false)?);
            }
        }
        Ok(Passage { steps, columns, rows })
    }

    /// What the archive must know of each step besides its rows. A step that needs no record has none.
    pub fn records(self: &Arc<Self>, steps: &[Step]) -> Result<Vec<Record>> {
        let (mut records, doubts) = (Vec::new(), self.rowid_doubts(steps.to_vec())?);
        for step in steps {
            let (id, deeds) = (step.snapshot.id, self.store()?.deeds(&step.snapshot)?);
            if !(deeds.inserted || deeds.deleted || step.blur.is_some() || step.old.is_none()) {
                continue;
            }
            let outdated = self.archived_doubt(std::slice::from_ref(step))?.map(|_| Doubt::Outdated);
            let doubts = doubts.iter().filter(|(at, _)| *at == id).map(|(_, doubt)| *doubt).chain(outdated);
            let word =
                |doubt| Doubt::ARCHIVED.iter().find(|(own, _)| *own == doubt).map(|(_, word)| (*word).to_owned());
            records.push(Record {
                follows_gap: step.gap().is_some(),
                loss: if let Some(Blur::Lost(loss)) = step.blur { Some(loss) } else { None },
                rowid_doubt: doubts.filter_map(word).next(),
                ..Record::new(self.table.id, id, step.window.before, deeds)
            });
        }
        Ok(records)
    }
}
