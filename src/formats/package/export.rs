//! Turns a query into a SAS transport, SPSS or Stata file, in two passes: one measures it, and one writes it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::body::Body;
use crate::formats::format::{Export, Written};
use crate::formats::labels::{Labels, codebook_of, text_of};
use crate::formats::pipe;
use crate::formats::selection::{Selection, exact_or_error, longer_than_declared};
use crate::formats::stat::carry::{MISSING, STRL, carry};
use crate::formats::stat::encode::{Column, Limit, Table, Writer};
use crate::formats::stat::{Clock, Kind, MISSING_SUFFIX, Moment};
use crate::host::{Call, Result};
use crate::sql::codebook::{Codebook, number_code};
use crate::sql::{ident, join, literal};

/// What a column becomes, and the expression that gives its cells.
fn convert(clock: Clock, name: &str, sql_type: &str) -> Result<(Kind, String)> {
    let column = ident(name);
    let temporal = |moment, value| (Kind::Temporal(moment, clock), value);
    let scalar = if sql_type.ends_with(']') { "" } else { sql_type.split('(').next().unwrap_or_default() };
    Ok(match scalar {
        "VARCHAR" | "ENUM" | "UUID" | "JSON" | "\"NULL\"" => (Kind::Text, format!("{column}::VARCHAR")),
        "FLOAT" | "DOUBLE" => (Kind::Double, format!("{column}::DOUBLE")),
        "BOOLEAN" | "TINYINT" | "SMALLINT" | "INTEGER" | "UTINYINT" | "USMALLINT" | "UINTEGER" => {
            (Kind::Integer, format!("{column}::DOUBLE"))
        }
        "BIGINT" | "UBIGINT" | "HUGEINT" | "UHUGEINT" | "DECIMAL" => {
            // Through text, a decimal rounds correctly on the way out and comes back as it was written.
            let (kind, via) = if scalar == "DECIMAL" { (Kind::Double, "::VARCHAR") } else { (Kind::Integer, "") };
            let double = format!("{column}{via}::DOUBLE");
            let exact = format!("TRY_CAST({double}{via} AS {sql_type}) = {column}");
            (
                kind,
                exact_or_error(
                    name,
                    &exact,
                    &double,
                    "has more digits than this format holds. Cast it to VARCHAR or DOUBLE",
                ),
            )
        }
        "DATE" => temporal(Moment::Date, column),
        "TIME" => temporal(Moment::Time, column),
        "TIMESTAMP" | "TIMESTAMP WITH TIME ZONE" => temporal(Moment::Timestamp, column),
        "TIMESTAMP_S" | "TIMESTAMP_MS" => temporal(Moment::Timestamp, format!("{column}::TIMESTAMP")),
        "TIMESTAMP_NS" => {
            let (exact, value) = (format!("epoch_ns({column}) % 1000 = 0"), format!("{column}::TIMESTAMP"));
            temporal(Moment::Timestamp, exact_or_error(name, &exact, &value, "has nanoseconds. Cast it to TIMESTAMP"))
        }
        _ => bail!("column \"{name}\": this format cannot hold a {sql_type}. Cast it to VARCHAR, or export to Parquet"),
    })
}

/// Refuses with every name and label that does not fit, so that one attempt shows all that must change.
fn check_dictionary(writer: &Writer, table: &Table) -> Result<()> {
    if table.columns.len() > writer.max_columns {
        bail!("this format holds {} columns, not {}. Export to Parquet", writer.max_columns, table.columns.len());
    }
    let (mut problems, mut seen) = (Labels::default(), HashSet::new());
    let mut failing = |what: String, fails: &mut dyn FnMut(&Column) -> bool| {
        problems.note(&what, table.columns.iter().filter(|column| fails(column)).map(|column| ident(&column.name)));
    };
    let rule = |limit: Limit| {
        format!("at most {limit}, with no NUL{}", if writer.pads_with_spaces { " and no space last" } else { "" })
    };
    failing(format!("Rename these columns ({})", writer.name_rule), &mut |column| {
        !(writer.is_name)(&column.name) || !seen.insert(column.name.to_lowercase())
    });
    failing(format!("Shorten the labels of these columns ({})", rule(writer.label_limit)), &mut |column| {
        writer.fit(&column.label, writer.label_limit) != column.label
    });
    failing(format!("Shorten the values of these columns (at most {} bytes)", writer.max_text_bytes), &mut |column| {
        column.width > writer.max_text_bytes && !column.is_long()
    });
    if writer.fit(&table.label, writer.table_label_limit) != table.label {
        problems.notes.push(format!("Shorten the table's label ({})", rule(writer.table_label_limit)));
    }
    if !problems.notes.is_empty() {
        bail!("this format cannot hold the table as it is. {}. Or export to Parquet", problems.notes.join(". "));
    }
    Ok(())
}

