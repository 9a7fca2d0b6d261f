//! The one error type. Its text is for the user: the cause, then the way out.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

/// Marks DuckDB's error for a use of the hidden `getvariable`.
pub(super) const NO_VARIABLES: &str = "lakeledger_no_variables";

#[derive(Debug, Clone)]
pub struct Error(String);

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::host::Error::new(format!($($message)*))) };
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// DuckDB quotes the failing line of SQL, which is ours and means nothing to the user.
    pub(super) fn from_duckdb(message: &str) -> Self {
        if message.contains(NO_VARIABLES) {
            return Self::new(
                "a view, a macro or a default reads a variable, which lakeledger's own connection cannot see. Put the \
                 value in the SQL, or first copy the rows to a table",
            );
        }
        let message = message.split("\n\nLINE ").next().unwrap_or(message).trim_end();
        // A stream that failed between two fetches.
        let message = message.split_once("closed pending query result\nError: ").map_or(message, |(_, cause)| cause);
        Self::new(message.strip_prefix("Invalid Input Error: ").unwrap_or(message))
    }

    pub fn message(&self) -> &str {
        &self.0
    }

    /// Says what was being done, ahead of the cause.
    pub fn during(self, what: impl fmt::Display) -> Self {
        Self(format!("{what}: {}", self.0))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self(error.to_string())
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
