//! Writes an uncompressed SPSS system file in UTF-8.

use super::read::{PLAIN_NUMBER, segments};
use crate::formats::stat::bytes::pad;
use crate::formats::stat::encode::{Column, Limit, Table, Writer};
use crate::formats::stat::{Clock, Kind, Moment};
use crate::host::Result;

pub const WRITER: Writer = Writer {
    clock: Clock::Spss,
    max_columns: 32_767,
    max_text_bytes: 32_767,
    label_limit: Limit::Bytes(255),
    table_label_limit: Limit::Bytes(64),
    pads_with_spaces: true,
    pads_file: false,
    is_name,
    name_rule: "at most 64 bytes of letters, digits or ._$#@, with a letter first, no dot last, and no SPSS keyword",
    head,
    number: |_, number, out| {
        out.extend(number.unwrap_or(f64::MIN).to_le_bytes());
        number != Some(f64::MIN)
    },
    text,
    tail: |_| Vec::new(),
};

const KEYWORDS: [&str; 13] = ["ALL", "AND", "BY", "EQ", "GE", "GT", "LE", "LT", "NE", "NOT", "OR", "TO", "WITH"];

fn is_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_alphabetic() || c == '@')
        && name.chars().all(|c| c.is_alphanumeric() || "._$#@".contains(c))
        && !name.ends_with('.')
        && !KEYWORDS.contains(&name.to_ascii_uppercase().as_str())
}

/// The widths of the variables that hold a text of this width.
fn segment_widths(width: usize) -> impl Iterator<Item = usize> {
    let last = segments(width) - 1;
    (0..=last).map(move |index| if index < last { 255 } else { width - 252 * last })
}

fn text(text: &str, width: usize, out: &mut Vec<u8>) {
    let mut parts = text.as_bytes().chunks(255);
    for width in segment_widths(width) {
        pad(out, parts.next().unwrap_or_default(), width.next_multiple_of(8), b' ');
    }
}

fn ints(out: &mut Vec<u8>, values: &[i32]) {
    out.extend(values.iter().flat_map(|value| value.to_le_bytes()));
}

fn extension(out: &mut Vec<u8>, subtype: i32, item_size: usize, data: &[u8]) {
    if !data.is_empty() {
        ints(out, &[7, subtype, item_size as i32, (data.len() / item_size) as i32]);
        out.extend(data);
    }
}

fn head(table: &Table) -> Result<Vec<u8>> {
    let Ok(rows) = i32::try_from(table.rows) else { bail!("SPSS holds at most {} rows", i32::MAX) };
    let (mut records, mut slots) = (Vec::new(), 0);
    let (mut long_names, mut long_widths) = (Vec::new(), String::new());
    for column in &table.columns {
        let width = if column.kind == Kind::Text { column.width } else { 0 };
        long_names.push(format!("{}={}", short_name(slots), column.name));
        if width > 255 {
            long_widths += &format!("{}={width:05}\0\t", short_name(slots));
        }
        for width in segment_widths(width) {
            variable(&mut records, column, width, &short_name(slots));
            slots += width.div_ceil(8).max(1);
        }
    }
    let mut out = b"$FL2".to_vec();
    pad(&mut out, b"@(#) SPSS DATA FILE lakeledger", 60, b' ');
    // The layout code, the row's slots, no compression, no weight, and the rows.
    ints(&mut out, &[2, slots as i32, 0, 0, rows]);
    out.extend(100_f64.to_le_bytes());
    out.extend(created().bytes());
    pad(&mut out, table.label.as_bytes(), 64, b' ');
    out.extend([0; 3].into_iter().chain(records));
    // A version, no machine, IEEE doubles, the compression code, little-endian, and UTF-8.
    extension(&mut out, 3, 4, &[20, 0, 0, -1, 1, 1, 2, 65001].map(i32::to_le_bytes).concat());
    extension(&mut out, 4, 8, &[f64::MIN, f64::MAX, f64::MIN.next_up()].map(f64::to_le_bytes).concat());
    extension(&mut out, 13, 1, long_names.join("\t").as_bytes());
    extension(&mut out, 14, 1, long_widths.as_bytes());
    extension(&mut out, 20, 1, b"UTF-8");
    ints(&mut out, &[999, 0]);
    Ok(out)
}

fn short_name(slot: usize) -> String {
    format!("V{slot:X}")
}

fn created() -> String {
    chrono::Utc::now().format("%d %b %y%H:%M:%S").to_string()
}

fn variable(out: &mut Vec<u8>, column: &Column, width: usize, short_name: &str) {
    // A format is a type, a width and decimals: A, SDATE, TIME, DATETIME and F.
    let format = match column.kind {
        Kind::Text => 1 << 16 | (width as i32) << 8,
        Kind::Temporal(Moment::Date, _) => 39 << 16 | 10 << 8,
        Kind::Temporal(Moment::Time, _) => 21 << 16 | 8 << 8,
        Kind::Temporal(Moment::Timestamp, _) => 22 << 16 | 20 << 8,
        Kind::Integer => 5 << 16 | 11 << 8,
        Kind::Double => PLAIN_NUMBER as i32,
    };
    ints(out, &[2, width as i32, i32::from(!column.label.is_empty()), 0, format, format]);
    pad(out, short_name.as_bytes(), 8, b' ');
    if !column.label.is_empty() {
        ints(out, &[column.label.len() as i32]);
        pad(out, column.label.as_bytes(), column.label.len().next_multiple_of(4), b' ');
    }
    for _continuation in 1..width.div_ceil(8) {
        ints(out, &[2, -1, 0, 0, 0, 0]);
        out.extend(b"        ");
    }
}
