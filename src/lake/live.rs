//! Tables and views as the open transaction sees them. The `ducklake_*` tables show only what is committed.

use std::collections::HashMap;

use super::{Lake, Location, ObjectKind};
use crate::host::{Call, Connection, Error, Result, Row};
use crate::sql::{dotted, fill, ident, literal, same_name};

#[derive(Debug, Clone)]
pub struct LiveObject {
    pub kind: ObjectKind,
    /// The lake, the schema and the name, in their stored case.
    pub lake: String,
    pub schema: String,
    pub name: String,
    /// The schemas that a nested schema is in, outermost first.
    pub parents: Vec<String>,
    pub comment: Option<String>,
    /// A view's `CREATE` statement.
    pub definition: Option<String>,
    /// DuckDB's id for this state of the object. Any `ALTER` or `COMMENT` changes it.
    pub oid: i64,
}

#[derive(Debug, Clone)]
pub struct LiveColumn {
    pub name: String,
    pub sql_type: String,
    pub nullable: bool,
    /// As SQL.
    pub default: Option<String>,
    pub comment: Option<String>,
}

const OBJECTS: &str = "
    SELECT * FROM (
        SELECT schema_name, table_name AS name, comment, NULL, table_oid, database_name, schema_oid
        FROM system.main.duckdb_tables()
        UNION ALL
        SELECT schema_name, view_name, comment, sql, view_oid, database_name, schema_oid FROM system.main.duckdb_views()
    ) WHERE {filter}";

const NESTED_SCHEMAS: &str = "
    SELECT oid, parent_schema_oid, parent_schema FROM system.main.duckdb_schemas() WHERE parent_schema_oid IS NOT NULL";

/// Only nested schemas need the oid, which an expiry on another connection can change in mid-transaction.
const COLUMNS: &str = "
    SELECT column_name, data_type, is_nullable, nullif(column_default, 'NULL'), comment
    FROM system.main.duckdb_columns()
    WHERE database_name = {lake} AND table_name = {name} AND schema_name = {schema}
    QUALIFY table_oid = {oid} OR min(table_oid) OVER () = max(table_oid) OVER () ORDER BY column_index ASC";

pub fn live_objects(lake: &Lake) -> Result<Vec<LiveObject>> {
    objects_where(&lake.db, &format!("database_name = {}", literal(&lake.name)))
}

/// The tables and views of this name in every attached database, lake or not.
pub fn live_namesakes(db: &Connection, name: &str) -> Result<Vec<LiveObject>> {
    // `lower` folds more than DuckDB's names do.
    let found = objects_where(db, &format!("lower(name) = lower({})", literal(name)))?;
    Ok(found.into_iter().filter(|object| same_name(&object.name, name)).collect())
}

fn objects_where(db: &Connection, filter: &str) -> Result<Vec<LiveObject>> {
    // DuckDB lists a nested schema's tables under its last name alone.
    let mut nested: HashMap<i64, (i64, String)> = HashMap::new();
    for row in if db.is_version_2() { db.query(NESTED_SCHEMAS)? } else { Vec::new() } {
        nested.insert(row.get(0)?, (row.get(1)?, row.get(2)?));
    }
    let read = |row: &Row| {
        let upward = std::iter::successors(nested.get(&row.get(6)?), |(parent, _)| nested.get(parent));
        let mut parents: Vec<String> = upward.map(|(_, name)| name.clone()).collect();
        parents.reverse();
        let definition: Option<String> = row.get(3)?;
        Ok(LiveObject {
            kind: if definition.is_some() { ObjectKind::View } else { ObjectKind::Table },
            lake: row.get(5)?,
            schema: row.get(0)?,
            name: row.get(1)?,
            parents,
            comment: row.get(2)?,
            definition,
            oid: row.get(4)?,
        })
    };
    db.query(&fill(OBJECTS, &[("filter", filter)]))?.iter().map(read).collect()
}

impl Location {
    /// The table or view that has this name, counting the transaction's own statements.
    pub fn live(&self) -> Result<Option<LiveObject>> {
        let found = live_objects(&self.lake)?;
        Ok(found
            .into_iter()
            .find(|live| live.is_in(&[&self.lake.name, &self.schema]) && same_name(&live.name, &self.name)))
    }

    pub fn live_existing(&self, call: &Call) -> Result<LiveObject> {
        self.live()?.ok_or_else(|| match self.object() {
            Some(gone) => {
                Error::new(format!("{} was dropped or renamed earlier in this transaction", gone.display_name()))
            }
            None => self.missing(call),
        })
    }
}

impl LiveObject {
    pub fn columns(&self, call: &Call) -> Result<Vec<LiveColumn>> {
        let [lake, name, oid] = [literal(&self.lake), literal(&self.name), self.oid.to_string()];
        let read = |row: &Row| {
            Ok(LiveColumn {
                name: row.get(0)?,
                sql_type: row.get(1)?,
                nullable: row.get(2)?,
                default: row.get(3)?,
                comment: row.get(4)?,
            })
        };
        let values = [("lake", &*lake), ("schema", &literal(&self.schema)), ("name", &name), ("oid", &oid)];
        call.db.query(&fill(COLUMNS, &values))?.iter().map(read).collect()
    }

    /// Its database, any schemas that its own is in, and its schema.
    pub fn place(&self) -> Vec<String> {
        [std::slice::from_ref(&self.lake), &self.parents, std::slice::from_ref(&self.schema)].concat()
    }

    pub fn is_in(&self, place: &[impl AsRef<str>]) -> bool {
        let own = self.place();
        own.len() == place.len() && own.iter().zip(place).all(|(own, other)| same_name(own, other.as_ref()))
    }

    /// `"lake"."schema"."name"`.
    pub fn sql_name(&self) -> String {
        format!("{}.{}", dotted(&self.place()), ident(&self.name))
    }

    pub fn display_name(&self) -> String {
        super::display_name(&self.schema, &self.name)
    }
}
