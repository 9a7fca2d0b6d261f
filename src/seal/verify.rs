//! Works the chain out again from what is stored, and says where it differs from the seals.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::chain::{ARCHIVING, COMMIT, DEFINITION, Key, LOG, Leaves, Seal, StoredLeaf, stored_leaves};
use super::encoding::{Hash, hex};
use super::erased::Erased;
use super::receipt::Receipt;
use super::rows::{Adder, Walk};
use super::tables::Table;
use super::{catalog, replay};
use crate::archive::first_unlike_in_catalog;
use crate::history::History;
use crate::host::{Call, Error, ErrorKind, Result};
use crate::lake::log::{self, Entry};
use crate::lake::store::{self, Erasure};
use crate::lake::{Lake, Object, ObjectId, ObjectKind, Range, SnapshotId, archive, codebooks};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Altered,
    Missing,
    Erased,
    Verified,
    Unsealed,
}

impl Status {
    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn is_failure(self) -> bool {
        self <= Self::Missing
    }
}

pub struct Verdict {
    pub seal: Option<i64>,
    pub snapshot: Option<SnapshotId>,
    pub table: Option<String>,
    pub status: Status,
    pub detail: String,
}

/// What was kept outside the lake.
#[derive(Default)]
pub struct Outside {
    pub digest: Option<Hash>,
    pub receipt: Option<Receipt>,
}

struct Verifier<'a> {
    call: &'a Call,
    /// With all that its archive has.
    lake: Lake,
    log: Vec<Entry>,
    seals: Vec<Seal>,
    stored: Vec<StoredLeaf>,
    names: HashMap<ObjectId, String>,
    /// Where rows were stored when the call began.
    places: BTreeSet<String>,
    verdicts: Vec<Verdict>,
}

/// In order of seal, and within one the failures first.
pub fn verify(call: &Call, lake: &Lake, outside: &Outside) -> Result<Vec<Verdict>> {
    if lake.pinned {
        bail!(
            "the lake \"{}\" is pinned at snapshot {}, and its seals may reach further. Attach it without the pin",
            lake.name,
            lake.head
        );
    }
    call.work_in_utc()?;
    let (lake, log, stored) = (lake.as_archived(None)?, log::entries(lake, 0)?, stored_leaves(lake)?);
    let seals = log.iter().filter(|entry| entry.action == "sealed").filter_map(Seal::of).collect();
    let mut names: HashMap<_, _> =
        stored.iter().filter_map(|leaf| leaf.key.table.zip(leaf.table_name.clone())).collect();
    names.extend(lake.last_names().into_iter().map(|(id, table)| (id, table.display_name())));
    let (places, unfinished) = (places(&lake)?, store::erasures(&lake)?.into_iter().find(|own| !own.is_finished));
    let mut verifier = Verifier { call, lake, log, seals, stored, names, places, verdicts: Vec::new() };
    verifier.check_log()?;
    let digests = if verifier.seals.is_empty() { Vec::new() } else { verifier.check_seals()? };
    verifier.check_outside(outside, &digests);
    verifier.note_unsealed();
    let mut verdicts = verifier.verdicts;
    // It excuses nothing, as a forger could claim one.
    if let Some(Erasure { table_name, .. }) = unfinished {
        let cause =
            format!(". An erasure from {table_name} is unfinished: let it end or call it again, and then verify");
        verdicts.iter_mut().filter(|own| own.status.is_failure()).for_each(|own| own.detail += &cause);
    }
    verdicts.sort_by_key(|own| {
        (
            own.seal.is_none(),
            own.seal,
            !own.status.is_failure(),
            own.status > Status::Erased,
            own.snapshot.is_none(),
            own.snapshot,
        )
    });
    Ok(verdicts)
}

/// The files and inlined tables that the catalog lists.
fn places(lake: &Lake) -> Result<BTreeSet<String>> {
    let lists = [("path", "data_file"), ("path", "delete_file"), ("table_name", "inlined_data_tables")]
        .map(|(column, table)| format!("SELECT {column} FROM {}", lake.meta(&format!("ducklake_{table}"))));
    lake.db.query(&lists.join(" UNION ALL "))?.iter().map(|row| row.get(0)).collect()
}

