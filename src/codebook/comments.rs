//! Comments on tables, views and columns. A comment is plain text in DuckLake's own catalog.

use std::collections::{HashMap, HashSet};

use crate::host::{Call, FromValue, Result, Value};
use crate::input::refuse_unseen;
use crate::lake::commit::Outcome;
use crate::lake::{Lake, Location, Object, ObjectId, ObjectKind, SnapshotId, Spec, write_comment};
use crate::sql::types::describe_as_text;
use crate::sql::{Fragment, ident, nearest};

/// Far more columns than any table has. It stops a wrong query from being read whole.
const MAX_COMMENTS: usize = 100_000;

/// A column's name, and its new comment or None to clear it.
pub type Pair = (String, Option<String>);

pub fn pair(name: &Value, comment: &Value) -> Result<Pair> {
    let name = String::from_value(name).map_err(|error| error.during("a column's name"))?;
    let comment = Option::from_value(comment).map_err(|error| error.during(format!("the comment for \"{name}\"")))?;
    Ok((name, comment))
}

pub fn query_pairs(call: &Call, query: &Fragment) -> Result<Vec<Pair>> {
    refuse_unseen(call, query)?;
    let query = crate::adopt::query(call, query)?;
    let width = describe_as_text(&call.db, &format!("FROM {query}"))?.len();
    if width != 2 {
        bail!("the query must have two columns, a column's name and its comment, and it has {width}");
    }
    let rows =
        call.db.query(&format!("SELECT a::VARCHAR, b::VARCHAR FROM {query} q(a, b) LIMIT {}", MAX_COMMENTS + 1))?;
    if rows.len() > MAX_COMMENTS {
        bail!("the query has more rows than the limit of {MAX_COMMENTS}. It should have one for each column");
    }
    rows.iter().map(|row| pair(&row.0[0], &row.0[1])).collect()
}

/// Sets the comments that differ, in the open transaction. The outcome has each pair's name, old text and new text.
pub fn write_column_comments(call: &Call, location: &Location, pairs: &[Pair]) -> Result<Outcome> {
    let table = location.live_existing(call)?;
    let shown = table.display_name();
    if table.kind == ObjectKind::View && location.lake.spec < Spec::V1_1 {
        bail!(
            "{shown} is a view, and DuckLake cannot comment a view's columns in a 1.0 catalog. Comment those of the table \
             that it reads, or migrate the lake to 1.1"
        );
    }
    let columns = table.columns(call)?;
    let by_name: HashMap<_, _> = columns.iter().map(|column| (column.name.to_ascii_lowercase(), column)).collect();
    let (mut seen, mut rows, mut count) = (HashSet::new(), Vec::new(), 0);
    for (name, comment) in pairs {
        let Some(column) = by_name.get(&name.to_ascii_lowercase()) else {
            bail!("{shown} has no column \"{name}\".{}", nearest(name, columns.iter().map(|column| &column.name)))
        };
        if !seen.insert(&column.name) {
            bail!("the column \"{}\" is given more than once. Give each column one comment", column.name);
        }
        if column.comment != *comment {
            write_comment(
                call,
                "column",
                &format!("{}.{}", table.sql_name(), ident(&column.name)),
                comment.as_deref(),
            )?;
            count += 1;
        }
        rows.push(vec![column.name.as_str().into(), column.comment.clone().into(), comment.clone().into()]);
    }
    Ok(Outcome {
        rows,
        changed: count > 0,
        message: format!("Set {count} column comment{} on {shown}", if count == 1 { "" } else { "s" }),
        targets: vec![location.target()],
        ..Outcome::default()
    })
}

/// Each object's own comment, and then those of its columns in their order.
pub fn list(lake: &Lake, objects: &[Object], at: SnapshotId) -> Result<Vec<Vec<Value>>> {
    let ids: Vec<ObjectId> = objects.iter().map(|object| object.id).collect();
    let current = lake.comments(&ids)?.into_iter().filter(|comment| comment.span.contains(at));
    let mut texts: HashMap<_, _> = current.map(|comment| ((comment.object, comment.column), comment.text)).collect();
    let histories = lake.column_histories(&ids)?;
    let mut rows = Vec::new();
    for object in objects {
        let mut found = vec![(object.kind.word(), None, texts.remove(&(object.id, None)))];
        for column in histories[&object.id].at(at)? {
            found.push(("column", Some(column.name), texts.remove(&(object.id, Some(column.id)))));
        }
        if object.kind == ObjectKind::View {
            let own = lake.view_column_comments(object.id, at)?;
            found.extend(own.into_iter().map(|(name, text)| ("column", Some(name), Some(text))));
        }
        let (schema, table) = (object.schema.as_str(), object.name.as_str());
        for (kind, name, text) in found.into_iter().filter(|(.., text)| text.is_some()) {
            rows.push(vec![kind.into(), schema.into(), table.into(), name.into(), text.into()]);
        }
    }
    Ok(rows)
}
