//! Chooses the one task of a scan that does the work.
//!
//! A thread helps only with the query that it is running. If a worker runs our scan, the caller's thread waits on the
//! outer query, spinning, and ours loses a core. So a scan offers two tasks, and the caller's thread gets first claim.
//! The other task ends at once with no rows, which frees its thread for our query and keeps the rows in order.
//! `docs/performance.md` measures the other ways.

use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::connection::Queued;
use super::{Caller, Connection};

pub const TASKS: u64 = 2;

/// A plan that keeps order has only one task, so a worker waits no longer than this for the caller's thread.
const COURTESY: Duration = Duration::from_millis(2);

/// Three tasks, since a worker takes from the query that has the most.
const ERRAND: &str = "SELECT (SELECT system.main.count(system.main.sleep_ms(1))), (SELECT system.main.max(system.main.sleep_ms(1))), \
                      (SELECT system.main.min(system.main.sleep_ms(1)))";

const HEAD_START: Duration = Duration::from_micros(500);

pub struct Turn {
    caller: ThreadId,
    taken: Mutex<bool>,
    changed: Condvar,
    _errand: Option<(Queued, Connection)>,
}

impl Turn {
    /// Made just before the tasks are queued, so this is where the race for a lone task is tilted. Workers are given an
    /// errand, and a pause in which to start it, so that the caller's thread is alone at the queue.
    pub fn new(thread: ThreadId, caller: &Caller) -> Self {
        let _errand = caller.connect().and_then(|db| Ok((db.prepare(ERRAND)?.queue(), db))).ok();
        thread::sleep(HEAD_START);
        Self { caller: thread, taken: Mutex::new(false), changed: Condvar::new(), _errand }
    }

    /// True for exactly one claim.
    pub fn claim(&self) -> bool {
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        if thread::current().id() != self.caller {
            let waited = self.changed.wait_timeout_while(taken, COURTESY, |taken| !*taken);
            taken = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        self.changed.notify_all();
        !std::mem::replace(&mut *taken, true)
    }
}
