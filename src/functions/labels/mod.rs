//! Variable labels: in from files, through derived tables, and out again.

pub mod copy_column_comments;
pub mod data_dictionary;
mod encoding;
pub mod export_labelled;
pub mod file_labels;
pub mod label_roundtrip;
pub mod pipe;
pub mod read_labelled;
pub mod set_codebook;
pub mod with_value_labels;
