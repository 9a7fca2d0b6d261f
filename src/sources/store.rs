//! A table's rows at any time: from the archive up to the seam, and from DuckLake's own storage after it.

use std::sync::{Arc, OnceLock};

use super::archived::{Archived, Cancel, Net, Record, Shelf};
use super::deeds::Deeds;
use super::losses::Loss;
use super::storage::Storage;
use super::window::Window;
use crate::diff::{Side, Source};
use crate::host::Result;
use crate::lake::{Column, ColumnHistory, Lake, Object, Reading, Snapshot, SnapshotId};

/// The old rows and the new.
type Sides = [Arc<dyn Source>; 2];

pub struct Store {
    pub live: Arc<Storage>,
    pub(super) lake: Lake,
    pub(super) kept: Option<Kept>,
    late_deletes: OnceLock<Vec<Loss>>,
}

pub(super) struct Kept {
    pub archived: Archived,
    /// The last snapshot that is read from the archive. Expiry also takes the rows that the next snapshot removed.
    pub seam: SnapshotId,
    /// Whether DuckLake has the seam and all after it.
    pub is_joined: bool,
}

/// Where a window's rows are.
enum Place<'a> {
    Live(Window),
    /// In at most one commit.
    Archived(Option<&'a Record>),
    /// They must be netted.
    Spread,
}

impl Store {
    /// As [`Storage::load`].
    pub fn load(
        lake: &Lake,
        tables: &[(&Object, &ColumnHistory)],
        since: SnapshotId,
        read_files: bool,
    ) -> Result<Vec<Self>> {
        let live = Storage::load(lake.live(), tables, since, read_files)?;
        let new = |live, kept| Self { live, lake: lake.clone(), kept, late_deletes: OnceLock::new() };
        let Some(expired) = lake.last_expired() else {
            return Ok(live.into_iter().map(|live| new(live, None)).collect());
        };
        let shelf = Shelf::new(lake, &tables.iter().map(|(table, _)| *table).collect::<Vec<_>>(), since);
        let coverages = lake.coverages()?;
        let store = |live: Arc<Storage>| {
            let kept = coverages.get(&live.table.id).map(|coverage| Kept {
                archived: shelf.table(live.table.id),
                seam: if lake.reads() == Reading::Expired {
                    coverage.reach.min(expired.next())
                } else {
                    coverage.reach
                },
                is_joined: coverage.reach > expired,
            });
            new(live, kept)
        };
        Ok(live.into_iter().map(store).collect())
    }

    /// As [`Storage::of_tables`].
    pub fn of_tables(lake: &Lake, tables: &[&Object], since: SnapshotId) -> Result<Vec<Self>> {
        let columns = lake.column_histories(&tables.iter().map(|table| table.id).collect::<Vec<_>>())?;
        Self::load(lake, &tables.iter().map(|&table| (table, &columns[&table.id])).collect::<Vec<_>>(), since, true)
    }

    fn kept_at(&self, at: SnapshotId) -> Option<&Kept> {
        self.kept.as_ref().filter(|kept| at <= kept.seam)
    }

    /// What the archive says of the commit at this snapshot, if it is read from there.
    pub fn record(&self, at: SnapshotId) -> Result<Option<&Record>> {
        self.kept_at(at).map_or(Ok(None), |kept| kept.archived.record(at))
    }

    pub fn deeds(&self, snapshot: &Snapshot) -> Result<Deeds> {
        if self.kept_at(snapshot.id).is_none() && snapshot.live {
            return self.live.deeds(snapshot);
        }
        let said = snapshot.touch(self.live.table.id);
        let none = Deeds { rewritten: said.rewritten && !said.is_change(), ..Deeds::default() };
        Ok(self.record(snapshot.id)?.map_or(none, |record| Deeds { rewritten: none.rewritten, ..record.deeds }))
    }

    pub fn losses(&self) -> Result<Vec<Loss>> {
        let live = [&self.live.losses()?, self.late_deletes()?].concat();
        let Some(kept) = &self.kept else { return Ok(live) };
        let later = live.into_iter().filter(|loss| loss.last > kept.seam);
        let later = later.map(|loss| Loss { first: loss.first.max(kept.seam.next()), ..loss });
        let records =
            if self.live.since < kept.seam { kept.archived.records(self.live.since, kept.seam)? } else { &[] };
        Ok(records.iter().filter_map(|record| record.loss).chain(later).collect())
    }

