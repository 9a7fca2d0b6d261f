//! Hands a function's rows to the caller, a chunk at a time and without copying a query's.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use libduckdb_sys as ffi;

use super::caller::Lease;
use super::chunk::{Chunk, Vector, write_block};
use super::types::LogicalType;
use super::watcher::Watcher;
use super::{Arguments, Call, Caller, Delivery, Function, Query, Result, ResultColumn, Rows, Stream, Value};

/// What bind learned, kept for each execution.
pub struct Bound {
    pub function: &'static Function,
    pub columns: Vec<ResultColumn>,
    /// Fingerprints of the columns' types.
    pub types: Vec<String>,
    args: Arguments,
    /// The call at bind, whose connection serves the first execution.
    first: Mutex<Option<Call>>,
    /// The thread that bound it, which is usually the one that will wait for its result.
    pub thread: std::thread::ThreadId,
    lease: Lease,
}

impl Bound {
    pub fn new(
        function: &'static Function,
        columns: Vec<ResultColumn>,
        types: Vec<String>,
        call: Call,
        lease: Lease,
    ) -> Self {
        let (args, thread) = (call.args.clone(), std::thread::current().id());
        Self { function, columns, types, args, first: Mutex::new(Some(call)), thread, lease }
    }

    pub fn caller(&self) -> &Caller {
        &self.lease.0
    }

    /// An execution owns its connection, whose closing ends its transaction. Only a statement that was prepared at bind
    /// keeps that one for all.
    fn call(&self) -> Result<Call> {
        let mut first = self.first.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = first.take_if(|call| !call.has_prepared()).or_else(|| first.clone());
        kept.map_or_else(|| Call::open(self.function.named, self.args.clone(), self.lease.0.clone()), Ok)
    }
}

/// For each result row that a row of a stream stands for, the stream's column for each projected one.
type Facets = Vec<Vec<usize>>;

/// One execution. Fields drop in order: results first, then the watcher, then the connection.
pub struct Relay {
    /// The caller's vectors point into this until its next request.
    lent: Option<Chunk>,
    /// The facets of that chunk that are still to be handed over.
    waiting: Range<usize>,
    stream: Option<(Stream, Facets)>,
    rows: Rows,
    /// The result columns that the caller reads, in its order.
    projection: Vec<usize>,
    _watcher: Watcher,
    call: Call,
}

impl Relay {
    pub fn start(bound: &Bound, projection: Vec<usize>) -> Result<Self> {
        let call = bound.call()?;
        let watcher = Watcher::start(&call)?;
        call.start_afresh()?;
        let plan = (bound.function.plan)(&call)?;
        if plan.columns != bound.columns {
            bail!("its result columns have changed since this statement was prepared. Prepare it again");
        }
        let rows = (plan.run)(&call)?;
        Ok(Self { lent: None, waiting: 0..0, stream: None, rows, projection, _watcher: watcher, call })
    }

    /// Fills `output` and returns its row count, which is 0 only at the end.
    ///
    /// # Safety
    /// `output` is the chunk that DuckDB passed to the scan, with one vector for each projected column.
    pub unsafe fn fill(&mut self, bound: &Bound, output: ffi::duckdb_data_chunk) -> Result<usize> {
        // SAFETY: the caller's promise.
        let count = unsafe { self.next_rows(bound, output) };
        // A writer that another commit overtakes runs again instead.
        if !bound.function.commits() {
            self.call.db.premises.check(|query| self.call.db.sibling()?.value(query))?;
        }
        count
    }

