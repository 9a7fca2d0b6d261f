//! Casts that fail, showing the value, where DuckDB's own would round it, cut it or drop its time zone.

use crate::formats::{Casts, without_point_zero};
use crate::host::Result;
use crate::lake::placeholders;
use crate::sql::types::{Family, Type};
use crate::sql::{fill, join, literal, same_name};

/// The digits of a number's text, without sign, point, exponent or outer zeros.
const DIGITS: &str = "trim(regexp_replace(CAST({x} AS VARCHAR), '[eE].*|[^0-9]', '', 'g'), '0')";
/// Programs print a float to more digits than it needs, so the text may be longer than the float's own.
const PRINTS_AS: &str = "printf('%.' || greatest(least(length({digits}), 99) - 1, 0) || 'e', CAST({y} AS DOUBLE))";
/// DuckDB would read 01-02-03 as the year 1.
const STARTS_WITH_DATE: &str = r"^\s*(\d{4,}[-/]\d\d?[-/]\d\d?([ T]\d.*|\s*)|-?infinity)$";
const STARTS_WITH_TIME: &str = r"^\s*\d\d?:";
/// A leading zero, a plus sign or an underscore marks a code, which a number would not give back.
const IS_NUMERAL: &str = r"^\s*(-?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?(?i:nan|inf|infinity))\s*$";
const HAS_OFFSET: &str = r":\d\d(\.\d*)?\s*([+-][0:]*[1-9]|[A-Ya-y])";

/// These casts, for the readers of files.
pub struct IntoLake;

impl Casts for IntoLake {
    fn fits(&self, value: &str, from: &Type, to: &Type) -> Result<Option<String>> {
        fits(value, from, to)
    }

    fn checked(&self, column: &str, value: &str, from: &Type, to: &Type) -> Result<String> {
        checked(column, value, from, to)
    }

    fn refusal(&self, column: &str, value: &str, to: &Type, way_out: &str) -> String {
        refusal(column, value, to, way_out)
    }
}

/// `value` as `to`. A value that would change fails the statement.
pub fn checked(column: &str, value: &str, from: &Type, to: &Type) -> Result<String> {
    if let Some(text) = numeral(value, from, to, 0) {
        return Ok(text);
    }
    let Some(fits) = fits(value, from, to).map_err(|error| error.during(format!("column \"{column}\"")))? else {
        return Ok(format!("CAST({value} AS {to})"));
    };
    let cast = by_digits(value, from, to, |value, _| Ok(format!("TRY_CAST({value} AS {to})")))?;
    Ok(format!("CASE WHEN {fits} THEN {cast} ELSE {} END", refusal(column, value, to, "")))
}

/// `read` of the value, or of its text where a float goes into a DECIMAL with more digits than it has. DuckDB's own
/// cast makes 70.1 a DECIMAL(18,15) of 70.099999999999992.
fn by_digits(x: &str, from: &Type, to: &Type, read: impl Fn(&str, &Type) -> Result<String>) -> Result<String> {
    let printed = printed(from, to);
    if printed == *from {
        return read(x, from);
    }
    let through_text = read(&format!("CAST({x} AS {printed})"), &printed)?;
    let Some((_, scale)) = to.decimal_digits() else { return Ok(through_text) };
    Ok(format!("CASE WHEN abs({x}) < 1e{} THEN {} ELSE {through_text} END", sure_digits(from) - scale, read(x, from)?))
}

/// `from`, with text for each float that [`by_digits`] reads so.
fn printed(from: &Type, to: &Type) -> Type {
    match (from, to) {
        (Type::List(from), Type::List(to)) => Type::List(Box::new(printed(from, to))),
        (Type::Map(from), Type::Map(to)) => Type::Map(Box::new([0, 1].map(|at| printed(&from[at], &to[at])))),
        (Type::Struct(from), Type::Struct(to)) => {
            let each = |(name, from): &(String, Type)| (name.clone(), printed(from, field(to, name).unwrap_or(from)));
            Type::Struct(from.iter().map(each).collect())
        }
        _ => match to.decimal_digits() {
            Some((width, 1..)) if from.family() == Family::Float && width > sure_digits(from) => Type::text(),
            _ => from.clone(),
        },
    }
}

