//! JSON and JSON Lines. Every record counts towards the columns, and values are read as text before they get types.

use serde_json::Value as Json;

use super::data::{Data, check_names};
use super::format::{Format, Glance, Habits};
use super::reading::{Hold, Reading, path_list};
use super::text::column::{TextColumn, Written};
use super::text::forms::without_point_zero;
use super::text::head::{Head, compression};
use super::text::reader::{MISSING, Reader, note_missing};
use crate::host::{Error, Result};
use crate::sql::types::{Family, Type};
use crate::sql::{fill, ident, join, literal, same_name};

/// DuckDB parses a number with a fraction as a DOUBLE, so those of over 15 digits are checked in the record's text.
const SURVEY: &str = r#"
    SELECT CAST(json_group_structure(json) AS VARCHAR), min(CASE WHEN json_type(json) <> 'OBJECT' THEN left(json, 60) END),
           min(CASE WHEN regexp_matches(json, '[0-9.]{17}') THEN list_filter(
               regexp_extract_all(json, '"(?:[^"\\]|\\.)*"|[0-9.]{17,}(?:[eE][-+]?[0-9]+)?'),
               lambda x: x[1] <> '"' AND contains(x, '.') AND NOT {survives})[1] END)
    FROM read_json_objects({source})"#;

/// Some of a key's values that are no numbers, and whether any has a fraction.
const MIXED: &str = "
    SELECT min(DISTINCT text, 20) FILTER (kind NOT IN ('BIGINT', 'UBIGINT', 'DOUBLE')), count(*) FILTER (kind = 'DOUBLE') > 0
    FROM (SELECT {text} AS text, json_type(x) AS kind FROM read_json({source}, records = true, columns = {{name}: 'JSON'}) t(x))
    WHERE text IS NOT NULL";

pub const FORMAT: &dyn Format = &JsonFiles;

struct JsonFiles;

impl Format for JsonFiles {
    fn extensions(&self) -> &'static [&'static str] {
        &["json", "jsonl", "ndjson"]
    }

    fn habits(&self) -> Habits {
        Habits { is_text: true, is_utf8: true, ..Habits::default() }
    }

    fn rows(&self, reading: &Reading, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
        open(reading, paths, notes)
    }

    fn glance(&self, path: &str) -> Option<Glance> {
        let scan = format!("read_json_objects({}, compression = {})", literal(path), compression(path));
        Some(Glance { scan, has_columns: false })
    }
}

