//! SAS, SPSS and Stata files, read and written a row at a time so that memory stays flat.
//!
//! `sas_xport` and `dta` parse their formats' dictionaries. The crates for `.sas7bdat` and `.sav` hold a whole file in
//! memory unless they open it by path, which would bypass DuckDB's file system, so those readers are our own.

mod bytes;
mod dta;
mod dta_strings;
mod dta_write;
pub mod encode;
mod sas7bdat;
mod sas_compression;
mod sas_pages;
mod sav;
mod sav_cases;
mod sav_write;
mod text;
mod time;
mod xpt;
mod xpt_write;

use std::collections::HashSet;
use std::io::{BufReader, Read, Seek};
use std::ops::RangeInclusive;

use encoding_rs::Encoding;
pub use text::encoding_labelled;
pub use time::{Clock, Moment};

use crate::host::{Result, Value};

/// Stata/MP, the widest of the three, stops at 120,000.
const MAX_VARIABLES: usize = 120_000;
/// Finding each a free suffix takes time that grows with the square of their number.
const MAX_REPEATED_NAMES: usize = 2000;

/// How a reader reports `.A` to `.Z`. No format has a NaN that is not a missing value.
const TAGGED_MISSING: Value = Value::Double(f64::NAN);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Package {
    Xpt,
    Sas7bdat,
    Sav,
    Dta,
}

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

type Input = BufReader<Box<dyn Source>>;

/// Opens the file from its start, once for each place that a reader reads from.
pub type Opener<'a> = &'a dyn Fn() -> Result<Box<dyn Source>>;

fn buffered(open: Opener) -> Result<Input> {
    Ok(BufReader::with_capacity(256 << 10, open()?))
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Overrides what the file declares.
    pub encoding: Option<&'static Encoding>,
    /// Gives NULL for text, which is most of a scan's cost.
    pub skip_text: bool,
}

impl Options {
    pub fn with_encoding(name: Option<&str>) -> Result<Self> {
        Ok(Self { encoding: name.map(text::encoding_named).transpose()?, skip_text: false })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Double,
    Integer,
    Temporal(Moment, Clock),
}

impl Kind {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Text => "VARCHAR",
            Self::Double => "DOUBLE",
            Self::Integer => "INTEGER",
            Self::Temporal(moment, _) => moment.sql_type(),
        }
    }
}

/// How much of a double a file keeps.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Precision {
    Full,
    /// Rounded to a FLOAT.
    Single,
    /// Cut off after `bits`, counted from the start of its first digit.
    Cut {
        digit_bits: usize,
        bits: usize,
    },
}

impl Precision {
    /// A SAS number of fewer than 8 bytes has lost its last ones. `overhead` is the bits that are no digits.
    fn of_sas(width: usize, digit_bits: usize, overhead: usize) -> Self {
        if (2..8).contains(&width) { Self::Cut { digit_bits, bits: width * 8 - overhead } } else { Self::Full }
    }
}

#[derive(Debug, Clone)]
pub struct Variable {
    pub name: String,
    /// Empty when there is none.
    pub label: String,
    pub kind: Kind,
    /// Whether it has a display format other than its package's default.
    pub formatted: bool,
    pub value_labels: bool,
    pub user_missing: bool,
    /// The numbers that SPSS takes as missing.
    missing_codes: Vec<RangeInclusive<f64>>,
    pub precision: Precision,
}

impl Variable {
    fn new(name: String, label: String, kind: Kind) -> Self {
        let (missing_codes, precision) = (Vec::new(), Precision::Full);
        Self { name, label, kind, formatted: false, value_labels: false, user_missing: false, missing_codes, precision }
    }
}

/// A format's rows. Each cell is NULL, text, a double or [`TAGGED_MISSING`].
trait Records: Send {
    /// Pushes the next row's cells, or returns false at the end. After an error, `cells` holds those before the bad one.
    fn next(&mut self, cells: &mut Vec<Value>) -> Result<bool>;
}

pub struct Dataset {
    /// Empty when there is none.
    pub label: String,
    pub variables: Vec<Variable>,
    /// For each variable, whether a row read so far had a tagged missing value.
    pub tagged: Vec<bool>,
    records: Box<dyn Records>,
    rows_read: u64,
}

impl Dataset {
    pub fn open(package: Package, open: Opener, options: Options) -> Result<Self> {
        match package {
            Package::Xpt => xpt::open(buffered(open)?, options),
            Package::Sas7bdat => sas7bdat::open(buffered(open)?, options),
            Package::Sav => sav::open(buffered(open)?, options),
            Package::Dta => dta::open(open, options),
        }
    }

    fn new(label: String, mut variables: Vec<Variable>, records: impl Records + 'static) -> Result<Self> {
        if variables.is_empty() {
            bail!("it has no variables");
        }
        if variables.iter().any(|variable| variable.name.is_empty() || variable.name.contains('\0')) {
            bail!("it is damaged: a variable has no usable name");
        }
        // Stata tells `a` from `A`, and SQL does not.
        let mut taken = HashSet::new();
        let names: HashSet<_> = variables.iter().map(|variable| variable.name.to_ascii_lowercase()).collect();
        if variables.len() - names.len() > MAX_REPEATED_NAMES {
            bail!("more than {MAX_REPEATED_NAMES} of its variables repeat another's name");
        }
        for variable in &mut variables {
            variable.name = crate::sql::unique_name(&variable.name, |name| taken.contains(&name.to_ascii_lowercase()));
            taken.insert(variable.name.to_ascii_lowercase());
        }
        Ok(Self { label, tagged: vec![false; variables.len()], variables, records: Box::new(records), rows_read: 0 })
    }

    /// The next row, with each value as its variable's SQL type wants it.
    pub fn next_row(&mut self) -> Result<Option<Vec<Value>>> {
        let mut cells = Vec::with_capacity(self.variables.len());
        self.rows_read += 1;
        let place = |variable: &Variable| format!("row {}, column \"{}\"", self.rows_read, variable.name);
        match self.records.next(&mut cells) {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(error) if text::is_decoding_error(&error) => {
                return Err(error.during(place(&self.variables[cells.len()])));
            }
            Err(error) => return Err(error),
        }
        for ((cell, variable), tagged) in cells.iter_mut().zip(&self.variables).zip(&mut self.tagged) {
            let Value::Double(number) = *cell else { continue };
            *tagged |= number.is_nan();
            *cell = match variable.kind {
                _ if number.is_nan() => Value::Null,
                Kind::Integer => Value::Int(number as i64),
                // As a date, the code 99 would be a moment in 1582.
                Kind::Temporal(..) if variable.missing_codes.iter().any(|codes| codes.contains(&number)) => Value::Null,
                Kind::Temporal(moment, clock) => match clock.read(moment, number) {
                    Some(value) => Value::Int(value),
                    None => bail!(
                        "{}: {number} is not a {}, as the column's format says. Read it with \
                         read_labelled(path, as_numbers := [{}])",
                        place(variable),
                        moment.sql_type(),
                        crate::sql::literal(&variable.name)
                    ),
                },
                _ => continue,
            };
        }
        Ok(Some(cells))
    }
}
