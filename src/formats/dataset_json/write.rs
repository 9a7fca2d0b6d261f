//! Writes a dataset. DuckDB turns each row into JSON, and the path's ending chooses among the three forms.

use std::io::Write;

use flate2::write::ZlibEncoder;
use serde_json::json;

use super::head::{Column, TEXT_TYPES, VERSION};
use crate::formats::format::{Export, Written};
use crate::formats::labels::{Labels, codebook_of, text_of};
use crate::formats::package::TextWriter;
use crate::formats::selection::{Selection, exact_or_error, longer_than_declared};
use crate::formats::stat::carry::{FORMAT, MISSING, VALUE_LABELS};
use crate::formats::stat::display::translate;
use crate::formats::stat::{Clock, Kind, Moment};
use crate::formats::{path::stem, pipe};
use crate::host::{Call, Result, Value};
use crate::sql::types::{Family, Type};
use crate::sql::{ident, join, same_name};

pub const WRITER: TextWriter =
    TextWriter { write, head: |rows, labels| Ok(head(rows, labels, "", 0, "")?.0.into_bytes()) };

/// A column's `dataType`, its kind for a format, and its values as what `to_json` should be given.
fn convert(name: &str, sql_type: &str, declared: Option<&str>) -> Result<(&'static str, Kind, String)> {
    let (x, of) = (ident(name), Type::parse(sql_type)?);
    let declared =
        |names: &[&'static str]| names.iter().copied().find(|own| Some(*own) == declared).unwrap_or(names[0]);
    let checked = |exact: &str, value: &str| {
        exact_or_error(name, exact, value, "has no form in Dataset-JSON. Make it NULL, or cast it to VARCHAR")
    };
    let in_calendar = |x: &str| format!("year({x}) BETWEEN 1 AND 9999");
    let timestamp = |x: &str| {
        let whole = if sql_type.ends_with("_NS") { format!(" AND epoch_ns({x}) % 1000 = 0") } else { String::new() };
        (
            "datetime",
            Kind::Temporal(Moment::Timestamp, Clock::Sas),
            checked(&(in_calendar(x) + &whole), &format!("replace({x}::VARCHAR, ' ', 'T')")),
        )
    };
    Ok(match of.family() {
        Family::Text | Family::Json => (declared(&TEXT_TYPES), Kind::Text, format!("{x}::VARCHAR")),
        Family::Integer => {
            ("integer", Kind::Double, checked(&format!("TRY_CAST({x} AS BIGINT) NOTNULL"), &format!("{x}::BIGINT")))
        }
        Family::Decimal => ("decimal", Kind::Double, format!("{x}::VARCHAR")),
        Family::Float => {
            let data_type = declared(&["double", "float", "decimal", "integer"]);
            let value = if data_type == "decimal" { format!("{x}::DOUBLE::VARCHAR") } else { format!("{x}::DOUBLE") };
            (data_type, Kind::Double, checked(&format!("isfinite({x})"), &value))
        }
        Family::Date => {
            ("date", Kind::Temporal(Moment::Date, Clock::Sas), checked(&in_calendar(&x), &format!("{x}::VARCHAR")))
        }
        Family::Timestamp => timestamp(&x),
        Family::Instant => timestamp(&format!("TRY(make_timestamp(epoch_us({x})))")),
        Family::Time => (
            "time",
            Kind::Temporal(Moment::Time, Clock::Sas),
            checked(&format!("hour({x}) < 24"), &format!("{x}::VARCHAR")),
        ),
        _ if of.is("BOOLEAN") => ("boolean", Kind::Double, x),
        _ if of.is("UUID") || of.is("\"NULL\"") => ("string", Kind::Text, format!("{x}::VARCHAR")),
        _ => bail!("column \"{name}\": this format cannot hold a {sql_type}. Cast it to VARCHAR, or export to Parquet"),
    })
}

/// The object without its rows, each column's values, and what was left out.
fn head(
    rows: &Selection,
    labels: &Labels,
    name: &str,
    records: i64,
    created: &str,
) -> Result<(String, Vec<String>, Vec<String>)> {
    let (mut columns, mut values, mut lost) = (Vec::new(), Vec::new(), Vec::new());
    for ((column, sql_type), (_, label)) in rows.columns.iter().zip(&labels.columns) {
        let own = codebook_of(label);
        let (data_type, kind, value) = convert(column, sql_type, own.data_type.as_deref())?;
        let display_format = own.format.as_ref().and_then(|format| translate(format, kind, Clock::Sas));
        let losses = [
            (VALUE_LABELS, !own.value_labels.is_empty()),
            (MISSING, own.declares_missing()),
            (FORMAT, own.format.is_some() && display_format.is_none()),
        ];
        lost.extend(losses.into_iter().filter(|loss| loss.1).map(|(note, _)| (note, column)));
        let target = if data_type == "decimal" {
            Some("decimal")
        } else {
            matches!(kind, Kind::Temporal(..)).then_some("integer")
        };
        values.push(match own.length.filter(|_| kind == Kind::Text) {
            Some(length) => {
                exact_or_error(column, &format!("length({value}) <= {length}"), &value, &longer_than_declared(length))
            }
            None => value,
        });
        columns.push(Column {
            item_oid: format!("IT.{name}.{column}"),
            name: column.clone(),
            label: text_of(label).unwrap_or_default().into(),
            data_type: data_type.into(),
            target_data_type: target.map(str::to_owned),
            length: own.length,
            display_format,
            key_sequence: labels.key.iter().position(|part| same_name(part, column)).map(|at| at + 1),
        });
    }
    let object = json!({
        "datasetJSONCreationDateTime": created, VERSION: "1.1.0", "itemGroupOID": format!("IG.{name}"), "records": records,
        "name": name, "label": text_of(&labels.table).unwrap_or_default(), "columns": columns,
    });
    Ok((object.to_string(), values, Labels::notes_on(&lost)))
}

fn write(call: &Call, Export { rows, labels, output, time }: &Export) -> Result<Written> {
    let (path, from) = (output.path.to_lowercase(), format!("FROM ({}\n)", rows.query));
    let (records, created) =
        (call.db.value(&format!("SELECT count(*) {from}"))?, time.format("%Y-%m-%dT%H:%M:%SZ").to_string());
    let (object, values, notes) = head(rows, labels, &stem(&path).to_uppercase(), records, &created)?;
    let is_packed = path.ends_with(".dsjc");
    let is_lines = is_packed || path.trim_end_matches(".gz").ends_with(".ndjson");
    let (start, end) =
        if is_lines { (object, "\n") } else { (format!("{},\"rows\":[", &object[..object.len() - 1]), "\n]}\n") };
    let sql = format!("SELECT json_array({})::VARCHAR {from}", join(values, ", "));
    let blocks = || -> Result<pipe::Blocks> {
        let (mut stream, mut seen, mut text) = (Some(call.db.stream(&sql)?), 0, start.clone());
        let mut packer = is_packed.then(|| ZlibEncoder::new(Vec::new(), flate2::Compression::default()));
        let mut next = move || -> Result<Option<Vec<u8>>> {
            let Some(chunk) = stream.as_mut().map(|stream| stream.next_rows()).transpose()? else { return Ok(None) };
            for row in chunk.iter().flatten() {
                text += if is_lines || seen == 0 { "\n" } else { ",\n" };
                text += if let Value::Text(line) = &row.0[0] { line } else { "" };
                seen += 1;
            }
            if chunk.is_none() {
                if seen != records {
                    bail!("the query gave other rows when it ran again. Store its result in a table, and export that");
                }
                (stream, text) = (None, std::mem::take(&mut text) + end);
            }
            let bytes = std::mem::take(&mut text).into_bytes();
            let Some(packer) = &mut packer else { return Ok(Some(bytes)) };
            packer.write_all(&bytes)?;
            if chunk.is_none() {
                packer.try_finish()?;
            }
            Ok(Some(std::mem::take(packer.get_mut())))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    };
    pipe::write_checked(call, output, blocks).map(|()| Written { rows: records, notes })
}
