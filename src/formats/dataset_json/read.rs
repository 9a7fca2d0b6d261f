//! Reads a dataset's attributes, and then its rows one at a time.

use std::io::{BufRead, BufReader, Read};

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use flate2::bufread::ZlibDecoder;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::head::{Column, TEXT_TYPES, VERSION};
use crate::formats::stat::bytes::{cut_short, damaged, io_error};
use crate::formats::stat::{Clock, Dataset, Kind, MAX_VARIABLES, Moment, Opener, Options, Records, Variable, buffered};
use crate::host::{Block, Datum, Error, Result};
use crate::sql::codebook::Codebook;

/// For a row, or an attribute other than the rows.
const MAX_VALUE_BYTES: u64 = 64 << 20;
/// A file that begins with another attribute is not looked at further.
const ATTRIBUTES: &str = "datasetJSONCreationDateTime datasetJSONVersion fileOID dbLastModifiedDateTime originator sourceSystem \
                          studyOID metaDataVersionOID metaDataRef itemGroupOID records name label columns rows";

struct Scanner(Box<dyn BufRead + Send>);

fn malformed(error: serde_json::Error) -> Error {
    if error.is_eof() { cut_short() } else { damaged(error.to_string().split(" at line").next().unwrap_or_default()) }
}

impl Scanner {
    fn new(open: Opener) -> Result<Self> {
        let mut input = buffered(open)?;
        let is_zlib = input.fill_buf()?.first().is_some_and(|first| first & 0x8f == 0x08);
        let mut this = Self(if is_zlib { Box::new(BufReader::new(ZlibDecoder::new(input))) } else { Box::new(input) });
        if this.0.fill_buf().map_err(io_error)?.starts_with("\u{feff}".as_bytes()) {
            this.0.consume(3);
        }
        Ok(this)
    }

