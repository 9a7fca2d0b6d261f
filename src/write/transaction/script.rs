//! Splits a script into statements, and tells what each does.

use std::collections::HashSet;

use crate::host::{Function, Result};
use crate::input::refuse_variables;
use crate::lake::commit::{Declaration, commits_by_itself};
use crate::lake::placeholders;
use crate::sql::lex::{Token, TokenKind, dotted_name, tokens};
use crate::sql::same_name;

/// Far above any script that people write. Bulk data belongs in a file that a statement reads.
const MAX_BYTES: usize = 64 << 20;

/// lakeledger's functions, as a script may name them.
pub struct Known {
    pub functions: &'static [&'static Function],
    /// Those that can join a transaction.
    pub writers: &'static [&'static Declaration],
    /// The one that runs the script.
    pub own_name: &'static str,
}

pub struct Statement {
    pub sql: String,
    pub action: Action,
}

/// Names are in parts, as written.
pub enum Action {
    Query,
    /// Changes rows. `only_adds` is for an insert that does not read its own table.
    Rows {
        table: Vec<String>,
        /// In capitals.
        verb: String,
        only_adds: bool,
    },
    /// May change the catalog. `CREATE TABLE` also names its table, which it may fill.
    Define(Option<Vec<String>>),
    Rename {
        to: String,
    },
    Writer(&'static Declaration),
}

const QUERIES: &[&str] = &["SELECT", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT", "("];

const WRITE_FILES: &[&str] = &["export_labelled", "view_table_changes"];

/// DuckLake's functions whose effect a rollback does not undo, or that make a snapshot of their own kind.
const MAINTENANCE: &[&str] = &[
    "cleanup_old_files",
    "delete_orphaned_files",
    "expire_snapshots",
    "flush_inlined_data",
    "merge_adjacent_files",
    "rewrite_data_files",
    "set_option",
];

pub fn parse(scripts: &[String], known: &Known) -> Result<Vec<Statement>> {
    if scripts.iter().map(String::len).sum::<usize>() > MAX_BYTES {
        bail!("the statements are longer than the limit of {} MiB. Read bulk data from a file", MAX_BYTES >> 20);
    }
    let mut statements = Vec::new();
    for script in scripts {
        for words in tokens(script)?.split(|token| token.is(";")) {
            let (Some(first), Some(last)) = (words.first(), words.last()) else { continue };
            let sql = &script[first.start..last.start + last.text.len()];
            let action = classify(words, known).map_err(|error| error.during(label(statements.len() + 1, sql)))?;
            statements.push(Statement { sql: sql.to_owned(), action });
        }
    }
    if statements.is_empty() {
        bail!("there are no statements to run");
    }
    Ok(statements)
}

/// How an error names a statement.
pub fn label(number: usize, sql: &str) -> String {
    format!("statement {number} ({})", opening(sql))
}

pub fn opening(sql: &str) -> String {
    let start: String = sql.lines().next().unwrap_or_default().chars().take(60).collect();
    format!("{start}{}", if start.len() < sql.len() { "…" } else { "" })
}

fn classify(words: &[Token], known: &Known) -> Result<Action> {
    let writer = whole_writer_call(words, known);
    let inner =
        if writer.is_some() { &words[words.iter().position(|word| word.is("(")).unwrap_or(0)..] } else { words };
    refuse_functions(inner, known)?;
    if !stores_a_query(words) {
        refuse_variables(words)?;
    }
    if let Some(declaration) = writer {
        return Ok(Action::Writer(declaration));
    }
    let action = action(words, false)?;
    // New rows are checked as data, so that a statement can still search for such text.
    if matches!(action, Action::Define(_) | Action::Rename { .. }) {
        let stored = words.iter().filter(|word| word.kind != TokenKind::Symbol);
        stored.into_iter().try_for_each(|word| placeholders::check("it", word.text))?;
    }
    Ok(action)
}

/// A view or a macro runs later, on its reader's connection.
pub fn stores_a_query(words: &[Token]) -> bool {
    let kind = words.iter().skip(1).find(|word| !word.is("OR") && !word.is("REPLACE"));
    words[0].is("CREATE") && kind.is_some_and(|kind| ["VIEW", "MACRO", "FUNCTION"].iter().any(|stored| kind.is(stored)))
}

/// DuckLake lets uncommitted changes into old versions, so a delete and then a reload from one empties the table.
pub fn refuse_time_travel(sql: &str, written: &HashSet<String>) -> Result<()> {
    let words = tokens(sql)?;
    refuse_old_versions(&words, written)?;
    // A writer takes its query as text.
    let texts = words.iter().filter(|word| word.kind == TokenKind::Text && words[0].is("CALL"));
    texts.map(unquoted).try_for_each(|query| refuse_old_versions(&tokens(&query).unwrap_or_default(), written))
}

fn unquoted(text: &Token) -> String {
    match text.text.strip_prefix('$').and_then(|rest| rest.find('$')) {
        Some(tag) => text.text[tag + 2..text.text.len() - tag - 2].to_owned(),
        None => text.text[..text.text.len() - 1].split_once('\'').unwrap_or_default().1.replace("''", "'"),
    }
}

fn refuse_old_versions(words: &[Token], written: &HashSet<String>) -> Result<()> {
    let mut source = None;
    for (at, word) in words.iter().enumerate() {
        if word.is("FROM") || word.is("JOIN") || word.is("USING") {
            source = None;
        } else if word.is("AT") && words.get(at + 1).is_some_and(|next| next.is("(")) {
            if let Some(table) = source.take() {
                bail!(
                    "an earlier statement changed {table}, and DuckLake would show that change in its old versions too. \
                     Copy the old version to a temp table first"
                );
            }
        } else if let Some(name) = word.name().filter(|name| written.contains(&name.to_ascii_lowercase())) {
            source = Some(name);
        }
    }
    Ok(())
}

fn whole_writer_call(words: &[Token], known: &Known) -> Option<&'static Declaration> {
    let (name, _) = dotted_name(words.get(1..).filter(|_| words[0].is("CALL"))?);
    let name = name.last()?;
    known.writers.iter().copied().find(|writer| same_name(writer.function.name, name))
}

fn refuse_functions(words: &[Token], known: &Known) -> Result<()> {
    for name in words.windows(2).filter(|pair| pair[1].is("(")).filter_map(|pair| pair[0].name()) {
        let name = name.to_ascii_lowercase();
        let bare = name.strip_prefix("ducklake_").unwrap_or(&name);
        if known.writers.iter().any(|writer| writer.function.name == name) {
            bail!("a writer joins a transaction only as a whole statement. Write CALL {name}(...)");
        } else if name == known.own_name {
            bail!("transactions do not nest. Put its statements in this one");
        } else if commits_by_itself(known.functions, &name) {
            bail!("{name} edits the catalog in commits of its own. Call it before or after with_transaction");
        } else if WRITE_FILES.contains(&name.as_str()) {
            bail!(
                "{name} would miss this transaction's changes, and a rollback would leave its file. Call it after with_transaction"
            );
        } else if bare == "set_commit_message" {
            bail!("give author, commit_message and commit_extra_info to with_transaction instead");
        } else if MAINTENANCE.contains(&bare) || ["checkpoint", "force_checkpoint"].contains(&name.as_str()) {
            bail!(
                "{name} cannot be part of a snapshot that may be rolled back. Call it before or after with_transaction"
            );
        }
    }
    Ok(())
}

fn action(words: &[Token], has_ctes: bool) -> Result<Action> {
    let is_any = |word: &Token, any: &[&str]| any.iter().any(|wanted| word.is(wanted));
    // What follows the keywords that may stand before a name.
    let name_after = |skipped: &[&[&str]]| {
        let skip = |rest: &'_ [Token], phrase: &&[&str]| {
            let present = rest.len() > phrase.len() && rest.iter().zip(*phrase).all(|(word, wanted)| word.is(wanted));
            if present { phrase.len() } else { 0 }
        };
        let at = skipped.iter().fold(1, |at, phrase| at + skip(&words[at..], phrase));
        let (name, length) = dotted_name(&words[at..]);
        (name, &words[at + length..])
    };
    let rows = |skipped: &[&[&str]]| {
        let (table, rest) = name_after(skipped);
        let Some(name) = table.last() else { bail!("cannot tell which table it writes. Name it as an identifier") };
        let reads_itself = rest.iter().filter_map(Token::name).any(|other| same_name(&other, name));
        let only_adds = is_any(&words[0], &["INSERT", "COPY"]) && !reads_itself && !has_ctes;
        Ok(Action::Rows { table, verb: words[0].text.to_ascii_uppercase(), only_adds })
    };
    let first = words[0].text.to_ascii_uppercase();
    match first.as_str() {
        _ if QUERIES.contains(&first.as_str()) => Ok(Action::Query),
        "WITH" => after_ctes(words).map_or(Ok(Action::Query), |change| action(change, true)),
        "INSERT" => rows(&[&["OR", "REPLACE"], &["OR", "IGNORE"], &["INTO"]]),
        "UPDATE" if !words.get(1).is_some_and(|word| word.is("EXTENSIONS")) || words.iter().any(|w| w.is("SET")) => {
            rows(&[&["ONLY"]])
        }
        "DELETE" => rows(&[&["FROM"], &["ONLY"]]),
        "MERGE" => rows(&[&["INTO"]]),
        "TRUNCATE" => rows(&[&["TABLE"]]),
        "COPY" => match top_level(words).find(|(_, word)| is_any(word, &["FROM", "TO"])) {
            Some((1, _)) => Ok(Action::Define(None)),
            Some((_, word)) if word.is("FROM") => rows(&[]),
            _ => bail!("a rollback would not remove the file that COPY TO writes. Run it after with_transaction"),
        },
        "CREATE" => {
            let head = || words.iter().skip(1).take_while(|word| is_any(word, CREATE_WORDS));
            if head().any(|word| word.is("SECRET")) {
                bail!("a secret is no part of a lake. Create it before with_transaction");
            }
            let (name, _) = name_after(&[&["OR", "REPLACE"], &["TABLE"], &["IF", "NOT", "EXISTS"]]);
            let is_table = head().find(|word| !is_any(word, &["OR", "REPLACE"])).is_some_and(|word| word.is("TABLE"));
            Ok(Action::Define(Some(name).filter(|name| is_table && !name.is_empty())))
        }
        "ALTER" => match words.windows(3).find(|three| three[0].is("RENAME") && three[1].is("TO")) {
            Some(three) => {
                Ok(Action::Rename { to: three[2].name().unwrap_or_else(|| three[2].text.replace('\'', "")) })
            }
            None => Ok(Action::Define(None)),
        },
        "DROP" | "COMMENT" | "CALL" => Ok(Action::Define(None)),
        "BEGIN" | "START" | "COMMIT" | "END" | "ROLLBACK" | "ABORT" => {
            bail!("with_transaction begins and ends the transaction itself. Leave {first} out")
        }
        _ => bail!(
            "{first} cannot run in a transaction's script, which takes queries, changes to rows, CREATE, ALTER, DROP, \
             COMMENT and CALL. Run it before or after with_transaction"
        ),
    }
}

const CREATE_WORDS: &[&str] = &["OR", "REPLACE", "TEMP", "TEMPORARY", "PERSISTENT", "SECRET", "TABLE"];

/// The tokens outside all parentheses, with their positions.
fn top_level<'a>(words: &'a [Token<'a>]) -> impl Iterator<Item = (usize, &'a Token<'a>)> {
    let mut depth = 0_i64;
    words.iter().enumerate().filter(move |(_, word)| {
        depth += i64::from(word.is("(")) - i64::from(word.is(")"));
        depth == 0
    })
}

/// The change that follows a `WITH` clause, if it is not a query.
fn after_ctes<'a>(words: &'a [Token<'a>]) -> Option<&'a [Token<'a>]> {
    let is_change = |word: &Token| ["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| word.is(verb));
    let continues = |word: &Token| [",", "AS", "USING"].iter().any(|more| word.is(more));
    let after_close = top_level(words).filter(|(_, word)| word.is(")")).map(|(at, _)| &words[at + 1..]);
    after_close
        .into_iter()
        .find(|rest| !rest.first().is_some_and(continues))
        .filter(|rest| rest.first().is_some_and(is_change))
}
