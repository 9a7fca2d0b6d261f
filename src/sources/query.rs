//! The rows of any query, as one whole side.

use crate::diff::Source;
use crate::host::{Connection, Result};
use crate::sql::types::describe_as_text;
use crate::sql::{Column, ColumnId, Rel, Shape, fence, join};

pub struct Query {
    sql: String,
    /// Their ids are their positions.
    pub columns: Vec<Column>,
}

impl Query {
    pub fn new(db: &Connection, sql: String) -> Result<Self> {
        let column = |(id, (name, sql_type))| Column {
            id: ColumnId(id),
            name,
            shape: Shape::Plain(sql_type),
            nullable: true,
            initial_default: None,
            default: None,
        };
        Ok(Self { columns: (0..).zip(describe_as_text(db, &sql)?).map(column).collect(), sql })
    }
}

impl Source for Query {
    fn images(&self, name: &str, _columns: &[&Column]) -> Result<Rel> {
        let aliases = join(self.columns.iter().map(|column| format!("c{}", column.id)), ", ");
        let rows = fence(&format!("FROM ({}) queried({aliases})", self.sql));
        Ok(Rel::new(name, format!("SELECT 0::BIGINT AS step, NULL::BIGINT AS rid, 0 AS merged, * FROM {rows}")))
    }

    fn sees_uncommitted(&self) -> bool {
        true
    }
}
