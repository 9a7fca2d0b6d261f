//! The one path for catalog edits, which write the metadata database and make no snapshot.
//!
//! An edit reads what it needs and lists its changes, and they are written in that same transaction. Every edit also
//! updates the one row of the format table, so of two that overlap, one conflicts and is worked out again.

use chrono::{DateTime, SecondsFormat};

use super::retry::{Attempt, Retry, is_conflict, with_doubt};
use super::{Backend, Lake, guards, store};
use crate::host::{Call, ErrorKind, Parameter, Plan, Result, Rows, Value, columns};
use crate::sql::{join, literal};

pub const DRY_RUN: &[Parameter] = &[Parameter::flag("dry_run", false)];

/// The changes of one edit, as statements that DuckDB and PostgreSQL both take.
pub struct Edit {
    pub lake: Lake,
    statements: Vec<String>,
}

/// The plan of every catalog edit. `edit` returns the result's rows, and may run more than once.
pub fn plan(
    call: &Call,
    result: &[&'static str],
    lake: Lake,
    edit: impl Fn(&Call, &mut Edit) -> Result<Vec<Vec<Value>>> + 'static,
) -> Result<Plan> {
    guards::refuse_inside_transaction(call)?;
    guards::refuse_unwritable(call, &lake)?;
    Ok(Plan::new(columns(result), move |call| apply(call, &lake, |changes| edit(call, changes)).map(Rows::values)))
}

/// Works an edit out against the lake as it stands, and commits it unless the call is a dry run.
pub fn apply<T>(call: &Call, lake: &Lake, work_out: impl Fn(&mut Edit) -> Result<T>) -> Result<T> {
    let dry_run = call.args.flag("dry_run", false)?;
    Retry::new().run(call, |_| {
        let mut edit = Edit { lake: lake.reopen(&call.db)?, statements: Vec::new() };
        let has_store = store::exists(&edit.lake)?;
        let result = work_out(&mut edit)?;
        if dry_run || edit.statements.is_empty() {
            return Ok(Attempt::Won(result));
        }
        match edit.commit(call, has_store) {
            Ok(()) => Ok(Attempt::Won(result)),
            Err(error) if is_conflict(&error) => Ok(Attempt::Lost(error)),
            // PostgreSQL finds a table that was made after our transaction began.
            Err(error) if !has_store && error.kind == ErrorKind::EntryExists && made_since(call, lake)? => {
                Ok(Attempt::Lost(error))
            }
            Err(error) => Err(error),
        }
    })
}

fn made_since(call: &Call, lake: &Lake) -> Result<bool> {
    store::exists(&lake.reopen(&call.reconnect()?.db)?)
}

/// A time in microseconds since the epoch, as a value to store.
pub fn stored_time(micros: i64) -> Value {
    DateTime::from_timestamp_micros(micros).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Micros, true).into()
}

impl Edit {
    /// Each row holds a value for every column of the table.
    pub fn insert(&mut self, table: &str, rows: &[Vec<Value>]) {
        for rows in rows.chunks(1000) {
            let tuple = |row: &Vec<Value>| format!("({})", join(row.iter().map(|value| self.constant(value)), ", "));
            self.statements.push(format!(
                "INSERT INTO {} VALUES {}",
                self.table(table),
                join(rows.iter().map(tuple), ", ")
            ));
        }
    }

    pub fn delete(&mut self, table: &str, column: &str, value: Value) {
        self.statements.push(format!("DELETE FROM {} WHERE {column} = {}", self.table(table), self.constant(&value)));
    }

    /// The only write to one of DuckLake's own tables. It stores braces as they are.
    pub fn set_snapshot_field(&mut self, snapshots: &[super::SnapshotId], field: &'static str, text: &str) {
        if !snapshots.is_empty() {
            let (table, text) = (self.table("ducklake_snapshot_changes"), self.constant(&text.into()));
            let ids = super::ids::id_list(snapshots);
            self.statements.push(format!("UPDATE {table} SET {field} = {text} WHERE snapshot_id IN {ids}"));
        }
    }

    fn on_server(&self) -> bool {
        self.lake.home.backend == Backend::Postgres
    }

    fn table(&self, table: &str) -> String {
        if self.on_server() { self.lake.home.server_name(table) } else { self.lake.meta(table) }
    }

    fn constant(&self, value: &Value) -> String {
        match value {
            Value::Int(number) => number.to_string(),
            // An E string means the same whatever the server's `standard_conforming_strings`.
            Value::Text(text) if self.on_server() => format!("E{}", literal(&text.replace('\\', r"\\"))),
            Value::Text(text) => literal(text),
            _ => "NULL".to_owned(),
        }
    }

    fn commit(&self, call: &Call, has_store: bool) -> Result<()> {
        let format = self.table(store::FORMAT);
        if has_store {
            self.execute(&format!("UPDATE {format} SET edit_count = edit_count + 1"))?;
        } else {
            for (table, columns) in store::TABLES {
                self.execute(&format!("CREATE TABLE {} ({columns})", self.table(table)))?;
            }
            self.execute(&format!("INSERT INTO {format} VALUES ({}, 1)", store::FORMAT_VERSION))?;
        }
        self.statements.iter().try_for_each(|statement| self.execute(statement))?;
        call.pass_point_of_no_return()?;
        call.db.execute("COMMIT").map(drop).map_err(with_doubt)
    }

    /// The PostgreSQL extension's list of tables may be stale, so its statements go straight to the server.
    fn execute(&self, statement: &str) -> Result<()> {
        let catalog = literal(&self.lake.home.catalog);
        match self.on_server() {
            true => self.lake.db.execute(&format!("CALL postgres_execute({catalog}, {})", literal(statement))),
            false => self.lake.db.execute(statement),
        }
        .map(drop)
    }
}
