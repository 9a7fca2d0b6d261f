//! Writes a stream of bytes to a file, whole or not at all.
//!
//! Only `COPY` writes by all of DuckDB's rules, so the bytes go to one through a table function, which takes them
//! from here by a one-time ticket.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::output::Output;
use crate::sql::literal;

pub const FUNCTION: Function = Function {
    name: "__lakeledger_pipe",
    positional: &[Parameter::text("ticket")],
    named: &[],
    description: "Carries a file's bytes from export_labelled to COPY.",
    example: "",
    plan,
};

/// A chunk is 2,048 pieces, so this makes it 4 MiB.
const PIECE_BYTES: usize = 2048;

pub type Blocks = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

fn waiting() -> MutexGuard<'static, BTreeMap<String, Blocks>> {
    static WAITING: Mutex<BTreeMap<String, Blocks>> = Mutex::new(BTreeMap::new());
    WAITING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn plan(call: &Call) -> Result<Plan> {
    let ticket: String = call.args.required("ticket")?;
    Ok(Plan::new(columns(&["bytes BLOB"]), move |_| {
        let Some(blocks) = waiting().remove(&ticket) else { bail!("this function is internal. Use export_labelled") };
        let pieces = |block: Result<Vec<u8>>| match block {
            Ok(block) => block.chunks(PIECE_BYTES).map(|piece| Ok(vec![Value::Blob(piece.to_vec())])).collect(),
            Err(error) => vec![Err(error)],
        };
        Ok(Rows::Values(Box::new(blocks.flat_map(pieces))))
    }))
}

/// `COPY` runs on a second connection, so `blocks` may stream from the call's own.
pub fn write(call: &Call, output: &Output, blocks: Blocks) -> Result<()> {
    let (other, ticket) = (call.reconnect()?, format!("{:x}", RandomState::new().hash_one(FUNCTION.name)));
    waiting().insert(ticket.clone(), blocks);
    let source = format!("FROM system.main.{}({})", FUNCTION.name, literal(&ticket));
    let copied = output.copy(&other.db, &format!("({source})"), "FORMAT blob");
    let unclaimed = waiting().remove(&ticket);
    drop(unclaimed);
    let prefix = format!("{}: ", FUNCTION.name);
    copied.map(drop).map_err(|error| crate::host::Error::new(error.message().replacen(&prefix, "", 1)))
}
