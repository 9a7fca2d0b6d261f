//! What is declared of a column's values, besides its label.

use serde::{Deserialize, Serialize};

/// Stata allows 65,536, and ICD-10-CM has about 75,000 codes.
pub const MAX_VALUE_LABELS: usize = 200_000;
/// For all of a table's columns, as JSON.
pub const MAX_CODEBOOK_BYTES: usize = 64 << 20;

/// A code is text: a number in its shortest form, `.A` for a tagged missing value, or a text column's value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Codebook {
    /// Each a code and its label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub value_labels: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_values: Vec<String>,
    /// Its low end and its high end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_range: Option<[String; 2]>,
    /// As SAS, SPSS or Stata writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// Of text, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    /// A file's own type, where the column's does not tell it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_type: Option<String>,
}

/// Runs `$action` with `$a` and `$b` as each field of two codebooks.
macro_rules! each_field {
    ($first:expr, $second:expr, |$a:ident, $b:ident| $action:expr) => {
        each_field!($first, $second, |$a, $b| $action, value_labels, missing_values, missing_range, format, length, data_type)
    };
    ($first:expr, $second:expr, |$a:ident, $b:ident| $action:expr, $($field:ident),+) => {{
        $({
            let ($a, $b) = (&mut $first.$field, &$second.$field);
            $action;
        })+
    }};
}

fn is_unset<T: Default + PartialEq>(field: &T) -> bool {
    *field == T::default()
}

impl Codebook {
    pub fn is_empty(&self) -> bool {
        is_unset(self)
    }

    pub fn declares_missing(&self) -> bool {
        !self.missing_values.is_empty() || self.missing_range.is_some()
    }

    /// Takes each field that `other` has. Its missing codes and range count as one.
    pub fn update(&mut self, other: &Self) {
        if other.declares_missing() {
            (self.missing_values, self.missing_range) = Default::default();
        }
        each_field!(self, other, |own, other| if !is_unset(other) {
            own.clone_from(other);
        });
    }

    /// Only the fields that both have alike, and the greater length.
    pub fn in_common(&self, other: &Self) -> Self {
        let mut common = self.clone();
        each_field!(common, other, |own, other| if own != other {
            *own = Default::default();
        });
        Self { length: self.length.zip(other.length).map(|(own, other)| own.max(other)), ..common }
    }

    /// Only the fields that `other` does not have alike.
    pub fn apart_from(&self, other: &Self) -> Self {
        let mut apart = self.clone();
        each_field!(apart, other, |own, other| if own == other {
            *own = Default::default();
        });
        apart
    }

    /// Of both, the fields in which they differ, as JSON. None for one that has none of those.
    pub fn differences(&self, other: &Self) -> [Option<String>; 2] {
        let shown = |own: Self| serde_json::to_string(&own).ok().filter(|_| !own.is_empty());
        [self.apart_from(other), other.apart_from(self)].map(shown)
    }

    /// With its value labels in one order, so that equal codebooks are equal values. Of two labels for a code the last holds.
    pub fn sorted(mut self) -> Self {
        let order = |a: &str, b: &str| {
            let number = |code: &str| code.parse().unwrap_or(f64::INFINITY);
            number(a).total_cmp(&number(b)).then(a.cmp(b))
        };
        self.value_labels.reverse();
        self.value_labels.sort_by(|a, b| order(&a.0, &b.0));
        self.value_labels.dedup_by(|a, b| a.0 == b.0);
        self
    }
}

/// The statistical packages write their ends of the number line for an open range.
pub fn number_code(number: f64) -> String {
    (if number.abs() >= f64::MAX.next_down() { number * f64::INFINITY } else { number + 0.0 }).to_string()
}

pub fn tag_code(letter: u8) -> String {
    format!(".{}", letter as char)
}

/// The letter of `.A` to `.Z` or `._`, in upper case.
pub fn tag_in(code: &str) -> Option<u8> {
    match code.as_bytes() {
        [b'.', letter] if letter.is_ascii_alphabetic() || *letter == b'_' => Some(letter.to_ascii_uppercase()),
        _ => None,
    }
}
