//! Turns a file's text into typed values. One way of writing numbers or dates must explain a whole column.

use std::collections::BTreeSet;

use super::column::{TextColumn, Written, widen};
use super::forms::Form::{self, *};
use super::forms::{ALL, LOCAL_DATES, NUMBERS};
use crate::formats::options::FileOptions;
use crate::host::{Connection, Result};
use crate::sql::types::{Family, Type};
use crate::sql::{fill, join, literal};

const SAMPLE_ROWS: usize = 2048;
const MARKED: &str = r"[0-9][., \x{a0}\x{202f}][0-9]";

/// What R, SAS, Stata, spreadsheets and databases write for a missing value. Any may be real text, too.
pub const MISSING: [&str; 12] = ["NA", "N/A", "n/a", "na", "#N/A", "<NA>", ".", "-", "NULL", "null", "None", r"\N"];

/// What is known of one column so far.
struct Profile<'a> {
    column: &'a TextColumn,
    /// The forms that explain every value seen, best first.
    forms: Vec<Form>,
    has_clock: bool,
    has_comma: bool,
    has_mark: bool,
    /// Whether some value leaves no doubt that the best form's marks are those of a number.
    proven: bool,
    /// The spellings of a missing value that keep it from having a form.
    missing: Vec<String>,
    /// A value that keeps a column of mostly numbers or dates from being one.
    odd_value: Option<String>,
}

pub struct Reader<'a> {
    pub db: &'a Connection,
    /// A parenthesised query.
    pub scan: &'a str,
    pub options: &'a FileOptions,
    /// Those of all the files.
    pub separators: &'a [char],
}

const SAMPLE: &str = "
    SELECT position, count(*), list_value({counts}), list_value({odd_values}),
           count(*) FILTER (x IN ({missing})), list(DISTINCT x) FILTER (x IN ({missing}))
    FROM (SELECT unnest(range({count})) AS position, unnest([{columns}]) AS x, unnest([{reals}]) AS is_real
          FROM (FROM {scan} LIMIT {rows}))
    WHERE x IS NOT NULL GROUP BY position";

