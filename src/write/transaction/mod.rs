//! A script as one snapshot.

mod pending;
mod renames;
mod script;
mod steps;

use std::collections::{BTreeSet, HashMap, HashSet};

use super::table::Definition;
use crate::host::{Call, Result, Value};
use crate::input::{explain_missing, refuse_hidden_tables};
use crate::lake::codebooks::follow_rename;
use crate::lake::commit::{COMMIT, Declaration, Fields, Outcome, Target, Writer};
use crate::lake::{
    Lake, Location, archive, default_lake, display_name, forget_retyped_statistics, placeholders, search_path,
    settings, store_key,
};
use crate::sql::lex::tokens;
use crate::sql::{dotted, join, may_be_temp, qualified, same_name};
use pending::{Pending, column_rename};
use renames::Renames;
pub use script::Known;
use script::{Action, Statement};
pub use steps::STEPS;
use steps::Step;

struct Transaction {
    lake: Lake,
    statements: Vec<Statement>,
    /// The writers that have run, each with its own arguments.
    nested: Vec<(Call, Box<dyn Writer>)>,
    /// The keys that its writes gave to tables that had none.
    keys: Vec<(Location, Vec<String>)>,
    /// Whether a statement may have changed a column's type.
    retyped: bool,
}

pub fn open(call: &Call, scripts: &[String], known: &Known) -> Result<Box<dyn Writer>> {
    let statements = script::parse(scripts, known)?;
    Ok(Box::new(Transaction {
        lake: default_lake(call)?,
        statements,
        nested: Vec::new(),
        keys: Vec::new(),
        retyped: false,
    }))
}

impl Writer for Transaction {
    fn lake(&self) -> &Lake {
        &self.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let archive = self.lake.archive_definitions()?;
        let mut run = Run::through(call, &self.lake, &self.statements)?;
        if let Some((name, _)) = archive.symmetric_difference(&self.lake.archive_definitions()?).next() {
            self.lake.refuse_archive(archive::SCHEMA, name)?;
        }
        for (own, mut writer) in run.nested {
            if let Some(table) = writer.after_commit_table() {
                let key = run.pending.of(&table.schema, &table.name).key.take();
                // A later statement may have dropped the table, or a column of its key.
                let Some(live) = Definition::live(call, table)? else { continue };
                let key = key.filter(|key| key.iter().all(|name| live.find(name).is_some()));
                self.keys.extend(key.map(|key| (table.clone(), key)));
            }
            self.nested.push((own, writer));
        }
        self.retyped = run.retyped;
        let count = self.statements.len();
        let message = format!("Run {count} statement{}", if count == 1 { "" } else { "s" });
        let fields = Fields::of(call)?.or_message(&message)?;
        let rows = vec![vec![fields.author.into(), fields.message.into(), Value::List(run.steps)]];
        let appends = |statement: &Statement| matches!(statement.action, Action::Rows { only_adds: true, .. });
        let only_appended = self.statements.iter().all(appends);
        Ok(Outcome { rows, message, only_appended, may_be_empty: true, ..run.outcome })
    }

    fn after_commit(&self, call: &Call) -> Result<()> {
        if self.retyped {
            forget_retyped_statistics(call, &self.lake)?;
        }
        self.nested.iter().try_for_each(|(call, writer)| writer.after_commit(call))?;
        self.keys.iter().try_for_each(|(table, key)| store_key(call, table, key))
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
    call: Call,
    lake: &'a Lake,
    renames: Renames,
    pending: Pending,
    /// Tables with new rows that have not been looked at.
    unchecked: BTreeSet<Vec<String>>,
    /// The names of the tables written so far, in lower case.
    written: HashSet<String>,
    nested: Vec<(Call, Box<dyn Writer>)>,
    retyped: bool,
    /// Tables as results show them, by their names as written.
    shown: HashMap<Vec<String>, String>,
    steps: Vec<Value>,
    outcome: Outcome,
}

impl<'a> Run<'a> {
    fn through(call: &Call, lake: &'a Lake, statements: &[Statement]) -> Result<Self> {
        let (confined, renames) = (confine(call, lake)?, Renames::new(lake, statements)?);
        let (pending, unchecked, written, nested, retyped, shown, steps, outcome) = Default::default();
        let mut run =
            Run { call: confined, lake, renames, pending, unchecked, written, nested, retyped, shown, steps, outcome };
        for (at, statement) in statements.iter().enumerate() {
            if !matches!(statement.action, Action::Query | Action::Rows { .. }) {
                run.check_new_rows()?;
            }
            let restart = || {
                call.roll_back()?;
                call.start_afresh()?;
                call.begin()?;
                Run::through(call, lake, &statements[..at])?.call.allow_variables()
            };
            let steps = run.statement(statement, &restart);
            let steps = steps.map_err(|error| error.during(script::label(at + 1, &statement.sql)))?;
            run.steps.extend(steps.into_iter().map(|step| step.value(at + 1, statement)));
        }
        run.check_new_rows().map(|()| run)
    }

