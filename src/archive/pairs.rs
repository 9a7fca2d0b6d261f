//! Writes a passage's rows to the archive, with both images of an update in one row.
//!
//! The pairing is only a way to store them. A reader that would pair them otherwise takes each side alone.

use std::collections::{BTreeMap, HashMap};

use crate::diff::{comparable, differs};
use crate::history::{Passage, Step};
use crate::host::{Connection, Result, Row};
use crate::lake::{Column, ObjectId, SnapshotId, id_list};
use crate::sources::Rowids;
use crate::sources::archived::coding::{encode, is_float, negative_zeros, stored};
use crate::sources::archived::{PairedBy, Record};
use crate::sql::{Rel, fill, ident, join};

const FACTS: &str = "
    SELECT step, bool_or(greatest(olds, images - olds) > 1) AS repeats, bool_or(olds = 1 AND images = 2 AND rids <> 0) AS moved,
           sum(olds)::BIGINT AS removed
    FROM (SELECT step, sum(is_old) AS olds, count(*) AS images, bit_xor(rid) AS rids FROM ({marks}) GROUP BY step, {names})
    GROUP BY step";

const JOINED: &str = "
    SELECT coalesce(n.step, o.step), {table}, {is_base}, o.rid, n.rid{values}
    FROM (FROM olds WHERE {steps}) o FULL JOIN (FROM news WHERE {steps}) n ON o.step = n.step AND {equal}
    WHERE o.step IS NULL OR n.step IS NULL OR NOT ({idle})";

const WRITTEN: &str = "
    SELECT snapshot_id, count(rowid_old), count(rowid_new), list_filter([{changed}]::BIGINT[], lambda id: id IS NOT NULL),
           count(*), count(negative_zeros) > 0
    FROM {rows_in} WHERE snapshot_id BETWEEN {first} AND {last} AND table_id = {table} AND is_base = {is_base} GROUP BY 1";

pub struct Pairs<'a> {
    pub db: &'a Connection,
    pub passage: &'a Passage,
    pub table: ObjectId,
    pub is_base: bool,
    /// Whether the old rows are another table's, with the same columns in the same order.
    pub is_rebuild: bool,
    /// Positions among the columns of both sides. It is empty unless those are the same.
    pub key: Vec<usize>,
}

struct Facts {
    repeats: bool,
    moved: bool,
    removed: i64,
}

/// Whether two values are the same, the sign of a zero included.
fn identical(old: &str, new: &str, column: &Column) -> String {
    let same = format!("NOT ({})", differs(old, &column.sql_type(), new, &column.sql_type()));
    if is_float(column) {
        format!("{same} AND ({old} IS DISTINCT FROM 0 OR signbit({old}) = signbit({new}))")
    } else {
        same
    }
}

