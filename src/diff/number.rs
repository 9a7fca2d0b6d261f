//! Arithmetic on two numbers of any types that loses no digit of an integer or a decimal.

use crate::sql::join;
use crate::sql::types::{Family, Type};

/// Any number of up to this many digits comes back unchanged from a DOUBLE.
const DOUBLE_DIGITS: usize = 15;
/// The widest DECIMAL that is an int64, and the widest of all.
const DECIMAL_WIDTHS: [usize; 2] = [18, 38];
/// Far above the relative error of a few operations on DOUBLEs.
const SLACK: &str = "1e-13";

#[derive(Clone, Copy)]
pub struct Number<'a> {
    pub sql: &'a str,
    /// The most digits before the point, and the digits after it. None for a float.
    digits: Option<(usize, usize)>,
}

impl<'a> Number<'a> {
    /// None for a value of another type.
    pub fn of(sql: &'a str, of: &Type) -> Option<Self> {
        let digits = match of.family() {
            Family::Float => None,
            Family::Integer => Some(((u128::MAX >> (128 - of.integer_bits()?.1)).to_string().len(), 0)),
            Family::Decimal => {
                let name = of.to_string();
                let (width, scale) = name.strip_prefix("DECIMAL(")?.strip_suffix(')')?.split_once(',')?;
                let (width, scale): (usize, usize) = (width.trim().parse().ok()?, scale.trim().parse().ok()?);
                Some((width.checked_sub(scale)?, scale))
            }
            _ => return None,
        };
        Some(Self { sql, digits })
    }

    pub fn is_float(self) -> bool {
        self.digits.is_none()
    }

    pub fn scale(self) -> usize {
        self.digits.map_or(0, |(_, scale)| scale)
    }

    /// Whether a DOUBLE may not hold it.
    pub fn is_wide(self) -> bool {
        self.digits.is_some_and(|(whole, scale)| whole + scale > DOUBLE_DIGITS)
    }

    /// The nearest DOUBLE, which DuckDB's cast of a wide decimal can miss.
    pub fn double(self) -> String {
        let through = if self.is_wide() && self.scale() > 0 { "::VARCHAR" } else { "" };
        format!("{}{through}::DOUBLE", self.sql)
    }

    /// Itself times ten to the `scale`, as a BIGNUM. A float must be whole.
    pub fn scaled(self, scale: usize) -> String {
        let digits = match self.digits {
            Some(_) => format!("replace({}::VARCHAR, '.', '')", self.sql),
            None => format!("{}::DOUBLE::BIGNUM::VARCHAR", self.sql),
        };
        shifted(&digits, scale - self.scale())
    }
}

fn shifted(digits: &str, places: usize) -> String {
    format!("({digits} || '{}')::BIGNUM", "0".repeat(places))
}

fn digits_of(big: &str) -> String {
    format!("ltrim(({big})::VARCHAR, '-')")
}

/// A tolerance as it was written, so that 0.1 is one tenth: its digits, and how many of them follow the point.
fn as_written(amount: &str) -> (String, usize) {
    (amount.replace('.', ""), amount.split_once('.').map_or(0, |(_, fraction)| fraction.len()))
}

/// An old number and a new one.
#[derive(Clone, Copy)]
pub struct Numbers<'a>(pub Number<'a>, pub Number<'a>);

impl<'a> Numbers<'a> {
    pub fn of(old: &'a str, was: &Type, new: &'a str, is: &Type) -> Option<Self> {
        Some(Self(Number::of(old, was)?, Number::of(new, is)?))
    }

    pub fn scale(self) -> usize {
        self.0.scale().max(self.1.scale())
    }

    /// A DECIMAL that holds both, with `spare` digits to spare.
    pub fn decimal(self, spare: usize) -> Option<String> {
        let needed = self.0.digits?.0.max(self.1.digits?.0) + self.scale() + spare;
        DECIMAL_WIDTHS.iter().find(|&&width| needed <= width).map(|width| format!("DECIMAL({width},{})", self.scale()))
    }

    /// `exact` where DOUBLEs could lose digits, and else `rough`. A float with a fraction is no finer than a DOUBLE.
    fn either(self, exact: String, rough: String) -> String {
        match [self.0, self.1].iter().find(|number| number.is_float()) {
            None => exact,
            Some(Number { sql, .. }) if self.0.is_wide() || self.1.is_wide() => {
                format!("CASE WHEN isfinite({sql}) AND {sql} = trunc({sql}) THEN {exact} ELSE {rough} END")
            }
            Some(_) => rough,
        }
    }

    fn scaled_delta(self) -> String {
        format!("{} - {}", self.1.scaled(self.scale()), self.0.scaled(self.scale()))
    }

    fn rough_gap(self) -> String {
        format!("abs({} - {})", self.1.double(), self.0.double())
    }