    /// The next byte that is no white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.0.fill_buf().map_err(io_error)?.first() {
                Some(byte) if byte.is_ascii_whitespace() => self.0.consume(1),
                other => return Ok(other.copied()),
            }
        }
    }

    fn eat(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == Some(byte);
        self.0.consume(usize::from(is_next));
        Ok(is_next)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        match self.eat(byte)? {
            true => Ok(()),
            false if self.peek()?.is_none() => Err(cut_short()),
            false => Err(damaged(&format!("it lacks a '{}'", byte as char))),
        }
    }

    /// serde_json would take the byte after a number too.
    fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut digits = Vec::new();
        while let Some(digit) = self.peek()?.filter(|byte| byte.is_ascii_digit() && digits.len() < 20) {
            digits.push(digit);
            self.0.consume(1);
        }
        let rest = self.0.by_ref().take(if digits.is_empty() { MAX_VALUE_BYTES } else { 0 });
        T::deserialize(&mut serde_json::Deserializer::from_reader(digits.chain(rest))).map_err(malformed)
    }

    /// The next attribute's name, or None at the object's end.
    fn attribute(&mut self) -> Result<Option<String>> {
        if self.eat(b'}')? {
            return Ok(None);
        }
        self.eat(b',')?;
        let name = self.value()?;
        self.expect(b':').map(|()| Some(name))
    }

    /// Whether the array that was opened has another item.
    fn has_item(&mut self) -> Result<bool> {
        if self.eat(b']')? { Ok(false) } else { self.eat(b',').map(|_| true) }
    }

    fn skip(&mut self) -> Result<()> {
        if !self.eat(b'[')? {
            return self.value::<IgnoredAny>().map(drop);
        }
        while self.has_item()? {
            self.value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

pub fn is_dataset(open: Opener) -> bool {
    let look = || -> Result<bool> {
        let (mut scanner, mut is_first) = (Scanner::new(open)?, true);
        scanner.expect(b'{')?;
        while let Some(name) = scanner.attribute()? {
            if name == VERSION || std::mem::take(&mut is_first) && ATTRIBUTES.split(' ').all(|own| own != name) {
                return Ok(name == VERSION);
            }
            scanner.skip()?;
        }
        Ok(false)
    };
    look().unwrap_or(false)
}

#[derive(Default)]
struct Head {
    label: Option<String>,
    records: Option<u64>,
    columns: Option<Vec<Column>>,
}

pub fn open(open: Opener, options: Options) -> Result<Dataset> {
    let (mut scanner, mut head, mut passed_rows) = (Scanner::new(open)?, Head::default(), false);
    scanner.expect(b'{')?;
    let mut in_array = loop {
        match scanner.attribute()?.as_deref() {
            None => break false,
            Some("rows") if head.label.is_some() && head.records.is_some() && head.columns.is_some() => break true,
            Some("label") => head.label = scanner.value()?,
            Some("records") => head.records = scanner.value()?,
            Some("columns") => head.columns = scanner.value()?,
            Some(VERSION) => match scanner.value::<String>()? {
                version if version == "1.1" || version.starts_with("1.1.") => {}
                version => bail!("it is Dataset-JSON {version}, and only 1.1 is read. Query it with read_json"),
            },
            Some(other) => scanner.skip().map(|()| passed_rows |= other == "rows")?,
        }
    };
    if passed_rows {
        (scanner, in_array) = (Scanner::new(open)?, true);
        scanner.expect(b'{')?;
        while scanner.attribute()?.is_some_and(|name| name != "rows") {
            scanner.skip()?;
        }
    }
    if in_array {
        scanner.expect(b'[')?;
    }
    let columns =
        head.columns.filter(|all| all.len() <= MAX_VARIABLES).ok_or_else(|| damaged("it has no list of columns"))?;
    let variables = columns.iter().map(variable).collect::<Result<Vec<_>>>()?;
    let mut key: Vec<_> = columns.iter().filter_map(|own| Some((own.key_sequence?, own.name.clone()))).collect();
    key.sort();
    let kinds = variables.iter().map(|own| (own.name.clone(), own.kind)).collect();
    let rows = Rows { scanner, in_array, kinds, declared: head.records, seen: 0, skips: options.skip_text };
    let mut dataset = Dataset::new(head.label.unwrap_or_default(), variables, rows)?;
    dataset.key = key.into_iter().map(|(_, name)| name).collect();
    Ok(dataset)
}

fn variable(column: &Column) -> Result<Variable> {
    let temporal = |moment| Kind::Temporal(moment, Clock::Sas);
    let kind = match (column.data_type.as_str(), column.target_data_type.is_some()) {
        ("date", true) => temporal(Moment::Date),
        ("datetime", true) => temporal(Moment::Timestamp),
        ("time", true) => temporal(Moment::Time),
        (text, _) if TEXT_TYPES.contains(&text) => Kind::Text,
        ("integer", _) => Kind::Wide,
        ("float" | "double" | "decimal", _) => Kind::Double,
        ("boolean", _) => Kind::Boolean,
        (other, _) => bail!("column \"{}\" has the dataType '{other}', which Dataset-JSON 1.1 lacks", column.name),
    };
    let is_told = !matches!(
        (kind, column.data_type.as_str()),
        (_, "float" | "decimal") | (Kind::Text, "date" | "datetime" | "time" | "URI")
    );
    let codebook = Codebook {
        format: column.display_format.clone(),
        length: column.length,
        data_type: Some(column.data_type.clone()).filter(|_| !is_told),
        ..Codebook::default()
    };
    Ok(Variable { codebook, ..Variable::new(column.name.clone(), column.label.clone(), kind) })
}

struct Rows {
    scanner: Scanner,
    /// Otherwise they are lines.
    in_array: bool,
    kinds: Vec<(String, Kind)>,
    declared: Option<u64>,
    seen: u64,
    skips: bool,
}

impl Records for Rows {
    fn next(&mut self, block: &mut Block) -> Result<bool> {
        if self.skips || !(if self.in_array { self.scanner.has_item()? } else { self.scanner.peek()?.is_some() }) {
            return match self.declared.filter(|&declared| declared != self.seen && !self.skips) {
                Some(declared) => Err(damaged(&format!("it has {} rows, and says that it has {declared}", self.seen))),
                None => Ok(false),
            };
        }
        self.seen += 1;
        let row: Vec<Box<RawValue>> =
            self.scanner.value().map_err(|error| error.during(format!("row {}", self.seen)))?;
        if row.len() != self.kinds.len() {
            bail!("row {} has {} values for {} columns", self.seen, row.len(), self.kinds.len());
        }
        for (json, (name, kind)) in row.iter().zip(&self.kinds) {
            let Some(value) = cell(json.get(), *kind, block) else {
                bail!(
                    "row {}, column \"{name}\": {json} is not what a {} holds unchanged, as its dataType says. Query the \
                     file with read_json",
                    self.seen,
                    kind.sql_type()
                )
            };
            block.cells.push(value);
        }
        Ok(true)
    }
}

/// None unless the column's type holds the value as it is.
fn cell(json: &str, kind: Kind, block: &mut Block) -> Option<Datum> {
    let quoted = json.starts_with('"').then(|| serde_json::from_str::<String>(json).ok());
    let text = quoted.as_ref().map_or(Some(json), Option::as_deref)?;
    let whole = |micros: i64, nanos: u32| nanos.is_multiple_of(1000).then_some(Datum::Int(micros));
    match kind {
        _ if json == "null" => Some(Datum::Null),
        Kind::Text => quoted.is_some().then(|| block.text(text)),
        _ if text.is_empty() => Some(Datum::Null),
        Kind::Boolean => text.parse().ok().map(Datum::Bool),
        Kind::Wide => match text.strip_suffix(".0").unwrap_or(text).parse() {
            Ok(whole) => Some(Datum::Int(whole)),
            Err(_) => cell(json, Kind::Double, block),
        },
        Kind::Temporal(Moment::Date, _) => {
            Some(Datum::Int((text.parse::<NaiveDate>().ok()? - DateTime::UNIX_EPOCH.date_naive()).num_days()))
        }
        Kind::Temporal(Moment::Time, _) => {
            let time = text.parse::<NaiveTime>().ok()?;
            whole((time - NaiveTime::MIN).num_microseconds()?, time.nanosecond())
        }
        Kind::Temporal(Moment::Timestamp, _) => {
            let time = text
                .parse::<NaiveDateTime>()
                .or_else(|_| NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M"))
                .ok()?;
            whole(time.and_utc().timestamp_micros(), time.nanosecond())
        }
        _ => {
            // A decimal is text so as to keep its digits.
            let digits = |text: &str| {
                text.split(['e', 'E'])
                    .next()
                    .unwrap_or_default()
                    .replace(['.', '-', '+'], "")
                    .trim_matches('0')
                    .to_owned()
            };
            let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
            (quoted.is_none() || digits(text) == digits(&number.to_string())).then_some(Datum::Double(number))
        }
    }
}
