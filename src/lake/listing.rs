//! The catalog's rows on names, columns and comments, in one form for every version of DuckLake.

use super::home::Home;
use crate::sql::{fill, qualified};

/// A query of rows that hold from `valid_from` up to `valid_to`. `{catalog}` is the schema of the `ducklake_*` tables.
pub struct Listing(&'static str);

// The empty branch supplies `parent_schema_id` where the catalog has none.
pub const NAMES: Listing = Listing(
    "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, 'schema' AS kind, schema_id AS object_id,
           parent_schema_id AS schema_id, schema_name AS name, NULL::VARCHAR AS view_sql, path,
           path_is_relative::BOOLEAN AS path_is_relative, schema_uuid::VARCHAR AS uuid
    FROM (FROM {catalog}.ducklake_schema UNION ALL BY NAME SELECT NULL::BIGINT AS parent_schema_id WHERE false)
    UNION ALL
    SELECT begin_snapshot, end_snapshot, 'table', table_id, schema_id, table_name, NULL, path, path_is_relative::BOOLEAN, NULL
    FROM {catalog}.ducklake_table
    UNION ALL
    SELECT begin_snapshot, end_snapshot, 'view', view_id, schema_id, view_name, sql, NULL, NULL, NULL
    FROM {catalog}.ducklake_view",
);

pub const COLUMNS: Listing = Listing(
    "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, table_id AS object_id, column_id, parent_column,
           column_order, column_name, column_type, nulls_allowed::BOOLEAN AS nulls_allowed, initial_default,
           default_value, default_value_type
    FROM {catalog}.ducklake_column",
);

// Clearing a comment writes a row with a NULL value.
pub const COMMENTS: Listing = Listing(
    "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, object_id, NULL::BIGINT AS column_id, value AS comment
    FROM {catalog}.ducklake_tag WHERE key = 'comment' AND value IS NOT NULL
    UNION ALL
    SELECT begin_snapshot, end_snapshot, table_id, column_id, value
    FROM {catalog}.ducklake_column_tag WHERE key = 'comment' AND value IS NOT NULL",
);

impl Listing {
    /// As a subquery.
    pub fn rows(&self, home: &Home, filter: &str) -> String {
        format!("(FROM ({}) WHERE {filter})", fill(self.0, &[("catalog", &qualified(&[&home.catalog, &home.schema]))]))
    }
}
