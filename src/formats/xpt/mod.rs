//! SAS transport. The crate `sas_xport` parses and writes the dictionary.

mod read;
mod write;

use super::format::Format;
use super::package::Package;
use super::stat::buffered;

pub const FORMAT: &dyn Format = &Package {
    name: "xpt",
    extensions: &["xpt"],
    aliases: &["xport", "xpt5", "xpt8"],
    begins: |start| start.starts_with(b"HEADER RECORD*******LIB"),
    decode: |open, options| read::open(buffered(open)?, options),
    writer: Some(&write::WRITER),
    text_writer: None,
    pads_text: true,
    tags_missing: true,
};
