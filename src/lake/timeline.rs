//! What the catalog says of all tables over time. A call reads it once, however many tables it asks about.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::archive::Coverages;
use super::object::resolve_path;
use super::{ColumnHistory, ColumnId, Object, ObjectId, ObjectKind, Snapshot, SnapshotId, Span};
use crate::host::{Connection, Result};

/// A query of the archive costs more than this many of its snapshots.
pub(super) const READ_AHEAD: i64 = 1_000;

/// The snapshots from some id up to the head, as far back as a call has needed them.
pub(super) type Loaded = (Option<SnapshotId>, Arc<[Snapshot]>);

#[derive(Debug, Clone)]
pub struct Comment {
    pub object: ObjectId,
    /// None for the comment on the table or view itself.
    pub column: Option<ColumnId>,
    pub span: Span,
    pub text: String,
}

/// One version of a table's codebook, and the table whose comment it is.
pub struct Edition {
    pub span: Span,
    pub table: Option<ObjectId>,
    pub holder: Object,
    pub(super) text: String,
}

pub(super) struct Schema {
    /// For a nested one, its whole path.
    pub name: String,
    pub uuid: String,
    pub span: Span,
    pub id: i64,
    directory: String,
    pub nested: bool,
}

#[derive(Default)]
pub(super) struct Timeline {
    pub schemas: Vec<Schema>,
    /// Every name that a table or view has had, oldest first.
    pub objects: Vec<Object>,
    /// Likewise for those in nested schemas, which no name finds. Their `schema` is the whole path.
    pub nested: Vec<Object>,
    /// These fill as tables are asked about.
    pub columns: Mutex<HashMap<ObjectId, ColumnHistory>>,
    pub comments: Mutex<HashMap<ObjectId, Vec<Comment>>>,
    pub editions: Mutex<Option<Arc<[Edition]>>>,
    pub coverages: OnceLock<Coverages>,
    pub(super) archived_snapshots: Mutex<Loaded>,
    /// The same with what only the archive has, its oldest snapshot, and the last that has expired.
    pub with_past: OnceLock<(Arc<Self>, SnapshotId, SnapshotId)>,
}

pub(super) fn locked<T>(cache: &Mutex<T>) -> MutexGuard<'_, T> {
    cache.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Timeline {
    /// `names` has the columns of [`super::listing::NAMES`].
    pub fn load(db: &Connection, names: &str, data_path: &str, head: SnapshotId) -> Result<Self> {
        let mut rows = db.query(&format!(
            "SELECT valid_from, valid_to, kind, object_id, schema_id, name, path, path_is_relative, uuid FROM {names}"
        ))?;
        // Ids only grow, so a schema comes before all that is in it.
        rows.sort_by_cached_key(|row| (row.get::<String>(2).ok().as_deref() != Some("schema"), row.get::<i64>(3).ok()));
        let (mut schemas, mut objects, mut nested) = (Vec::<Schema>::new(), Vec::new(), Vec::new());
        for row in &rows {
            let (span, name, parent_id) = (Span::read(row, head)?, row.get::<String>(5)?, row.get::<Option<i64>>(4)?);
            let parent = schemas.binary_search_by_key(&parent_id, |schema| Some(schema.id)).ok().map(|at| &schemas[at]);
            match (row.get::<String>(2)?.as_str(), parent) {
                _ if span.begin > head => {}
                ("schema", _) => schemas.push(Schema {
                    name: parent.map_or(name.clone(), |parent| format!("{}.{name}", parent.name)),
                    uuid: row.get::<Option<String>>(8)?.unwrap_or_default(),
                    span,
                    id: row.get(3)?,
                    directory: resolve_path(data_path, row.get(6)?, row.get(7)?),
                    nested: parent_id.is_some(),
                }),
                (kind, Some(schema)) => if schema.nested { &mut nested } else { &mut objects }.push(Object {
                    id: row.get(3)?,
                    kind: if kind == "table" { ObjectKind::Table } else { ObjectKind::View },
                    schema: schema.name.clone(),
                    name,
                    span,
                    directory: resolve_path(&schema.directory, row.get(6)?, row.get(7)?),
                }),
                // Expiry removes a dropped schema, and may leave rows that point at it.
                (_, None) => {}
            }
        }
        objects.sort_by_key(|object| (object.span.begin, object.id));
        Ok(Self { schemas, objects, nested, ..Self::default() })
    }
}
