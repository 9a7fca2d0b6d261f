//! `data_dictionary(tables)`.

use super::lineage::{Catalog, with_deep_stack};
use super::{Label, text_of};
use crate::history::stored_key;
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::{DUCKLAKE_NAME, Lake, Location, ObjectKind, locate_all};

pub const FUNCTION: Function = Function {
    name: "data_dictionary",
    positional: &[Parameter::any("tables")],
    named: &[&[Parameter::any("version")], DUCKLAKE_NAME],
    description: "Lists every column of tables and views with its type and label. A view's columns show the labels of \
                  the columns that they select.",
    example: "SELECT table_name, column_name, type, label FROM data_dictionary('*')",
    plan: |_| Ok(Plan::new(columns(COLUMNS), |call| with_deep_stack(|| run(call)))),
};

const COLUMNS: &[&str] = &[
    "schema_name VARCHAR",
    "table_name VARCHAR",
    "table_label VARCHAR",
    "position BIGINT",
    "column_name VARCHAR",
    "type VARCHAR",
    "nullable BOOLEAN",
    "is_key BOOLEAN",
    "label VARCHAR",
    "label_source VARCHAR",
];

fn run(call: &Call) -> Result<Rows> {
    call.begin()?;
    let version = |lake: &Lake| lake.version_argument(&call.args, "version");
    let pick = |location: &Location, at| location.as_of(call, at);
    let (lake, objects) = locate_all(call, version, pick)?;
    let (at, mut catalog, mut rows) = (version(&lake)?, Catalog::new(call, false)?, Vec::new());
    let histories = lake.column_histories(&objects.iter().map(|object| object.id).collect::<Vec<_>>())?;
    catalog.know(&lake)?;
    for object in &objects {
        let stored = catalog.stored(&lake, object, at)?;
        // The type, whether it may be NULL, and whether it is in the key.
        let mut details: Vec<[Value; 3]> = Vec::new();
        if object.kind == ObjectKind::Table {
            let key: Vec<_> = stored_key(&lake, object)?.iter().map(|column| column.id).collect();
            for column in histories[&object.id].at(at)? {
                details.push([column.sql_type().into(), column.nullable.into(), key.contains(&column.id).into()]);
            }
        } else {
            details.extend(stored.view_types.iter().map(|name| [name.as_str().into(), true.into(), false.into()]));
        }
        let table = [object.schema.as_str().into(), object.name.as_str().into(), text_of(&stored.labels.table).into()];
        for (position, ((name, label), details)) in (1_i64..).zip(stored.labels.columns.iter().zip(details)) {
            let source = label.as_ref().map(|Label { origin, .. }| origin.as_str());
            let column = [position.into(), name.as_str().into()];
            rows.push([&table[..], &column, &details, &[text_of(label).into(), source.into()]].concat());
        }
        // A view that no longer binds has no columns, and should not hide the rest of the lake.
        if stored.labels.columns.is_empty() {
            rows.push([&table[..], &[const { Value::Null }; 7]].concat());
        }
    }
    Ok(Rows::values(rows))
}
