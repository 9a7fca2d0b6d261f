//! A vector's values where they lie, for code that looks at every one.

use std::marker::PhantomData;
use std::ops::Range;

use libduckdb_sys as ffi;

use super::Result;
use super::types::LogicalType;

pub enum Cell<'a> {
    Null,
    /// Also a boolean.
    Integer(i128),
    Unsigned(u128),
    /// Its digits, without the point.
    Decimal(i128),
    /// A date, a time or a timestamp, as a count of its type's own unit.
    Time(i64),
    Float(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
    Uuid(u128),
    /// Months, days and microseconds.
    Interval([i64; 3]),
    /// Microseconds, and the offset in seconds east of UTC.
    ZonedTime([i64; 2]),
    /// Rows of the one child. A map's are structs of a key and a value.
    List(Range<usize>),
    /// Its fields are in the same row of the children.
    Struct,
}

#[derive(Clone, Copy)]
enum Layout {
    Signed(u8),
    Unsigned(u8),
    Decimal(u8),
    Time(u8),
    Float,
    Double,
    Text,
    Blob,
    Uuid,
    Interval,
    ZonedTime,
    List,
    Struct,
}

pub struct Cells<'a> {
    layout: Layout,
    rows: usize,
    data: *const u8,
    validity: *const u64,
    children: Vec<Cells<'a>>,
    chunk: PhantomData<&'a ()>,
}

fn layout(logical: &LogicalType) -> Result<Layout> {
    use Layout::*;
    let width = |id| match id {
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT => 2,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER => 4,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT => 8,
        _ => 16,
    };
    Ok(match logical.id() {
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_TINYINT => Signed(1),
        id @ (ffi::DUCKDB_TYPE_DUCKDB_TYPE_SMALLINT
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTEGER
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_BIGINT
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT) => Signed(width(id)),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN | ffi::DUCKDB_TYPE_DUCKDB_TYPE_UTINYINT => Unsigned(1),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_USMALLINT => Unsigned(2),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_UINTEGER => Unsigned(4),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_UBIGINT => Unsigned(8),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT => Unsigned(16),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL => {
            // SAFETY: a live type, which is a decimal.
            Decimal(width(unsafe { ffi::duckdb_decimal_internal_type(logical.raw()) }))
        }
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_DATE => Time(4),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME_NS
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_S
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_MS
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_NS
        | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ => Time(8),
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_FLOAT => Float,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE => Double,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR => Text,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_BLOB => Blob,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_UUID => Uuid,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL => Interval,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIME_TZ => ZonedTime,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST | ffi::DUCKDB_TYPE_DUCKDB_TYPE_MAP => List,
        ffi::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT => Struct,
        id => bail!("a value of type {id} must be cast before it is read"),
    })
}

impl<'a> Cells<'a> {
    /// Each column of a chunk.
    ///
    /// # Safety
    /// `chunk` is flat, and lives unchanged for `'a`.
    pub(super) unsafe fn of_chunk(chunk: ffi::duckdb_data_chunk) -> Result<Vec<Self>> {
        // SAFETY: the caller's promise, and each index is below the count.
        unsafe {
            let rows = ffi::duckdb_data_chunk_get_size(chunk) as usize;
            let column = |index| Self::new(ffi::duckdb_data_chunk_get_vector(chunk, index), rows);
            (0..ffi::duckdb_data_chunk_get_column_count(chunk)).map(column).collect()
        }
    }

