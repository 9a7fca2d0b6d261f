//! One call of a SQL function.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::caller::{DIALECT, NAMES_AND_TIMES};
use super::error::NO_VARIABLES;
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

thread_local! {
    /// Some while [`Call::arguments_of`] waits for the bind callback, which runs on the thread that prepares.
    static CAUGHT: RefCell<Option<Option<Arguments>>> = const { RefCell::new(None) };
}

/// Stops a bind that was only asked for its arguments.
pub(super) fn catch_arguments(args: &Arguments) -> Result<()> {
    CAUGHT.with_borrow_mut(|caught| match caught {
        Some(slot) => {
            *slot = Some(args.clone());
            bail!("only its arguments were wanted")
        }
        None => Ok(()),
    })
}

#[derive(Clone)]
pub struct Call {
    pub args: Arguments,
    /// Ours, with the caller's search path and time zone. It sees only what is committed.
    pub db: Arc<Connection>,
    pub caller: Arc<Caller>,
    /// Whether it is one statement of a `with_transaction`.
    pub is_nested: bool,
    early: Arc<OnceLock<Mutex<Option<Prepared>>>>,
}

impl Call {
    pub(super) fn open(args: Arguments, caller: Arc<Caller>) -> Result<Self> {
        let db = Arc::new(caller.database.connect()?);
        caller.carry_over(&db, NAMES_AND_TIMES)?;
        Ok(Self { args, db, caller, is_nested: false, early: Arc::default() })
    }

    /// Makes a user's query mean on our connection what it does on theirs, or fail. Call it before running one.
    ///
    /// Their variables would read as NULL. A temp macro hides `getvariable`, inside views and macros too, and takes
    /// other arguments so that a use fails to bind. An `error()` in its body would often be folded away.
    pub fn read_as_caller(&self) -> Result<()> {
        self.caller.carry_over(&self.db, DIALECT)?;
        self.db.execute(&format!("CREATE TEMP MACRO IF NOT EXISTS getvariable({NO_VARIABLES}, _) AS NULL")).map(drop)
    }

    /// For a query that is only to be stored, and will read its variables elsewhere.
    pub fn allow_variables(&self) -> Result<()> {
        self.db.execute("DROP MACRO IF EXISTS temp.main.getvariable").map(drop)
    }

    /// Prepares `sql` at bind, and keeps it and its connection for the execution.
    ///
    /// Python finds a DataFrame by its variable only on the caller's thread, and only bind is sure to run there.
    pub fn prepare_at_bind(&self, sql: &str) -> Result<()> {
        let prepared = self.db.prepare(sql)?;
        self.early.get_or_init(|| Mutex::new(Some(prepared)));
        Ok(())
    }

    pub fn has_prepared(&self) -> bool {
        self.early.get().is_some()
    }

    /// Runs what was prepared at bind, if anything. DuckDB crashes on a second run of a `CREATE TABLE AS`.
    pub fn run_prepared(&self) -> Result<()> {
        let Some(kept) = self.early.get() else { return Ok(()) };
        let Some(prepared) = kept.lock().unwrap_or_else(PoisonError::into_inner).take() else {
            bail!("a statement that names a DataFrame runs only once. Prepare it again")
        };
        prepared.execute().map(drop)
    }

    /// The same connection and caller with other arguments, for a nested call.
    pub fn nested(&self, args: Arguments) -> Self {
        Self { args, db: self.db.clone(), caller: self.caller.clone(), is_nested: true, early: Arc::default() }
    }

    /// The arguments in a `CALL` of one of our functions, as DuckDB evaluates and casts them. Nothing runs.
    pub fn arguments_of(&self, statement: &str) -> Result<Arguments> {
        CAUGHT.set(Some(None));
        let prepared = self.db.prepare(statement);
        match CAUGHT.take().flatten() {
            Some(args) => Ok(args),
            None => prepared.and_then(|_| bail!("its arguments must be constants, and its name must be lakeledger's")),
        }
    }

    /// The same call on a fresh connection.
    pub fn reconnect(&self) -> Result<Self> {
        Ok(Self { is_nested: self.is_nested, ..Self::open(self.args.clone(), self.caller.clone())? })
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

    /// Whether our own open transaction sees a temp table or view of this name.
    pub fn has_own_temp_object(&self, name: &str) -> bool {
        self.in_own_transaction() && self.db.context().has_temp_object(name)
    }

    /// Ends our transaction, if one is open, even after an interrupt.
    pub fn roll_back(&self) -> Result<()> {
        let was = self.db.set_shielded(true);
        let result = if self.in_own_transaction() { self.db.execute("ROLLBACK").map(drop) } else { Ok(()) };
        self.db.set_shielded(was);
        result
    }

    /// The last check for an interrupt before a commit. From here on, the call's work is seen through.
    pub fn pass_point_of_no_return(&self) -> Result<()> {
        if !self.db.set_shielded(true) {
            self.check_interrupt().inspect_err(|_| self.allow_interrupt())?;
        }
        Ok(())
    }

    /// Takes back [`Self::pass_point_of_no_return`], after a commit that failed.
    pub fn allow_interrupt(&self) {
        self.db.set_shielded(false);
    }

    /// Whether `SET` may change a setting. Trying and failing would abort our transaction.
    pub fn can_set(&self, setting: &str) -> bool {
        let allowed = || self.caller.setting::<Vec<String>>("allowed_configs").unwrap_or_default();
        !self.caller.setting("lock_configuration").unwrap_or(false) || allowed().iter().any(|name| name == setting)
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.caller.interrupted() {
            bail!("Interrupted!");
        }
        Ok(())
    }
}
