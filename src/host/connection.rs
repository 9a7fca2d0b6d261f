//! A connection of our own to the caller's database.

use std::any::Any;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use libduckdb_sys as ffi;

use super::cells::Cells;
use super::chunk::Chunk;
use super::context::Context;
use super::failure::from_duckdb;
use super::handle::{Owned, borrowed_text, c_text};
use super::layout::Database;
use super::premises::Premises;
use super::types::LogicalType;
use super::{Error, ErrorKind, FromValue, Result, Row, stall};

/// The search path of our own SQL, on which no macro of a user's can stand in for a built-in function.
pub const BUILT_INS_ONLY: &str = "system.main";

/// Closing it rolls back its transaction and drops its temp tables. Every method runs exactly one statement.
pub struct Connection {
    handle: Owned<ffi::_duckdb_connection>,
    pub(super) database: Database,
    cancelled: AtomicBool,
    /// While set, the caller's interrupt is not passed on.
    shielded: AtomicBool,
    kept: Mutex<Option<Box<dyn Any + Send>>>,
    /// Those of its present transaction. A reader checks them before it hands over rows.
    pub premises: Premises,
}

// SAFETY: DuckDB locks a connection for each statement, and `duckdb_interrupt` is made for other threads.
unsafe impl Sync for Connection {}

impl Connection {
    /// # Safety
    /// Something keeps `database` alive, as another open connection does.
    pub(super) unsafe fn open(database: Database) -> Result<Self> {
        // SAFETY: the caller's promise.
        let handle = unsafe { database.connect() }?;
        let (kept, premises) = Default::default();
        Ok(Self { handle, database, cancelled: false.into(), shielded: false.into(), kept, premises })
    }

    /// The first connection, on which the database's layout is learned.
    ///
    /// # Safety
    /// `handle` is live, and the version check has passed.
    pub(super) unsafe fn first(handle: ffi::duckdb_database) -> Result<Self> {
        // SAFETY: the caller's promise.
        let mut first = unsafe { Self::open(Database::unmeasured(handle)) }?;
        let measured = first.database.measured(&first.context(), &|sql| first.execute(sql), || first.interrupt())?;
        first.database = measured;
        Ok(first)
    }

    /// A new connection to the same database, with none of this one's settings and outside its transaction.
    pub fn sibling(&self) -> Result<Self> {
        // SAFETY: this connection keeps the database alive.
        let sibling = unsafe { Self::open(self.database) }?;
        sibling.set_search_path(BUILT_INS_ONLY).map(|()| sibling)
    }

