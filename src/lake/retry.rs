//! Runs a transaction again when another writer came first, for a bounded time.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::host::{Call, Error, ErrorKind, Result};

/// A call gives up once it has used both.
const MIN_ATTEMPTS: u32 = 3;
const MAX_TIME: Duration = Duration::from_secs(60);

const FIRST_WAIT: Duration = Duration::from_millis(20);
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub enum Attempt<T> {
    Won(T),
    /// Nothing was written, and another attempt may succeed.
    Lost(Error),
}

impl<T> Attempt<T> {
    pub fn overtaken() -> Self {
        Self::Lost(Error::new("another commit came first"))
    }
}

pub struct Retry {
    started: Instant,
    attempts: u32,
}

impl Retry {
    pub fn new() -> Self {
        Self { started: Instant::now(), attempts: 0 }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Each attempt gets a new transaction on `call.db`, which is rolled back unless the attempt commits it.
    pub fn run<T>(&mut self, call: &Call, mut attempt: impl FnMut(&Self) -> Result<Attempt<T>>) -> Result<T> {
        loop {
            call.roll_back()?;
            call.start_afresh()?;
            call.begin()?;
            let result = attempt(self);
            let closed = call.roll_back();
            let cause = match result? {
                Attempt::Won(value) => return closed.map(|()| value),
                Attempt::Lost(cause) => cause,
            };
            call.allow_interrupt();
            self.attempts += 1;
            if self.attempts >= MIN_ATTEMPTS && self.elapsed() > MAX_TIME {
                let attempts = self.attempts;
                bail!(
                    "other writers came first in all {attempts} attempts, and nothing was written. Call it again when \
                     the lake is quieter. The last cause: {cause}"
                );
            }
            self.wait();
            call.check_interrupt()?;
        }
    }

    /// A random part of a growing wait, so that writers who met once do not meet again.
    fn wait(&self) {
        let ceiling = (FIRST_WAIT * 2_u32.pow(self.attempts.min(10))).min(LONGEST_WAIT);
        std::thread::sleep(ceiling * (RandomState::new().hash_one(self.attempts) % 1000) as u32 / 1000);
    }
}

/// Whether a write to the catalog lost a race.
pub fn is_conflict(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Busy | ErrorKind::Conflict)
}

/// For a failed `COMMIT`. DuckLake reports a failure even if the server had committed before the line went dead.
pub fn with_doubt(error: Error) -> Error {
    if error.kind != ErrorKind::Disconnected {
        return error;
    }
    error.during(
        "the connection to the catalog broke during the commit, which is either whole or absent. Look at snapshots() \
         before calling again",
    )
}
