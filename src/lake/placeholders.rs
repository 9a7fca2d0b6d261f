//! DuckLake builds a commit as SQL text and then expands its `{PLACEHOLDERS}` in all of it, users' text included:
//! names, comments, messages, defaults, views, macros, inlined cells and column statistics.

use crate::host::{Call, Result};
use crate::sql::types::describe_as_text;
use crate::sql::{BARRIER, dotted, fill, join, literal};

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

/// Rows that are not yet committed have no snapshot id, and the filter skips all other files unread. Columns are
/// aliased by position, since one may be called `snapshot_id`.
const IN_NEW_ROWS: &str = "
    SELECT * FROM (SELECT {found} FROM {table} scan({aliases}) WHERE snapshot_id IS NULL {barrier})
    WHERE system.main.concat(*COLUMNS(*)) <> '' LIMIT 1";

/// Refuses a placeholder in the rows that the open transaction has written to the table of this name.
///
/// It runs on the search path by which the name was written.
pub fn check_new_rows(call: &Call, name: &[String]) -> Result<()> {
    let table = dotted(name);
    let columns = describe_as_text(&call.db, &table)?;
    let holds_text = |sql_type: &str| ["VARCHAR", "JSON", "BLOB", "VARIANT"].iter().any(|text| sql_type.contains(text));
    let texts: Vec<usize> = (0..columns.len()).filter(|&at| holds_text(&columns[at].1)).collect();
    if texts.is_empty() {
        return Ok(());
    }
    let pattern = literal(&pattern());
    let found =
        join(texts.iter().map(|at| format!("system.main.regexp_extract(c{at}::VARCHAR, {pattern}) AS f{at}")), ", ");
    let aliases = join((0..columns.len()).map(|at| format!("c{at}")), ", ");
    let sql = fill(IN_NEW_ROWS, &[("found", &found), ("table", &table), ("aliases", &aliases), ("barrier", BARRIER)]);
    for row in call.db.query(&sql)? {
        for (index, &at) in texts.iter().enumerate() {
            let what = format!("a value of \"{}\" in {}", columns[at].0, name.join("."));
            check(&what, &row.get::<Option<String>>(index)?.unwrap_or_default())?;
        }
    }
    Ok(())
}

/// Text that holds no placeholder, from any: `{AUTHOR}` becomes `{~AUTHOR}`, which itself becomes `{~~AUTHOR}`.
pub fn escaped(text: &str) -> String {
    rewritten(text, "", r"{~\1")
}

/// The reverse of [`escaped`].
pub fn unescaped(text: &str) -> String {
    rewritten(text, "~", r"{\1")
}

fn rewritten(text: &str, mark: &str, replacement: &str) -> String {
    let pattern = format!(r"\{{{mark}(~*(?:{})\}})", NAMES.join("|"));
    format!(
        "CASE WHEN contains({text}, '{{{mark}') THEN regexp_replace({text}, '{pattern}', '{replacement}', 'g') ELSE {text} END"
    )
}
