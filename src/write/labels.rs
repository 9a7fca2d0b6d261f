//! The labels that the data brings.

use super::report::Report;
use super::source::Source;
use super::table::Definition;
use crate::formats::Data;
use crate::formats::labels::{Labels, codebook_of, text_of};
use crate::host::{Call, Result};

/// Makes them the table's comments and codebook, and returns the data's key. Where the data brings none, the table's own stays.
pub fn apply(
    call: &Call,
    source: &Source,
    data: &Data,
    table: &mut Definition,
    keeps_rows: bool,
    report: &mut Report,
) -> Result<Vec<String>> {
    let names: Vec<String> = data.columns.iter().map(|(name, _)| name.clone()).collect();
    let brought = source.labels(call, &names)?.unwrap_or_default();
    let (by_name, mut said) = (brought.by_name(), Vec::new());
    for column in &mut table.columns {
        let (label, had) = (by_name(&column.name), column.codebook.clone());
        if let Some(text) = text_of(label) {
            replace(&mut column.comment, text, &format!("column \"{}\"", column.name), &mut report.notes);
            report.labels_stored += 1;
        }
        let own = codebook_of(label);
        column.codebook.update(own);
        // The rows that stay may be longer than the new ones.
        if keeps_rows {
            column.codebook.length = had.length.map(|length| length.max(own.length.unwrap_or(0)));
        }
        let replaced = had.apart_from(&column.codebook);
        let notes = [
            ("the data's value labels replaced the table's", !replaced.value_labels.is_empty()),
            ("the data's missing codes replaced the table's", replaced.declares_missing()),
            (
                "the table keeps missing codes that the data does not declare",
                had.declares_missing() && !own.is_empty() && !own.declares_missing(),
            ),
        ];
        said.extend(notes.into_iter().filter(|note| note.1).map(|(note, _)| (note, column.name.clone())));
    }
    report.notes.extend(Labels::notes_on(&said));
    if let Some(label) = &brought.table {
        replace(&mut table.comment, &label.text, "the table", &mut report.notes);
    }
    report.notes.extend(brought.notes.clone());
    Ok(brought.key.clone())
}

fn replace(comment: &mut Option<String>, label: &str, whose: &str, notes: &mut Vec<String>) {
    if let Some(old) = comment.replace(label.to_owned()).filter(|old| old != label && !old.is_empty()) {
        notes.push(format!("the label of {whose} was replaced: '{old}' is now '{label}'"));
    }
}
