//! What `data` means: a query, a table or view, a name that the host resolves, or files.

use std::collections::BTreeSet;

use super::cast::IntoLake;
use crate::adopt;
use crate::codebook::lineage;
use crate::formats::labels::Labels;
use crate::formats::load::{self, format_of};
use crate::formats::{Data, FileOptions, Format, Reading, Wanted, labelled};
use crate::host::{BUILT_INS_ONLY, Call, Connection, Error, ErrorKind, Result};
use crate::input::{as_query, in_catalog, refuse_invisible, session_names};
use crate::lake::{Location, locate_parts};
use crate::sql::lex::tokens;
use crate::sql::types::describe;
use crate::sql::{Fragment, dotted, ident, join, parse_name, same_name};

const FRAMES: &str = "temp.main.lakeledger_frames";

/// Fails unless `file_options` suit these sources between them.
pub fn check_options(call: &Call, sources: &[&Source]) -> Result<()> {
    let given = file_options(call)?;
    let own: Vec<FileOptions> = sources.iter().map(|source| source.own_options(&given)).collect();
    let is_shared = own.contains(&given.only_for(true)) && own.contains(&given.only_for(false));
    if !own.contains(&given) && !is_shared {
        bail!(
            "file_options are for CSV and JSON files and workbooks, and the data is none. Only encoding, as_numbers, missing \
             and catalog are for SAS, SPSS and Stata files, and the last three for no others"
        );
    }
    Ok(())
}

pub fn file_options(call: &Call) -> Result<FileOptions> {
    call.args.optional("file_options").map(Option::unwrap_or_default)
}

pub enum Source {
    Query(Fragment),
    /// A table or view, by its name in SQL.
    Relation(String),
    /// Something of the host's, such as a DataFrame, which was copied as the call began.
    Frame,
    Files(&'static dyn Format, Vec<String>),
}

/// Python finds a DataFrame by its variable only at bind, so the statement that copies those in `data` is prepared there.
///
/// A query's own statement will not do, since one that scans a lake is bound again when it runs.
pub fn prepare(call: &Call, data: &str) -> Result<()> {
    match parse_name(data).as_deref() {
        _ if call.has_prepared() => Ok(()),
        Ok([name]) if as_query(data).is_none() && is_frame(call, name) => {
            call.prepare_at_bind(&format!("CREATE OR REPLACE TEMP TABLE {FRAMES} AS FROM {}", ident(name)))
        }
        _ => prepare_several(call, &[data.to_owned()]),
    }
}

/// The same for DataFrames that are to keep their names.
pub fn prepare_several(call: &Call, all: &[String]) -> Result<()> {
    let names_in = |data: &String| match as_query(data) {
        Some(query) => query.and_then(|query| session_names(&call.db, &query)).unwrap_or_default(),
        None => parse_name(data).ok().filter(|parts| parts.len() == 1).unwrap_or_default(),
    };
    let names: BTreeSet<String> = all.iter().filter(|_| !call.has_prepared()).flat_map(names_in).collect();
    // One statement copies them all, each into a column of structs.
    let rows = |name: &String| format!("SELECT lakeledger_row AS {0} FROM {0} lakeledger_row", ident(name));
    let copy = join(names.iter().filter(|name| is_frame(call, name)).map(rows), " UNION ALL BY NAME ");
    if copy.is_empty() {
        Ok(())
    } else {
        call.prepare_at_bind(&format!("CREATE OR REPLACE TEMP TABLE {FRAMES} AS {copy}"))
    }
}

/// DuckDB prefers a table to a variable, so from its second run `db_write('orders', 'orders')` would load nothing new.
pub fn refuse_hidden_frame(call: &Call, data: &str, target: &Location) -> Result<()> {
    let name = &target.name;
    let names = match as_query(data) {
        Some(Ok(query)) if query.tokens().iter().any(|word| word.name().is_some_and(|own| same_name(&own, name))) => {
            session_names(&call.db, &query).unwrap_or_default()
        }
        Some(_) => Vec::new(),
        None => parse_name(data).ok().filter(|parts| parts.len() == 1).unwrap_or_default(),
    };
    for own in names.iter().filter(|own| same_name(own, name) && in_catalog(call, &[own])) {
        // No table is in sight of this connection.
        if is_frame(&call.reconnect()?.with_path(BUILT_INS_ONLY.into()), own) {
            bail!(
                "{own} is both a table and a DataFrame. For the DataFrame, give its variable another name. For the \
                 table, write {}",
                target.sql_name()
            );
        }
    }
    Ok(())
}

fn is_frame(call: &Call, name: &str) -> bool {
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !in_catalog(call, &[name])
        && call.binds(&format!("DESCRIBE FROM {}", ident(name)))
}

impl Source {
    pub fn find(call: &Call, data: &str) -> Result<Self> {
        // The commit path has copied them for a call of its own.
        if call.is_nested {
            call.run_prepared()?;
        }
        if call.has_prepared() && as_query(data).is_none() {
            return refuse_invisible(call, data).and_then(|()| call.read_as_caller()).map(|()| Self::Frame);
        }
        Self::name_prepared_frames(call)?;
        Self::resolve(call, data)
    }

    /// Gives each DataFrame that [`prepare_several`] copied its name again.
    pub fn name_prepared_frames(call: &Call) -> Result<()> {
        let frames = if call.has_prepared() { describe(&call.db, &format!("(FROM {FRAMES})"))? } else { Vec::new() };
        for name in frames.iter().map(|(name, _)| ident(name)) {
            call.db.execute(&format!(
                "CREATE OR REPLACE TEMP VIEW {name} AS SELECT unnest({name}) FROM {FRAMES} WHERE {name} IS NOT NULL"
            ))?;
        }
        Ok(())
    }

