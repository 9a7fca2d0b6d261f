//! Keeps an expiry from hiding other commits from a transaction that is still open.
//!
//! DuckLake commits at the id after the transaction's start, and looks for conflicts only if that id is taken. Once it
//! has expired, the commit lands unchecked in the past. So a young snapshot's `changes_made` is put back: its row keeps
//! the id taken, and is all that the check reads.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};

use crate::host::{Call, Result};
use crate::lake::{Lake, SnapshotId, edit};

/// Longer than any transaction stays open.
const KEPT_FOR: TimeDelta = TimeDelta::days(7);

pub struct Tombstones {
    /// Those of earlier snapshots have served.
    first: SnapshotId,
    changes: BTreeMap<SnapshotId, String>,
}

impl Tombstones {
    /// For snapshots that are about to expire, in order, from a lake with its past.
    pub fn of(lake: &Lake, expiring: &[SnapshotId]) -> Result<Self> {
        let first = lake.first_from((Utc::now() - KEPT_FOR).timestamp_micros())?;
        let snapshots = lake.live().snapshots(first, lake.head)?;
        let young = snapshots.iter().filter(|own| expiring.binary_search(&own.id).is_ok());
        Ok(Self { first, changes: young.map(|own| (own.id, own.changes_made.clone())).collect() })
    }

    /// Fails if a commit took one of the ids in the moment since the expiry.
    pub fn set(&self, call: &Call, lake: &Lake) -> Result<()> {
        let taken = edit::apply(call, lake, |edit| {
            let (lake, mut missing) = (edit.lake.clone(), self.changes.clone());
            let sql = format!(
                "SELECT snapshot_id, snapshot_id IN (SELECT snapshot_id FROM {}) FROM {}",
                lake.meta("ducklake_snapshot"),
                lake.meta("ducklake_snapshot_changes")
            );
            let (mut served, mut taken) = (Vec::new(), None);
            for row in lake.db.query(&sql)? {
                let (id, is_live): (SnapshotId, bool) = (row.get(0)?, row.get(1)?);
                if missing.remove(&id).is_some() && is_live {
                    taken = Some(id);
                }
                served.extend((!is_live && id < self.first).then_some(id));
            }
            edit.replace_snapshot_changes(&served, missing);
            Ok(taken)
        })?;
        match taken {
            Some(id) => bail!(
                "a transaction that was open committed as snapshot {id} just as that expired, and DuckLake did not look \
                 for its conflicts. Check the tables that it wrote"
            ),
            None => Ok(()),
        }
    }
}