/// A float gives back any number of this many digits.
fn sure_digits(float: &Type) -> i64 {
    i64::from(if float.is("FLOAT") { f32::DIGITS } else { f64::DIGITS })
}

/// A float as text. SAS, SPSS and pandas hold the identifier 1001 as a float, which DuckDB would print as `1001.0`.
fn numeral(x: &str, from: &Type, to: &Type, depth: usize) -> Option<String> {
    if let (Type::List(from), Type::List(to)) = (from, to) {
        let item = format!("item{depth}");
        return numeral(&item, from, to, depth + 1).map(|each| format!("list_transform({x}, lambda {item}: {each})"));
    }
    (from.family() == Family::Float && to.is("VARCHAR")).then(|| without_point_zero(&format!("CAST({x} AS VARCHAR)")))
}

/// An expression that fails with `value` in its message.
fn refusal(column: &str, value: &str, to: &Type, way_out: &str) -> String {
    let limit = match () {
        _ if to.any(&is_huge) => " (DuckLake's files hold a HUGEINT as a DOUBLE; DECIMAL(38,0) is exact)",
        _ if to.any(&|plain| plain.is("INTERVAL")) => " (DuckLake's files hold an INTERVAL to the millisecond)",
        _ if to.any(&|plain| plain.is("TIME WITH TIME ZONE")) => " (DuckLake's files drop a time's offset)",
        _ => "",
    };
    let widens = to.family().is_number() || matches!(to.family(), Family::Date | Family::Timestamp);
    let evolve = match widens && limit.is_empty() && !to.is("DOUBLE") {
        true => " For a larger or finer value, append, upsert and sync take evolve := true.",
        false => "",
    };
    let before = literal(&format!("column \"{column}\" holds '"));
    let after = literal(&format!(
        "', which {to} cannot hold unchanged{limit}. Correct the value, convert it in a query, or overwrite with \
         another type in col_types.{evolve}{way_out}"
    ));
    let text = format!("CAST({value} AS VARCHAR)");
    let shown = format!("left({text}, 200) || {after}");
    if !to.any(&is_text) {
        return format!("error({before} || {shown})");
    }
    let token = format!("regexp_extract({text}, {})", literal(&placeholders::pattern()));
    let replaced = literal(
        "', which DuckLake would replace with a value of its own as it commits. Write it in lower case or without \
         the braces",
    );
    format!("error({before} || CASE WHEN {token} <> '' THEN {token} || {replaced} ELSE {shown} END)")
}

/// A condition, never NULL, that `value` can be stored as `to` unchanged. None when every value can.
pub fn fits(value: &str, from: &Type, to: &Type) -> Result<Option<String>> {
    if printed(from, to) == *from {
        return fits_at(value, from, to, 0);
    }
    by_digits(value, from, to, |value, from| Ok(fits_at(value, from, to, 0)?.unwrap_or("true".into()))).map(Some)
}

/// Whether two types differ only in range or precision.
pub fn akin(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::List(a), Type::List(b)) => akin(a, b),
        (Type::Map(a), Type::Map(b)) => akin(&a[0], &b[0]) && akin(&a[1], &b[1]),
        (Type::Struct(a), Type::Struct(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| field(b, name).is_some_and(|b| akin(a, b)))
        }
        _ => {
            let both = |test: fn(Family) -> bool| test(a.family()) && test(b.family());
            a == b
                || both(Family::is_number)
                || both(|family| matches!(family, Family::Date | Family::Timestamp))
                || both(|family| family == Family::Time)
        }
    }
}

