//! Writes a stream of bytes to a file, whole or not at all.
//!
//! Only `COPY` writes by all of DuckDB's rules, so the bytes go to one through a table function, which takes them
//! from here by a one-time ticket.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::output::Output;
use crate::host::{Call, Result, Rows, Value};
use crate::sql::literal;

/// The table function.
pub const NAME: &str = "__lakeledger_pipe";

/// A chunk is 2,048 pieces, so this makes it 4 MiB.
const PIECE_BYTES: usize = 2048;

pub type Blocks = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

fn waiting() -> MutexGuard<'static, BTreeMap<String, Blocks>> {
    static WAITING: Mutex<BTreeMap<String, Blocks>> = Mutex::new(BTreeMap::new());
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The rows of the table function.
pub fn claim(ticket: &str) -> Result<Rows> {
    let Some(blocks) = waiting().remove(ticket) else { bail!("this function is internal. Use export_labelled") };
    let pieces = |block: Result<Vec<u8>>| match block {
        Ok(block) => block.chunks(PIECE_BYTES).map(|piece| Ok(vec![Value::Blob(piece.to_vec())])).collect(),
        Err(error) => vec![Err(error)],
    };
    Ok(Rows::Values(Box::new(blocks.flat_map(pieces))))
}

/// `COPY` runs on a second connection, so `blocks` may stream from the call's own.
pub fn write(call: &Call, output: &Output, blocks: Blocks) -> Result<()> {
    let (other, ticket) = (call.reconnect()?, format!("{:x}", RandomState::new().hash_one(NAME)));
    waiting().insert(ticket.clone(), blocks);
    let source = format!("FROM system.main.{}({})", NAME, literal(&ticket));
    let copied = output.copy(&other.db, &format!("({source})"), "FORMAT blob");
    let unclaimed = waiting().remove(&ticket);
    drop(unclaimed);
    let prefix = format!("{}: ", NAME);
    copied.map(drop).map_err(|error| crate::host::Error::new(error.message().replacen(&prefix, "", 1)))
}

/// Where a failure would leave part of a file, the blocks are first made once for their errors.
pub fn write_checked(call: &Call, output: &Output, blocks: impl Fn() -> Result<Blocks>) -> Result<()> {
    if output.is_in_place() {
        blocks()?.try_for_each(|block| block.map(drop))?;
    }
    write(call, output, blocks()?)
}
