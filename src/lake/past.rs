//! A lake that also shows the snapshots that only its archive has.

use std::collections::HashMap;
use std::sync::Arc;

use super::archived::Archive;
use super::attach::Past;
use super::mirror::{ARCHIVE, COMMENTS, FORMAT, Mirror, NAMES};
use super::timeline::Timeline;
use super::{Lake, Object, SnapshotId, Span};
use crate::host::Result;
use crate::sql::same_name;

impl Lake {
    pub fn archive(&self) -> Result<Option<&Archive>> {
        let live = self.live();
        if let Some(known) = live.timeline.archive.get() {
            return Ok(known.as_ref());
        }
        let mut archive = None;
        if let Some(format) = live.objects_at(live.head).find(|table| table.is_named(ARCHIVE, FORMAT)) {
            let (id, head) = (format.id, live.head);
            let holds = format!(
                "object_id = {id} AND column_id IS NULL AND valid_from <= {head} AND coalesce(valid_to > {head}, true)"
            );
            for row in
                live.db.query(&format!("SELECT comment, valid_from FROM {}", COMMENTS.live(&live.home, &holds)))?
            {
                archive = Archive::load(&live.db, &live.name, &row.get::<String>(0)?, row.get(1)?)?;
            }
        }
        Ok(live.timeline.archive.get_or_init(|| archive).as_ref())
    }

    /// Whether this schema holds the archive, and so is not the user's.
    pub fn is_archive(&self, schema: &str) -> Result<bool> {
        Ok(same_name(schema, ARCHIVE) && self.archive()?.is_some())
    }

    /// The lake as DuckLake has it.
    pub fn live(&self) -> &Self {
        self.past.as_ref().map_or(self, |past| &past.live)
    }

    /// Every snapshot after this one is live. None if the lake shows no past.
    pub fn last_expired(&self) -> Option<SnapshotId> {
        self.past.as_ref().map(|past| past.last_expired)
    }

    pub fn with_past(&self) -> Result<Self> {
        let archive = if self.any_expired && self.past.is_none() { self.archive()? } else { None };
        let Some(archive) = archive else { return Ok(self.clone()) };
        let past = |last_expired| Some(Arc::new(Past { live: self.clone(), last_expired }));
        let (timeline, oldest, last_expired) = match self.timeline.with_past.get() {
            Some(known) => known.clone(),
            None => {
                let (live, head) = (self.meta("ducklake_snapshot"), self.head);
                let names = NAMES.rows(&self.home, Some((&self.name, archive.through)), "true");
                let timeline = Arc::new(Timeline::load(&self.db, &names, &self.home.data_path, head)?);
                let oldest = Self { past: past(head), ..self.clone() }.nearest_snapshot("min", "true")?;
                let last_expired = self.db.value(&format!(
                    "WITH live AS MATERIALIZED (SELECT snapshot_id FROM {live} WHERE snapshot_id <= {head})
                     SELECT max(snapshot_id) - 1 FROM live WHERE snapshot_id - 1 NOT IN (FROM live)"
                ))?;
                self.timeline.with_past.get_or_init(|| (timeline, oldest.unwrap_or(head), last_expired)).clone()
            }
        };
        Ok(Self { timeline, oldest, past: past(last_expired), loaded: Arc::default(), ..self.clone() })
    }

    /// The lake without the expired snapshots at which the archive lacks the rows of some of these names of one table.
    pub fn seen_by(&self, lineage: &[Object]) -> Result<Self> {
        let (Some(archive), Some(last_expired)) = (self.archive_in_use()?, self.last_expired()) else {
            return Ok(self.clone());
        };
        let (mut hidden, mut spans) = (Vec::new(), HashMap::new());
        for name in lineage {
            spans.entry(name.id).and_modify(|span: &mut Span| span.end = name.span.end).or_insert(name.span);
        }
        for (id, span) in spans {
            let stored = archive.tables.get(&id);
            hidden.extend(stored.into_iter().flat_map(|table| table.holes.iter().cloned()));
            let first = archive.reach(id).map_or(span.begin, SnapshotId::next);
            let last = span.end.unwrap_or(self.head).min(archive.through).min(last_expired);
            // With nothing archived, its history starts where the lake's does.
            let from = if stored.is_none() && id == lineage[0].id { SnapshotId(0) } else { first };
            hidden.extend((first <= last).then_some(from..=last));
        }
        let mut lake = Self { hidden: hidden.into(), ..self.clone() };
        let first_known = self.live().timeline.with_past.get().map_or(self.oldest, |known| known.1);
        lake.oldest = match lake.hidden.iter().any(|hidden| hidden.contains(&first_known)) {
            true => lake.nearest_snapshot("min", "true")?.unwrap_or(self.head),
            false => first_known,
        };
        Ok(lake)
    }

    fn archive_in_use(&self) -> Result<Option<&Archive>> {
        if self.past.is_some() { self.archive() } else { Ok(None) }
    }

    /// The rows of a mirror that this lake shows, as a subquery.
    pub(super) fn mirrored(&self, mirror: &Mirror, filter: &str) -> Result<String> {
        Ok(mirror.rows(&self.home, self.archive_in_use()?.map(|archive| (&*self.name, archive.through)), filter))
    }
}
