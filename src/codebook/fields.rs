//! A codebook's fields as result columns, and as a user gives them.

use crate::formats::is_display_format;
use crate::host::{FromValue, Result, Value};
use crate::sql::codebook::{Codebook, MAX_VALUE_LABELS, number_code, tag_code, tag_in};
use crate::sql::types::{Family, Type};

pub const COLUMNS: [&str; 6] = [
    "value_labels MAP(VARCHAR, VARCHAR)",
    "missing_values VARCHAR[]",
    "missing_range VARCHAR[]",
    "format VARCHAR",
    "length INTEGER",
    "data_type VARCHAR",
];

pub fn names() -> [&'static str; 6] {
    COLUMNS.map(|column| column.split(' ').next().unwrap_or_default())
}

pub fn values(own: &Codebook) -> [Value; 6] {
    let list = |items: Vec<Value>| if items.is_empty() { Value::Null } else { Value::List(items) };
    let entry = |(code, label): &(String, String)| {
        Value::Pairs([code, label].map(|text| (Value::Null, text.as_str().into())).into())
    };
    [
        list(own.value_labels.iter().map(entry).collect()),
        list(own.missing_values.iter().map(|code| code.as_str().into()).collect()),
        list(own.missing_range.iter().flatten().map(|code| code.as_str().into()).collect()),
        own.format.clone().into(),
        own.length.map(i64::from).into(),
        own.data_type.clone().into(),
    ]
}

/// A code in the one spelling that the column's type gives it.
fn code(value: &Value, of: &Type) -> Result<String> {
    let text = match value {
        Value::Int(whole) => whole.to_string(),
        Value::Double(number) => number_code(*number),
        Value::Bool(flag) => u8::from(*flag).to_string(),
        other => String::from_value(other)?,
    };
    let (trimmed, is_text) = (text.trim(), of.family() == Family::Text);
    Ok(match (tag_in(trimmed), trimmed.parse::<i128>(), trimmed.parse::<f64>()) {
        _ if is_text => text,
        (Some(letter), ..) => tag_code(letter),
        (_, Ok(whole), _) => whole.to_string(),
        (.., Ok(number)) if !number.is_nan() => number_code(number),
        _ => bail!("'{text}' is no code for a column of {of}. Give a number, or a tag such as '.A'"),
    })
}

/// Sets a field, or clears it for NULL.
pub fn set(own: &mut Codebook, field: &str, value: &Value, of: &Type) -> Result<()> {
    let codes = || match value {
        Value::Null => Ok(Vec::new()),
        Value::List(items) => items.iter().map(|item| code(item, of)).collect(),
        one => code(one, of).map(|code| vec![code]),
    };
    match field.to_ascii_lowercase().as_str() {
        "value_labels" => own.value_labels = value_labels(value, of)?,
        "missing_values" => own.missing_values = codes()?,
        "missing_range" => {
            let ends = codes()?;
            let numbers: Vec<f64> = ends.iter().filter_map(|end| end.parse().ok()).collect();
            if !(ends.is_empty()
                || of.family() != Family::Text && ends.len() == 2 && matches!(numbers[..], [low, high] if low <= high))
            {
                bail!(
                    "expected two numbers, the low end and then the high, for a column of numbers. An open end is 'inf' or '-inf'"
                );
            }
            own.missing_range = ends.try_into().ok();
        }
        "format" => match Option::<String>::from_value(value)? {
            Some(format) if !is_display_format(&format) => {
                bail!("'{format}' is no format of SAS, SPSS or Stata, such as 'DATE9.', 'F8.2' or '%9.2f'")
            }
            format => own.format = format,
        },
        "length" => match Option::<i64>::from_value(value)? {
            Some(_) if of.family() != Family::Text => bail!("only text has a length, and the column is {of}"),
            length @ (None | Some(1..=32_767)) => own.length = length.map(|length| length as u32),
            Some(_) => bail!("expected a number of bytes from 1 to 32767"),
        },
        "data_type" => own.data_type = Option::from_value(value)?,
        _ => bail!("no such field. There are {}", names().join(", ")),
    }
    Ok(())
}

fn value_labels(value: &Value, of: &Type) -> Result<Vec<(String, String)>> {
    let pairs = match value {
        Value::Null => &[][..],
        Value::Pairs(pairs) if pairs.len() > MAX_VALUE_LABELS => {
            bail!("it has more labels than the limit of {MAX_VALUE_LABELS}")
        }
        Value::Pairs(pairs) => pairs,
        other => bail!("expected a MAP such as MAP {{'1': 'Yes'}}, not {}", other.kind()),
    };
    let mut labels = std::collections::HashMap::new();
    for (given, label) in pairs.iter().filter(|(_, label)| *label != Value::Null) {
        let code = code(given, of)?;
        if labels.insert(code.clone(), String::from_value(label)?).is_some() {
            bail!("it labels the code {code} twice");
        }
    }
    Ok(labels.into_iter().collect())
}
