//! Passes the caller's interrupt on to our connection.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Call, Result};

const POLL: Duration = Duration::from_millis(10);

/// Watches until it is dropped.
pub struct Watcher {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub fn start(call: &Call) -> Result<Self> {
        let (stop, stopped) = channel();
        let (caller, db) = (call.caller.clone(), call.db.clone());
        db.set_cancelled(false);
        db.set_shielded(false);
        let thread = std::thread::Builder::new().name("lakeledger".into()).spawn(move || {
            while stopped.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if caller.interrupted() {
                    db.set_cancelled(true);
                    db.interrupt();
                }
            }
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // The thread reads the caller's context, so it must be gone before the statement is.
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
