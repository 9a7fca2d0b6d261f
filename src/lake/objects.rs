//! Tables and views, and the names that they have had.

use super::{Lake, ObjectId, SnapshotId, Span};
use crate::host::{Error, Result};
use crate::sql::{fill, qualified, same_name};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Table,
    View,
}

impl ObjectKind {
    pub fn word(self) -> &'static str {
        if self == Self::Table { "table" } else { "view" }
    }
}

/// A table or view under one name. A rename ends one of these and begins another with the same id.
#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub schema: String,
    pub name: String,
    pub span: Span,
    /// Where a table's files are.
    pub directory: String,
}

impl Object {
    /// `schema.name`, as results and messages show it. It can be passed back to any function.
    pub fn display_name(&self) -> String {
        display_name(&self.schema, &self.name)
    }

    pub fn is_named(&self, schema: &str, name: &str) -> bool {
        same_name(&self.schema, schema) && same_name(&self.name, name)
    }
}

/// As [`Object::display_name`], for a table or view that may not be committed yet.
pub fn display_name(schema: &str, name: &str) -> String {
    let plain = |part: &str| !part.contains(['.', '"', '*']) && part.trim_matches(' ') == part;
    let show = |part: &str| if plain(part) { part.to_owned() } else { crate::sql::ident(part) };
    format!("{}.{}", show(schema), show(name))
}

pub(super) struct Schema {
    /// For a nested one, its whole path.
    name: String,
    uuid: String,
    span: Span,
    id: i64,
    directory: String,
    nested: bool,
}

/// The empty branch supplies `parent_schema_id` where the catalog has none.
const CATALOG: &str = "
    SELECT begin_snapshot, end_snapshot, 'schema', schema_id, parent_schema_id, schema_name, path,
           path_is_relative::BOOLEAN, schema_uuid::VARCHAR
    FROM (FROM {schemas} UNION ALL BY NAME SELECT NULL::BIGINT AS parent_schema_id WHERE false)
    UNION ALL
    SELECT begin_snapshot, end_snapshot, 'table', table_id, schema_id, table_name, path, path_is_relative::BOOLEAN, NULL
    FROM {tables}
    UNION ALL
    SELECT begin_snapshot, end_snapshot, 'view', view_id, schema_id, view_name, NULL, NULL, NULL FROM {views}";

