//! Counts every change, and keeps the first `max_rows` feed rows as JSON.

use serde::Serialize;

use super::page::{MAX_BYTES, too_large, write_json};
use super::report::Report;
use crate::host::{Call, Result, Row, Value};
use crate::sql::{fill, join, literal};

/// Changed rows that have been paired and compared. Successive ones come in snapshot order.
pub struct Compared {
    /// A query with `step`, `rid`, `kind` and `changed` as in [`crate::diff::Pairs`], with `has_old` and `has_new`,
    /// and with `o<slot>` and `n<slot>` for each slot.
    pub sql: String,
    /// Each slot's place among the page's columns, if it has one.
    pub places: Vec<Option<usize>>,
    /// Whether some value's text depends on the time zone.
    pub zoned: bool,
}

pub fn is_zoned(sql_type: &str) -> bool {
    ["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS", "VARIANT"].iter().any(|zoned| sql_type.contains(zoned))
}

/// Each row counts once at slot -1, and an update once more for each changed cell.
const COUNTS: &str = "
    SELECT step, class, slot, count(*) FROM (
        SELECT step, unnest(CASE kind WHEN 'update' THEN list_append(changed, -1) ELSE [-1] END) AS slot,
               CASE WHEN kind <> 'update' THEN kind WHEN NOT (has_old AND has_new) THEN 'one-sided'
                    WHEN len(changed) = 0 THEN 'unchanged' ELSE 'edited' END AS class
        FROM ({compared})
    ) GROUP BY 1, 2, 3 ORDER BY 1 ASC";

const ORDER: &str = "ORDER BY step ASC, rid ASC NULLS LAST, kind ASC";

const AS_TEXT: &str = "
    SELECT step, rid::VARCHAR, kind, CASE kind WHEN 'update' THEN changed ELSE [] END, has_old, has_new{values}
    FROM ({first}) {order}";

/// Where the values start in a row of [`AS_TEXT`].
const FIRST_VALUE: usize = 6;

type Image<'a> = Option<Vec<Option<&'a str>>>;

/// `PackedChange` in `page/data.js`: snapshot, rowid, kind, changed columns, old image, new image. Where there are
/// both images, the last field stands for the old one, as the texts in which it differs. That halves the page.
#[derive(Serialize)]
struct Packed<'a>(i64, String, String, Vec<usize>, Image<'a>, Image<'a>, Option<Vec<(usize, Option<&'a str>)>>);

pub struct Collector<'a> {
    call: &'a Call,
    pub report: Report,
    json: Vec<u8>,
    /// Feed rows that the page can still take. None once a change has been left out.
    room: Option<i64>,
}

impl<'a> Collector<'a> {
    pub fn new(call: &'a Call, max_rows: i64) -> Self {
        Self { call, report: Report::new(), json: Vec::new(), room: Some(max_rows) }
    }

    pub fn add(&mut self, compared: &Compared) -> Result<()> {
        let changes = self.count(compared)?;
        let Some(limit) = self.room.map(|room| room.min(changes)).filter(|&limit| limit > 0) else { return Ok(()) };
        let first = format!("FROM ({}) {ORDER} LIMIT {limit}", compared.sql);
        let zone =
            self.call.caller.setting::<Option<String>>("TimeZone")?.filter(|zone| compared.zoned && zone != "UTC");
        // Where the zone is locked, a time keeps its offset, which is just as exact.
        let Some(zone) = zone.filter(|_| matches!(self.call.caller.setting("lock_configuration"), Ok(false))) else {
            return self.keep(&first, &compared.places);
        };
        // The rows are chosen in the caller's zone, in which a filter was written, and then printed in UTC.
        let db = &self.call.db;
        db.execute(&format!("CREATE OR REPLACE TEMP TABLE lakeledger_page AS {first}"))?;
        db.execute("SET SESSION TimeZone = 'UTC'")?;
        self.keep("FROM temp.lakeledger_page", &compared.places)?;
        db.execute(&format!("SET SESSION TimeZone = {}", literal(&zone))).map(drop)
    }

    /// Returns the number of changed rows.
    fn count(&mut self, compared: &Compared) -> Result<i64> {
        let mut changes = 0;
        for row in self.call.db.query(&fill(COUNTS, &[("compared", &compared.sql)]))? {
            let (class, number) = (row.get::<String>(1)?, row.get::<i64>(3)?);
            let snapshot = self.report.snapshot(row.get(0)?);
            if let Ok(slot) = usize::try_from(row.get::<i64>(2)?) {
                snapshot.cells += number;
                if let Some(place) = compared.places[slot] {
                    self.report.columns[place].cells += number;
                }
                continue;
            }
            match class.as_str() {
                "insert" => snapshot.inserted += number,
                "delete" => snapshot.deleted += number,
                _ => snapshot.updated += number,
            }
            snapshot.one_sided += if class == "one-sided" { number } else { 0 };
            snapshot.unchanged += if class == "unchanged" { number } else { 0 };
            self.report.rows_total += if class == "edited" || class == "unchanged" { 2 * number } else { number };
            changes += number;
        }
        Ok(changes)
    }

    fn keep(&mut self, first: &str, places: &[Option<usize>]) -> Result<()> {
        let values = join((0..places.len()).map(|slot| format!(", o{slot}::VARCHAR, n{slot}::VARCHAR")), "");
        let sql = fill(AS_TEXT, &[("values", &values), ("first", first), ("order", ORDER)]);
        let mut stream = self.call.db.stream(&sql)?;
        while let Some(rows) = stream.next_rows()? {
            for row in &rows {
                let sides = [row.get::<bool>(4)?, row.get(5)?];
                let feed_rows = i64::from(sides[0]) + i64::from(sides[1]);
                self.room = self.room.map(|room| room - feed_rows).filter(|&room| room >= 0);
                if self.room.is_none() {
                    return Ok(());
                }
                self.report.rows_shown += feed_rows;
                self.write(row, sides, places)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, row: &Row, sides: [bool; 2], places: &[Option<usize>]) -> Result<()> {
        let image = |side: usize| {
            let mut image = vec![None; self.report.columns.len()];
            for (place, value) in places.iter().zip(row.0.iter().skip(FIRST_VALUE + side).step_by(2)) {
                if let (Some(place), Value::Text(text)) = (place, value) {
                    image[*place] = Some(text.as_str());
                }
            }
            image
        };
        let changed: Vec<usize> =
            row.get::<Vec<i64>>(3)?.into_iter().filter_map(|slot| places[slot as usize]).collect();
        let (snapshot, rowid, kind) = (row.get::<i64>(0)?, row.get::<String>(1)?, row.get::<String>(2)?);
        let packed = match [0, 1].map(|side| sides[side].then(|| image(side))) {
            [Some(old), Some(new)] => {
                let patch = old.into_iter().enumerate().filter(|(place, text)| *text != new[*place]).collect();
                Packed(snapshot, rowid, kind, changed, None, Some(new), Some(patch))
            }
            [old, new] => Packed(snapshot, rowid, kind, changed, old, new, None),
        };
        if !self.json.is_empty() {
            self.json.extend(b",\n");
        }
        write_json(&mut self.json, &packed)?;
        if self.json.len() > MAX_BYTES { Err(too_large()) } else { Ok(()) }
    }

    /// The report, and the items of the JSON array of rows.
    pub fn finish(self) -> (Report, String) {
        (self.report, String::from_utf8(self.json).expect("JSON is UTF-8"))
    }
}
