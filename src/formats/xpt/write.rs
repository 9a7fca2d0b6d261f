//! Writes SAS transport v5, the version that regulators take.

use chrono::{Datelike, Timelike};
use sas_xport::sas::xport::{XportMetadata, XportSchema, XportVariable, XportWriter};
use sas_xport::sas::{SasDateTime, SasFloat64, SasMonth, SasVariableType};

use super::read::{self, CARD};
use crate::formats::stat::bytes::pad;
use crate::formats::stat::display::Display;
use crate::formats::stat::encode::{Limit, Table, Writer};
use crate::formats::stat::{Clock, Kind, Moment};
use crate::host::{Datum, Error};

pub const WRITER: Writer = Writer {
    clock: Clock::Sas,
    max_columns: 9999,
    max_text_bytes: 200,
    label_limit: Limit::Bytes(40),
    table_label_limit: Limit::Bytes(40),
    pads_with_spaces: true,
    pads_file: true,
    is_name,
    is_plain: |_, _, _| false,
    name_rule: "at most 8 ASCII letters, digits or underscores, with no digit first",
    head: |table| head(table).map_err(|error| Error::new(error.to_string())),
    number,
    tagged: Some(|_, letter, out| {
        out.extend([letter, 0, 0, 0, 0, 0, 0, 0]);
        true
    }),
    long_strings: None,
    text: |text, width, out| pad(out, text.as_bytes(), width, b' '),
    tail: |_, written| vec![b' '; (written.next_multiple_of(CARD as u64) - written) as usize],
};

fn is_name(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit());
    starts_well && name.len() <= 8 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn head(table: &Table) -> sas_xport::sas::xport::Result<Vec<u8>> {
    let (now, mut schema) = (stamp(table.time), XportSchema::builder());
    let name = if is_name(&table.name) { table.name.to_ascii_uppercase() } else { "DATA".into() };
    schema.dataset_name(name).dataset_label(&table.label).created(now).modified(now);
    for column in &table.columns {
        let mut variable = XportVariable::builder();
        variable.short_name(&column.name).short_label(&column.label);
        variable.value_type(SasVariableType::Numeric).value_length(8);
        match column.kind {
            Kind::Text => variable.value_type(SasVariableType::Character).value_length(column.width as u16),
            Kind::Temporal(Moment::Date, _) => variable.short_format("DATE").format_length(9),
            Kind::Temporal(Moment::Time, _) => variable.short_format("TIME").format_length(8),
            Kind::Temporal(Moment::Timestamp, _) => variable.short_format("DATETIME").format_length(20),
            _ => &mut variable,
        };
        if let Some(Display { name, width, decimals }) = column.codebook.format.as_deref().and_then(Display::parse) {
            variable.short_format(name).format_length(width).format_precision(decimals);
        }
        schema.add_variable(variable);
    }
    // The reader knows a file from before we kept SAS's calendar by its blank system.
    let metadata = XportMetadata::builder().operating_system("DuckDB").created(now).modified(now).build();
    XportWriter::from_writer(Vec::new(), metadata)?.write_schema(schema.try_build()?)?.finish()
}

fn stamp(now: chrono::DateTime<chrono::Utc>) -> SasDateTime {
    let month = SasMonth::try_from_u8(now.month() as u8).unwrap_or(SasMonth::January);
    let stamp = SasDateTime::builder().year((now.year() % 100) as u8).month(month).day(now.day() as u8);
    stamp.hour(now.hour() as u8).minute(now.minute() as u8).second(now.second() as u8).build()
}

fn number(_: Kind, number: Option<f64>, out: &mut Vec<u8>) -> bool {
    // Adding zero turns -0 into 0. Some readers take the IBM -0 for a missing value.
    let bytes = number.and_then(|number| SasFloat64::try_from(number + 0.0).ok());
    let bytes = bytes.map_or(*b".\0\0\0\0\0\0\0", SasFloat64::to_be_bytes);
    out.extend(bytes);
    read::number(&bytes) == number.map_or(Datum::Null, Datum::Double)
}
