//! `upsert` and `sync`: only the rows that differ are written, so the history shows what really changed.

use super::patch::{Counts, PATCH, Patch, current_rows, positions, signature, stage, without_statistics};
use super::source::Data;
use super::table::{ColumnDefinition, Definition};
use crate::host::{Connection, Result};
use crate::sql::{fill, ident, join};

const SHOWN_KEYS: usize = 5;

/// A row to delete carries its key.
const DIFFERENCES: &str = "
    SELECT CASE WHEN old.target_rowid IS NULL THEN 'insert' WHEN new.{first_key} IS NULL THEN 'delete'
                ELSE 'update' END AS action,
           old.target_rowid, {values}
    FROM {data} new({positions}) {side} JOIN {table} old ON {same_key}
    WHERE {differs}";

/// The data's distinct keys are the table's that stay, and the new ones.
const ADDS_UP: &str = "
    SELECT (SELECT count(*) FROM {data})
         = (SELECT count(*) FROM {table}) - (SELECT count(*) FROM {patch} WHERE action = 'delete')
         + (SELECT count(*) FROM (SELECT DISTINCT {key} FROM {patch} WHERE action = 'insert' AND {whole}))";

const KEY_FAULTS: &str = "
    SELECT concat_ws(', ', {shown}), count(*), {has_null} FROM (SELECT {exact} FROM {rows}) keys({parts})
    GROUP BY {parts} HAVING count(*) > 1 OR {has_null} ORDER BY {parts} LIMIT {limit}";

pub struct Merge<'a> {
    pub table: &'a Definition,
    pub key: &'a [String],
    /// Whether rows that the data lacks are deleted.
    pub delete: bool,
    /// Whether a column's type has ever changed, after which the table's statistics may be wrong.
    pub retyped: bool,
}

impl Merge<'_> {
    /// `data` has the table's names and types.
    pub fn run(&self, db: &Connection, data: &Data) -> Result<Counts> {
        let table = self.table;
        let columns = data.columns.iter().map(|(name, _)| table.column(name)).collect::<Result<Vec<_>>>()?;
        let key: Vec<usize> =
            self.key.iter().filter_map(|name| columns.iter().position(|own| own.name == *name)).collect();
        let key_columns: Vec<_> = key.iter().map(|&index| columns[index]).collect();
        let names = join(self.key.iter().enumerate().map(|(index, name)| format!("{} AS c{index}", ident(name))), ", ");
        let keys = without_statistics(
            &format!("SELECT {names} FROM {}", data.sql),
            key_columns.iter().map(|own| &own.sql_type),
        );
        // With repeats on both sides, the join would grow as their product.
        check_table_key(db, table, self.key, &table.name)?;

        let value = |index| match key.contains(&index) {
            true => format!("coalesce(new.c{index}, old.c{index}) AS c{index}"),
            false => format!("new.c{index}"),
        };
        let same = |&index: &usize| columns[index].equal(&format!("new.c{index}"), &format!("old.c{index}"));
        let differs = |index: usize| columns[index].differ(&format!("new.c{index}"), &format!("old.c{index}"));
        let query = fill(
            DIFFERENCES,
            &[
                ("first_key", &format!("c{}", key[0])),
                ("values", &join((0..columns.len()).map(value), ", ")),
                ("data", &without_statistics(&format!("FROM {}", data.sql), columns.iter().map(|own| &own.sql_type))),
                ("positions", &positions(columns.len())),
                ("side", if self.delete { "FULL" } else { "LEFT" }),
                ("table", &current_rows(table, &columns)),
                ("same_key", &join(key.iter().map(same), " AND ")),
                ("differs", &join((0..columns.len()).map(differs), " OR ")),
            ],
        );
        stage(db, PATCH, &query)?;
        if !(self.delete && self.adds_up(db, data, &key, &columns)?) {
            check_keys(db, &keys, &key_columns, "the data")?;
        }

        let same = |&index: &usize| {
            let (own, wanted) = (format!("target.{}", ident(&columns[index].name)), format!("patch.c{index}"));
            // Statistics say nothing about a signature.
            if self.retyped {
                format!("{} = {}", signature([own]), signature([wanted]))
            } else {
                columns[index].equal(&own, &wanted)
            }
        };
        Patch { table, columns: &columns, finds_row: &join(key.iter().map(same), " AND ") }.apply(db)
    }

    /// Whether a sync's patch shows the data's keys to be sound, which spares grouping all of them.
    fn adds_up(&self, db: &Connection, data: &Data, key: &[usize], columns: &[&ColumnDefinition]) -> Result<bool> {
        let exact = join(key.iter().map(|&index| columns[index].exact(&format!("c{index}"))), ", ");
        let whole = join(key.iter().map(|index| format!("c{index} IS NOT NULL")), " AND ");
        let table = current_rows(self.table, &[]);
        db.value(&fill(
            ADDS_UP,
            &[("data", &data.sql), ("table", &table), ("patch", PATCH), ("key", &exact), ("whole", &whole)],
        ))
    }
}

/// Fails, showing some, if a key in the table is NULL or repeated. `whose` names the rows.
pub fn check_table_key(db: &Connection, table: &Definition, key: &[String], whose: &str) -> Result<()> {
    let key = key.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    check_keys(db, &current_rows(table, &key), &key, whose)
}

/// `rows` has the key as `c0`, `c1` and so on.
fn check_keys(db: &Connection, rows: &str, key: &[&ColumnDefinition], whose: &str) -> Result<()> {
    let each = |part: &dyn Fn(usize, String) -> String, separator| {
        join((0..key.len()).map(|index| part(index, format!("c{index}"))), separator)
    };
    let faults = db.query(&fill(
        KEY_FAULTS,
        &[
            ("shown", &each(&|_, part| format!("coalesce(left(CAST({part} AS VARCHAR), 100), 'NULL')"), ", ")),
            ("has_null", &each(&|_, part| format!("{part} IS NULL"), " OR ")),
            ("exact", &each(&|index, part| key[index].exact(&part), ", ")),
            ("rows", rows),
            ("parts", &positions(key.len())),
            ("limit", &SHOWN_KEYS.to_string()),
        ],
    ))?;
    let (mut shown, mut kinds) = (Vec::new(), std::collections::BTreeSet::new());
    for fault in &faults {
        let rows: i64 = fault.get(1)?;
        shown.push(format!("({}) in {rows} row{}", fault.get::<String>(0)?, if rows == 1 { "" } else { "s" }));
        kinds.insert(if fault.get(2)? { "NULL" } else { "repeated" });
    }
    if !faults.is_empty() {
        bail!(
            "{whose} has {} keys ({}): {}{}. Correct those rows, or choose a key that tells all rows apart",
            join(kinds, " and "),
            join(key.iter().map(|column| &column.name), ", "),
            shown.join(", "),
            if faults.len() == SHOWN_KEYS { " and perhaps more" } else { "" },
        );
    }
    Ok(())
}