    /// The new one less the old, as a DOUBLE. It is rounded only once they are subtracted.
    pub fn delta(self) -> String {
        let exact = format!("(({})::VARCHAR || 'e-{}')::DOUBLE", self.scaled_delta(), self.scale());
        let whole = self.decimal(1).filter(|_| self.scale() == 0);
        let exact = whole.map_or(exact, |whole| format!("({}::{whole} - {}::{whole})::DOUBLE", self.1.sql, self.0.sql));
        self.either(exact, format!("{} - {}", self.1.double(), self.0.double()))
    }

    /// Forms of the two, whose parts are all equal just when the numbers are.
    pub fn by_value(self) -> Vec<[String; 2]> {
        let each = |form: &dyn Fn(Number) -> String| [form(self.0), form(self.1)];
        if !self.0.is_float() && !self.1.is_float() {
            let (decimal, scaled) = (self.decimal(0), |own: Number| format!("{}::VARCHAR", own.scaled(self.scale())));
            return vec![each(&|own| decimal.as_ref().map_or_else(|| scaled(own), |to| format!("{}::{to}", own.sql)))];
        }
        // What a whole DOUBLE lost of a wide number sets that apart from every float.
        let lost = |own: Number| {
            let (double, scale) = (own.double(), own.scale());
            let may_round =
                if scale > 0 { format!("{double} = trunc({double})") } else { format!("abs({double}) >= 2 ** 53") };
            let rounded = Number { sql: &double, digits: None }.scaled(scale);
            match own.is_wide() {
                true => format!(
                    "CASE WHEN {may_round} THEN if({} <> {rounded}, {}::VARCHAR, NULL) END",
                    own.scaled(scale),
                    own.sql
                ),
                false => "NULL::VARCHAR".to_owned(),
            }
        };
        let is_wide = self.0.is_wide() || self.1.is_wide();
        [each(&|own| own.double())].into_iter().chain(is_wide.then(|| each(&lost))).collect()
    }

    /// Whether |y - x| <= `amount`, a plain decimal numeral. NaN and infinity are near nothing.
    pub fn within(self, amount: &str) -> String {
        let (digits, places) = as_written(amount);
        // Both are whole numbers at their scale, so the amount's further digits do not count.
        let mut limit = format!("0{digits}{}", "0".repeat(self.scale()));
        limit.truncate(limit.len() - places);
        let exact = match (self.decimal(1), limit.parse::<i128>()) {
            (Some(decimal), Ok(limit)) if self.scale() == 0 => {
                format!("abs({}::{decimal} - {}::{decimal})::HUGEINT <= {limit}", self.1.sql, self.0.sql)
            }
            _ => self.screened(
                &format!("'{amount}'::DOUBLE"),
                format!("{}::BIGNUM <= '{limit}'::BIGNUM", digits_of(&self.scaled_delta())),
            ),
        };
        self.either(exact, format!("{} <= '{amount}'::DOUBLE", self.rough_gap()))
    }

    /// Whether |y - x| <= `share` * (|x| + |y|) / 2.
    pub fn within_share(self, share: &str) -> String {
        let (x, y, (digits, places)) = (self.0.double(), self.1.double(), as_written(share));
        let size = |number: Number| format!("{}::BIGNUM", digits_of(&number.scaled(self.scale())));
        // A BIGNUM cannot be multiplied. So each digit of the share adds the sum, shifted to its place, that many times.
        let digits = digits.bytes().rev().enumerate();
        let shifts = digits.flat_map(|(place, digit)| std::iter::repeat_n(place, usize::from(digit - b'0')));
        let product = format!(
            "list_sum(list_transform([{}], lambda __shift: (({} + {})::VARCHAR || repeat('0', __shift))::BIGNUM))",
            join(shifts, ", "),
            size(self.0),
            size(self.1)
        );
        let gap = shifted(&digits_of(&self.scaled_delta()), places);
        let share = format!("'{share}'::DOUBLE");
        let exact =
            self.screened(&format!("{share} * (abs({x}) + abs({y})) / 2"), format!("{gap} + {gap} <= {product}"));
        // A quotient rounds as the share itself did, so 19 and 21 are within 0.1. Halves cannot overflow.
        let rough = format!(
            "CASE WHEN isfinite(abs({x}) + abs({y})) THEN abs({y} - {x}) / (abs({x}) + abs({y})) \
             ELSE abs({y} / 2 - {x} / 2) / (abs({x}) / 2 + abs({y}) / 2) END <= {share} / 2"
        );
        self.either(exact, rough)
    }

    /// BIGNUMs are slow, so `exact` decides only what DOUBLEs leave open.
    fn screened(self, limit: &str, exact: String) -> String {
        let (x, y) = (format!("{}::DOUBLE", self.0.sql), format!("{}::DOUBLE", self.1.sql));
        let (gap, slack) = (format!("abs({y} - {x})"), format!("{SLACK} * (abs({x}) + abs({y}))"));
        format!("CASE WHEN abs({gap} - {limit}) > {slack} THEN {gap} < {limit} ELSE {exact} END")
    }
}