    /// # Safety
    /// As for [`Self::fill`].
    unsafe fn next_rows(&mut self, bound: &Bound, output: ffi::duckdb_data_chunk) -> Result<usize> {
        let queries = match &mut self.rows {
            // SAFETY: the caller's promise.
            Rows::Values(rows) => return unsafe { write_values(rows, &self.projection, output) },
            Rows::Blocks(blocks) => {
                // SAFETY: the caller's promise.
                return blocks.next().map_or(Ok(0), |block| unsafe { write_block(&block?, &self.projection, output) });
            }
            Rows::Queries(queries) => queries,
        };
        loop {
            if let Some((stream, facets)) = &mut self.stream {
                if let Some((facet, chunk)) = self.waiting.next().zip(self.lent.as_ref()) {
                    for (to, &from) in (0..).zip(&facets[facet]) {
                        // SAFETY: each chunk has its column, and `open` found their types equal.
                        unsafe {
                            let from = ffi::duckdb_data_chunk_get_vector(chunk.0.raw(), from as u64);
                            ffi::duckdb_vector_reference_vector(ffi::duckdb_data_chunk_get_vector(output, to), from);
                        }
                    }
                    return Ok(chunk.len());
                }
                match stream.next_chunk()? {
                    Some(chunk) if chunk.len() == 0 => {}
                    Some(chunk) => (self.lent, self.waiting) = (Some(chunk), 0..facets.len()),
                    None => self.stream = None,
                }
                continue;
            }
            let Some(query) = queries.next().transpose()? else { return Ok(0) };
            self.stream = Some(open(&self.call, bound, &self.projection, &query)?);
        }
    }
}

fn open(call: &Call, bound: &Bound, projection: &[usize], query: &Query) -> Result<(Stream, Facets)> {
    let whole = [Vec::from_iter(0..bound.columns.len())];
    let facets = query.facets.as_deref().unwrap_or(&whole);
    let width = facets.iter().flatten().chain(&query.order_by).fold(0, |width, position| width.max(position + 1));
    let projected = || facets.iter().map(|facet| projection.iter().map(|&column| facet[column]));
    let read = Vec::from_iter(projected().flatten().collect::<BTreeSet<_>>());
    let facets: Facets =
        projected().map(|facet| facet.map(|position| read.partition_point(|&own| own < position)).collect()).collect();
    let list = |items: Vec<String>| items.join(", ");
    let mut sql = format!(
        "SELECT {} FROM ({}) relayed({})",
        list(read.iter().map(|position| format!("r{position}")).collect()),
        query.sql,
        list((0..width).map(|position| format!("r{position}")).collect()),
    );
    if !query.order_by.is_empty() {
        sql += " ORDER BY ";
        sql += &list(query.order_by.iter().map(|position| format!("r{position} ASC NULLS FIRST")).collect());
    }
    let mut stream = match query.delivery {
        Delivery::Held => call.db.materialize(&sql)?,
        _ if !query.order_by.is_empty() => call.db.stream_as_written(&sql)?,
        Delivery::Staged => call.db.stream_staged(&sql)?,
        Delivery::Streamed => call.db.stream(&sql)?,
    };
    // Referencing a vector of another type throws.
    let found = stream.types().iter().map(LogicalType::fingerprint).collect::<Vec<_>>();
    let wanted = || projection.iter().map(|&position| &bound.types[position]);
    if !facets.iter().all(|facet| facet.iter().map(|&column| &found[column]).eq(wanted())) {
        bail!("its result types have changed since this statement was prepared. Prepare it again");
    }
    Ok((stream, facets))
}

/// # Safety
/// As [`Relay::fill`].
unsafe fn write_values(
    rows: &mut dyn Iterator<Item = Result<Vec<Value>>>,
    projection: &[usize],
    output: ffi::duckdb_data_chunk,
) -> Result<usize> {
    // SAFETY: the output's vectors are flat, and hold `duckdb_vector_size` rows.
    unsafe {
        let vector = |column| Vector::new(ffi::duckdb_data_chunk_get_vector(output, column));
        let vectors: Vec<Vector> = (0..projection.len() as u64).map(vector).collect();
        let mut count = 0;
        for row in rows.take(ffi::duckdb_vector_size() as usize) {
            let row = row?;
            for (vector, &position) in vectors.iter().zip(projection) {
                vector.write(count, &row[position])?;
            }
            count += 1;
        }
        Ok(count)
    }
}
