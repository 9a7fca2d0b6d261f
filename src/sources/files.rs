//! SQL that reads a table's data files and delete files with `read_parquet`.

use super::listed::DataFile;
use crate::diff::merged;
use crate::host::Value;
use crate::lake::{Column, SnapshotId};
use crate::sql::{self, join, literal, nullable};

/// The Parquet field ids under which a file may hold its rows' rowids and snapshots.
pub(super) const ROWID_FIELD: i64 = 2_147_483_540;
pub(super) const SNAPSHOT_FIELD: i64 = 2_147_483_539;

const FACTS: [&str; 6] =
    ["source UBIGINT", "file BIGINT", "row_id_start BIGINT", "partial BOOLEAN", "began BIGINT", "ended BIGINT"];

/// What the catalog says of each row's file, where `d` is the files' [`data_scan`] and `f` is [`Self::table`].
pub(super) struct FileFacts {
    rows: Vec<Vec<Value>>,
    any_partial: bool,
}

impl FileFacts {
    pub fn of(files: &[&DataFile]) -> Self {
        let describe = |(index, file): (i64, &&DataFile)| -> Vec<Value> {
            let partial = file.partial_max.is_some();
            let (began, ended) = (file.span.begin.into(), file.span.end.into());
            vec![index.into(), file.id.into(), file.row_id_start.into(), partial.into(), began, ended]
        };
        let any_partial = files.iter().any(|file| file.partial_max.is_some());
        Self { rows: (0..).zip(files).map(describe).collect(), any_partial }
    }

    /// With another snapshot as each file's `began`.
    pub fn begun_at(mut self, snapshots: Vec<Option<SnapshotId>>) -> Self {
        self.rows.iter_mut().zip(snapshots).for_each(|(row, began)| row[4] = began.into());
        self
    }

    pub fn table(&self) -> String {
        sql::rows(&FACTS, &self.rows)
    }

    pub fn join(&self) -> String {
        if self.rows.len() > 1 { format!("JOIN {} f ON d.file_index = f.source", self.table()) } else { String::new() }
    }

    /// One file's facts are constants, which spares every row a join.
    pub fn get(&self, name: &str) -> String {
        let place = FACTS.iter().position(|fact| fact.split(' ').next() == Some(name));
        match (&self.rows[..], place) {
            ([only], Some(place)) => match only[place] {
                Value::Int(number) => format!("{number}::BIGINT"),
                Value::Bool(flag) => flag.to_string(),
                _ => "NULL::BIGINT".into(),
            },
            _ => format!("f.{name}"),
        }
    }

    pub fn rowid(&self) -> String {
        format!("coalesce(d.stored_rid, {} + d.file_row_number)", self.get("row_id_start"))
    }

    pub fn merged(&self) -> String {
        use merged::{BY_POSITION, KEPT_ROWIDS, NO};
        let start = self.get("row_id_start");
        let how = format!(
            "CASE WHEN d.stored_rid IS NULL THEN {BY_POSITION} WHEN {start} IS NULL THEN {KEPT_ROWIDS} ELSE {NO} END"
        );
        self.if_partial(how, NO.to_string())
    }

    /// A rewrite from before DuckLake 1.0 kept the snapshots at which its rows first came, before its own.
    pub fn written(&self) -> String {
        self.if_partial(format!("greatest(d.stored_snapshot, {})", self.get("began")), self.get("began"))
    }

    fn if_partial(&self, then: String, otherwise: String) -> String {
        match self.any_partial {
            true => format!("CASE WHEN {} THEN {then} ELSE {otherwise} END", self.get("partial")),
            false => otherwise,
        }
    }
}

fn field(name: &str, sql_type: &str, default: Option<&str>) -> String {
    format!("{{name: '{name}', type: {}, default_value: {}}}", literal(sql_type), nullable(default))
}

/// A lone file is worth a second thread from about this many values.
const SHARED_SCAN_VALUES: i64 = 1_000_000;

fn parquet_scan<'a>(paths: impl Iterator<Item = &'a str>, fields: &str, rows: i64) -> String {
    let paths = join(paths.map(literal), ", ");
    format!(
        "read_parquet([{paths}], schema := MAP {{{fields}}}, hive_partitioning := false, binary_as_string := false, \
         explicit_cardinality := {rows})"
    )
}

/// Columns by field id, so renames and promotions need no care, and a file that lacks one gives its default.
///
/// `wanted` bounds the rows that filters will keep, if that is known.
pub(super) fn data_scan(files: &[&DataFile], columns: &[&Column], wanted: Option<i64>) -> String {
    let stored = [(ROWID_FIELD, "stored_rid"), (SNAPSHOT_FIELD, "stored_snapshot")];
    let stored = stored.map(|(id, name)| format!("{id}: {}", field(name, "BIGINT", None)));
    let values = columns.iter().map(|column| {
        let name = format!("c{}", column.id);
        format!("{}: {}", column.id, field(&name, &column.sql_type(), column.initial_default.as_deref()))
    });
    let (fields, rows) = (
        join(stored.into_iter().chain(values), ", "),
        wanted.unwrap_or_else(|| files.iter().map(|file| file.rows).sum::<i64>()),
    );
    match files {
        // Given a schema, DuckDB reads a lone file on one thread and a list on all. The copy's rows are never read.
        [lone] if columns.len() > 1 && rows.saturating_mul(columns.len() as i64) >= SHARED_SCAN_VALUES => {
            let twice = parquet_scan([lone.path.as_str(); 2].into_iter(), &fields, rows);
            format!("(SELECT *, file_index, file_row_number FROM {twice} WHERE file_index = 0)")
        }
        _ => parquet_scan(files.iter().map(|file| file.path.as_str()), &fields, rows),
    }
}

/// `pos`, and `stamp` where the file holds the deletes of several snapshots.
pub(super) fn delete_scan<'a>(paths: impl Iterator<Item = &'a str>, rows: i64) -> String {
    let (pos, stamp) = (field("pos", "BIGINT", None), field("stamp", "BIGINT", None));
    parquet_scan(paths, &format!("'pos': {pos}, '_ducklake_internal_snapshot_id': {stamp}"), rows)
}

/// `, c1, c2` for these columns.
pub(super) fn column_list(columns: &[&Column]) -> String {
    join(columns.iter().map(|column| format!(", c{}", column.id)), "")
}
