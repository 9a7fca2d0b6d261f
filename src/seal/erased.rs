//! The hashes that erased rows leave behind, so that the seals over them still hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::chain::Seal;
use super::encoding::hex;
use super::rows::{Walk, each_row};
use crate::history::History;
use crate::host::Result;
use crate::lake::log::Entry;
use crate::lake::{Lake, ObjectId, SnapshotId, archive, id_list};

/// Of the log's entry for an erasure.
#[derive(Serialize, Deserialize)]
pub struct Detail {
    pub erasure_id: i64,
    pub versions_erased: i64,
    /// By table id, the hash of all that it left.
    pub left: BTreeMap<i64, String>,
}

const COLUMNS: &str = "erasure_id BIGINT, table_id BIGINT, snapshot_id BIGINT, row_hash BLOB, net BIGINT";

/// Rows that were removed before they were added could hide a forged row.
const OUT_OF_ORDER: &str = "
    SELECT DISTINCT erasure_id FROM {erased} WHERE table_id IN {ids}
    QUALIFY sum(net) OVER (PARTITION BY erasure_id, row_hash ORDER BY snapshot_id ASC) < 0";

/// Stores the hashes of all the rows that these histories show, as far as those are sealed.
pub fn leave(histories: &[Arc<History>], seals: &[Seal], erasure: i64) -> Result<()> {
    for history in histories {
        let (lake, id) = (&history.lake, history.table.id);
        let Some(sealed) = seals.iter().rfind(|seal| seal.covers(id)).map(|seal| seal.snapshot) else { continue };
        let (walk, mut steps) = (Walk { history, all: histories }, history.steps()?);
        steps.retain(|step| step.snapshot.id <= sealed);
        let erased = archive::table(&lake.name, archive::ERASED);
        lake.db.execute(&format!("CREATE TABLE IF NOT EXISTS {erased} ({COLUMNS})"))?;
        walk.each(walk.start().filter(|&start| start <= sealed), &steps, |hashes| {
            let rows = format!("SELECT {erasure}, {id}, step, row_hash, sum(net) AS net FROM ({}) GROUP BY step, row_hash HAVING sum(net) <> 0", hashes.sql);
            lake.db.execute(&format!("INSERT INTO {erased} {rows}")).map(drop)
        })?;
    }
    Ok(())
}

/// By erasure and table id, the hash of what was left.
pub fn left(lake: &Lake) -> Result<BTreeMap<i64, BTreeMap<i64, String>>> {
    let (erased, mut all) = (archive::table(&lake.name, archive::ERASED), BTreeMap::<_, BTreeMap<_, _>>::new());
    let exists = lake.live().objects_at(lake.head).any(|table| table.is_named(archive::SCHEMA, archive::ERASED));
    let listed = if exists && lake.mark()?.is_some() {
        lake.db.query(&format!("SELECT DISTINCT erasure_id, table_id FROM {erased}"))?
    } else {
        Vec::new()
    };
    for row in listed {
        let ((erasure, table), mut hash): ((i64, i64), _) = ((row.get(0)?, row.get(1)?), Sha256::new());
        let sql = format!(
            "SELECT snapshot_id, row_hash, net FROM {erased} WHERE erasure_id = {erasure} AND table_id = {table} ORDER BY 1 ASC, 2 ASC, 3 ASC"
        );
        each_row(&lake.db, &sql, |step, row, net| {
            hash.update([&step.0.to_be_bytes()[..], &row, &net.to_be_bytes()].concat())
        })?;
        all.entry(erasure).or_default().insert(table, hex(&hash.finalize().into()));
    }
    Ok(all)
}

/// What the erasures that the log bears out have left.
pub struct Erased {
    lake: Lake,
    /// Each one's entry.
    logged: BTreeMap<i64, Entry>,
    /// The erasures that left something at each table's commits.
    pub places: BTreeMap<(ObjectId, SnapshotId), BTreeSet<i64>>,
}

impl Erased {
    pub fn load(lake: &Lake, log: &[Entry]) -> Result<Self> {
        let (left, erased, mut logged) = (left(lake)?, archive::table(&lake.name, archive::ERASED), BTreeMap::new());
        for entry in log.iter().filter(|entry| entry.action == "erased") {
            let detail = entry.detail.as_ref().and_then(|text| serde_json::from_str::<Detail>(text).ok());
            let detail = detail.filter(|detail| left.get(&detail.erasure_id) == Some(&detail.left));
            logged.extend(detail.map(|detail| (detail.erasure_id, entry.clone())));
        }
        let mut places = BTreeMap::<_, BTreeSet<_>>::new();
        if !logged.is_empty() {
            let tables = id_list(&left.values().flat_map(BTreeMap::keys).collect::<Vec<_>>());
            for row in lake.db.query(&crate::sql::fill(OUT_OF_ORDER, &[("erased", &erased), ("ids", &tables)]))? {
                logged.remove(&row.get(0)?);
            }
            let ids = id_list(&logged.keys().collect::<Vec<_>>());
            for row in lake.db.query(&format!(
                "SELECT DISTINCT table_id, snapshot_id, erasure_id FROM {erased} WHERE erasure_id IN {ids}"
            ))? {
                places.entry((row.get(0)?, row.get(1)?)).or_default().insert(row.get(2)?);
            }
        }
        Ok(Self { lake: lake.clone(), logged, places })
    }

    pub fn entry(&self, erasure: i64) -> &Entry {
        &self.logged[&erasure]
    }

    /// As the rows of those steps would have given it, if any were erased.
    pub fn hashes(&self, table: ObjectId, steps: &[SnapshotId]) -> Option<String> {
        let steps: Vec<_> = steps.iter().filter(|&&step| self.places.contains_key(&(table, step))).collect();
        let (erased, ids) =
            (archive::table(&self.lake.name, archive::ERASED), id_list(&self.logged.keys().collect::<Vec<_>>()));
        (!steps.is_empty()).then(|| {
            format!(
                "SELECT snapshot_id, row_hash, net FROM {erased} WHERE table_id = {table} AND erasure_id IN {ids} AND snapshot_id IN {}",
                id_list(&steps)
            )
        })
    }

    pub fn steps_of(&self, table: ObjectId) -> impl Iterator<Item = SnapshotId> {
        self.places
            .range((table, SnapshotId::ORIGIN)..(ObjectId(table.0 + 1), SnapshotId::ORIGIN))
            .map(|((_, step), _)| *step)
    }
}
