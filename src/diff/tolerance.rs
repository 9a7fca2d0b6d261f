//! How far apart two numbers or two times may be, and still be equal.

use super::number::Numbers;
use crate::host::{FromValue, Result, Value};
use crate::sql::same_name;
use crate::sql::types::{Family, Type};

#[derive(Debug, Clone, PartialEq)]
pub enum Amount {
    /// A plain decimal numeral.
    Number(String),
    Micros(i128),
}

impl FromValue for Amount {
    fn from_value(value: &Value) -> Result<Self> {
        Ok(match *value {
            Value::Int(number @ 0..) => Self::Number(number.to_string()),
            Value::Double(number) if number.is_finite() && number >= 0.0 => Self::Number(number.to_string()),
            Value::Int(_) | Value::Double(_) => bail!("it must be finite, and not negative"),
            Value::Interval { months: 0, micros: micros @ 0.. } => Self::Micros(micros),
            Value::Interval { months: 0, .. } => bail!("it must not be negative"),
            Value::Interval { .. } => bail!("a month has no fixed length. Give the interval in days"),
            _ => bail!("expected a number or an INTERVAL, or a struct of those by column, not {}", value.kind()),
        })
    }
}

impl Amount {
    pub fn suits(&self, of: &Type) -> bool {
        match self {
            Self::Number(_) => of.family().is_number(),
            Self::Micros(_) => of.family().has_date() || of.family() == Family::Time || of.is("INTERVAL"),
        }
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::Micros(0) || *self == Self::Number("0".into())
    }

    /// Whether two values are this near. None if it does not apply to their types.
    pub(super) fn covers(&self, is_relative: bool, old: &str, was: &Type, new: &str, is: &Type) -> Option<String> {
        match self {
            _ if self.is_zero() || !self.suits(was) || !self.suits(is) => None,
            Self::Number(share) if is_relative => Some(Numbers::of(old, was, new, is)?.within_share(share)),
            Self::Number(amount) => Some(Numbers::of(old, was, new, is)?.within(amount)),
            Self::Micros(micros) => {
                let alike = was.family() == is.family() || (was.family().has_date() && is.family().has_date());
                let zoned = [was, is].iter().any(|of| of.family() == Family::Instant);
                let nanos = |x: &str, of: &Type| match of.to_string().ends_with("_NS") {
                    _ if zoned && of.family() != Family::Instant => {
                        format!("epoch_us({x}::TIMESTAMPTZ)::HUGEINT * 1000")
                    }
                    true => format!("epoch_ns({x})::HUGEINT"),
                    false => format!("epoch_us({x})::HUGEINT * 1000"),
                };
                alike.then(|| format!("TRY(abs({} - {}) <= {})", nanos(new, is), nanos(old, was), micros * 1000))
            }
        }
    }
}

/// The argument `tolerance` or `relative_tolerance`.
#[derive(Debug, Clone, Default)]
pub struct Tolerance {
    /// For every column that it suits.
    pub all: Option<Amount>,
    pub by_column: Vec<(String, Amount)>,
}

impl FromValue for Tolerance {
    fn from_value(value: &Value) -> Result<Self> {
        let Value::Pairs(pairs) = value else {
            return Ok(Self { all: Some(Amount::from_value(value)?), by_column: Vec::new() });
        };
        let mut tolerance = Self::default();
        for (name, amount) in pairs.iter().filter(|(_, amount)| *amount != Value::Null) {
            let name = String::from_value(name)?;
            if tolerance.of(&name).is_some() {
                bail!("it names \"{name}\" twice");
            }
            let amount = Amount::from_value(amount).map_err(|error| error.during(format!("column \"{name}\"")))?;
            tolerance.by_column.push((name, amount));
        }
        Ok(tolerance)
    }
}

impl Tolerance {
    pub fn of(&self, column: &str) -> Option<&Amount> {
        self.by_column.iter().find(|(name, _)| same_name(name, column)).map(|(_, amount)| amount).or(self.all.as_ref())
    }

    pub fn amounts(&self) -> impl Iterator<Item = &Amount> {
        self.all.iter().chain(self.by_column.iter().map(|(_, amount)| amount))
    }
}

/// As a call could give it.
impl std::fmt::Display for Tolerance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let show = |amount: &Amount| match amount {
            Amount::Number(number) => number.clone(),
            Amount::Micros(micros) => format!("{} seconds", *micros as f64 / 1e6),
        };
        let named = self.by_column.iter().map(|(name, amount)| format!("{name}: {}", show(amount)));
        f.write_str(&crate::sql::join(self.all.iter().map(show).chain(named), ", "))
    }
}
