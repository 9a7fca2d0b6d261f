//! The labels that the data brings.

use super::report::Report;
use super::source::Source;
use super::table::Definition;
use crate::codebook::lineage;
use crate::formats::labels::Labels;
use crate::formats::{Data, labelled};
use crate::host::{Call, Result};

/// Makes them the table's comments. Where the data brings none, the table's own stays.
pub fn apply(call: &Call, source: &Source, data: &Data, table: &mut Definition, report: &mut Report) -> Result<()> {
    let names: Vec<String> = data.columns.iter().map(|(name, _)| name.clone()).collect();
    let brought = match source {
        Source::Query(_) | Source::Relation(_) => lineage::of_query(call, &data.sql, &names),
        Source::Files(format, paths) if format.habits().has_labels => labelled::of_files(&call.db, paths),
        Source::Files(..) | Source::Frame => Ok(Labels::default()),
    }?;
    let by_name = brought.by_name();
    for column in &mut table.columns {
        if let Some(label) = by_name.get(&column.name.to_ascii_lowercase()) {
            replace(&mut column.comment, &label.text, &format!("column \"{}\"", column.name), &mut report.notes);
            report.labels_stored += 1;
        }
    }
    if let Some(label) = &brought.table {
        replace(&mut table.comment, &label.text, "the table", &mut report.notes);
    }
    report.notes.extend(brought.notes);
    Ok(())
}

fn replace(comment: &mut Option<String>, label: &str, whose: &str, notes: &mut Vec<String>) {
    if let Some(old) = comment.replace(label.to_owned()).filter(|old| old != label && !old.is_empty()) {
        notes.push(format!("the label of {whose} was replaced: '{old}' is now '{label}'"));
    }
}
