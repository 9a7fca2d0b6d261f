//! One archiving, as one commit.

use std::collections::{BTreeMap, HashMap};

use super::copy::Copy;
use super::row_tables::RowTables;
use super::schema;
use crate::history::{History, stored_key};
use crate::host::{Call, Result, Value};
use crate::lake::archive::{Coverages, Mark};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, Object, ObjectId, Range, SnapshotId};

pub struct Archiver {
    /// With its past.
    pub lake: Lake,
    pub tables: Vec<Object>,
}

/// Each id that these tables have had, under its last name, with the position of the last table that it led to.
fn ids_of(lake: &Lake, tables: &[Object]) -> BTreeMap<ObjectId, (Object, usize)> {
    let (last_names, mut ids) = (lake.last_names(), BTreeMap::new());
    for (at, table) in tables.iter().enumerate() {
        for name in lake.lineage(table).into_iter().filter(|name| name.id != table.id) {
            ids.entry(name.id).or_insert((last_names[&name.id].clone(), at));
        }
        ids.insert(table.id, (last_names[&table.id].clone(), at));
    }
    ids
}

/// The tables of [`ids_of`].
pub fn with_replaced(lake: &Lake, tables: &[Object]) -> Vec<Object> {
    ids_of(lake, tables).into_values().map(|(table, _)| table).collect()
}

impl Writer for Archiver {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn writes_archive(&self) -> bool {
        true
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        call.work_in_utc()?;
        let (lake, mut coverages) = (&self.lake, self.lake.coverages()?.clone());
        schema::clear_statistics(call, lake)?;
        // Only a dry run comes here before the archive is made.
        let none = Mark { through: SnapshotId::ORIGIN, written_at: SnapshotId::ORIGIN };
        let mark = lake.mark()?.map_or_else(|| schema::create(call, lake).map(|()| none), Ok)?;
        schema::refuse_reversed_columns(call, lake)?;
        let (rows, copied) = self.copy_tables(call, &mut coverages)?;
        let changed = copied || mark.extend(mark.through) < lake.head;
        if changed {
            schema::list_news(call, lake, mark)?;
            schema::replace_coverages(call, lake, &coverages)?;
            schema::set_mark(call, lake, lake.head)?;
        }
        // A table that was dropped long ago is not listed night after night.
        let row = |(table, rows): (&Object, Option<i64>)| -> Option<Vec<Value>> {
            let through = coverages.get(&table.id)?.reach.min(if changed { lake.head } else { mark.through });
            let rows = rows.or(table.span.end.is_none().then_some(0))?;
            Some(vec![table.display_name().into(), through.into(), rows.into()])
        };
        Ok(Outcome {
            rows: self.tables.iter().zip(rows).filter_map(row).collect(),
            changed,
            message: format!("Archive history through snapshot {}", lake.head),
            targets: schema::targets(),
            ..Outcome::default()
        })
    }
}

impl Archiver {
    /// How many rows it wrote for each table that was behind, and whether any was.
    fn copy_tables(&self, call: &Call, coverages: &mut Coverages) -> Result<(Vec<Option<i64>>, bool)> {
        let (lake, mut ids) = (&self.lake, ids_of(&self.lake, &self.tables));
        let reach = |id: &ObjectId| coverages.get(id).map(|coverage| coverage.reach);
        ids.retain(|id, (table, _)| reach(id) < Some(table.span.end.unwrap_or(lake.head)));
        let range = |id: &ObjectId| Range { start: reach(id).map(SnapshotId::next), end: lake.head };
        let ranges: Vec<_> = ids.iter().map(|(id, (table, _))| (table.clone(), range(id))).collect();
        let histories = History::as_stored(call, lake, &ranges)?;
        let (mut tables, mut records, mut rows) = (RowTables::new(lake), Vec::new(), vec![None; self.tables.len()]);
        // Those that were dropped with their history whole. Ids only grow, so each comes before any that replaced it.
        let (mut ended, mut keys) = (HashMap::<(ObjectId, SnapshotId), &History>::new(), HashMap::new());
        for (history, (_, at)) in histories.iter().zip(ids.values()) {
            let (table, steps, holder) = (&history.table, history.steps().map_err(history.named())?, &self.tables[*at]);
            if !steps.is_empty() && !keys.contains_key(at) {
                keys.insert(*at, stored_key(lake, holder)?);
            }
            call.db.log_stage(format_args!("{}: archiving, commits: {}", table.display_name(), steps.len()));
            let first = lake.renames(table).swap_remove(0);
            let replaced =
                lake.predecessor(&first).and_then(|earlier| ended.get(&(earlier.id, first.span.begin)).copied());
            let key = (holder.id, keys.get(at).map_or(&[][..], Vec::as_slice));
            let mut coverage = coverages.remove(&table.id);
            let own = Copy { call, history, steps: &steps, key, replaced }.run(&mut tables, &mut coverage);
            let own = own.map_err(history.named())?;
            if let Some(coverage) = coverage {
                coverages.insert(table.id, coverage);
                *rows[*at].get_or_insert(0) += own.iter().map(|record| record.stored).sum::<i64>();
            }
            let last = steps.last().filter(|last| last.new.is_none() && last.blur.is_none());
            ended.extend(last.map(|last| ((table.id, last.snapshot.id), &**history)));
            records.extend(own);
        }
        if !records.is_empty() {
            schema::add_records(call, lake, &records)?;
        }
        let any = rows.iter().any(Option::is_some);
        Ok((rows, any))
    }
}
