//! Stata, releases 102 to 119.

use std::io::Seek;

use dta::stata::dta::byte_order::ByteOrder;
use dta::stata::dta::characteristic_reader::CharacteristicReader;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::record_reader::RecordReader;
use dta::stata::dta::release::Release;
use dta::stata::dta::value::Value as StataValue;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::missing_value::MissingValue;
use dta::stata::stata_double::StataDouble;
use dta::stata::temporal::TemporalKind;

use super::strings::LongStrings;
use crate::formats::stat::bytes::{self, Order, crate_error, cut_short, damaged, read_vec};
use crate::formats::stat::text::{Decoder, undecodable};
use crate::formats::stat::{
    Clock, Dataset, Input, Kind, MAX_VARIABLES, Moment, Opener, Options, Precision, Records, TAGGED_MISSING, Variable,
    buffered,
};
use crate::host::{Result, Value};

/// Stata stops at 67,784.
const MAX_NOTE_BYTES: u64 = 1 << 20;
const CLOSING_TAG: &[u8] = b"</stata_dta>";

pub fn open(open: Opener, options: Options) -> Result<Dataset> {
    let dictionary = dictionary(buffered(open)?, options)?;
    let header = dictionary.header().clone();
    let variables: Vec<_> = dictionary.schema().variables().iter().map(variable).collect();
    let is_text: Vec<_> = variables.iter().map(|variable| variable.kind == Kind::Text).collect();
    let order = if header.byte_order() == ByteOrder::BigEndian { Order::Big } else { Order::Little };
    let mut long_strings = None;
    if header.release().is_xml_like() {
        let mut input = open()?;
        let size = bytes::size(&mut input)?;
        input.seek(std::io::SeekFrom::Start(size.saturating_sub(64)))?;
        if !read_vec(&mut input, size.min(64))?.windows(CLOSING_TAG.len()).any(|tail| tail == CLOSING_TAG) {
            return Err(cut_short());
        }
        if dictionary.schema().variables().iter().any(|source| source.variable_type() == VariableType::LongString) {
            input.rewind()?;
            self::dictionary(&mut input, options)?.seek_long_strings().map_err(crate_error)?;
            let decoder = Decoder::new(options, Some(dictionary.encoding().name()));
            long_strings = Some(LongStrings::new(input, order, header.release() > Release::V117, decoder)?);
        }
    }
    let reader = if header.release().is_xml_like() {
        dictionary.seek_records()
    } else {
        check_notes(buffered(open)?, options, order)?;
        past_notes(dictionary)
    };
    let rows = Rows { reader: reader.map_err(crate_error)?, is_text, long_strings, skip_text: options.skip_text };
    Dataset::new(header.dataset_label().into(), variables, rows)
}

fn dictionary<R: std::io::Read>(input: R, options: Options) -> Result<CharacteristicReader<R>> {
    let reader = options.encoding.map_or_else(DtaReader::new, |encoding| DtaReader::new().encoding(encoding));
    let schema = reader.from_reader(input).read_header().map_err(crate_error)?;
    // The crate reserves memory by this count.
    if schema.header().variable_count() as usize > MAX_VARIABLES {
        return Err(damaged("it declares more variables than Stata allows"));
    }
    schema.read_schema().map_err(crate_error)
}

/// In the older releases notes come before the rows, and the crate reserves whatever length one declares.
fn check_notes(mut input: Input, options: Options, order: Order) -> Result<()> {
    if dictionary(&mut input, options)?.header().release() < Release::V110 {
        return Ok(());
    }
    while order.read(&mut input, 1)? != 0 {
        match order.read(&mut input, 4)? {
            length if length > MAX_NOTE_BYTES => return Err(damaged("a note is longer than Stata allows")),
            length => input.seek_relative(length as i64)?,
        }
    }
    Ok(())
}

fn past_notes(mut reader: CharacteristicReader<Input>) -> dta::stata::dta::dta_error::Result<RecordReader<Input>> {
    reader.skip_to_end()?;
    reader.into_record_reader()
}

fn variable(source: &dta::stata::dta::variable::Variable) -> Variable {
    let format = source.format().replacen("%-", "%", 1);
    // A datetime format that shows no century, year, month or day is how Stata holds a time of day.
    let shows_date = |mask: &str| mask.is_empty() || mask.contains(['C', 'c', 'Y', 'y', 'N', 'n', 'D', 'd', 'J', 'j']);
    let kind = match (source.variable_type(), TemporalKind::from_format(&format)) {
        (VariableType::FixedString(_) | VariableType::LongString, _) => Kind::Text,
        (_, Some(TemporalKind::Date)) => Kind::Temporal(Moment::Date, Clock::Stata),
        (_, Some(TemporalKind::DateTime)) if shows_date(&format[3..]) => {
            Kind::Temporal(Moment::Timestamp, Clock::Stata)
        }
        (_, Some(TemporalKind::DateTime)) => Kind::Temporal(Moment::Time, Clock::Stata),
        (VariableType::Float | VariableType::Double, _) => Kind::Double,
        _ => Kind::Integer,
    };
    Variable {
        formatted: kind != Kind::Text && !format.ends_with(".0g"),
        precision: if source.variable_type() == VariableType::Float { Precision::Single } else { Precision::Full },
        value_labels: !source.value_label_name().is_empty(),
        ..Variable::new(source.name().into(), source.label().into(), kind)
    }
}

struct Rows {
    reader: RecordReader<Input>,
    is_text: Vec<bool>,
    long_strings: Option<LongStrings>,
    skip_text: bool,
}

impl Records for Rows {
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool> {
        let Some(record) = self.reader.read_lazy_record().map_err(crate_error)? else { return Ok(false) };
        for (index, &is_text) in self.is_text.iter().enumerate() {
            if is_text && self.skip_text {
                cells.push(Value::Null);
                continue;
            }
            let value =
                record.value(index).map_err(|error| if is_text { undecodable("the text") } else { crate_error(error) });
            cells.push(match (value?, &mut self.long_strings) {
                (StataValue::Byte(value), _) => number(value.into()),
                (StataValue::Int(value), _) => number(value.into()),
                (StataValue::Long(value), _) => number(value.into()),
                (StataValue::Float(value), _) => number(value.into()),
                (StataValue::Double(value), _) => number(value),
                (StataValue::String(text), _) => Value::Text(text.into_owned()),
                (StataValue::LongStringRef(key), Some(strings)) => {
                    Value::Text(strings.get((key.observation(), key.variable().into()))?)
                }
                (StataValue::LongStringRef(_), None) => return Err(damaged("it has no long strings to point at")),
            });
        }
        Ok(true)
    }
}

fn number(value: StataDouble) -> Value {
    match value {
        StataDouble::Present(number) => Value::Double(number),
        StataDouble::Missing(MissingValue::System) => Value::Null,
        StataDouble::Missing(_) => TAGGED_MISSING,
    }
}
