//! An open file: its variables, and its rows one at a time.

use std::collections::HashSet;
use std::io::{BufReader, Read, Seek};

use super::text::{self, Options};
use super::variable::{Kind, Variable};
use crate::host::{Result, Value};

/// Stata/MP, the widest of the three, stops at 120,000.
pub const MAX_VARIABLES: usize = 120_000;
/// Finding each a free suffix takes time that grows with the square of their number.
const MAX_REPEATED_NAMES: usize = 2000;

/// How a reader reports `.A` to `.Z`. No format has a NaN that is not a missing value.
pub const TAGGED_MISSING: Value = Value::Double(f64::NAN);

pub trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

pub type Input = BufReader<Box<dyn Source>>;

/// Opens the file from its start, once for each place that a reader reads from.
pub type Opener<'a> = &'a dyn Fn() -> Result<Box<dyn Source>>;

/// Reads a file's dictionary, and leaves its rows to be read.
pub type Decode = fn(Opener, Options) -> Result<Dataset>;

pub fn buffered(open: Opener) -> Result<Input> {
    Ok(BufReader::with_capacity(256 << 10, open()?))
}

/// A format's rows. Each cell is NULL, text, a double or [`TAGGED_MISSING`].
pub trait Records: Send {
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
    pub fn new(label: String, mut variables: Vec<Variable>, records: impl Records + 'static) -> Result<Self> {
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