fn open(reading: &Reading, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
    let source = source(reading, paths)?;
    let mut fields = survey(reading, &source)?;
    if fields.is_empty() {
        return no_records(reading, &source);
    }
    check_names(fields.iter().map(|(name, _)| name))?;
    for (name, found) in fields.iter_mut().filter(|(name, found)| found.is("JSON") && reading.wanted(name).is_none()) {
        *found = mixed_type(reading, &source, name, notes)?;
    }
    let (mut declared, mut texts, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for (name, found) in &fields {
        let wanted = reading.wanted(name);
        let natural = || if reading.options.all_text { found.with_text_leaves() } else { found.clone() };
        let to = match wanted {
            Some(wanted) if wanted.hold == Hold::Evolving && !matches!(wanted.to, Type::Plain(_)) => {
                with_own_fields(found, &wanted.to, reading.options.all_text)
            }
            Some(wanted) => wanted.to.clone(),
            None => natural(),
        };
        let read_as = match (found, &to) {
            (_, Type::Plain(_)) => to.with_text_leaves(),
            (Type::Plain(_), _) | (Type::Struct(_), Type::Map(_)) => to.with_text_leaves(),
            _ => found.with_text_leaves(),
        };
        declared.push(format!("{}: {}", literal(name), literal(&read_as.to_string())));
        let value = if read_as.is("VARCHAR") { reading.options.without_null_text(&ident(name)) } else { ident(name) };
        let is_number = found.family().is_number() && wanted.is_some() && to.family().is_number();
        if is_number || (found.is("VARCHAR") && read_as.is("VARCHAR")) {
            let written = if is_number { Written::JsonNumber } else { Written::JsonString };
            texts.push(TextColumn {
                name: name.clone(),
                sql: value,
                real: None,
                wanted: wanted.cloned(),
                written,
                casts: reading.casts,
            });
            values.push(None);
        } else if found.is("DOUBLE") && to.is("VARCHAR") {
            values.push(Some((to, without_point_zero(&value))));
        } else {
            values.push(Some((to.clone(), reading.casts.checked(name, &value, &read_as, &to)?)));
        }
    }
    let scan = format!("(FROM read_json({source}, records = true, columns = {{{}}}))", join(declared, ", "));
    let reader = Reader { db: reading.db, scan: &scan, options: reading.options, separators: &[] };
    let mut texts = reader.read(&texts, notes)?.into_iter();
    let values: Vec<(Type, String)> = values.into_iter().filter_map(|value| value.or_else(|| texts.next())).collect();
    let select = fields.iter().zip(&values).map(|((name, _), (_, value))| format!("{value} AS {}", ident(name)));
    let sql = format!("(SELECT {} FROM {scan})", join(select, ", "));
    Ok(Data { sql, columns: fields.into_iter().zip(values).map(|((name, _), (to, _))| (name, to)).collect() })
}

/// The fields that the file has. Those that `wanted` has too stay text, for the load to fit to their types.
fn with_own_fields(found: &Type, wanted: &Type, all_text: bool) -> Type {
    match (found, wanted) {
        (Type::List(found), Type::List(wanted)) => Type::List(Box::new(with_own_fields(found, wanted, all_text))),
        (Type::Struct(found), Type::Struct(wanted)) => {
            let field = |(name, found): &(String, Type)| match wanted.iter().find(|(own, _)| same_name(own, name)) {
                Some((_, wanted)) => (name.clone(), with_own_fields(found, wanted, all_text)),
                None => (name.clone(), if all_text { found.with_text_leaves() } else { found.clone() }),
            };
            Type::Struct(found.iter().map(field).collect())
        }
        _ => wanted.with_text_leaves(),
    }
}

/// The arguments that both JSON readers take.
fn source(reading: &Reading, paths: &[String]) -> Result<String> {
    let head = Head::read(reading.db, &paths[0], reading.options).map_err(|error| error.during(&paths[0]))?;
    if head.encoding != "utf-8" {
        bail!(
            "{} is in the encoding {}, and JSON must be UTF-8. Save it as UTF-8, or name its encoding in file_options",
            paths[0],
            head.encoding
        );
    }
    // DuckDB's own detection does not look past a byte order mark.
    let format = if head.has_bom && head.text.trim_start().starts_with('[') { "array" } else { "auto" };
    let (paths, compression) = (path_list(paths), compression(&paths[0]));
    Ok(format!("{paths}, format = '{format}', compression = {compression}, hive_partitioning = false"))
}

/// The keys of all records, with the types that JSON gives them.
fn survey(reading: &Reading, source: &str) -> Result<Vec<(String, Type)>> {
    let exact = reading.types.iter().any(|wanted| wanted.to.any(&|plain| plain.family() == Family::Decimal));
    let survives = match exact {
        true => "rtrim(x, '0') = rtrim(CAST(TRY_CAST(x AS DOUBLE) AS VARCHAR), '0')".to_owned(),
        false => reading.casts.fits("x", &Type::text(), &Type::plain("DOUBLE"))?.unwrap_or("true".into()),
    };
    let rows = reading.db.query(&fill(SURVEY, &[("survives", &survives), ("source", source)]))?;
    if let Some(record) = rows[0].get::<Option<String>>(1)? {
        bail!("each JSON record must be an object, and one is {record}");
    }
    if let Some(number) = rows[0].get::<Option<String>>(2)? {
        bail!("the JSON number {number} has more digits than DuckDB's JSON reader keeps. Write it in quotes");
    }
    let structure = serde_json::from_str(&rows[0].get::<Option<String>>(0)?.unwrap_or("null".into()));
    match natural_type(&structure.map_err(|error| Error::new(format!("the JSON is nested too deep: {error}")))?) {
        Type::Struct(mut fields) => {
            // Threads merge their keys in any order, so the first record gives the columns theirs.
            let first: Vec<String> =
                reading.db.value(&format!("SELECT json_keys(json) FROM read_json_objects({source}) LIMIT 1"))?;
            fields.sort_by_cached_key(|(name, _)| first.iter().position(|key| key == name).ok_or_else(|| name.clone()));
            Ok(fields)
        }
        _ => Ok(Vec::new()),
    }
}

/// An empty array has the columns of its target.
fn no_records(reading: &Reading, source: &str) -> Result<Data> {
    let types: Vec<_> = reading.types.iter().filter(|wanted| wanted.hold != Hold::IfPresent).collect();
    if types.is_empty() || reading.db.value(&format!("SELECT count(*) > 0 FROM read_json_objects({source})"))? {
        bail!("the JSON holds no record with a key, so it has no columns");
    }
    let nulls = types.iter().map(|wanted| format!("CAST(NULL AS {}) AS {}", wanted.to, ident(&wanted.name)));
    Data::describe(reading.db, format!("(SELECT {} LIMIT 0)", join(nulls, ", ")))
}

/// A key with values of several kinds is JSON, unless they are numbers and `null_text`.
fn mixed_type(reading: &Reading, source: &str, name: &str, notes: &mut Vec<String>) -> Result<Type> {
    if reading.options.all_text {
        return Ok(Type::text());
    }
    let text = reading.options.without_null_text("json_extract_string(x, '$')");
    let rows = reading.db.query(&fill(MIXED, &[("text", &text), ("source", source), ("name", &literal(name))]))?;
    let others = rows[0].get::<Option<Vec<String>>>(0)?.unwrap_or_default();
    if others.is_empty() {
        return Ok(Type::plain(if rows[0].get(1)? { "DOUBLE" } else { "BIGINT" }));
    }
    if others.iter().all(|other| MISSING.contains(&other.as_str())) {
        note_missing(&[(name, &others)], notes);
    }
    Ok(Type::plain("JSON"))
}

fn natural_type(structure: &Json) -> Type {
    match structure {
        Json::Object(fields) => {
            Type::Struct(fields.iter().map(|(name, of)| (name.clone(), natural_type(of))).collect())
        }
        Json::Array(element) => Type::List(Box::new(element.first().map_or_else(Type::text, natural_type))),
        leaf => Type::plain(match leaf.as_str() {
            Some("UBIGINT" | "BIGINT" | "HUGEINT") => "BIGINT",
            Some(own @ ("DOUBLE" | "BOOLEAN" | "JSON")) => own,
            _ => "VARCHAR",
        }),
    }
}
