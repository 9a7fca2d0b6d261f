//! Counts every change, and keeps those that fit the page as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cut::{Class, Group, allot};
use super::page::{MAX_BYTES, too_large, write_json};
use super::report::Report;
use crate::host::{Call, Error, Result, Row, Value};
use crate::sql::{fill, join, literal};

/// Changed rows that have been paired and compared. Each commit of a table is in one of them.
pub struct Compared {
    /// Its place among the page's tables.
    pub table: usize,
    /// A query with `step`, `rid`, `kind` and `changed` as in [`crate::diff::Pairs`], with `has_old` and `has_new`,
    /// and with `o<slot>` and `n<slot>` for each slot.
    pub sql: String,
    /// Each slot's place among the table's columns, if it has one.
    pub places: Vec<Option<usize>>,
    /// Whether some value's text depends on the time zone.
    pub zoned: bool,
    /// About how many rows it has at most.
    pub rows: i64,
    /// Whether all its rows surely fit in memory.
    pub is_small: bool,
}

pub fn is_zoned(sql_type: &str) -> bool {
    ["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS", "VARIANT"].iter().any(|zoned| sql_type.contains(zoned))
}

/// Each row counts once at slot -1, and an update once more for each changed cell.
const COUNTS: &str = "
    SELECT step, class, is_same, slot, count(*) FROM (
        SELECT step, {class} AS class, len(changed) = 0 AS is_same,
               unnest(CASE kind WHEN 'update' THEN list_append(changed, -1) ELSE [-1] END) AS slot
        FROM ({compared})
    ) GROUP BY 1, 2, 3, 4";

const AS_TEXT: &str = "
    SELECT step, {class}, rid::BIGINT, CASE kind WHEN 'update' THEN changed ELSE [] END, has_old, has_new{values}
    FROM ({chosen})";

/// Where the values start in a row of [`AS_TEXT`].
const FIRST_VALUE: usize = 6;

type Image<'a> = Option<Vec<Option<&'a str>>>;
type Patch<'a> = Option<Vec<(usize, Option<&'a str>)>>;

/// `PackedChange` in `page/data.js`: snapshot, rowid, kind, changed columns, old image, new image, patch, table. Where
/// there are both images, the patch stands for the old one, as the texts in which it differs. That halves the page.
#[derive(Serialize)]
struct Packed<'a>(i64, String, &'static str, Vec<usize>, Image<'a>, Image<'a>, Patch<'a>, usize);

#[derive(Default)]
struct Members {
    count: i64,
    /// Those that have been read, each with its rowid.
    json: Vec<(i64, Vec<u8>)>,
    /// The batch to read them from, if they have only been counted.
    unread_in: Option<usize>,
}

struct Collector<'a> {
    call: &'a Call,
    report: &'a mut Report,
    groups: BTreeMap<Group, Members>,
    bytes: usize,
}

/// Puts the counts in the report, and returns the items of the JSON array of rows.
pub fn collect(call: &Call, batches: &[Compared], max_rows: i64, report: &mut Report) -> Result<String> {
    let mut collector = Collector { call, report, groups: BTreeMap::new(), bytes: 0 };
    // Planning is most of what a wide or a small batch costs, so one that may well fit is counted as it is read.
    let mut room = max_rows;
    for (index, batch) in batches.iter().enumerate().rev() {
        let named = collector.naming(batch);
        match batch.rows <= room {
            true => room -= collector.read(batch, &batch.sql, true).map_err(named)?,
            false => collector.count(batch, index).map_err(named)?,
        }
    }
    let sizes = collector.groups.iter().map(|(&group, members)| (group, members.count)).collect();
    let shares = allot(sizes, max_rows);
    let mut unread = BTreeMap::<usize, Vec<(Group, i64)>>::new();
    for &(group, share) in &shares {
        let members = collector.groups.entry(group).or_default();
        members.json.sort_unstable();
        collector.bytes -= members.json.iter().skip(share as usize).map(|(_, json)| json.len()).sum::<usize>();
        members.json.truncate(share as usize);
        if let Some(index) = members.unread_in.filter(|_| share > 0) {
            unread.entry(index).or_default().push((group, share));
        }
    }
    for (index, shares) in unread {
        let batch = &batches[index];
        collector.read(batch, &collector.chosen(batch, &shares), false).map_err(collector.naming(batch))?;
    }
    Ok(collector.finish())
}

