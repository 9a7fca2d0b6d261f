//! One call of a SQL function.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::{Caller, Connection, FromValue, Prepared, Result, Value};

/// Arguments by parameter name, positional ones included.
#[derive(Debug, Clone, Default)]
pub struct Arguments(pub BTreeMap<&'static str, Value>);

impl Arguments {
    /// None when the argument is absent or NULL.
    pub fn optional<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        let value = self.0.get(name).unwrap_or(&Value::Null);
        Option::from_value(value).map_err(|error| error.during(format!("argument {name}")))
    }

    pub fn required<T: FromValue>(&self, name: &str) -> Result<T> {
        let Some(value) = self.optional(name)? else { bail!("argument {name} is required and cannot be NULL") };
        Ok(value)
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.optional(name)?.unwrap_or(default))
    }
}

#[derive(Clone)]
pub struct Call {
    pub args: Arguments,
    /// Ours, with the caller's search path and time zone. It sees only what is committed.
    pub db: Arc<Connection>,
    pub caller: Arc<Caller>,
    pub(super) early: Arc<OnceLock<Arc<Prepared>>>,
}

impl Call {
    /// Prepares `sql` once, at bind, and keeps it and its connection for every execution.
    ///
    /// Python finds a DataFrame by its variable only on the caller's thread, and only bind is sure to run there.
    pub fn prepare_at_bind(&self, sql: &str) -> Result<Arc<Prepared>> {
        if let Some(prepared) = self.early.get() {
            return Ok(prepared.clone());
        }
        let prepared = Arc::new(self.db.prepare(sql)?);
        Ok(self.early.get_or_init(|| prepared).clone())
    }

    /// The same connection and caller with other arguments, for a nested call.
    pub fn nested(&self, args: Arguments) -> Self {
        Self { args, db: self.db.clone(), caller: self.caller.clone(), early: Arc::default() }
    }

    /// The same call on a fresh connection.
    pub fn reconnect(&self) -> Result<Self> {
        let db = Arc::new(self.caller.database.connect()?);
        self.caller.carry_over(&db)?;
        Ok(Self { db, ..self.nested(self.args.clone()) })
    }

    /// Whether our own connection is between `BEGIN` and `COMMIT`.
    pub fn in_own_transaction(&self) -> bool {
        self.caller.database.in_transaction(&self.db.context())
    }

    /// Makes all later reads see one state of the catalog, unless a transaction does so already.
    pub fn begin(&self) -> Result<()> {
        if !self.in_own_transaction() {
            self.db.execute("BEGIN")?;
        }
        Ok(())
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.caller.interrupted() {
            bail!("Interrupted!");
        }
        Ok(())
    }
}
