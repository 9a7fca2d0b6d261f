//! The one error type. Its text is for the user: the cause, then the way out.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

/// What code may decide by. It is set where the error arises, since a message can hold a user's data.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ErrorKind {
    Other,
    Interrupted,
    /// A fatal error has ended the database.
    Invalidated,
    /// Another writer holds a SQLite catalog.
    Busy,
    /// A write lost a race.
    Conflict,
    /// The line to a server broke.
    Disconnected,
    NoSuchEntry,
    EntryExists,
    NoSuchFile,
    SeveralStatements,
    /// DuckDB's CSV reader refused a file.
    Csv,
    /// Text is not in the expected encoding.
    Encoding,
}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::host::Error::new(format!($($message)*))) };
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self::of_kind(ErrorKind::Other, message)
    }

    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Says what was being done, ahead of the cause.
    pub fn during(self, what: impl fmt::Display) -> Self {
        Self { message: format!("{what}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(|other| Self::new(other.to_string()))
    }
}

/// Runs `body` so that a panic becomes an error instead of unwinding into DuckDB.
pub(super) fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        bail!("internal error, please report it: {}", text.unwrap_or("a panic with no message"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = contain::<()>(|| panic!("index {} is out of range", 7)).unwrap_err();
        assert_eq!(error.message(), "internal error, please report it: index 7 is out of range");
    }
}
