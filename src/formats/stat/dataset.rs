//! An open file: its variables, and its rows a block at a time.

use std::collections::HashSet;
use std::io::{BufReader, Read, Seek};
use std::ops::RangeInclusive;

use super::missing::{MISSING_SUFFIX, Missing, missing_numbers, tag_of};
use super::text::{self, Options};
use super::variable::{Kind, Variable};
use crate::host::{Block, Datum, Error, Result};
use crate::sql::codebook::{number_code, tag_code};

/// Stata/MP, the widest of the three, stops at 120,000.
pub const MAX_VARIABLES: usize = 120_000;
/// Finding each a free suffix takes time that grows with the square of their number.
const MAX_REPEATED_NAMES: usize = 2000;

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

/// A format's rows. Each cell is NULL, text, a double, a [`super::tagged`] one, or a value of its own type already.
pub trait Records: Send {
    /// Pushes the next row's cells, or returns false at the end. After an error, it has those before the bad one.
    fn next(&mut self, block: &mut Block) -> Result<bool>;
}

pub struct Dataset {
    /// Empty when there is none.
    pub label: String,
    pub variables: Vec<Variable>,
    /// For each variable, whether a row read so far had a tagged missing value.
    pub tagged: Vec<bool>,
    pub key: Vec<String>,
    pub missing: Missing,
    /// For each variable, whether a column of its missing codes follows it.
    pub splits: Vec<bool>,
    missing_numbers: Vec<Vec<RangeInclusive<f64>>>,
    records: Box<dyn Records>,
    rows_read: u64,
    has_ended: bool,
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
            variable.codebook = std::mem::take(&mut variable.codebook).sorted();
        }
        Ok(Self {
            label,
            tagged: vec![false; variables.len()],
            key: Vec::new(),
            missing: Missing::Keep,
            splits: Vec::new(),
            missing_numbers: variables.iter().map(|variable| missing_numbers(&variable.codebook)).collect(),
            variables,
            records: Box::new(records),
            rows_read: 0,
            has_ended: false,
        })
    }

    /// The name and the type of each cell of a row.
    pub fn columns(&self) -> Vec<(String, &'static str)> {
        let mut columns = Vec::new();
        for (at, Variable { name, kind, .. }) in self.variables.iter().enumerate() {
            columns.push((name.clone(), kind.sql_type()));
            columns
                .extend((self.splits.get(at) == Some(&true)).then(|| (format!("{name}{MISSING_SUFFIX}"), "VARCHAR")));
        }
        columns
    }

    /// Reads all rows, to fill [`Self::tagged`].
    pub fn find_tags(&mut self) -> Result<()> {
        self.variables.iter_mut().for_each(|variable| variable.kind = Kind::Double);
        while self.next_block()?.is_some() {}
        Ok(())
    }

    /// The next rows, with each value as its variable's SQL type wants it. None at the end.
    pub fn next_block(&mut self) -> Result<Option<Block>> {
        let mut block = Block::new(self.variables.len() + self.splits.iter().filter(|splits| **splits).count());
        let keeps = self.missing == Missing::Keep;
        let is_plain: Vec<bool> = self.variables.iter().map(|own| keeps && own.kind == Kind::Double).collect();
        let mut codes = Vec::new();
        while !self.has_ended && !block.is_full() {
            let start = block.cells.len();
            self.rows_read += 1;
            match self.records.next(&mut block) {
                Ok(more) => self.has_ended = !more,
                Err(error) if text::is_decoding_error(&error) => {
                    return Err(error.during(self.place(block.cells.len() - start)));
                }
                Err(error) => return Err(error),
            }
            for (at, (cell, &is_plain)) in block.cells[start..].iter_mut().zip(&is_plain).enumerate() {
                *cell = match *cell {
                    Datum::Double(number) if !is_plain || number.is_nan() => self.typed(at, number, &mut codes)?,
                    Datum::Int(whole) if self.variables[at].kind == Kind::Double => {
                        self.typed(at, whole as f64, &mut codes)?
                    }
                    _ => continue,
                };
            }
            if !keeps {
                self.take_missing(&mut block, start, &mut codes);
            }
        }
        Ok(Some(block).filter(|block| !block.cells.is_empty()))
    }

    fn place(&self, at: usize) -> String {
        format!("row {}, column \"{}\"", self.rows_read, self.variables[at].name)
    }

    /// A variable's number as its type has it. Unless missing values are kept, the code of one goes to `codes`.
    fn typed(&mut self, at: usize, number: f64, codes: &mut Vec<(usize, String)>) -> Result<Datum> {
        let keeps = self.missing == Missing::Keep;
        if let Some(letter) = tag_of(number) {
            self.tagged[at] = true;
            codes.extend((!keeps).then(|| (at, tag_code(letter))));
            return Ok(Datum::Null);
        }
        let variable = &self.variables[at];
        let is_declared = || self.missing_numbers[at].iter().any(|codes| codes.contains(&number));
        let misfit = || {
            Error::new(format!(
                "{}: {number} is not a {}, as the column's format says. Read it with read_labelled(path, as_numbers := [{}])",
                self.place(at),
                variable.kind.sql_type(),
                crate::sql::literal(&variable.name)
            ))
        };
        Ok(match variable.kind {
            // As a date, the code 99 would be a moment in 1582.
            kind if (!keeps || matches!(kind, Kind::Temporal(..))) && is_declared() => {
                codes.extend((!keeps).then(|| (at, number_code(number))));
                Datum::Null
            }
            Kind::Integer => Datum::Int(number as i64),
            Kind::Temporal(moment, clock) => Datum::Int(clock.read(moment, number).ok_or_else(misfit)?),
            Kind::Wide => return Err(misfit()),
            _ => Datum::Double(number),
        })
    }

    /// In the row from `start`, makes NULL of the texts that are missing, and puts all codes where they belong.
    fn take_missing(&self, block: &mut Block, start: usize, codes: &mut Vec<(usize, String)>) {
        let mut codes = codes.drain(..).peekable();
        for (at, cell) in block.cells.split_off(start).into_iter().enumerate() {
            let declared = |text| self.variables[at].codebook.missing_values.iter().any(|code| code.as_bytes() == text);
            let (cell, code) = match codes.next_if(|(own, _)| *own == at) {
                Some((_, code)) => (Datum::Null, block.text(&code)),
                None if block.bytes(&cell).is_some_and(declared) => (Datum::Null, cell),
                None => (cell, Datum::Null),
            };
            block.cells.push(cell);
            block.cells.extend((self.splits.get(at) == Some(&true)).then_some(code));
        }
    }
}
