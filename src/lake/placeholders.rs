//! DuckLake builds a commit as SQL text and then expands its `{PLACEHOLDERS}` in all of it, users' text included:
//! names, comments, messages, defaults, views, macros, inlined cells and column statistics.

use crate::host::Result;

const NAMES: &[&str] = &[
    "AUTHOR",
    "COMMIT_EXTRA_INFO",
    "COMMIT_MESSAGE",
    "DATA_PATH",
    "METADATA_CATALOG",
    "METADATA_CATALOG_NAME_IDENTIFIER",
    "METADATA_CATALOG_NAME_LITERAL",
    "METADATA_PATH",
    "METADATA_SCHEMA_ESCAPED",
    "METADATA_SCHEMA_NAME_LITERAL",
    "NEXT_CATALOG_ID",
    "NEXT_FILE_ID",
    "SCHEMA_VERSION",
    "SNAPSHOT_ID",
];

/// Refuses text that a commit would not store as it is. `what` names the text, as in "the comment".
pub fn check(what: &str, text: &str) -> Result<()> {
    let opens = |rest: &str, name: &str| rest.strip_prefix(name).is_some_and(|after| after.starts_with('}'));
    if let Some(name) = text.split('{').skip(1).find_map(|rest| NAMES.iter().find(|name| opens(rest, name))) {
        bail!(
            "{what} holds {{{name}}}, which DuckLake would replace with a value of its own as it commits. Write it in \
             lower case or without the braces"
        );
    }
    Ok(())
}

/// A regular expression that matches any placeholder, for checking data in SQL.
pub fn pattern() -> String {
    format!(r"\{{(?:{})\}}", NAMES.join("|"))
}
