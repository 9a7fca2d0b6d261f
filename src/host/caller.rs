//! The connection that called the function: its settings and its state.

use libduckdb_sys as ffi;

use super::argument::HostValue;
use super::handle::{Owned, borrowed_text, c_text};
use super::layout::Database;
use super::{Connection, FromValue, Result, Value};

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

/// A borrowed view of a connection's `ClientContext`.
pub(super) struct Context(Owned<ffi::_duckdb_client_context>);

// SAFETY: other threads only read settings and flags, while the caller's statement holds its lock.
unsafe impl Sync for Context {}

impl Context {
    /// # Safety
    /// `raw` is a new context handle, and is not used after its connection has closed.
    pub unsafe fn own(raw: ffi::duckdb_client_context) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Owned::new(raw, ffi::duckdb_destroy_client_context) })
    }

    pub fn raw(&self) -> ffi::duckdb_client_context {
        self.0.raw()
    }

    pub fn has_temp_object(&self, name: &str) -> bool {
        self.has_native_table("temp", "main", name) == Some(true)
    }

    /// Tables and views share one lookup. It is None for a database that is not DuckDB's own kind.
    pub fn has_native_table(&self, database: &str, schema: &str, name: &str) -> Option<bool> {
        let (database, schema, name) = (c_text(database).ok()?, c_text(schema).ok()?, c_text(name).ok()?);
        let context = self.raw();
        // SAFETY: both handles are null or new. A lookup in one of DuckDB's own catalogs is in memory and cannot
        // throw, as one in a remote catalog could.
        unsafe {
            let catalog = ffi::duckdb_client_context_get_catalog(context, database.as_ptr());
            let catalog = Owned::new(catalog, ffi::duckdb_destroy_catalog);
            if borrowed_text(ffi::duckdb_catalog_get_type_name(catalog.raw())) != "duckdb" {
                return None;
            }
            let table = ffi::duckdb_catalog_entry_type_DUCKDB_CATALOG_ENTRY_TYPE_TABLE;
            let entry = ffi::duckdb_catalog_get_entry(catalog.raw(), context, table, schema.as_ptr(), name.as_ptr());
            Some(Owned::new(entry, ffi::duckdb_destroy_catalog_entry).present().is_some())
        }
    }

    /// Empty when it is unset.
    pub fn text_setting(&self, name: &str) -> Result<String> {
        let value = self.setting(name)?.map_or(Ok(Value::Null), |value| value.read())?;
        Ok(Option::from_value(&value)?.unwrap_or_default())
    }

    fn setting(&self, name: &str) -> Result<Option<HostValue>> {
        let name = c_text(name)?;
        // SAFETY: a live context gives null or a new value.
        Ok(unsafe {
            HostValue::own(ffi::duckdb_client_context_get_config_option(
                self.raw(),
                name.as_ptr(),
                std::ptr::null_mut(),
            ))
        })
    }
}

/// Lives in the caller's bound statement, which its connection outlives.
pub struct Caller {
    pub(super) context: Context,
    pub(super) database: Database,
}

impl Caller {
    /// An unset or unknown setting reads as NULL.
    pub fn setting<T: FromValue>(&self, name: &str) -> Result<T> {
        let value = self.context.setting(name)?.map_or(Ok(Value::Null), |value| value.read());
        value.and_then(|value| T::from_value(&value)).map_err(|error| error.during(format!("the setting {name}")))
    }

    /// Whether `SET` may change a setting. Trying and failing would abort our transaction.
    pub fn can_set(&self, setting: &str) -> bool {
        let allowed = || self.setting::<Vec<String>>("allowed_configs").unwrap_or_default();
        !self.setting("lock_configuration").unwrap_or(false) || allowed().iter().any(|name| name == setting)
    }

    /// Whether the caller is between `BEGIN` and `COMMIT`.
    pub fn in_transaction(&self) -> bool {
        self.database.in_transaction(&self.context)
    }

    pub fn interrupted(&self) -> bool {
        self.database.interrupted(&self.context)
    }

    /// Whether the caller has a temp table, a temp view or a registered DataFrame of this name.
    pub fn has_temp_object(&self, name: &str) -> bool {
        self.context.has_temp_object(name)
    }

    /// Gives `connection` the caller's present value of each of these settings.
    pub(super) fn carry_over(&self, connection: &Connection, settings: &[&str]) -> Result<()> {
        let ours = connection.context();
        for name in settings {
            let Some(theirs) = self.context.setting(name)?.map(|value| value.to_sql()) else { continue };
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
