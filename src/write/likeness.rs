//! What the data's format cannot tell apart. To `upsert` and `sync` such values are the same, and the table's stays.

use super::source::{Source, file_options};
use super::table::Definition;
use crate::formats::{Data, Precision, labelled};
use crate::host::{Call, Result};
use crate::sql::types::{Family, Type};
use crate::sql::{ident, join};

/// How one column's values are compared.
#[derive(Clone, Default)]
pub enum Likeness {
    #[default]
    Exact,
    /// `''` is NULL.
    Blank,
    /// The same, and spaces at the end do not count.
    Padded,
    /// Text that came as a number, to which `1.50` is `1.5`.
    Numeral,
    /// Only these digits count. A statistical file has no NaN but its missing value.
    Number {
        precision: Precision,
        has_nan: bool,
    },
    Each(Box<Self>),
}

impl Likeness {
    /// `x` in a form that is equal for values that are alike.
    pub fn reduce(&self, x: &str) -> String {
        self.reduce_at(x, 0)
    }

    fn reduce_at(&self, x: &str, depth: usize) -> String {
        match self {
            Self::Exact => x.to_owned(),
            Self::Blank => format!("coalesce({x}, '')"),
            Self::Padded => format!("coalesce(rtrim({x}, ' '), '')"),
            Self::Numeral => format!(r"regexp_replace({x}, '^(-?\d+)(?:(\.\d*[1-9])0*|\.0*)$', '\1\2')"),
            Self::Number { precision, has_nan: true } => digits(x, *precision),
            Self::Number { precision, .. } => format!("CASE WHEN NOT isnan({x}) THEN {} END", digits(x, *precision)),
            Self::Each(inner) => {
                let item = format!("item{depth}");
                format!("list_transform({x}, lambda {item}: {})", inner.reduce_at(&item, depth + 1))
            }
        }
    }

    /// What follows from the types alone.
    fn between(from: &Type, to: &Type) -> Self {
        match (from, to) {
            (Type::List(from), Type::List(to)) => match Self::between(from, to) {
                Self::Exact => Self::Exact,
                inner => Self::Each(Box::new(inner)),
            },
            _ if from.family() == Family::Float && to.family() == Family::Text => Self::Numeral,
            _ if from.is("FLOAT") && (to.is("DOUBLE") || to.family() == Family::Decimal) => {
                Self::Number { precision: Precision::Single, has_nan: true }
            }
            _ => Self::Exact,
        }
    }
}

fn digits(x: &str, precision: Precision) -> String {
    match precision {
        Precision::Full => x.to_owned(),
        Precision::Single => format!("coalesce(CAST(TRY_CAST({x} AS FLOAT) AS DOUBLE), {x})"),
        Precision::Cut { digit_bits, bits } => {
            let step = format!("pow(2, (floor(log2(abs({x})) / {digit_bits}) + 1) * {digit_bits} - {bits})");
            format!("CASE WHEN abs({x}) BETWEEN 1e-70 AND 1e70 THEN trunc({x} / {step}) * {step} ELSE {x} END")
        }
    }
}

/// The data with its format's habits undone where the table's types call for it, and each column's likeness.
pub fn of(
    call: &Call,
    source: &Source,
    data: Data,
    table: &Definition,
    notes: &mut Vec<String>,
) -> Result<(Data, Vec<Likeness>)> {
    let files = if let Source::Files(format, paths) = source { Some((format, paths)) } else { None };
    let Some((_, paths)) = files.filter(|(format, _)| format.decoder().is_some()) else {
        let of_column = |(name, own): &(String, Type)| match &table.column(name)?.sql_type {
            to if to.is("VARCHAR") && files.is_some_and(|(format, _)| format.habits().blank_is_null) => {
                Ok(Likeness::Blank)
            }
            to => Ok(Likeness::between(own, to)),
        };
        let all = data.columns.iter().map(of_column).collect::<Result<_>>()?;
        return Ok((data, all));
    };
    let storage = labelled::storage(&call.db, paths, file_options(call)?.for_decoder()?)?;
    let (mut select, mut columns, mut all) = (Vec::new(), Vec::new(), Vec::new());
    for (name, own) in data.columns {
        let (to, x, precision) = (&table.column(&name)?.sql_type, ident(&name), storage.precision(&name));
        let (value, own) = match () {
            _ if own.is("VARCHAR") && !to.is("VARCHAR") => (format!("nullif({x}, '')"), own),
            // As a FLOAT it is 70.1, and as a DOUBLE 70.0999984741211.
            _ if precision == Precision::Single && own.is("DOUBLE") && own != *to => {
                (format!("CAST({x} AS FLOAT)"), Type::plain("FLOAT"))
            }
            _ => (x.clone(), own),
        };
        all.push(match (own.family(), to.family()) {
            (Family::Text, Family::Text) if storage.pads_text => Likeness::Padded,
            (Family::Text, Family::Text) => Likeness::Blank,
            (Family::Float, Family::Float) => Likeness::Number { precision, has_nan: false },
            _ => Likeness::between(&own, to),
        });
        if (own.family(), to.family()) == (Family::Timestamp, Family::Instant) {
            notes.push(format!(
                "column \"{name}\" has no time zone in the file, and was read in the session's. export_labelled writes UTC"
            ));
        }
        select.push(format!("{value} AS {x}"));
        columns.push((name, own));
    }
    Ok((Data { sql: format!("(SELECT {} FROM {})", join(select, ", "), data.sql), columns }, all))
}
