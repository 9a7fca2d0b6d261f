//! Bounds how deep our functions call one another, through a view or a macro that leads back to itself.

use std::cell::Cell;

use super::Result;

/// A write from a view over a filtered history is four deep.
const MAX_DEPTH: usize = 8;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// One level of nesting, until it is dropped. A nested bind runs on the thread that prepares, so each thread counts.
pub struct Level(());

impl Level {
    pub fn enter() -> Result<Self> {
        if DEPTH.get() >= MAX_DEPTH {
            bail!(
                "lakeledger calls are nested more than {MAX_DEPTH} deep. Does a view or a macro lead back to itself?"
            );
        }
        DEPTH.set(DEPTH.get() + 1);
        Ok(Self(()))
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}
