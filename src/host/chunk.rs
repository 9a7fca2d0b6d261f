//! Reads values out of DuckDB's vectors, and writes them in.

use std::sync::Arc;

use libduckdb_sys as ffi;

use super::block::SHORT_BYTES;
use super::handle::Owned;
use super::types::LogicalType;
use super::{Block, Datum, Result, Row, Value};

/// A flat chunk fetched from a result.
pub struct Chunk(pub Owned<ffi::_duckdb_data_chunk>);

impl Chunk {
    pub fn len(&self) -> usize {
        // SAFETY: a live chunk.
        unsafe { ffi::duckdb_data_chunk_get_size(self.0.raw()) as usize }
    }

    pub fn rows(&self, names: &Arc<[String]>) -> Result<Vec<Row>> {
        // SAFETY: a live chunk.
        let width = unsafe { ffi::duckdb_data_chunk_get_column_count(self.0.raw()) };
        let mut rows: Vec<Row> =
            (0..self.len()).map(|_| Row(Vec::with_capacity(width as usize), names.clone())).collect();
        for column in 0..width {
            // SAFETY: fetched chunks are flat, and each row index is below the chunk's size.
            unsafe {
                let vector = Vector::new(ffi::duckdb_data_chunk_get_vector(self.0.raw(), column));
                for (index, row) in rows.iter_mut().enumerate() {
                    row.0.push(vector.read(index)?);
                }
            }
        }
        Ok(rows)
    }
}

pub struct Vector {
    raw: ffi::duckdb_vector,
    id: ffi::duckdb_type,
}

impl Vector {
    /// # Safety
    /// `raw` is a flat vector that outlives this.
    pub unsafe fn new(raw: ffi::duckdb_vector) -> Self {
        // SAFETY: the caller's promise, and the type is a new handle.
        Self { raw, id: unsafe { LogicalType::own(ffi::duckdb_vector_get_column_type(raw)) }.id() }
    }

    /// # Safety
    /// `T` is the vector's physical type, and `index` is within its capacity.
    unsafe fn slot<T>(&self, index: usize) -> *mut T {
        // SAFETY: the caller's promise.
        unsafe { ffi::duckdb_vector_get_data(self.raw).cast::<T>().add(index) }
    }