    fn statement(&mut self, statement: &Statement, restart: &dyn Fn() -> Result<()>) -> Result<Vec<Step>> {
        script::refuse_time_travel(&statement.sql, &self.written)?;
        let call = &self.call.clone();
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
        let mut step = Step::default();
        match &statement.action {
            Action::Writer(declaration) => return self.writer(declaration, &statement.sql, restart),
            Action::Query => drop(execute()?),
            Action::Rows { table, verb, .. } => {
                let rows = execute()?;
                self.outcome.changed |= rows > 0;
                step = Step::of_rows(self.table_name(table)?, verb, rows);
                self.unchecked.insert(table.clone());
                self.written.extend(table.last().map(|name| name.to_ascii_lowercase()));
            }
            Action::Define(table) => {
                let rows = execute()?;
                self.outcome.changed = true;
                self.retyped |= words[0].is("ALTER") && words.iter().any(|word| word.is("TYPE"));
                if let Some(table) = table {
                    step = Step::of_rows(self.table_name(table)?, "CREATE", rows);
                }
                if let Some((table, from, to)) = column_rename(&words).filter(|(table, ..)| !self.is_temp(table)) {
                    let table = Location::in_lake(call, self.lake, &table)?;
                    self.pending.of(&table.schema, &table.name).rename_column(&from, &to);
                    follow_rename(call, self.lake, (&table.schema, &table.name), &table.name, Some((&from, &to)))?;
                }
                self.unchecked.extend(table.clone());
            }
            Action::Rename { to } => {
                if let Some(old) = self.renames.run(to, execute)? {
                    let tables = self.nested.iter_mut().filter_map(|(_, writer)| writer.after_commit_table());
                    let renamed = |table: &&mut Location| {
                        same_name(&table.schema, &old.schema) && same_name(&table.name, &old.name)
                    };
                    tables.filter(renamed).for_each(|table| to.clone_into(&mut table.name));
                    self.pending.rename_table(&old, to);
                    follow_rename(call, self.lake, (&old.schema, &old.name), to, None)?;
                    self.outcome.targets.push(old);
                }
                self.outcome.changed = true;
            }
        }
        Ok(vec![step])
    }

    fn is_temp(&self, table: &[String]) -> bool {
        may_be_temp(table).is_some_and(|name| self.call.has_own_temp_object(name))
    }

    /// A script may write one table many thousands of times, so each name is looked up once.
    fn table_name(&mut self, written: &[String]) -> Result<String> {
        if let Some(name) = may_be_temp(written).filter(|name| self.call.has_own_temp_object(name)) {
            return Ok(display_name("temp", name));
        }
        if !self.shown.contains_key(written) {
            let Location { schema, name, .. } = Location::in_lake(&self.call, self.lake, written)?;
            self.shown.insert(written.to_vec(), display_name(&schema, &name));
        }
        Ok(self.shown[written].clone())
    }

    fn writer(&mut self, declaration: &Declaration, sql: &str, restart: &dyn Fn() -> Result<()>) -> Result<Vec<Step>> {
        let mut args = self.call.arguments_of(sql)?;
        let mut commit_fields = COMMIT.iter().map(|parameter| parameter.name).chain(["commit_author"]);
        if let Some(field) = commit_fields.find(|field| args.0.contains_key(field)) {
            bail!("a nested writer shares the transaction's commit, so give {field} to with_transaction instead");
        }
        if args.optional::<String>("ducklake_name")?.is_none() {
            args.0.insert("ducklake_name", self.lake.name.as_str().into());
        }
        let call = self.call.nested(declaration.function.named, args);
        let mut writer = (declaration.open)(&call)?;
        if writer.lake().name != self.lake.name {
            bail!("it writes to the lake \"{}\", and the transaction is on \"{}\"", writer.lake().name, self.lake.name);
        }
        for table in writer.tables() {
            table.uncommitted = self.pending.of(&table.schema, &table.name).clone();
        }
        let outcome = writer.run_nested(&call, restart)?;
        for table in writer.tables() {
            *self.pending.of(&table.schema, &table.name) = table.uncommitted.clone();
        }
        let mut renamed =
            outcome.targets.iter().filter(|table| self.pending.of(&table.schema, &table.name).has_renames());
        if let Some(Target { name, .. }) = renamed.next().filter(|_| writer.goes_by_committed_names()) {
            bail!("an earlier statement renamed {name} or a column of it, which this call cannot see. Rename after it");
        }
        let steps = Step::of_writer(declaration, &outcome);
        // A later statement may make a macro that the writer's search path did not have.
        call.start_afresh()?;
        self.outcome.changed |= outcome.changed;
        self.written.extend(outcome.targets.iter().map(|target| target.name.to_ascii_lowercase()));
        self.outcome.targets.extend(outcome.targets);
        self.nested.extend(writer.take_parts());
        self.nested.push((call, writer));
        Ok(steps)
    }

    /// Runs before a statement that could rename these tables, and at the end.
    fn check_new_rows(&mut self) -> Result<()> {
        for name in std::mem::take(&mut self.unchecked) {
            // A write to any other database has failed already.
            if !self.is_temp(&name) {
                self.call.with_callers_names(|| placeholders::check_new_rows(&self.call, &name))?;
                self.outcome.targets.push(Location::in_lake(&self.call, self.lake, &name)?.target());
            }
        }
        Ok(())
    }
}