impl Reader<'_> {
    /// Each column's type, and the expression that gives its values.
    pub fn read(&self, columns: &[TextColumn], notes: &mut Vec<String>) -> Result<Vec<(Type, String)>> {
        let profile = |column| {
            let (has_clock, has_comma, has_mark, proven, missing, odd_value) = Default::default();
            Profile {
                column,
                forms: self.candidates(column),
                has_clock,
                has_comma,
                has_mark,
                proven,
                missing,
                odd_value,
            }
        };
        let mut profiles: Vec<Profile> = columns.iter().map(profile).collect();
        self.sample(&mut profiles)?;
        self.confirm(profiles.iter_mut().filter(|profile| self.needs_every_row(profile)).collect())?;
        let marks = self.marks(&profiles);
        let forms = profiles.iter().map(|profile| self.choose(profile, marks, notes)).collect::<Result<Vec<_>>>()?;
        let untyped = profiles.iter().filter(|profile| profile.forms.is_empty() && profile.column.wanted.is_none());
        let missing = untyped.map(|profile| (profile.column.name.as_str(), &profile.missing[..]));
        note_missing(&missing.filter(|(_, spellings)| !spellings.is_empty()).collect::<Vec<_>>(), notes);
        let typed = |(profile, form): (&Profile<'_>, Option<Form>)| {
            let natural = || form.map_or_else(Type::text, |form| form.natural_type(profile.has_clock));
            profile.column.wanted.as_ref().map_or_else(natural, |wanted| wanted.to.clone())
        };
        let mut types: Vec<Type> = profiles.iter().zip(forms.iter().copied()).map(typed).collect();
        widen(self.db, self.scan, columns, &forms, &mut types)?;
        let read =
            |((column, form), to): ((&TextColumn, Option<Form>), Type)| Ok((to.clone(), column.value(form, &to)?));
        columns.iter().zip(forms).zip(types).map(read).collect()
    }

    /// Whether `1.234` may be a thousand. Semicolons are what spreadsheets write where the comma is the decimal mark.
    fn doubts_points(&self, column: &TextColumn) -> bool {
        column.real.is_some() || self.separators.contains(&';')
    }

    fn marks(&self, profiles: &[Profile]) -> Marks {
        let commas = || profiles.iter().filter(|profile| profile.forms == [Comma] && profile.has_comma);
        let points = |profile: &Profile| profile.forms.first() == Some(&Point) && !profile.forms.contains(&Comma);
        // Commas, tabs and bars separate values in every country.
        let made_room = !self.separators.is_empty() && !self.separators.iter().any(|own| ",\t|".contains(*own));
        let comma = (made_room && !profiles.iter().any(points))
            || commas().any(|profile| profile.proven && !self.separators.contains(&','));
        let comma_in_use = commas().any(|profile| comma || profile.column.real.is_some());
        Marks { comma, comma_in_use, point_in_use: profiles.iter().any(points) }
    }

    fn candidates(&self, column: &TextColumn) -> Vec<Form> {
        let mut forms = match column.wanted.as_ref().map(|wanted| wanted.to.family()) {
            _ if column.written == Written::JsonNumber => Vec::new(),
            Some(family) if family.is_number() => [&[Integer][..], &NUMBERS].concat(),
            Some(family) if family.has_date() => [&[Timestamp, Instant][..], &LOCAL_DATES].concat(),
            Some(_) => Vec::new(),
            None if self.options.all_text => Vec::new(),
            None if column.written == Written::JsonString => [&[Date, Timestamp, Instant][..], &LOCAL_DATES].concat(),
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
        let reals: Vec<&str> = open.iter().filter_map(|profile| profile.column.real.as_deref()).collect();
        let matches = |form: Form| form.unless(reals.first().and(Some("is_real")), |form| form.matches("x"));
        let sql = fill(
            SAMPLE,
            &[
                ("counts", &join(ALL.map(|form| format!("count(*) FILTER ({})", matches(form))), ", ")),
                ("odd_values", &join(ALL.map(|form| format!("min(x) FILTER (NOT {})", matches(form))), ", ")),
                ("missing", &join(MISSING.map(literal), ", ")),
                ("count", &open.len().to_string()),
                ("columns", &join(open.iter().map(|profile| &profile.column.sql), ", ")),
                ("reals", &reals.join(", ")),
                ("scan", self.scan),
                ("rows", &SAMPLE_ROWS.to_string()),
            ],
        );
        for row in self.db.query(&sql)? {
            let (total, counts, odd_values) = (row.get::<i64>(1)?, row.get::<Vec<i64>>(2)?, row.get::<Vec<_>>(3)?);
            let profile = &mut open[row.get::<i64>(0)? as usize];
            let count = |form: &Form| counts[*form as usize];
            let (best, others) = (profile.forms.iter().copied().rev().max_by_key(count), total - row.get::<i64>(4)?);
            if best.is_some_and(|best| count(&best) == others) {
                profile.missing = row.get::<Option<_>>(5)?.unwrap_or_default();
            }
            let best = best.filter(|best| count(best) * 2 > others);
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
            Some(Integer | Point) => !self.doubts_points(profile.column) && self.options.decimal_mark != Some(','),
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
                let seen: Vec<Option<bool>> = rows[0].get(3 * index + 1)?;
                [profile.has_clock, profile.has_comma, profile.has_mark, profile.proven] =
                    [0, 1, 2, 3].map(|at| seen[at] == Some(true));
                let tested: Vec<(Form, Option<String>)> =
                    self.contenders(profile).into_iter().zip(odd_values).collect();
                let (best, odd_value) = tested[0].clone();
                profile.forms.retain(|form| count > 0 && !tested.iter().any(|(own, odd)| own == form && odd.is_some()));
                if odd_value.is_some() && profile.forms.is_empty() {
                    profile.missing.extend(odd_value.clone().filter(|odd| MISSING.contains(&odd.as_str())));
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
        let column @ TextColumn { sql: x, real, wanted, casts, .. } = profile.column;
        let odd_value = |form: Form| {
            let explains =
                if wanted.is_some() { column.matches(form) } else { form.explains(x, real.as_deref(), *casts)? };
            Ok(format!("min(CASE WHEN NOT {explains} THEN {x} END)"))
        };
        let odd_values = self.contenders(profile).into_iter().map(odd_value).collect::<Result<Vec<_>>>()?;
        let comma = if profile.forms[0] == Comma { format!("contains({x}, ',')") } else { "false".into() };
        let (typed_in, is_doubted) = (column.typed_in(), self.contenders(profile).contains(&Comma));
        let mark = if is_doubted { format!("regexp_matches({typed_in}, '{MARKED}')") } else { "false".into() };
        let seen = [format!("contains({x}, ':')"), comma, mark, profile.forms[0].proves(&typed_in)];
        let seen = seen.map(|test| format!("bool_or({test})"));
        Ok(format!("count({x}), [{}], [{}]", seen.join(", "), join(odd_values, ", ")))
    }

    /// The best form, then the one that would read the same text as other values.
    fn contenders(&self, profile: &Profile) -> Vec<Form> {
        let rival = match profile.forms.first() {
            Some(Point) if self.doubts_points(profile.column) => Some(Comma),
            Some(Thousands) => Some(Comma),
            Some(DayFirst) => Some(MonthFirst),
            _ => None,
        };
        profile.forms.first().copied().into_iter().chain(rival.filter(|rival| profile.forms.contains(rival))).collect()
    }

    fn choose(&self, profile: &Profile, marks: Marks, notes: &mut Vec<String>) -> Result<Option<Form>> {
        let (TextColumn { name, wanted, .. }, sql) = (profile.column, profile.column.typed_in());
        let example = |marks: &str| -> Result<String> {
            let marked = format!("regexp_matches({sql}, '{marks}')");
            self.db.value(&format!("SELECT {sql} FROM {} WHERE {marked} LIMIT 1", self.scan))
        };
        // A column that holds fractions already says that its commas are a number's.
        let holds_fractions = wanted.as_ref().is_some_and(|wanted| wanted.to.family() != Family::Integer);
        // With an odd value the write fails anyway, and shows it.
        let settled =
            profile.proven || holds_fractions || self.options.decimal_mark.is_some() || profile.odd_value.is_some();
        let (form, reading) = match self.contenders(profile)[..] {
            [DayFirst, MonthFirst] => bail!(
                "column \"{name}\" holds dates such as {}, and none shows whether the day or the month comes first. \
                 Add file_options := {{day_first: true}} or {{day_first: false}}",
                example("[0-9]")?
            ),
            [Thousands, Comma] if marks.comma => (Comma, "with a decimal comma"),
            [form @ Point, Comma] | [form @ Comma] if !profile.has_mark => return Ok(Some(form)),
            // In a column of whole numbers, 25.000 is more likely thousands.
            [Point, Comma] if !marks.comma_in_use && (marks.point_in_use || wanted.is_none() || holds_fractions) => {
                (Point, "with a decimal point")
            }
            [Comma] if settled || (marks.comma && profile.has_comma) => (Comma, "with a decimal comma"),
            [Thousands] if settled => (Thousands, "with commas between thousands"),
            ref doubted @ ([Thousands | Comma] | [_, Comma]) => {
                let option = match doubted {
                    [Thousands] => "{decimal_mark: '.'}",
                    [Comma] => "{decimal_mark: ','}",
                    _ => "{decimal_mark: '.'} or {decimal_mark: ','}",
                };
                let doubt = format!(
                    "the file does not show what its marks mean. For numbers such as {}, add file_options := {option}",
                    example(MARKED)?
                );
                if wanted.is_some() || doubted[0] == Point {
                    bail!("column \"{name}\" cannot be read as numbers, because {doubt}");
                }
                notes.push(format!("column \"{name}\" was read as text, because {doubt}"));
                return Ok(None);
            }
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
}

/// What the file as a whole says of its decimal mark.
#[derive(Clone, Copy)]
struct Marks {
    /// A comma between digits is one.
    comma: bool,
    /// Some column has it as one, or in a sheet may have.
    comma_in_use: bool,
    /// Some column has a point that can only be one.
    point_in_use: bool,
}

/// Takes columns, each with its spellings of a missing value.
pub fn note_missing(columns: &[(&str, &[String])], notes: &mut Vec<String>) {
    let spellings: BTreeSet<_> = columns.iter().flat_map(|(_, own)| own.iter().map(|text| literal(text))).collect();
    let (spellings, names) = (join(spellings, ", "), join(columns.iter().map(|(name, _)| format!("\"{name}\"")), ", "));
    notes.extend((!columns.is_empty()).then(|| {
        format!(
            "{spellings} stayed text in {names}. For missing values, add file_options := {{null_text: [{spellings}]}}"
        )
    }));
}
