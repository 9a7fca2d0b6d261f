//! Lists every version of a table's rows, with its identity and whether it matches the filter.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::follow::{self, Found, IMAGES, LINKS};
use crate::diff::{ChangeTypes, Side, Source, fingerprint, row_key};
use crate::history::{History, Options};
use crate::host::{Call, Result};
use crate::lake::{Lake, Location, Object, ObjectId, Range, SnapshotId};
use crate::sql::{join, same_name};

/// A table, with every id that it has had.
pub struct Subject {
    /// With its past.
    pub lake: Lake,
    pub table: Object,
    /// Each id as it is stored, and the history that knows its key and can try the filter on it.
    pub(super) ids: Vec<(Arc<History>, Arc<History>)>,
    /// Tables that once had one of its names, and live on under another.
    spared: Vec<Object>,
}

/// A table and the dropped ones that it replaced under any of its names, oldest first, and those that are still in use.
fn reach(lake: &Lake, table: &Object) -> (Vec<Object>, Vec<Object>) {
    let (last_names, mut waiting) = (lake.last_names(), vec![table.id]);
    let (mut reached, mut spared) = (BTreeMap::new(), Vec::new());
    while let Some(own) = waiting.pop().map(|id| last_names[&id]) {
        if own.id != table.id && own.span.end.is_none() {
            spared.push(own.clone());
        } else if reached.insert(own.id, own.clone()).is_none() {
            waiting.extend(lake.renames(own).iter().filter_map(|name| Some(lake.predecessor(name)?.id)));
        }
    }
    (reached.into_values().collect(), spared)
}

impl Subject {
    pub fn open(call: &Call, location: &Location) -> Result<Self> {
        let (lake, options) = (&location.lake, Options { strict: false, ..Options::of(call)? });
        let table = location.last_holder().cloned().ok_or_else(|| location.missing(call))?.into_table()?;
        lake.refuse_archive(&table.schema, &table.name)?;
        let whole = Range { start: None, end: lake.head };
        let main = History::open(lake, table.clone(), whole, options.clone())?;
        let (reached, spared) = reach(lake, &table);
        let ranges: Vec<_> = reached.into_iter().map(|own| (own, whole)).collect();
        let mut ids = Vec::new();
        for stored in History::as_stored(call, lake, &ranges)? {
            let alone = || {
                let cause = "the filter must also suit a table that this one replaced, unless a key links the two";
                let columns = stored.columns_at(stored.table.span.end.map_or(lake.head, SnapshotId::previous))?;
                let key: Vec<String> = main.fields.key.iter().map(|field| field.column.name.clone()).collect();
                let has_key = key.iter().all(|name| columns.iter().any(|column| same_name(&column.name, name)));
                let options = Options { key: Some(if has_key { key } else { Vec::new() }), ..options.clone() };
                History::open(lake, stored.table.clone(), whole, options).map_err(|error| error.during(cause))
            };
            let typed = if main.has_table(stored.table.id) { main.clone() } else { alone()? };
            ids.push((stored, typed));
        }
        Ok(Self { lake: lake.clone(), table, ids, spared })
    }

    pub fn tables(&self) -> Vec<Object> {
        self.ids.iter().map(|(stored, _)| stored.table.clone()).collect()
    }

    pub fn table_ids(&self) -> Vec<ObjectId> {
        self.ids.iter().map(|(stored, _)| stored.table.id).collect()
    }

    /// `step, rid, merged, hit, id, shown` for rows of a table id that have its columns at `at`.
    pub(super) fn identified(
        typed: &History,
        table: ObjectId,
        at: SnapshotId,
        rows: Arc<dyn Source>,
    ) -> Result<String> {
        let (batch, fields) = (typed.batch_of(table, at, rows)?, &typed.fields);
        let positions: Vec<usize> = fields.key.iter().filter_map(|field| batch.position(field)).collect();
        let key: Vec<String> =
            fields.key.iter().map(|field| batch.typed(Side::New, field, |at| format!("v{at}"))).collect();
        let names = fields.key.iter().map(|field| field.column.name.as_str());
        let shown =
            if key.is_empty() { row_key([("rowid", "rid".to_owned())]) } else { row_key(names.zip(key.clone())) };
        Ok(format!(
            "SELECT *, {} AS id, CASE WHEN hit THEN {shown} END AS shown FROM ({})",
            identity(typed, &key, table, "rid"),
            batch.side(Side::New, "images", &positions, fields, false)?
        ))
    }

    /// Fills [`follow::STRETCHES`].
    pub fn find(&self) -> Result<Found> {
        let (db, mut tables) = (&self.lake.db, Vec::new());
        follow::prepare(db)?;
        for (stored, typed) in &self.ids {
            tables.push(self.log_images(stored, typed).map_err(stored.named())?);
        }
        let own = self.ids.iter().find(|(stored, _)| stored.table.id == self.table.id);
        if let Some((_, typed)) = own.filter(|(_, typed)| !typed.fields.key.is_empty()) {
            self.log_links(typed)?;
        }
        let mut found = follow::follow(db, &tables)?;
        let renamed = self.ids.iter().map(|(stored, _)| &stored.table);
        let renamed = renamed.filter(|own| !own.is_named(&self.table.schema, &self.table.name));
        let notes = renamed.map(|own| (own, "was dropped. Its rows count as this table's earlier ones"));
        let spared =
            self.spared.iter().map(|own| (own, "stays as it is. Erase from it too, if it has the same people"));
        for (own, fate) in notes.chain(spared) {
            found.notes.push(format!("{} once had this table's name, and {fate}", own.display_name()));
        }
        Ok(found)
    }

