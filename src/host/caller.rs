//! The connection that called the function: its settings and its state.

use std::sync::{Arc, PoisonError, RwLock};

use super::context::Context;
use super::layout::Database;
use super::{Connection, FromValue, Result};

/// A setting that `LOAD` registers.
pub struct Setting {
    pub name: &'static str,
    pub description: &'static str,
    /// The default of a BOOLEAN setting. None makes it VARCHAR and empty, since `current_setting` fails on a NULL.
    pub switch: Option<bool>,
}

/// The session settings by which every call reads times.
pub(super) const TIMES: &[&str] = &["TimeZone", "Calendar"];

/// Those that change what a user's query means. Not `binary_as_string`, under which DuckLake misreads a BLOB.
pub(super) const DIALECT: &[&str] = &[
    "integer_division",
    "ieee_floating_point_ops",
    "default_collation",
    "default_order",
    "default_null_order",
    "preserve_identifier_case",
    "file_search_path",
    "home_directory",
];

/// Reaches the caller's connection for as long as its [`Lease`] lasts, and answers with an error after that.
pub struct Caller {
    context: RwLock<Option<Context<'static>>>,
    database: Database,
}

/// Lives in the caller's bound statement, which its connection outlives. A result's rows are made long after the
/// callback that planned them has returned, so no borrow can say how long that is.
pub(super) struct Lease(pub Arc<Caller>);

impl Lease {
    /// # Safety
    /// The connection of `context` stays open until the lease is dropped.
    pub unsafe fn new(context: Context<'static>, database: Database) -> Self {
        Self(Arc::new(Caller { context: RwLock::new(Some(context)), database }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.context.write().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Caller {
    fn read<T>(&self, read: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
        match &*self.context.read().unwrap_or_else(PoisonError::into_inner) {
            Some(context) => read(context),
            None => bail!("internal error: the statement that made this call has ended"),
        }
    }

    /// A new connection to the caller's database.
    pub(super) fn connect(&self) -> Result<Connection> {
        // SAFETY: the caller's connection is open, and keeps the database alive.
        self.read(|_| unsafe { Connection::open(self.database) })
    }

    /// An unset or unknown setting reads as NULL.
    pub fn setting<T: FromValue>(&self, name: &str) -> Result<T> {
        self.read(|context| context.read(name))
    }

    /// Whether `SET` may change a setting. Trying and failing would abort our transaction.
    pub fn can_set(&self, setting: &str) -> bool {
        self.read(|context| Ok(context.can_set(setting))).unwrap_or(true)
    }

    /// Whether the caller is between `BEGIN` and `COMMIT`.
    pub fn in_transaction(&self) -> bool {
        self.read(|context| Ok(self.database.in_transaction(context))).unwrap_or(false)
    }

    pub fn interrupted(&self) -> bool {
        self.read(|context| Ok(self.database.interrupted(context))).unwrap_or(true)
    }

    /// Whether the caller has a temp table, a temp view or a registered DataFrame of this name.
    pub fn has_temp_object(&self, name: &str) -> bool {
        self.read(|context| Ok(context.has_temp_object(name))).unwrap_or(false)
    }

    /// Gives `connection` the caller's present value of each of these settings.
    pub(super) fn carry_over(&self, connection: &Connection, settings: &[&str]) -> Result<()> {
        let ours = connection.context();
        for name in settings {
            let Some(theirs) = self.read(|context| context.setting(name))?.map(|value| value.to_sql()) else {
                continue;
            };
            if ours.setting(name)?.is_some_and(|value| value.to_sql() == theirs) {
                continue;
            }
            connection.execute(&format!("SET SESSION {name} = {theirs}")).map_err(|error| {
                let way_out = match !self.can_set(name) {
                    true => format!("add '{name}' to allowed_configs before lock_configuration, or set it globally"),
                    false => "lakeledger works on its own connection, which sees only what is committed".to_owned(),
                };
                error.during(format!("could not take on your {name} {theirs} ({way_out})"))
            })?;
        }
        Ok(())
    }
}
