//! SPSS. The crates for it hold a whole file in memory unless they open it by path, which would bypass DuckDB's file
//! system, so the reader is our own.

mod cases;
mod read;
mod write;

use super::format::Format;
use super::package::Package;
use super::stat::buffered;

pub const FORMAT: &dyn Format = &Package {
    name: "sav",
    extensions: &["sav", "zsav"],
    aliases: &[],
    begins: |start| matches!(start, [b'$', b'F', b'L', b'2' | b'3', ..]),
    decode: |open, options| read::open(buffered(open)?, options),
    writer: Some(&write::WRITER),
    text_writer: None,
    pads_text: true,
    tags_missing: false,
};
