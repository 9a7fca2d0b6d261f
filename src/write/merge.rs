//! `upsert` and `sync`: only the rows that differ are written, so the history shows what really changed.

use super::columns::ColumnNames;
use super::keys::Key;
pub use super::keys::check_table_key;
use super::likeness::Likeness;
use super::patch::{Counts, PATCH, Patch, SAME_ROWID, current_rows, positions, signature, stage, without_statistics};
use super::table::{ColumnDefinition, Definition};
use crate::formats::Data;
use crate::host::{Connection, Result};
use crate::sql::{fill, ident, join};

/// A row to delete carries its key.
const DIFFERENCES: &str = "
    SELECT CASE WHEN old.target_rowid IS NULL THEN 'insert' WHEN new.present IS NULL THEN 'delete' ELSE 'update' END AS action,
           old.target_rowid, {values}
    FROM {data} new({positions}) {side} JOIN {table} old ON {same_key}
    WHERE old.target_rowid IS NULL OR new.present IS NULL OR {differs}";

/// Of the rows that share a key, the one most like the data's stays. A row without a key cannot.
const SURPLUS: &str = "
    SELECT 'delete' AS action, old.target_rowid, {old_values}
    FROM {table} old LEFT JOIN {data} new({positions}) ON {same_key}
    QUALIFY row_number() OVER (PARTITION BY {old_key} ORDER BY list_sum([{distance}]) ASC, old.target_rowid ASC) > 1
         OR ({keyless})";

/// The data's distinct keys are the table's that stay, and the new ones.
const ADDS_UP: &str = "
    SELECT (SELECT count(*) FROM {data})
         = (SELECT count(*) FROM {table}) - (SELECT count(*) FROM {patch} WHERE action = 'delete')
         + (SELECT count(*) FROM (SELECT DISTINCT {key} FROM {patch} WHERE action = 'insert' AND ({present})))";

pub struct Merge<'a> {
    pub table: &'a Definition,
    pub key: &'a [String],
    /// For each column of the data.
    pub likeness: &'a [Likeness],
    /// The columns that alone make no update.
    pub exclude: &'a ColumnNames,
    /// Whether rows that the data lacks are deleted.
    pub delete: bool,
    /// Whether a column's type has ever changed, after which the table's statistics may be wrong.
    pub retyped: bool,
}

/// A merge with its data, whose columns are `c0`, `c1` and so on.
struct Matching<'a> {
    merge: &'a Merge<'a>,
    db: &'a Connection,
    data: &'a Data,
    columns: Vec<&'a ColumnDefinition>,
    /// The places of the key's parts.
    key: Vec<usize>,
}

impl Merge<'_> {
    /// `data` has the table's names and types.
    pub fn run(&self, db: &Connection, data: &Data, notes: &mut Vec<String>) -> Result<Counts> {
        let table = self.table;
        let columns = data.columns.iter().map(|(name, _)| table.column(name)).collect::<Result<Vec<_>>>()?;
        let key = self.key.iter().filter_map(|name| columns.iter().position(|own| own.name == *name)).collect();
        let matching = Matching { merge: self, db, data, columns, key };
        let compared = matching.key.iter().enumerate().map(|(at, &index)| matching.compared(index, &format!("c{at}")));
        let key = Key { names: self.key, compared: compared.collect() };
        let key_columns: Vec<_> = matching.key.iter().map(|&index| matching.columns[index]).collect();
        let names = join(self.key.iter().enumerate().map(|(index, name)| format!("{} AS c{index}", ident(name))), ", ");
        let data_keys = without_statistics(
            &format!("SELECT {names} FROM {}", data.sql),
            key_columns.iter().map(|own| &own.sql_type),
        );

        // With repeats on both sides, the join would grow as their product.
        let mut surplus = 0;
        if let Some(faults) = key.faults(db, &current_rows(table, &key_columns), true)? {
            // Only their rowids tell such rows apart, and a column of that name hides those.
            if !self.delete || table.find("rowid").is_some() {
                let whole = if self.delete { "overwrite" } else { "sync" };
                bail!(
                    "{} has {faults}. Correct those rows, write all rows with mode '{whole}', or choose a key that \
                     tells all rows apart",
                    table.name
                );
            }
            key.check(db, &data_keys, "the data")?;
            stage(db, PATCH, &matching.query(SURPLUS))?;
            surplus = matching.apply(&format!(" AND {SAME_ROWID}"))?.deleted;
            notes.push(format!("{} had {faults}. Of each key, only the row most like the data's stays", table.name));
        }
        stage(db, PATCH, &matching.query(DIFFERENCES))?;
        if !(self.delete && matching.adds_up()?) {
            key.check(db, &data_keys, "the data")?;
        }
        matching.apply("").map(|counts| Counts { deleted: counts.deleted + surplus, ..counts })
    }
}

