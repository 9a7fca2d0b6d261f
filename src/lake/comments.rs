//! Comments on tables, views and columns, as the catalog versions them.

use super::ids::id_list;
use super::{ColumnId, Lake, ObjectId, SnapshotId, Span, Spec, placeholders};
use crate::host::{Call, Result, Row};
use crate::sql::{fill, literal};

#[derive(Debug, Clone)]
pub struct Comment {
    pub object: ObjectId,
    /// None for the comment on the table or view itself.
    pub column: Option<ColumnId>,
    pub span: Span,
    pub text: String,
}

/// Clearing a comment writes a live row with a NULL value.
const COMMENTS: &str = "
    SELECT * FROM (
        SELECT begin_snapshot, end_snapshot, object_id, NULL::BIGINT, value FROM {tags}
        WHERE object_id IN {ids} AND key = 'comment'
        UNION ALL
        SELECT begin_snapshot, end_snapshot, table_id, column_id, value FROM {column_tags}
        WHERE table_id IN {ids} AND key = 'comment'
    ) WHERE value IS NOT NULL AND begin_snapshot <= {head}";

impl Lake {
    /// Every comment that these tables and views, and their columns, have had. Oldest first.
    pub fn comments(&self, objects: &[ObjectId]) -> Result<Vec<Comment>> {
        let sql = fill(
            COMMENTS,
            &[
                ("tags", &self.meta("ducklake_tag")),
                ("column_tags", &self.meta("ducklake_column_tag")),
                ("ids", &id_list(objects)),
                ("head", &self.head.to_string()),
            ],
        );
        let read = |row: &Row| {
            Ok(Comment {
                span: Span::read(row, self.head)?,
                object: row.get(2)?,
                column: row.get(3)?,
                text: row.get(4)?,
            })
        };
        let mut comments = self.db.query(&sql)?.iter().map(read).collect::<Result<Vec<_>>>()?;
        comments.sort_by_key(|comment| comment.span.begin);
        Ok(comments)
    }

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
