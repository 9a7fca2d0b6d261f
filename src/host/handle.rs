//! Ownership of C handles and C strings.

use std::ffi::{CStr, CString, c_char};

use libduckdb_sys as ffi;

use super::Result;

/// A handle that is freed on drop, by the C function that it was made with.
pub struct Owned<T> {
    raw: *mut T,
    destroy: unsafe fn(*mut *mut T),
}

impl<T> Owned<T> {
    /// # Safety
    /// `raw` is null or a live handle with no other owner, and `destroy` is its destructor.
    pub unsafe fn new(raw: *mut T, destroy: unsafe fn(*mut *mut T)) -> Self {
        Self { raw, destroy }
    }

    pub fn raw(&self) -> *mut T {
        self.raw
    }

    /// Never frees the handle.
    pub fn leak(&mut self) {
        self.raw = std::ptr::null_mut();
    }

    /// None for a null handle, which is how the C API says "absent".
    pub fn present(self) -> Option<Self> {
        (!self.raw.is_null()).then_some(self)
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: `new` was promised sole ownership and the matching destructor.
            unsafe { (self.destroy)(&mut self.raw) }
        }
    }
}

// SAFETY: no DuckDB handle is tied to the thread that made it.
unsafe impl<T> Send for Owned<T> {}

/// Copies a C string that DuckDB keeps. Null reads as empty.
///
/// # Safety
/// `text` is null or NUL-terminated.
pub unsafe fn borrowed_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// Copies and frees a C string that DuckDB handed over.
///
/// # Safety
/// `text` is null, or NUL-terminated and ours to free.
pub unsafe fn owned_text(text: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let copy = borrowed_text(text);
        ffi::duckdb_free(text.cast());
        copy
    }
}

pub fn c_text(text: &str) -> Result<CString> {
    let Ok(text) = CString::new(text) else { bail!("a name or a statement cannot hold a NUL character") };
    Ok(text)
}

/// For messages, which must get through whatever they hold.
pub fn c_message(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
