//! Turns DuckDB's text for a failure into an [`Error`] of the right kind. This is the only place that reads such text.
//!
//! The C API gives a statement that fails to prepare no type, and no type tells a conflict from a full disk. So the
//! class that DuckDB puts first decides, and after it only words that stand outside quotes.

use super::{Error, ErrorKind};

/// Marks DuckDB's error for a use of the hidden `getvariable`.
pub(super) const NO_VARIABLES: &str = "lakeledger_no_variables";

const FAILED_STREAM: &str =
    "Invalid Input Error: Attempting to execute an unsuccessful or closed pending query result\nError: ";

/// These classes show a user's values or SQL with no quotes to rely on.
const OF_DATA: [&str; 6] = ["Invalid Input", "Conversion", "Out of Range", "Binder", "Parser", "Not implemented"];

/// How the messages of those classes begin.
const OPENINGS: [(&str, ErrorKind); 6] = [
    ("Cannot prepare multiple statements", ErrorKind::SeveralStatements),
    ("CSV Error on Line", ErrorKind::Csv),
    ("The CSV Parser state machine", ErrorKind::Csv),
    ("Invalid unicode", ErrorKind::Csv),
    ("File is not utf-16", ErrorKind::Csv),
    ("File is not latin-1", ErrorKind::Csv),
];

/// The words of DuckDB, DuckLake, SQLite, PostgreSQL, Unix, Windows and HTTP, in lower case.
const SIGNS: [(ErrorKind, &[&str]); 6] = [
    (ErrorKind::Invalidated, &["database has been invalidated"]),
    (ErrorKind::Busy, &["database is locked"]),
    (
        ErrorKind::Disconnected,
        &["the connection", "terminating connection", "connection to server", "from server", "ssl "],
    ),
    (
        ErrorKind::Conflict,
        &[
            "transaction conflict",
            "write-write conflict",
            "conflict on ",
            "duplicate key",
            "unique constraint",
            "could not serialize access",
            "deadlock detected",
        ],
    ),
    (ErrorKind::EntryExists, &["already exists"]),
    (ErrorKind::NoSuchFile, &["no files found", "no such file", "cannot find the", "http 404", "404 (not found)"]),
];

pub(super) fn from_duckdb(message: &str) -> Error {
    let message = message.strip_prefix(FAILED_STREAM).unwrap_or(message);
    // DuckDB quotes the failing line of SQL, which is ours and means nothing to the user.
    let message = message.split("\n\nLINE ").next().unwrap_or(message).trim_end();
    let (class, text) = message.split_once(" Error: ").unwrap_or(("Invalid Input", message));
    if class == "Binder" && text.contains(NO_VARIABLES) {
        return Error::new(
            "a view, a macro or a default reads a variable, which lakeledger's own connection cannot see. Put the value \
             in the SQL, or first copy the rows to a table",
        );
    }
    let kind = match class {
        "INTERRUPT" => Some(ErrorKind::Interrupted),
        _ if OF_DATA.contains(&class) => {
            OPENINGS.iter().find(|(start, _)| text.starts_with(start)).map(|found| found.1)
        }
        _ => {
            let words = unquoted(text);
            let signed = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| words.contains(sign)));
            match class {
                "Catalog" if words.contains("does not exist") => Some(ErrorKind::NoSuchEntry),
                "Catalog" => signed.map(|found| found.0).filter(|&kind| kind == ErrorKind::EntryExists),
                _ => signed.map(|found| found.0),
            }
        }
    };
    Error::of_kind(kind.unwrap_or(ErrorKind::Other), if class == "Invalid Input" { text } else { message })
}

/// A file system's message comes with no class.
pub(super) fn from_file_system(message: &str) -> Error {
    Error::of_kind(from_duckdb(&format!("IO Error: {message}")).kind, message)
}

/// In lower case. A remote catalog repeats the whole statement, whose own quotes need not pair up.
fn unquoted(text: &str) -> String {
    let around = text.split_once("query \"").and_then(|(before, rest)| Some([before, rest.rsplit_once("\": ")?.1]));
    let parts = around.unwrap_or([text, ""]).map(|part| part.split('"').step_by(2).collect::<String>());
    parts.concat().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_words_decide_nothing() {
        let kinds = [
            ("Invalid Error: Failed to execute query \"BEGIN\": database is locked", ErrorKind::Busy),
            ("Invalid Input Error: column \"v\" holds 'database is locked'", ErrorKind::Other),
            ("Conversion Error: Could not convert string 'duplicate key' to INT32", ErrorKind::Other),
            ("IO Error: Cannot open file \"deadlock detected\": No such file or directory", ErrorKind::NoSuchFile),
            ("Invalid Error: Failed to execute query \"INSERT '\": duplicate key'\": disk full", ErrorKind::Other),
            ("Catalog Error: Table with name database is locked does not exist!", ErrorKind::NoSuchEntry),
        ];
        for (message, kind) in kinds {
            assert_eq!(from_duckdb(message).kind, kind, "{message}");
        }
    }
}
