//! The labels of a table and its columns, wherever they were found.

use std::collections::{BTreeSet, HashMap};

use crate::host::Result;

pub const VALUE_LABELS: &str = "value labels were not kept";
pub const FORMATS: &str = "display formats were not kept";
pub const USER_MISSING: &str = "user-missing codes stay as ordinary values";

#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    pub text: String,
    /// Where it was found: a carrier within a file, or the column whose comment it is.
    pub origin: String,
}

impl Label {
    /// Every format but Parquet writes "no label" as empty text, so empty text is no label anywhere.
    pub fn new(text: &str, origin: impl Into<String>) -> Option<Self> {
        (!text.is_empty()).then(|| Self { text: text.to_owned(), origin: origin.into() })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Labels {
    pub table: Option<Label>,
    /// Every column in order, labelled or not.
    pub columns: Vec<(String, Option<Label>)>,
    /// What the source had that a comment cannot hold.
    pub notes: Vec<String>,
}

impl Labels {
    /// Pairs of a column's name and its label.
    pub fn labelled(&self) -> impl Iterator<Item = (&str, &str)> {
        self.columns.iter().filter_map(|(name, label)| Some((name.as_str(), label.as_ref()?.text.as_str())))
    }

    /// Keyed by name in lower case.
    pub fn by_name(&self) -> HashMap<String, &Label> {
        self.columns.iter().filter_map(|(name, label)| Some((name.to_ascii_lowercase(), label.as_ref()?))).collect()
    }

    /// Adds `what: a, b and 3 more`, unless there are no names.
    pub fn note<S: AsRef<str>>(&mut self, what: &str, names: impl IntoIterator<Item = S>) {
        const SHOWN: usize = 20;
        let names: Vec<S> = names.into_iter().collect();
        let shown = crate::sql::join(names.iter().take(SHOWN).map(AsRef::as_ref), ", ");
        match names.len() {
            0 => {}
            1..=SHOWN => self.notes.push(format!("{what}: {shown}")),
            count => self.notes.push(format!("{what}: {shown} and {} more", count - SHOWN)),
        }
    }

    pub fn add_notes(&mut self, notes: &[String]) {
        for note in notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }
}

pub fn text_of(label: &Option<Label>) -> Option<&str> {
    label.as_ref().map(|label| label.text.as_str())
}

/// The labels of several files read as one table. A label on which two of them differ is left out.
pub fn merge(files: impl Iterator<Item = Result<Labels>>) -> Result<Labels> {
    let (mut merged, mut disputed, mut positions) = (Labels::default(), BTreeSet::new(), HashMap::new());
    let mut offer = |name: &str, held: &mut Option<Label>, offered: Option<Label>| match (&held, offered) {
        (Some(first), Some(other)) if first.text != other.text => {
            disputed.insert(name.to_owned());
            *held = None;
        }
        (None, offered) if !disputed.contains(name) => *held = offered,
        _ => {}
    };
    for file in files {
        let file = file?;
        merged.add_notes(&file.notes);
        offer("(the table)", &mut merged.table, file.table);
        for (name, label) in file.columns {
            let position = *positions.entry(name.to_ascii_lowercase()).or_insert_with(|| {
                merged.columns.push((name, None));
                merged.columns.len() - 1
            });
            let (name, held) = &mut merged.columns[position];
            offer(name, held, label);
        }
    }
    merged.note("labels that differ between the files were not kept", disputed);
    Ok(merged)
}
