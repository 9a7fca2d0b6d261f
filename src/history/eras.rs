//! A table through time: the ids that it has had, and its columns followed across them.

use std::collections::HashMap;

use crate::diff::Thread;
use crate::host::Result;
use crate::lake::{Column, ColumnHistory, ColumnId, Lake, Object, SnapshotId, Span};

/// A stretch of history under one table id. Without a key there is only one.
pub struct Era {
    /// Its names in order. There is at least one.
    pub names: Vec<Object>,
    pub span: Span,
    pub columns: ColumnHistory,
    /// A column keeps its thread through renames. A new one takes that of the last to leave under its name.
    pub threads: HashMap<ColumnId, Thread>,
    /// In order of their beginning.
    pub stints: Vec<Stint>,
}

/// A thread's time as one column of one era.
#[derive(Debug, Clone)]
pub struct Stint {
    pub thread: Thread,
    pub column: ColumnId,
    pub span: Span,
}

impl Era {
    pub fn table(&self) -> &Object {
        &self.names[self.names.len() - 1]
    }

    pub fn name_at(&self, at: SnapshotId) -> &Object {
        self.names.iter().rfind(|name| name.span.begin <= at).unwrap_or(&self.names[0])
    }

    /// Its last snapshot, up to `limit`.
    pub fn last(&self, limit: SnapshotId) -> SnapshotId {
        self.span.end.map_or(limit, |end| end.previous().min(limit))
    }

    pub fn stint_at(&self, thread: Thread, at: SnapshotId) -> Option<&Stint> {
        self.stints.iter().find(|stint| stint.thread == thread && stint.span.contains(at))
    }

    /// Whether some thread is one column at `before` and another at `after`.
    pub fn swaps_a_column(&self, before: SnapshotId, after: SnapshotId) -> bool {
        let mut arrived = self.stints.iter().filter(|stint| before < stint.span.begin && stint.span.contains(after));
        arrived.any(|stint| self.stint_at(stint.thread, before).is_some())
    }

    pub fn column_at(&self, thread: Thread, at: SnapshotId) -> Result<Option<Column>> {
        Ok(self.columns_at(at)?.into_iter().find(|(own, _)| *own == thread).map(|(_, column)| column))
    }

    /// Its columns at a snapshot, each with its thread.
    pub fn columns_at(&self, at: SnapshotId) -> Result<Vec<(Thread, Column)>> {
        Ok(self
            .columns
            .at(at)?
            .into_iter()
            .filter_map(|column| Some((*self.threads.get(&column.id)?, column)))
            .collect())
    }
}

/// Groups a lineage by table id.
pub fn eras(lake: &Lake, lineage: &[Object]) -> Result<Vec<Era>> {
    let histories = lake.column_histories(&lineage.iter().map(|table| table.id).collect::<Vec<_>>())?;
    let (mut eras, mut count) = (Vec::<Era>::new(), 0);
    // By the name under which each left, or will leave.
    let mut departures = HashMap::<String, Vec<(SnapshotId, Thread)>>::new();
    for names in lineage.chunk_by(|a, b| a.id == b.id) {
        let span = Span { begin: names[0].span.begin, end: names[names.len() - 1].span.end };
        let columns = histories.get(&names[0].id).cloned().unwrap_or_default();
        let (mut threads, mut stints, mut lives) = (HashMap::new(), Vec::new(), columns.lives());
        lives.sort_by_key(|life| (life.span.begin, life.id));
        for life in lives {
            let (begin, end) = (life.span.begin.max(span.begin), life.span.end.into_iter().chain(span.end).min());
            let mut thread = Thread(count);
            count += 1;
            if end.is_none_or(|end| begin < end) {
                let namesakes = departures.entry(life.name_at(begin).to_ascii_lowercase()).or_default();
                let last =
                    (0..namesakes.len()).filter(|&at| namesakes[at].0 <= begin).max_by_key(|&at| namesakes[at].0);
                thread = last.map_or(thread, |at| namesakes.swap_remove(at).1);
                if let Some(end) = end {
                    departures
                        .entry(life.name_at(end.previous()).to_ascii_lowercase())
                        .or_default()
                        .push((end, thread));
                }
                stints.push(Stint { thread, column: life.id, span: Span { begin, end } });
            }
            threads.insert(life.id, thread);
        }
        eras.push(Era { names: names.to_vec(), span, columns, threads, stints });
    }
    Ok(eras)
}
