//! Holds the archive against the snapshots that DuckLake still has.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::schema::not_its_own;
use crate::diff::{Digest, Side};
use crate::history::Step;
use crate::history::{History, Witness};
use crate::host::{Call, Result};
use crate::lake::{Column, Lake, Listing, Object, Range, Snapshot, SnapshotId};
use crate::sources::archived::coding::is_fragile;
use crate::sources::archived::{Archived, Record};

pub struct Mismatch {
    pub table: Option<String>,
    pub snapshot: SnapshotId,
    /// Whether the archive is as lakeledger reads the lake, and only DuckLake's own time travel says otherwise.
    pub is_doubt: bool,
}

impl Mismatch {
    pub fn cause(&self) -> String {
        let (what, at) = (self.table.as_deref().unwrap_or("the catalog"), self.snapshot);
        match self.is_doubt {
            true => {
                format!("DuckLake's own time travel gives other rows of {what} at snapshot {at} than its files hold")
            }
            false => format!("the archive and the lake differ on {what} at snapshot {at}, so one of them was altered"),
        }
    }
}

/// The first for the catalog, and for each of these table ids that changed in the part of `range` that both have.
pub fn mismatches(call: &Call, lake: &Lake, ids: &[Object], range: Range) -> Result<Vec<Mismatch>> {
    let (live, Some(mark)) = (lake.live(), lake.mark()?) else { return Ok(Vec::new()) };
    call.work_in_utc()?;
    let start = range.start.unwrap_or(live.oldest);
    let mut found = Vec::from_iter(first_unlike_in_catalog(live, start)?.map(|snapshot| Mismatch {
        table: None,
        snapshot,
        is_doubt: false,
    }));
    let mut ranges = Vec::new();
    for (id, table) in ids.iter().map(|table| (table.id, table)) {
        let reach = lake.coverages()?.get(&id).map(|coverage| coverage.reach.min(mark.written_at));
        let end = reach.map(|reach| live.snapshot_before(reach.next())).transpose()?.flatten();
        let is_live = live.objects().iter().any(|own| own.id == id);
        let matters =
            |end: &SnapshotId| is_live && start <= *end && table.span.end.is_none_or(|dropped| dropped >= start);
        ranges.extend(end.filter(matters).map(|end| (table.clone(), Range { start: Some(start), end })));
    }
    ranges.retain(|(table, range)| live.renames(table).first().is_some_and(|first| first.span.begin <= range.end));
    let histories = History::as_stored(call, live, &ranges)?;
    for history in &histories {
        let table =
            Table { history, archived: Archived::open(lake, &history.table), others: &histories, until: range.end };
        found.extend(table.first_mismatch().map_err(history.named())?);
    }
    Ok(found)
}

pub fn first_unlike_in_catalog(live: &Lake, start: SnapshotId) -> Result<Option<SnapshotId>> {
    let Some(mark) = live.mark()? else { return Ok(None) };
    let said = |own: &Snapshot| {
        (own.id, own.time, [&own.author, &own.commit_message, &own.commit_extra_info].map(Clone::clone))
    };
    let archived: BTreeMap<_, _> =
        live.read_archived(mark, start, mark.through)?.iter().map(|own| (own.id, said(own))).collect();
    let snapshots = live.snapshots(start, mark.through)?;
    let mut unlike =
        Vec::from_iter(snapshots.iter().find(|own| archived.get(&own.id) != Some(&said(own))).map(|own| own.id));
    for listing in Listing::ALL {
        unlike.extend(live.db.value::<Option<SnapshotId>>(&listing.first_unlike(
            &live.home,
            &live.name,
            mark,
            &not_its_own(live),
        ))?);
    }
    Ok(unlike.into_iter().min())
}

struct Table<'a> {
    /// In the lake as DuckLake has it.
    history: &'a Arc<History>,
    archived: Archived,
    others: &'a [Arc<History>],
    /// The last commit to look at. The table is then looked at whole, as late as the archive has it.
    until: SnapshotId,
}

