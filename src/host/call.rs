//! One call of a SQL function.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::caller::{DIALECT, TIMES};
use super::failure::NO_VARIABLES;
use super::{BUILT_INS_ONLY, Caller, Connection, Error, ErrorKind, FromValue, Named, Prepared, Result, Value};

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

/// By default DuckDB 2.0 aborts a transaction on any error. Unlike its `current_` twin, this can be set for one session.
const ABORT_POLICY: &str = "default_transaction_invalidation_policy";

#[derive(Clone)]
pub struct Call {
    /// The named parameters that its function has.
    pub named: Named,
    pub args: Arguments,
    /// Ours, with the caller's time zone. It sees only what is committed.
    pub db: Arc<Connection>,
    pub caller: Arc<Caller>,
    /// Whether it is one statement of a `with_transaction`.
    pub is_nested: bool,
    /// Whether our transaction outlives a statement that fails to bind.
    forgiving: bool,
    /// What stands for the caller's search path, if something does.
    lent_path: Option<String>,
    early: Arc<OnceLock<Mutex<Option<Prepared>>>>,
}

impl Call {
    pub(super) fn open(named: Named, args: Arguments, caller: Arc<Caller>) -> Result<Self> {
        let db = Arc::new(caller.connect()?);
        let strict = db.is_version_2();
        let forgiving = !strict || caller.can_set(ABORT_POLICY);
        if strict && forgiving {
            db.execute(&format!("SET SESSION {ABORT_POLICY} = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'"))?;
        }
        let call =
            Self { named, args, db, caller, is_nested: false, forgiving, lent_path: None, early: Arc::default() };
        call.start_afresh().map(|()| call)
    }

    /// Takes on the caller's time zone as it is now, and forgets their search path.
    pub fn start_afresh(&self) -> Result<()> {
        self.db.set_search_path(BUILT_INS_ONLY)?;
        self.caller.carry_over(&self.db, TIMES)
    }

    /// Until [`Self::start_afresh`]. DuckLake reads a TIMESTAMP that became a TIMESTAMPTZ in the reader's time zone.
    pub fn work_in_utc(&self) -> Result<()> {
        if self.caller.can_set("TimeZone") && self.caller.setting::<Option<String>>("TimeZone")?.is_some() {
            self.db.execute("SET SESSION TimeZone = 'UTC'")?;
        }
        Ok(())
    }

    /// The search path by which the caller's names are read. It may be empty.
    pub fn callers_path(&self) -> Result<String> {
        self.lent_path
            .clone()
            .map_or_else(|| self.caller.setting::<Option<String>>("search_path").map(Option::unwrap_or_default), Ok)
    }

    /// The same call, as if the caller had this search path.
    pub fn with_path(&self, path: String) -> Self {
        Self { lent_path: Some(path), ..self.clone() }
    }

    pub fn take_on_callers_path(&self) -> Result<()> {
        let path = self.callers_path()?;
        self.db.set_search_path(&path).map_err(|error| {
            error.during(format!(
                "could not take on your search_path '{path}' (lakeledger works on its own connection, which sees only \
                 what is committed)"
            ))
        })
    }

    /// Runs SQL in which every name is the user's, and any function of ours is written with `system.main`.
    pub fn with_callers_names<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let ours = self.db.search_path()?;
        self.take_on_callers_path()?;
        let result = run();
        let restored = self.db.set_search_path(&ours);
        result.and_then(|value| restored.map(|()| value))
    }

    /// Asks what only DuckDB's binder can answer, such as whether a view still works. A failure to bind leaves our
    /// transaction usable: where it would not, the question goes to a connection outside it.
    pub fn attempt<T>(&self, ask: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if self.forgiving || !self.in_own_transaction() {
            return ask(&self.db);
        }
        let outside = self.reconnect()?.db;
        outside.set_search_path(&self.db.search_path()?)?;
        ask(&outside)
    }

    pub fn binds(&self, sql: &str) -> bool {
        self.attempt(|db| db.prepare(sql).map(drop)).is_ok()
    }

    /// Takes on the settings that change what a user's query or file means.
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
    pub fn nested(&self, named: Named, args: Arguments) -> Self {
        Self { named, args, is_nested: true, early: Arc::default(), ..self.clone() }
    }

    /// The arguments in a `CALL` of one of our functions, as DuckDB evaluates and casts them. Nothing runs.
    pub fn arguments_of(&self, statement: &str) -> Result<Arguments> {
        CAUGHT.set(Some(None));
        let prepared = self.with_callers_names(|| self.attempt(|db| db.prepare(statement).map(drop)));
        match CAUGHT.take().flatten() {
            Some(args) => Ok(args),
            None => prepared.and_then(|()| bail!("its arguments must be constants, and its name must be lakeledger's")),
        }
    }

    /// The same call on a fresh connection.
    pub fn reconnect(&self) -> Result<Self> {
        let fresh = Self::open(self.named, self.args.clone(), self.caller.clone())?;
        Ok(Self { is_nested: self.is_nested, lent_path: self.lent_path.clone(), ..fresh })
    }

    /// A connection that does not see what the earlier statements of a `with_transaction` wrote.
    pub fn outside_its_writes(&self) -> Result<Arc<Connection>> {
        Ok(if self.is_nested { self.reconnect()?.db } else { self.db.clone() })
    }

    /// Whether our own connection is between `BEGIN` and `COMMIT`.
    pub fn in_own_transaction(&self) -> bool {
        self.db.in_transaction()
    }

    /// Makes all later reads see one state of the catalog, unless a transaction does so already.
    pub fn begin(&self) -> Result<()> {
        if !self.in_own_transaction() {
            self.db.premises.clear();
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

    pub fn check_interrupt(&self) -> Result<()> {
        if self.caller.interrupted() {
            return Err(Error::of_kind(ErrorKind::Interrupted, "Interrupted!"));
        }
        Ok(())
    }
}
