//! Rewrites a view's query so that it means the same to every client of the lake.
//!
//! DuckLake swaps each `lake.` in a view's text for the attach name of the day: inside longer words too, only in that
//! case of letters, and with no quotes. So the stored query leaves it nothing to swap. Each name is resolved as the
//! caller means it, and stored without the lake's name, since a view looks in its own database first.

use std::collections::HashMap;

use crate::host::{Call, Function, Result, Row};
use crate::lake::commit::commits_by_itself;
use crate::lake::{Location, placeholders, search_path};
use crate::sql::lex::{Token, TokenKind, dotted_name, tokens};
use crate::sql::references::{self, Parsed, Role};
use crate::sql::{Fragment, dotted, ident, may_be_temp, qualified, same_name};

/// What the attached databases hold, and whether the search path reaches it. Trying a name instead could meet a
/// replacement scan, whose errors abort the transaction.
const MACROS: &str = "
    SELECT DISTINCT function_name, database_name, schema_name, system.main.in_search_path(database_name, schema_name)
    FROM system.main.duckdb_functions() WHERE database_name <> 'system' AND NOT internal";
const RELATIONS: &str = "
    SELECT *, system.main.in_search_path(database_name, schema_name) FROM (
        SELECT table_name, database_name, schema_name FROM system.main.duckdb_tables()
        UNION ALL
        SELECT view_name, database_name, schema_name FROM system.main.duckdb_views())";

struct Entry {
    name: String,
    database: String,
    schema: String,
    on_path: bool,
}

impl Entry {
    fn all(call: &Call, sql: &str) -> Result<Vec<Self>> {
        let read = |row: &Row| {
            Ok(Self { name: row.get(0)?, database: row.get(1)?, schema: row.get(2)?, on_path: row.get(3)? })
        };
        call.with_callers_names(|| call.db.query(sql))?.iter().map(read).collect()
    }

    fn answers_to(&self, written: &[String]) -> bool {
        let Some((name, prefix)) = written.split_last() else { return false };
        same_name(&self.name, name)
            && match prefix {
                [] => self.on_path,
                [one] => same_name(one, &self.schema) || same_name(one, &self.database),
                [database, schema] => same_name(database, &self.database) && same_name(schema, &self.schema),
                _ => false,
            }
    }
}

struct Rewrite<'a> {
    call: &'a Call,
    view: &'a Location,
    parsed: &'a Parsed,
    functions: &'a [&'a Function],
    macros: Vec<Entry>,
    relations: Vec<Entry>,
    /// How each table's name, as written, is stored.
    tables: HashMap<Vec<String>, Option<String>>,
}

/// The text to store for `query` as the view at `view`.
pub fn portable(call: &Call, view: &Location, query: &Fragment, functions: &[&Function]) -> Result<String> {
    let parsed = references::parse(&call.db, query)?;
    placeholders::check("the query", &parsed.sql)?;
    let words = tokens(&parsed.sql)?;
    let relations = Entry::all(call, RELATIONS)?;
    let mut rewrite =
        Rewrite { call, view, parsed: &parsed, functions, macros: Vec::new(), relations, tables: HashMap::new() };
    if parsed.references.values().any(|role| matches!(role, Role::Function | Role::TableFunction)) {
        rewrite.macros = Entry::all(call, MACROS)?;
    }
    let (mut sql, mut copied) = (String::new(), 0);
    for (index, word) in words.iter().enumerate() {
        let Some(&role) = parsed.references.get(&word.start).filter(|_| word.start >= copied) else { continue };
        let (name, length) = dotted_name(&words[index..]);
        let stored = match role {
            Role::Argument => rewrite.check_argument(word).map(|()| None)?,
            _ if name.is_empty() => None,
            Role::Table => rewrite.table(name)?,
            Role::TableFunction => rewrite.check_source(&name).and_then(|()| rewrite.function(&name))?,
            Role::Function => rewrite.function(&name)?,
            Role::Column => rewrite.column(&name),
            Role::Cte => None,
        };
        if let Some(stored) = stored {
            let last = &words[index + length - 1];
            sql += &parsed.sql[copied..word.start];
            sql += &stored;
            copied = last.start + last.text.len();
        }
    }
    sql += &parsed.sql[copied..];
    disguise(&references::spell(&call.db, &sql)?, &view.lake.name)
}

