//! What `LOAD` runs: the version check, then registration.

use duckdb::Connection as UnusedConnection;
use duckdb_loadable_macros::duckdb_entrypoint_c_api;
use libduckdb_sys as ffi;
pub use libduckdb_sys::{duckdb_extension_access as Access, duckdb_extension_info as Info};

use super::error::contain;
use super::handle::{borrowed_text, c_message};
use super::{Connection, Function, Result, Scalar, Setting, register};

/// Defines the symbol that DuckDB calls on `LOAD`.
macro_rules! entry_point {
    ($functions:expr, $scalar:expr, $settings:expr) => {
        /// # Safety
        /// Only DuckDB's extension loader may call this.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn lakeledger_init_c_api(
            info: $crate::host::entry::Info,
            access: *const $crate::host::entry::Access,
        ) -> bool {
            // SAFETY: the loader's own arguments, passed on unchanged.
            unsafe { $crate::host::entry::load(info, &*access, $functions, $scalar, $settings) }
        }
    };
}

/// The macro fills the crate's table of C functions. Its connection would keep the database alive, so it is dropped.
#[duckdb_entrypoint_c_api(ext_name = "lakeledger_api", min_duckdb_version = "v1.2.0")]
fn fill_function_table(_: UnusedConnection) -> Result<()> {
    Ok(())
}

/// # Safety
/// `info` and `access` are those that DuckDB passed to the entry point.
pub unsafe fn load(
    info: Info,
    access: &Access,
    functions: &[&'static Function],
    scalar: &'static Scalar,
    settings: &[&Setting],
) -> bool {
    let (Some(get_api), Some(get_database), Some(set_error)) = (access.get_api, access.get_database, access.set_error)
    else {
        return false;
    };
    let loaded = contain(|| {
        // SAFETY: the version's slot is among the first 357, which every v1.2.0 host has. Nothing past them is read
        // until the version is known. The database handle is used before the next `get_database` frees it.
        let connection = unsafe {
            let api = get_api(info, c"v1.2.0".as_ptr()).cast::<ffi::duckdb_ext_api_v1>();
            if api.is_null() {
                bail!("this DuckDB does not offer version 1.2.0 of the C API");
            }
            check_version(&(*api).duckdb_library_version.map(|get| borrowed_text(get())).unwrap_or_default())?;
            if !lakeledger_api_init_c_api(info, access) {
                bail!("the C API could not be initialised");
            }
            let Some(handle) = get_database(info).as_ref() else { bail!("DuckDB gave no database handle") };
            Connection::first(*handle)?
        };
        register::all(&connection, functions, settings).and_then(|()| super::scalar::register(&connection, scalar))
    });
    if let Err(error) = &loaded {
        // SAFETY: DuckDB copies the message.
        unsafe { set_error(info, c_message(&format!("lakeledger: {error}")).as_ptr()) };
    }
    loaded.is_ok()
}

/// These versions share the unstable part of the API table and the layout that `layout.rs` leans on.
fn check_version(version: &str) -> Result<()> {
    let mut parts = version.trim_start_matches('v').split(['.', '-']).map(|part| part.parse::<u32>().ok());
    match [parts.next().flatten(), parts.next().flatten(), parts.next().flatten()] {
        [Some(1), Some(5), Some(2..)] | [Some(2), Some(0), Some(_)] => Ok(()),
        _ => bail!("DuckDB {version} is not supported. Use DuckDB 1.5.2 or a later 1.5, or 2.0"),
    }
}

#[cfg(test)]
mod tests {
    use super::check_version;

    #[test]
    fn accepts_only_known_layouts() {
        for version in ["v1.5.2", "v1.5.12", "v2.0.0", "v2.0.1-dev4"] {
            assert!(check_version(version).is_ok(), "{version}");
        }
        for version in ["v1.4.5", "v1.5.1", "v1.6.0", "v2.1.0", "", "main"] {
            assert!(check_version(version).is_err(), "{version}");
        }
    }
}