impl Verifier<'_> {
    /// What is found after the last seal, or at no snapshot, belongs to no seal.
    fn add(
        &mut self,
        seal: Option<i64>,
        snapshot: Option<SnapshotId>,
        table: Option<ObjectId>,
        status: Status,
        detail: String,
    ) {
        let table = table.map(|id| self.names.get(&id).cloned().unwrap_or_else(|| format!("with id {id}")));
        self.verdicts.push(Verdict { seal, snapshot, table, status, detail });
    }

    fn seal_of(&self, key: &Key) -> Option<i64> {
        self.seals.iter().find(|seal| seal.reaches(key)).map(|seal| seal.id)
    }

    fn add_at(&mut self, at: SnapshotId, table: Option<ObjectId>, status: Status, detail: String) {
        self.add(self.seal_of(&Key::new(COMMIT, at.0, table)), Some(at), table, status, detail);
    }

    fn check_log(&mut self) -> Result<()> {
        for found in replay::unlogged(&self.lake, &self.log)? {
            let seal = self.seals.iter().find(|seal| Some(seal.snapshot) >= found.snapshot).map(|seal| seal.id);
            let detail = format!("{} is not as the log has it", found.what);
            self.verdicts.push(Verdict {
                seal,
                snapshot: found.snapshot,
                table: found.table,
                status: Status::Altered,
                detail,
            });
        }
        let last_sealed = self.seals.last().map_or(0, |seal| seal.entry.id);
        if let Some((id, _)) =
            (last_sealed + 1..).zip(self.log.iter().filter(|own| own.id > last_sealed)).find(|(id, own)| own.id != *id)
        {
            self.add(None, None, None, Status::Altered, format!("entry {id} of the log is gone"));
        }
        let lost: BTreeSet<i64> = self.stored.iter().map(|leaf| leaf.seal).collect();
        for id in lost.into_iter().filter(|id| self.seals.iter().all(|seal| seal.id != *id)).collect::<Vec<_>>() {
            self.add(Some(id), None, None, Status::Altered, "the seal's entry in the log is gone or damaged".into());
        }
        Ok(())
    }

    /// Returns each seal's digest as the history gives it now.
    fn check_seals(&mut self) -> Result<Vec<Hash>> {
        let amendments: Vec<Entry> = self.log.iter().filter(|entry| entry.action == "amended").cloned().collect();
        let mut leaves = catalog::commits(&self.lake, SnapshotId(0), &amendments)?;
        leaves.extend(catalog::log(&self.log));
        if let Some(at) = first_unlike_in_catalog(self.lake.live(), self.lake.live().oldest)? {
            self.add_at(at, None, Status::Altered, "the catalog and the archive's copy of it differ".into());
        }
        let erased = Erased::load(&self.lake, &self.log)?;
        let (histories, unread) = self.check_tables(&erased, &mut leaves)?;
        let mut by_seal = BTreeMap::<i64, [Leaves; 2]>::new();
        for (key, hash) in leaves {
            self.seal_of(&key).map(|seal| by_seal.entry(seal).or_default()[1].insert(key, hash));
        }
        self.stored
            .iter()
            .for_each(|leaf| _ = by_seal.entry(leaf.seal).or_default()[0].insert(leaf.key.clone(), leaf.hash));
        let (mut digests, mut failed) = (Vec::new(), None);
        for seal in self.seals.clone() {
            let [sealed, mut now] = by_seal.remove(&seal.id).unwrap_or_default();
            self.compare(&seal, &sealed, &mut now, &histories, &unread)?;
            digests.push(seal.digest_of(digests.last().copied(), &now));
            let own = self.verdicts.iter().filter(|own| own.seal == Some(seal.id)).map(|own| own.status).min();
            let mut add = |status, detail| self.add(Some(seal.id), Some(seal.snapshot), None, status, detail);
            match (own, failed) {
                (Some(status), _) => failed = failed.or(Some((seal.id, status))),
                (None, Some((first, status))) => add(status, format!("it rests on seal {first}, which does not hold")),
                (None, None) if digests.last() != Some(&seal.digest) => {
                    add(Status::Altered, "the seal's digest is not that of what it covers".into());
                    failed = Some((seal.id, Status::Altered));
                }
                (None, None) => add(Status::Verified, hex(&seal.digest)),
            }
        }
        let mut noted = BTreeSet::new();
        for (&(table, at), erasures) in &erased.places {
            let seal = self.seal_of(&Key::new(COMMIT, at.0, Some(table)));
            for &erasure in erasures
                .iter()
                .filter(|&&erasure| noted.insert((seal, self.names.get(&table).cloned(), erasure)))
                .collect::<Vec<_>>()
            {
                let detail = format!(
                    "rows were erased from this snapshot on. Entry {} of the log says by whom and why",
                    erased.entry(erasure).id
                );
                self.add(seal, Some(at), Some(table), Status::Erased, detail);
            }
        }
        Ok(digests)
    }

    /// Adds the tables' leaves. Returns their histories, and the ids of those that could not be read.
    fn check_tables(
        &mut self,
        erased: &Erased,
        leaves: &mut Leaves,
    ) -> Result<(Vec<Arc<History>>, BTreeSet<ObjectId>)> {
        let (lake, call) = (self.lake.clone(), self.call);
        let has_archive = lake.mark()?.is_some();
        let ranges = |lake: &Lake| -> Vec<(Object, Range)> {
            let is_sealed = |table: &&Object| {
                let is_users = table.kind == ObjectKind::Table && !(has_archive && table.schema == archive::SCHEMA);
                is_users && self.seals.iter().any(|seal| seal.covers(table.id))
            };
            let whole = |table: &Object| (table.clone(), Range { start: None, end: lake.head });
            lake.last_names().into_values().filter(is_sealed).map(whole).collect()
        };
        let all = History::as_stored(call, &lake, &ranges(&lake))?;
        let live = if has_archive { History::as_stored(call, lake.live(), &ranges(lake.live()))? } else { all.clone() };
        let (adder, mut totals, mut unread) = (Adder::new(), BTreeMap::new(), BTreeSet::new());
        for history in &all {
            lake.db.log_stage(format_args!("{}: verifying", history.table.display_name()));
            let id = history.table.id;
            leaves.extend(catalog::definitions(&lake, &history.table, SnapshotId(0))?);
            let sealed =
                self.seals.iter().rfind(|seal| seal.covers(id)).map_or(SnapshotId::ORIGIN, |seal| seal.snapshot);
            let own = live.iter().find(|own| own.table.id == id).map(|history| Walk { history, all: &live });
            let table = Table { walk: Walk { history, all: &all }, live: own, adder: &adder, erased, sealed };
            match table.check(leaves, &mut totals) {
                Ok(found) => {
                    for (at, what) in found.into_iter().take(1) {
                        self.add_at(
                            at,
                            Some(id),
                            Status::Altered,
                            format!("{what} is not what the commits up to this one add up to"),
                        );
                    }
                }
                Err(error) => self.note_unread(history, error).map(|()| _ = unread.insert(id))?,
            }
        }
        Ok((all, unread))
    }

    /// A file that was cut short or taken away is a finding, and must not hide those in other tables.
    fn note_unread(&mut self, history: &History, error: Error) -> Result<()> {
        let status = match error.kind {
            ErrorKind::NoSuchFile => Status::Missing,
            ErrorKind::Other | ErrorKind::NoSuchEntry | ErrorKind::Encoding => Status::Altered,
            _ => return Err(error),
        };
        self.call.roll_back().and_then(|()| self.call.begin())?;
        if !self.places.is_subset(&places(&self.lake)?) {
            bail!(
                "the lake's files changed during the call, so nothing is known yet. Call it again. The cause: {error}"
            );
        }
        let first = history.lake.renames(&history.table)[0].span.begin;
        self.add_at(first, Some(history.table.id), status, format!("its rows from here on cannot be read: {error}"));
        Ok(())
    }

    /// Reports each leaf that differs. One that cannot be worked out any more is taken as it was stored.
    fn compare(
        &mut self,
        seal: &Seal,
        sealed: &Leaves,
        now: &mut Leaves,
        histories: &[Arc<History>],
        unread: &BTreeSet<ObjectId>,
    ) -> Result<()> {
        let differing: BTreeSet<Key> =
            sealed.keys().chain(now.keys()).filter(|key| sealed.get(key) != now.get(key)).cloned().collect();
        for key in differing {
            let (at, history) =
                (SnapshotId(key.position), histories.iter().find(|own| Some(own.table.id) == key.table));
            let is_inferred = key.kind == ARCHIVING && self.lake.snapshots(at, at)?.iter().any(|own| own.is_inferred());
            let is_silent =
                is_inferred || key.kind != DEFINITION && key.table.is_some_and(|table| unread.contains(&table));
            let is_missing = !is_silent && key.kind != LOG && self.is_missing(&key, history.map(|own| &**own))?;
            if is_silent || is_missing {
                match sealed.get(&key) {
                    Some(hash) => now.insert(key.clone(), *hash),
                    None => now.remove(&key),
                };
            }
            let what = match key.kind.as_str() {
                LOG => format!("entry {at} of the log"),
                COMMIT | ARCHIVING => "the commit's time, author, message or extra info".to_owned(),
                DEFINITION => "the table's name, columns or comments".to_owned(),
                _ => "the rows that the commit removed and added".to_owned(),
            };
            let snapshot = if key.kind == LOG { seal.snapshot } else { at };
            match () {
                _ if is_silent => {}
                _ if is_missing => self.add(
                    Some(seal.id),
                    Some(at),
                    key.table,
                    Status::Missing,
                    format!("{what}: expired with no archive, or removed"),
                ),
                _ => self.add(
                    Some(seal.id),
                    Some(snapshot),
                    key.table,
                    Status::Altered,
                    format!("{what}: not as sealed"),
                ),
            }
        }
        Ok(())
    }

    /// Whether the leaf's snapshot is gone or, for a table's, a sealed one just before it.
    fn is_missing(&self, key: &Key, history: Option<&History>) -> Result<bool> {
        let at = SnapshotId(key.position);
        let lake = history.filter(|_| key.kind != DEFINITION).map_or(&self.lake, |history| &history.lake);
        if !lake.has_snapshot(at)? || key.table.is_none() {
            return Ok(!lake.has_snapshot(at)?);
        }
        let gap = lake.snapshot_before(at)?.map_or(0, |before| before.0 + 1)..at.0;
        let is_lost =
            history.map(|own| Ok::<_, Error>(own.is_lost_at(at)? || own.is_lost_at(at.previous())?)).transpose()?;
        Ok(is_lost == Some(true)
            || self.stored.iter().any(|leaf| leaf.key.kind != LOG && gap.contains(&leaf.key.position)))
    }

    fn check_outside(&mut self, outside: &Outside, digests: &[Hash]) {
        let receipt = outside.receipt.as_ref();
        for kept in outside.digest.into_iter().chain(receipt.map(|receipt| receipt.digest)) {
            let found = self.seals.iter().zip(digests).find(|(seal, now)| seal.digest == kept || **now == kept);
            let own = receipt.filter(|receipt| receipt.digest == kept);
            let (seal, detail) = match found.map(|(seal, _)| seal) {
                None => (
                    None,
                    format!(
                        "no seal has the digest {}. The history was sealed afresh or cut short, or this is another lake",
                        hex(&kept)
                    ),
                ),
                Some(seal) => match own.and_then(|receipt| receipt.first_unlike(seal)) {
                    Some(field) => (Some(seal.id), format!("the seal's {field} is not as in the receipt")),
                    None => continue,
                },
            };
            // A seal that only agrees with itself proves nothing to the holder of another digest.
            self.verdicts
                .retain(|own| own.status != Status::Verified || seal.is_some_and(|seal| own.seal != Some(seal)));
            self.add(seal, own.and_then(Receipt::snapshot), None, Status::Altered, detail);
        }
    }

    fn note_unsealed(&mut self) {
        let (last, head) = (self.seals.last(), self.lake.head);
        let first = last.map_or(self.lake.oldest, |seal| seal.snapshot.next());
        let edits = self.log.iter().filter(|entry| last.is_none_or(|seal| entry.id > seal.entry.id)).count();
        let left_out: Vec<(ObjectId, SnapshotId)> = (self.lake.objects_at(head))
            .filter(|table| {
                table.kind == ObjectKind::Table
                    && ![archive::SCHEMA, codebooks::SCHEMA].contains(&&*table.schema)
                    && last.is_some_and(|seal| !seal.covers(table.id))
            })
            .map(|table| {
                (
                    table.id,
                    self.seals
                        .iter()
                        .rfind(|seal| seal.covers(table.id))
                        .map_or(table.span.begin, |seal| seal.snapshot.next()),
                )
            })
            .collect();
        for (table, since) in left_out.into_iter().filter(|(_, since)| *since < first) {
            self.add(None, Some(since), Some(table), Status::Unsealed, "the last seal leaves this table out".into());
        }
        if first <= head {
            let detail =
                format!("snapshots {first} to {head}, and {edits} entries of the log, came after the last seal");
            self.add(
                None,
                Some(first),
                None,
                Status::Unsealed,
                if self.seals.is_empty() { "the lake has no seal".into() } else { detail },
            );
        } else if edits > 0 {
            self.add(
                None,
                None,
                None,
                Status::Unsealed,
                format!("{edits} entries of the log came after the last seal"),
            );
        }
    }
}
