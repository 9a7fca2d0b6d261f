//! Checks a key against the committed table, before it is stored.

use crate::diff::comparable;
use crate::host::Result;
use crate::lake::{Column, Lake, Object};
use crate::sql::{fence, fill, ident, join, literal};

const REPEATED: &str =
    "SELECT concat_ws(', ', {shown}), count(*) FROM {scan} GROUP BY {key} HAVING count(*) > 1 ORDER BY {key} LIMIT 1";

pub fn check_unique(lake: &Lake, table: &Object, key: &[&Column]) -> Result<()> {
    let exact = |column: &&Column| comparable(&ident(&column.name), &column.sql_type());
    let show = |column: &&Column| {
        format!("{} || ' = ' || coalesce(first({})::VARCHAR, 'NULL')", literal(&column.name), ident(&column.name))
    };
    let (names, shown) = (join(key.iter().map(|column| ident(&column.name)), ", "), join(key.iter().map(show), ", "));
    // DuckLake's statistics can be wrong, and `GROUP BY` trusts them.
    let scan = fence(&format!("SELECT {names} FROM {}", lake.sql_name(table)));
    let sql = fill(REPEATED, &[("key", &join(key.iter().map(exact), ", ")), ("shown", &shown), ("scan", &scan)]);
    if let Some(row) = lake.db.query(&sql)?.first() {
        let (value, count): (String, i64) = (row.get(0)?, row.get(1)?);
        bail!(
            "the key is not unique in {}: {count} rows have {value}. Add a column to the key, or remove the repeats",
            table.display_name()
        );
    }
    Ok(())
}
