//! The writer behind `db_write_all`: a load for each file, in one transaction.

use std::collections::{BTreeMap, BTreeSet};

use super::load::{Expect, Load};
use super::request::Request;
use crate::formats::Format;
use crate::formats::load::{endings, format_in, matching_files};
use crate::formats::path::stem;
use crate::host::{Call, Connection, Error, ErrorKind, Result, Value};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, Location, display_name};
use crate::sql::{join, nearest, same_name};

pub const COLUMNS: &[&str] = &[
    "table_name VARCHAR",
    "snapshot_id BIGINT",
    "rows_inserted BIGINT",
    "rows_updated BIGINT",
    "rows_deleted BIGINT",
    "labels_stored BIGINT",
    "notes VARCHAR[]",
    "file VARCHAR",
    "error VARCHAR",
];

pub struct File {
    pub path: String,
    pub table: String,
    pub format: &'static dyn Format,
}

/// What the patterns match.
#[derive(Default)]
pub struct Files {
    /// In the order of their tables' names.
    pub usable: Vec<File>,
    /// The name of the table of every file, usable or not.
    pub tables: BTreeSet<String>,
    troubles: Vec<Trouble>,
}

#[derive(Clone)]
struct Trouble {
    /// Or the pattern that matched none.
    path: String,
    table_name: Option<String>,
    error: Error,
}

impl Files {
    pub fn find(db: &std::sync::Arc<Connection>, patterns: &[String]) -> Result<Self> {
        let (mut files, mut by_table) = (Self::default(), BTreeMap::<String, BTreeMap<String, _>>::new());
        let mut refuse = |path: &str, cause: String| {
            files.troubles.push(Trouble { path: path.to_owned(), table_name: None, error: Error::new(cause) });
        };
        for pattern in patterns {
            let paths = matching_files(db, pattern)?;
            if paths.is_empty() {
                refuse(pattern, "no file matches it. For a folder's files, write folder/*".into());
            }
            for path in paths {
                match (format_in(db, &path), stem(&path)) {
                    (None, _) => {
                        refuse(&path, format!("it does not end in {}. Narrow the glob, as in *.csv", endings()))
                    }
                    (_, table) if table.is_empty() => refuse(&path, "it has no name to give its table".into()),
                    (Some(format), table) => drop(by_table.entry(table).or_default().insert(path, format)),
                }
            }
        }
        for (table, paths) in by_table {
            for (path, &format) in &paths {
                if let Some(other) = paths.keys().find(|other| *other != path) {
                    refuse(
                        path,
                        format!("it and {other} would both be the table \"{table}\". Rename or leave out one"),
                    );
                } else if path.contains(['*', '?', '[']) && matching_files(db, path)? != [path.as_str()] {
                    refuse(path, "DuckDB reads its name as a glob, which matches other files. Rename it".into());
                } else {
                    files.usable.push(File { path: path.clone(), table: table.clone(), format });
                }
            }
            files.tables.insert(table);
        }
        Ok(files)
    }
}

pub struct Batch {
    lake: Lake,
    /// Each with the arguments that apply to its table.
    loads: Vec<(Call, Load)>,
    troubles: Vec<Trouble>,
}

impl Batch {
    /// `requests` has one for each of the usable files.
    pub fn new(lake: Lake, files: Files, requests: Vec<(Call, Request)>) -> Self {
        let load = |((call, request), file): (_, &File)| (call, Load::new(request, Expect::Either, Some(file.format)));
        Self { lake, loads: requests.into_iter().zip(&files.usable).map(load).collect(), troubles: files.troubles }
    }

    /// A column that was named for all tables must be in one of them.
    fn check_shared_names(&self) -> Result<()> {
        let columns = || self.loads.iter().flat_map(|(_, load)| &load.columns);
        let Some((_, Load { request: Request { col_types, exclude, .. }, .. })) = self.loads.first() else {
            return Ok(());
        };
        let typed = col_types.types.iter().filter(|_| col_types.shared).map(|(name, _)| ("col_types", name));
        let excluded = exclude.names.iter().filter(|_| exclude.shared).map(|name| ("exclude", name));
        for (argument, name) in typed.chain(excluded) {
            if !columns().any(|own| same_name(own, name)) {
                bail!("argument {argument}: none of the tables has a column \"{name}\".{}", nearest(name, columns()));
            }
        }
        Ok(())
    }
}

impl Writer for Batch {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        self.run_nested(call, &|| call.roll_back().and_then(|()| call.start_afresh()).and_then(|()| call.begin()))
    }

    fn run_nested(&mut self, call: &Call, restart: &dyn Fn() -> Result<()>) -> Result<Outcome> {
        let (mut all, mut troubles) = (Outcome { only_appended: true, ..Outcome::default() }, self.troubles.clone());
        let count = self.loads.len() + troubles.len();
        for (own, load) in &mut self.loads {
            let path = load.request.data.clone();
            match load.run(own) {
                Ok(outcome) => {
                    let with_file = |row: Vec<Value>| [row, vec![path.as_str().into(), Value::Null]].concat();
                    all.rows.extend(outcome.rows.into_iter().map(with_file));
                    all.changed |= outcome.changed;
                    all.only_appended &= outcome.only_appended;
                    all.targets.extend(outcome.targets);
                    all.tallies.extend(outcome.tallies);
                    all.message = outcome.message;
                }
                Err(error) if !is_the_files_fault(&error) => return Err(error),
                Err(error) => {
                    let table = &load.request.location;
                    troubles.push(Trouble { path, table_name: Some(display_name(&table.schema, &table.name)), error });
                    // A failure ends the transaction. Nothing will be committed now, and no load depends on another.
                    restart()?;
                }
            }
        }
        if troubles.is_empty() {
            if let [(_, first), _, ..] = &self.loads[..] {
                all.message = format!("{} {count} tables", first.request.mode.verb());
            }
            return self.check_shared_names().map(|()| all);
        }
        if !call.args.flag("dry_run", false)? {
            let line = |Trouble { path, error, .. }: &Trouble| {
                let cause = error.message();
                let cause = cause.strip_prefix(&format!("{path}: ")).unwrap_or(cause);
                format!("\n  {path}: {}", cause.trim_end().replace('\n', "\n    "))
            };
            let (bad, lines) = (troubles.len(), join(troubles.iter().map(line), ""));
            bail!("{bad} of {count} files cannot be loaded, so nothing was written:{lines}");
        }
        let row = |Trouble { path, table_name, error }| {
            [
                vec![Value::from(table_name)],
                vec![Value::Null; 5],
                vec![Value::from(path), Error::message(&error).into()],
            ]
            .concat()
        };
        Ok(Outcome { rows: troubles.into_iter().map(row).chain(all.rows).collect(), ..Outcome::default() })
    }

    fn tables(&mut self) -> Vec<&mut Location> {
        self.loads.iter_mut().map(|(_, load)| &mut load.request.location).collect()
    }

    fn take_parts(&mut self) -> Vec<(Call, Box<dyn Writer>)> {
        self.loads.drain(..).map(|(call, load)| (call, Box::new(load) as Box<dyn Writer>)).collect()
    }

    /// One table's failure must not cost the others their keys.
    fn after_commit(&self, _: &Call) -> Result<()> {
        let results: Vec<_> = self.loads.iter().map(|(call, load)| load.after_commit(call)).collect();
        results.into_iter().collect()
    }
}

fn is_the_files_fault(error: &Error) -> bool {
    use ErrorKind::{Busy, Conflict, Disconnected, Interrupted, Invalidated};
    !matches!(error.kind, Interrupted | Invalidated | Busy | Conflict | Disconnected)
}
