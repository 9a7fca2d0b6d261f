//! SAS datasets, which are only read.

pub mod catalog;
mod compression;
mod pages;
mod read;

use super::format::Format;
use super::package::Package;
use super::stat::buffered;

pub const FORMAT: &dyn Format = &Package {
    name: "sas7bdat",
    extensions: &["sas7bdat"],
    aliases: &[],
    begins: |start| start.get(12..20) == Some(b"\xc2\xea\x81\x60\xb3\x14\x11\xcf"),
    decode: |open, options| read::open(buffered(open)?, options),
    writer: None,
    text_writer: None,
    pads_text: true,
    tags_missing: true,
};
