//! A column of a statistical file.

use super::time::{Clock, Moment};
use crate::sql::codebook::Codebook;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Double,
    Integer,
    /// These two are only read.
    Wide,
    Boolean,
    Temporal(Moment, Clock),
}

impl Kind {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Text => "VARCHAR",
            Self::Double => "DOUBLE",
            Self::Integer => "INTEGER",
            Self::Wide => "BIGINT",
            Self::Boolean => "BOOLEAN",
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
    /// Its value labels are there only with [`super::Options::value_labels`].
    pub codebook: Codebook,
    pub precision: Precision,
}

impl Variable {
    pub fn new(name: String, label: String, kind: Kind) -> Self {
        Self { name, label, kind, codebook: Codebook::default(), precision: Precision::Full }
    }
}
