//! A table's changes, from the change engine.

use std::sync::Arc;

use super::report::{Column, Report};
use super::rows::{Collector, Compared, is_zoned};
use crate::diff::{ChangeTypes, Field, Pairs};
use crate::history::{History, Step};
use crate::host::Result;
use crate::sql::{join, same_name, unique_name};

pub fn collect(history: &Arc<History>, steps: &[Step], collector: &mut Collector) -> Result<()> {
    let (fields, options) = (&history.fields, &history.options);
    collector.report.options.extend(options.columns.as_ref().map(|names| ("columns", names.join(", "))));
    collector.report.options.extend(options.row_filter.as_ref().map(|filter| ("row_filter", filter.text().to_owned())));
    collector.report.options.extend(options.overlooked());
    collector.report.options.extend((!options.strict).then(|| ("strict", "false".to_owned())));

    let is_among = |field: &Field, among: &[Field]| among.iter().any(|other| other.thread == field.thread);
    let other_keys = fields.key.iter().filter(|field| !is_among(field, &fields.compared));
    let mut threads = Vec::new();
    for field in other_keys.chain(fields.compared.iter().filter(|field| field.live)) {
        threads.push(field.thread);
        add_column(&mut collector.report, field, is_among(field, &fields.key));
    }
    for batch in history.changes_in(steps.to_vec(), ChangeTypes::ALL)? {
        let pairs = batch?.pairs;
        let slots = &pairs.batch.slots;
        // A dropped column joins the page when some change turns out to have had it.
        for slot in slots.iter().filter(|slot| slot.compared && !slot.field.live) {
            if !threads.contains(&slot.field.thread) {
                threads.push(slot.field.thread);
                add_column(&mut collector.report, &slot.field, false);
            }
        }
        collector.add(&Compared {
            sql: with_sides(&pairs),
            places: slots.iter().map(|slot| threads.iter().position(|&thread| thread == slot.field.thread)).collect(),
            zoned: slots.iter().any(|slot| is_zoned(&slot.old.sql_type()) || is_zoned(&slot.new.sql_type())),
        })?;
    }
    Ok(())
}

/// A dropped column gives up its name to a later one.
fn add_column(report: &mut Report, field: &Field, key: bool) {
    let (name, taken) = (&field.column.name, |name: &str| report.columns.iter().any(|c| same_name(&c.name, name)));
    let name = if !field.live && taken(name) { unique_name(name, taken) } else { name.clone() };
    let column = Column::new(name, field.column.sql_type());
    report.columns.push(Column { label: field.label.clone(), key, dropped: !field.live, ..column });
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
