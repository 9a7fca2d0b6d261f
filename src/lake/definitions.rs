//! Tables' columns and comments over time. Each table's are read once, and many tables' in one query.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use super::listing::{COLUMNS, COMMENTS, Listing};
use super::timeline::locked;
use super::{Column, ColumnHistory, Comment, Lake, ObjectId, SnapshotId, Span, id_list};
use crate::host::{Result, Row};

impl Lake {
    pub fn columns(&self, table: ObjectId, at: SnapshotId) -> Result<Vec<Column>> {
        self.column_histories(&[table])?.remove(&table).unwrap_or_default().at(at)
    }

    pub fn column_histories(&self, tables: &[ObjectId]) -> Result<HashMap<ObjectId, ColumnHistory>> {
        self.cached(&self.timeline.columns, &COLUMNS, tables, |rows| ColumnHistory::read(rows, self.head))
    }

    /// Every comment that these tables and views, and their columns, have had. Oldest first.
    pub fn comments(&self, objects: &[ObjectId]) -> Result<Vec<Comment>> {
        let read = |row: &Row| {
            let (object, column, text) = (row.named("object_id")?, row.named("column_id")?, row.named("comment")?);
            Ok(Comment { span: Span::read(row, self.head)?, object, column, text })
        };
        let all = self.cached(&self.timeline.comments, &COMMENTS, objects, |rows| rows.iter().map(read).collect())?;
        let mut comments: Vec<Comment> = all.into_values().flatten().collect();
        comments.sort_by_key(|comment| (comment.span.begin, comment.object));
        Ok(comments)
    }

    /// Spares a caller that goes through these tables one by one a query for each.
    pub fn load_definitions(&self, tables: &[ObjectId]) -> Result<()> {
        self.column_histories(tables).and(self.comments(tables)).map(drop)
    }

    fn cached<T: Clone>(
        &self,
        cache: &Mutex<HashMap<ObjectId, T>>,
        listing: &Listing,
        ids: &[ObjectId],
        read: impl Fn(Vec<Row>) -> Result<T>,
    ) -> Result<HashMap<ObjectId, T>> {
        let mut cache = locked(cache);
        let unread = Vec::from_iter(ids.iter().copied().filter(|id| !cache.contains_key(id)).collect::<BTreeSet<_>>());
        if !unread.is_empty() {
            let rows = self.listed(listing, &format!("object_id IN {}", id_list(&unread)))?;
            let mut by_id: HashMap<ObjectId, Vec<Row>> = HashMap::new();
            for row in self.db.query(&format!("FROM {rows} WHERE valid_from <= {}", self.head))? {
                by_id.entry(row.named("object_id")?).or_default().push(row);
            }
            for id in unread {
                cache.insert(id, read(by_id.remove(&id).unwrap_or_default())?);
            }
        }
        Ok(ids.iter().filter_map(|id| Some((*id, cache.get(id)?.clone()))).collect())
    }
}
