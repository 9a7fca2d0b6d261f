//! The Arrow and Spark types of what DuckDB writes to Parquet. Both carriers are whole schemas, which readers trust.

use std::sync::Arc;

use arrow_schema::{DataType, Field, TimeUnit};
use serde_json::{Value as Json, json};

use crate::formats::selection::{Selection, exact_or_error};
use crate::host::Result;
use crate::sql::ident;
use crate::sql::types::Type;

/// Arrow's readers refuse a deeper schema.
const MAX_NESTING: usize = 25;

pub struct Column {
    pub name: String,
    /// The expression to write.
    pub value: String,
    pub kind: DataType,
}

pub fn columns(source: &Selection) -> Result<Vec<Column>> {
    source.columns.iter().map(|(name, sql_type)| column(name, sql_type)).collect()
}

fn column(name: &str, sql_type: &str) -> Result<Column> {
    let plain = ident(name);
    // DuckDB would silently round the first to a double, and the second to milliseconds.
    let (value, kind) = match sql_type {
        "HUGEINT" | "UHUGEINT" => {
            let decimal = format!("TRY_CAST({plain} AS DECIMAL(38, 0))");
            let problem = "has more than Parquet's 38 digits. Cast it to VARCHAR";
            (
                exact_or_error(name, &format!("{decimal} IS NOT NULL"), &decimal, problem),
                Some(DataType::Decimal128(38, 0)),
            )
        }
        "INTERVAL" => {
            let problem = "has microseconds, which a Parquet interval does not. Cast it to VARCHAR";
            let exact = format!("microsecond({plain}) % 1000 = 0");
            (exact_or_error(name, &exact, &plain, problem), Some(DataType::FixedSizeBinary(12)))
        }
        _ => (plain, Type::parse(sql_type).ok().and_then(|parsed| arrow(&parsed, 0))),
    };
    let Some(kind) = kind else {
        bail!("column \"{name}\": R, pandas and Spark cannot read a {sql_type} back from Parquet. Cast it to VARCHAR")
    };
    Ok(Column { name: name.to_owned(), value, kind })
}

fn arrow(sql_type: &Type, depth: usize) -> Option<DataType> {
    let field = |name: &str, sql_type, nullable| Some(Field::new(name, arrow(sql_type, depth + 1)?, nullable));
    Some(match sql_type {
        _ if depth > MAX_NESTING => return None,
        Type::Plain(name) => scalar(name)?,
        Type::List(element) => DataType::List(Arc::new(field("element", element, true)?)),
        Type::Struct(fields) => {
            DataType::Struct(fields.iter().map(|(name, sql_type)| field(name, sql_type, true)).collect::<Option<_>>()?)
        }
        Type::Map(pair) => {
            let entry = vec![field("key", &pair[0], false)?, field("value", &pair[1], true)?];
            DataType::Map(Arc::new(Field::new_struct("key_value", entry, false)), false)
        }
    })
}

fn scalar(word: &str) -> Option<DataType> {
    Some(match word {
        "BOOLEAN" => DataType::Boolean,
        "TINYINT" => DataType::Int8,
        "SMALLINT" => DataType::Int16,
        "INTEGER" | "\"NULL\"" => DataType::Int32,
        "BIGINT" => DataType::Int64,
        "UTINYINT" => DataType::UInt8,
        "USMALLINT" => DataType::UInt16,
        "UINTEGER" => DataType::UInt32,
        "UBIGINT" => DataType::UInt64,
        "FLOAT" => DataType::Float32,
        "DOUBLE" => DataType::Float64,
        "VARCHAR" | "JSON" => DataType::Utf8,
        "BLOB" => DataType::Binary,
        "UUID" => DataType::FixedSizeBinary(16),
        "DATE" => DataType::Date32,
        "TIME" => DataType::Time64(TimeUnit::Microsecond),
        "TIMESTAMP" | "TIMESTAMP_S" => DataType::Timestamp(TimeUnit::Microsecond, None),
        "TIMESTAMP_MS" => DataType::Timestamp(TimeUnit::Millisecond, None),
        "TIMESTAMP_NS" => DataType::Timestamp(TimeUnit::Nanosecond, None),
        "TIMESTAMP WITH TIME ZONE" => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        _ => {
            let (precision, scale) = word.strip_prefix("DECIMAL(")?.strip_suffix(')')?.split_once(',')?;
            DataType::Decimal128(precision.parse().ok()?, scale.parse().ok()?)
        }
    })
}

pub fn spark_field(name: &str, kind: &DataType, comment: Option<&str>) -> Json {
    let metadata = comment.map_or_else(|| json!({}), |comment| json!({"comment": comment}));
    json!({"name": name, "type": spark(kind), "nullable": true, "metadata": metadata})
}

/// Spark has no unsigned integers, times or nanoseconds, and reads those as the next wider or the stored type.
fn spark(kind: &DataType) -> Json {
    match kind {
        DataType::Boolean => "boolean".into(),
        DataType::Int8 => "byte".into(),
        DataType::Int16 | DataType::UInt8 => "short".into(),
        DataType::Int32 | DataType::UInt16 => "integer".into(),
        DataType::Int64 | DataType::UInt32 | DataType::Time64(_) | DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            "long".into()
        }
        DataType::UInt64 => "decimal(20,0)".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})").into(),
        DataType::Utf8 => "string".into(),
        DataType::Date32 => "date".into(),
        DataType::Timestamp(_, zone) => if zone.is_some() { "timestamp" } else { "timestamp_ntz" }.into(),
        DataType::List(element) => {
            json!({"type": "array", "elementType": spark(element.data_type()), "containsNull": true})
        }
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| spark_field(field.name(), field.data_type(), None));
            json!({"type": "struct", "fields": fields.collect::<Vec<_>>()})
        }
        DataType::Map(entry, _) => {
            let fields = &spark(entry.data_type())["fields"];
            json!({"type": "map", "keyType": fields[0]["type"], "valueType": fields[1]["type"], "valueContainsNull": true})
        }
        _ => "binary".into(),
    }
}
