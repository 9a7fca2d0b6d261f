//! Rewrites a view's query so that it means the same to every client of the lake.
//!
//! DuckLake swaps each `lake.` in a view's text for the attach name of the day: inside longer words too, only in that
//! case of letters, and with no quotes. So the stored query leaves it nothing to swap. Each name is resolved as the
//! caller means it, and stored without the lake's name, since a view looks in its own database first.

use std::collections::HashMap;

use super::references::{self, Parsed, Role};
use crate::host::{Call, Result};
use crate::lake::commit::commits_by_itself;
use crate::lake::{Location, placeholders};
use crate::sql::lex::{Token, TokenKind, dotted_name, tokens};
use crate::sql::{Fragment, ident, qualified, same_name};

/// Macros that some database holds, and whether the search path reaches them.
const MACROS: &str = "
    SELECT DISTINCT function_name, database_name, schema_name, in_search_path(database_name, schema_name)
    FROM system.main.duckdb_functions() WHERE database_name <> 'system' AND NOT internal";

struct Macro {
    name: String,
    database: String,
    schema: String,
    on_path: bool,
}

struct Rewrite<'a> {
    call: &'a Call,
    view: &'a Location,
    parsed: &'a Parsed,
    macros: Vec<Macro>,
    /// How each table's name, as written, is stored.
    tables: HashMap<Vec<String>, Option<String>>,
}

/// The text to store for `query` as the view at `view`.
pub fn portable(call: &Call, view: &Location, query: &Fragment) -> Result<String> {
    let parsed = references::parse(&call.db, query)?;
    placeholders::check("the query", &parsed.sql)?;
    let words = tokens(&parsed.sql)?;
    let mut rewrite = Rewrite { call, view, parsed: &parsed, macros: Vec::new(), tables: HashMap::new() };
    if parsed.references.values().any(|role| matches!(role, Role::Function | Role::TableFunction)) {
        let read = |row: &crate::host::Row| {
            Ok(Macro { name: row.get(0)?, database: row.get(1)?, schema: row.get(2)?, on_path: row.get(3)? })
        };
        rewrite.macros = call.db.query(MACROS)?.iter().map(read).collect::<Result<_>>()?;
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
        let (call, shown) = (self.call, written.join("."));
        let parts: Vec<&str> = written.iter().map(String::as_str).collect();
        let Some((name, prefix)) = parts.split_last() else { return Ok(None) };
        let binds = |parts: &[&str]| call.db.prepare(&format!("DESCRIBE {}", qualified(parts))).is_ok();
        let may_be_temp = prefix.iter().all(|part| same_name(part, "temp") || same_name(part, "main"));
        if may_be_temp && call.caller.has_temp_object(name) {
            return self.outside(&shown, "a temporary table or view");
        }
        let names_lake = prefix.first().is_some_and(|first| self.is_lake(first));
        let Ok(location) = Location::in_lake(call, &self.view.lake, written) else {
            return self.outside(&shown, "in another database");
        };
        let lake_is_current = self.is_lake(&call.db.value::<String>("SELECT system.main.current_database()")?);
        match location.live()? {
            // With another database current, SQL gives the name to that one.
            Some(_) if !names_lake && !lake_is_current && binds(&parts) => {
                bail!("{shown} may mean a table outside the lake. Write {}", location.sql_name())
            }
            Some(live) if same_name(&live.schema, &self.view.schema) && !self.is_local(name) => Ok(Some(ident(name))),
            Some(live) => Ok(Some(qualified(&[&live.schema, name]))),
            // DuckDB's own views are there for every client.
            None if prefix.len() < 2 && binds(&[&["system"], &parts[..]].concat()) => Ok(None),
            None if shown.contains('/') || binds(&parts) => self.outside(&shown, "a file or in another database"),
            None => location.live_existing(call).map(|_| None),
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
        } else if commits_by_itself(&name) {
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
        let meant = |known: &&Macro| {
            same_name(&known.name, name)
                && match prefix {
                    [] => known.on_path || (self.is_lake(&known.database) && known.schema == "main"),
                    [one] => same_name(one, &known.schema) || same_name(one, &known.database),
                    [database, schema] => same_name(database, &known.database) && same_name(schema, &known.schema),
                    _ => false,
                }
        };
        let found: Vec<&Macro> = self.macros.iter().filter(meant).collect();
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
        qualifies.then(|| qualified(&written[1..].iter().map(String::as_str).collect::<Vec<_>>()))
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