pub fn field<'a>(fields: &'a [(String, Type)], name: &str) -> Option<&'a Type> {
    fields.iter().find(|(own, _)| same_name(own, name)).map(|(_, field)| field)
}

fn is_text(plain: &Type) -> bool {
    ["VARCHAR", "JSON", "VARIANT"].iter().any(|name| plain.is(name))
}

fn is_huge(plain: &Type) -> bool {
    plain.is("HUGEINT") || plain.is("UHUGEINT")
}

fn fits_at(x: &str, from: &Type, to: &Type, depth: usize) -> Result<Option<String>> {
    let each = |list: &str, from: &Type, to: &Type| -> Result<Option<String>> {
        let item = format!("item{depth}");
        let fits = fits_at(&item, from, to, depth + 1)?;
        Ok(fits.map(|fits| format!("NOT list_contains(list_transform({list}, lambda {item}: {fits}), false)")))
    };
    let tests = match (from, to) {
        (Type::List(from), Type::List(to)) => vec![each(x, from, to)?],
        (Type::Map(from), Type::Map(to)) => {
            vec![
                each(&format!("map_keys({x})"), &from[0], &to[0])?,
                each(&format!("map_values({x})"), &from[1], &to[1])?,
            ]
        }
        (Type::Struct(from), Type::Struct(fields)) => {
            let test = |(name, from): &(String, Type)| {
                let Some(to) = field(fields, name) else {
                    bail!(
                        "its field \"{name}\" is not in {to}. Leave it out, overwrite with another type in col_types, \
                         or append, upsert or sync with evolve := true"
                    )
                };
                fits_at(&format!("struct_extract({x}, {})", literal(name)), from, to, depth + 1)
            };
            from.iter().map(test).collect::<Result<_>>()?
        }
        (_, Type::Plain(_)) => {
            let y = format!("TRY_CAST({x} AS {to})");
            vec![survives_cast(x, &y, from, to), survives_storage(&y, to)]
        }
        _ if matches!(from.family(), Family::Text | Family::Json) => {
            let shape = to.with_text_leaves();
            let parsed = format!("TRY_CAST({x} AS {shape})");
            vec![Some(format!("TRY(CAST({x} AS {shape})) IS NOT NULL")), fits_at(&parsed, &shape, to, depth + 1)?]
        }
        _ => vec![Some("false".to_owned())],
    };
    let tests = join(tests.into_iter().flatten(), " AND ");
    Ok((!tests.is_empty()).then(|| format!("({x} IS NULL OR coalesce({tests}, false))")))
}

/// `y` is `x` after the cast.
fn survives_cast(x: &str, y: &str, from: &Type, to: &Type) -> Option<String> {
    let round_trip = format!("TRY_CAST({y} AS {from}) IS NOT DISTINCT FROM {x}");
    Some(match (from.family(), to.family()) {
        _ if from == to || to.is("VARCHAR") || to.is("VARIANT") || (from.is("FLOAT") && to.is("DOUBLE")) => {
            return None;
        }
        (Family::Integer, Family::Integer) => {
            let ((was_signed, had), (signed, has)) = from.integer_bits().zip(to.integer_bits())?;
            return (had > has || (was_signed && !signed)).then(|| format!("{y} IS NOT NULL"));
        }
        (from, to) if from.is_number() && to.is_number() => {
            format!("({round_trip} OR ({} = {} AND isfinite(CAST({y} AS DOUBLE))))", digits(x), digits(y))
        }
        (Family::Text, _) => reads_exactly(x, y, to),
        (Family::Json, _) => reads_exactly(&format!("json_extract_string({x}, '$')"), y, to),
        (_, Family::Json) => format!("{y} IS NOT NULL"),
        // DuckDB has no cast straight back to a coarser unit.
        (Family::Timestamp, Family::Timestamp) if from.is("TIMESTAMP_S") || from.is("TIMESTAMP_MS") => {
            format!("TRY_CAST({y} AS TIMESTAMP) IS NOT DISTINCT FROM TRY_CAST({x} AS TIMESTAMP)")
        }
        _ => round_trip,
    })
}

