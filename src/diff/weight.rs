//! Judges by its bytes whether a batch is small enough to sort and to hold in memory.

use super::batch::Batch;
use super::fields::Fields;
use super::slot::Slot;
use super::source::Side;
use crate::host::{Connection, Result};
use crate::sql::join;

/// Up to this many cells, and this many bytes, a batch's result is put in rowid order.
const SMALL_CELLS: i64 = 500_000;
const SMALL_BYTES: f64 = (16 << 20) as f64;
/// DuckDB has this many rows in memory at once anyway.
const CHUNK_ROWS: i64 = 2048;
const SAMPLE_ROWS: i64 = 256;

impl Batch {
    pub fn is_small(&self) -> bool {
        self.cells <= SMALL_CELLS
    }

    /// Whether its size is certain. A sample can mislead, so any other result must be free to spill.
    pub fn is_bounded(&self) -> bool {
        self.rows <= CHUNK_ROWS || !self.slots.iter().any(Slot::varies_in_size)
    }

    /// The same batch, which no longer counts as small if a sample of its values says that it is not.
    pub fn weighed(mut self, db: &Connection, fields: &Fields) -> Result<Self> {
        if self.is_small() && !self.is_bounded() {
            let varying: Vec<usize> = (0..self.slots.len()).filter(|&at| self.slots[at].varies_in_size()).collect();
            let bytes =
                format!("list_sum([{}])", join(varying.iter().map(|at| format!("strlen(v{at}::VARCHAR)")), ", "));
            let sample = |side| -> Result<String> {
                let rows = self.side(side, "sample", &varying, fields, true)?;
                Ok(format!("(SELECT coalesce(avg({bytes}), 0) FROM (FROM ({rows}) LIMIT {SAMPLE_ROWS}))"))
            };
            let sampled = db.query_files(&format!("SELECT {} + {}", sample(Side::Old)?, sample(Side::New)?))?;
            if sampled[0].get::<f64>(0)? * self.rows as f64 > SMALL_BYTES {
                self.cells = i64::MAX;
            }
        }
        Ok(self)
    }
}
