//! Makes an iterator's items on a second thread, a few ahead of their use.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use super::Result;
use super::error::contain;

const AHEAD: usize = 2;

pub struct Ahead<T> {
    items: Option<Receiver<Result<T>>>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Ahead<T> {
    /// It stops at the first error. The items must not need a query, as the call's connection is in use meanwhile.
    pub fn start(mut items: impl Iterator<Item = Result<T>> + Send + 'static) -> Result<Self> {
        let (sender, receiver) = sync_channel(AHEAD);
        let thread = std::thread::Builder::new().name("lakeledger".into()).spawn(move || {
            while let Some(item) = contain(|| items.next().transpose()).transpose() {
                let failed = item.is_err();
                if sender.send(item).is_err() || failed {
                    break;
                }
            }
        })?;
        Ok(Self { items: Some(receiver), thread: Some(thread) })
    }
}

impl<T> Iterator for Ahead<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.items.as_ref()?.recv().ok()
    }
}

impl<T> Drop for Ahead<T> {
    fn drop(&mut self) {
        // The thread holds files of the database, so it must be gone before the statement is.
        self.items = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
