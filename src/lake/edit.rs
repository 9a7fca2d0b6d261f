//! The one path for catalog edits, which write the metadata database and make no snapshot.
//!
//! An edit reads what it needs and lists its changes, and they are written in that same transaction. Every edit also
//! updates the one row of the format table, so of two that overlap, one conflicts and is worked out again.

use std::collections::BTreeMap;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::Value as Json;

use super::log::{self, Entry};
use super::retry::{Attempt, Retry, is_conflict, with_doubt};
use super::{Backend, Lake, ObjectId, SnapshotId, guards, id_list, settings, store};
use crate::host::{Call, ErrorKind, Parameter, Plan, Result, Rows, Value, columns};
use crate::sql::{join, literal};

pub const DRY_RUN: &[Parameter] = &[Parameter::flag("dry_run", false)];

pub const REASON: &[Parameter] = &[Parameter::text("reason")];

const CHANGES: &str = "ducklake_snapshot_changes";

/// The changes of one edit, as statements that DuckDB and PostgreSQL both take.
pub struct Edit {
    pub lake: Lake,
    /// Who makes it, when and why, unless an entry of the log says otherwise. The time is in microseconds.
    pub by: Option<String>,
    pub at: i64,
    pub reason: Option<String>,
    /// The id of the log's last entry, counting this edit's.
    pub last_entry: i64,
    statements: Vec<String>,
}

/// The plan of every catalog edit. `edit` returns the result's rows, and may run more than once.
pub fn plan(
    call: &Call,
    result: &[&'static str],
    lake: Lake,
    edit: impl Fn(&Call, &mut Edit) -> Result<Vec<Vec<Value>>> + 'static,
) -> Result<Plan> {
    admit(call, &lake)?;
    Ok(Plan::new(columns(result), move |call| apply(call, &lake, |changes| edit(call, changes)).map(Rows::values)))
}

/// The refusals at bind.
pub fn admit(call: &Call, lake: &Lake) -> Result<()> {
    guards::refuse_inside_transaction(call).and_then(|()| guards::refuse_unwritable(call, lake))
}

/// Works an edit out against the lake as it stands, and commits it unless the call is a dry run.
pub fn apply<T>(call: &Call, lake: &Lake, work_out: impl Fn(&mut Edit) -> Result<T>) -> Result<T> {
    let dry_run = call.args.flag("dry_run", false)?;
    Retry::new().run(call, |_| {
        let lake = lake.reopen(&call.db)?;
        let format = store::format(&lake)?;
        let last = store::read(&lake, store::LOG, "coalesce(max(entry_id), 0)", "", |row| row.get(0))?;
        let (by, reason) =
            (settings::author(call, "author", call.args.optional("author")?)?, call.args.optional("reason")?);
        let (at, last_entry) = (Utc::now().timestamp_micros(), last.first().copied().unwrap_or(0));
        let mut edit = Edit { lake, by, at, reason, last_entry, statements: Vec::new() };
        if format == 1 {
            edit.append(log::of_format_1(&edit.lake)?);
        }
        let migration = edit.statements.len();
        let result = work_out(&mut edit)?;
        if dry_run || edit.statements.len() == migration {
            return Ok(Attempt::Won(result));
        }
        match edit.commit(call, format) {
            Ok(()) => Ok(Attempt::Won(result)),
            Err(error) if is_conflict(&error) => Ok(Attempt::Lost(error)),
            // PostgreSQL finds a table that was made after our transaction began.
            Err(error) if error.kind == ErrorKind::EntryExists && format_now(call, &edit.lake)? > format => {
                Ok(Attempt::Lost(error))
            }
            Err(error) => Err(error),
        }
    })
}

fn format_now(call: &Call, lake: &Lake) -> Result<usize> {
    store::format(&lake.reopen(&call.reconnect()?.db)?)
}

/// A time in microseconds since the epoch, as a value to store.
pub fn stored_time(micros: i64) -> Value {
    DateTime::from_timestamp_micros(micros).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Micros, true).into()
}

impl Edit {
    /// Logs what this edit did, in its name.
    pub fn log(&mut self, entry: Entry) {
        let (at, by) = (entry.at.or(Some(self.at)), entry.by.clone().or(self.by.clone()));
        self.append(vec![Entry { at, by, reason: entry.reason.clone().or(self.reason.clone()), ..entry }]);
    }

    /// Logs entries as they are, but for their ids.
    pub fn append(&mut self, entries: Vec<Entry>) {
        let row = |(id, entry): (i64, Entry)| -> Vec<Value> {
            let Entry { at, by, action, subject, snapshot, old_value, new_value, reason, detail, .. } = entry;
            let first = [
                id.into(),
                at.map_or(Value::Null, stored_time),
                by.into(),
                action.into(),
                subject.into(),
                snapshot.into(),
            ];
            first.into_iter().chain([old_value, new_value, reason, detail].map(Value::from)).collect()
        };
        let rows: Vec<_> = (self.last_entry + 1..).zip(entries).map(row).collect();
        self.last_entry += rows.len() as i64;
        self.insert(store::LOG, &rows);
    }

    /// Each row holds a value for every column of the table.
    pub fn insert(&mut self, table: &str, rows: &[Vec<Value>]) {
        self.insert_into(table, "", rows);
    }

