//! Values on the Rust side: arguments, catalog rows and rows that a function makes itself.

use std::sync::Arc;

use super::error::Result;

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
    /// A STRUCT or a MAP argument, or a STRUCT to write, with its fields in order.
    Pairs(Vec<(Value, Value)>),
    /// A DATE or TIMESTAMP argument, as text that casts back to it.
    Time(String),
    /// An INTERVAL argument. A day counts as 24 hours.
    Interval {
        months: i32,
        micros: i128,
    },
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
            Self::Interval { .. } => "an interval",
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

/// A row of a query, with the names of its columns.
#[derive(Debug, Clone)]
pub struct Row(pub Vec<Value>, pub(super) Arc<[String]>);

impl Row {
    /// The value of the one column that has exactly this name.
    pub fn named<T: FromValue>(&self, name: &str) -> Result<T> {
        let mut found = self.1.iter().zip(&self.0).filter(|(own, _)| *own == name);
        let (Some((_, value)), None) = (found.next(), found.next()) else {
            bail!("internal error: a query must have one column {name}, and has {}", self.1.join(", "))
        };
        T::from_value(value).map_err(|error| error.during(format!("reading column {name} of a query")))
    }

    pub fn get<T: FromValue>(&self, index: usize) -> Result<T> {
        let Some(value) = self.0.get(index) else { bail!("internal error: a query has no column {index}") };
        T::from_value(value).map_err(|error| error.during(format!("reading column {index} of a query")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_one_column_or_fails() {
        let row = Row(vec![1.into(), 2.into(), 3.into()], ["twice", "id", "twice"].map(String::from).into());
        assert_eq!(row.named::<i64>("id").unwrap(), 2);
        assert!(row.named::<i64>("twice").is_err() && row.named::<i64>("absent").is_err());
    }
}