fn group_of(batch: &Compared, row: &Row) -> Result<Group> {
    Ok(Group { snapshot: row.get(0)?, table: batch.table, class: Class::ALL[row.get::<i64>(1)? as usize] })
}

impl Collector<'_> {
    /// Among several tables, says which one an error is about.
    fn naming(&self, batch: &Compared) -> impl FnOnce(Error) -> Error + use<> {
        let name = self.report.tables[batch.table].name.clone().filter(|_| self.report.tables.len() > 1);
        move |error| match name {
            Some(name) => error.during(format!("table {name}")),
            None => error,
        }
    }

    fn count(&mut self, batch: &Compared, index: usize) -> Result<()> {
        for row in self.call.db.query_files(&fill(COUNTS, &[("class", Class::SQL), ("compared", &batch.sql)]))? {
            let (group, number) = (group_of(batch, &row)?, row.get(4)?);
            match usize::try_from(row.get::<i64>(3)?) {
                Ok(slot) => self.count_cells(group, batch.places[slot], number),
                Err(_) => self.count_rows(group, row.get(2)?, number),
            }
            self.groups.entry(group).or_default().unread_in = Some(index);
        }
        Ok(())
    }

    fn count_rows(&mut self, group: Group, is_same: bool, number: i64) {
        let commit = self.report.tables[group.table].commit(group.snapshot);
        match group.class {
            Class::Insert => commit.inserted += number,
            Class::Delete => commit.deleted += number,
            Class::Update | Class::OneSided => commit.updated += number,
        }
        commit.one_sided += if group.class == Class::OneSided { number } else { 0 };
        commit.unchanged += if group.class == Class::Update && is_same { number } else { 0 };
        self.report.rows_total += number * group.class.feed_rows();
        self.groups.entry(group).or_default().count += number;
    }

    fn count_cells(&mut self, group: Group, place: Option<usize>, number: i64) {
        let commit = self.report.tables[group.table].commit(group.snapshot);
        commit.cells += number;
        if let Some(place) = place {
            *commit.by_column.entry(place).or_default() += number;
        }
    }

    /// A query for these shares of a batch's groups, of which only the last may be a part of its group.
    fn chosen(&self, batch: &Compared, shares: &[(Group, i64)]) -> String {
        let classes = Class::ALL.len() as i64;
        let (code, of) =
            (format!("step * {classes} + {}", Class::SQL), |g: &Group| g.snapshot * classes + g.class as i64);
        let all = format!("FROM ({}) WHERE {code} IN ({})", batch.sql, join(shares.iter().map(|(g, _)| of(g)), ", "));
        match shares.last().filter(|(group, share)| *share < self.groups[group].count) {
            Some((part, _)) => {
                let limit: i64 = shares.iter().map(|(_, share)| share).sum();
                format!("{all} ORDER BY {code} = {} ASC, rid ASC LIMIT {limit}", of(part))
            }
            None => all,
        }
    }

    /// Keeps the rows of `chosen`, and returns their number. If it is the `whole` batch, they are counted too.
    fn read(&mut self, batch: &Compared, chosen: &str, whole: bool) -> Result<i64> {
        let (db, caller) = (&self.call.db, &self.call.caller);
        let zone = caller.setting::<Option<String>>("TimeZone")?.filter(|zone| batch.zoned && zone != "UTC");
        // Where the zone is locked, a time keeps its offset, which is just as exact.
        let Some(zone) = zone.filter(|_| matches!(caller.setting("lock_configuration"), Ok(false))) else {
            return self.read_as_text(batch, chosen, whole);
        };
        // The rows are chosen in the caller's zone, in which a filter was written, and then printed in UTC.
        db.execute(&format!("CREATE OR REPLACE TEMP TABLE lakeledger_page AS {chosen}"))?;
        db.execute("SET SESSION TimeZone = 'UTC'")?;
        let read = self.read_as_text(batch, "FROM temp.lakeledger_page", whole)?;
        db.execute(&format!("SET SESSION TimeZone = {}", literal(&zone))).map(|_| read)
    }

    fn read_as_text(&mut self, batch: &Compared, chosen: &str, whole: bool) -> Result<i64> {
        let values = join((0..batch.places.len()).map(|slot| format!(", o{slot}::VARCHAR, n{slot}::VARCHAR")), "");
        let sql = fill(AS_TEXT, &[("class", Class::SQL), ("values", &values), ("chosen", chosen)]);
        let (db, mut read) = (&self.call.db, 0);
        let mut keep = |rows: Vec<Row>| {
            read += rows.len() as i64;
            rows.iter().try_for_each(|row| self.keep(batch, row, whole))
        };
        if batch.is_small {
            keep(db.query_files(&sql)?)?;
        } else {
            let mut stream = db.stream_staged(&sql)?;
            while let Some(rows) = stream.next_rows()? {
                keep(rows)?;
            }
        }
        Ok(read)
    }

    fn keep(&mut self, batch: &Compared, row: &Row, counts: bool) -> Result<()> {
        let (group, rowid, slots) = (group_of(batch, row)?, row.get::<i64>(2)?, row.get::<Vec<i64>>(3)?);
        let places = || slots.iter().map(|&slot| batch.places[slot as usize]);
        if counts {
            self.count_rows(group, slots.is_empty(), 1);
            places().for_each(|place| self.count_cells(group, place, 1));
        }
        let image = |side: usize| {
            let mut image = vec![None; self.report.tables[batch.table].columns.len()];
            for (place, value) in batch.places.iter().zip(row.0.iter().skip(FIRST_VALUE + side).step_by(2)) {
                if let (Some(place), Value::Text(text)) = (place, value) {
                    image[*place] = Some(text.as_str());
                }
            }
            image
        };
        let (old, new, patch) = match (row.get::<bool>(4)?.then(|| image(0)), row.get::<bool>(5)?.then(|| image(1))) {
            (Some(old), Some(new)) => {
                let patch = old.into_iter().enumerate().filter(|(place, text)| *text != new[*place]).collect();
                (None, Some(new), Some(patch))
            }
            (old, new) => (old, new, None),
        };
        let (kind, changed, mut json) = (group.class.change_type(), places().flatten().collect(), Vec::new());
        write_json(&mut json, &Packed(group.snapshot, rowid.to_string(), kind, changed, old, new, patch, group.table))?;
        self.bytes += json.len();
        self.groups.entry(group).or_default().json.push((rowid, json));
        if self.bytes > MAX_BYTES { Err(too_large()) } else { Ok(()) }
    }

    /// In the order of snapshot, table and rowid.
    fn finish(self) -> String {
        let mut rows = Vec::new();
        for (group, members) in self.groups {
            self.report.rows_shown += members.json.len() as i64 * group.class.feed_rows();
            rows.extend(members.json.into_iter().map(|(rowid, json)| (group.snapshot, group.table, rowid, json)));
        }
        rows.sort_unstable();
        let mut all = Vec::with_capacity(self.bytes + 2 * rows.len());
        for (.., json) in rows {
            if !all.is_empty() {
                all.extend(b",\n");
            }
            all.extend(json);
        }
        String::from_utf8(all).expect("JSON is UTF-8")
    }
}
