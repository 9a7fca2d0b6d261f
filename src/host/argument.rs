//! Turns a `duckdb_value` into a [`Value`].

use libduckdb_sys as ffi;

use super::handle::{Owned, owned_text};
use super::types::LogicalType;
use super::{Result, Value};

/// No argument of any function nests deeper than a list in a struct.
const MAX_DEPTH: usize = 8;

pub struct HostValue(Owned<ffi::_duckdb_value>);

impl HostValue {
    /// # Safety
    /// `raw` is null or a value handle with no other owner.
    pub unsafe fn own(raw: ffi::duckdb_value) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Owned::new(raw, ffi::duckdb_destroy_value) }.present().map(Self)
    }

    pub fn raw(&self) -> ffi::duckdb_value {
        self.0.raw()
    }

    /// The value as a literal, quoted by DuckDB.
    pub fn to_sql(&self) -> String {
        // SAFETY: a live handle, and the string is ours to free.
        unsafe { owned_text(ffi::duckdb_value_to_string(self.raw())) }
    }

    pub fn read(&self) -> Result<Value> {
        self.read_at(0)
    }

    fn read_at(&self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            bail!("it is nested more than {MAX_DEPTH} deep");
        }
        let raw = self.raw();
        // SAFETY: `duckdb_get_varchar` throws on NULL and on types with no cast to text, so it sees neither. Each
        // other accessor sees only its own type. The value's type is borrowed, and each child is a new handle.
        unsafe {
            if ffi::duckdb_is_null_value(raw) {
                return Ok(Value::Null);
            }
            let logical = std::mem::ManuallyDrop::new(LogicalType::own(ffi::duckdb_get_value_type(raw)));
            let text = || owned_text(ffi::duckdb_get_varchar(raw));
            let child = |child| Self::own(child).map_or(Ok(Value::Null), |child| child.read_at(depth + 1));
            Ok(match logical.id() {
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_BOOLEAN => Value::Bool(ffi::duckdb_get_bool(raw)),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_TINYINT..=ffi::DUCKDB_TYPE_DUCKDB_TYPE_DOUBLE
                | ffi::DUCKDB_TYPE_DUCKDB_TYPE_HUGEINT
                | ffi::DUCKDB_TYPE_DUCKDB_TYPE_UHUGEINT
                | ffi::DUCKDB_TYPE_DUCKDB_TYPE_DECIMAL => number(&text())?,
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_VARCHAR => self.whole(text())?,
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_ENUM | ffi::DUCKDB_TYPE_DUCKDB_TYPE_UUID => Value::Text(text()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_DATE
                | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP
                | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_S..=ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_NS
                | ffi::DUCKDB_TYPE_DUCKDB_TYPE_TIMESTAMP_TZ => Value::Time(text()),
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_INTERVAL => {
                    let ffi::duckdb_interval { months, days, micros } = ffi::duckdb_get_interval(raw);
                    Value::Interval { months, micros: i128::from(days) * 86_400_000_000 + i128::from(micros) }
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_LIST => {
                    let items = (0..ffi::duckdb_get_list_size(raw)).map(|i| child(ffi::duckdb_get_list_child(raw, i)));
                    Value::List(items.collect::<Result<_>>()?)
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_STRUCT => {
                    let field = |(i, (name, _))| Ok((Value::Text(name), child(ffi::duckdb_get_struct_child(raw, i))?));
                    Value::Pairs((0..).zip(logical.children()).map(field).collect::<Result<_>>()?)
                }
                ffi::DUCKDB_TYPE_DUCKDB_TYPE_MAP => {
                    let entry =
                        |i| Ok((child(ffi::duckdb_get_map_key(raw, i))?, child(ffi::duckdb_get_map_value(raw, i))?));
                    Value::Pairs((0..ffi::duckdb_get_map_size(raw)).map(entry).collect::<Result<_>>()?)
                }
                _ => bail!("its type is not one that this function takes. Cast it to VARCHAR"),
            })
        }
    }

    /// The C API cuts text at a NUL. The literal is cut there too, which costs it its closing quote.
    fn whole(&self, text: String) -> Result<Value> {
        if self.to_sql().matches('\'').count() % 2 == 1 {
            bail!("text cannot hold a NUL character");
        }
        Ok(Value::Text(text))
    }
}

/// R and JavaScript send whole numbers as doubles, so those read as integers.
fn number(text: &str) -> Result<Value> {
    let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    match (whole.map_or(text, |(whole, _)| whole).parse(), text.parse::<f64>()) {
        (Ok(integer), _) => Ok(Value::Int(integer)),
        (_, Ok(double)) if double.fract() != 0.0 => Ok(Value::Double(double)),
        _ => bail!("{text} is out of range"),
    }
}
