//! A table through time: the ids that it has had, and its columns followed across them.

use std::collections::HashMap;

use crate::host::Result;
use crate::lake::{Column, ColumnHistory, ColumnId, Lake, Object, SnapshotId, Span};
use crate::sql::same_name;

/// A stretch of history under one table id. Without a key there is only one.
pub struct Era {
    /// Its names in order. There is at least one.
    pub names: Vec<Object>,
    pub span: Span,
    pub columns: ColumnHistory,
    /// A column keeps its thread through renames, and across a rebuild if it keeps its name.
    pub threads: HashMap<ColumnId, Thread>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Thread(pub usize);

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
    for names in lineage.chunk_by(|a, b| a.id == b.id) {
        let span = Span { begin: names[0].span.begin, end: names[names.len() - 1].span.end };
        let columns = histories.get(&names[0].id).cloned().unwrap_or_default();
        let mut threads = HashMap::new();
        if let Some(replaced) = eras.last() {
            let had = replaced.columns_at(replaced.last(lake.head))?;
            for column in columns.at(span.begin)? {
                let namesake = had.iter().find(|(_, old)| same_name(&old.name, &column.name));
                threads.extend(namesake.map(|(thread, _)| (column.id, *thread)));
            }
        }
        for (column, _) in columns.ever(lake.head)? {
            threads.entry(column.id).or_insert(Thread(count));
            count += 1;
        }
        eras.push(Era { names: names.to_vec(), span, columns, threads });
    }
    Ok(eras)
}
