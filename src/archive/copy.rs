//! Copies the new history of one table id.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::pairs::Pairs;
use super::row_tables::RowTables;
use crate::diff::Digest;
use crate::history::{History, Passage, Step};
use crate::host::{Call, Result};
use crate::lake::archive::{self, Coverage};
use crate::lake::{Column, ObjectId, SnapshotId};
use crate::sources::archived::coding::is_fragile;
use crate::sources::archived::{Archived, Record};
use crate::sql::same_name;
use crate::sql::types::Type;

pub struct Copy<'a> {
    pub call: &'a Call,
    pub history: &'a Arc<History>,
    pub steps: &'a [Step],
    /// The stored key of the table that ends its lineage, and that table.
    pub key: (ObjectId, &'a [Column]),
    /// The table that it replaced as it was created, if the archive has that one to its end.
    pub replaced: Option<&'a History>,
}

/// Whether a value that was stored under `old` may read otherwise under `new`, by the way that it got there.
fn may_round(old: &[Column], new: &[Column]) -> bool {
    let is_integer = |column: &Column| Type::Plain(column.sql_type()).integer_bits().is_some();
    let retyped = |(was, is): (&Column, &Column)| match is.children() {
        [] => was.shape != is.shape && !(is_integer(was) && is_integer(is)),
        children => may_round(was.children(), children),
    };
    new.iter().filter_map(|is| Some((old.iter().find(|was| was.id == is.id)?, is))).any(retyped)
}

impl Copy<'_> {
    /// Extends `coverage`, which is None for a table that the archive does not have, and returns the new records.
    pub fn run(&self, tables: &mut RowTables, coverage: &mut Option<Coverage>) -> Result<Vec<Record>> {
        let (history, lake) = (self.history, &self.history.lake);
        let mut records = history.records(self.steps)?;
        for passage in history.passages(self.steps)? {
            let (mut passage, id) = (passage?, |step: &Step| step.snapshot.id);
            let own = records.partition_point(|record| record.snapshot < id(&passage.steps[0]))
                ..records.partition_point(|record| record.snapshot <= id(&passage.steps[passage.steps.len() - 1]));
            let own = &mut records[own];
            if let Some(replaced) = self.replaced.filter(|_| passage.steps[0].old.is_none()) {
                self.start_from(replaced, &mut passage, &mut own[0])?;
            }
            self.write(tables, &passage, own)?;
        }
        let is_new = coverage.is_none();
        let (mut holes, bases) = (coverage.clone().unwrap_or_default().holes, self.bases(coverage.as_ref(), &records)?);
        holes.extend((is_new && bases.contains(&lake.oldest)).then(|| SnapshotId(0)..=lake.oldest.previous()));
        holes.extend(self.steps.iter().filter_map(Step::gap));
        for at in bases {
            let step = history.step_to(at)?;
            let deeds = history.store()?.deeds(&step.snapshot)?;
            let mut base = [Record { is_base: true, ..Record::new(history.table.id, at, at, deeds) }];
            let columns = history.columns_at(at)?;
            let passage = Passage {
                steps: vec![step],
                columns: [columns.clone(), columns],
                rows: [None, Some(history.whole(at)?)],
            };
            self.write(tables, &passage, &mut base)?;
            records.extend(base);
        }
        if !is_new || !records.is_empty() {
            *coverage = Some(Coverage { reach: lake.head, holes });
        }
        Ok(records)
    }

    /// The snapshots at which the table is not the sum of its earlier changes, and so is stored whole.
    fn bases(&self, coverage: Option<&Coverage>, records: &[Record]) -> Result<BTreeSet<SnapshotId>> {
        let (history, mut bases) = (self.history, BTreeSet::new());
        match coverage {
            None => bases.extend((history.lake.oldest.0 > 0).then_some(history.lake.oldest)),
            Some(coverage) => bases.extend(self.was_rounded(coverage.reach)?.then_some(coverage.reach.next())),
        }
        bases.extend(records.iter().filter_map(|record| Some(record.loss?.last)));
        for step in self.steps.iter().filter(|step| step.structural && step.old == step.new) {
            let (old, new) = (history.columns_at(step.window.before)?, history.columns_at(step.snapshot.id)?);
            bases.extend(may_round(&old, &new).then_some(step.snapshot.id));
        }
        let mut kept = BTreeSet::new();
        for at in bases {
            kept.extend((history.exists_at(at) && history.lake.live().has_snapshot(at)?).then_some(at));
        }
        Ok(kept)
    }

    /// Whether a flush has changed values since they were archived.
    fn was_rounded(&self, reach: SnapshotId) -> Result<bool> {
        let (history, live, id) = (self.history, self.history.lake.live(), self.history.table.id);
        let columns: Vec<Column> = history.columns_at(reach)?.into_iter().filter(is_fragile).collect();
        if columns.is_empty() || !live.snapshots(reach.next(), live.head)?.iter().any(|later| later.touch(id).flushed) {
            return Ok(false);
        }
        if !live.has_snapshot(reach)? {
            return Ok(true);
        }
        let archived = Archived::open(&history.lake, &history.table).digest(reach, &columns)?;
        Ok(archived != Digest::of_source(&live.db, &*history.store()?.live.whole(reach)?, &columns, false)?)
    }

    /// Makes a table's first passage the changes from the table that it replaced, if they have the same columns.
    fn start_from(&self, replaced: &History, passage: &mut Passage, record: &mut Record) -> Result<()> {
        let previous = record.snapshot.previous();
        let (had, has) = (replaced.columns_at(previous)?, &passage.columns[1]);
        let namesake =
            |is: &Column| had.iter().find(|was| was.name == is.name && was.sql_type() == is.sql_type()).cloned();
        let had = has.iter().map(namesake).collect::<Option<Vec<_>>>().filter(|found| found.len() == had.len());
        if let Some(had) = had.filter(|_| !record.follows_gap && !self.key_in(has).is_empty()) {
            (passage.columns[0], passage.rows[0]) = (had, Some(replaced.whole_as_of(previous, record.snapshot)?));
            (record.replaced, record.previous) = (Some(replaced.table.id), previous);
        }
        Ok(())
    }

    /// Any key that does not repeat would do, so an earlier table's is found by name.
    fn key_in(&self, columns: &[Column]) -> Vec<usize> {
        let (holder, key) = self.key;
        let is_part = |part: &Column, own: &Column| {
            if holder == self.history.table.id { own.id == part.id } else { same_name(&own.name, &part.name) }
        };
        let found = key.iter().map(|part| columns.iter().position(|own| is_part(part, own)));
        found.collect::<Option<_>>().unwrap_or_default()
    }

    fn write(&self, tables: &mut RowTables, passage: &Passage, records: &mut [Record]) -> Result<()> {
        let (table, is_rebuild) = (&self.history.table, records[0].replaced.is_some());
        let same_columns = is_rebuild || passage.columns[0] == passage.columns[1];
        let key = if same_columns { self.key_in(&passage.columns[1]) } else { Vec::new() };
        let pairs = Pairs { db: &self.call.db, passage, table: table.id, is_base: records[0].is_base, is_rebuild, key };
        let name = tables.get(self.call, table, pairs.columns())?;
        pairs.write(&archive::table(&self.history.lake.name, &name), records)?;
        records.iter_mut().filter(|record| record.stored > 0).for_each(|record| record.rows_in = Some(name.clone()));
        Ok(())
    }
}
