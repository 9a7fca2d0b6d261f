//! The hashes of the rows that each commit removed from a table and added to it.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::encoding::Hash;
use super::row_hash::{keeps_hashes, row_hash};
use crate::diff::{Side, Source};
use crate::history::{History, Step};
use crate::host::{Cell, Cells, Connection, Result};
use crate::lake::{Column, SnapshotId};
use crate::sources::Replay;
use crate::sql::join;

/// Rows with the columns in which they are hashed.
type Part = (Side, Arc<dyn Source>, Vec<Column>);

/// The changes of some commits.
pub struct Hashes {
    pub steps: Vec<SnapshotId>,
    /// `step, row_hash, net`, where one hash may stand several times.
    pub sql: String,
}

impl Hashes {
    fn of(steps: Vec<SnapshotId>, parts: &[Part]) -> Result<Self> {
        let select = |(side, rows, columns): &Part| {
            let (rows, net) =
                (rows.images("hashed", &columns.iter().collect::<Vec<_>>())?, if *side == Side::Old { -1 } else { 1 });
            Ok(format!("SELECT step, {} AS row_hash, {net}::BIGINT AS net FROM ({rows})", row_hash(columns)))
        };
        Ok(Self { steps, sql: join(parts.iter().map(select).collect::<Result<Vec<_>>>()?, "\nUNION ALL\n") })
    }

    /// Of a whole table.
    pub fn of_state(at: SnapshotId, rows: Arc<dyn Source>, columns: Vec<Column>) -> Result<Self> {
        Self::of(vec![at], &[(Side::New, rows, columns)])
    }
}

/// From this many steps that change every row's hash, keeping a copy of the table costs less than reading it afresh.
const WORTH_A_REPLAY: usize = 3;

/// One table id, among those that it may have replaced.
pub struct Walk<'a> {
    pub history: &'a Arc<History>,
    pub all: &'a [Arc<History>],
}

impl<'a> Walk<'a> {
    /// The table that the commit at `at` dropped as it made this one under that name, and its last version.
    pub fn replaced(&self, at: SnapshotId) -> Result<Option<(&'a Arc<History>, SnapshotId)>> {
        let Some(own) = self.history.lake.object_at(self.history.table.id, at).filter(|own| own.span.begin == at)
        else {
            return Ok(None);
        };
        let gave_way = |other: &&Arc<History>| {
            other.table.span.end == Some(at) && (&other.table.schema, &other.table.name) == (&own.schema, &own.name)
        };
        let Some(other) = self.all.iter().find(gave_way) else { return Ok(None) };
        Ok(other.lake.snapshot_before(at)?.filter(|&last| other.exists_at(last)).map(|last| (other, last)))
    }

    /// The snapshot at which its history starts with rows that no commit is known to have added.
    pub fn start(&self) -> Option<SnapshotId> {
        let (history, oldest) = (self.history, self.history.lake.oldest);
        (history.range.start.is_none() && history.exists_at(oldest)).then_some(oldest)
    }

    /// Calls `take` for the start, if asked, and for all these steps.
    pub fn each(
        &self,
        start: Option<SnapshotId>,
        steps: &[Step],
        mut take: impl FnMut(Hashes) -> Result<()>,
    ) -> Result<()> {
        let (history, mut plain, mut reshaping) = (self.history, Vec::new(), Vec::new());
        let whole = |side, table: &History, at, step| -> Result<Part> {
            Ok((side, table.whole_as_of(at, step)?, table.columns_at(at)?))
        };
        if let Some(at) = start {
            take(Hashes::of(vec![at], &[whole(Side::New, history, at, at)?])?)?;
        }
        for step in steps.iter().filter(|step| step.new.is_some()) {
            let (before, at) = (step.window.before, step.snapshot.id);
            if step.old.is_some() {
                let rehashes = step.structural && !keeps_hashes(&history.columns_at(before)?, &history.columns_at(at)?);
                if rehashes { &mut reshaping } else { &mut plain }.push(step.clone());
                continue;
            }
            let parts = match self.replaced(at)? {
                None => vec![whole(Side::New, history, at, at)?],
                Some((table, before)) => match self.archived_rebuild(table, before, at)? {
                    Some(parts) => parts,
                    None => vec![whole(Side::Old, table, before, at)?, whole(Side::New, history, at, at)?],
                },
            };
            take(Hashes::of(vec![at], &parts)?)?;
        }
        let mut replay = Replay::new(history.store()?);
        for step in &reshaping {
            let (before, at) = (step.window.before, step.snapshot.id);
            if reshaping.len() >= WORTH_A_REPLAY {
                replay.advance(history.settle(before)?.id)?;
            }
            let part = |side, end| -> Result<Part> {
                Ok((side, replay.whole(history.settle(end)?.id, at)?, history.columns_at(end)?))
            };
            take(Hashes::of(vec![at], &[part(Side::Old, before)?, part(Side::New, at)?])?)?;
        }
        for passage in history.passages(&plain)? {
            let passage = passage?;
            let sides = [Side::Old, Side::New].into_iter().zip(passage.rows).zip(passage.columns);
            let parts: Vec<Part> = sides.filter_map(|((side, rows), columns)| Some((side, rows?, columns))).collect();
            take(Hashes::of(passage.steps.iter().map(|step| step.snapshot.id).collect(), &parts)?)?;
        }
        Ok(())
    }