pub fn kind_of(clock: Clock, sql_type: &str) -> Kind {
    convert(clock, "", sql_type).map_or(Kind::Double, |(kind, _)| kind)
}

/// A text's width, which holds its codes too.
pub fn width(codebook: &Codebook, longest: usize) -> usize {
    let codes = codebook.value_labels.iter().map(|(code, _)| code).chain(&codebook.missing_values);
    codebook.length.map_or_else(|| codes.map(String::len).fold(longest.max(1), usize::max), |length| length as usize)
}

/// One of the file's columns.
struct Part {
    /// Among the query's.
    position: usize,
    kind: Kind,
    value: String,
    /// For a number, the column of its missing codes.
    codes: Option<String>,
    /// Whether a row has a missing code that the file would take for a value.
    undeclared: Option<String>,
}

/// A column's codebook, with its codes as its values are written: a FLOAT's 9.9 is not a double's.
fn widened(codebook: &Codebook, sql_type: &str) -> Codebook {
    let mut own = codebook.clone();
    let codes = own.value_labels.iter_mut().map(|(code, _)| code).chain(&mut own.missing_values);
    for code in codes.chain(own.missing_range.iter_mut().flatten()).filter(|_| sql_type == "FLOAT") {
        *code = code.parse::<f32>().map_or_else(|_| code.clone(), |number| number_code(number.into()));
    }
    own
}

/// Whether the text `code` would be a value in a file that has this codebook. A tag is no number, and so never one.
fn is_undeclared(code: &str, kind: Kind, declared: &Codebook) -> String {
    let typed = |text: &str| match kind {
        Kind::Text => format!("({text} COLLATE \"binary\")"),
        _ => format!("TRY_CAST({text} AS DOUBLE)"),
    };
    let listed = declared.missing_values.iter().map(|own| [own, own]);
    let ranges = listed.chain(declared.missing_range.iter().map(|ends| ends.each_ref()));
    let outside = ranges.map(|[low, high]| {
        format!(" AND {} NOT BETWEEN {} AND {}", typed(code), typed(&literal(low)), typed(&literal(high)))
    });
    format!("coalesce({} IS NOT NULL{}, false)", typed(code), join(outside, ""))
}

/// Folds each column of missing codes into the one that it was split from.
fn parts(writer: &Writer, source: &Selection, labels: &Labels) -> Result<Vec<Part>> {
    let types: HashMap<String, &str> =
        source.columns.iter().map(|(name, of)| (name.to_ascii_lowercase(), of.as_str())).collect();
    let has_codes =
        |name: &str| types.contains_key(name) && types.get(&format!("{name}{MISSING_SUFFIX}")) == Some(&"VARCHAR");
    let mut parts = Vec::new();
    for (position, (name, sql_type)) in source.columns.iter().enumerate() {
        let lower = name.to_ascii_lowercase();
        if lower.strip_suffix(MISSING_SUFFIX).is_some_and(has_codes) {
            continue;
        }
        let (kind, value) = convert(writer.clock, name, sql_type)?;
        let (codes, problem) =
            (format!("{name}{MISSING_SUFFIX}"), format!("stands beside a value of \"{name}\". Make one of them NULL"));
        let codes = has_codes(&lower)
            .then(|| exact_or_error(&codes, &format!("{} ISNULL", ident(name)), &ident(&codes), &problem));
        let undeclared = codes.as_ref().map(|codes| {
            let written = widened(codebook_of(&labels.columns[position].1), sql_type);
            is_undeclared(codes, kind, &carry(writer, kind, &written).0)
        });
        let codes =
            codes.zip(undeclared.as_ref()).map(|(codes, test)| format!("CASE WHEN NOT {test} THEN {codes} END"));
        parts.push(match codes {
            Some(codes) if kind == Kind::Text => {
                Part { position, kind, value: format!("coalesce({codes}, {value})"), codes: None, undeclared }
            }
            codes => Part { position, kind, value, codes, undeclared },
        });
    }
    Ok(parts)
}