impl Table<'_> {
    fn first_mismatch(&self) -> Result<Option<Mismatch>> {
        let (history, lake) = (self.history, &self.history.lake);
        let mismatch =
            |snapshot, is_doubt| Some(Mismatch { table: Some(history.table.display_name()), snapshot, is_doubt });
        let (mut steps, start) = (history.steps()?, history.range.start.unwrap_or_default());
        steps.retain(|step| step.snapshot.id <= self.until);
        if steps.is_empty() && self.archived.records(start.previous(), self.until)?.is_empty() {
            return Ok(None);
        }
        steps.retain(|step| step.blur.is_none() && lake.has_snapshot(step.snapshot.id.previous()).unwrap_or(false));
        for passage in history.passages(&steps)? {
            let passage = passage?;
            let (first, last) = (&passage.steps[0], &passage.steps[passage.steps.len() - 1]);
            let records = self.archived.records(first.snapshot.id.previous(), last.snapshot.id)?;
            let is_own = |record: &&Record| {
                !record.is_base && passage.steps.binary_search_by_key(&record.snapshot, |step| step.snapshot.id).is_ok()
            };
            let records: Vec<Record> = records.iter().filter(is_own).cloned().collect();
            let (mut balance, mut rows) = (BTreeMap::<i64, Digest>::new(), passage.rows.clone());
            let mut columns = passage.columns.clone();
            let mut stored = [Side::Old, Side::New].map(|side| self.archived.images(side, records.clone(), None));
            if let [record @ Record { replaced: Some(replaced), .. }] = &records[..] {
                let Some(earlier) = self.others.iter().find(|other| other.table.id == *replaced) else { continue };
                let had = earlier.columns_at(record.previous)?;
                columns[0] =
                    columns[1].iter().filter_map(|is| had.iter().find(|was| was.name == is.name).cloned()).collect();
                (rows[0], stored[0]) = (
                    Some(earlier.whole_as_of(record.previous, record.snapshot)?),
                    self.archived.side_of(Side::Old, record),
                );
            }
            for side in [0, 1] {
                let columns = self.comparable(&columns[side])?;
                for (rows, adds) in [(rows[side].as_ref(), side == 1), (Some(&stored[side]), side == 0)] {
                    for (step, digest) in rows
                        .map(|rows| Digest::of_steps(&lake.db, &**rows, &columns, false))
                        .transpose()?
                        .into_iter()
                        .flatten()
                    {
                        let sum = balance.entry(step).or_default();
                        *sum = if adds { sum.plus(digest) } else { sum.less(digest) };
                    }
                }
            }
            for step in &passage.steps {
                let differs = balance.get(&step.snapshot.id.0).is_some_and(|sum| *sum != Digest::default());
                if differs && !self.ends_alike_after_gap(step)? {
                    return Ok(mismatch(step.snapshot.id, false));
                }
            }
        }
        let last = history.table.span.end.map_or(history.range.end, |end| end.previous().min(history.range.end));
        let is_continued = history.table.span.end.is_some_and(|end| end <= history.range.end && self.is_replaced(end));
        let Some(last) = lake.snapshot_before(last.next())?.filter(|&last| history.exists_at(last) && !is_continued)
        else {
            return Ok(None);
        };
        let (all, rows) = (history.columns_at(last)?, history.whole(last)?);
        let (columns, held) = (self.comparable(&all)?, Digest::of_source(&lake.db, &*rows, &all, false)?);
        let read =
            if columns.len() == all.len() { held } else { Digest::of_source(&lake.db, &*rows, &columns, false)? };
        if history.is_lost_at(last)? {
            return Ok(None);
        }
        Ok(match () {
            _ if self.archived.digest(last, &columns)? != read => mismatch(last, false),
            _ if Witness::new(&lake.db).table(history, last)? != held => mismatch(last, true),
            _ => None,
        })
    }

    /// A retried commit's deletes bear an earlier snapshot's id. Right after a gap, the lake cannot tell them from that
    /// snapshot's own, so only the table that the step leaves can be compared.
    fn ends_alike_after_gap(&self, step: &Step) -> Result<bool> {
        let (history, lake, at) = (self.history, &self.history.lake, step.snapshot.id);
        if !lake.any_expired || lake.has_snapshot(step.window.before.previous())? || !history.exists_at(at) {
            return Ok(false);
        }
        let columns = self.comparable(&history.columns_at(at)?)?;
        Ok(self.archived.digest(at, &columns)? == Digest::of_source(&lake.db, &*history.whole(at)?, &columns, false)?)
    }

    /// Whether a table goes on from this one's archived rows, so that its check is this one's too.
    fn is_replaced(&self, at: SnapshotId) -> bool {
        let goes_on = |other: &Arc<History>| {
            let record = Archived::open(&other.lake, &other.table).record(at).ok().flatten().cloned();
            record.is_some_and(|record| record.replaced == Some(self.history.table.id))
        };
        self.others.iter().filter(|other| other.exists_at(at) && !other.exists_at(at.previous())).any(goes_on)
    }

    /// A flush rounds some types, so the archive may have them better than the lake now does.
    fn comparable(&self, columns: &[Column]) -> Result<Vec<Column>> {
        let (lake, id) = (&self.history.lake, self.history.table.id);
        let may_be_flushed = columns.iter().any(is_fragile)
            && (lake.any_expired || lake.snapshots(lake.oldest, lake.head)?.iter().any(|own| own.touch(id).flushed));
        Ok(columns.iter().filter(|column| !(may_be_flushed && is_fragile(column))).cloned().collect())
    }
}