    fn late_deletes(&self) -> Result<&[Loss]> {
        match self.late_deletes.get() {
            Some(known) => Ok(known),
            None => self.live.late_deletes(&self.lake).map(|found| &self.late_deletes.get_or_init(|| found)[..]),
        }
    }

    /// A snapshot that DuckLake can read in place of `at`, if no archived commit came after that.
    fn live_stand_in(&self, kept: &Kept, at: SnapshotId, directly: bool) -> Result<Option<SnapshotId>> {
        if !kept.is_joined || !kept.archived.records(at, kept.seam)?.is_empty() {
            return Ok(None);
        }
        // The earlier one keeps out the deletes that a later commit stamped with an id in between.
        let between = self.lake.snapshots(at.next(), kept.seam)?;
        let same_files = directly && !between.iter().any(|snapshot| snapshot.touch(self.live.table.id).rewritten);
        Ok(Some(if same_files { at } else { kept.seam }))
    }

    /// The snapshot at which DuckLake has the table as it was at `at`, if it has.
    pub(super) fn live_state(&self, at: SnapshotId, directly: bool) -> Result<Option<SnapshotId>> {
        let is_misdated =
            || self.late_deletes().map(|all| all.iter().any(|loss| (loss.first..loss.last).contains(&at)));
        if self.kept_at(at).is_some() && (self.lake.reads() != Reading::Expired || is_misdated()?) {
            return Ok(None);
        }
        let Some(kept) = self.kept.as_ref().filter(|kept| at < kept.seam || at == kept.seam && !kept.is_joined) else {
            return Ok(Some(at));
        };
        let reshaped = self.live.columns.changes().iter().any(|&change| at < change && change <= kept.seam);
        if reshaped || self.lake.object_at(self.live.table.id, kept.seam).is_none() {
            return Ok(None);
        }
        self.live_stand_in(kept, at, directly)
    }

