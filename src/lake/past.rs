//! A lake that also shows the snapshots, tables and comments that only its archive has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::archive::{self, Coverage, Coverages, Mark};
use super::attach::{Past, Reading};
use super::listing::{COMMENTS, Listing, NAMES};
use super::timeline::{READ_AHEAD, Timeline};
use super::{Lake, Object, ObjectId, SnapshotId, Span};
use crate::host::{Error, Result};
use crate::sql::{fill, literal, same_name};

const DEFINITIONS: &str = "
    SELECT name, concat(sql, comment) FROM (
        SELECT database_name, schema_name, table_name AS name, sql, comment FROM system.main.duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, sql, comment FROM system.main.duckdb_views()
    ) WHERE database_name = {lake} AND schema_name = {schema}";

pub(super) fn in_archive(error: Error) -> Error {
    error.during(format!("reading the archive in the schema {}", archive::SCHEMA))
}

impl Lake {
    /// The lake as DuckLake has it.
    pub fn live(&self) -> &Self {
        self.past.as_ref().map_or(self, |past| &past.live)
    }

    /// None if the lake has no archive.
    pub fn mark(&self) -> Result<Option<Mark>> {
        let live = self.live();
        let format = live.objects_at(live.head).find(|table| table.is_named(archive::SCHEMA, archive::FORMAT));
        let Some(format) = format else { return Ok(None) };
        let comments = live.comments(&[format.id])?;
        let comment = comments.iter().rfind(|comment| comment.column.is_none() && comment.span.contains(live.head));
        comment.map_or(Ok(None), |comment| Mark::read(&live.name, &comment.text, comment.span.begin))
    }

    /// Whether this schema holds the archive, and so is not the user's.
    pub fn is_archive(&self, schema: &str) -> Result<bool> {
        Ok(same_name(schema, archive::SCHEMA) && self.mark()?.is_some())
    }

    pub fn refuse_archive(&self, schema: &str, name: &str) -> Result<()> {
        if self.is_archive(schema)? {
            bail!("{schema}.{name} is in the lake's archive, which only archive_history writes. Use another schema");
        }
        Ok(())
    }

