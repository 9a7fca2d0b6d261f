//! Reads many whole versions of an archived table in turn, each from the one before.
//!
//! Alone, a version is the net of all the commits up to it, with a scan for each set of columns that they had.

use std::sync::Arc;

use super::archived::{Cancel, Net};
use super::files::column_list;
use super::store::Store;
use crate::diff::{Side, Source, as_columns};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sql::{Column, Rel};

const HELD: &str = "temp.main.lakeledger_held";

/// The version that is in [`HELD`].
struct Held {
    at: SnapshotId,
    columns: Vec<Column>,
}

impl Source for Held {
    fn images(&self, name: &str, wanted: &[&Column]) -> Result<Rel> {
        let values = as_columns(&self.columns, wanted, |from| format!("c{}", from.id));
        Ok(Rel::new(name, format!("SELECT {}::BIGINT AS step, rid, 0 AS merged{values} FROM {HELD}", self.at)))
    }
}

impl Held {
    /// A default that is widened with its column may give another value than the new type reads it as.
    fn leads_to(&self, columns: &[Column]) -> bool {
        let is_kept =
            |(was, is): (&Column, &Column)| (&was.shape, &was.initial_default) == (&is.shape, &is.initial_default);
        columns.iter().filter_map(|is| Some((self.columns.iter().find(|was| was.id == is.id)?, is))).all(is_kept)
    }
}

/// A connection has one at a time.
pub struct Replay<'a> {
    store: &'a Store,
    held: Option<Arc<Held>>,
}

impl<'a> Replay<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, held: None }
    }

    /// Keeps the version at `at`, if only the archive has it. Rows that were asked for earlier must have been read.
    pub fn advance(&mut self, at: SnapshotId) -> Result<()> {
        if self.store.live_state(at, true)?.is_none() {
            let columns = self.store.live.columns.at(at)?;
            let all: Vec<&Column> = columns.iter().collect();
            let rows = format!("SELECT rid{} FROM ({})", column_list(&all), self.whole(at, at)?.images("kept", &all)?);
            self.store.lake.db.execute(&format!("CREATE OR REPLACE TEMP TABLE {HELD} AS {rows}"))?;
            self.held = Some(Arc::new(Held { at, columns }));
        }
        Ok(())
    }

    /// As [`Store::whole`], though of equal rows it may keep other rowids.
    pub fn whole(&self, at: SnapshotId, step: SnapshotId) -> Result<Arc<dyn Source>> {
        let (store, columns) = (self.store, self.store.live.columns.at(at)?);
        let held = self.held.as_ref().filter(|held| held.at <= at && held.leads_to(&columns));
        let (Some(held), Some(kept), None) = (held, &store.kept, store.live_state(at, true)?) else {
            return store.whole(at, step);
        };
        let since = kept.archived.records(held.at, at)?;
        if since.iter().any(|record| record.is_base) {
            return store.whole(at, step);
        }
        let mut parts = kept.archived.both(since);
        parts.push((Side::New, held.clone()));
        Ok(Arc::new(Net { parts, columns, side: Side::New, step, cancel: Cancel::ToState }))
    }
}
