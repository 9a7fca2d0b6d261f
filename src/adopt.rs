//! Lets a user's SQL share a statement with ours, each meaning what its author meant.
//!
//! A statement has one search path. On the caller's, a macro named like a built-in function would change our SQL. So we
//! take it on only if it has no such macro. Otherwise the built-ins go first, and the user's calls are spelled out.

use std::collections::HashSet;

use crate::host::{BUILT_INS_ONLY, Call, Result};
use crate::input::starts_query;
use crate::lake::search_path;
use crate::sql::lex::{Token, dotted_name, tokens};
use crate::sql::references::{self, Role};
use crate::sql::{Fragment, dotted, literal, same_name};

const MACROS: &str = "
    SELECT * FROM (
        SELECT function_name, database_name, schema_name, macro_definition, function_type = 'table_macro',
               bool_or(database_name = 'system') OVER (PARTITION BY lower(function_name)), internal
        FROM duckdb_functions()
    ) WHERE NOT internal AND database_name NOT IN ('system', 'temp')";

/// These would read our search path.
const OF_THE_PATH: [&str; 5] =
    ["current_catalog", "current_database", "current_schema", "current_schemas", "in_search_path"];

struct Macro {
    name: String,
    /// Its database and its schema.
    place: Vec<String>,
    body: String,
    of_tables: bool,
    hides_a_built_in: bool,
}

/// `query` as it must be written on our connection from now on.
pub fn query(call: &Call, query: &Fragment) -> Result<Fragment> {
    match take_on_path(call)? {
        Some(macros) => Fragment::new(&spell_out(call, query, &macros)?),
        None => Ok(query.clone()),
    }
}

/// The same for a predicate. One that names only columns needs no search path.
pub fn predicate(call: &Call, predicate: &Fragment) -> Result<Fragment> {
    let words = predicate.tokens();
    let is_call = |name: &Token| name.name().is_some() && !["IN", "NOT", "AND", "OR"].iter().any(|word| name.is(word));
    let looks_up =
        |pair: &[Token]| (pair[1].is("(") && is_call(&pair[0])) || (pair[0].is("(") && starts_query(&pair[1]));
    if !words.windows(2).any(looks_up) && !words.iter().any(reads_the_path) {
        return call.read_as_caller().map(|()| predicate.clone());
    }
    let Some(macros) = take_on_path(call)? else { return Ok(predicate.clone()) };
    let selected = spell_out(call, &Fragment::new(&format!("SELECT {predicate}"))?, &macros)?;
    Fragment::new(&selected["SELECT ".len()..])
}

/// Before a table or a view is read by the name that the user gave it.
pub fn names(call: &Call) -> Result<()> {
    take_on_path(call).map(drop)
}

/// Returns the user's macros, in the order of the path, if any of them had to be put behind the built-ins.
fn take_on_path(call: &Call) -> Result<Option<Vec<Macro>>> {
    call.read_as_caller()?;
    call.db.set_search_path(BUILT_INS_ONLY)?;
    let path = search_path(call)?;
    let rank = |place: &[String]| path.iter().position(|entry| same_name(&dotted(entry), &dotted(place)));
    let mut macros = Vec::new();
    for row in call.db.query(MACROS)? {
        let place = vec![row.get(1)?, row.get(2)?];
        let (body, hides_a_built_in) = (row.get::<Option<String>>(3)?.unwrap_or_default(), row.get(5)?);
        let hides_a_built_in = hides_a_built_in && rank(&place).is_some();
        macros.push(Macro { name: row.get(0)?, place, body, of_tables: row.get(4)?, hides_a_built_in });
    }
    if !macros.iter().any(|found| found.hides_a_built_in) {
        return call.take_on_callers_path().map(|()| None);
    }
    macros.sort_by_key(|found| rank(&found.place));
    // With another database first, `schema.table` is found only in a schema that is on the path.
    let current = &path[0][0];
    let mut entries: Vec<String> = path.iter().map(|entry| dotted(entry)).collect();
    let schemas = format!("SELECT schema_name FROM duckdb_schemas() WHERE database_name = {}", literal(current));
    for row in call.db.query(&schemas)? {
        entries.push(dotted(&[current, &row.get(0)?]));
    }
    call.db.set_search_path(&format!("{BUILT_INS_ONLY},{}", entries.join(",")))?;
    Ok(Some(macros))
}

fn reads_the_path(word: &Token) -> bool {
    OF_THE_PATH.iter().any(|name| word.is(name))
}

fn spell_out(call: &Call, query: &Fragment, macros: &[Macro]) -> Result<String> {
    refuse_what_cannot_be_spelled(query, macros)?;
    let hiding = || macros.iter().filter(|found| found.hides_a_built_in);
    if !query.tokens().iter().any(|word| hiding().any(|found| names_it(word, found))) {
        return Ok(query.text().to_owned());
    }
    let parsed = references::parse(&call.db, query)?;
    let (words, mut sql, mut copied) = (tokens(&parsed.sql)?, String::new(), 0);
    for (index, word) in words.iter().enumerate() {
        let Some(&role @ (Role::Function | Role::TableFunction)) = parsed.references.get(&word.start) else { continue };
        let (written, length) = dotted_name(&words[index..]);
        let last = &words[index + length.max(1) - 1];
        let meant = |found: &&Macro| names_it(last, found) && found.of_tables == (role == Role::TableFunction);
        match (hiding().find(meant), written.len()) {
            (None, _) | (_, 3) => {}
            (Some(found), 1) => {
                sql += &parsed.sql[copied..word.start];
                sql += &format!("{}.", dotted(&found.place));
                copied = word.start;
            }
            (Some(found), _) => return refuse(found, "is not called by its plain name"),
        }
    }
    Ok(sql + &parsed.sql[copied..])
}

fn names_it(word: &Token, found: &Macro) -> bool {
    same_name(&word.name().unwrap_or_else(|| word.text.to_owned()), &found.name)
}

/// A macro's body is read by the statement's search path, and we cannot rewrite it.
fn refuse_what_cannot_be_spelled(query: &Fragment, macros: &[Macro]) -> Result<()> {
    let (mut texts, mut seen) = (vec![(query.text(), None)], HashSet::new());
    while let Some((text, within)) = texts.pop() {
        let words = tokens(text)?;
        if let Some((word, found)) =
            words.iter().find(|word| reads_the_path(word)).zip(macros.iter().find(|found| found.hides_a_built_in))
        {
            return refuse(found, &format!("{} is used beside it", word.text));
        }
        for call in (1..words.len()).filter(|&at| words[at].is("(")) {
            let in_full = call >= 5 && words[call - 2].is(".") && words[call - 4].is(".");
            for (index, found) in macros.iter().enumerate().filter(|(_, found)| names_it(&words[call - 1], found)) {
                if let Some(within) = within.filter(|_| found.hides_a_built_in && !in_full) {
                    return refuse(found, &format!("is called inside the macro {within}"));
                }
                texts.extend(seen.insert(index).then_some((&*found.body, Some(&found.name))));
            }
        }
    }
    Ok(())
}

fn refuse<T>(found: &Macro, trouble: &str) -> Result<T> {
    bail!(
        "the macro {} has the name of a built-in function and {trouble}, so lakeledger cannot keep the two apart. \
         Rename the macro, or first copy the rows to a table",
        found.name
    )
}