    fn insert_into(&mut self, table: &str, columns: &str, rows: &[Vec<Value>]) {
        for rows in rows.chunks(1000) {
            let tuple = |row: &Vec<Value>| {
                format!("({})", join(row.iter().map(|value| constant(value, self.on_server())), ", "))
            };
            self.statements.push(format!(
                "INSERT INTO {} {columns} VALUES {}",
                self.table(table),
                join(rows.iter().map(tuple), ", ")
            ));
        }
    }

    pub fn delete(&mut self, table: &str, column: &str, value: Value) {
        let (table, value) = (self.table(table), constant(&value, self.on_server()));
        self.statements.push(format!("DELETE FROM {table} WHERE {column} = {value}"));
    }

    /// It stores braces as they are.
    pub fn set_snapshot_field(&mut self, snapshots: &[SnapshotId], field: &'static str, text: &str) {
        if !snapshots.is_empty() {
            let (table, text) = (self.table(CHANGES), constant(&text.into(), self.on_server()));
            let ids = id_list(snapshots);
            self.statements.push(format!("UPDATE {table} SET {field} = {text} WHERE snapshot_id IN {ids}"));
        }
    }

    /// Deletes some snapshots' rows of changes, and adds others that have only `changes_made`.
    pub fn replace_snapshot_changes(&mut self, gone: &[SnapshotId], new: BTreeMap<SnapshotId, String>) {
        if !gone.is_empty() {
            self.statements.push(format!("DELETE FROM {} WHERE snapshot_id IN {}", self.table(CHANGES), id_list(gone)));
        }
        let row = |(id, changes): (SnapshotId, String)| vec![id.into(), changes.into()];
        self.insert_into(CHANGES, "(snapshot_id, changes_made)", &new.into_iter().map(row).collect::<Vec<_>>());
    }

    /// Those of one column, or of all.
    pub fn delete_statistics(&mut self, table: ObjectId, column: Option<i64>) {
        let (stats, column) =
            (self.table("ducklake_table_column_stats"), column.map(|id| format!(" AND column_id = {id}")));
        self.statements.push(format!("DELETE FROM {stats} WHERE table_id = {table}{}", column.unwrap_or_default()));
    }

    pub fn set_erasure(&mut self, erasure: &store::Erasure) {
        let store::Erasure { id, table, table_name, reason, first_snapshot, rows, versions, is_finished } =
            erasure.clone();
        let first = [id.into(), table.into(), table_name.into(), reason.into(), first_snapshot.into()];
        self.delete(store::ERASURES, "erasure_id", id.into());
        self.insert(store::ERASURES, &[[&first[..], &[rows, versions, is_finished.into()].map(Value::from)].concat()]);
    }

    fn on_server(&self) -> bool {
        self.lake.home.backend == Backend::Postgres
    }

    fn table(&self, table: &str) -> String {
        if self.on_server() { self.lake.home.server_name(table) } else { self.lake.meta(table) }
    }

    /// `stored` is the format that the lake had.
    fn commit(&self, call: &Call, stored: usize) -> Result<()> {
        let (format, version) = (self.table(store::FORMAT), store::FORMAT_VERSION);
        if stored > 0 {
            self.execute(&format!("UPDATE {format} SET edit_count = edit_count + 1, version = {version}"))?;
        }
        for (table, columns) in store::MIGRATIONS[stored..].iter().copied().flatten() {
            self.execute(&format!("CREATE TABLE {} ({columns})", self.table(table)))?;
        }
        if stored == 0 {
            self.execute(&format!("INSERT INTO {format} VALUES ({version}, 1)"))?;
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

/// A value as DuckDB or else PostgreSQL reads it. Lists and structs are stored as JSON.
fn constant(value: &Value, on_server: bool) -> String {
    // An E string means the same whatever the server's `standard_conforming_strings`.
    let text = |text: &str| if on_server { format!("E{}", literal(&text.replace('\\', r"\\"))) } else { literal(text) };
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Double(number) => format!("'{number:e}'::FLOAT8"),
        Value::Text(words) | Value::Time(words) => text(words),
        Value::Blob(bytes) => {
            let hex = join(bytes.iter().map(|byte| format!("{byte:02x}")), "");
            if on_server { format!("decode('{hex}', 'hex')") } else { format!("unhex('{hex}')") }
        }
        Value::Interval { months, micros } => text(&interval(*months, *micros)),
        Value::List(_) | Value::Pairs(_) => text(&json(value).to_string()),
    }
}

fn interval(months: i32, micros: i128) -> String {
    format!("{months} months {micros} microseconds")
}

fn json(value: &Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Double(number) if number.is_finite() => (*number).into(),
        Value::Double(number) => number.to_string().into(),
        Value::Text(text) | Value::Time(text) => text.as_str().into(),
        Value::Blob(bytes) => bytes.as_slice().into(),
        Value::Interval { months, micros } => interval(*months, *micros).into(),
        Value::List(items) => items.iter().map(json).collect(),
        Value::Pairs(pairs) => pairs.iter().map(|(name, value)| Json::from([json(name), json(value)])).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_null_is_stored_as_null() {
        let pair = Value::Pairs(vec![("it's".into(), vec![0.5, f64::NAN].into())]);
        let values = [Value::Null, true.into(), 0.1.into(), f64::NEG_INFINITY.into(), Value::Blob(vec![0, 255]), pair];
        let stored =
            ["NULL", "true", "'1e-1'::FLOAT8", "'-inf'::FLOAT8", "unhex('00ff')", r#"'[["it''s",[0.5,"NaN"]]]'"#];
        assert_eq!(values.map(|value| constant(&value, false)), stored);
    }
}
