//! Holds the catalog's statistics against a table's rows. DuckLake answers filters and counts from them.

use super::History;
use crate::host::Result;
use crate::lake::{Column, SnapshotId};
use crate::sql::types::{Family, Type};
use crate::sql::{fence, fill, join};

/// The row whose `file` is NULL is the whole table's.
const OUTSIDE: &str = "
    WITH seen AS MATERIALIZED (
        SELECT parse_filename(file) AS file, count(*) AS total{extremes} FROM {rows} WHERE counts GROUP BY ROLLUP (1)
    ),
    claimed AS (
        SELECT parse_filename(path) AS file, column_id, min_value, max_value, null_count = 0 AS no_nulls, value_count = 0 AS no_values
        FROM (FROM {of_files} WHERE table_id = {table}) JOIN (FROM {files} WHERE table_id = {table}) USING (data_file_id)
        UNION ALL
        SELECT NULL, column_id, min_value, max_value, NOT contains_null, false FROM {of_table} WHERE table_id = {table}
    )
    SELECT DISTINCT column_id FROM seen JOIN claimed ON seen.file IS NOT DISTINCT FROM claimed.file
    WHERE CASE column_id {cases} END ORDER BY 1 ASC";

const MISFITS: &str = "
    WHEN {id} THEN TRY_CAST(min_value AS {type}) > low{id} OR TRY_CAST(max_value AS {type}) < high{id}
                OR no_nulls AND filled{id} < total OR no_values AND filled{id} > 0";

/// The types whose statistics DuckLake keeps as text that casts back to the value.
fn has_range(column: &Column) -> bool {
    let family = Type::Plain(column.sql_type()).family();
    family.is_number() || family.has_date() || family == Family::Text
}

/// What the statistics get wrong about the table at a live snapshot.
pub(super) fn misstated(history: &History, at: SnapshotId) -> Result<Vec<String>> {
    let (lake, all) = (&history.lake, history.columns_at(at)?);
    let columns: Vec<&Column> = all.iter().filter(|column| has_range(column)).collect();
    let rows = fence(&history.store()?.live.time_travel(at, &columns)?);
    let name = lake.sql_name(lake.object_at(history.table.id, at).unwrap_or(&history.table));
    let counts = format!("SELECT (SELECT count(*) FROM {name} AT (VERSION => {at})) <> count(*) FROM {rows}");
    let mut found = Vec::from_iter(lake.db.value::<bool>(&counts)?.then(|| "its count of rows".to_owned()));
    if columns.is_empty() {
        return Ok(found);
    }
    let extremes = columns.iter().map(|column| {
        let (id, is_float) = (column.id, column.is("DOUBLE") || column.is("FLOAT"));
        let numbers = if is_float { format!(" FILTER (NOT isnan(c{id}))") } else { String::new() };
        format!(", min(c{id}){numbers} AS low{id}, max(c{id}){numbers} AS high{id}, count(c{id}) AS filled{id}")
    });
    let cases = columns.iter().map(|own| fill(MISFITS, &[("id", &own.id.to_string()), ("type", &own.sql_type())]));
    let sql = fill(
        OUTSIDE,
        &[
            ("extremes", &join(extremes, "")),
            ("rows", &rows),
            ("table", &history.table.id.to_string()),
            ("files", &lake.meta("ducklake_data_file")),
            ("of_files", &lake.meta("ducklake_file_column_stats")),
            ("of_table", &lake.meta("ducklake_table_column_stats")),
            ("cases", &join(cases, "")),
        ],
    );
    for row in lake.db.query(&sql)? {
        let id: i64 = row.get(0)?;
        let column = columns.iter().find(|column| column.id.0 == id);
        found.extend(column.map(|column| format!("the values of its column {}", column.name)));
    }
    Ok(found)
}