    /// Only the rows that differed, where the archive has those and the others kept their hashes.
    fn archived_rebuild(&self, replaced: &History, before: SnapshotId, at: SnapshotId) -> Result<Option<Vec<Part>>> {
        fn same_ids(old: &[Column], new: &[Column]) -> bool {
            old.iter()
                .zip(new)
                .all(|(was, is)| (was.id, &was.name) == (is.id, &is.name) && same_ids(was.children(), is.children()))
        }
        let (had, has) = (replaced.columns_at(before)?, self.history.columns_at(at)?);
        let rebuild = self.history.store()?.rebuild(at)?;
        let rebuild = rebuild.filter(|(record, _)| record.replaced == Some(replaced.table.id) && same_ids(&had, &has));
        Ok(rebuild.map(|(_, [old, new])| vec![(Side::Old, old, had), (Side::New, new, has)]))
    }
}

/// Stands for a multiset of rows within one call. Its key is random, so no forger can aim at a sum.
pub struct Adder(RandomState);

pub type Sum = u64;

fn read(columns: &[Cells], row: usize) -> Result<(SnapshotId, Hash, i64)> {
    match [0, 1, 2].map(|column| columns[column].get(row)) {
        [Cell::Integer(step), Cell::Blob(hash), Cell::Integer(net)] if hash.len() == 32 => {
            Ok((SnapshotId(step as i64), std::array::from_fn(|at| hash[at]), net as i64))
        }
        _ => bail!("a row's hash is not 32 bytes"),
    }
}

/// Calls `take` for each row of a query that cannot stall, and has the columns of [`Hashes::sql`].
pub fn each_row(db: &Arc<Connection>, sql: &str, mut take: impl FnMut(SnapshotId, Hash, i64)) -> Result<()> {
    db.stream_as_written(sql)?.each_chunk(|columns| {
        (0..columns[0].rows()).try_for_each(|row| read(columns, row).map(|(step, hash, net)| take(step, hash, net)))
    })
}

/// Up to here a sort of our own, at 48 bytes a row, takes a third of the time. DuckDB's can spill to disk.
const SORTED_IN_MEMORY: i64 = 2_500_000;
const HASHES: &str = "temp.main.lakeledger_hashes";

/// Calls `take` for each row of [`Hashes::sql`], by hash and then by step.
fn in_order(db: &Arc<Connection>, sql: &str, mut take: impl FnMut(SnapshotId, Hash, i64)) -> Result<()> {
    let count = db.execute_as_written(&format!("CREATE OR REPLACE TEMP TABLE {HASHES} AS {sql}"))?;
    if count > SORTED_IN_MEMORY {
        return each_row(db, &format!("FROM {HASHES} ORDER BY row_hash ASC, step ASC"), take);
    }
    let mut rows = Vec::with_capacity(count as usize);
    each_row(db, &format!("FROM {HASHES}"), |step, hash, net| rows.push((hash, step, net)))?;
    let start = |hash: &Hash| u64::from_be_bytes(std::array::from_fn(|at| hash[at]));
    rows.sort_unstable_by(|a, b| start(&a.0).cmp(&start(&b.0)).then_with(|| a.cmp(b)));
    rows.into_iter().for_each(|(hash, step, net)| take(step, hash, net));
    Ok(())
}

impl Adder {
    pub fn new() -> Self {
        Self(RandomState::new())
    }

    fn of(&self, hash: &Hash, net: i64) -> Sum {
        self.0.hash_one(hash).wrapping_mul(net as u64)
    }

    /// What each step adds to the table's sum.
    pub fn sums(&self, db: &Arc<Connection>, sql: &str, into: &mut BTreeMap<SnapshotId, Sum>) -> Result<()> {
        db.stream_staged(sql)?.each_chunk(|columns| {
            for row in 0..columns[0].rows() {
                let (step, hash, net) = read(columns, row)?;
                let sum = into.entry(step).or_default();
                *sum = sum.wrapping_add(self.of(&hash, net));
            }
            Ok(())
        })
    }

    /// The leaf and the sum of each step whose rows do not all cancel.
    pub fn leaves(&self, db: &Arc<Connection>, sql: &str) -> Result<BTreeMap<SnapshotId, (Hash, Sum)>> {
        let (mut leaves, mut open) = (BTreeMap::<SnapshotId, (Sha256, Sum)>::new(), None);
        let mut close = |open: Option<(SnapshotId, Hash, i64)>| {
            if let Some((step, hash, net)) = open.filter(|(.., net)| *net != 0) {
                let (leaf, sum) = leaves.entry(step).or_default();
                leaf.update(hash);
                leaf.update(net.to_be_bytes());
                *sum = sum.wrapping_add(self.of(&hash, net));
            }
        };
        in_order(db, sql, |step, hash, net| match &mut open {
            Some((own, same, sum)) if (*own, *same) == (step, hash) => *sum += net,
            _ => close(open.replace((step, hash, net))),
        })?;
        close(open);
        Ok(leaves.into_iter().map(|(step, (leaf, sum))| (step, (leaf.finalize().into(), sum))).collect())
    }
}
