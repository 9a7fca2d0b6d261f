//! A column of a statistical file.

use std::ops::RangeInclusive;

use super::time::{Clock, Moment};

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
    pub fn of_sas(width: usize, digit_bits: usize, overhead: usize) -> Self {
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
    pub missing_codes: Vec<RangeInclusive<f64>>,
    pub precision: Precision,
}

impl Variable {
    pub fn new(name: String, label: String, kind: Kind) -> Self {
        let (missing_codes, precision) = (Vec::new(), Precision::Full);
        Self { name, label, kind, formatted: false, value_labels: false, user_missing: false, missing_codes, precision }
    }
}
