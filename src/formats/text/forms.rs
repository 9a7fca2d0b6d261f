//! The ways in which files write numbers and dates.

use crate::formats::reading::Casts;
use crate::host::Result;
use crate::sql::literal;
use crate::sql::types::Type;

/// A way of writing values.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Integer,
    Point,
    /// 1,234.5
    Thousands,
    /// 1234,5 or 1.234,5 or 1 234,5
    Comma,
    Boolean,
    Date,
    Timestamp,
    Instant,
    Time,
    DayFirst,
    MonthFirst,
    MonthName,
}

use Form::*;

pub const NUMBERS: [Form; 3] = [Point, Thousands, Comma];
pub const LOCAL_DATES: [Form; 3] = [DayFirst, MonthFirst, MonthName];
pub const ALL: [Form; 12] =
    [Integer, Point, Thousands, Comma, Boolean, Date, Timestamp, Instant, Time, DayFirst, MonthFirst, MonthName];

const ISO_DATE: &str = r"\d{4}[-/]\d\d?[-/]\d\d?";
const CLOCK: &str = r"\d\d?:\d\d(:\d\d(\.\d+)?)?";
const NAMED_MONTHS: &str =
    "['%d %b %Y', '%d %B %Y', '%d-%b-%Y', '%d%b%Y', '%b %d, %Y', '%B %d, %Y', '%b %d %Y', '%B %d %Y']";

impl Form {
    fn pattern(self) -> String {
        let (day, month, clock) = (r"(0?[1-9]|[12]\d|3[01])", "(0?[1-9]|1[0-2])", format!("( {CLOCK})?"));
        match self {
            Integer => r"-?\d+".into(),
            Point => r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))".into(),
            Thousands => r"[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?".into(),
            Comma => r"[-+]?(\d+|[1-9]\d{0,2}([. \x{a0}\x{202f}]\d{3})+)(,\d+)?([eE][-+]?\d+)?".into(),
            Boolean => "(?i:true|false)".into(),
            Date => ISO_DATE.into(),
            Timestamp => format!("{ISO_DATE}([ T]{CLOCK})?"),
            Instant => format!(r"{ISO_DATE}[ T]{CLOCK}(Z|[-+]\d\d(:?\d\d)?)"),
            Time => r"\d\d:\d\d:\d\d(\.\d+)?".into(),
            DayFirst => format!(r"{day}[-/.]{month}[-/.]\d{{4}}{clock}"),
            MonthFirst => format!(r"{month}[-/]{day}[-/]\d{{4}}{clock}"),
            MonthName => format!(r"(\d\d?[- ]?[A-Za-z]{{3,9}}[- ]?|[A-Za-z]{{3,9}} \d\d?,? )\d{{4}}([ :]{CLOCK})?"),
        }
    }

    /// The SQL that `of` gives for this form, but for DuckDB's own in the cells that are `real`: see `TextColumn`.
    pub fn unless(self, real: Option<&str>, of: impl Fn(Form) -> String) -> String {
        match real.zip(self.of_real_cells()) {
            Some((real, own)) => format!("CASE WHEN {real} THEN {} ELSE {} END", of(own), of(self)),
            None => of(self),
        }
    }

    fn of_real_cells(self) -> Option<Form> {
        match self {
            Thousands | Comma => Some(Point),
            DayFirst | MonthFirst | MonthName => Some(Timestamp),
            _ => None,
        }
    }

    /// The text `x` as DuckDB would write it.
    pub fn standard(self, x: &str) -> String {
        let reorder = |order| format!(r"regexp_replace({x}, '^\s*(\d+)\D(\d+)\D(\d{{4}})', '{order}')");
        match self {
            Thousands => format!("replace({x}, ',', '')"),
            Comma => format!(r"replace(regexp_replace({x}, '[. \x{{a0}}\x{{202f}}]', '', 'g'), ',', '.')"),
            DayFirst => reorder(r"\3-\2-\1"),
            MonthFirst => reorder(r"\3-\1-\2"),
            MonthName => {
                let part = |parts| format!(r"regexp_replace(trim({x}), '^(.*?\d{{4}})(?:[ :](.*))?$', '{parts}')");
                let date = format!("CAST(CAST(try_strptime({}, {NAMED_MONTHS}) AS DATE) AS VARCHAR)", part(r"\1"));
                format!("({date} || rtrim({}))", part(r" \2"))
            }
            Boolean => format!("trim({x})"),
            _ => x.to_owned(),
        }
    }

    pub fn natural_type(self, has_clock: bool) -> Type {
        Type::plain(match self {
            Integer => "BIGINT",
            Point | Thousands | Comma => "DOUBLE",
            Boolean => "BOOLEAN",
            Timestamp => "TIMESTAMP",
            DayFirst | MonthFirst | MonthName if has_clock => "TIMESTAMP",
            Date | DayFirst | MonthFirst | MonthName => "DATE",
            Instant => "TIMESTAMP WITH TIME ZONE",
            Time => "TIME",
        })
    }

    pub fn matches(self, x: &str) -> String {
        format!("regexp_full_match({x}, {})", literal(&format!(" *({}) *", self.pattern())))
    }

    /// Whether `x` can only be a number. `2,4` and `91 267` may be lists, and `10.100.100.200` an address.
    pub fn proves(self, x: &str) -> String {
        match self {
            Thousands => format!("contains({x}, '.')"),
            Comma => format!(r"regexp_matches({x}, '[. ]\d{{3}},|[\x{{a0}}\x{{202f}}]')"),
            _ => "false".into(),
        }
    }

    /// With no type to guide it, a form must also lose nothing: 007 and +49 are codes, not numbers.
    pub fn explains(self, x: &str, real: Option<&str>, casts: &dyn Casts) -> Result<String> {
        if self == Integer {
            let printed = format!("CAST(TRY_CAST({x} AS BIGINT) AS VARCHAR)");
            return Ok(format!("CASE WHEN {printed} = {x} THEN true ELSE coalesce({printed} = trim({x}), false) END"));
        }
        let standard = self.unless(real, |form| form.standard(x));
        let fits = casts.fits(&standard, &Type::text(), &self.natural_type(true))?;
        let code = match self {
            Point | Thousands | Comma => format!(r"regexp_matches({x}, '^ *(\+|-?0\d)')"),
            _ => format!("{standard} IS NULL"),
        };
        Ok(format!(
            "CASE WHEN {} THEN NOT {code} AND {} ELSE false END",
            self.unless(real, |form| form.matches(x)),
            fits.unwrap_or("true".into())
        ))
    }
}

pub fn without_point_zero(text: &str) -> String {
    format!(r"regexp_replace({text}, '^(-?\d+)\.0$', '\1')")
}
