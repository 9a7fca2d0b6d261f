//! A table's labels beside those of a file.

use std::collections::HashSet;

use crate::formats::Format;
use crate::formats::labels::{Label, Labels, codebook_of, text_of};
use crate::host::Value;
use crate::sql::codebook::Codebook;

/// The rows of `label_roundtrip`. `types` are those of the lake's columns.
pub fn compare(lake: &Labels, types: &[(String, String)], file: &Labels, format: &dyn Format) -> Vec<Vec<Value>> {
    let row = |name: Option<&str>, lake: &Option<Label>, file: &Option<Label>, sql_type: &str| {
        let (codebook_status, lost) = codebook_status(codebook_of(lake), codebook_of(file), format, sql_type);
        let (lake, file) = (text_of(lake), text_of(file));
        let status = status(lake, file, |label| format.fit(label, name.is_none()).len());
        vec![name.into(), lake.into(), file.into(), status.into(), codebook_status.into(), lost.into()]
    };
    let (in_file, mut rows) = (file.by_name(), Vec::new());
    if lake.table.is_some() || file.table.is_some() {
        rows.push(row(None, &lake.table, &file.table, ""));
    }
    for ((name, label), (_, sql_type)) in lake.columns.iter().zip(types) {
        rows.push(row(Some(name), label, in_file(name), sql_type));
    }
    let in_lake: HashSet<String> = lake.columns.iter().map(|(name, _)| name.to_ascii_lowercase()).collect();
    let only_in_file = file.labelled().filter(|(name, _)| !in_lake.contains(&name.to_ascii_lowercase()));
    rows.extend(only_in_file.map(|(name, _)| row(Some(name), &None, in_file(name), "")));
    rows
}

/// Also gives the lake's fields that the file does not have alike, as JSON. Every file has lengths and formats of its own.
fn codebook_status(
    lake: &Codebook,
    file: &Codebook,
    format: &dyn Format,
    sql_type: &str,
) -> (&'static str, Option<String>) {
    let (mut lost, extra) = (lake.apart_from(file), file.apart_from(lake));
    // A reader leaves out the format that a column of its type is written with anyway.
    let is_there = |own: &mut String| {
        format.translate(own, sql_type).is_some_and(|translated| {
            file.format.as_ref().map_or_else(
                || format.is_plain(&translated, sql_type, file),
                |own| own.eq_ignore_ascii_case(&translated),
            )
        })
    };
    let translated = lost.format.take_if(is_there).filter(|own| format.translate(own, sql_type).as_ref() != Some(own));
    lost.data_type = None;
    let extra = Codebook {
        format: extra.format.filter(|_| lost.format.is_some()),
        length: extra.length.filter(|_| lost.length.is_some()),
        data_type: None,
        ..extra
    };
    let status = match (lost.is_empty(), extra.is_empty()) {
        (true, true) if lake.is_empty() => "none",
        (true, true) if translated.is_some() => "translated",
        (true, true) => "same",
        (true, false) => "extra",
        (false, true) => "missing",
        (false, false) => "changed",
    };
    (status, lost.differences(&Codebook::default())[0].take())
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
