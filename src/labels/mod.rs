//! Variable labels: in from files, through derived tables, and out again. In the lake a label is a plain comment.
//!
//! A writer needs only [`of_files`] and [`of_query`], which give the labels of whatever it reads.

pub mod copy_column_comments;
pub mod data_dictionary;
mod export;
pub mod export_labelled;
mod file;
pub mod file_labels;
pub mod label_roundtrip;
mod lineage;
mod parquet;
pub mod pipe;
pub mod read_labelled;
mod source;
mod stat;

use std::collections::HashMap;

pub use file::{Format, of_files, storage};
pub use lineage::of_query;
pub use stat::{Precision, encoding_labelled};

#[derive(Debug, Clone, PartialEq)]
pub struct Label {
    pub text: String,
    /// Where it was found: a carrier within a file, or the column whose comment it is.
    pub origin: String,
}

impl Label {
    /// Every format but Parquet writes "no label" as empty text, so empty text is no label anywhere.
    fn new(text: &str, origin: impl Into<String>) -> Option<Self> {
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
    fn note<S: AsRef<str>>(&mut self, what: &str, names: impl IntoIterator<Item = S>) {
        const SHOWN: usize = 20;
        let names: Vec<S> = names.into_iter().collect();
        let shown = crate::sql::join(names.iter().take(SHOWN).map(AsRef::as_ref), ", ");
        match names.len() {
            0 => {}
            1..=SHOWN => self.notes.push(format!("{what}: {shown}")),
            count => self.notes.push(format!("{what}: {shown} and {} more", count - SHOWN)),
        }
    }

    fn add_notes(&mut self, notes: &[String]) {
        for note in notes {
            if !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
    }
}

fn text_of(label: &Option<Label>) -> Option<&str> {
    label.as_ref().map(|label| label.text.as_str())
}
