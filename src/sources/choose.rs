//! Chooses the source of a table's rows.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use super::storage::Storage;
use super::window::Window;
use super::{direct, fenced, unchanged};
use crate::diff::{Reload, Side, Source, Stretches};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sql::{Column, ColumnId, Rel};

impl Storage {
    /// One side of ordered windows that share a schema. Only a direct read takes several.
    pub fn changes(self: &Arc<Self>, side: Side, windows: &[Window], directly: bool) -> Arc<dyn Source> {
        self.source(side, windows, directly, None)
    }

    /// The whole table as of `at`, as rows of `step`.
    pub fn state(self: &Arc<Self>, at: SnapshotId, step: SnapshotId, directly: bool) -> Arc<dyn Source> {
        self.source(Side::New, &[Window::state(at)], directly, Some(step))
    }

    /// As [`Self::state`], for a caller that reads all its columns.
    pub fn whole(self: &Arc<Self>, at: SnapshotId) -> Result<Arc<dyn Source>> {
        let columns = self.columns.at(at)?;
        Ok(self.state(at, at, self.reads_directly(&[Window::state(at)], &columns.iter().collect::<Vec<_>>())?))
    }

    fn source(
        self: &Arc<Self>,
        side: Side,
        windows: &[Window],
        directly: bool,
        step: Option<SnapshotId>,
    ) -> Arc<dyn Source> {
        let storage = self.clone();
        match windows {
            &[window] if !directly => {
                Arc::new(fenced::Scan { storage, side, window, step: step.unwrap_or(window.after) })
            }
            _ => Arc::new(Direct(direct::Scan {
                storage,
                side,
                windows: windows.to_vec(),
                step,
                within: None,
                only: None,
            })),
        }
    }
}

/// The files themselves, which allow every shortcut.
struct Direct(direct::Scan);

impl Source for Direct {
    fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel> {
        self.0.images(name, columns)
    }

    fn most_rows(&self) -> Option<i64> {
        self.0.most_rows()
    }

    fn has_sound_rowids(&self, side: Side) -> Result<bool> {
        self.0.has_sound_rowids(side)
    }

    fn unchanged_in(&self, new: &dyn Source, columns: &[ColumnId]) -> Result<HashSet<ColumnId>> {
        let new = (new as &dyn Any).downcast_ref::<Self>();
        new.map_or(Ok(HashSet::new()), |new| unchanged::columns(&self.0, &new.0, columns))
    }

    fn reloaded_in(
        &self,
        new: &dyn Source,
        columns: &[[ColumnId; 2]],
        key: &[usize],
        shares_rowids: bool,
    ) -> Result<Option<Reload>> {
        let Some(new) = (new as &dyn Any).downcast_ref::<Self>() else { return Ok(None) };
        let Some(found) = unchanged::reloaded([&self.0, &new.0], columns, key, shares_rowids)? else { return Ok(None) };
        let rest = found.rest.map(|[own, others]| {
            let most = own.len().max(others.len()) as i64;
            let only = |(source, rows): (&Self, Vec<_>)| -> Arc<dyn Source> {
                Arc::new(Self(direct::Scan { only: Some(rows.into()), ..source.0.clone() }))
            };
            ([(self, own), (new, others)].map(only), most)
        });
        let state = direct::Scan { windows: vec![Window::state(new.0.windows[0].after)], ..new.0.clone() };
        let is_whole_table = state.inlined().next().is_none() && state.files().count() == new.0.files().count();
        Ok(Some(Reload { unchanged: found.unchanged, is_whole_table, rest }))
    }

    fn file_rows(&self, columns: &[&Column]) -> Option<String> {
        self.0.file_rows(columns)
    }

    fn within(&self, stretches: Stretches) -> Option<Arc<dyn Source>> {
        Some(Arc::new(Self(direct::Scan { within: Some(stretches), ..self.0.clone() })))
    }
}
