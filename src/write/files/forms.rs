//! Turns a file's text into typed values. One way of writing numbers or dates must explain a whole column.

use super::FileOptions;
use crate::host::{Connection, Result};
use crate::sql::{fill, join, literal};
use crate::write::cast;
use crate::write::types::{Family, Type};

const SAMPLE_ROWS: usize = 2048;

/// A way of writing values.
#[derive(Clone, Copy, PartialEq)]
enum Form {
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

const NUMBERS: [Form; 3] = [Point, Thousands, Comma];
const LOCAL_DATES: [Form; 3] = [DayFirst, MonthFirst, MonthName];
const ALL: [Form; 12] =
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
            MonthName => r"(\d\d?[- ]?[A-Za-z]{3,9}[- ]?|[A-Za-z]{3,9} \d\d?,? )\d{4}".into(),
        }
    }

    /// The text `x` as DuckDB would write it.
    fn standard(self, x: &str) -> String {
        let reorder = |order| format!(r"regexp_replace({x}, '^\s*(\d+)\D(\d+)\D(\d{{4}})', '{order}')");
        match self {
            Thousands => format!("replace({x}, ',', '')"),
            Comma => format!(r"replace(regexp_replace({x}, '[. \x{{a0}}\x{{202f}}]', '', 'g'), ',', '.')"),
            DayFirst => reorder(r"\3-\2-\1"),
            MonthFirst => reorder(r"\3-\1-\2"),
            MonthName => format!("CAST(CAST(try_strptime(trim({x}), {NAMED_MONTHS}) AS DATE) AS VARCHAR)"),
            Boolean => format!("trim({x})"),
            _ => x.to_owned(),
        }
    }

    fn natural_type(self, has_clock: bool) -> Type {
        Type::plain(match self {
            Integer => "BIGINT",
            Point | Thousands | Comma => "DOUBLE",
            Boolean => "BOOLEAN",
            Timestamp => "TIMESTAMP",
            DayFirst | MonthFirst if has_clock => "TIMESTAMP",
            Date | DayFirst | MonthFirst | MonthName => "DATE",
            Instant => "TIMESTAMP WITH TIME ZONE",
            Time => "TIME",
        })
    }

    fn matches(self, x: &str) -> String {
        format!("regexp_full_match({x}, {})", literal(&format!(" *({}) *", self.pattern())))
    }

    /// With no type to guide it, a form must also lose nothing: 007 and +49 are codes, not numbers.
    fn explains(self, x: &str) -> Result<String> {
        if self == Integer {
            let printed = format!("CAST(TRY_CAST({x} AS BIGINT) AS VARCHAR)");
            return Ok(format!("CASE WHEN {printed} = {x} THEN true ELSE coalesce({printed} = trim({x}), false) END"));
        }
        let fits = cast::fits(&self.standard(x), &Type::text(), &self.natural_type(true))?;
        let code = match self {
            Point | Thousands | Comma => format!(r"regexp_matches({x}, '^ *(\+|-?0\d)')"),
            _ => format!("{} IS NULL", self.standard(x)),
        };
        Ok(format!(
            "CASE WHEN {} THEN NOT {code} AND {} ELSE false END",
            self.matches(x),
            fits.unwrap_or("true".into())
        ))
    }
}

/// A column of text in a file.
pub struct TextColumn {
    pub name: String,
    /// Its name in the scan.
    pub sql: String,
    /// From the target or `col_types`.
    pub wanted: Option<Type>,
    /// A JSON string is text, whatever digits it holds. Only dates have no JSON type of their own.
    pub json_string: bool,
}

/// What is known of one column so far.
struct Profile<'a> {
    column: &'a TextColumn,
    /// The forms that explain every value seen, best first.
    forms: Vec<Form>,
    has_clock: bool,
    /// A value that keeps a column of mostly numbers or dates from being one.
    odd_value: Option<String>,
}

pub struct Reader<'a> {
    pub db: &'a Connection,
    /// A parenthesised query.
    pub scan: &'a str,
    pub options: &'a FileOptions,
    /// Semicolons are what spreadsheets write where the comma is the decimal mark.
    pub semicolons: bool,
}

const SAMPLE: &str = "
    SELECT position, count(*), list_value({counts}), list_value({odd_values})
    FROM (SELECT unnest(range({count})) AS position, unnest([{columns}]) AS x FROM (FROM {scan} LIMIT {rows}))
    WHERE x IS NOT NULL GROUP BY position";

