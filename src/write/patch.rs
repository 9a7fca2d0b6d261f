//! Row changes that are worked out first, in a temp table, and then made.

use super::table::{ColumnDefinition, Definition};
use crate::diff::TEMPORARY_ROWIDS;
use crate::host::{Connection, Result};
use crate::sql::{ident, join};

/// Its columns include `action` (`insert`, `update`, `delete` or NULL), `target_rowid`, and the values `c0`, `c1`...
pub const PATCH: &str = "temp.main.lakeledger_patch";
const REINSERTED: &str = "temp.main.lakeledger_reinserted";

pub const SAME_ROWID: &str = "target.rowid = patch.target_rowid";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub inserted: i64,
    pub updated: i64,
    pub deleted: i64,
}

pub struct Patch<'a> {
    pub table: &'a Definition,
    /// The columns that `c0`, `c1` and so on are for.
    pub columns: &'a [&'a ColumnDefinition],
    /// The condition that a row of `target` is the one that a row of `patch` is for.
    pub finds_row: &'a str,
}

impl Patch<'_> {
    /// Deletes, updates, then inserts, so that no statement meets a row that another has written.
    pub fn apply(&self, db: &Connection) -> Result<Counts> {
        // An update would keep a temporary rowid, which later commits repeat. Such a row is deleted and inserted.
        let temporary = format!("action = 'update' AND target_rowid >= {TEMPORARY_ROWIDS}");
        let tally = db.query(&format!(
            "SELECT count(*) FILTER (action = 'insert'), count(*) FILTER (action = 'update'),
                    count(*) FILTER (action = 'delete'), count(*) FILTER ({temporary}) FROM {PATCH}"
        ))?;
        let counts = Counts { inserted: tally[0].get(0)?, updated: tally[0].get(1)?, deleted: tally[0].get(2)? };
        let reinserted: i64 = tally[0].get(3)?;
        let (table, found) = (&self.table.sql_name, self.finds_row);
        let rows = |condition: &str| format!("(FROM {PATCH} WHERE {condition}) patch");
        let run = |expected: i64, statement: String| self.run(db, expected, &statement);
        // An update writes the whole row again, so the cells that stay are checked too.
        let updated = self.table.columns.iter().map(|column| self.new_value(column)).collect::<Result<Vec<_>>>()?;
        if reinserted > 0 {
            let values = updated.join(", ");
            stage(db, REINSERTED, &format!("SELECT {values} FROM {table} target, {} WHERE {found}", rows(&temporary)))?;
        }
        let gone = rows(&format!("action = 'delete' OR ({temporary})"));
        run(counts.deleted + reinserted, format!("DELETE FROM {table} target USING {gone} WHERE {found}"))?;
        let changed = rows(&format!("action = 'update' AND NOT ({temporary})"));
        let set =
            self.table.columns.iter().zip(&updated).map(|(column, value)| format!("{} = {value}", ident(&column.name)));
        let update = format!("UPDATE {table} target SET {} FROM {changed} WHERE {found}", join(set, ", "));
        run(counts.updated - reinserted, update)?;
        run(reinserted, format!("INSERT INTO {table} FROM {REINSERTED}"))?;
        let names = join(self.columns.iter().map(|column| ident(&column.name)), ", ");
        let new = format!("SELECT {} FROM {}", storable(self.columns.iter().copied())?, rows("action = 'insert'"));
        run(counts.inserted, format!("INSERT INTO {table} ({names}) {new}"))?;
        db.execute(&format!("DROP TABLE {PATCH}"))?;
        Ok(counts)
    }

    fn new_value(&self, column: &ColumnDefinition) -> Result<String> {
        column.storable(&match self.columns.iter().position(|own| own.name == column.name) {
            Some(index) => format!("patch.c{index}"),
            None => format!("target.{}", ident(&column.name)),
        })
    }

    fn run(&self, db: &Connection, expected: i64, statement: &str) -> Result<()> {
        let changed = if expected == 0 { 0 } else { db.execute(statement)? };
        if changed != expected {
            bail!(
                "DuckLake found {changed} rows of {} where {expected} were to change, so nothing was written. Its \
                 rowids repeat or its statistics are wrong: give a key, or first overwrite the table from itself",
                self.table.name
            );
        }
        Ok(())
    }
}

/// Copies a query's rows to a temp table, which spills to disk and which later statements cannot change.
pub fn stage(db: &Connection, table: &str, query: &str) -> Result<()> {
    db.execute(&format!("CREATE OR REPLACE TEMP TABLE {table} AS {query}")).map(drop)
}

/// `c0, c1, ...`
pub fn positions(count: usize) -> String {
    join((0..count).map(|index| format!("c{index}")), ", ")
}

/// `c0, c1, ...` as values of these columns.
pub fn storable<'a>(columns: impl IntoIterator<Item = &'a ColumnDefinition>) -> Result<String> {
    let values = columns.into_iter().enumerate().map(|(index, column)| column.storable(&format!("c{index}")));
    Ok(values.collect::<Result<Vec<_>>>()?.join(", "))
}

/// Text that is equal for two lists of values only when all of them are the same.
pub fn signature(values: impl IntoIterator<Item = String>) -> String {
    format!(
        "(CAST(row(0{}) AS VARCHAR) COLLATE \"binary\")",
        join(values.into_iter().map(|value| format!(", {value}")), "")
    )
}

/// `target_rowid` and these columns as `c0`, `c1`... Aliases keep a column called rowid from hiding the real one.
pub fn current_rows(table: &Definition, columns: &[&ColumnDefinition]) -> String {
    let select = columns.iter().enumerate().filter_map(|(index, wanted)| {
        Some(format!(", t.c{} AS c{index}", table.columns.iter().position(|column| column.name == wanted.name)?))
    });
    let (select, all) = (join(select, ""), positions(table.columns.len()));
    let types = std::iter::once("BIGINT".to_owned()).chain(columns.iter().map(|column| column.sql_type.to_string()));
    without_statistics(&format!("SELECT t.rowid AS target_rowid{select} FROM {} t({all})", table.sql_name), types)
}

/// After a column is widened, DuckLake's statistics may cover only its last write, and joins then drop rows.
///
/// A union with an empty query of unknown range hides them, and unlike a fence it copies nothing.
pub fn without_statistics(query: &str, types: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let nothing = types.into_iter().map(|sql_type| format!("unnest([]::{sql_type}[])"));
    format!("({query} UNION ALL SELECT {})", join(nothing, ", "))
}
