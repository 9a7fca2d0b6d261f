//! Quoting.

use std::fmt::{Display, Write};

pub fn ident(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Dotted, quoted parts.
pub fn qualified(parts: &[&str]) -> String {
    dotted(parts)
}

/// As [`qualified`], for a name that has been parsed.
pub fn dotted(parts: &[impl AsRef<str>]) -> String {
    join(parts.iter().map(|part| ident(part.as_ref())), ".")
}

pub fn literal(text: &str) -> String {
    let quoted = format!("'{}'", text.replace('\'', "''"));
    // A statement is a C string, which would end at a NUL.
    if text.contains('\0') { format!("({})", quoted.replace('\0', "' || chr(0) || '")) } else { quoted }
}

/// A VARCHAR literal, or a VARCHAR NULL.
pub fn nullable(text: Option<&str>) -> String {
    text.map_or_else(|| "NULL::VARCHAR".to_owned(), literal)
}

/// Joins pieces that are SQL already.
pub fn join(pieces: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let mut joined = String::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        let _ = write!(joined, "{}{piece}", if index == 0 { "" } else { separator });
    }
    joined
}
