//! The three things that the C API has no function for. Each leans on DuckDB's private layout, behind the version
//! check in `entry.rs`. Add no fourth.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use libduckdb_sys as ffi;

use super::Result;
use super::context::Context;
use super::handle::Owned;

/// How far into `ClientContext` a flag is looked for. Both are within 600 bytes on every supported version.
const SEARCH_LIMIT: usize = 1024;
const WORD: usize = size_of::<usize>();

/// A database handle that owns nothing, and where a connection keeps its flags.
#[derive(Clone, Copy)]
pub struct Database {
    instance: usize,
    /// An address is used again once its instance is gone, and this never is.
    pub serial: u64,
    autocommit_at: usize,
    interrupted_at: usize,
}

impl Database {
    /// # Safety
    /// `handle` is live, and the version check has passed.
    pub unsafe fn unmeasured(handle: ffi::duckdb_database) -> Self {
        // 1. An owning handle would keep the lake locked after the user's `close()`, so only the address is kept.
        // SAFETY: the handle is a `shared_ptr<DuckDB>`, and `DuckDB` is a `shared_ptr<DatabaseInstance>`.
        let instance = unsafe { **handle.cast::<*const usize>() };
        static LOADS: AtomicU64 = AtomicU64::new(0);
        Self { instance, serial: LOADS.fetch_add(1, Ordering::Relaxed), autocommit_at: 0, interrupted_at: 0 }
    }

    /// Finds the flags by experiment. `execute` and `interrupt` act on the connection of `context`.
    pub fn measured(self, context: &Context, execute: &Execute, interrupt: impl Fn()) -> Result<Self> {
        let autocommit_at = find_autocommit(context, execute)?;
        Ok(Self {
            autocommit_at,
            interrupted_at: find_interrupted(context, execute, interrupt, autocommit_at)?,
            ..self
        })
    }

    /// # Safety
    /// Something keeps the instance alive, as an open connection does.
    pub unsafe fn connect(&self) -> Result<Owned<ffi::_duckdb_connection>> {
        let (duckdb, mut raw) = ([self.instance, 0], null_mut());
        let handle = [duckdb.as_ptr() as usize, 0];
        // SAFETY: two `shared_ptr`s with no control block. `duckdb_connect` only follows them to the live instance,
        // from which the connection takes a real reference. On success the handle is ours.
        unsafe {
            if ffi::duckdb_connect(handle.as_ptr().cast_mut().cast(), &mut raw) != ffi::DuckDBSuccess {
                bail!("could not open a connection to the database");
            }
            Ok(Owned::new(raw, ffi::duckdb_disconnect))
        }
    }

    pub fn in_transaction(&self, context: &Context) -> bool {
        byte(context, self.autocommit_at) == 0
    }

    pub fn interrupted(&self, context: &Context) -> bool {
        byte(context, self.interrupted_at) != 0
    }
}

type Execute<'a> = dyn Fn(&str) -> Result<i64> + 'a;

/// 2. `TransactionContext` starts with a reference to its `ClientContext`, and the autocommit flag follows.
fn find_autocommit(context: &Context, execute: &Execute) -> Result<usize> {
    let base = address(context);
    // The first two words are `enable_shared_from_this`, which points at the context too.
    // SAFETY: aligned reads inside `ClientContext`, ending at the reference that every supported version has.
    let found = (2 * WORD..SEARCH_LIMIT).step_by(WORD).filter(|at| unsafe { *((base + at) as *const usize) } == base);
    // Unused bytes may still hold that address from an earlier context, so the first match need not be the one.
    for at in found.map(|at| at + WORD) {
        let before = byte(context, at);
        execute("BEGIN")?;
        let during = byte(context, at);
        execute("ROLLBACK")?;
        if [before, during, byte(context, at)] == [1, 0, 1] {
            return Ok(at);
        }
    }
    bail!("cannot tell whether a caller is in a transaction on this build of DuckDB. Use an official build")
}

/// 3. The one byte that `duckdb_interrupt` sets and the next statement clears.
fn find_interrupted(context: &Context, execute: &Execute, interrupt: impl Fn(), limit: usize) -> Result<usize> {
    let clear: Vec<usize> = (0..limit).filter(|&at| byte(context, at) == 0).collect();
    interrupt();
    let set: Vec<usize> = clear.into_iter().filter(|&at| byte(context, at) == 1).collect();
    execute("SELECT 1")?;
    match set[..] {
        [at] if byte(context, at) == 0 => Ok(at),
        _ => bail!("cannot tell whether a caller was interrupted on this build of DuckDB. Use an official build"),
    }
}

fn address(context: &Context) -> usize {
    // SAFETY: the handle wraps one reference to `ClientContext`.
    unsafe { *context.raw().cast::<usize>() }
}

fn byte(context: &Context, at: usize) -> u8 {
    // SAFETY: `at` lies inside the live `ClientContext`. The read is atomic since another thread may interrupt.
    unsafe { AtomicU8::from_ptr((address(context) + at) as *mut u8) }.load(Ordering::Relaxed)
}
