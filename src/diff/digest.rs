//! The count of some rows and the sum of their hashes. It finds faults, not forgeries, and is never stored.

use std::collections::BTreeMap;

use super::comparison::comparable;
use super::source::Source;
use crate::host::{Connection, Result, Row};
use crate::sql::{Column, join};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Digest {
    pub rows: i64,
    sum: i128,
}

impl Digest {
    /// Of all `rows`, by these values and their types.
    pub fn of(db: &Connection, rows: &str, values: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        Self::read(&db.query(&format!("SELECT {} FROM {rows}", Self::aggregates(values, "true")))?[0], 0)
    }

    pub fn of_source(db: &Connection, rows: &dyn Source, columns: &[Column], rowids: bool) -> Result<Self> {
        let steps = Self::of_steps(db, rows, columns, rowids)?;
        Ok(steps.into_values().fold(Self::default(), Self::plus))
    }

    /// Of each step that has rows.
    pub fn of_steps(
        db: &Connection,
        rows: &dyn Source,
        columns: &[Column],
        rowids: bool,
    ) -> Result<BTreeMap<i64, Self>> {
        let rid =
            (rowids || columns.is_empty()).then(|| (if rowids { "rid" } else { "0" }.to_owned(), "BIGINT".to_owned()));
        let values = columns.iter().map(|column| (format!("c{}", column.id), column.sql_type()));
        let sums = Self::aggregates(rid.into_iter().chain(values), "true");
        let rows = rows.images("digested", &columns.iter().collect::<Vec<_>>())?;
        let found = db.query_files(&format!("SELECT step, {sums} FROM ({rows}) GROUP BY step"))?;
        found.iter().map(|row| Ok((row.get(0)?, Self::read(row, 1)?))).collect()
    }

    /// Two columns of a query, over the rows that are `counted`. The second hash mixes the last value in.
    pub fn aggregates(values: impl IntoIterator<Item = (String, String)>, counted: &str) -> String {
        let values = join(values.into_iter().map(|(value, sql_type)| comparable(&value, &sql_type)), ", ");
        let total = |value: &str| format!("coalesce(sum(CASE WHEN {counted} THEN {value} END), 0)");
        format!("{}::BIGINT, {}::VARCHAR", total("1"), total(&format!("hash(hash({values}))")))
    }

    /// From [`Self::aggregates`], whose first column is `at`.
    pub fn read(row: &Row, at: usize) -> Result<Self> {
        let Ok(sum) = row.get::<String>(at + 1)?.parse() else { bail!("internal error, please report it: a bad sum") };
        Ok(Self { rows: row.get(at)?, sum })
    }

    pub fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum: self.sum + other.sum }
    }

    pub fn less(self, other: Self) -> Self {
        Self { rows: self.rows - other.rows, sum: self.sum - other.sum }
    }
}
