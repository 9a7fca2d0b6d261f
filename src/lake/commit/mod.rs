//! The one commit path. A [`Writer`] does its work in an open transaction, and all else is here: the commit's fields,
//! the refusals, the dry run, the retry and the snapshot id.
//!
//! A writer is declared as a [`Function`] whose named parameters include [`COMMIT`] and whose plan is [`plan`], and as
//! a [`Declaration`] in the list of writers, where `with_transaction` finds it.

mod fields;
mod landing;
mod outcome;

pub use fields::{COMMIT, Fields};
pub use outcome::{Outcome, Tally, Target};

use super::retry::{Attempt, Retry};
use super::{Lake, Location, SnapshotId, guards};
use crate::host::{Call, ErrorKind, Function, Plan, Result, Rows, Value, columns};
use crate::sql::literal;

pub struct Declaration {
    pub function: &'static Function,
    /// The result's columns. One is `snapshot_id BIGINT`.
    pub columns: &'static [&'static str],
    /// Reads the arguments and finds the lake. It runs at bind and again for each attempt, so it writes nothing.
    pub open: fn(&Call) -> Result<Box<dyn Writer>>,
}

pub trait Writer {
    fn lake(&self) -> &Lake;

    /// Does the work on `call.db`, in a transaction that may yet be rolled back: by a dry run, or before a retry.
    ///
    /// Inside `with_transaction`, earlier statements are uncommitted, and only [`Location::live`] shows their effect.
    fn run(&mut self, call: &Call) -> Result<Outcome>;

    /// As [`Self::run`], inside `with_transaction`. `restart` rolls back and runs the earlier statements again, for a
    /// writer that goes on after a failure to find the others.
    fn run_nested(&mut self, call: &Call, _restart: &dyn Fn() -> Result<()>) -> Result<Outcome> {
        self.run(call)
    }

    /// Hands over the writers that it has run, each with its arguments and its own `after_commit`.
    fn take_parts(&mut self) -> Vec<(Call, Box<dyn Writer>)> {
        Vec::new()
    }

    /// Runs outside any transaction once the work stands, even if it changed nothing. A dry run skips it.
    fn after_commit(&self, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// The table that `after_commit` works on. `with_transaction` follows it through later renames and drops.
    fn after_commit_table(&mut self) -> Option<&mut Location> {
        None
    }

    /// Whether it finds tables and columns by their committed names, and so must not follow a script's rename of them.
    fn goes_by_committed_names(&self) -> bool {
        false
    }

    fn writes_archive(&self) -> bool {
        false
    }

    /// The tables that it is to write. `with_transaction` tells it what earlier statements did to each.
    fn tables(&mut self) -> Vec<&mut Location> {
        self.after_commit_table().into_iter().collect()
    }
}

/// Whether a function of this name is a writer or a catalog edit.
pub fn commits_by_itself(functions: &[&Function], name: &str) -> bool {
    functions.iter().any(|function| function.name == name && function.commits())
}

/// The plan of every writer.
pub fn plan(call: &Call, declaration: &'static Declaration) -> Result<Plan> {
    let (lake, fields) = admit(call, declaration)?;
    Ok(Plan::new(columns(declaration.columns), move |call| run(call, declaration, &lake, &fields).map(Rows::values)))
}

/// The refusals at bind.
pub fn admit(call: &Call, declaration: &Declaration) -> Result<(Lake, Fields)> {
    guards::refuse_inside_transaction(call)?;
    let fields = Fields::of(call)?;
    // Otherwise DuckLake would start a transaction of its own for each catalog query.
    call.begin()?;
    let lake = (declaration.open)(call)?.lake().clone();
    guards::refuse_unwritable(call, &lake).map(|()| (lake, fields))
}

/// Runs a writer to its commit, and returns its result.
pub fn run(call: &Call, declaration: &Declaration, lake: &Lake, fields: &Fields) -> Result<Vec<Vec<Value>>> {
    // Outside the attempts, whose rollbacks would undo it.
    call.roll_back()?;
    call.run_prepared()?;
    let mut retry = Retry::new();
    let done = retry.run(call, |retry| attempt(call, declaration, lake, fields, retry))?;
    if !call.args.flag("dry_run", false)? {
        done.writer.after_commit(call).map_err(|error| match done.snapshot {
            Some(id) => error.during(format!("snapshot {id} is committed, but the step after it failed")),
            None => error,
        })?;
    }
    call.allow_interrupt();
    let at = declaration.columns.iter().position(|column| column.starts_with("snapshot_id "));
    let complete = |mut row: Vec<Value>| {
        at.into_iter().for_each(|at| row.insert(at, done.snapshot.into()));
        row
    };
    Ok(done.rows.into_iter().map(complete).collect())
}

struct Done {
    writer: Box<dyn Writer>,
    rows: Vec<Vec<Value>>,
    snapshot: Option<SnapshotId>,
}

fn attempt(
    call: &Call,
    declaration: &Declaration,
    lake: &Lake,
    fields: &Fields,
    retry: &Retry,
) -> Result<Attempt<Done>> {
    // DuckLake reads the catalog on a connection of its own. Starting both views at once makes them agree.
    let start: SnapshotId = call.db.value(&format!(
        "SELECT id::BIGINT, (SELECT max(snapshot_id) FROM {}) FROM ducklake_current_snapshot({})",
        lake.meta("ducklake_snapshot"),
        literal(&lake.name),
    ))?;
    let mut writer = (declaration.open)(call)?;
    if writer.lake().name != lake.name {
        bail!("its names led to the lake \"{}\", and now lead to another. Call it again", lake.name);
    }
    if writer.lake().head != start {
        return Ok(Attempt::overtaken());
    }
    let outcome = match writer.run(call) {
        Err(error) if error.kind == ErrorKind::Busy => return Ok(Attempt::Lost(error)),
        outcome => outcome?,
    };
    if !writer.writes_archive() {
        outcome.targets.iter().try_for_each(|target| writer.lake().refuse_archive(&target.schema, &target.name))?;
    }
    let mut snapshot = None;
    if outcome.changed {
        let fields = fields.or_message(&outcome.message)?;
        if !call.args.flag("dry_run", false)? {
            match landing::commit(call, writer.lake(), &fields, &outcome, retry)? {
                Attempt::Won(id) => snapshot = id,
                Attempt::Lost(error) => return Ok(Attempt::Lost(error)),
            }
        }
    }
    Ok(Attempt::Won(Done { writer, rows: outcome.rows, snapshot }))
}
