//! A lake's tables and views, and the names that they have had.

use std::collections::{BTreeMap, BTreeSet};

use super::{Lake, Object, ObjectId, SnapshotId};
use crate::host::{Error, Result};
use crate::sql::{qualified, same_name};

/// The refusal for anything in a schema within a schema. `path` is its dotted name.
pub(super) fn in_nested_schema(path: &str) -> Error {
    Error::new(format!(
        "{path} is in a nested schema, which lakeledger does not support. Name tables in schemas at the top of the \
         lake, as in 'main.orders' or 'main.*'"
    ))
}

impl Lake {
    /// Every name that any table or view has had, oldest first.
    pub fn objects(&self) -> &[Object] {
        &self.timeline.objects
    }

    pub fn objects_at(&self, at: SnapshotId) -> impl Iterator<Item = &Object> {
        self.timeline.objects.iter().filter(move |object| object.span.contains(at))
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
        let live = self.timeline.schemas.iter().filter(|schema| schema.span.end.is_none() && !schema.nested);
        live.map(|schema| (schema.uuid.as_str(), schema.name.as_str()))
    }

    /// Fails if an object in a nested schema passes `test`. A call on the whole lake must not pass over one in silence.
    pub fn refuse_nested(&self, test: impl Fn(&Object) -> bool) -> Result<()> {
        let found = self.timeline.nested.iter().find(|object| test(object));
        found.map_or(Ok(()), |object| Err(in_nested_schema(&format!("{}.{}", object.schema, object.name))))
    }

    pub(super) fn has_nested_schema(&self, path: &str) -> bool {
        self.timeline.schemas.iter().any(|schema| schema.nested && same_name(&schema.name, path))
    }

    /// Whether every catalog id from `first` up to `next` is that of a schema, table or view still on record.
    pub fn accounts_for_ids(&self, first: i64, next: i64) -> bool {
        let objects = self.timeline.objects.iter().chain(self.timeline.nested.iter()).map(|object| object.id.0);
        let known = self.timeline.schemas.iter().map(|schema| schema.id).chain(objects);
        let known: BTreeSet<i64> = known.filter(|id| (first..next).contains(id)).collect();
        known.len() as i64 == next - first
    }

    /// `"lake"."schema"."name"`.
    pub fn sql_name(&self, object: &Object) -> String {
        qualified(&[&self.name, &object.schema, &object.name])
    }

    /// Each table and view under its last name.
    pub fn last_names(&self) -> BTreeMap<ObjectId, &Object> {
        self.timeline.objects.iter().map(|object| (object.id, object)).collect()
    }

    /// The names of this id up to `object`, oldest first.
    pub fn renames(&self, object: &Object) -> Vec<Object> {
        let earlier = |other: &&Object| other.id == object.id && other.span.begin <= object.span.begin;
        self.timeline.objects.iter().filter(earlier).cloned().collect()
    }

    /// What `object` continues, oldest first and ending with itself: its earlier names, and whatever it replaced.
    ///
    /// A table that was built aside and renamed into place continues the table that had the name. One that takes a
    /// name which was free before it was even created continues only itself.
    pub fn lineage(&self, object: &Object) -> Vec<Object> {
        let mut lineage: Vec<Object> =
            std::iter::successors(Some(object), |own| self.predecessor(own)).cloned().collect();
        lineage.reverse();
        lineage
    }

    /// The name before this one in its lineage.
    pub fn predecessor(&self, current: &Object) -> Option<&Object> {
        let ended = |other: &&Object| {
            other.span.begin < current.span.begin && other.span.end.is_some_and(|end| end <= current.span.begin)
        };
        let earlier = || self.timeline.objects.iter().filter(ended).filter(|other| other.kind == current.kind);
        let created = earlier().find(|other| other.id == current.id).map(|first| first.span.begin);
        let replaced = earlier()
            .rfind(|other| other.is_named(&current.schema, &current.name))
            .filter(|holder| holder.id != current.id && holder.span.end >= created);
        replaced.or_else(|| earlier().rfind(|other| other.id == current.id))
    }

    /// The ids of these tables, of those that they replaced under any of their names, and so on.
    pub fn ancestry(&self, tables: &[&Object]) -> BTreeSet<ObjectId> {
        let (mut ids, mut waiting) = (BTreeSet::new(), Vec::from_iter(tables.iter().map(|table| table.id)));
        while let Some(id) = waiting.pop() {
            let names = ids.insert(id).then(|| self.timeline.objects.iter().filter(|name| name.id == id));
            waiting.extend(names.into_iter().flatten().filter_map(|name| Some(self.predecessor(name)?.id)));
        }
        ids
    }
}
