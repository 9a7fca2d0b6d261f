//! Writes Stata release 118. The crate's writer seeks back to patch the file, which a stream cannot do.

use crate::formats::stat::bytes::pad;
use crate::formats::stat::encode::{Column, Limit, Table, Writer};
use crate::formats::stat::{Clock, Kind, Moment};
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
    name_rule: "at most 32 letters, digits or underscores, with no digit first, and no Stata keyword",
    head,
    number,
    text: |text, width, out| pad(out, text.as_bytes(), width, 0),
    tail: |_| TAIL.concat().into_bytes(),
};

/// The map points at the start of each but the first.
const TAIL: [&str; 4] = ["</data>", "<strls></strls>", "<value_labels></value_labels>", "</stata_dta>"];
const KEYWORDS: &str =
    "_all _b byte _coef _cons double float if in int long _n _N _pi _pred _rc _se _skip strL using with";
/// The first of the values that stand for missing.
const MISSING_LONG: i32 = 2_147_483_621;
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
        out.extend(number.map_or(MISSING_LONG, |number| number as i32).to_le_bytes());
        return number.is_none_or(|number| number.abs() < f64::from(MISSING_LONG));
    }
    out.extend(number.unwrap_or(MISSING_DOUBLE).to_le_bytes());
    number.is_none_or(|number| number.abs() < MISSING_DOUBLE)
}

/// A column's type code, its bytes in a row, and its display format.
fn storage(column: &Column) -> (u16, usize, String) {
    let double = |format: &str| (65_526, 8, format.to_owned());
    match column.kind {
        Kind::Text => (column.width as u16, column.width, format!("%{}s", column.width.max(9))),
        Kind::Integer => (65_528, 4, "%12.0g".into()),
        Kind::Double => double("%10.0g"),
        Kind::Temporal(Moment::Date, _) => double("%td"),
        Kind::Temporal(Moment::Time, _) => double("%tcHH:MM:SS"),
        Kind::Temporal(Moment::Timestamp, _) => double("%tc"),
    }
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
        tagged("timestamp", chrono::Utc::now().format("\x11%d %b %Y %H:%M").to_string().as_bytes()),
    ];
    let mut sections = [
        [&b"<stata_dta>"[..], &tagged("header", &header.concat())].concat(),
        tagged("map", &[0; 14 * 8]),
        tagged("variable_types", &each(2, &|column| storage(column).0.to_le_bytes().into())),
        tagged("varnames", &each(129, &|column| column.name.clone().into())),
        tagged("sortlist", &vec![0; 2 * (columns.len() + 1)]),
        tagged("formats", &each(57, &|column| storage(column).2.into())),
        tagged("value_label_names", &each(129, &|_| Vec::new())),
        tagged("variable_labels", &each(321, &|column| column.label.clone().into())),
        tagged("characteristics", b""),
    ];
    let row_bytes = columns.iter().map(|column| storage(column).1 as u64).sum::<u64>();
    let data_bytes = "<data></data>".len() as u64 + table.rows * row_bytes;
    let lengths = sections.iter().map(|section| section.len() as u64).chain([data_bytes]);
    let (mut map, mut offset) = (vec![0; 8], 0);
    for length in lengths.chain(TAIL[1..].iter().map(|section| section.len() as u64)) {
        offset += length;
        map.extend(offset.to_le_bytes());
    }
    sections[1] = tagged("map", &map);
    Ok([sections.concat(), b"<data>".to_vec()].concat())
}
