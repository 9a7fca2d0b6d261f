//! How a table's files are laid out: its partitioning, its sort order and its own options.

use std::fmt;

use super::{ColumnId, Lake, ObjectId, SnapshotId};
use crate::host::{Result, Row};
use crate::sql::{Fragment, fill, ident};

#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub partition: Vec<PartitionKey>,
    pub sort: Vec<SortKey>,
}

/// Displays as SQL.
#[derive(Debug, Clone, PartialEq)]
pub enum PartitionKey {
    Identity(String),
    /// One of [`PartitionKey::TIME_PARTS`], and a column.
    Time(&'static str, String),
    Bucket(i64, String),
}

/// Displays as SQL.
#[derive(Debug, Clone)]
pub struct SortKey {
    pub expression: Fragment,
    pub descending: bool,
    pub nulls_first: bool,
}

impl PartitionKey {
    /// DuckLake itself refuses the last four in a 1.0 catalog.
    pub const TIME_PARTS: [&str; 8] =
        ["year", "month", "day", "hour", "epoch_year", "epoch_month", "epoch_day", "epoch_hour"];

    pub fn column(&self) -> &str {
        let (Self::Identity(column) | Self::Time(_, column) | Self::Bucket(_, column)) = self;
        column
    }

    fn stored(transform: &str, column: String) -> Result<Self> {
        let buckets = transform.strip_prefix("bucket(").and_then(|rest| rest.strip_suffix(')')?.parse().ok());
        Ok(match (Self::TIME_PARTS.iter().find(|part| **part == transform), buckets) {
            (Some(part), _) => Self::Time(part, column),
            (_, Some(buckets)) => Self::Bucket(buckets, column),
            _ if transform == "identity" => Self::Identity(column),
            _ => bail!("the table is partitioned by {transform}, which this version of lakeledger does not know"),
        })
    }
}

impl fmt::Display for PartitionKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = ident(self.column());
        match self {
            Self::Identity(_) => f.write_str(&column),
            Self::Time(part, _) => write!(f, "{part}({column})"),
            Self::Bucket(buckets, _) => write!(f, "bucket({buckets}, {column})"),
        }
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = if self.descending { "DESC" } else { "ASC" };
        write!(f, "{} {direction} NULLS {}", self.expression, if self.nulls_first { "FIRST" } else { "LAST" })
    }
}

const KEYS: &str = "
    SELECT {columns} FROM {info} info JOIN {keys} USING ({id}, table_id)
    WHERE table_id = {table} AND info.begin_snapshot <= {at} AND coalesce(info.end_snapshot > {at}, true)
    ORDER BY {position} ASC";

impl Lake {
    pub fn layout(&self, table: ObjectId, at: SnapshotId) -> Result<Layout> {
        let keys = |kind: &str, keys: &str, columns: &str| {
            let values: [(&str, &str); 7] = [
                ("columns", columns),
                ("info", &self.meta(&format!("ducklake_{kind}_info"))),
                ("keys", &self.meta(keys)),
                ("id", &format!("{kind}_id")),
                ("position", &format!("{kind}_key_index")),
                ("table", &table.to_string()),
                ("at", &at.to_string()),
            ];
            self.db.query(&fill(KEYS, &values))
        };
        let partition = keys("partition", "ducklake_partition_column", "column_id, transform")?;
        let columns = if partition.is_empty() { Vec::new() } else { self.columns(table, at)? };
        let partition_key = |row: &Row| {
            let id: ColumnId = row.get(0)?;
            let Some(column) = columns.iter().find(|column| column.id == id) else {
                bail!("the table is partitioned by column {id}, which it does not have")
            };
            PartitionKey::stored(&row.get::<String>(1)?, column.name.clone())
        };
        let sort = "expression, sort_direction = 'DESC', null_order = 'NULLS_FIRST'";
        let sort_key = |row: &Row| {
            let expression = Fragment::new(&row.get::<String>(0)?)?;
            Ok(SortKey { expression, descending: row.get(1)?, nulls_first: row.get(2)? })
        };
        Ok(Layout {
            partition: partition.iter().map(partition_key).collect::<Result<_>>()?,
            sort: keys("sort", "ducklake_sort_expression", sort)?.iter().map(sort_key).collect::<Result<_>>()?,
        })
    }

    /// The options set for this table alone, as `ducklake_set_option` takes them back.
    pub fn table_options(&self, table: ObjectId) -> Result<Vec<(String, String)>> {
        let metadata = self.meta("ducklake_metadata");
        let sql =
            format!("SELECT key, value FROM {metadata} WHERE scope = 'table' AND scope_id = {table} ORDER BY 1 ASC");
        let option = |row: &Row| {
            let (name, value): (String, String) = (row.get(0)?, row.get(1)?);
            let value = match name.as_str() {
                "parquet_version" => value.replace('V', ""),
                "parquet_row_group_size_bytes" | "target_file_size" => format!("{value} bytes"),
                _ => value,
            };
            Ok((name, value))
        };
        self.db.query(&sql)?.iter().map(option).collect()
    }
}
