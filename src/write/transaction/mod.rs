//! A script as one snapshot.

mod renames;
mod script;

use std::collections::{BTreeSet, HashSet};

use crate::host::{Call, Result};
use crate::input::{explain_missing, refuse_hidden_tables};
use crate::lake::commit::{COMMIT, Declaration, Fields, Outcome, Writer};
use crate::lake::{Lake, Location, default_lake, placeholders, search_path, settings};
use crate::sql::lex::tokens;
use crate::sql::{dotted, join, may_be_temp, qualified, same_name};
use renames::Renames;
pub use script::Known;
use script::{Action, Statement};

struct Transaction {
    lake: Lake,
    statements: Vec<Statement>,
    /// The writers that have run, each with its own arguments.
    nested: Vec<(Call, Box<dyn Writer>)>,
}

pub fn open(call: &Call, scripts: &[String], known: &Known) -> Result<Box<dyn Writer>> {
    let statements = script::parse(scripts, known)?;
    Ok(Box::new(Transaction { lake: default_lake(call)?, statements, nested: Vec::new() }))
}

impl Writer for Transaction {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let call = &confine(call, &self.lake)?;
        let renames = Renames::new(&self.lake, &self.statements)?;
        let (unchecked, written, nested, outcome) = Default::default();
        let mut run = Run { call, lake: &self.lake, renames, unchecked, written, nested, outcome };
        for (number, statement) in (1..).zip(&self.statements) {
            if !matches!(statement.action, Action::Query | Action::Rows { .. }) {
                run.check_new_rows()?;
            }
            run.statement(statement).map_err(|error| error.during(script::label(number, &statement.sql)))?;
        }
        run.check_new_rows()?;
        for (call, mut writer) in run.nested {
            let dropped =
                writer.after_commit_table().map(|table| table.live()).transpose()?.is_some_and(|t| t.is_none());
            self.nested.extend((!dropped).then_some((call, writer)));
        }
        let count = self.statements.len();
        let message = format!("Run {count} statement{}", if count == 1 { "" } else { "s" });
        let fields = Fields::of(call)?.or_message(&message)?;
        let rows = vec![vec![fields.author.into(), fields.message.into()]];
        let appends = |statement: &Statement| matches!(statement.action, Action::Rows { only_adds: true, .. });
        let only_appended = self.statements.iter().all(appends);
        Ok(Outcome { rows, message, only_appended, may_be_empty: true, ..run.outcome })
    }

    fn after_commit(&self, _: &Call) -> Result<()> {
        self.nested.iter().try_for_each(|(call, writer)| writer.after_commit(call))
    }
}

/// Keeps the script's writes in the lake, and in this transaction.
fn confine(call: &Call, lake: &Lake) -> Result<Call> {
    let Some(schema) = lake.schema_named("main").or(lake.schema_names().next()) else { return Ok(call.clone()) };
    let (schema, path) = (qualified(&[&lake.name, schema]), search_path(call)?);
    // Names mean the lake first, as they do in every other function.
    let confined = match same_name(&path[0][0], &lake.name) {
        true => call.clone(),
        false => call.with_path(format!("{schema},{}", join(path.iter().map(|entry| dotted(entry)), ","))),
    };
    // This changes nothing, but a transaction writes to one database only, and now that is the lake.
    call.db.execute(&format!("CREATE SCHEMA IF NOT EXISTS {schema}"))?;
    // A writer that hides in a view or a macro must not commit by itself.
    let setting = settings::COMMIT_INSIDE_TRANSACTION.name;
    if call.caller.can_set(setting) {
        call.db.execute(&format!("SET SESSION {setting} = false"))?;
    }
    Ok(confined)
}

/// One pass over the script.
struct Run<'a> {
    call: &'a Call,
    lake: &'a Lake,
    renames: Renames,
    /// Tables with new rows that have not been looked at.
    unchecked: BTreeSet<Vec<String>>,
    /// The names of the tables written so far, in lower case.
    written: HashSet<String>,
    nested: Vec<(Call, Box<dyn Writer>)>,
    outcome: Outcome,
}

impl Run<'_> {
    fn statement(&mut self, statement: &Statement) -> Result<()> {
        script::refuse_time_travel(&statement.sql, &self.written)?;
        let call = self.call;
        let (words, is_writer) = (tokens(&statement.sql)?, matches!(statement.action, Action::Writer(_)));
        if !is_writer {
            refuse_hidden_tables(call, &words)?;
            call.read_as_caller()?;
        }
        // A writer hides them again if it runs a query.
        if is_writer || script::stores_a_query(&words) {
            call.allow_variables()?;
        }
        let execute = || {
            let done = call.with_callers_names(|| call.db.execute_as_written(&statement.sql));
            done.map_err(|error| explain_missing(call, error))
        };
        match &statement.action {
            Action::Writer(declaration) => self.writer(declaration, &statement.sql)?,
            Action::Query => drop(execute()?),
            Action::Rows { table, .. } => {
                self.outcome.changed |= execute()? > 0;
                self.unchecked.insert(table.clone());
                self.written.extend(table.last().map(|name| name.to_ascii_lowercase()));
            }
            Action::Define(table) => {
                execute()?;
                self.outcome.changed = true;
                self.unchecked.extend(table.clone());
            }
            Action::Rename { to } => {
                if let Some(old) = self.renames.run(to, execute)? {
                    let tables = self.nested.iter_mut().filter_map(|(_, writer)| writer.after_commit_table());
                    let renamed = |table: &&mut Location| {
                        same_name(&table.schema, &old.schema) && same_name(&table.name, &old.name)
                    };
                    tables.filter(renamed).for_each(|table| to.clone_into(&mut table.name));
                    self.outcome.targets.push(old);
                }
                self.outcome.changed = true;
            }
        }
        Ok(())
    }

    fn writer(&mut self, declaration: &Declaration, sql: &str) -> Result<()> {
        let mut args = self.call.arguments_of(sql)?;
        let mut commit_fields = COMMIT.iter().map(|parameter| parameter.name).chain(["commit_author"]);
        if let Some(field) = commit_fields.find(|field| args.0.contains_key(field)) {
            bail!("a nested writer shares the transaction's commit, so give {field} to with_transaction instead");
        }
        if args.optional::<String>("ducklake_name")?.is_none() {
            args.0.insert("ducklake_name", self.lake.name.as_str().into());
        }
        let call = self.call.nested(declaration.function, args);
        let mut writer = (declaration.open)(&call)?;
        if writer.lake().name != self.lake.name {
            bail!("it writes to the lake \"{}\", and the transaction is on \"{}\"", writer.lake().name, self.lake.name);
        }
        let outcome = writer.run(&call)?;
        // A later statement may make a macro that the writer's search path did not have.
        call.start_afresh()?;
        self.outcome.changed |= outcome.changed;
        self.written.extend(outcome.targets.iter().map(|target| target.name.to_ascii_lowercase()));
        self.outcome.targets.extend(outcome.targets);
        self.nested.push((call, writer));
        Ok(())
    }

    /// Runs before a statement that could rename these tables, and at the end.
    fn check_new_rows(&mut self) -> Result<()> {
        for name in std::mem::take(&mut self.unchecked) {
            // A write to any other database has failed already.
            if !may_be_temp(&name).is_some_and(|name| self.call.has_own_temp_object(name)) {
                self.call.with_callers_names(|| placeholders::check_new_rows(self.call, &name))?;
                self.outcome.targets.push(Location::in_lake(self.call, self.lake, &name)?.target());
            }
        }
        Ok(())
    }
}