    /// Adds the matches that are stored though no snapshot shows them. It follows [`Self::find`].
    pub fn find_remains(&self, found: &mut Found) -> Result<()> {
        for (stored, typed) in &self.ids {
            let (id, (all, left_out)) = (stored.table.id, stored.store()?.live.remains()?);
            for remains in all {
                let rows = Self::identified(typed, id, remains.at, Arc::new(remains))?;
                let sql = format!(
                    "SELECT min(step), count(DISTINCT id) FILTER (id NOT IN (SELECT id FROM {IMAGES})) FROM ({rows}) WHERE hit"
                );
                let counts = &self.lake.db.query_files(&sql)?[0];
                let unseen: i64 = counts.get(1)?;
                found.first = found.first.into_iter().chain(counts.get::<Option<SnapshotId>>(0)?).min();
                (found.rows, found.versions) = (found.rows + unseen, found.versions + unseen);
            }
            found.notes.extend(left_out.then(|| {
                "Some files can be read only through DuckLake, so a deleted row that no snapshot shows was not looked for".into()
            }));
        }
        let waiting = self.lake.meta("ducklake_files_scheduled_for_deletion");
        if found.first.is_none() && self.lake.db.value(&format!("SELECT count(*) > 0 FROM {waiting}"))? {
            found.notes.push(
                "Nothing matches, but files that wait for deletion were not searched. Call ducklake_cleanup_old_files"
                    .into(),
            );
        }
        found.notes.dedup();
        Ok(())
    }

    fn log_images(&self, stored: &Arc<History>, typed: &History) -> Result<follow::Table> {
        let (id, steps) = (stored.table.id, stored.steps()?);
        if typed.fields.key.is_empty() {
            stored.require_rowids(&steps)?;
        }
        // A sign of 0 is a version that no commit wrote. It counts only if it matches.
        let log = |at, rows, sign: i32| {
            let (rows, held_at) = (Self::identified(typed, id, at, rows)?, if sign < 0 { "step - 1" } else { "step" });
            let values = format!("{id}, {held_at}, {sign}, id, rid, hit IS TRUE, shown");
            self.lake
                .db
                .execute(&format!("INSERT INTO {IMAGES} SELECT {values} FROM ({rows}) WHERE hit OR {sign} <> 0"))
        };
        if stored.exists_at(stored.lake.oldest) {
            log(stored.lake.oldest, stored.whole(stored.lake.oldest)?, 1)?;
        }
        for passage in stored.passages(&steps)? {
            let passage = passage?;
            let ([old, new], window) = (passage.rows, passage.steps[0].window);
            old.map(|rows| log(window.before, rows, -1)).transpose()?;
            new.map(|rows| log(window.after, rows, 1)).transpose()?;
        }
        for step in steps.iter().filter(|step| step.structural && step.old.and(step.new).is_some()) {
            if typed.alters_what_it_matches(id, step.window)? {
                log(step.snapshot.id, stored.whole(step.snapshot.id)?, 0)?;
            }
        }
        let doubts = if typed.fields.key.is_empty() { Vec::new() } else { stored.steps_without_rowids(steps)? };
        let replaced =
            self.lake.renames(&stored.table).into_iter().filter_map(|name| Some(self.lake.predecessor(&name)?.id));
        Ok(follow::Table {
            id,
            end: stored.table.span.end,
            doubts,
            replaced: replaced.filter(|&own| own != id).collect(),
        })
    }

    fn log_links(&self, typed: &History) -> Result<()> {
        let key: Vec<String> = typed.fields.key.iter().map(|field| field.column.name.clone()).collect();
        let options = Options { columns: Some(key), row_filter: None, ..typed.options.clone() };
        let history = History::open(&self.lake, self.table.clone(), typed.range, options)?;
        for batch in history.changes(ChangeTypes::UPDATES)? {
            let batch = batch?;
            let tables = history.tables_of(&batch.steps[0]);
            if tables[0] != tables[1] || !self.table_ids().contains(&tables[0]) {
                continue;
            }
            let [old, new] = [(Side::Old, "old_rid", 0), (Side::New, "rid", 1)].map(|(side, rid, nth)| {
                let key: Vec<String> = history.fields.key.iter().map(|field| batch.pairs.typed(side, field)).collect();
                identity(&history, &key, tables[nth], rid)
            });
            let links = format!(
                "SELECT step, {old} AS old_id, {new} AS new_id FROM ({}) WHERE old_rid = rid",
                batch.pairs.with_moved_rows()
            );
            self.lake.db.execute(&format!("INSERT INTO {LINKS} FROM ({links}) WHERE old_id <> new_id"))?;
        }
        Ok(())
    }
}

/// A row's key, or its rowid while it has none.
fn identity(history: &History, key: &[String], table: ObjectId, rid: &str) -> String {
    let by_rowid = format!("encode('rowid {table} ' || {rid})");
    let types = history.fields.key.iter().map(|field| field.column.sql_type());
    match join(key.iter().map(|part| format!("({part}) IS NOT NULL")), " OR ") {
        any if any.is_empty() => by_rowid,
        any => format!(
            "CASE WHEN {any} THEN {} ELSE {by_rowid} END",
            fingerprint(key.iter().map(|part| format!("({part})")).zip(types))
        ),
    }
}
