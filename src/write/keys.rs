//! Finds keys that are missing or repeated. A key is missing only when all its parts are NULL.

use super::patch::{current_rows, positions};
use super::table::Definition;
use crate::host::{Connection, Result};
use crate::sql::{fill, join};

const SHOWN_KEYS: usize = 5;

const FAULTS: &str = "
    SELECT concat_ws(', ', {shown}), count(*), missing FROM (SELECT {compared}, {missing} FROM {rows}) keys({parts}, missing)
    GROUP BY {parts}, missing HAVING count(*) > 1 OR {alone} ORDER BY {parts} LIMIT {limit}";

/// A key's columns, as `c0`, `c1` and so on of some rows.
pub struct Key<'a> {
    pub names: &'a [String],
    /// Each part in the form in which it is compared.
    pub compared: Vec<String>,
}

impl<'a> Key<'a> {
    /// The table's own key, compared exactly, and its rows.
    fn in_table(table: &Definition, names: &'a [String]) -> Result<(Self, String)> {
        let columns = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        let compared = columns.iter().enumerate().map(|(index, column)| column.exact(&format!("c{index}"))).collect();
        Ok((Self { names, compared }, current_rows(table, &columns)))
    }

    /// As in `repeated keys (id): (1) in 2 rows`. `needed` makes even one missing key a fault.
    pub fn faults(&self, db: &Connection, rows: &str, needed: bool) -> Result<Option<String>> {
        let each = |part: fn(usize) -> String, separator| join((0..self.names.len()).map(part), separator);
        let faults = db.query(&fill(
            FAULTS,
            &[
                ("shown", &each(|index| format!("coalesce(left(CAST(c{index} AS VARCHAR), 100), 'NULL')"), ", ")),
                ("missing", &each(|index| format!("c{index} IS NULL"), " AND ")),
                ("alone", if needed { "missing" } else { "false" }),
                ("compared", &self.compared.join(", ")),
                ("rows", rows),
                ("parts", &positions(self.names.len())),
                ("limit", &SHOWN_KEYS.to_string()),
            ],
        ))?;
        let (mut shown, mut kinds) = (Vec::new(), std::collections::BTreeSet::new());
        for fault in &faults {
            let rows: i64 = fault.get(1)?;
            shown.push(format!("({}) in {rows} row{}", fault.get::<String>(0)?, if rows == 1 { "" } else { "s" }));
            kinds.insert(if needed && fault.get(2)? { "NULL" } else { "repeated" });
        }
        let more = if faults.len() == SHOWN_KEYS { " and perhaps more" } else { "" };
        let (kinds, names, shown) = (join(kinds, " and "), self.names.join(", "), shown.join(", "));
        Ok((!faults.is_empty()).then(|| format!("{kinds} keys ({names}): {shown}{more}")))
    }

    /// `whose` names the rows.
    pub fn check(&self, db: &Connection, rows: &str, whose: &str) -> Result<()> {
        if let Some(faults) = self.faults(db, rows, true)? {
            bail!("{whose} has {faults}. Correct those rows, or choose a key that tells all rows apart");
        }
        Ok(())
    }
}

/// Fails, showing some, if a key in the table is missing or repeated.
pub fn check_table_key(db: &Connection, table: &Definition, key: &[String], whose: &str) -> Result<()> {
    let (key, rows) = Key::in_table(table, key)?;
    key.check(db, &rows, whose)
}

/// For `notes`, if the stored key repeats in the table as it is now.
pub fn note_on_repeats(db: &Connection, table: &Definition, stored: &[String]) -> Result<Option<String>> {
    let (key, rows) = Key::in_table(table, stored)?;
    let note = |faults| {
        format!(
            "the stored key repeats, so history cannot follow these rows by it: {} has {faults}. Mode 'sync' repairs it",
            table.name
        )
    };
    Ok(key.faults(db, &rows, false)?.map(note))
}