impl Matching<'_> {
    fn compared(&self, index: usize, value: &str) -> String {
        self.columns[index].exact(&self.merge.likeness[index].reduce(value))
    }

    fn each_key(&self, part: impl Fn(usize) -> String, separator: &str) -> String {
        join(self.key.iter().copied().map(part), separator)
    }

    fn query(&self, template: &str) -> String {
        let each = |part: &dyn Fn(usize) -> String, separator| join((0..self.columns.len()).map(part), separator);
        let counts = |index: &usize| !self.merge.exclude.has(&self.columns[*index].name);
        let each_counted = |part: &dyn Fn(usize) -> String, separator| {
            join((0..self.columns.len()).filter(counts).map(part), separator)
        };
        let side = |side: &str, index| self.compared(index, &format!("{side}.c{index}"));
        let keyless = |side: &str| self.each_key(|index| format!("{side}.c{index} IS NULL"), " AND ");
        let differs = |index| format!("({} IS DISTINCT FROM {})", side("new", index), side("old", index));
        let equals = if self.key.len() == 1 { "=" } else { "IS NOT DISTINCT FROM" };
        let same = |index| format!("{} {equals} {}", side("new", index), side("old", index));
        let value = |index: usize| match (&self.merge.likeness[index], self.key.contains(&index)) {
            (Likeness::Exact, false) => format!("new.c{index}"),
            (Likeness::Exact, true) => format!("coalesce(new.c{index}, old.c{index}) AS c{index}"),
            (_, is_key) => {
                let changed = if is_key { "false".to_owned() } else { differs(index) };
                format!(
                    "CASE WHEN old.target_rowid IS NULL OR {changed} THEN new.c{index} ELSE old.c{index} END AS c{index}"
                )
            }
        };
        let types = self.columns.iter().map(|own| own.sql_type.to_string()).chain(["BOOLEAN".to_owned()]);
        fill(
            template,
            &[
                ("values", &each(&value, ", ")),
                ("old_values", &self.each_key(|index| format!("old.c{index}"), ", ")),
                ("data", &without_statistics(&format!("SELECT *, true FROM {}", self.data.sql), types)),
                ("positions", &format!("{}, present", positions(self.columns.len()))),
                ("side", if self.merge.delete { "FULL" } else { "LEFT" }),
                ("table", &current_rows(self.merge.table, &self.columns)),
                ("same_key", &self.each_key(same, " AND ")),
                ("old_key", &self.each_key(|index| side("old", index), ", ")),
                ("keyless", &keyless("old")),
                ("differs", &each_counted(&differs, " OR ")),
                ("distance", &each_counted(&|index| format!("CAST({} AS INTEGER)", differs(index)), ", ")),
            ],
        )
    }

    /// Makes the staged changes. Rows are found by key, and by the condition in `also`.
    fn apply(&self, also: &str) -> Result<Counts> {
        let nulls = self.each_key(|index| format!("count(c{index}) < count(*)"), ", ");
        let has_nulls: Vec<bool> = self.db.value(&format!("SELECT [{nulls}] FROM {PATCH}"))?;
        let same = |(&index, has_nulls): (&usize, bool)| {
            let column = self.columns[index];
            let (own, wanted) = (format!("target.{}", ident(&column.name)), format!("patch.c{index}"));
            match () {
                // Statistics say nothing about a signature.
                _ if self.merge.retyped => format!("{} = {}", signature([own]), signature([wanted])),
                _ if has_nulls => format!("{} IS NOT DISTINCT FROM {}", column.exact(&own), column.exact(&wanted)),
                _ => format!("{} = {}", column.exact(&own), column.exact(&wanted)),
            }
        };
        let finds_row = join(self.key.iter().zip(has_nulls).map(same), " AND ") + also;
        Patch { table: self.merge.table, columns: &self.columns, finds_row: &finds_row }.apply(self.db)
    }

    /// Whether a sync's patch shows the data's keys to be sound, which spares grouping all of them.
    fn adds_up(&self) -> Result<bool> {
        self.db.value(&fill(
            ADDS_UP,
            &[
                ("data", &self.data.sql),
                ("table", &current_rows(self.merge.table, &[])),
                ("patch", PATCH),
                ("key", &self.each_key(|index| self.compared(index, &format!("c{index}")), ", ")),
                ("present", &self.each_key(|index| format!("c{index} IS NOT NULL"), " OR ")),
            ],
        ))
    }
}
