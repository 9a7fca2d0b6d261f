//! The catalog's rows on names, columns and comments, which expiry removes and the archive keeps a copy of.

use super::SnapshotId;
use super::home::Home;
use super::placeholders::{escaped, unescaped};
use crate::sql::{fence, join, qualified};

/// The lake's schema that holds the archive, and its tables that are no [`Mirror`].
pub const ARCHIVE: &str = "lakeledger";
pub const FORMAT: &str = "archive_format";
pub const SNAPSHOTS: &str = "archive_snapshots";
pub const TABLES: &str = "archive_tables";
pub const COMMITS: &str = "archive_commits";
pub const ERASED: &str = "archive_erased";

pub fn archive_table(lake: &str, table: &str) -> String {
    qualified(&[lake, ARCHIVE, table])
}

/// Catalog rows that hold from `valid_from` up to `valid_to`. The archive has one again once it has ended.
pub struct Mirror {
    pub table: &'static str,
    /// After those two. Each is `"name TYPE"`.
    columns: &'static [&'static str],
    /// How many of those tell one row from another that begins with it.
    identity: usize,
    /// `{catalog}` is the schema of the `ducklake_*` tables.
    live: &'static str,
}

pub const NAMES: Mirror = Mirror {
    table: "archive_names",
    columns: &["kind VARCHAR", "object_id BIGINT", "schema_id BIGINT", "name VARCHAR", "view_sql VARCHAR"],
    identity: 2,
    // The empty branch supplies `parent_schema_id` where the catalog has none.
    live: "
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

pub const COLUMNS: Mirror = Mirror {
    table: "archive_columns",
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
    identity: 2,
    live: "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, table_id AS object_id, column_id, parent_column,
           column_order, column_name, column_type, nulls_allowed::BOOLEAN AS nulls_allowed, initial_default,
           default_value, default_value_type
    FROM {catalog}.ducklake_column",
};

pub const COMMENTS: Mirror = Mirror {
    table: "archive_comments",
    columns: &["object_id BIGINT", "column_id BIGINT", "comment VARCHAR"],
    identity: 2,
    // Clearing a comment writes a row with a NULL value.
    live: "
    SELECT begin_snapshot AS valid_from, end_snapshot AS valid_to, object_id, NULL::BIGINT AS column_id, value AS comment
    FROM {catalog}.ducklake_tag WHERE key = 'comment' AND value IS NOT NULL
    UNION ALL
    SELECT begin_snapshot, end_snapshot, table_id, column_id, value
    FROM {catalog}.ducklake_column_tag WHERE key = 'comment' AND value IS NOT NULL",
};

impl Mirror {
    pub const ALL: [&Self; 3] = [&NAMES, &COLUMNS, &COMMENTS];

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

    pub fn live(&self, home: &Home, filter: &str) -> String {
        let rows = crate::sql::fill(self.live, &[("catalog", &qualified(&[&home.catalog, &home.schema]))]);
        format!("(FROM ({rows}) WHERE {filter})")
    }

    /// The live rows as of `head`, without any that never held.
    fn settled(&self, home: &Home, head: SnapshotId, filter: &str) -> String {
        let rows =
            self.live(home, &format!("valid_from <= {head} AND valid_to IS DISTINCT FROM valid_from AND {filter}"));
        let columns = self.list(str::to_owned);
        format!(
            "(SELECT valid_from, CASE WHEN valid_to <= {head} THEN valid_to END AS valid_to, {columns} FROM {rows})"
        )
    }

    fn archived(&self, lake: &str, filter: &str) -> String {
        let stored = fence(&format!("FROM {} WHERE {filter}", archive_table(lake, self.table)));
        format!("(SELECT valid_from, max(valid_to) AS valid_to, {} FROM {stored} GROUP BY ALL)", self.list(unescaped))
    }

    /// The archive's rows that the catalog has lost. One that had not ended by `through` did so in an expired snapshot.
    fn vanished(&self, home: &Home, lake: &str, through: SnapshotId, filter: &str) -> String {
        let names = self.columns[..self.identity].iter().filter_map(|declared| declared.split(' ').next());
        let same = join(names.map(|name| format!(" AND kept.{name} IS NOT DISTINCT FROM live.{name}")), "");
        format!(
            "(SELECT * REPLACE (coalesce(valid_to, {}) AS valid_to) FROM {} kept
              ANTI JOIN {} live ON kept.valid_from = live.valid_from{same})",
            through.next(),
            self.archived(lake, filter),
            self.live(home, filter),
        )
    }

    /// The live rows, and those that only an archive made `through` some snapshot has. `filter` reads `object_id`.
    pub fn rows(&self, home: &Home, archive: Option<(&str, SnapshotId)>, filter: &str) -> String {
        let live = self.live(home, filter);
        let both = |(lake, through)| {
            format!("(FROM {live} UNION ALL BY NAME FROM {})", self.vanished(home, lake, through, filter))
        };
        archive.map_or(live.clone(), both)
    }

    /// What the archive must add to go from `through` to `head`. `any_expired` says that live rows may be gone.
    pub fn news(
        &self,
        home: &Home,
        lake: &str,
        [through, head]: [SnapshotId; 2],
        any_expired: bool,
        filter: &str,
    ) -> String {
        let mut rows =
            format!("FROM {} WHERE valid_from > {through} OR valid_to > {through}", self.settled(home, head, filter));
        if any_expired {
            rows +=
                &format!(" UNION ALL FROM {} WHERE valid_to > {through}", self.vanished(home, lake, through, filter));
        }
        format!("SELECT valid_from, valid_to, {} FROM ({rows})", self.list(escaped))
    }

    /// The first snapshot, and an object, of a live row up to `through` that the archive does not have as it is.
    pub fn first_unlike(&self, home: &Home, lake: &str, through: SnapshotId, filter: &str) -> String {
        let (live, archived) = (self.settled(home, through, filter), self.archived(lake, filter));
        format!("SELECT valid_from, object_id FROM (FROM {live} EXCEPT FROM {archived}) ORDER BY ALL LIMIT 1")
    }
}