    /// Carries one value from bind to execution. It must not hold this connection, which would then never close.
    pub fn keep<T: Any + Send>(&self, value: T) {
        *self.kept.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(value));
    }

    pub fn kept<T: Any + Clone>(&self) -> Option<T> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).as_ref()?.downcast_ref().cloned()
    }

    pub(super) fn search_path(&self) -> Result<String> {
        self.context().text_setting("search_path")
    }

    pub fn set_search_path(&self, path: &str) -> Result<()> {
        if self.search_path()? != path {
            self.execute(&format!("SET SESSION search_path = '{}'", path.replace('\'', "''")))?;
        }
        Ok(())
    }

    /// Turns a BOOLEAN setting on for the whole database. False if it is unknown, or off and locked.
    pub fn turn_on(&self, setting: &'static str) -> Result<bool> {
        let context = self.context();
        match context.read::<Option<bool>>(setting)? {
            Some(false) if context.can_set(setting) => {
                self.execute(&format!("SET GLOBAL {setting} = true")).map(|_| true)
            }
            state => Ok(state == Some(true)),
        }
    }

    /// Whether the host is DuckDB 2, and not 1.5.
    pub fn is_version_2(&self) -> bool {
        // SAFETY: a static string.
        unsafe { borrowed_text(ffi::duckdb_library_version()) }.starts_with("v2")
    }

    pub fn in_transaction(&self) -> bool {
        self.database.in_transaction(&self.context())
    }

    /// Whether a DuckDB database, even a hidden one, has this table. None for another kind of database.
    ///
    /// The open transaction must have read from it.
    pub fn has_native_table(&self, database: &str, schema: &str, name: &str) -> Option<bool> {
        self.context().has_native_table(database, schema, name)
    }

    pub(super) fn raw(&self) -> ffi::duckdb_connection {
        self.handle.raw()
    }

    pub(super) fn context(&self) -> Context<'_> {
        let mut raw = null_mut();
        // SAFETY: a live connection gives a new handle.
        unsafe {
            ffi::duckdb_connection_get_client_context(self.raw(), &mut raw);
            Context::own(raw)
        }
    }

    pub(super) fn interrupt(&self) {
        if !self.shielded.load(Ordering::SeqCst) {
            // SAFETY: a live connection.
            unsafe { ffi::duckdb_interrupt(self.raw()) }
        }
    }

    /// Returns the earlier state.
    pub(super) fn set_shielded(&self, shielded: bool) -> bool {
        self.shielded.swap(shielded, Ordering::SeqCst)
    }

    /// DuckDB forgets an interrupt when the next statement starts, so a cancelled connection refuses to start one.
    pub(super) fn set_cancelled(&self, cancelled: bool) {
        self.cancelled.store(cancelled, Ordering::Relaxed);
    }

    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) && !self.shielded.load(Ordering::SeqCst) {
            return Err(Error::of_kind(ErrorKind::Interrupted, "Interrupted!"));
        }
        Ok(())
    }

    /// Binds a statement without running it. More than one statement is an error.
    pub fn prepare(&self, sql: &str) -> Result<Prepared> {
        self.check_cancelled()?;
        let (sql, mut raw) = (c_text(sql)?, null_mut());
        // SAFETY: the handle is ours to free even when preparing failed, and the message is copied out of it.
        unsafe {
            let state = ffi::duckdb_prepare(self.raw(), sql.as_ptr(), &mut raw);
            let prepared = Prepared(Owned::new(raw, ffi::duckdb_destroy_prepare));
            if state != ffi::DuckDBSuccess {
                return Err(from_duckdb(&borrowed_text(ffi::duckdb_prepare_error(raw))));
            }
            Ok(prepared)
        }
    }

    /// Runs a statement and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str) -> Result<i64> {
        self.prepare(sql)?.execute()
    }

    /// As [`Self::execute`], for a user's statement that DuckDB may expand into several, as it does a `PIVOT`.
    pub fn execute_as_written(&self, sql: &str) -> Result<i64> {
        match self.prepare(sql) {
            Ok(prepared) => prepared.run(ffi::duckdb_execute_prepared)?.count(),
            Err(error) if error.kind == ErrorKind::SeveralStatements => self.materialize(sql)?.count(),
            Err(error) => Err(error),
        }
    }

    /// All rows of a query. Columns are BOOLEAN, INTEGER, BIGINT, DOUBLE, VARCHAR, BLOB, times, or lists of those.
    pub fn query(&self, sql: &str) -> Result<Vec<Row>> {
        self.prepare(sql)?.run(ffi::duckdb_execute_prepared)?.all_rows()
    }

    /// As [`Self::query`], for a `SELECT` that scans files.
    pub fn query_files(&self, sql: &str) -> Result<Vec<Row>> {
        self.deferred(sql)?.run(ffi::duckdb_execute_prepared)?.all_rows()
    }

    /// A prepared file scan is planned again when it runs. As the argument of `query`, it is planned only then.
    fn deferred(&self, select: &str) -> Result<Prepared> {
        self.prepare_with("FROM system.main.query($1)", select)
    }

    /// A statement with its one parameter bound.
    pub(super) fn prepare_with(&self, sql: &str, text: &str) -> Result<Prepared> {
        let (prepared, text) = (self.prepare(sql)?, c_text(text)?);
        // SAFETY: a live statement with one parameter, and DuckDB copies the text.
        if unsafe { ffi::duckdb_bind_varchar(prepared.0.raw(), 1, text.as_ptr()) } != ffi::DuckDBSuccess {
            bail!("internal error: a text could not be passed as a parameter");
        }
        Ok(prepared)
    }

    /// The first value of a query that always has a row.
    pub fn value<T: FromValue>(&self, sql: &str) -> Result<T> {
        let rows = self.query(sql)?;
        let Some(row) = rows.first() else { bail!("internal error: a query returned no row") };
        row.get(0)
    }

    /// A query's rows, a chunk at a time. The next statement on this connection ends the stream with an error.
    pub fn stream(self: &Arc<Self>, sql: &str) -> Result<Stream> {
        // With `explain_output = 'all'` there are several plans, and the physical one is last.
        let plan = self.query(&format!("EXPLAIN (FORMAT JSON) {sql}"))?.last().map(|row| row.get::<String>(1));
        match plan.transpose()?.is_some_and(|plan| stall::may_stall(&plan)) {
            true => self.stream_as_written(&stall::staged(sql)),
            false => self.stream_as_written(sql),
        }
    }

    /// The rows of a `SELECT` that has run to its end, in no order.
    pub fn stream_staged(self: &Arc<Self>, sql: &str) -> Result<Stream> {
        self.start(self.deferred(&stall::staged(sql))?, sql)
    }

    /// For a query that cannot stall, as a sorted one cannot.
    pub fn stream_as_written(self: &Arc<Self>, sql: &str) -> Result<Stream> {
        self.start(self.prepare(sql)?, sql)
    }

    fn start(self: &Arc<Self>, prepared: Prepared, sql: &str) -> Result<Stream> {
        let mut stream =
            prepared.run(ffi::duckdb_execute_prepared_streaming).map_err(|error| self.unmask(error, sql))?;
        stream.origin = Some((self.clone(), sql.to_owned()));
        Ok(stream)
    }

    /// When a worker thread meets an error, DuckDB's stream may throw it away and say only that it was interrupted. Only
    /// a second run, which does not stream, can then tell the cause. No other failure is run again.
    fn unmask(&self, error: Error, sql: &str) -> Error {
        if error.kind != ErrorKind::Interrupted || self.check_cancelled().is_err() {
            return error;
        }
        // The failure has aborted any transaction. A query that needed one of its temp tables no longer binds.
        let _ = self.materialize("ROLLBACK");
        self.prepare(&format!("EXPLAIN ANALYZE {sql}")).ok().and_then(|again| again.execute().err()).unwrap_or(error)
    }

    /// Runs a query to its end on all threads, binding it once. A prepared file scan is bound again when it runs.
    pub(super) fn materialize(&self, sql: &str) -> Result<Stream> {
        self.check_cancelled()?;
        let sql = c_text(sql)?;
        // SAFETY: a live connection, and a zeroed result to fill.
        Stream::filled_by(|result| unsafe { ffi::duckdb_query(self.raw(), sql.as_ptr(), result) })
    }
}

