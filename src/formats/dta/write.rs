//! Writes Stata release 118. The crate's writer seeks back to patch the file, which a stream cannot do.

use super::labels;
use super::read::plain_format;
use crate::formats::stat::bytes::pad;
use crate::formats::stat::carry::STATA_MISSING;
use crate::formats::stat::encode::{Column, Limit, LongStrings, Table, Writer};
use crate::formats::stat::{Clock, Kind};
use crate::host::Result;

pub const WRITER: Writer = Writer {
    clock: Clock::Stata,
    max_columns: 32_767,
    max_text_bytes: 2045,
    label_limit: Limit::Characters(80),
    table_label_limit: Limit::Characters(80),
    pads_with_spaces: false,
    pads_file: false,
    is_name,
    is_plain: |format, kind, width| format == plain_format(kind, width),
    name_rule: "at most 32 letters, digits or underscores, with no digit first, and no Stata keyword",
    head,
    number,
    text: |text, width, out| pad(out, text.as_bytes(), width, 0),
    tagged: Some(tagged_missing),
    long_strings: Some(LongStrings { reference, start: b"</data><strls>", string }),
    tail: |table, _| [&b"</strls>"[..], &label_sets(table), CLOSING_TAG].concat(),
};

const CLOSING_TAG: &[u8] = b"</stata_dta>";
/// What a long string takes besides its text.
const STRING_BYTES: u64 = 21;
const KEYWORDS: &str =
    "_all _b byte _coef _cons double float if in int long _n _N _pi _pred _rc _se _skip strL using with";
/// The first of the values that stand for missing.
const MISSING_DOUBLE: f64 = f64::from_bits(0x7fe0 << 48);

fn is_name(name: &str) -> bool {
    name.chars().count() <= 32
        && name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == name)
        && name.strip_prefix("str").is_none_or(|width| width.parse::<u32>().is_err())
}

fn number(kind: Kind, number: Option<f64>, out: &mut Vec<u8>) -> bool {
    if kind == Kind::Integer {
        out.extend(number.map_or(STATA_MISSING, |number| number as i32).to_le_bytes());
        return number.is_none_or(|number| number.abs() < f64::from(STATA_MISSING));
    }
    out.extend(number.unwrap_or(MISSING_DOUBLE).to_le_bytes());
    number.is_none_or(|number| number.abs() < MISSING_DOUBLE)
}

fn tagged_missing(kind: Kind, letter: u8, out: &mut Vec<u8>) -> bool {
    match letter.wrapping_sub(b'A' - 1) {
        nth @ 1..=26 if kind == Kind::Integer => out.extend((STATA_MISSING + i32::from(nth)).to_le_bytes()),
        nth @ 1..=26 => out.extend((MISSING_DOUBLE.to_bits() | u64::from(nth) << 40).to_le_bytes()),
        _ => return false,
    }
    true
}

fn reference(text: &str, (column, row): (usize, u64), out: &mut Vec<u8>) {
    out.extend(if text.is_empty() { 0 } else { row << 16 | column as u64 }.to_le_bytes());
}

/// Kind 130 is text with a closing NUL.
fn string(text: &str, (column, row): (usize, u64), out: &mut Vec<u8>) {
    let length = (text.len() as u32 + 1).to_le_bytes();
    out.extend(
        [b"GSO", &(column as u32).to_le_bytes()[..], &row.to_le_bytes(), &[130], &length, text.as_bytes(), &[0]]
            .concat(),
    );
}

/// Each column's set has the column's name.
fn label_sets(table: &Table) -> Vec<u8> {
    let labelled = table.columns.iter().filter(|column| !column.codebook.value_labels.is_empty());
    let sets = labelled.flat_map(|column| tagged("lbl", &labels::write(&column.name, &column.codebook.value_labels)));
    tagged("value_labels", &sets.collect::<Vec<_>>())
}

/// A column's type code, its bytes in a row, and its display format.
fn storage(column: &Column) -> (u16, usize, String) {
    let (code, bytes) = match column.kind {
        Kind::Text if column.is_long() => (32_768, 8),
        Kind::Text => (column.width as u16, column.width),
        Kind::Integer => (65_528, 4),
        _ => (65_526, 8),
    };
    (code, bytes, column.codebook.format.clone().unwrap_or_else(|| plain_format(column.kind, bytes)))
}

fn tagged(tag: &str, content: &[u8]) -> Vec<u8> {
    [format!("<{tag}>").as_bytes(), content, format!("</{tag}>").as_bytes()].concat()
}

fn head(table: &Table) -> Result<Vec<u8>> {
    let columns = &table.columns;
    let each = |width: usize, field: &dyn Fn(&Column) -> Vec<u8>| {
        let mut out = Vec::new();
        columns.iter().for_each(|column| pad(&mut out, &field(column), width, 0));
        out
    };
    let header = [
        tagged("release", b"118"),
        tagged("byteorder", b"LSF"),
        tagged("K", &(columns.len() as u16).to_le_bytes()),
        tagged("N", &table.rows.to_le_bytes()),
        tagged("label", &[&(table.label.len() as u16).to_le_bytes(), table.label.as_bytes()].concat()),
        tagged("timestamp", table.time.format("\x11%d %b %Y %H:%M").to_string().as_bytes()),
    ];
    let mut sections = [
        [&b"<stata_dta>"[..], &tagged("header", &header.concat())].concat(),
        tagged("map", &[0; 14 * 8]),
        tagged("variable_types", &each(2, &|column| storage(column).0.to_le_bytes().into())),
        tagged("varnames", &each(129, &|column| column.name.clone().into())),
        tagged("sortlist", &vec![0; 2 * (columns.len() + 1)]),
        tagged("formats", &each(57, &|column| storage(column).2.into())),
        tagged(
            "value_label_names",
            &each(129, &|own| if own.codebook.value_labels.is_empty() { Vec::new() } else { own.name.clone().into() }),
        ),
        tagged("variable_labels", &each(321, &|column| column.label.clone().into())),
        tagged("characteristics", b""),
    ];
    let row_bytes = columns.iter().map(|column| storage(column).1 as u64).sum::<u64>();
    let data_bytes = "<data></data>".len() as u64 + table.rows * row_bytes;
    let lengths = sections.iter().map(|section| section.len() as u64).chain([data_bytes]);
    let string_bytes = "<strls></strls>".len() as u64 + table.long_strings.0 * STRING_BYTES + table.long_strings.1;
    let (mut map, mut offset) = (vec![0; 8], 0);
    for length in lengths.chain([string_bytes, label_sets(table).len() as u64, CLOSING_TAG.len() as u64]) {
        offset += length;
        map.extend(offset.to_le_bytes());
    }
    sections[1] = tagged("map", &map);
    Ok([sections.concat(), b"<data>".to_vec()].concat())
}
