//! A table's changes, from the change engine.

use std::collections::HashMap;

use super::report::{Column, Table};
use super::rows::{Compared, is_zoned};
use crate::diff::{ChangeTypes, Field, Pairs};
use crate::history::{Options, Touched};
use crate::host::{Delivery, Result};
use crate::sql::{join, same_name, unique_name};

/// The arguments by which the page leaves changes out, or may be unsure of them.
pub fn restrictions(options: &Options) -> Vec<(&'static str, String)> {
    let columns = options.columns.as_ref().map(|names| ("columns", names.join(", ")));
    let filter = options.row_filter.as_ref().map(|filter| ("row_filter", filter.text().to_owned()));
    let lax = (!options.strict).then(|| ("strict", "false".to_owned()));
    columns.into_iter().chain(filter).chain(options.overlooked()).chain(lax).collect()
}

/// Also gives `table`, which is at `index` on the page, its columns.
pub fn batches(Touched { history, steps }: &Touched, index: usize, table: &mut Table) -> Result<Vec<Compared>> {
    let fields = &history.fields;
    let is_among = |field: &Field, among: &[Field]| among.iter().any(|other| other.thread == field.thread);
    let other_keys = fields.key.iter().filter(|field| !is_among(field, &fields.compared));
    let (mut places, mut batches) = (HashMap::new(), Vec::new());
    for field in other_keys.chain(fields.compared.iter().filter(|field| field.live)) {
        places.insert(field.thread, add_column(table, field, is_among(field, &fields.key)));
    }
    for batch in history.changes_in(steps.clone(), ChangeTypes::ALL)? {
        let pairs = batch?.pairs;
        let slots = &pairs.batch.slots;
        // A dropped column joins the page when some change turns out to have had it.
        for slot in slots.iter().filter(|slot| slot.compared && !slot.field.live) {
            places.entry(slot.field.thread).or_insert_with(|| add_column(table, &slot.field, false));
        }
        batches.push(Compared {
            table: index,
            sql: with_sides(&pairs),
            places: slots.iter().map(|slot| places.get(&slot.field.thread).copied()).collect(),
            zoned: slots.iter().any(|slot| is_zoned(&slot.old.sql_type()) || is_zoned(&slot.new.sql_type())),
            rows: pairs.batch.rows,
            is_small: matches!(pairs.delivery(), Delivery::Held),
        });
    }
    Ok(batches)
}

/// Returns its place. A dropped column gives up its name to a later one.
fn add_column(table: &mut Table, field: &Field, key: bool) -> usize {
    let (name, taken) = (&field.column.name, |name: &str| table.columns.iter().any(|c| same_name(&c.name, name)));
    let name = if !field.live && taken(name) { unique_name(name, taken) } else { name.clone() };
    let column = Column::new(name, field.column.sql_type());
    table.columns.push(Column { label: field.label.clone(), key, dropped: !field.live, ..column });
    table.columns.len() - 1
}

fn with_sides(pairs: &Pairs) -> String {
    // A row that went in the snapshot that added a column never had its default.
    let values = pairs.batch.slots.iter().enumerate().map(|(at, slot)| match slot.was {
        Some(_) => format!(", o{at}, n{at}"),
        None => format!(", CASE WHEN kind = 'update' THEN o{at} END AS o{at}, n{at}"),
    });
    let (values, rows) = (join(values, ""), pairs.rows());
    format!(
        "SELECT step, rid, kind, changed, kind <> 'insert' AS has_old, kind <> 'delete' AS has_new{values} FROM ({rows})"
    )
}