impl Rewrite<'_> {
    fn is_lake(&self, name: &str) -> bool {
        same_name(name, &self.view.lake.name)
    }

    fn is_local(&self, name: &str) -> bool {
        self.parsed.local_names.iter().any(|local| same_name(local, name))
    }

    fn outside<T>(&self, name: &str, what: &str) -> Result<T> {
        let lake = &self.view.lake.name;
        bail!(
            "{name} is {what}, which other clients of \"{lake}\" cannot reach. Put what the view needs in the lake, and \
             name that"
        )
    }

    fn table(&mut self, written: Vec<String>) -> Result<Option<String>> {
        if let Some(stored) = self.tables.get(&written) {
            return Ok(stored.clone());
        }
        let stored = self.resolve_table(&written)?;
        self.tables.insert(written, stored.clone());
        Ok(stored)
    }

    fn resolve_table(&self, written: &[String]) -> Result<Option<String>> {
        let (call, shown, name) = (self.call, written.join("."), &written[written.len() - 1]);
        if may_be_temp(written).is_some_and(|name| call.caller.has_temp_object(name) || call.has_own_temp_object(name))
        {
            return self.outside(&shown, "a temporary table or view");
        }
        let elsewhere = |wanted: &dyn Fn(&str) -> bool| {
            self.relations.iter().any(|entry| wanted(&entry.database) && entry.answers_to(written))
        };
        let location = Location::in_lake(call, &self.view.lake, written);
        let in_lake = |location: &Location| {
            let full = [location.lake.name.clone(), location.schema.clone(), name.clone()];
            self.relations.iter().any(|entry| entry.answers_to(&full))
        };
        let current = search_path(call)?.swap_remove(0).swap_remove(0);
        match location {
            Ok(location) if in_lake(&location) => {
                // With another database current, SQL gives the name to that one.
                if !self.is_lake(&current) && elsewhere(&|database| same_name(database, &current)) {
                    bail!("{shown} may mean a table outside the lake. Write {}", location.sql_name());
                }
                let beside = same_name(&location.schema, &self.view.schema) && !self.is_local(name);
                Ok(Some(if beside { ident(name) } else { qualified(&[&location.schema, name]) }))
            }
            // DuckDB's own views are there for every client.
            _ if elsewhere(&|database| database == "system") => Ok(None),
            Ok(location) if !name.contains(['/', '.']) && !elsewhere(&|database| !self.is_lake(database)) => {
                location.live_existing(call).map(|_| None)
            }
            _ => self.outside(&shown, "a file or in another database"),
        }
    }

    fn check_source(&self, written: &[String]) -> Result<()> {
        let name = written[written.len() - 1].to_ascii_lowercase();
        let reads_outside = ["read_", "parquet_", "postgres_", "sqlite_", "mysql_", "st_read"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            || name.ends_with("_scan")
            || ["glob", "sniff_csv"].contains(&name.as_str());
        if self.macros.iter().any(|known| same_name(&known.name, &name)) {
            Ok(())
        } else if reads_outside {
            self.outside(&format!("the source of {name}"), "a file or in another database")
        } else if ["query", "query_table"].contains(&name.as_str()) {
            bail!("{name} hides what the view reads. Write its query or table directly")
        } else if commits_by_itself(self.functions, &name) {
            bail!("{name} would write each time that the view is read. Call it directly")
        } else {
            Ok(())
        }
    }

    fn check_argument(&self, word: &Token) -> Result<()> {
        let first = word.text.trim_matches('\'').split('.').next().unwrap_or_default();
        if word.kind == TokenKind::Text && self.is_lake(first.trim_matches('"')) {
            bail!(
                "the text {} names the lake as it is attached today. Leave the lake's name out, or use one of its own \
                 functions, such as {}.snapshots()",
                word.text,
                self.view.lake.name
            );
        }
        Ok(())
    }

    fn function(&self, written: &[String]) -> Result<Option<String>> {
        let Some((name, prefix)) = written.split_last() else { return Ok(None) };
        let in_main = [self.view.lake.name.clone(), "main".to_owned(), name.clone()];
        let meant = |known: &&Entry| known.answers_to(written) || (prefix.is_empty() && known.answers_to(&in_main));
        let found: Vec<&Entry> = self.macros.iter().filter(meant).collect();
        let ours = found.iter().filter(|known| self.is_lake(&known.database));
        // The path reaches a schema of the user's choice before `main`, and a lake's name alone means `main`.
        match ours.min_by_key(|known| (known.schema == "main") == prefix.is_empty()) {
            Some(known) => Ok(Some(qualified(&[&known.schema, name]))),
            None if !found.is_empty() => self.outside(&written.join("."), "a macro in another database"),
            None => Ok(self.without_lake(written, 2)),
        }
    }

    fn column(&self, written: &[String]) -> Option<String> {
        let is_table = |name: &String| self.parsed.table_names.iter().any(|table| same_name(table, name));
        // Otherwise the first part is a table or a struct that happens to share the lake's name.
        let through_table = written.iter().skip(1).take(2).any(is_table) && !is_table(&written[0]);
        self.without_lake(written, 3).filter(|_| through_table)
    }

    fn without_lake(&self, written: &[String], least: usize) -> Option<String> {
        let qualifies = written.len() >= least && self.is_lake(&written[0]) && !self.is_local(&written[0]);
        qualifies.then(|| dotted(&written[1..]))
    }
}

/// Changes the case of one letter in each remaining `lake.`, such as that of the alias `snowflake.`.
fn disguise(sql: &str, lake: &str) -> Result<String> {
    let mut disguised = sql.to_owned();
    for pair in tokens(sql)?.windows(2) {
        let end = pair[1].start;
        if pair[0].kind == TokenKind::Word && pair[1].is(".") && sql[..end].ends_with(lake) {
            let Some(at) = lake.rfind(|letter: char| letter.is_ascii_alphabetic()) else {
                bail!("DuckLake would take {}. for the lake's name. Attach the lake under another name", pair[0].text)
            };
            let letter = &mut disguised[end - lake.len() + at..][..1];
            if *letter == letter.to_ascii_lowercase() {
                letter.make_ascii_uppercase()
            } else {
                letter.make_ascii_lowercase()
            }
        }
    }
    Ok(disguised)
}
