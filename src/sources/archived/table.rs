//! What the archive has of one table id.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::images::Images;
use super::net::{Cancel, Net};
use super::record::Record;
use crate::diff::{Digest, Side, Source};
use crate::host::Result;
use crate::lake::{Lake, Object, ObjectId, SnapshotId, archive, id_list};
use crate::sql::Column;

type Records = HashMap<ObjectId, Vec<Record>>;

/// The records of some tables, read when first needed, in one query for all.
pub struct Shelf {
    lake: Lake,
    /// With those that they replaced.
    tables: Vec<ObjectId>,
    since: SnapshotId,
    recent: OnceLock<Records>,
    all: OnceLock<Records>,
}

impl Shelf {
    /// Only a whole version needs the records up to `since`.
    pub fn new(lake: &Lake, tables: &[&Object], since: SnapshotId) -> Arc<Self> {
        let tables = Vec::from_iter(lake.ancestry(tables));
        Arc::new(Self { lake: lake.clone(), tables, since, recent: OnceLock::new(), all: OnceLock::new() })
    }

    pub fn table(self: &Arc<Self>, table: ObjectId) -> Archived {
        Archived { shelf: self.clone(), table }
    }

    fn records(&self, table: ObjectId, after: SnapshotId) -> Result<&[Record]> {
        let all = after < self.since || self.since == SnapshotId::ORIGIN || self.all.get().is_some();
        let (known, since) = if all { (&self.all, SnapshotId::ORIGIN) } else { (&self.recent, self.since) };
        if known.get().is_none() {
            let loaded = self.load(since).map_err(|error| error.during("reading the archive's list of commits"))?;
            known.get_or_init(|| loaded);
        }
        Ok(known.get().and_then(|all| all.get(&table)).map_or(&[], Vec::as_slice))
    }

    fn load(&self, since: SnapshotId) -> Result<Records> {
        let (commits, tables) = (archive::table(&self.lake.name, archive::COMMITS), id_list(&self.tables));
        let sql = format!("FROM {commits} WHERE snapshot_id > {since} AND table_id IN {tables}");
        let mut all = Records::new();
        for row in self.lake.db.query(&sql)? {
            let record = Record::read(&row)?;
            all.entry(record.table).or_default().push(record);
        }
        all.values_mut().for_each(|own| own.sort_by_key(|record| (record.snapshot, record.is_base)));
        Ok(all)
    }
}

#[derive(Clone)]
pub struct Archived {
    shelf: Arc<Shelf>,
    table: ObjectId,
}

impl Archived {
    /// Whether or not any of it has expired.
    pub fn open(lake: &Lake, table: &Object) -> Self {
        Shelf::new(lake, &[table], SnapshotId::ORIGIN).table(table.id)
    }

    /// Those of the snapshots after `before`, up to `after`. A base follows the commit of its snapshot.
    pub fn records(&self, before: SnapshotId, after: SnapshotId) -> Result<&[Record]> {
        let all = self.shelf.records(self.table, before)?;
        let until = |id: SnapshotId| all.partition_point(|record| record.snapshot <= id);
        Ok(&all[until(before)..until(after).max(until(before))])
    }

    pub fn record(&self, at: SnapshotId) -> Result<Option<&Record>> {
        Ok(self.records(at.previous(), at)?.first())
    }

    /// The records whose rows add up to the table at a snapshot, oldest first: from its last base or else its first.
    pub(in crate::sources) fn chain(&self, at: SnapshotId, from_last_base: bool) -> Result<Vec<Record>> {
        let (mut chain, mut next) = (Vec::new(), Some((self.table, at)));
        while let Some((table, at)) = next.take() {
            let own = Self { table, ..self.clone() };
            let records = own.records(SnapshotId::ORIGIN, at)?;
            let base = records.iter().rposition(|record| record.is_base).filter(|_| from_last_base);
            let records = &records[base.unwrap_or(0)..];
            chain.extend(
                records
                    .iter()
                    .enumerate()
                    .rev()
                    .filter(|(nth, own)| *nth == 0 || !own.is_base)
                    .map(|(_, own)| own.clone()),
            );
            let earlier = |first: &Record| Some((first.replaced?, first.previous)).filter(|_| first.previous < at);
            next = records.first().and_then(earlier);
        }
        chain.reverse();
        Ok(chain)
    }

    /// One side of these records, read in the columns of this table. Each is its own step, unless one is given.
    pub fn images(&self, side: Side, records: Vec<Record>, step: Option<SnapshotId>) -> Arc<dyn Source> {
        Arc::new(Images { lake: self.shelf.lake.clone(), table: self.table, side, records, step, locates: false })
    }

    /// The same in the columns of `table`, with each row's locator in `merged`.
    pub fn located(&self, table: ObjectId, side: Side, records: Vec<Record>) -> Arc<dyn Source> {
        Arc::new(Images { lake: self.shelf.lake.clone(), table, side, records, step: None, locates: true })
    }

    /// One side of a commit. That of a rebuild has its old rows in the columns of the table that it replaced.
    pub fn side_of(&self, side: Side, record: &Record) -> Arc<dyn Source> {
        let table = record.replaced.filter(|_| side == Side::Old).unwrap_or(self.table);
        Self { table, ..self.clone() }.images(side, vec![record.clone()], None)
    }

    /// What these records removed, and what they added.
    pub(in crate::sources) fn both(&self, records: &[Record]) -> Vec<(Side, Arc<dyn Source>)> {
        let any = |side: &Side| records.iter().any(|record| record.rows(*side) > 0);
        let images = |side| (side, self.images(side, records.to_vec(), None));
        [Side::Old, Side::New].into_iter().filter(any).map(images).collect()
    }

    /// What these records added, less what they removed.
    pub(in crate::sources) fn sum(&self, records: &[Record], columns: &[Column], rowids: bool) -> Result<Digest> {
        self.both(records).into_iter().try_fold(Digest::default(), |sum, (side, rows)| {
            let digest = Digest::of_source(&self.shelf.lake.db, &*rows, columns, rowids)?;
            Ok(if side == Side::Old { sum.less(digest) } else { sum.plus(digest) })
        })
    }

    /// That of the table's values at a snapshot.
    pub fn digest(&self, at: SnapshotId, columns: &[Column]) -> Result<Digest> {
        self.sum(&self.chain(at, true)?, columns, false)
    }

    pub fn rows_at(&self, at: SnapshotId) -> Result<i64> {
        Ok(self.chain(at, true)?.iter().map(|record| record.added - record.removed).sum())
    }

    /// The whole table as of `at`, as rows of `step`.
    pub fn state(&self, at: SnapshotId, step: SnapshotId) -> Result<Arc<dyn Source>> {
        let (parts, columns) = (self.both(&self.chain(at, true)?), self.shelf.lake.columns(self.table, at)?);
        Ok(Arc::new(Net { parts, columns, side: Side::New, step, cancel: Cancel::ToState }))
    }
}