    /// What a text means, once any DataFrames have their names.
    pub fn resolve(call: &Call, data: &str) -> Result<Self> {
        let (query, parts) = (as_query(data), parse_name(data).unwrap_or_default());
        refuse_invisible(call, data)?;
        call.read_as_caller()?;
        // Text that ends as a file's name does may be one, so it must not cost the transaction to find out.
        let bind = |query: Fragment| {
            let describe = |db: &Connection| db.prepare(&format!("DESCRIBE {query}")).map(drop);
            if format_of(data).is_some() { call.attempt(describe) } else { describe(&call.db) }.map(|()| query.clone())
        };
        let bound = query.map(|query| query.and_then(|query| bind(adopt::query(call, &query)?)));
        let is_path = format_of(data).is_some() || data.contains(['/', '\\', '*']);
        let mut failure = match bound {
            Some(Ok(query)) => return Ok(Self::Query(query)),
            Some(Err(error)) if format_of(data).is_none() || !call.in_own_transaction() => return Err(explain(error)),
            other => other.and_then(Result::err),
        };
        if in_catalog(call, &parts) {
            return adopt::names(call).map(|()| Self::Relation(dotted(&parts)));
        }
        if !is_path && !parts.is_empty() {
            let location = locate_parts(call, parts);
            match location.and_then(|location| location.live_existing(call)) {
                Ok(object) => return adopt::names(call).map(|()| Self::Relation(object.sql_name())),
                Err(error) => failure = Some(error),
            }
        }
        let found = if is_path || data.contains('.') { load::find(&call.db, data)? } else { None };
        match (found, failure) {
            (Some((format, paths)), _) => Ok(Self::Files(format, paths)),
            (None, None) if is_path => bail!("no file matches {data}"),
            (None, failure) => bail!(
                "it is not a query, a table, a view, a DataFrame or a file{}",
                failure.map(|cause| format!(": {cause}")).unwrap_or_default()
            ),
        }
    }

    /// `types` guide the reading of text files, which have none of their own.
    pub fn open(&self, call: &Call, types: &[Wanted], notes: &mut Vec<String>) -> Result<Data> {
        let options = self.own_options(&file_options(call)?);
        match self {
            Self::Query(query) => Data::describe(&call.db, query.to_string()),
            Self::Relation(name) => Data::describe(&call.db, format!("(FROM {name})")),
            Self::Frame => Data::describe(&call.db, format!("(FROM {FRAMES})")),
            Self::Files(format, paths) => {
                load::open(&Reading { db: &call.db, options: &options, types, casts: &IntoLake }, *format, paths, notes)
            }
        }
    }

    /// Those of its columns, which have these names. None if it cannot have any.
    pub fn labels(&self, call: &Call, names: &[String]) -> Result<Option<Labels>> {
        Ok(Some(match self {
            Self::Query(query) => lineage::of_query(call, &query.to_string(), names)?,
            Self::Relation(name) => lineage::of_query(call, &format!("(FROM {name})"), names)?,
            Self::Files(format, paths) if format.habits().has_labels => {
                labelled::of_files(&call.db, paths, &self.own_options(&file_options(call)?))?
            }
            Self::Files(..) | Self::Frame => return Ok(None),
        }))
    }

    /// Those that apply to it.
    pub fn own_options(&self, options: &FileOptions) -> FileOptions {
        match self {
            Self::Files(format, _) if self.is_text() || format.decoder().is_some() => options.only_for(self.is_text()),
            _ => FileOptions::default(),
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Files(format, _) if format.habits().is_text)
    }

    /// Whether reading it twice is cheap, and gives the same rows.
    pub fn is_stored(&self, call: &Call) -> bool {
        match self {
            Self::Frame => true,
            Self::Files(format, _) => format.habits().is_stored,
            Self::Relation(name) => is_table(call, name),
            Self::Query(_) => false,
        }
    }

    /// Whether it may read `table`, even through a view or a macro. If so, it no longer binds once that is dropped.
    pub fn may_read(&self, call: &Call, table: &str) -> Result<bool> {
        let query = match self {
            Self::Query(query) => query.to_string(),
            Self::Relation(name) => name.clone(),
            Self::Frame | Self::Files(..) => return Ok(false),
        };
        let name = tokens(table)?.last().and_then(|name| name.name()).unwrap_or_default();
        // Another connection cannot see the views that `with_transaction` has yet to commit.
        if call.is_nested || tokens(&query)?.iter().any(|token| token.name().is_some_and(|own| same_name(&own, &name)))
        {
            return Ok(true);
        }
        let probe = call.reconnect()?;
        probe.begin()?;
        probe.read_as_caller()?;
        probe.take_on_callers_path()?;
        let binds = probe
            .db
            .execute(&format!("DROP TABLE {table}"))
            .and_then(|_| probe.db.prepare(&format!("DESCRIBE FROM {query}")));
        Ok(binds.is_err())
    }
}

/// Only a table has a `rowid` that is not among its columns.
fn is_table(call: &Call, name: &str) -> bool {
    let declares_it =
        describe(&call.db, &format!("(FROM {name})")).map(|all| all.iter().any(|(own, _)| same_name(own, "rowid")));
    matches!(declares_it, Ok(false)) && call.binds(&format!("DESCRIBE SELECT rowid FROM {name}"))
}

fn explain(error: Error) -> Error {
    match error.kind == ErrorKind::SeveralStatements {
        true => Error::new("a PIVOT needs its values listed here, as in ON visit IN (1, 2, 3)"),
        false => error,
    }
}
