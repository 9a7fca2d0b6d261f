//! Plain SQL macros stored in the lake, for clients that cannot load an extension. Each `.sql` file is the part of a
//! `CREATE MACRO` from the name on. None calls another, since the lake may be attached under any name.

pub mod install;

use crate::sql::fill;

struct Macro {
    name: &'static str,
    template: &'static str,
}

const MACROS: &[Macro] = &[
    Macro { name: "snapshot_cell_changes", template: include_str!("snapshot_cell_changes.sql") },
    Macro { name: "column_labels", template: include_str!("column_labels.sql") },
    Macro { name: "column_label", template: include_str!("column_label.sql") },
];

/// The default is `''` because DuckLake cannot commit a macro with a NULL default.
const LAKE: &str = "coalesce(nullif(ducklake_name, ''), current_database())";

/// For `translate`. Names differ in case only by their ASCII letters, so `lower` would match too much.
const FOLD: &str = "'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'abcdefghijklmnopqrstuvwxyz'";

/// DuckDB 2.0 lists a nested schema's tables under its last name alone. The empty branch serves 1.5.
const AT_TOP: &str = "
    WHERE c.schema_oid NOT IN (
        SELECT s.oid FROM (FROM duckdb_schemas() UNION ALL BY NAME SELECT NULL::BIGINT AS parent_schema_oid WHERE false) AS s
        WHERE s.parent_schema_oid IS NOT NULL
    )";

impl Macro {
    /// From the name on.
    fn definition(&self) -> String {
        self.filled(AT_TOP)
    }

    /// As an earlier release installed it, which may be replaced without asking.
    fn released_definition(&self) -> String {
        self.filled("")
    }

    fn filled(&self, at_top: &str) -> String {
        let common = [("macro", self.name), ("lake", LAKE), ("fold", FOLD), ("at_top", at_top)];
        let table_columns = fill(include_str!("table_columns.sql"), &common);
        fill(self.template, &[&common[..], &[("table_columns", &table_columns)]].concat())
    }
}