pub(super) fn load(lake: &mut Lake) -> Result<()> {
    let [schemas, tables, views] = ["ducklake_schema", "ducklake_table", "ducklake_view"].map(|name| lake.meta(name));
    let mut rows = lake.db.query(&fill(CATALOG, &[("schemas", &schemas), ("tables", &tables), ("views", &views)]))?;
    // Ids only grow, so a schema comes before all that is in it.
    rows.sort_by_cached_key(|row| (row.get::<String>(2).ok().as_deref() != Some("schema"), row.get::<i64>(3).ok()));
    let (mut schemas, mut objects, mut nested) = (Vec::<Schema>::new(), Vec::new(), Vec::new());
    for row in &rows {
        let (span, name, parent_id) = (Span::read(row, lake.head)?, row.get::<String>(5)?, row.get::<Option<i64>>(4)?);
        let parent = schemas.binary_search_by_key(&parent_id, |schema| Some(schema.id)).ok().map(|at| &schemas[at]);
        match (row.get::<String>(2)?.as_str(), parent) {
            _ if span.begin > lake.head => {}
            ("schema", _) => schemas.push(Schema {
                name: parent.map_or(name.clone(), |parent| format!("{}.{name}", parent.name)),
                uuid: row.get::<Option<String>>(8)?.unwrap_or_default(),
                span,
                id: row.get(3)?,
                directory: resolve_path(&lake.home.data_path, row.get(6)?, row.get(7)?),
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
    (lake.schemas, lake.objects, lake.nested) = (schemas.into(), objects.into(), nested.into());
    Ok(())
}

/// The refusal for anything in a schema within a schema. `path` is its dotted name.
pub(super) fn in_nested_schema(path: &str) -> Error {
    Error::new(format!(
        "{path} is in a nested schema, which lakeledger does not support. Name tables in schemas at the top of the \
         lake, as in 'main.orders' or 'main.*'"
    ))
}

pub fn resolve_path(parent: &str, path: Option<String>, relative: Option<bool>) -> String {
    match path {
        Some(path) if relative == Some(false) => path,
        path => format!("{parent}{}", path.unwrap_or_default()),
    }
}

impl Lake {
    /// Every name that any table or view has had, oldest first.
    pub fn objects(&self) -> &[Object] {
        &self.objects
    }

    pub fn objects_at(&self, at: SnapshotId) -> impl Iterator<Item = &Object> {
        self.objects.iter().filter(move |object| object.span.contains(at))
    }

    pub fn object_at(&self, id: ObjectId, at: SnapshotId) -> Option<&Object> {
        self.objects_at(at).find(|object| object.id == id)
    }

    /// A live schema's name, in its stored case.
    pub fn schema_named(&self, name: &str) -> Option<&str> {
        self.schema_names().find(|known| same_name(known, name))
    }

    pub fn schema_names(&self) -> impl Iterator<Item = &str> {
        self.schema_uuids().map(|(_, name)| name)
    }

    /// Pairs of UUID and name, for the live schemas at the top of the lake.
    pub(super) fn schema_uuids(&self) -> impl Iterator<Item = (&str, &str)> {
        let live = self.schemas.iter().filter(|schema| schema.span.end.is_none() && !schema.nested);
        live.map(|schema| (schema.uuid.as_str(), schema.name.as_str()))
    }

    /// Fails if an object in a nested schema passes `test`. A call on the whole lake must not pass over one in silence.
    pub fn refuse_nested(&self, test: impl Fn(&Object) -> bool) -> Result<()> {
        let found = self.nested.iter().find(|object| test(object));
        found.map_or(Ok(()), |object| Err(in_nested_schema(&format!("{}.{}", object.schema, object.name))))
    }

    pub(super) fn has_nested_schema(&self, path: &str) -> bool {
        self.schemas.iter().any(|schema| schema.nested && same_name(&schema.name, path))
    }

    /// Whether every catalog id from `first` up to `next` is that of a schema, table or view still on record.
    pub fn accounts_for_ids(&self, first: i64, next: i64) -> bool {
        let objects = self.objects.iter().chain(self.nested.iter()).map(|object| object.id.0);
        let known = self.schemas.iter().map(|schema| schema.id).chain(objects);
        let known: std::collections::BTreeSet<i64> = known.filter(|id| (first..next).contains(id)).collect();
        known.len() as i64 == next - first
    }

    /// `"lake"."schema"."name"`.
    pub fn sql_name(&self, object: &Object) -> String {
        qualified(&[&self.name, &object.schema, &object.name])
    }

    /// The names of this id up to `object`, oldest first.
    pub fn renames(&self, object: &Object) -> Vec<Object> {
        let earlier = |other: &&Object| other.id == object.id && other.span.begin <= object.span.begin;
        self.objects.iter().filter(earlier).cloned().collect()
    }

    /// What `object` continues, oldest first and ending with itself: its earlier names, and whatever it replaced.
    ///
    /// A table that was built aside and renamed into place continues the table that had the name. One that takes a
    /// name which was free before it was even created continues only itself.
    pub fn lineage(&self, object: &Object) -> Vec<Object> {
        let mut lineage = vec![object.clone()];
        loop {
            let current = &lineage[lineage.len() - 1];
            let ended = |other: &&Object| {
                other.span.begin < current.span.begin && other.span.end.is_some_and(|end| end <= current.span.begin)
            };
            let earlier = || self.objects.iter().filter(ended).filter(|other| other.kind == current.kind);
            let created = earlier().find(|other| other.id == current.id).map(|first| first.span.begin);
            let replaced = earlier()
                .rfind(|other| other.is_named(&current.schema, &current.name))
                .filter(|holder| holder.id != current.id && holder.span.end >= created);
            match replaced.or_else(|| earlier().rfind(|other| other.id == current.id)) {
                Some(previous) => lineage.push(previous.clone()),
                None => return lineage.into_iter().rev().collect(),
            }
        }
    }
}
