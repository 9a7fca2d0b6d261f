//! A connection's settings and catalogs, read without a query.

use std::marker::PhantomData;

use libduckdb_sys as ffi;

use super::argument::HostValue;
use super::handle::{Owned, borrowed_text, c_text};
use super::{FromValue, Result, Value};

/// A borrowed view of a connection's `ClientContext`.
pub(super) struct Context<'connection>(Owned<ffi::_duckdb_client_context>, PhantomData<&'connection ()>);

// SAFETY: other threads only read settings and flags, while the caller's statement holds its lock.
unsafe impl Sync for Context<'_> {}

impl Context<'_> {
    /// # Safety
    /// `raw` is a new context handle, whose connection stays open for as long as this is used.
    pub unsafe fn own(raw: ffi::duckdb_client_context) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Owned::new(raw, ffi::duckdb_destroy_client_context) }, PhantomData)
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
        self.read(name).map(Option::unwrap_or_default)
    }

    /// An unset or unknown setting reads as NULL.
    pub fn read<T: FromValue>(&self, name: &str) -> Result<T> {
        let value = self.setting(name)?.map_or(Ok(Value::Null), |value| value.read());
        value.and_then(|value| T::from_value(&value)).map_err(|error| error.during(format!("the setting {name}")))
    }

    pub fn can_set(&self, setting: &str) -> bool {
        let allowed = || self.read::<Vec<String>>("allowed_configs").unwrap_or_default();
        !self.read("lock_configuration").unwrap_or(false) || allowed().iter().any(|name| name == setting)
    }

    pub fn setting(&self, name: &str) -> Result<Option<HostValue>> {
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
