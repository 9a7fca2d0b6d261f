//! `upsert` and `sync`: only the rows that differ are written, so the history shows what really changed.

use super::patch::{Counts, Patch, positions};
use super::source::Data;
use super::table::{ColumnDefinition, Definition};
use crate::host::{Connection, Result};
use crate::sql::{fill, ident, join};

const SHOWN_KEYS: usize = 5;

/// A row to delete carries its key.
const DIFFERENCES: &str = "
    SELECT CASE WHEN old.target_rowid IS NULL THEN 'insert' WHEN new.{first_key} IS NULL THEN 'delete' ELSE 'update' END AS action,
           old.target_rowid, {values}
    FROM {data} new({positions}) {side} JOIN {table} old ON {same_key}
    WHERE {differs}";

/// `data` has the table's names and types, and neither has a repeated or NULL key.
pub fn merge(db: &Connection, table: &Definition, data: &Data, key: &[String], delete: bool) -> Result<Counts> {
    let columns = data.columns.iter().map(|(name, _)| table.column(name)).collect::<Result<Vec<_>>>()?;
    let key: Vec<usize> = key.iter().filter_map(|name| columns.iter().position(|own| own.name == *name)).collect();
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
            ("data", &data.sql),
            ("positions", &positions("", columns.len())),
            ("side", if delete { "FULL" } else { "LEFT" }),
            ("table", &current_rows(table, &columns)),
            ("same_key", &join(key.iter().map(same), " AND ")),
            ("differs", &join((0..columns.len()).map(differs), " OR ")),
        ],
    );
    let patch = Patch { table, columns: &columns, key: &key };
    patch.plan(db, &query)?;
    patch.apply(db)
}

/// `target_rowid` and these columns as `c0`, `c1` and so on. Aliases keep a column called rowid from hiding the real one.
pub fn current_rows(table: &Definition, columns: &[&ColumnDefinition]) -> String {
    let select = columns.iter().enumerate().filter_map(|(index, wanted)| {
        Some(format!("t.c{} AS c{index}", table.columns.iter().position(|column| column.name == wanted.name)?))
    });
    let all = positions("", table.columns.len());
    format!("(SELECT t.rowid AS target_rowid, {} FROM {} t({all}))", join(select, ", "), table.sql_name)
}

/// Fails, showing some, if a key in `rows` is NULL or repeated. `whose` names the rows.
pub fn check_key(db: &Connection, rows: &str, table: &Definition, key: &[String], whose: &str) -> Result<()> {
    let values: Vec<String> = key.iter().map(|name| format!("t.{}", ident(name))).collect();
    let exact = key.iter().zip(&values).map(|(name, value)| Ok(table.column(name)?.exact(value)));
    let columns = join(exact.collect::<Result<Vec<_>>>()?, ", ");
    let parts = positions("", key.len());
    let has_null = join((0..key.len()).map(|index| format!("c{index} IS NULL")), " OR ");
    let shown = (0..key.len()).map(|index| format!("coalesce(left(CAST(c{index} AS VARCHAR), 100), 'NULL')"));
    let faults = db.query(&format!(
        "SELECT concat_ws(', ', {}), count(*), {has_null} FROM (SELECT {columns} FROM {rows} t) keys({parts})
         GROUP BY {parts} HAVING count(*) > 1 OR {has_null} ORDER BY {parts} LIMIT {SHOWN_KEYS}",
        join(shown, ", ")
    ))?;
    let (mut shown, mut kinds) = (Vec::new(), Vec::new());
    for fault in &faults {
        let rows: i64 = fault.get(1)?;
        shown.push(format!("({}) in {rows} row{}", fault.get::<String>(0)?, if rows == 1 { "" } else { "s" }));
        kinds.push(if fault.get(2)? { "NULL" } else { "repeated" });
    }
    kinds.sort_unstable();
    kinds.dedup();
    if !faults.is_empty() {
        bail!(
            "{whose} has {} keys ({}): {}{}. Correct those rows, or choose a key that tells all rows apart",
            kinds.join(" and "),
            key.join(", "),
            shown.join(", "),
            if faults.len() == SHOWN_KEYS { " and perhaps more" } else { "" },
        );
    }
    Ok(())
}
