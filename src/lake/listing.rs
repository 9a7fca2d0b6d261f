//! The catalog's rows on names, columns and comments, in one form for every version of DuckLake.
//!
//! Expiry removes them, so the archive keeps a copy of each, and another once the row has ended.

use super::SnapshotId;
use super::archive::{self, Mark};
use super::home::Home;
use super::placeholders::{escaped, unescaped};
use crate::sql::{fill, join, qualified};

/// Rows that hold from `valid_from` up to `valid_to`.
pub struct Listing {
    /// The archive's table.
    pub copy: &'static str,
    /// Its columns after those two, as `"name TYPE"`. The first two tell a row from others that begin with it.
    columns: &'static [&'static str],
    /// `{catalog}` is the schema of the `ducklake_*` tables.
    query: &'static str,
}

// The empty branch supplies `parent_schema_id` where the catalog has none.
pub const NAMES: Listing = Listing {
    copy: "archive_names",
    columns: &["kind VARCHAR", "object_id BIGINT", "schema_id BIGINT", "name VARCHAR", "view_sql VARCHAR"],
    query: "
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
};

pub const COLUMNS: Listing = Listing {
    copy: "archive_columns",
    columns: &[
        "object_id BIGINT",
        "column_id BIGINT",
        "parent_column BIGINT",
        "column_order BIGINT",
        "column_name VARCHAR",
        "column_type VARCHAR",
        "nulls_allowed BOOLEAN",
        "initial_default VARCHAR",
        "default_value VARCHAR",
        "default_value_type VARCHAR",
    ],
    query: "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, table_id AS object_id, column_id, parent_column,
           column_order, column_name, column_type, nulls_allowed::BOOLEAN AS nulls_allowed, initial_default,
           default_value, default_value_type
    FROM {catalog}.ducklake_column",
};

// Clearing a comment writes a row with a NULL value.
pub const COMMENTS: Listing = Listing {
    copy: "archive_comments",
    columns: &["object_id BIGINT", "column_id BIGINT", "comment VARCHAR"],
    query: "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, object_id, NULL::BIGINT AS column_id, value AS comment
    FROM {catalog}.ducklake_tag WHERE key = 'comment' AND value IS NOT NULL
    UNION ALL
    SELECT begin_snapshot, end_snapshot, table_id, column_id, value
    FROM {catalog}.ducklake_column_tag WHERE key = 'comment' AND value IS NOT NULL",
};

impl Listing {
    pub const ALL: [&Self; 3] = [&NAMES, &COLUMNS, &COMMENTS];

    /// The catalog's rows, as a subquery.
    pub fn rows(&self, home: &Home, filter: &str) -> String {
        let catalog = qualified(&[&home.catalog, &home.schema]);
        format!("(FROM ({}) WHERE {filter})", fill(self.query, &[("catalog", &catalog)]))
    }

    /// The columns of its copy.
    pub fn declaration(&self) -> String {
        format!("valid_from BIGINT, valid_to BIGINT, {}", self.columns.join(", "))
    }

    /// The columns after the span, with `text` applied to those that hold text.
    fn list(&self, text: impl Fn(&str) -> String) -> String {
        let column = |declared: &&str| match declared.split_once(' ').unwrap_or_default() {
            (name, "VARCHAR") => format!("{} AS {name}", text(name)),
            (name, _) => name.to_owned(),
        };
        join(self.columns.iter().map(column), ", ")
    }

    /// The catalog's rows as they stood at `head`.
    fn as_of(&self, home: &Home, head: SnapshotId, filter: &str) -> String {
        let (rows, columns) =
            (self.rows(home, &format!("valid_from <= {head} AND {filter}")), self.list(str::to_owned));
        format!(
            "(SELECT valid_from, CASE WHEN valid_to <= {head} THEN valid_to END AS valid_to, {columns} FROM {rows})"
        )
    }

    fn archived(&self, lake: &str, filter: &str) -> String {
        let (copy, columns) = (archive::table(lake, self.copy), self.list(unescaped));
        format!("(SELECT valid_from, max(valid_to) AS valid_to, {columns} FROM {copy} WHERE {filter} GROUP BY ALL)")
    }

    /// The archive's rows that the catalog has lost. One that had not ended did so as soon as it could have.
    pub(super) fn vanished(&self, home: &Home, lake: &str, mark: Mark, filter: &str) -> String {
        let names = self.columns[..2].iter().filter_map(|declared| declared.split(' ').next());
        let same = join(names.map(|name| format!(" AND kept.{name} IS NOT DISTINCT FROM live.{name}")), "");
        format!(
            "(SELECT * REPLACE (coalesce(valid_to, {}) AS valid_to) FROM {} kept
              ANTI JOIN {} live ON kept.valid_from = live.valid_from{same})",
            mark.extend(mark.through).next(),
            self.archived(lake, filter),
            self.rows(home, filter),
        )
    }

    /// What the archive must add to reach `head`. `any_expired` says that the catalog may have lost rows.
    pub fn news(
        &self,
        home: &Home,
        lake: &str,
        mark: Mark,
        head: SnapshotId,
        any_expired: bool,
        filter: &str,
    ) -> String {
        let mut rows = format!("FROM {}", self.as_of(home, head, filter));
        if any_expired {
            rows += &format!(" UNION ALL FROM {}", self.vanished(home, lake, mark, filter));
        }
        let (columns, through) = (self.list(escaped), mark.through);
        format!(
            "SELECT valid_from, valid_to, {columns} FROM ({rows}) WHERE valid_from > {through} OR valid_to > {through}"
        )
    }

    /// The first snapshot of a catalog row that the archive should have, and does not have as it is.
    pub fn first_unlike(&self, home: &Home, lake: &str, mark: Mark, filter: &str) -> String {
        let ended = |rows: String| format!("FROM {rows} WHERE valid_to IS DISTINCT FROM valid_from");
        let (live, archived) = (ended(self.as_of(home, mark.through, filter)), self.archived(lake, filter));
        format!("SELECT min(valid_from) FROM ({live} EXCEPT FROM {archived})")
    }
}
