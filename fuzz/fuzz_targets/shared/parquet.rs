//! The footer and page readers, driven as the proof of unchanged columns drives them.

#[path = "../../../src/sources/unchanged/footer.rs"]
pub mod footer;
#[path = "../../../src/sources/unchanged/pages.rs"]
pub mod pages;
#[path = "../../../src/sources/unchanged/thrift.rs"]
mod thrift;

use std::sync::Arc;

use footer::{Chunk, Footer, Leaf};
use pages::Pages;

use crate::host::{Connection, File};

const MAX_CHUNK_BYTES: usize = 1 << 20;

pub type Cells = Vec<Option<Vec<u8>>>;

pub struct Parquet {
    db: Arc<Connection>,
    pub footer: Footer,
}

impl Parquet {
    pub fn open(bytes: &[u8]) -> Option<Self> {
        let db = Arc::new(Connection(bytes.into()));
        Some(Self { footer: Footer::read(&db, "")?, db })
    }

    /// None where the reader declines. `pages` may hold what an earlier chunk left.
    pub fn pick(&self, chunk: &Chunk, leaf: &Leaf, rows: &[u32], pages: &mut Pages) -> Option<Cells> {
        (chunk.plain_bytes.max(chunk.stored_bytes) <= MAX_CHUNK_BYTES).then_some(())?;
        pages.load(&mut File::open(&self.db, "").ok()?, chunk, rows, &mut Vec::new())?;
        let mut cells = Vec::new();
        pages.pick(leaf, rows, |cell| {
            cells.push(cell.map(<[u8]>::to_vec));
            Some(())
        })?;
        assert_eq!(cells.len(), rows.len());
        Some(cells)
    }
}
