//! Values on the Rust side: arguments, catalog rows and rows that a function makes itself.

use super::Result;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    /// Also a DATE in days, and a TIME or TIMESTAMP in microseconds, in rows read or written.
    Int(i64),
    Double(f64),
    Text(String),
    Blob(Vec<u8>),
    List(Vec<Value>),
    /// A STRUCT or a MAP argument.
    Pairs(Vec<(Value, Value)>),
    /// A DATE or TIMESTAMP argument, as text that casts back to it.
    Time(String),
}

impl Value {
    /// The kind of value, for error messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Double(_) => "a fractional number",
            Self::Text(_) => "text",
            Self::Blob(_) => "a blob",
            Self::List(_) => "a list",
            Self::Pairs(_) => "a struct or a map",
            Self::Time(_) => "a time",
        }
    }
}

pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Result<Self>;
}

macro_rules! convert {
    ($type:ty, $variant:ident, $expected:literal) => {
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }

        impl FromValue for $type {
            fn from_value(value: &Value) -> Result<Self> {
                match value {
                    Value::$variant(inner) => Ok(inner.to_owned()),
                    other => bail!("expected {}, not {}", $expected, other.kind()),
                }
            }
        }
    };
}

convert!(bool, Bool, "true or false");
convert!(i64, Int, "an integer");
convert!(f64, Double, "a number");
convert!(String, Text, "text");

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(value.clone())
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Result<Self> {
        if *value == Value::Null { Ok(None) } else { T::from_value(value).map(Some) }
    }
}

/// A lone value reads as a list of one, so `key := 'id'` means `key := ['id']`.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::List(items) => items.iter().map(T::from_value).collect(),
            lone => Ok(vec![T::from_value(lone)?]),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Row(pub Vec<Value>);

impl Row {
    pub fn get<T: FromValue>(&self, index: usize) -> Result<T> {
        let Some(value) = self.0.get(index) else { bail!("internal error: a query has no column {index}") };
        T::from_value(value).map_err(|error| error.during(format!("reading column {index} of a query")))
    }
}