impl Drop for Connection {
    /// Closing rolls back, and once a fatal error has invalidated the database, DuckLake's rollback throws from a
    /// destructor. Such a connection is leaked instead.
    fn drop(&mut self) {
        self.set_shielded(true);
        if self.materialize("ROLLBACK").is_err_and(|error| error.kind == ErrorKind::Invalidated) {
            self.handle.leak();
        }
    }
}

pub struct Prepared(Owned<ffi::_duckdb_prepared_statement>);

// SAFETY: running a statement takes its connection's lock, and the rest only reads.
unsafe impl Sync for Prepared {}

pub(super) type Queued = Owned<ffi::_duckdb_pending_result>;

type Runner = unsafe fn(ffi::duckdb_prepared_statement, *mut ffi::duckdb_result) -> ffi::duckdb_state;

impl Prepared {
    /// Runs the statement and returns the number of rows that it changed.
    pub fn execute(&self) -> Result<i64> {
        let mut stream = self.run(ffi::duckdb_execute_prepared)?;
        // SAFETY: a live result.
        Ok(unsafe { ffi::duckdb_rows_changed(&mut stream.result) } as i64)
    }

    /// Leaves the statement for DuckDB's workers to run. Its result is never read.
    pub(super) fn queue(&self) -> Queued {
        let mut raw = null_mut();
        // SAFETY: a live statement. The handle is ours to free even when queueing failed.
        unsafe {
            ffi::duckdb_pending_prepared(self.0.raw(), &mut raw);
            Owned::new(raw, ffi::duckdb_destroy_pending)
        }
    }

    fn run(&self, runner: Runner) -> Result<Stream> {
        // SAFETY: a live statement, and a zeroed result to fill.
        Stream::filled_by(|result| unsafe { runner(self.0.raw(), result) })
    }

    pub(super) fn types(&self) -> Vec<LogicalType> {
        let raw = self.0.raw();
        // SAFETY: each index is below the count, and each type is a new handle.
        unsafe {
            (0..ffi::duckdb_prepared_statement_column_count(raw))
                .map(|i| LogicalType::own(ffi::duckdb_prepared_statement_column_logical_type(raw, i)))
                .collect()
        }
    }
}

