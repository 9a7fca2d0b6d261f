//! How a SQL function is declared, and what it answers with.

use super::{Block, Call, Named, Parameter, Result, Value};

/// One declaration serves registration, `lakeledger_functions()` and the reference page.
pub struct Function {
    pub name: &'static str,
    pub positional: &'static [Parameter],
    pub named: Named,
    pub description: &'static str,
    pub example: &'static str,
    /// Runs at bind to describe the result, and again at each execution. It must write nothing.
    pub plan: fn(&Call) -> Result<Plan>,
}

impl Function {
    pub fn named(&self) -> impl Iterator<Item = &'static Parameter> + use<> {
        self.named.iter().copied().flatten()
    }

    /// Whether it is a writer or a catalog edit. Those, and no others, take `dry_run`.
    pub fn commits(&self) -> bool {
        self.named().any(|parameter| parameter.name == "dry_run")
    }

    pub fn signature(&self) -> String {
        let positional = self.positional.iter().map(|parameter| parameter.name.to_owned());
        let named = self.named().map(|parameter| format!("{} := {}", parameter.name, parameter.default));
        format!("{}({})", self.name, positional.chain(named).collect::<Vec<_>>().join(", "))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ResultColumn {
    pub name: String,
    pub sql_type: String,
}

impl ResultColumn {
    pub fn new(name: impl Into<String>, sql_type: impl Into<String>) -> Self {
        Self { name: name.into(), sql_type: sql_type.into() }
    }
}

/// Result columns from declarations such as `"snapshot_id BIGINT"`.
pub fn columns(declarations: &[&'static str]) -> Vec<ResultColumn> {
    let split = |declaration: &&'static str| declaration.split_once(' ').unwrap_or((declaration, "VARCHAR"));
    declarations.iter().map(split).map(|(name, sql_type)| ResultColumn::new(name, sql_type)).collect()
}

type Run = Box<dyn FnOnce(&Call) -> Result<Rows>>;

/// A result's columns, and the work that yields its rows. The work runs only at execution.
pub struct Plan {
    pub(super) columns: Vec<ResultColumn>,
    pub(super) run: Run,
}

impl Plan {
    pub fn new(columns: Vec<ResultColumn>, run: impl FnOnce(&Call) -> Result<Rows> + 'static) -> Self {
        Self { columns, run: Box::new(run) }
    }
}

/// A query on the call's connection whose leading columns are the result's, in their exact types.
pub struct Query {
    pub sql: String,
    /// Positions to sort by, from 0. They may lie past the result's columns.
    pub order_by: Vec<usize>,
    pub delivery: Delivery,
    /// If each row stands for several of the result: the positions of each one's columns. They come in no order.
    pub facets: Option<Vec<Vec<usize>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Delivery {
    /// The whole result is held in memory. It is the fastest, and only for a small one.
    Held,
    /// The query runs to its end on all threads, and spills as it must.
    Staged,
    /// Rows are made as they are read, where the plan allows.
    Streamed,
}

impl Query {
    pub fn new(sql: String, order_by: Vec<usize>) -> Self {
        Self { sql, order_by, delivery: Delivery::Streamed, facets: None }
    }
}

/// A result's rows. All kinds are pulled only as the caller reads, so a `LIMIT` stops the work.
pub enum Rows {
    Queries(Box<dyn Iterator<Item = Result<Query>> + Send>),
    Values(Box<dyn Iterator<Item = Result<Vec<Value>>> + Send>),
    /// None of them is empty.
    Blocks(Box<dyn Iterator<Item = Result<Block>> + Send>),
}

impl Rows {
    pub fn query(query: Query) -> Self {
        Self::Queries(Box::new(std::iter::once(Ok(query))))
    }

    pub fn values(rows: Vec<Vec<Value>>) -> Self {
        Self::Values(Box::new(rows.into_iter().map(Ok)))
    }
}