impl Pairs<'_> {
    /// The columns under which it is stored. A side with no rows takes the other's, so that fewer tables are needed.
    pub fn columns(&self) -> [&[Column]; 2] {
        let Passage { columns, rows, .. } = self.passage;
        [0, 1].map(|side| &columns[if rows[side].is_some() { side } else { 1 - side }][..])
    }

    fn is_reshaped(&self) -> bool {
        let [old, new] = self.columns();
        !self.is_rebuild && old != new
    }

    /// `olds` and `news`, as far as there are any, with these of their columns.
    fn sides(&self, wanted: impl Fn(usize) -> bool) -> Result<Option<Rel>> {
        let mut both = None::<Rel>;
        for ((rows, columns), name) in self.passage.rows.iter().zip(self.columns()).zip(["olds", "news"]) {
            let columns: Vec<_> =
                columns.iter().enumerate().filter(|(at, _)| wanted(*at)).map(|(_, own)| own).collect();
            if let Some(rows) = rows.as_ref().map(|rows| rows.images(name, &columns)).transpose()? {
                both = Some(both.map_or(rows.clone(), |both| both.beside(rows)));
            }
        }
        Ok(both)
    }

    /// What the two rows of a pair share. `alias` ends with a dot, or is empty.
    fn marks(&self, by: PairedBy, side: usize, alias: &str) -> Vec<String> {
        let part = |&at: &usize| {
            let column = &self.columns()[side][at];
            comparable(&format!("{alias}c{}", column.id), &column.sql_type())
        };
        if by == PairedBy::Key { self.key.iter().map(part).collect() } else { vec![format!("{alias}rid")] }
    }

    fn facts(&self, by: PairedBy) -> Result<HashMap<SnapshotId, Facts>> {
        let Some(sides) = self.sides(|at| by == PairedBy::Key && self.key.contains(&at))? else {
            return Ok(HashMap::new());
        };
        let select = |side: usize, rows: &str| {
            let marks =
                self.marks(by, side, "").into_iter().enumerate().map(|(nth, mark)| format!(", {mark} AS m{nth}"));
            format!("SELECT step, rid, {} AS is_old{} FROM {rows}", 1 - side, join(marks, ""))
        };
        let marks = format!("{} UNION ALL {}", select(0, "olds"), select(1, "news"));
        let names = join((0..self.marks(by, 0, "").len()).map(|nth| format!("m{nth}")), ", ");
        let query = sides.then("facts", fill(FACTS, &[("marks", &marks), ("names", &names)]));
        let read = |row: &Row| {
            let facts =
                Facts { repeats: row.named("repeats")?, moved: row.named("moved")?, removed: row.named("removed")? };
            Ok((row.named("step")?, facts))
        };
        self.db.query_files(&query.to_string())?.iter().map(read).collect()
    }

    /// How each step's rows pair one to one, and how many it removed if its key pairs them.
    fn choose(&self) -> Result<BTreeMap<SnapshotId, (PairedBy, i64)>> {
        let steps = &self.passage.steps;
        let mut chosen: BTreeMap<_, _> = steps.iter().map(|step| (step.snapshot.id, Default::default())).collect();
        if self.passage.rows.iter().any(Option::is_none) {
            return Ok(chosen);
        }
        let shares_rowids = !self.is_rebuild && steps[0].rowids < Rowids::Replaced;
        for (step, facts) in if self.key.is_empty() { HashMap::new() } else { self.facts(PairedBy::Key)? } {
            chosen.extend(
                (!facts.repeats && (facts.moved || !shares_rowids)).then_some((step, (PairedBy::Key, facts.removed))),
            );
        }
        if shares_rowids && chosen.values().any(|(by, _)| *by != PairedBy::Key) {
            for (step, _) in self.facts(PairedBy::Rowid)?.into_iter().filter(|(_, facts)| !facts.repeats) {
                chosen.entry(step).and_modify(|(by, _)| *by = PairedBy::Rowid.max(*by));
            }
        }
        Ok(chosen)
    }

    /// The columns after the rowids, from the sides that have these aliases.
    fn values(&self, aliases: [Option<&str>; 2]) -> String {
        let (mut values, mut floats) = (String::new(), Vec::new());
        for ((columns, alias), word) in self.columns().into_iter().zip(aliases).zip(["old", "new"]) {
            for column in columns {
                let value = alias.map(|alias| format!("{alias}.c{}", column.id));
                let null = || format!("NULL::{}", stored(column).sql_type());
                values += &format!(", {}", value.as_ref().map_or_else(null, |value| encode(value, column)));
                floats
                    .extend(value.filter(|_| is_float(column)).map(|value| (format!("{word}_{}", column.name), value)));
            }
        }
        format!(", {}{values}", negative_zeros(&floats))
    }

    /// The stored rows of those steps that are paired in one way.
    fn select(&self, by: PairedBy, steps: &[SnapshotId]) -> String {
        let (table, is_base, first): (_, _, &Step) =
            (self.table.to_string(), self.is_base.to_string(), &self.passage.steps[0]);
        let steps =
            if steps.len() == self.passage.steps.len() { "true".into() } else { format!("step IN {}", id_list(steps)) };
        if by == PairedBy::Nothing {
            let old = format!("rid, NULL::BIGINT{} FROM olds o", self.values([Some("o"), None]));
            let new = format!("NULL::BIGINT, rid{} FROM news n", self.values([None, Some("n")]));
            let sides = self.passage.rows.iter().zip([old, new]).filter(|(rows, _)| rows.is_some());
            return join(
                sides.map(|(_, rest)| format!("SELECT step, {table}, {is_base}, {rest} WHERE {steps}")),
                " UNION ALL ",
            );
        }
        let marks = self.marks(by, 0, "o.").into_iter().zip(self.marks(by, 1, "n."));
        let equal = join(marks.map(|(old, new)| format!("{old} IS NOT DISTINCT FROM {new}")), " AND ");
        // An UPDATE that changes nothing is still an update. A row that was only carried or loaded again is none.
        let moved = match by {
            _ if self.is_reshaped() => "false",
            _ if self.is_rebuild || !first.window.single => "true",
            PairedBy::Key => "o.rid <> n.rid",
            _ => "false",
        };
        let [old, new] = self.columns();
        let same = old.iter().zip(new).filter(|_| moved != "false");
        let same = same
            .map(|(old, new)| format!(" AND {}", identical(&format!("o.c{}", old.id), &format!("n.c{}", new.id), new)));
        let values: [(&str, &str); 6] = [
            ("table", &table),
            ("is_base", &is_base),
            ("values", &self.values([Some("o"), Some("n")])),
            ("steps", &steps),
            ("equal", &equal),
            ("idle", &format!("{moved}{}", join(same, ""))),
        ];
        fill(JOINED, &values)
    }

    /// Inserts the rows into `rows_in`, which is a name in SQL, and counts them in their steps' records.
    pub fn write(&self, rows_in: &str, records: &mut [Record]) -> Result<()> {
        let (chosen, mut ways) = (self.choose()?, BTreeMap::<PairedBy, Vec<SnapshotId>>::new());
        chosen.iter().for_each(|(step, (by, _))| ways.entry(*by).or_default().push(*step));
        let Some(sides) = self.sides(|_| true)? else { return Ok(()) };
        for (by, steps) in &ways {
            self.db.execute(&format!(
                "INSERT INTO {rows_in} FROM ({})",
                sides.clone().then("pairs", self.select(*by, steps))
            ))?;
        }
        let written = self.written(rows_in, ways.contains_key(&PairedBy::Rowid), records)?;
        for record in records {
            let Some(&(by, removed)) = chosen.get(&record.snapshot) else { continue };
            if let Some(row) = written.get(&record.snapshot) {
                (record.removed, record.added, record.stored) = (row.get(1)?, row.get(2)?, row.get(4)?);
                record.has_negative_zeros = row.get(5)?;
                record.changed = if by == PairedBy::Rowid { row.get(3)? } else { Vec::new() };
            }
            (record.paired_by, record.reloaded) = (by, if by == PairedBy::Key { removed - record.removed } else { 0 });
        }
        Ok(())
    }

    fn written(&self, rows_in: &str, by_rowid: bool, records: &[Record]) -> Result<HashMap<SnapshotId, Row>> {
        let changed = self.columns()[1].iter().filter(|_| by_rowid).map(|column| {
            let ([old, new], sql_type) =
                (["old", "new"].map(|side| ident(&format!("{side}_{}", column.name))), stored(column).sql_type());
            let differs = if self.is_reshaped() { "true".into() } else { differs(&old, &sql_type, &new, &sql_type) };
            format!("max(CASE WHEN rowid_old = rowid_new AND ({differs}) THEN {} END)", column.id)
        });
        let values: [(&str, &str); 6] = [
            ("changed", &join(changed, ", ")),
            ("rows_in", rows_in),
            ("first", &records[0].snapshot.to_string()),
            ("last", &records[records.len() - 1].snapshot.to_string()),
            ("table", &self.table.to_string()),
            ("is_base", &self.is_base.to_string()),
        ];
        self.db.query(&fill(WRITTEN, &values))?.into_iter().map(|row| Ok((row.get(0)?, row))).collect()
    }
}