    /// The name and definition of each table and view in the archive, as the open transaction sees them.
    pub fn archive_definitions(&self) -> Result<BTreeSet<(String, String)>> {
        let sql = fill(DEFINITIONS, &[("lake", &literal(&self.name)), ("schema", &literal(archive::SCHEMA))]);
        let rows = if self.mark()?.is_some() { self.db.query(&sql)? } else { Vec::new() };
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    pub fn coverages(&self) -> Result<&Coverages> {
        let known = &self.live().timeline.coverages;
        if let Some(known) = known.get() {
            return Ok(known);
        }
        let loaded = self.mark()?.map(|mark| Coverage::load(&self.db, &self.name, mark)).transpose();
        loaded.map(|loaded| known.get_or_init(|| loaded.unwrap_or_default())).map_err(in_archive)
    }

    /// Every snapshot after this one is live. None if the lake shows no more than DuckLake does.
    pub fn last_expired(&self) -> Option<SnapshotId> {
        self.past.as_ref().map(|past| past.last_expired)
    }

    /// Until a snapshot has expired, the archive is not even opened.
    pub fn with_past(&self) -> Result<Self> {
        if self.any_expired && self.past.is_none() { self.reading(Reading::Expired) } else { Ok(self.clone()) }
    }

    pub fn as_archived(&self, only: Option<&'static str>) -> Result<Self> {
        self.live().reading(only.map_or(Reading::All, Reading::Only))
    }

    pub fn reads(&self) -> Reading {
        self.past.as_ref().map(|past| past.reading).unwrap_or_default()
    }

    fn reading(&self, reading: Reading) -> Result<Self> {
        let Some(mark) = self.mark()? else { return Ok(self.clone()) };
        let past = |last_expired| Some(Arc::new(Past { live: self.clone(), mark, last_expired, reading }));
        let (timeline, oldest, last_expired) = match self.timeline.with_past.get() {
            Some(known) => known.clone(),
            None => {
                let (head, both) = (self.head, Self { past: past(self.head), ..self.clone() });
                let timeline = Timeline::load(&self.db, &both.listed(&NAMES, "true")?, &self.home.data_path, head);
                let last_expired = self.db.value(&format!(
                    "WITH live AS MATERIALIZED (SELECT snapshot_id FROM {} WHERE snapshot_id <= {head})
                     SELECT max(snapshot_id) - 1 FROM live WHERE snapshot_id - 1 NOT IN (FROM live)",
                    self.meta("ducklake_snapshot")
                ))?;
                let oldest = match last_expired {
                    // These will be needed anyway, and they are all.
                    SnapshotId(..=READ_AHEAD) => {
                        both.archived_from(mark, last_expired)?.first().map(|first| first.id.min(self.oldest))
                    }
                    _ => None,
                };
                let oldest =
                    oldest.map_or_else(|| both.nearest_snapshot("min", "true"), |id| Ok(Some(id)))?.unwrap_or(head);
                let found = (Arc::new(timeline.map_err(in_archive)?), oldest, last_expired);
                self.timeline.with_past.get_or_init(|| found).clone()
            }
        };
        Ok(Self { timeline, oldest, past: past(last_expired), loaded: Arc::default(), ..self.clone() })
    }

    /// The lake without the expired snapshots at which the archive lacks the rows of one of these tables.
    pub fn seen_by(&self, names: &[Object]) -> Result<Self> {
        let (Some(past), Some(first)) = (&self.past, names.first()) else { return Ok(self.clone()) };
        let (mut hidden, mut spans) = (self.hidden.to_vec(), BTreeMap::<ObjectId, Span>::new());
        for name in self.objects().iter().filter(|object| names.iter().any(|name| name.id == object.id)) {
            spans.entry(name.id).or_insert(name.span).end = name.span.end;
        }
        for (id, span) in spans {
            let coverage = self.coverages()?.get(&id);
            // What a later table lacks from before it began must not hide the tables that it replaced.
            let floor = if id == first.id { SnapshotId(0) } else { span.begin };
            let holes = coverage.into_iter().flat_map(|coverage| &coverage.holes);
            hidden.extend(holes.map(|hole| floor.max(*hole.start())..=*hole.end()).filter(|hole| !hole.is_empty()));
            let lacked = coverage.map_or(span.begin, |coverage| coverage.reach.next());
            let last = span.end.unwrap_or(self.head).min(past.last_expired);
            // With nothing archived, a table's history starts where DuckLake's does.
            let from = if coverage.is_none() && id == first.id { SnapshotId(0) } else { lacked };
            hidden.extend((lacked <= last).then_some(from..=last));
        }
        if hidden.len() == self.hidden.len() {
            return Ok(self.clone());
        }
        let mut lake = Self { hidden: hidden.into(), loaded: Arc::default(), ..self.clone() };
        lake.oldest = lake.nearest_snapshot("min", "true")?.unwrap_or(self.head);
        Ok(lake)
    }

    /// The reverse of [`Self::seen_by`].
    pub fn seen_by_all(&self) -> Self {
        let loaded = if self.hidden.is_empty() { self.loaded.clone() } else { Arc::default() };
        let oldest =
            self.live().timeline.with_past.get().filter(|_| self.past.is_some()).map_or(self.oldest, |known| known.1);
        Self { hidden: Arc::default(), loaded, oldest, ..self.clone() }
    }

    /// Fails for a snapshot that the archive lists, but without the rows of the table that this lake is seen by.
    pub fn refuse_hidden(&self, id: SnapshotId, table: &Object) -> Result<()> {
        let had_begun = || self.lineage(table).iter().any(|name| name.span.begin <= id);
        if self.hidden.iter().any(|hidden| hidden.contains(&id)) && had_begun() && !self.has_snapshot(id)? {
            bail!(
                "snapshot {id} has expired, and the archive does not have {} as of it. check_history says how far each \
                 table is archived",
                table.display_name()
            );
        }
        Ok(())
    }

    /// The rows of a listing that this lake shows, as a subquery. `filter` reads `object_id`.
    pub(super) fn listed(&self, listing: &Listing, filter: &str) -> Result<String> {
        let live = listing.rows(&self.home, filter);
        let Some(past) = &self.past else { return Ok(live) };
        if listing.copy == COMMENTS.copy && past.live.never_had_rows(listing.copy)? {
            return Ok(live);
        }
        let vanished = listing.vanished(&self.home, &self.name, past.mark, filter);
        Ok(format!("(FROM {live} UNION ALL BY NAME FROM {vanished})"))
    }

    /// DuckLake has no statistics for such a table, and looks for them two dozen times while it plans a query of it.
    fn never_had_rows(&self, archive_table: &str) -> Result<bool> {
        let table = self.objects_at(self.head).find(|table| table.is_named(archive::SCHEMA, archive_table));
        let Some(ObjectId(id)) = table.map(|table| table.id) else { return Ok(false) };
        let rows = |name| format!("SELECT 1 FROM {} WHERE table_id = {id}", self.meta(name));
        let (statistics, files) = (rows("ducklake_table_stats"), rows("ducklake_data_file"));
        self.db.value(&format!("SELECT count(*) = 0 FROM ({statistics} UNION ALL {files})"))
    }
}
