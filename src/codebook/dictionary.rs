//! Every column of some tables and views, with its type and label.

use super::fields;
use super::lineage::Catalog;
use crate::formats::labels::{Label, codebook_of, text_of};
use crate::history::stored_key;
use crate::host::{Call, Result, Value};
use crate::lake::{Lake, Object, ObjectKind, SnapshotId};

/// The rows of `data_dictionary`. It needs [`super::lineage::with_deep_stack`].
pub fn rows(call: &Call, lake: &Lake, objects: &[Object], at: SnapshotId) -> Result<Vec<Vec<Value>>> {
    let (mut catalog, mut rows) = (Catalog::new(call, false)?, Vec::new());
    let histories = lake.column_histories(&objects.iter().map(|object| object.id).collect::<Vec<_>>())?;
    catalog.know(lake)?;
    for object in objects {
        let stored = catalog.stored(lake, object, at)?;
        // The type, whether it may be NULL, and whether it is in the key.
        let mut details: Vec<[Value; 3]> = Vec::new();
        if object.kind == ObjectKind::Table {
            let key: Vec<_> = stored_key(lake, object)?.iter().map(|column| column.id).collect();
            for column in histories[&object.id].at(at)? {
                details.push([column.sql_type().into(), column.nullable.into(), key.contains(&column.id).into()]);
            }
        } else {
            details.extend(stored.view_types.iter().map(|name| [name.as_str().into(), true.into(), false.into()]));
        }
        let table = [object.schema.as_str().into(), object.name.as_str().into(), text_of(&stored.labels.table).into()];
        for (position, ((name, label), details)) in (1_i64..).zip(stored.labels.columns.iter().zip(details)) {
            let source = text_of(label).and(label.as_ref()).map(|Label { origin, .. }| origin.as_str());
            let column = [position.into(), name.as_str().into()];
            rows.push(
                [
                    &table[..],
                    &column,
                    &details,
                    &[text_of(label).into(), source.into()],
                    &fields::values(codebook_of(label)),
                ]
                .concat(),
            );
        }
        // A view that no longer binds has no columns, and should not hide the rest of the lake.
        if stored.labels.columns.is_empty() {
            rows.push([&table[..], &[const { Value::Null }; 7 + fields::COLUMNS.len()]].concat());
        }
    }
    Ok(rows)
}