impl Reader<'_> {
    /// Each column's type, and the expression that gives its values.
    pub fn read(&self, columns: &[TextColumn], notes: &mut Vec<String>) -> Result<Vec<(Type, String)>> {
        let profile = |column| Profile { column, forms: self.candidates(column), has_clock: false, odd_value: None };
        let mut profiles: Vec<Profile> = columns.iter().map(profile).collect();
        self.sample(&mut profiles)?;
        self.confirm(profiles.iter_mut().filter(|profile| self.needs_every_row(profile)).collect())?;
        let decimal_commas = profiles.iter().any(|profile| profile.forms == [Comma]);
        let read = |profile: &Profile| {
            let form = self.choose(profile, decimal_commas, notes)?;
            self.convert(profile, form)
        };
        profiles.iter().map(read).collect()
    }

    fn candidates(&self, column: &TextColumn) -> Vec<Form> {
        let mut forms = match column.wanted.as_ref().map(Type::family) {
            Some(family) if family.is_number() => [&[Integer][..], &NUMBERS].concat(),
            Some(family) if family.has_date() => [&[Timestamp, Instant][..], &LOCAL_DATES].concat(),
            Some(_) => Vec::new(),
            None if column.json_string => [&[Date, Timestamp, Instant][..], &LOCAL_DATES].concat(),
            None => ALL.to_vec(),
        };
        let (mark, day_first) = (self.options.decimal_mark, self.options.day_first);
        forms.retain(|form| match form {
            Point | Thousands => mark != Some(','),
            Comma => mark != Some('.'),
            DayFirst => day_first != Some(false),
            MonthFirst => day_first != Some(true),
            _ => true,
        });
        forms
    }

    /// Drops the forms that the first rows rule out. A column with a type keeps its own errors for the write itself.
    fn sample(&self, profiles: &mut [Profile]) -> Result<()> {
        let mut open: Vec<_> = profiles.iter_mut().filter(|profile| !profile.forms.is_empty()).collect();
        if open.is_empty() {
            return Ok(());
        }
        let sql = fill(
            SAMPLE,
            &[
                ("counts", &join(ALL.map(|form| format!("count(*) FILTER ({})", form.matches("x"))), ", ")),
                ("odd_values", &join(ALL.map(|form| format!("min(x) FILTER (NOT {})", form.matches("x"))), ", ")),
                ("count", &open.len().to_string()),
                ("columns", &join(open.iter().map(|profile| &profile.column.sql), ", ")),
                ("scan", self.scan),
                ("rows", &SAMPLE_ROWS.to_string()),
            ],
        );
        for row in self.db.query(&sql)? {
            let (total, counts, odd_values) = (row.get::<i64>(1)?, row.get::<Vec<i64>>(2)?, row.get::<Vec<_>>(3)?);
            let profile = &mut open[row.get::<i64>(0)? as usize];
            let count = |form: &Form| counts[*form as usize];
            let best = profile.forms.iter().copied().rev().max_by_key(count).filter(|best| count(best) * 2 > total);
            profile.forms.retain(|form| count(form) == total);
            if let Some(best) = best.filter(|_| profile.forms.is_empty()) {
                profile.odd_value = Option::clone(&odd_values[best as usize]);
                profile.forms.extend(profile.column.wanted.is_some().then_some(best));
            }
        }
        Ok(())
    }

    /// Where the first rows are written as DuckDB writes them, a later row that is not fails its cast.
    fn needs_every_row(&self, profile: &Profile) -> bool {
        let standard = match profile.forms.first() {
            None => return false,
            Some(Integer | Point) => !self.semicolons && self.options.decimal_mark != Some(','),
            Some(form) => matches!(form, Timestamp | Instant),
        };
        profile.column.wanted.is_none() || (!standard && profile.odd_value.is_none())
    }

    /// Tests each column's best form, and its rival, on every row. Those that fail go round again with the next.
    fn confirm(&self, mut open: Vec<&mut Profile>) -> Result<()> {
        while !open.is_empty() {
            let tests = open.iter().map(|profile| self.tests(profile)).collect::<Result<Vec<_>>>()?;
            let rows = self.db.query(&format!("SELECT {} FROM {}", join(tests, ", "), self.scan))?;
            let mut again = Vec::new();
            for (index, profile) in open.into_iter().enumerate() {
                let (count, odd_values) = (rows[0].get::<i64>(3 * index)?, rows[0].get::<Vec<_>>(3 * index + 2)?);
                profile.has_clock = rows[0].get::<Option<bool>>(3 * index + 1)? == Some(true);
                let tested: Vec<(Form, Option<String>)> =
                    self.contenders(profile).into_iter().zip(odd_values).collect();
                let (best, odd_value) = tested[0].clone();
                profile.forms.retain(|form| count > 0 && !tested.iter().any(|(own, odd)| own == form && odd.is_some()));
                if odd_value.is_some() && profile.forms.is_empty() {
                    profile.odd_value = odd_value;
                    profile.forms.extend(profile.column.wanted.is_some().then_some(best));
                } else if odd_value.is_some() {
                    again.push(profile);
                }
            }
            open = again;
        }
        Ok(())
    }

    fn tests(&self, profile: &Profile) -> Result<String> {
        let (x, typed) = (&profile.column.sql, profile.column.wanted.is_some());
        let odd_value = |form: Form| {
            let explains = if typed { form.matches(x) } else { form.explains(x)? };
            Ok(format!("min(CASE WHEN NOT {explains} THEN {x} END)"))
        };
        let odd_values = self.contenders(profile).into_iter().map(odd_value).collect::<Result<Vec<_>>>()?;
        Ok(format!("count({x}), bool_or(contains({x}, ':')), [{}]", join(odd_values, ", ")))
    }

    /// The best form, then the one that would read the same text as other values.
    fn contenders(&self, profile: &Profile) -> Vec<Form> {
        let rival = match profile.forms.first() {
            Some(Point) if self.semicolons => Some(Comma),
            Some(Thousands) => Some(Comma),
            Some(DayFirst) => Some(MonthFirst),
            _ => None,
        };
        profile.forms.first().copied().into_iter().chain(rival.filter(|rival| profile.forms.contains(rival))).collect()
    }

    fn choose(&self, profile: &Profile, decimal_commas: bool, notes: &mut Vec<String>) -> Result<Option<Form>> {
        let TextColumn { name, sql, wanted, .. } = profile.column;
        let example = |marks: &str| -> Result<String> {
            let marked = format!("regexp_matches({sql}, '{marks}')");
            self.db.value(&format!("SELECT {sql} FROM {} WHERE {marked} LIMIT 1", self.scan))
        };
        let (form, reading) = match self.contenders(profile)[..] {
            [DayFirst, MonthFirst] => bail!(
                "column \"{name}\" holds dates such as {}, and none shows whether the day or the month comes first. \
                 Add file_options := {{day_first: true}} or {{day_first: false}}",
                example("[0-9]")?
            ),
            [Thousands, Comma] if self.semicolons || decimal_commas => (Comma, "with a decimal comma"),
            [Point, Comma] if !decimal_commas => (Point, "with a decimal point"),
            [_, Comma] => bail!(
                "column \"{name}\" holds numbers such as {}, and none shows whether that mark is for decimals or for \
                 thousands. Add file_options := {{decimal_mark: '.'}} or {{decimal_mark: ','}}",
                example("[.,]")?
            ),
            [Comma] => (Comma, "with a decimal comma"),
            [Thousands] => (Thousands, "with commas between thousands"),
            [DayFirst] => (DayFirst, "with the day before the month"),
            [MonthFirst] => (MonthFirst, "with the month before the day"),
            [form, ..] => return Ok(Some(form)),
            [] => {
                if let Some(value) = profile.odd_value.as_ref().filter(|_| wanted.is_none()) {
                    let value: String = value.chars().take(60).collect();
                    notes.push(format!("column \"{name}\" was read as text, because it holds '{value}'"));
                }
                return Ok(None);
            }
        };
        notes.push(format!("column \"{name}\" was read {reading}"));
        Ok(Some(form))
    }

    fn convert(&self, profile: &Profile, form: Option<Form>) -> Result<(Type, String)> {
        let TextColumn { name, sql: x, wanted, .. } = profile.column;
        let natural = || form.map_or_else(Type::text, |form| form.natural_type(profile.has_clock));
        let to = wanted.clone().unwrap_or_else(natural);
        if to.family() == Family::Text {
            return Ok((to, x.clone()));
        }
        let plain = || if to.is("BOOLEAN") { Boolean.standard(x) } else { x.clone() };
        let standard = form.map_or_else(plain, |form| form.standard(x));
        let fits =
            cast::fits(&standard, &Type::text(), &to).map_err(|error| error.during(format!("column \"{name}\"")))?;
        let mut fits = fits.unwrap_or("true".into());
        // Rewriting text of another form could give a valid, wrong value.
        if let Some(form) = form.filter(|_| standard != *x) {
            fits = format!("{x} IS NULL OR ({} AND {standard} IS NOT NULL AND {fits})", form.matches(x));
        }
        let refusal = cast::refusal(
            name,
            x,
            &to,
            " If it stands for a missing value, name it in file_options := {null_text: ...}",
        );
        let value =
            format!("CASE WHEN {fits} THEN TRY_CAST({standard} AS {to}) WHEN trim({x}) <> '' THEN {refusal} END");
        Ok((to, value))
    }
}
