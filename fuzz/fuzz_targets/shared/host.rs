//! What the readers need of `src/host/`, with bytes in memory as the only file.

#[path = "../../../src/host/block.rs"]
mod block;
#[macro_use]
#[path = "../../../src/host/error.rs"]
mod error;
#[path = "../../../src/host/value.rs"]
mod value;

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;

pub use block::{Block, Datum};
pub use error::{Error, ErrorKind, Result};
pub use value::Value;

pub struct Connection(pub Arc<[u8]>);

pub struct File(Cursor<Arc<[u8]>>);

impl File {
    pub fn open(db: &Arc<Connection>, _path: &str) -> Result<Self> {
        Ok(Self(Cursor::new(db.0.clone())))
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
