//! Stata. The crate `dta` parses the dictionary.

mod labels;
mod read;
mod strings;
mod write;

use super::format::Format;
use super::package::Package;

pub const FORMAT: &dyn Format = &Package {
    name: "dta",
    extensions: &["dta"],
    aliases: &[],
    begins: |start| matches!(start, [102..=115, 0..=2, 1, ..]) || start.starts_with(b"<stata_dta>"),
    decode: read::open,
    writer: Some(&write::WRITER),
    text_writer: None,
    pads_text: false,
    tags_missing: true,
};
