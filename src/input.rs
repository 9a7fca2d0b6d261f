//! An argument that is a query or a table's name, to be read on lakeledger's own connection.

use std::collections::HashSet;

use crate::host::{Call, Connection, Error, ErrorKind, Result};
use crate::sql::lex::{Token, dotted_name, tokens};
use crate::sql::references::{self, Role};
use crate::sql::{Fragment, dotted, literal, may_be_temp, parse_name, same_name};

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
pub fn in_catalog(call: &Call, parts: &[impl AsRef<str>]) -> bool {
    let described = format!("FROM system.main.pragma_table_info({})", literal(&dotted(parts)));
    !parts.is_empty() && call.with_callers_names(|| Ok(call.binds(&described))).unwrap_or(false)
}

/// The tables that a query names in a way that a temp object would answer to.
pub fn session_names(db: &Connection, query: &Fragment) -> Result<Vec<String>> {
    let parsed = references::parse(db, query)?;
    let all = tokens(&parsed.sql)?;
    let tables = (0..all.len()).filter(|&at| parsed.references.get(&all[at].start) == Some(&Role::Table));
    let mut names: Vec<String> =
        tables.filter_map(|at| may_be_temp(&dotted_name(&all[at..]).0).map(str::to_owned)).collect();
    names.sort();
    names.dedup();
    Ok(names)
}

/// Fails if a query or a name means something that only the caller's connection can see.
pub fn refuse_invisible(call: &Call, data: &str) -> Result<()> {
    match as_query(data) {
        Some(query) => query.map_or(Ok(()), |query| refuse_unseen(call, &query)),
        None => may_be_temp(&parse_name(data).unwrap_or_default()).map_or(Ok(()), |name| refuse_temp(call, name)),
    }
}

/// Our connection would read a variable as NULL, and a lake's table in place of the temp table that hides it.
pub fn refuse_unseen(call: &Call, query: &Fragment) -> Result<()> {
    let all = query.tokens();
    refuse_variables(&all)?;
    let words = || all.iter().filter_map(|token| token.name());
    if words().any(|word| call.caller.has_temp_object(&word)) {
        session_names(&call.db, query)
            .unwrap_or_else(|_| words().collect())
            .iter()
            .try_for_each(|name| refuse_temp(call, name))?;
    }
    Ok(())
}

pub fn refuse_variables(words: &[Token]) -> Result<()> {
    let reads = |pair: &[Token]| pair[1].is("(") && pair[0].name().is_some_and(|name| same_name(&name, "getvariable"));
    if words.windows(2).any(reads) {
        bail!(
            "the SQL runs on lakeledger's own connection, which cannot see your variables. Put the value in its \
             text: 'n = ' || getvariable('n')"
        );
    }
    Ok(())
}

/// Fails if a statement names a table that one of the caller's temp objects hides.
///
/// DuckDB gives no tree for a statement that writes, so every name in it is tried that could be a table's.
pub fn refuse_hidden_tables(call: &Call, words: &[Token]) -> Result<()> {
    let (mut at, mut tried) = (0, HashSet::new());
    while at < words.len() {
        let (mut parts, length) = dotted_name(&words[at..]);
        if at == 3 && words[0].is("COMMENT") && words[2].is("COLUMN") {
            parts.pop();
        }
        let is_created =
            words[0].is("CREATE") && words[..at].last().is_some_and(|word| word.is("TABLE") || word.is("VIEW"));
        if let Some(name) = may_be_temp(&parts)
            && !is_created
            && words[at].text.starts_with(|first: char| !first.is_ascii_digit())
            && tried.insert(name.to_owned())
            && call.caller.has_temp_object(name)
            && !call.has_own_temp_object(name)
            && in_catalog(call, &parts)
        {
            bail!(
                "{name} is your temporary table or view, which lakeledger's own connection cannot see, and it would \
                 use the table that yours hides. Drop yours, or put the database's name before the one that you mean"
            );
        }
        at += length.max(1);
    }
    Ok(())
}

/// In place of DuckDB's error for a missing table, the reason, if the table is the caller's temp object.
pub fn explain_missing(call: &Call, error: Error) -> Error {
    let named = error.message().split_once("Table with name ").and_then(|(_, rest)| rest.split_once(" does not exist"));
    named
        .filter(|_| error.kind == ErrorKind::NoSuchEntry)
        .and_then(|(name, _)| refuse_temp(call, name).err())
        .unwrap_or(error)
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
