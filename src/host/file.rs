//! Files through DuckDB's file system, so that `s3://` works and `enable_external_access` holds.

use std::io::{self, Read, Seek, SeekFrom};
use std::ptr::null_mut;
use std::sync::Arc;

use libduckdb_sys as ffi;

use super::failure::from_file_system;
use super::handle::{Owned, borrowed_text, c_text};
use super::{Connection, Error, ErrorKind, Result};

/// For reading, unbuffered. Fields drop in order: the handle needs its connection's file system.
pub struct File {
    handle: ffi::duckdb_file_handle,
    db: Arc<Connection>,
}

// SAFETY: a file handle is not tied to the thread that opened it.
unsafe impl Send for File {}

impl File {
    /// None when nothing is there. Any other failure, such as a file that may not be read, is still an error.
    pub fn open_if_present(db: &Arc<Connection>, path: &str) -> Result<Option<Self>> {
        match Self::open(db, path) {
            Err(error) if error.kind == ErrorKind::NoSuchFile => Ok(None),
            opened => opened.map(Some),
        }
    }

    pub fn open(db: &Arc<Connection>, path: &str) -> Result<Self> {
        let (path, context, mut handle) = (c_text(path)?, db.context(), null_mut());
        // SAFETY: every handle is new. Opening catches its own exceptions.
        unsafe {
            let system = ffi::duckdb_client_context_get_file_system(context.raw());
            let system = Owned::new(system, ffi::duckdb_destroy_file_system);
            let options = Owned::new(ffi::duckdb_create_file_open_options(), ffi::duckdb_destroy_file_open_options);
            ffi::duckdb_file_open_options_set_flag(options.raw(), ffi::duckdb_file_flag_DUCKDB_FILE_FLAG_READ, true);
            if ffi::duckdb_file_system_open(system.raw(), path.as_ptr(), options.raw(), &mut handle)
                != ffi::DuckDBSuccess
            {
                return Err(read_error(ffi::duckdb_file_system_error_data(system.raw())));
            }
        }
        Ok(Self { handle, db: db.clone() })
    }

    pub fn size(&self) -> io::Result<u64> {
        // SAFETY: a live handle.
        self.checked(unsafe { ffi::duckdb_file_handle_size(self.handle) })
    }

    fn release(&mut self) -> Result<()> {
        let mut handle = std::mem::replace(&mut self.handle, null_mut());
        // SAFETY: destroying closes again and does not catch, so a handle that failed to close is leaked instead.
        unsafe {
            if !handle.is_null() && ffi::duckdb_file_handle_close(handle) != ffi::DuckDBSuccess {
                return Err(read_error(ffi::duckdb_file_handle_error_data(handle)));
            }
            ffi::duckdb_destroy_file_handle(&mut handle);
        }
        Ok(())
    }

    fn checked(&self, count: i64) -> io::Result<u64> {
        self.db.check_cancelled().map_err(io::Error::other)?;
        // SAFETY: a live handle gives new error data.
        let error = |_| io::Error::other(unsafe { read_error(ffi::duckdb_file_handle_error_data(self.handle)) });
        u64::try_from(count).map_err(error)
    }
}

/// # Safety
/// `data` is new error data.
unsafe fn read_error(data: ffi::duckdb_error_data) -> Error {
    // SAFETY: the caller's promise, and the message is copied before its owner is freed.
    unsafe {
        let data = Owned::new(data, ffi::duckdb_destroy_error_data);
        from_file_system(&borrowed_text(ffi::duckdb_error_data_message(data.raw())))
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: a live handle, and the buffer's own length.
        let count =
            unsafe { ffi::duckdb_file_handle_read(self.handle, buffer.as_mut_ptr().cast(), buffer.len() as i64) };
        Ok(self.checked(count)? as usize)
    }
}

impl Seek for File {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size()?.checked_add_signed(offset),
            SeekFrom::Current(offset) => {
                // SAFETY: a live handle.
                self.checked(unsafe { ffi::duckdb_file_handle_tell(self.handle) })?.checked_add_signed(offset)
            }
        };
        let position = position.and_then(|position| i64::try_from(position).ok());
        let position = position.ok_or_else(|| io::Error::other("the file points outside itself"))?;
        // SAFETY: a live handle.
        let state = unsafe { ffi::duckdb_file_handle_seek(self.handle, position) };
        self.checked(if state == ffi::DuckDBSuccess { position } else { -1 })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let _ = self.release();
    }
}
