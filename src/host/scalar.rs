//! A function from any values to bytes, which DuckDB runs on all its threads.

use libduckdb_sys as ffi;

use super::cells::Cells;
use super::error::contain;
use super::handle::{Owned, c_message, c_text};
use super::types::LogicalType;
use super::{Connection, Result};

/// It is given the arguments, and puts out a result for each of their rows.
type Run = fn(&[Cells], &mut dyn FnMut(&[u8])) -> Result<()>;

pub struct Scalar {
    pub name: &'static str,
    pub run: Run,
}

pub(super) fn register(connection: &Connection, scalar: &'static Scalar) -> Result<()> {
    let [any, blob] = [ffi::DUCKDB_TYPE_DUCKDB_TYPE_ANY, ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB].map(LogicalType::simple);
    // SAFETY: the handle is new and freed here. DuckDB copies the name and the types, and `scalar` is static.
    let state = unsafe {
        let handle = Owned::new(ffi::duckdb_create_scalar_function(), ffi::duckdb_destroy_scalar_function);
        let raw = handle.raw();
        ffi::duckdb_scalar_function_set_name(raw, c_text(scalar.name)?.as_ptr());
        ffi::duckdb_scalar_function_set_varargs(raw, any.raw());
        ffi::duckdb_scalar_function_set_return_type(raw, blob.raw());
        ffi::duckdb_scalar_function_set_special_handling(raw);
        ffi::duckdb_scalar_function_set_extra_info(raw, std::ptr::from_ref(scalar).cast_mut().cast(), None);
        ffi::duckdb_scalar_function_set_function(raw, Some(run));
        ffi::duckdb_register_scalar_function(connection.raw(), raw)
    };
    if state != ffi::DuckDBSuccess {
        bail!("could not register the function {}", scalar.name);
    }
    Ok(())
}

unsafe extern "C" fn run(info: ffi::duckdb_function_info, input: ffi::duckdb_data_chunk, output: ffi::duckdb_vector) {
    // SAFETY: DuckDB has flattened `input`, `output` has room for as many rows, and the extra info is our `Scalar`.
    unsafe {
        let scalar = &*ffi::duckdb_scalar_function_get_extra_info(info).cast::<Scalar>();
        let (rows, mut row) = (ffi::duckdb_data_chunk_get_size(input), 0);
        let done = contain(|| {
            (scalar.run)(&Cells::of_chunk(input)?, &mut |bytes| {
                assert!(row < rows, "more results than rows");
                ffi::duckdb_vector_assign_string_element_len(output, row, bytes.as_ptr().cast(), bytes.len() as u64);
                row += 1;
            })?;
            if row < rows {
                bail!("internal error: fewer results than rows");
            }
            Ok(())
        });
        if let Err(error) = done {
            ffi::duckdb_scalar_function_set_error(info, c_message(&format!("{}: {error}", scalar.name)).as_ptr());
        }
    }
}
