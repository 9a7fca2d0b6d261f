//! Rows that DuckLake keeps in the catalog, in one table for each version of the schema.

use std::collections::{BTreeSet, HashMap};

use super::window::Window;
use crate::diff::{Side, as_columns};
use crate::host::Result;
use crate::lake::{Backend, Column, ColumnHistory, Lake, Object, ObjectId, SnapshotId, id_list};
use crate::sql::{fill, join};

#[derive(Clone)]
pub(super) struct InlinedTable {
    pub name: String,
    /// The snapshot whose columns it has.
    since: Option<SnapshotId>,
    /// The snapshots at which it got rows, and lost some.
    pub written: BTreeSet<SnapshotId>,
    pub deleted: BTreeSet<SnapshotId>,
}

/// A table made when inlining is first turned on takes a new schema version, which has no row of its own.
const TABLES: &str = "
    SELECT t.table_id, table_name, max(begin_snapshot)
    FROM (FROM {tables} WHERE table_id IN {ids}) t
    LEFT JOIN (FROM {versions} WHERE table_id IN {ids}) v ON v.table_id = t.table_id AND v.schema_version <= t.schema_version
    GROUP BY t.table_id, table_name ORDER BY table_name ASC";

/// Unions of more tables than this would near DuckDB's limit on the depth of a query.
const TABLES_A_QUERY: usize = 100;

/// What the catalog holds inlined for some tables.
pub(super) struct Inlined {
    tables: HashMap<ObjectId, Vec<InlinedTable>>,
    /// A data file's id, a snapshot, and how many of the file's rows that snapshot deleted.
    pub deletes: HashMap<ObjectId, Vec<(i64, SnapshotId, i64)>>,
}

pub(super) fn deletes_table(table: ObjectId) -> String {
    format!("ducklake_inlined_delete_{table}")
}

impl Inlined {
    pub fn load(lake: &Lake, ids: &[ObjectId], has_files: impl Fn(ObjectId) -> bool) -> Result<Self> {
        let (tables, versions) = (lake.meta("ducklake_inlined_data_tables"), lake.meta("ducklake_schema_versions"));
        let listed =
            lake.db.query(&fill(TABLES, &[("tables", &tables), ("versions", &versions), ("ids", &id_list(ids))]))?;
        let (mut found, mut parts) = (Vec::new(), Vec::new());
        for (index, row) in listed.iter().enumerate() {
            let (name, since) = (row.get::<String>(1)?, row.get(2)?);
            let table = lake.home.late_table(&name);
            parts.push(format!("SELECT {index}, #2::BIGINT, #3::BIGINT FROM {table}"));
            found.push((row.get(0)?, InlinedTable { name, since, written: BTreeSet::new(), deleted: BTreeSet::new() }));
        }
        for parts in parts.chunks(TABLES_A_QUERY) {
            for stamps in lake.db.query(&format!("SELECT DISTINCT * FROM ({})", parts.join(" UNION ALL ")))? {
                let (_, table) = &mut found[stamps.get::<i64>(0)? as usize];
                table.written.extend(stamps.get::<Option<SnapshotId>>(1)?);
                table.deleted.extend(stamps.get::<Option<SnapshotId>>(2)?);
            }
        }
        let mut inlined = Self { tables: HashMap::new(), deletes: HashMap::new() };
        found.into_iter().for_each(|(id, table)| inlined.tables.entry(id).or_default().push(table));

        let names: Vec<String> = ids.iter().filter(|&&id| has_files(id)).map(|&id| deletes_table(id)).collect();
        let present = lake.home.late_tables_among(&lake.db, &names)?;
        let deletes = ids.iter().filter(|&&id| present.contains(&deletes_table(id))).map(|&id| {
            format!("SELECT {id}::BIGINT, file_id, begin_snapshot FROM {}", lake.home.late_table(&deletes_table(id)))
        });
        for parts in deletes.collect::<Vec<_>>().chunks(TABLES_A_QUERY) {
            for row in
                lake.db.query(&format!("SELECT *, count(*) FROM ({}) GROUP BY ALL", parts.join(" UNION ALL ")))?
            {
                inlined.deletes.entry(row.get(0)?).or_default().push((row.get(1)?, row.get(2)?, row.get(3)?));
            }
        }
        Ok(inlined)
    }

    pub fn tables_of(&self, table: &Object, columns: &ColumnHistory) -> Vec<InlinedTable> {
        let created = columns.changes().first().copied().unwrap_or(table.span.begin);
        let own = self.tables.get(&table.id).into_iter().flatten();
        own.map(|table| InlinedTable { since: table.since.or(Some(created)), ..table.clone() }).collect()
    }
}

impl InlinedTable {
    /// Whether it may have rows on one side of these windows.
    pub fn bears_on(&self, side: Side, windows: &[Window]) -> bool {
        let stamps = if side == Side::Old { &self.deleted } else { &self.written };
        windows.iter().any(|window| stamps.range(window.before.next()..).next().is_some_and(|&at| window.holds(at)))
    }

    /// Every row, as `rid, merged, written, deleted` and `c<id>` for each of `wanted`.
    pub fn rows(&self, lake: &Lake, history: &ColumnHistory, wanted: &[&Column]) -> Result<String> {
        let stored = history.at(self.since.unwrap_or(SnapshotId::ORIGIN))?;

        Ok(format!(
            "SELECT rid, 0 AS merged, written, deleted{} FROM {} inlined(rid, written, deleted{})",
            as_columns(&stored, wanted, |from| decode(lake.home.backend, from)),
            lake.home.late_table(&self.name),
            join(stored.iter().map(|column| format!(", s{}", column.id)), ""),
        ))
    }
}

/// Other catalogs hold most types as text, and PostgreSQL holds text as bytes.
fn decode(backend: Backend, column: &Column) -> String {
    let stored = format!("s{}", column.id);
    let is_text = column.is("VARCHAR") || column.is("JSON");
    let value = if backend == Backend::Postgres && is_text { format!("decode({stored})") } else { stored };
    format!("CAST({value} AS {})", column.sql_type())
}