    fn place(&self, window: Window, directly: bool) -> Result<Place<'_>> {
        if window.before == SnapshotId::ORIGIN {
            return Ok(self
                .live_state(window.after, directly)?
                .map_or(Place::Spread, |at| Place::Live(Window::state(at))));
        }
        let Some(kept) = self.kept_at(window.before) else { return Ok(Place::Live(window)) };
        if window.after > kept.seam {
            let before = self.live_stand_in(kept, window.before, directly)?;
            return Ok(before.map_or(Place::Spread, |before| Place::Live(Window { before, ..window })));
        }
        let records = kept.archived.records(window.before, window.after)?;
        Ok(match (records.first(), records.last()) {
            (Some(first), Some(last)) if first.snapshot != last.snapshot => Place::Spread,
            (first, _) => Place::Archived(first.filter(|record| !record.is_base)),
        })
    }

    /// The windows as DuckLake's storage reads them, if it has them all.
    fn all_live(&self, windows: &[Window], directly: bool) -> Result<Option<Vec<Window>>> {
        let live =
            |&window: &Window| Ok(if let Place::Live(own) = self.place(window, directly)? { Some(own) } else { None });
        windows.iter().map(live).collect()
    }

    /// Their records, if the archive has them all, each as at most one commit.
    fn all_archived(&self, windows: &[Window]) -> Result<Option<Vec<Record>>> {
        let mut records = Vec::new();
        for &window in windows {
            let Place::Archived(record) = self.place(window, true)? else { return Ok(None) };
            records.extend(record.cloned());
        }
        Ok(Some(records))
    }

    /// Whether a window's rows are worked out from more than one commit of the archive, or from it and the lake.
    pub fn is_spread(&self, window: Window) -> Result<bool> {
        Ok(matches!(self.place(window, true)?, Place::Spread))
    }

    /// Whether a window's rows are the difference of its two ends, as the commits in between do not add up to it.
    pub fn compares_states(&self, window: Window) -> Result<bool> {
        let Some(kept) = self.kept_at(window.before) else { return Ok(false) };
        let has_base = self.records(window)?.iter().any(|record| record.is_base);
        Ok(self.is_spread(window)? && (has_base || window.after > kept.seam && !kept.is_joined))
    }

    /// Whether these columns of these windows can be read in one query.
    pub fn reads_directly(&self, windows: &[Window], columns: &[&Column]) -> Result<bool> {
        match self.all_live(windows, true)? {
            Some(live) => self.live.reads_directly(&live, columns),
            None => Ok(self.all_archived(windows)?.is_some()),
        }
    }

    /// As [`Storage::changes`]. With a key, equal rows of a long window cancel whatever their rowids.
    pub fn changes(&self, side: Side, windows: &[Window], directly: bool, keyed: bool) -> Result<Arc<dyn Source>> {
        let live = self.all_live(windows, directly)?;
        let Some(kept) = self.kept.as_ref().filter(|_| live.is_none()) else {
            return Ok(self.live.changes(side, live.as_deref().unwrap_or(windows), directly));
        };
        let Window { before, after, .. } = windows[0];
        if let Some(records) = self.all_archived(windows)? {
            return Ok(kept.archived.images(side, records, (windows.len() == 1).then_some(after)));
        }
        let (columns, records) = (self.live.columns.at(after)?, kept.archived.records(before, after.min(kept.seam))?);
        let mut parts = kept.archived.both(records);
        if self.compares_states(windows[0])? {
            parts = vec![(Side::Old, self.whole(before, before)?), (Side::New, self.whole(after, after)?)];
        } else if after > kept.seam {
            let rest = [Window { before: records.last().map_or(before, |last| last.snapshot), after, single: false }];
            let directly = self.reads_directly(&rest, &columns.iter().collect::<Vec<_>>())?;
            for side in [Side::Old, Side::New] {
                parts.push((side, self.changes(side, &rest, directly, keyed)?));
            }
        }
        Ok(Arc::new(Net {
            parts,
            columns,
            side,
            step: after,
            cancel: if keyed { Cancel::Equals } else { Cancel::Copies },
        }))
    }

    /// As [`Storage::state`].
    pub fn state(&self, at: SnapshotId, step: SnapshotId, directly: bool) -> Result<Arc<dyn Source>> {
        match (&self.kept, self.live_state(at, directly)?) {
            (Some(kept), None) => kept.archived.state(at, step),
            (_, live) => Ok(self.live.state(live.unwrap_or(at), step, directly)),
        }
    }

    /// The table at a snapshot, for a caller that reads all its columns.
    pub fn whole(&self, at: SnapshotId, step: SnapshotId) -> Result<Arc<dyn Source>> {
        let columns = self.live.columns.at(at)?;
        self.state(at, step, self.reads_directly(&[Window::state(at)], &columns.iter().collect::<Vec<_>>())?)
    }

    /// Both sides of the rebuild that made this table at a snapshot, if the archive has only the rows that differed.
    pub fn rebuild(&self, at: SnapshotId) -> Result<Option<(&Record, Sides)>> {
        let record = self.record(at)?.filter(|record| record.replaced.is_some());
        let both = |(kept, record): (&Kept, _)| {
            (record, [Side::Old, Side::New].map(|side| kept.archived.side_of(side, record)))
        };
        Ok(self.kept.as_ref().zip(record).map(both))
    }

    /// The archive's records within a window.
    pub fn records(&self, window: Window) -> Result<&[Record]> {
        let kept = self.kept_at(window.before.next());
        kept.map_or(Ok(&[]), |kept| kept.archived.records(window.before, window.after.min(kept.seam)))
    }

    /// Roughly how many rows a window holds.
    pub fn volume(&self, window: Window) -> Result<i64> {
        let archived: i64 = self.records(window)?.iter().map(|record| record.removed + record.added).sum();
        Ok(archived + if self.kept_at(window.after).is_some() { 0 } else { self.live.volume(window) })
    }

    /// About the most rows that one side of these windows can have.
    pub fn most_rows(&self, side: Side, windows: &[Window]) -> Result<i64> {
        let live = self.all_live(windows, true)?;
        let Some(kept) = self.kept.as_ref().filter(|_| live.is_none()) else {
            return Ok(self.live.most_rows(side, live.as_deref().unwrap_or(windows)));
        };
        let rows = |&window: &Window| match window {
            Window { before: SnapshotId::ORIGIN, after, .. } => kept.archived.rows_at(after),
            _ if window.after <= kept.seam => Ok(self.records(window)?.iter().map(|record| record.rows(side)).sum()),
            _ => Ok(self.volume(window)?
                + self.live.most_rows(side, &[window])
                + if kept.is_joined { 0 } else { kept.archived.rows_at(kept.seam)? }),
        };
        windows.iter().map(rows).sum()
    }

    /// Whether it is not known that the table had rows at a snapshot.
    pub fn may_be_empty(&self, at: SnapshotId) -> Result<bool> {
        self.kept_at(at).map_or(Ok(self.live.may_be_empty(at)), |kept| Ok(kept.archived.rows_at(at)? == 0))
    }
}
