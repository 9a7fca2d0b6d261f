//! Row changes that are worked out first, in a temp table, and then made.

use super::table::{ColumnDefinition, Definition};
use crate::host::{Connection, Result};
use crate::lake::scan::TEMPORARY_ROWIDS;
use crate::sql::{ident, join};

/// Its columns are `action` (`insert`, `update` or `delete`), `target_rowid`, and the values `c0`, `c1` and so on.
pub const PATCH: &str = "temp.main.lakeledger_patch";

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
    /// The positions in `columns` that find a row. With none, `target_rowid` does.
    pub key: &'a [usize],
}

impl Patch<'_> {
    /// Works the changes out. `query` gives the columns of [`PATCH`].
    pub fn plan(&self, db: &Connection, query: &str) -> Result<()> {
        db.execute(&format!("CREATE OR REPLACE TEMP TABLE {PATCH} AS {query}")).map(drop)
    }

    /// Deletes, updates, then inserts, so that no statement meets a row that another has written.
    pub fn apply(&self, db: &Connection) -> Result<Counts> {
        // An update would commit the temporary rowid of a row that `with_transaction` has just inserted.
        let uncommitted = format!("action = 'update' AND target_rowid >= {TEMPORARY_ROWIDS}");
        let tally = db.query(&format!(
            "SELECT count(*) FILTER (action = 'insert'), count(*) FILTER (action = 'update'),
                    count(*) FILTER (action = 'delete'), count(*) FILTER ({uncommitted}) FROM {PATCH}"
        ))?;
        let counts = Counts { inserted: tally[0].get(0)?, updated: tally[0].get(1)?, deleted: tally[0].get(2)? };
        let reinserted: i64 = tally[0].get(3)?;
        let (table, found) = (&self.table.sql_name, self.finds_row());
        let rows = |condition: &str| format!("(FROM {PATCH} WHERE {condition}) patch");
        let run = |expected: i64, statement: String| self.run(db, expected, &statement);
        if reinserted > 0 {
            let again = rows(&uncommitted);
            let value = |name: &str| match self.columns.iter().position(|own| own.name == name) {
                Some(index) => format!("patch.c{index}"),
                None => format!("target.{}", ident(name)),
            };
            let values = join(self.table.columns.iter().map(|column| value(&column.name)), ", ");
            db.execute(&format!(
                "CREATE OR REPLACE TEMP TABLE lakeledger_again AS SELECT {values} FROM {table} target, {again} WHERE {found}"
            ))?;
        }
        let gone = rows(&format!("action = 'delete' OR ({uncommitted})"));
        run(counts.deleted + reinserted, format!("DELETE FROM {table} target USING {gone} WHERE {found}"))?;
        let changed = rows(&format!("action = 'update' AND NOT ({uncommitted})"));
        let set =
            self.columns.iter().enumerate().map(|(index, column)| format!("{} = patch.c{index}", ident(&column.name)));
        let update = format!("UPDATE {table} target SET {} FROM {changed} WHERE {found}", join(set, ", "));
        run(counts.updated - reinserted, update)?;
        run(reinserted, format!("INSERT INTO {table} FROM temp.main.lakeledger_again"))?;
        let names = join(self.columns.iter().map(|column| ident(&column.name)), ", ");
        let new = format!("SELECT {} FROM {}", positions("", self.columns.len()), rows("action = 'insert'"));
        run(counts.inserted, format!("INSERT INTO {table} ({names}) {new}"))?;
        db.execute(&format!("DROP TABLE {PATCH}"))?;
        Ok(counts)
    }

    fn finds_row(&self) -> String {
        let equal = |&index: &usize| {
            let column = self.columns[index];
            column.equal(&format!("target.{}", ident(&column.name)), &format!("patch.c{index}"))
        };
        match self.key {
            [] => "target.rowid = patch.target_rowid".to_owned(),
            key => join(key.iter().map(equal), " AND "),
        }
    }

    /// DuckLake's statistics can be wrong, and then a statement skips rows.
    fn run(&self, db: &Connection, expected: i64, statement: &str) -> Result<()> {
        let changed = if expected == 0 { 0 } else { db.execute(statement)? };
        if changed != expected {
            bail!(
                "DuckLake found {changed} rows of {} where {expected} were to change, so nothing was written. Its \
                 rowids repeat or its statistics are wrong: overwrite the table from itself first",
                self.table.name
            );
        }
        Ok(())
    }
}

/// `c0, c1, ...`, each after `prefix`.
pub fn positions(prefix: &str, count: usize) -> String {
    join((0..count).map(|index| format!("{prefix}c{index}")), ", ")
}