    /// # Safety
    /// `vector` is flat, has `rows` values, and lives unchanged for `'a`.
    unsafe fn new(vector: ffi::duckdb_vector, rows: usize) -> Result<Self> {
        // SAFETY: the caller's promise, and each accessor is called on the kind of vector that it is for.
        unsafe {
            let logical = LogicalType::own(ffi::duckdb_vector_get_column_type(vector));
            let layout = layout(&logical)?;
            let children = match layout {
                Layout::List => {
                    let items = ffi::duckdb_list_vector_get_size(vector) as usize;
                    vec![Self::new(ffi::duckdb_list_vector_get_child(vector), items)?]
                }
                Layout::Struct => (0..ffi::duckdb_struct_type_child_count(logical.raw()))
                    .map(|index| Self::new(ffi::duckdb_struct_vector_get_child(vector, index), rows))
                    .collect::<Result<_>>()?,
                _ => Vec::new(),
            };
            let data = if matches!(layout, Layout::Struct) {
                std::ptr::null()
            } else {
                ffi::duckdb_vector_get_data(vector).cast_const().cast()
            };
            Ok(Self {
                layout,
                rows,
                data,
                validity: ffi::duckdb_vector_get_validity(vector),
                children,
                chunk: PhantomData,
            })
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn children(&self) -> &[Self] {
        &self.children
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.layout, Layout::Struct)
    }

    /// # Safety
    /// `T` has the size of the physical type, and `row` is below the count.
    #[inline(always)]
    unsafe fn at<T>(&self, row: usize) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.data.cast::<T>().add(row).read_unaligned() }
    }

    /// # Safety
    /// As [`Self::at`], for integers of this many bytes.
    #[inline(always)]
    unsafe fn signed(&self, row: usize, width: u8) -> i128 {
        // SAFETY: the caller's promise. A HUGEINT has its low half first.
        unsafe {
            match width {
                8 => self.at::<i64>(row).into(),
                4 => self.at::<i32>(row).into(),
                2 => self.at::<i16>(row).into(),
                1 => self.at::<i8>(row).into(),
                _ => {
                    let ffi::duckdb_hugeint { lower, upper } = self.at(row);
                    i128::from(upper) << 64 | i128::from(lower)
                }
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Cell<'_> {
        assert!(row < self.rows, "a vector has no row {row}");
        // SAFETY: the row exists, and each arm reads the physical type of its layout.
        unsafe {
            if !self.validity.is_null() && *self.validity.add(row / 64) >> (row % 64) & 1 == 0 {
                return Cell::Null;
            }
            let bytes = || {
                let text = &(*self.data.cast::<ffi::duckdb_string_t>().add(row)).value;
                let length = text.inlined.length as usize;
                let start =
                    if length <= text.inlined.inlined.len() { text.inlined.inlined.as_ptr() } else { text.pointer.ptr };
                std::slice::from_raw_parts(start.cast::<u8>(), length)
            };
            match self.layout {
                Layout::Signed(width) => Cell::Integer(self.signed(row, width)),
                Layout::Unsigned(width) => {
                    Cell::Unsigned(self.signed(row, width) as u128 & u128::MAX >> (128 - 8 * u32::from(width)))
                }
                Layout::Decimal(width) => Cell::Decimal(self.signed(row, width)),
                Layout::Time(width) => Cell::Time(self.signed(row, width) as i64),
                Layout::Float => Cell::Float(self.at::<f32>(row).into()),
                Layout::Double => Cell::Float(self.at(row)),
                Layout::Text => Cell::Text(bytes()),
                Layout::Blob => Cell::Blob(bytes()),
                // DuckDB flips the first bit, so that UUIDs sort as HUGEINTs do.
                Layout::Uuid => Cell::Uuid(self.signed(row, 16) as u128 ^ 1 << 127),
                Layout::Interval => {
                    let ffi::duckdb_interval { months, days, micros } = self.at(row);
                    Cell::Interval([months.into(), days.into(), micros])
                }
                Layout::ZonedTime => {
                    let ffi::duckdb_time_tz_struct { time, offset } = ffi::duckdb_from_time_tz(self.at(row));
                    Cell::ZonedTime([ffi::duckdb_to_time(time).micros, offset.into()])
                }
                Layout::List => {
                    let ffi::duckdb_list_entry { offset, length } = self.at(row);
                    Cell::List(offset as usize..(offset + length) as usize)
                }
                Layout::Struct => Cell::Struct,
            }
        }
    }
}