/// Four numbers: what decides its width or its type, its texts that are not empty and their bytes, and the missing codes that it loses.
fn measures(writer: &Writer, Part { kind, value, codes, undeclared, .. }: &Part) -> String {
    let held = if writer.tagged.is_none() {
        "^$"
    } else if writer.clock == Clock::Stata {
        "[A-Za-z]"
    } else {
        "."
    };
    let lost = codes.as_ref().map_or("0".into(), |codes| {
        format!(r"count(*) FILTER (regexp_matches({codes}, '^\.\D$') AND NOT regexp_matches({codes}[2], '{held}'))")
    });
    let lost = format!("{lost} + count(*) FILTER ({})", undeclared.as_deref().unwrap_or("false"));
    let code = codes.as_ref().map_or("NULL::DOUBLE".into(), |codes| format!("TRY_CAST({codes} AS DOUBLE)"));
    match kind {
        Kind::Text => {
            format!("[max(strlen({value})), sum(sign(strlen({value}))), sum(strlen({value})), {lost}]::BIGINT[]")
        }
        // Stata's widest integer ends here.
        Kind::Integer => format!(
            "[max((abs(coalesce({value}, {code})) > 2147483620 OR coalesce({code} % 1 <> 0, false))::INT), 0, 0, {lost}]::BIGINT[]"
        ),
        _ => format!("[0, 0, 0, {lost}]::BIGINT[]"),
    }
}

const STAGED: &str = "temp.main.lakeledger_export";

pub fn write(
    call: &Call,
    writer: &'static Writer,
    Export { rows: source, labels, output, time }: &Export,
) -> Result<Written> {
    let (parts, mut from) = (parts(writer, source, labels)?, format!("FROM ({}\n)", source.query));
    let measured = join(parts.iter().map(|part| measures(writer, part)), ", ");
    let measured = &call.db.query(&format!("SELECT count(*), {measured} {from}"))?[0];
    let (mut columns, mut lost, mut long_strings) = (Vec::new(), Vec::new(), (0, 0));
    for (index, part) in parts.iter().enumerate() {
        let (name, label) = &labels.columns[part.position];
        let measured: Vec<Option<i64>> = measured.get(index + 1)?;
        let [longest, filled, bytes, lost_codes] = [0, 1, 2, 3].map(|at| measured[at].unwrap_or(0) as usize);
        let kind = if part.kind == Kind::Integer && longest > 0 { Kind::Double } else { part.kind };
        if let Some(length) =
            codebook_of(label).length.filter(|&length| kind == Kind::Text && longest > length as usize)
        {
            bail!("column \"{name}\": a value of {longest} bytes {}", longer_than_declared(length));
        }
        let (mut codebook, notes) = carry(writer, kind, &widened(codebook_of(label), &source.columns[part.position].1));
        let notes = notes.into_iter().filter(|note| *note != MISSING || part.undeclared.is_none());
        let notes = notes.chain(
            (lost_codes > 0).then_some("missing codes that this file cannot declare became plain missing values"),
        );
        lost.extend(notes.map(|note| (note, name)));
        if kind == Kind::Text && longest > writer.max_text_bytes && writer.long_strings.is_some() {
            codebook.data_type = Some(STRL.into());
        }
        let (width, label) = (width(&codebook, longest), text_of(label).unwrap_or_default().into());
        let column = Column { name: name.clone(), label, kind, width, codebook };
        if column.is_long() {
            long_strings = (long_strings.0 + filled as u64, long_strings.1 + bytes as u64);
        }
        columns.push(column);
    }
    let name =
        output.path.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next()).unwrap_or_default().into();
    let (rows, label) = (measured.get::<i64>(0)?, text_of(&labels.table).unwrap_or_default().into());
    let table = Arc::new(Table { name, label, columns, rows: rows as u64, long_strings, time: *time });
    check_dictionary(writer, &table)?;
    let folded: Vec<usize> = (0..parts.len()).filter(|&at| parts[at].codes.is_some()).collect();
    let values = parts.iter().map(|part| &part.value).chain(parts.iter().filter_map(|part| part.codes.as_ref()));
    let mut select = join(values.enumerate().map(|(at, value)| format!("{value} AS c{at}")), ", ");
    // Long strings take one more pass, which must meet the rows in the same order.
    if long_strings.0 > 0 {
        call.db.execute(&format!("CREATE OR REPLACE TEMP TABLE {STAGED} AS SELECT {select} {from}"))?;
        (select, from) = ("*".into(), format!("FROM {STAGED} ORDER BY rowid ASC"));
    }
    let sql = format!("SELECT {select} {from}");
    let blocks = || Body::blocks(call.db.clone(), writer, table.clone(), sql.clone(), folded.clone());
    pipe::write_checked(call, output, blocks).map(|()| Written { rows, notes: Labels::notes_on(&lost) })
}