/// Whether `y` is all that the text `x` says. The cheap test comes first, since nearly every value passes it.
fn reads_exactly(x: &str, y: &str, to: &Type) -> String {
    let matches = |pattern: &str| format!("regexp_matches({x}, {})", literal(pattern));
    let (same_digits, is_numeral) = (format!("{} = {}", digits(x), digits(y)), matches(IS_NUMERAL));
    let places = match to {
        _ if to.is("TIMESTAMP_S") => 0,
        _ if to.is("TIMESTAMP_MS") => 3,
        _ if to.is("TIMESTAMP_NS") || to.is("TIMESTAMPTZ_NS") || to.is("TIME_NS") => 9,
        _ => 6,
    };
    let whole_fraction = format!("NOT {}", matches(&format!(r"\.\d{{{places},}}[1-9]")));
    let zoneless = format!("{whole_fraction} AND NOT {}", matches(HAS_OFFSET));
    let dated = matches(STARTS_WITH_DATE);
    let thorough = match to.family() {
        Family::Integer | Family::Decimal => format!("{is_numeral} AND {same_digits}"),
        Family::Float => {
            let printed = fill(PRINTS_AS, &[("digits", &digits(x)), ("y", y)]);
            format!("{is_numeral} AND ({same_digits} OR ({y} <> 0 AND {} = {}))", digits(x), digits(&printed))
        }
        Family::Date => format!("{dated} AND TRY_CAST(trim({x}) AS TIMESTAMP) = {y}"),
        Family::Timestamp => format!("{dated} AND {zoneless}"),
        Family::Instant => format!("{dated} AND {whole_fraction}"),
        Family::Time => format!("{} AND {zoneless}", matches(STARTS_WITH_TIME)),
        _ => return format!("{y} IS NOT NULL"),
    };
    let prints_alike = format!("CAST({y} AS VARCHAR) = {x}");
    let cheap = match to.decimal_digits() {
        Some((_, scale)) => {
            format!(r"{} AND {y} IS NOT NULL", matches(&format!(r"^-?(0|[1-9]\d*)(\.\d{{0,{scale}}})?$")))
        }
        None if to.is("DOUBLE") => {
            let starts_well = format!("ascii({x}) BETWEEN 49 AND 57 OR {}", matches(r"^-?([1-9]|0\.)"));
            let short = format!("abs({y}) BETWEEN 1e-300 AND 1e300 AND NOT contains({x}, '_') AND ({starts_well})");
            format!("CASE WHEN strlen({x}) <= 15 THEN ({short}) OR {x} IN ('0', '0.0') ELSE {prints_alike} END")
        }
        None => prints_alike,
    };
    format!("CASE WHEN {cheap} THEN true ELSE {y} IS NOT NULL AND {thorough} END")
}

/// DuckLake rewrites its placeholders in inlined cells and in statistics, and its Parquet files keep less of three
/// types than DuckDB does.
fn survives_storage(y: &str, to: &Type) -> Option<String> {
    match () {
        _ if is_text(to) => Some(format!(
            "CASE WHEN contains(CAST({y} AS VARCHAR), '{{') THEN NOT regexp_matches(CAST({y} AS VARCHAR), {}) ELSE true END",
            literal(&placeholders::pattern())
        )),
        _ if is_huge(to) => Some(format!("TRY_CAST(CAST({y} AS DOUBLE) AS {to}) = {y}")),
        _ if to.is("INTERVAL") => Some(format!("date_part('microseconds', {y}) % 1000 = 0")),
        _ if to.is("TIME WITH TIME ZONE") => Some(format!("date_part('timezone', {y}) = 0")),
        _ => None,
    }
}

fn digits(number: &str) -> String {
    fill(DIGITS, &[("x", number)])
}
