//! Writes comments, and reads those on a view's columns.

use super::{Lake, ObjectId, SnapshotId, Spec, placeholders};
use crate::host::{Call, Result};
use crate::sql::literal;

impl Lake {
    /// Pairs of name and comment for a view's columns, in order of name.
    pub fn view_column_comments(&self, view: ObjectId, at: SnapshotId) -> Result<Vec<(String, String)>> {
        if self.spec < Spec::V1_1 {
            return Ok(Vec::new());
        }
        let sql = format!(
            "SELECT column_name, value FROM {} WHERE view_id = {view} AND key = 'comment' AND value IS NOT NULL
             AND begin_snapshot <= {at} AND coalesce(end_snapshot > {at}, true) ORDER BY 1 ASC",
            self.meta("ducklake_view_column_tag")
        );
        self.db.query(&sql)?.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }
}

/// `COMMENT ON`, where `kind` is table, view or column and `sql_name` is quoted.
pub fn write_comment(call: &Call, kind: &str, sql_name: &str, comment: Option<&str>) -> Result<()> {
    let text = comment.unwrap_or_default();
    placeholders::check(&format!("the comment on {sql_name}"), text)?;
    if text.contains('\0') {
        bail!("the comment on {sql_name} holds a NUL character, which DuckLake cannot store. Remove it");
    }
    call.db.execute(&format!("COMMENT ON {kind} {sql_name} IS {}", comment.map_or("NULL".into(), literal))).map(drop)
}
