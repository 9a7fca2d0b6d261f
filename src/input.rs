//! An argument that is a query or a table's name, to be read on lakeledger's own connection.

use crate::host::{Call, Connection, Result};
use crate::sql::lex::{Token, tokens};
use crate::sql::references::{self, Role};
use crate::sql::{Fragment, dotted, literal, parse_name, same_name};

const QUERY_STARTS: [&str; 10] =
    ["SELECT", "FROM", "WITH", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "DESCRIBE", "SUMMARIZE", "SHOW"];

pub fn starts_query(token: &Token) -> bool {
    QUERY_STARTS.iter().any(|start| token.is(start))
}

pub fn as_query(data: &str) -> Option<Result<Fragment>> {
    let word = data.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let starts = match tokens(data).as_deref() {
        Ok([first, second, ..]) => (first.is("(") || starts_query(first)) && !second.is("."),
        Ok(_) => false,
        Err(_) => QUERY_STARTS.iter().any(|start| same_name(start, word)),
    };
    starts.then(|| Fragment::new(data))
}

/// Unlike `FROM`, this lookup never falls back to a file or a DataFrame.
pub fn in_catalog(db: &Connection, parts: &[impl AsRef<str>]) -> bool {
    let name = dotted(parts);
    (1..=3).contains(&parts.len()) && db.prepare(&format!("FROM pragma_table_info({})", literal(&name))).is_ok()
}

/// The files that a path or a glob names, in order.
pub fn matching_files(db: &Connection, pattern: &str) -> Result<Vec<String>> {
    let rows = db.query(&format!("SELECT file FROM system.main.glob({}) ORDER BY file ASC", literal(pattern)))?;
    rows.iter().map(|row| row.get(0)).collect()
}

/// The tables that a query names and that may be the session's own: unqualified, or in `temp`.
pub fn session_names(db: &Connection, query: &Fragment) -> Result<Vec<String>> {
    let parsed = references::parse(db, query)?;
    let all = tokens(&parsed.sql)?;
    let mut names = Vec::new();
    for (at, first) in
        all.iter().enumerate().filter(|(_, token)| parsed.references.get(&token.start) == Some(&Role::Table))
    {
        let dots = all[at + 1..].iter().step_by(2).take_while(|token| token.is(".")).count();
        if dots == 0 || first.name().is_some_and(|name| same_name(&name, "temp")) {
            names.extend(all.get(at + 2 * dots).and_then(Token::name));
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}

/// Fails if a query or a name means something that only the caller's connection can see.
pub fn refuse_invisible(call: &Call, data: &str) -> Result<()> {
    match (as_query(data), &parse_name(data).unwrap_or_default()[..]) {
        (Some(Ok(query)), _) => refuse_unseen(call, &query),
        (None, [name]) => refuse_temp(call, name),
        (None, [schema, .., name]) if same_name(schema, "temp") => refuse_temp(call, name),
        _ => Ok(()),
    }
}

/// Our connection would read a variable as NULL, and a lake's table in place of the temp table that hides it.
fn refuse_unseen(call: &Call, query: &Fragment) -> Result<()> {
    let all = query.tokens();
    if all.windows(2).any(|pair| pair[0].is("getvariable") && pair[1].is("(")) {
        bail!(
            "the query runs on lakeledger's own connection, which cannot see your variables. Put the value in its \
             text: 'FROM t WHERE n = ' || getvariable('n')"
        );
    }
    let words = || all.iter().filter_map(|token| token.name());
    if words().any(|word| call.caller.has_temp_object(&word)) {
        session_names(&call.db, query)
            .unwrap_or_else(|_| words().collect())
            .iter()
            .try_for_each(|name| refuse_temp(call, name))?;
    }
    Ok(())
}

fn refuse_temp(call: &Call, name: &str) -> Result<()> {
    if call.caller.has_temp_object(name) {
        bail!(
            "{name} is a temporary table or view, or a registered DataFrame, which lakeledger's own connection cannot \
             see. Copy it with ATTACH ':memory:' AS scratch; CREATE TABLE scratch.{name} AS FROM {name}, and name \
             scratch.{name}. A DataFrame needs no register(): name its variable"
        );
    }
    Ok(())
}
