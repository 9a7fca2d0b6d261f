//! `get_table_comments(tables)`.

use std::collections::HashMap;

use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, Object, ObjectId, ObjectKind, SnapshotId, locate_all};

pub const FUNCTION: Function = Function {
    name: "get_table_comments",
    positional: &[Parameter::any("tables")],
    named: &[&[Parameter::any("version")], DUCKLAKE_NAME],
    description: "Lists the comments of tables, views and columns, as they are now or as they were at a version.",
    example: "FROM get_table_comments('*')",
    plan,
};

const COLUMNS: &[&str] =
    &["object_type VARCHAR", "schema_name VARCHAR", "table_name VARCHAR", "column_name VARCHAR", "comment VARCHAR"];

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let version = |lake: &Lake| lake.version_argument(&call.args, "version");
    let (lake, objects) = locate_all(call, version, |location: &Location, at| location.as_of(call, at))?;
    let at = version(&lake)?;
    Ok(Plan::new(columns(COLUMNS), move |_| rows(&lake, &objects, at).map(Rows::values)))
}

/// Each object's own comment, and then those of its columns in their order.
fn rows(lake: &Lake, objects: &[Object], at: SnapshotId) -> Result<Vec<Vec<Value>>> {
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
