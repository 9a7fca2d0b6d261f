//! A table's labels beside those of a file.

use std::collections::HashSet;

use crate::formats::Format;
use crate::formats::labels::{Labels, text_of};
use crate::host::Value;

/// The rows of `label_roundtrip`.
pub fn compare(lake: &Labels, file: &Labels, format: &dyn Format) -> Vec<Vec<Value>> {
    let row = |name: Option<&str>, lake: Option<&str>, file: Option<&str>| {
        let status = status(lake, file, |label| format.fit(label, name.is_none()).len());
        vec![name.into(), lake.into(), file.into(), status.into()]
    };
    let (in_file, mut rows) = (file.by_name(), Vec::new());
    if lake.table.is_some() || file.table.is_some() {
        rows.push(row(None, text_of(&lake.table), text_of(&file.table)));
    }
    for (name, label) in &lake.columns {
        rows.push(row(
            Some(name),
            text_of(label),
            in_file.get(&name.to_ascii_lowercase()).map(|label| &label.text[..]),
        ));
    }
    let in_lake: HashSet<String> = lake.columns.iter().map(|(name, _)| name.to_ascii_lowercase()).collect();
    let only_in_file = file.labelled().filter(|(name, _)| !in_lake.contains(&name.to_ascii_lowercase()));
    rows.extend(only_in_file.map(|(name, label)| row(Some(name), None, Some(label))));
    rows
}

/// A shorter label was truncated only if it reaches the format's limit. Otherwise someone reworded it.
fn status(lake: Option<&str>, file: Option<&str>, bytes_held: impl Fn(&str) -> usize) -> &'static str {
    let cut = |lake: &str, file: &str| lake.starts_with(file) && file.len() >= bytes_held(lake);
    match (lake, file) {
        (None, None) => "unlabelled",
        (None, Some(_)) => "extra",
        (Some(_), None) => "missing",
        (Some(lake), Some(file)) if lake == file => "same",
        (Some(lake), Some(file)) if cut(lake, file) => "truncated",
        _ => "changed",
    }
}
