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

use super::labels::{self, Sets};
use super::strings::LongStrings;
use crate::formats::stat::bytes::{self, Order, crate_error, cut_short, damaged, read_vec};
use crate::formats::stat::carry::STRL;
use crate::formats::stat::display::stata_kind;
use crate::formats::stat::text::{Decoder, undecodable};
use crate::formats::stat::{
    Dataset, Input, Kind, LabelBudget, MAX_VARIABLES, Moment, Opener, Options, Precision, Records, Variable, buffered,
    tagged,
};
use crate::host::{Block, Datum, Result};
use crate::sql::codebook::Codebook;

/// Stata stops at 67,784.
const MAX_NOTE_BYTES: u64 = 1 << 20;
const CLOSING_TAG: &[u8] = b"</stata_dta>";

pub fn open(open: Opener, options: Options) -> Result<Dataset> {
    let dictionary = dictionary(buffered(open)?, options)?;
    let header = dictionary.header().clone();
    let mut variables: Vec<_> = dictionary.schema().variables().iter().map(variable).collect();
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
    if !header.release().is_xml_like() {
        check_notes(buffered(open)?, options, order)?;
    }
    let set_names: Vec<&str> = dictionary.schema().variables().iter().map(|own| own.value_label_name()).collect();
    if options.value_labels && set_names.iter().any(|name| !name.is_empty()) {
        let (sets, mut budget) = (label_sets(buffered(open)?, options, order)?, LabelBudget::default());
        for (variable, set) in
            variables.iter_mut().zip(set_names).filter_map(|(own, name)| Some((own, sets.get(name)?)))
        {
            budget.take(set)?;
            variable.codebook.value_labels.clone_from(set);
        }
    }
    let reader = records(dictionary);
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

fn records<R: std::io::Read + Seek>(
    mut reader: CharacteristicReader<R>,
) -> dta::stata::dta::dta_error::Result<RecordReader<R>> {
    if reader.header().release().is_xml_like() {
        return reader.seek_records();
    }
    reader.skip_to_end()?;
    reader.into_record_reader()
}

fn label_sets(mut input: Input, options: Options, order: Order) -> Result<Sets> {
    let mut reader =
        records(dictionary(&mut input, options)?).and_then(RecordReader::seek_value_labels).map_err(crate_error)?;
    let (release, decoder) = (reader.header().release(), Decoder::new(options, Some(reader.encoding().name())));
    if release >= Release::V108 {
        drop(reader);
        return labels::read(&mut input, release, order, decoder);
    }
    let mut sets = Sets::new();
    while let Some(set) = reader.read_value_label_set().map_err(crate_error)? {
        let labels = set.entries().iter().map(|entry| (labels::code(entry.value()), entry.label().to_owned()));
        sets.insert(set.name().to_owned(), labels.collect());
    }
    Ok(sets)
}

fn variable(source: &dta::stata::dta::variable::Variable) -> Variable {
    let (stored, format) = (source.variable_type(), source.format());
    let kind = match (stored, stata_kind(format)) {
        (VariableType::FixedString(_) | VariableType::LongString, _) => Kind::Text,
        (_, kind @ Kind::Temporal(..)) => kind,
        (VariableType::Float | VariableType::Double, _) => Kind::Double,
        _ => Kind::Integer,
    };
    let length = if let VariableType::FixedString(width) = stored { Some(u32::from(width)) } else { None };
    let is_plain = format.is_empty() || format == plain_format(kind, length.unwrap_or(0) as usize);
    let (format, data_type) =
        ((!is_plain).then(|| format.into()), (stored == VariableType::LongString).then(|| STRL.into()));
    Variable {
        precision: if stored == VariableType::Float { Precision::Single } else { Precision::Full },
        codebook: Codebook { format, length, data_type, ..Codebook::default() },
        ..Variable::new(source.name().into(), source.label().into(), kind)
    }
}

/// What a column with no format is written with, and so need not be stored.
pub fn plain_format(kind: Kind, width: usize) -> String {
    match kind {
        Kind::Text => format!("%{}s", width.max(9)),
        Kind::Integer => "%12.0g".into(),
        Kind::Temporal(Moment::Date, _) => "%td".into(),
        Kind::Temporal(Moment::Time, _) => "%tcHH:MM:SS".into(),
        Kind::Temporal(Moment::Timestamp, _) => "%tc".into(),
        _ => "%10.0g".into(),
    }
}

struct Rows {
    reader: RecordReader<Input>,
    is_text: Vec<bool>,
    long_strings: Option<LongStrings>,
    skip_text: bool,
}

impl Records for Rows {
    fn next(&mut self, block: &mut Block) -> Result<bool> {
        let Some(record) = self.reader.read_lazy_record().map_err(crate_error)? else { return Ok(false) };
        for (index, &is_text) in self.is_text.iter().enumerate() {
            if is_text && self.skip_text {
                block.cells.push(Datum::Null);
                continue;
            }
            let value =
                record.value(index).map_err(|error| if is_text { undecodable("the text") } else { crate_error(error) });
            let cell = match (value?, &mut self.long_strings) {
                (StataValue::Byte(value), _) => number(value.into()),
                (StataValue::Int(value), _) => number(value.into()),
                (StataValue::Long(value), _) => number(value.into()),
                (StataValue::Float(value), _) => number(value.into()),
                (StataValue::Double(value), _) => number(value),
                (StataValue::String(text), _) => block.text(&text),
                (StataValue::LongStringRef(key), Some(strings)) => {
                    block.text(&strings.get((key.observation(), key.variable().into()))?)
                }
                (StataValue::LongStringRef(_), None) => return Err(damaged("it has no long strings to point at")),
            };
            block.cells.push(cell);
        }
        Ok(true)
    }
}

fn number(value: StataDouble) -> Datum {
    match value {
        StataDouble::Present(number) => Datum::Double(number),
        StataDouble::Missing(MissingValue::System) => Datum::Null,
        StataDouble::Missing(nth) => tagged(b'A' + nth as u8 - 1),
    }
}
