//! Chooses a wider type: one that DuckLake can give a column in place, and that changes no value, old or new.

use super::leaf::Path;
use crate::host::{Connection, Result};
use crate::sql::fill;
use crate::sql::types::{Family, Type};
use crate::write::cast;

/// Each holds every value of those before it, but for the years that TIMESTAMP_NS lacks.
const TIMES: [&str; 5] = ["DATE", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP", "TIMESTAMP_NS"];

/// The most digits that a value has after its point.
const SCALE: &str = r"
    SELECT coalesce(max(length(rtrim(regexp_extract(x, '\.(\d*)', 1), '0'))
                        - coalesce(TRY_CAST(regexp_extract(x, '[eE]([-+]?\d+)', 1) AS INTEGER), 0)), 0)
    FROM (SELECT CAST(x AS VARCHAR) AS x FROM {values})";

/// The values at one place of a column. Each side is a query with the column `x`.
pub struct Leaf<'a> {
    pub db: &'a Connection,
    pub path: &'a Path,
    pub stored: String,
    pub stored_type: &'a Type,
    pub data: String,
    pub data_type: &'a Type,
}

impl Leaf<'_> {
    /// None if the type holds the data already, or if no wider one does: then the write's own cast shows the value.
    pub fn wider(&self) -> Result<Option<Type>> {
        let Some(fits) = cast::fits("x", self.data_type, self.stored_type)? else { return Ok(None) };
        if self.misfit(&self.data, &fits)?.is_none() {
            return Ok(None);
        }
        let mut obstacle = None;
        for to in self.candidates()? {
            if self.misfit(&self.data, &keeps(self.data_type, &to)?)?.is_none() {
                match self.check_stored(&to)? {
                    None => return Ok(Some(to)),
                    found => obstacle = obstacle.or(found),
                }
            }
        }
        obstacle.map_or(Ok(None), |obstacle| bail!("{obstacle}"))
    }

    /// Why the stored values cannot be of this type, if they cannot.
    pub fn check_stored(&self, to: &Type) -> Result<Option<String>> {
        let (path, from) = (self.path, self.stored_type);
        Ok(self.misfit(&self.stored, &keeps(from, to)?)?.map(|value| {
            format!(
                "{path} would have to go from {from} to {to}, which would change its stored value {value}. Convert the \
                 data to {from} in a query, or overwrite the table with another type"
            )
        }))
    }

    fn misfit(&self, values: &str, test: &str) -> Result<Option<String>> {
        let found = self.db.query(&format!("SELECT CAST(x AS VARCHAR) FROM {values} WHERE NOT ({test}) LIMIT 1"))?;
        found.first().map(|row| row.get(0)).transpose()
    }

    /// Best first. An exact column stays exact where it can, and only whole numbers give way to a DOUBLE.
    fn candidates(&self) -> Result<Vec<Type>> {
        let (old, new) = (self.stored_type, self.data_type);
        let is_exact = |of: &Type| matches!(of.family(), Family::Integer | Family::Decimal);
        let is_text = new.family() == Family::Text;
        if !is_text && !cast::akin(old, new) {
            return Ok(Vec::new());
        }
        let mut all = Vec::new();
        all.extend((new.family() != Family::Float).then(|| new.clone()));
        all.extend(["BIGINT", "TIMESTAMP", "TIMESTAMP_NS"].map(Type::plain));
        if old.is("FLOAT") || (old.family() == Family::Integer && !is_exact(new)) {
            all.push(Type::plain("DOUBLE"));
        }
        if let Some((_, had)) = digits(old) {
            let scale = self.db.value::<i64>(&fill(SCALE, &[("values", &self.data)]))?.max(had);
            let widths = [18, 38].into_iter().filter(|width| scale <= *width);
            all.extend(widths.map(|width| Type::plain(&format!("DECIMAL({width},{scale})"))));
        }
        all.retain(|to| is_wider(old, to));
        Ok(all)
    }
}

/// Whether DuckLake can make a plain type another in place.
pub fn is_wider(from: &Type, to: &Type) -> bool {
    let time = |of: &Type| TIMES.iter().position(|name| of.is(name));
    match (from.integer_bits(), to.integer_bits()) {
        // DuckLake's files hold a HUGEINT as a DOUBLE.
        (_, Some((_, 65..))) => false,
        (Some((was_signed, had)), Some((signed, has))) => has > had && (signed || !was_signed),
        (None, Some(_)) => false,
        _ if from == to => false,
        _ if to.is("DOUBLE") => from.family().is_number(),
        _ => match (digits(from), digits(to)) {
            (Some(had), Some(has)) => has.0 >= had.0 && has.1 >= had.1,
            _ => time(from).zip(time(to)).is_some_and(|(from, to)| to > from),
        },
    }
}

/// The digits before and after the point of an exact type.
fn digits(of: &Type) -> Option<(i64, i64)> {
    if let Some((_, bits)) = of.integer_bits() {
        return Some(((u128::MAX >> (128 - bits)).ilog10() as i64 + 1, 0));
    }
    of.decimal_digits().map(|(width, scale)| (width - scale, scale))
}

/// A condition that `x` is the same value as `to`.
///
/// A DOUBLE must also be what its text says. A FLOAT's 70.1 is 70.0999984741211 as a DOUBLE, which is another value to a
/// reader, and lies outside the file's statistics, which are text.
fn keeps(from: &Type, to: &Type) -> Result<String> {
    let fits = cast::fits("x", from, to)?.unwrap_or("true".into());
    Ok(match to.is("DOUBLE") && from != to {
        true => format!("{fits} AND TRY_CAST(x AS {to}) IS NOT DISTINCT FROM TRY_CAST(CAST(x AS VARCHAR) AS {to})"),
        false => fits,
    })
}