/// A query's result.
pub struct Stream {
    result: ffi::duckdb_result,
    /// Where a streamed result came from.
    origin: Option<(Arc<Connection>, String)>,
}

// SAFETY: a result is not tied to the thread that made it.
unsafe impl Send for Stream {}

impl Stream {
    fn filled_by(run: impl FnOnce(*mut ffi::duckdb_result) -> ffi::duckdb_state) -> Result<Self> {
        // SAFETY: all zeroes is the empty result.
        let mut stream = Self { result: unsafe { std::mem::zeroed() }, origin: None };
        if run(&mut stream.result) != ffi::DuckDBSuccess {
            return Err(stream.error().unwrap_or_else(|| Error::new("a statement failed with no message")));
        }
        Ok(stream)
    }

    /// The rows that a statement changed, or else those that it returned, as with `RETURNING`.
    fn count(mut self) -> Result<i64> {
        // SAFETY: a live result.
        let changed = unsafe { ffi::duckdb_rows_changed(&mut self.result) } as i64;
        // SAFETY: a live result, and a copy of it is only looked at.
        let kind = unsafe { ffi::duckdb_result_return_type(self.result) };
        // `CREATE TABLE AS` is said to return nothing, and has its count in a row.
        if kind == ffi::duckdb_result_type_DUCKDB_RESULT_TYPE_NOTHING && *self.names() == ["Count"] {
            return self.all_rows()?.first().map_or(Ok(0), |row| row.get(0));
        }
        if kind != ffi::duckdb_result_type_DUCKDB_RESULT_TYPE_QUERY_RESULT {
            return Ok(changed);
        }
        let mut returned = 0;
        while let Some(chunk) = self.next_chunk()? {
            returned += chunk.len() as i64;
        }
        Ok(returned)
    }

    fn error(&mut self) -> Option<Error> {
        // SAFETY: the message is null or belongs to the result, and is copied.
        let message = unsafe { borrowed_text(ffi::duckdb_result_error(&mut self.result)) };
        (!message.is_empty()).then(|| from_duckdb(&message))
    }

    pub(super) fn types(&mut self) -> Vec<LogicalType> {
        // SAFETY: each index is below the count, and each type is a new handle.
        unsafe {
            (0..ffi::duckdb_column_count(&mut self.result))
                .map(|i| LogicalType::own(ffi::duckdb_column_logical_type(&mut self.result, i)))
                .collect()
        }
    }

    /// An error in mid-stream looks like the end, so the end is checked for one.
    pub(super) fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        // SAFETY: a live result gives null or a new chunk.
        let chunk = unsafe { Owned::new(ffi::duckdb_fetch_chunk(self.result), ffi::duckdb_destroy_data_chunk) };
        match chunk.present() {
            Some(chunk) => Ok(Some(Chunk(chunk))),
            None => match (self.error(), &self.origin) {
                (Some(error), Some((db, sql))) => Err(db.unmask(error, sql)),
                (error, _) => error.map_or(Ok(None), Err),
            },
        }
    }

    /// Calls `take` with the columns of each chunk.
    pub fn each_chunk(mut self, mut take: impl FnMut(&[Cells]) -> Result<()>) -> Result<()> {
        while let Some(chunk) = self.next_chunk()? {
            // SAFETY: fetched chunks are flat, and this one outlives its cells.
            take(&unsafe { Cells::of_chunk(chunk.0.raw()) }?)?;
        }
        Ok(())
    }

    fn all_rows(mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(more) = self.next_rows()? {
            rows.extend(more);
        }
        Ok(rows)
    }

    /// The next rows, or None at the end.
    pub fn next_rows(&mut self) -> Result<Option<Vec<Row>>> {
        self.next_chunk()?.map(|chunk| chunk.rows(&self.names())).transpose()
    }

    fn names(&mut self) -> Arc<[String]> {
        // SAFETY: each index is below the count, and each name is copied out of the live result.
        unsafe {
            (0..ffi::duckdb_column_count(&mut self.result))
                .map(|i| borrowed_text(ffi::duckdb_column_name(&mut self.result, i)))
                .collect()
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the result is ours, and an empty one may be destroyed too.
        unsafe { ffi::duckdb_destroy_result(&mut self.result) }
    }
}
