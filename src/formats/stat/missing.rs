//! Declared and tagged missing values, and what a read makes of them.

use std::ops::RangeInclusive;

use crate::host::{Datum, Result};
use crate::sql::codebook::{Codebook, MAX_CODEBOOK_BYTES, MAX_VALUE_LABELS};

/// Ends the name of the column that has another's missing codes.
pub const MISSING_SUFFIX: &str = "__missing";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Missing {
    #[default]
    Keep,
    Null,
    Split,
}

impl Missing {
    const NAMES: [(Self, &str); 3] = [(Self::Keep, "keep"), (Self::Null, "null"), (Self::Split, "split")];

    pub fn named(name: &str) -> Result<Self> {
        let Some((found, _)) = Self::NAMES.iter().find(|(_, own)| own.eq_ignore_ascii_case(name)) else {
            bail!("'{name}' is no way to read missing values. There are 'keep', 'null' and 'split'")
        };
        Ok(*found)
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// How a reader reports `.A` to `.Z`: a NaN that holds the letter. No format has a NaN that is not a missing value.
pub fn tagged(letter: u8) -> Datum {
    Datum::Double(f64::from_bits(f64::NAN.to_bits() | u64::from(letter)))
}

pub fn tag_of(number: f64) -> Option<u8> {
    number.is_nan().then_some(number.to_bits() as u8)
}

/// The numbers that a codebook declares missing.
pub fn missing_numbers(codebook: &Codebook) -> Vec<RangeInclusive<f64>> {
    let ends = codebook
        .missing_values
        .iter()
        .map(|code| [code, code])
        .chain(codebook.missing_range.iter().map(|ends| ends.each_ref()));
    ends.filter_map(|[low, high]| Some(low.parse().ok()?..=high.parse().ok()?)).collect()
}

/// Counts value labels as columns take them, since thousands may share one set.
#[derive(Default)]
pub struct LabelBudget(usize);

impl LabelBudget {
    pub fn take(&mut self, labels: &[(String, String)]) -> Result<()> {
        self.0 += labels.iter().map(|(code, label)| code.len() + label.len() + 8).sum::<usize>();
        Self::check(labels.len(), self.0)
    }

    pub fn check(count: usize, bytes: usize) -> Result<()> {
        if count > MAX_VALUE_LABELS || bytes > MAX_CODEBOOK_BYTES {
            bail!(
                "it has more value labels than the limit of {MAX_VALUE_LABELS} for a column, or {} MiB in all. db_write \
                 loads the rows alone with labels := false",
                MAX_CODEBOOK_BYTES >> 20
            );
        }
        Ok(())
    }
}