    /// # Safety
    /// `index` is below the vector's size.
    unsafe fn read(&self, index: usize) -> Result<Value> {
        // SAFETY: each arm reads the physical type of its logical type, and list entries index the child.
        unsafe {
            let validity = ffi::duckdb_vector_get_validity(self.raw);
            if !validity.is_null() && !ffi::duckdb_validity_row_is_valid(validity, index as u64) {
                return Ok(Value::Null);
            }
            let bytes = || {
                let text = self.slot::<ffi::duckdb_string_t>(index);
                let length = ffi::duckdb_string_t_length(*text) as usize;
                std::slice::from_raw_parts(ffi::duckdb_string_t_data(text).cast::<u8>(), length)
            };
            Ok(match self.id {
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN => Value::Bool(*self.slot::<u8>(index) != 0),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER | ffi::DUCKDB_TYPE_DUCKDB_TYPE_DATE => {
                    Value::Int(i64::from(*self.slot::<i32>(index)))
                }
                id if is_int64(id) => Value::Int(*self.slot(index)),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE => Value::Double(*self.slot(index)),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR => Value::Text(String::from_utf8_lossy(bytes()).into_owned()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB => Value::Blob(bytes().to_vec()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST => {
                    let entry = *self.slot::<ffi::duckdb_list_entry>(index);
                    let child = Self::new(ffi::duckdb_list_vector_get_child(self.raw));
                    let items = (entry.offset..entry.offset + entry.length).map(|i| child.read(i as usize));
                    Value::List(items.collect::<Result<_>>()?)
                }
                id => bail!("internal error: type {id} must be cast before it is read"),
            })
        }
    }

    /// # Safety
    /// The vector holds texts or blobs, and `index` is within its capacity.
    unsafe fn assign(&self, index: usize, bytes: &[u8]) {
        let (data, length) = (bytes.as_ptr().cast(), bytes.len() as u64);
        // SAFETY: the caller's promise, and DuckDB copies the bytes.
        unsafe { ffi::duckdb_vector_assign_string_element_len(self.raw, index as u64, data, length) }
    }

    /// # Safety
    /// `index` is within the vector's capacity.
    pub unsafe fn write(&self, index: usize, value: &Value) -> Result<()> {
        // SAFETY: each arm writes the physical type of its logical type, and a list's child is grown first.
        unsafe {
            match (self.id, value) {
                (_, Value::Null) => {
                    ffi::duckdb_vector_ensure_validity_writable(self.raw);
                    ffi::duckdb_validity_set_row_invalid(ffi::duckdb_vector_get_validity(self.raw), index as u64);
                }
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN, Value::Bool(value)) => *self.slot(index) = *value,
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER | ffi::DUCKDB_TYPE_DUCKDB_TYPE_DATE, Value::Int(value)) => {
                    let Ok(value) = i32::try_from(*value) else { bail!("{value} is out of range for its column") };
                    *self.slot(index) = value;
                }
                (id, Value::Int(value)) if is_int64(id) => *self.slot(index) = *value,
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE, Value::Double(value)) => *self.slot(index) = *value,
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR, Value::Text(text)) => self.assign(index, text.as_bytes()),
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB, Value::Blob(bytes)) => self.assign(index, bytes),
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST | ffi::DUCKDB_TYPE_DUCKDB_TYPE_MAP, Value::List(items)) => {
                    let (offset, length) = (ffi::duckdb_list_vector_get_size(self.raw), items.len() as u64);
                    ffi::duckdb_list_vector_reserve(self.raw, offset + length);
                    ffi::duckdb_list_vector_set_size(self.raw, offset + length);
                    *self.slot(index) = ffi::duckdb_list_entry { offset, length };
                    let child = Self::new(ffi::duckdb_list_vector_get_child(self.raw));
                    for (i, item) in items.iter().enumerate() {
                        child.write(offset as usize + i, item)?;
                    }
                }
                (ffi::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT, Value::Pairs(fields)) => {
                    let logical = LogicalType::own(ffi::duckdb_vector_get_column_type(self.raw));
                    if ffi::duckdb_struct_type_child_count(logical.raw()) != fields.len() as u64 {
                        bail!("internal error: {} fields do not fit their struct", fields.len());
                    }
                    for (i, (_, field)) in (0..).zip(fields) {
                        Self::new(ffi::duckdb_struct_vector_get_child(self.raw, i)).write(index, field)?;
                    }
                }
                (id, value) => bail!("internal error: {} does not fit a column of type {id}", value.kind()),
            }
        }
        Ok(())
    }
}

/// Writes the projected columns of a block, and returns its row count.
///
/// # Safety
/// `output` has a flat vector of `duckdb_vector_size` rows for each projected column.
pub unsafe fn write_block(block: &Block, projection: &[usize], output: ffi::duckdb_data_chunk) -> Result<usize> {
    // SAFETY: the caller's promise. The rows fit, and each arm writes the physical type of its logical type.
    unsafe {
        if block.rows().len() > ffi::duckdb_vector_size() as usize {
            bail!("internal error: a block has more rows than a vector");
        }
        let target = |(column, &position)| {
            let vector = Vector::new(ffi::duckdb_data_chunk_get_vector(output, column));
            (position, vector.slot::<u8>(0), vector)
        };
        let targets: Vec<_> = (0..).zip(projection).map(target).collect();
        for (index, row) in block.rows().enumerate() {
            for (position, data, vector) in &targets {
                match (vector.id, &row[*position]) {
                    (ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE, Datum::Double(value)) => {
                        *data.cast::<f64>().add(index) = *value
                    }
                    // The inlined form of `duckdb_string_t`.
                    (ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR, Datum::Short(length, bytes)) => {
                        let slot = data.cast::<ffi::duckdb_string_t>().add(index).cast::<u32>();
                        *slot = u32::from(*length).min(SHORT_BYTES as u32);
                        *slot.add(1).cast() = *bytes;
                    }
                    (ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR, cell @ Datum::Long(_)) => {
                        vector.assign(index, block.bytes(cell).unwrap_or_default());
                    }
                    (_, Datum::Null) => vector.write(index, &Value::Null)?,
                    (_, Datum::Bool(value)) => vector.write(index, &Value::Bool(*value))?,
                    (_, Datum::Int(value)) => vector.write(index, &Value::Int(*value))?,
                    (id, cell) => bail!("internal error: {cell:?} does not fit a column of type {id}"),
                }
            }
        }
    }
    Ok(block.rows().len())
}

fn is_int64(id: ffi::duckdb_type) -> bool {
    matches!(
        id,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT
            | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME
            | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP
            | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ
    )
}
