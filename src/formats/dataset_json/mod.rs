//! CDISC Dataset-JSON 1.1: one JSON object, that object and then a row a line, or those lines compressed.

mod head;
mod read;
mod write;

use super::format::Format;
use super::package::Package;
pub use read::is_dataset;

pub const FORMAT: &dyn Format = &Package {
    name: "dataset-json",
    extensions: &["dsjc"],
    aliases: &["dataset-json"],
    // Only its attributes tell it from other JSON.
    begins: |_| false,
    decode: read::open,
    writer: None,
    text_writer: Some(&write::WRITER),
    pads_text: false,
    tags_missing: false,
};
