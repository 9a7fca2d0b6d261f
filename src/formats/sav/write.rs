//! Writes an uncompressed SPSS system file in UTF-8.

use super::read::{PLAIN_NUMBER, segments};
use crate::formats::stat::bytes::pad;
use crate::formats::stat::display::Display;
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
    is_plain: |format, kind, _| format == "F8.2" || kind == Kind::Text,
    name_rule: "at most 64 bytes of letters, digits or ._$#@, with a letter first, no dot last, and no SPSS keyword",
    head,
    number: |_, number, out| {
        out.extend(number.unwrap_or(f64::MIN).to_le_bytes());
        number != Some(f64::MIN)
    },
    tagged: None,
    text,
    long_strings: None,
    tail: |_, _| Vec::new(),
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
    let mut codes = Codes::default();
    for column in &table.columns {
        codes.add(column, slots);
        let width = if column.kind == Kind::Text { column.width } else { 0 };
        long_names.push(format!("{}={}", short_name(slots), column.name));
        if width > 255 {
            long_widths += &format!("{}={width:05}\0\t", short_name(slots));
        }
        for (nth, width) in segment_widths(width).enumerate() {
            variable(&mut records, column, width, &short_name(slots), nth == 0 && width <= 8);
            slots += width.div_ceil(8).max(1);
        }
    }
    let mut out = b"$FL2".to_vec();
    pad(&mut out, b"@(#) SPSS DATA FILE lakeledger", 60, b' ');
    // The layout code, the row's slots, no compression, no weight, and the rows.
    ints(&mut out, &[2, slots as i32, 0, 0, rows]);
    out.extend(100_f64.to_le_bytes());
    out.extend(table.time.format("%d %b %y%H:%M:%S").to_string().bytes());
    pad(&mut out, table.label.as_bytes(), 64, b' ');
    out.extend([0; 3].into_iter().chain(records).chain(codes.labels));
    // A version, no machine, IEEE doubles, the compression code, little-endian, and UTF-8.
    extension(&mut out, 3, 4, &[20, 0, 0, -1, 1, 1, 2, 65001].map(i32::to_le_bytes).concat());
    extension(&mut out, 4, 8, &[f64::MIN, f64::MAX, f64::MIN.next_up()].map(f64::to_le_bytes).concat());
    extension(&mut out, 13, 1, long_names.join("\t").as_bytes());
    extension(&mut out, 14, 1, long_widths.as_bytes());
    extension(&mut out, 20, 1, b"UTF-8");
    extension(&mut out, 21, 1, &codes.wide_labels);
    extension(&mut out, 22, 1, &codes.wide_missing);
    ints(&mut out, &[999, 0]);
    Ok(out)
}

fn short_name(slot: usize) -> String {
    format!("V{slot:X}")
}

/// A number's 8 bytes, or text of this width.
fn code(column: &Column, code: &str, width: usize, out: &mut Vec<u8>) {
    match code.parse::<f64>() {
        Ok(number) if column.kind != Kind::Text => out.extend(number.clamp(f64::MIN.next_up(), f64::MAX).to_le_bytes()),
        _ => pad(out, code.as_bytes(), width, b' '),
    }
}

/// The records that follow the variables'. Text that is wider than 8 bytes has its own.
#[derive(Default)]
struct Codes {
    labels: Vec<u8>,
    wide_labels: Vec<u8>,
    wide_missing: Vec<u8>,
}

impl Codes {
    fn add(&mut self, column: &Column, slot: usize) {
        let (labels, missing) = (&column.codebook.value_labels, &column.codebook.missing_values);
        let sized = |out: &mut Vec<u8>, text: &str| {
            ints(out, &[text.len() as i32]);
            out.extend(text.bytes());
        };
        let is_wide = column.kind == Kind::Text && column.width > 8;
        if is_wide && !missing.is_empty() {
            sized(&mut self.wide_missing, &column.name);
            self.wide_missing.push(missing.len() as u8);
            ints(&mut self.wide_missing, &[8]);
            missing.iter().for_each(|own| code(column, own, 8, &mut self.wide_missing));
        }
        if labels.is_empty() {
            return;
        }
        if is_wide {
            sized(&mut self.wide_labels, &column.name);
            ints(&mut self.wide_labels, &[column.width as i32, labels.len() as i32]);
            for (own, label) in labels {
                ints(&mut self.wide_labels, &[column.width as i32]);
                code(column, own, column.width, &mut self.wide_labels);
                sized(&mut self.wide_labels, label);
            }
            return;
        }
        ints(&mut self.labels, &[3, labels.len() as i32]);
        for (own, label) in labels {
            code(column, own, 8, &mut self.labels);
            self.labels.push(label.len() as u8);
            pad(&mut self.labels, label.as_bytes(), label.len() | 7, b' ');
        }
        ints(&mut self.labels, &[4, 1, slot as i32 + 1]);
    }
}

fn variable(out: &mut Vec<u8>, column: &Column, width: usize, short_name: &str, has_missing: bool) {
    // A format is a type, a width and decimals: A, SDATE, TIME, DATETIME and F.
    let format = match column.kind {
        Kind::Text => 1 << 16 | (width as i32) << 8,
        Kind::Temporal(Moment::Date, _) => 39 << 16 | 10 << 8,
        Kind::Temporal(Moment::Time, _) => 21 << 16 | 8 << 8,
        Kind::Temporal(Moment::Timestamp, _) => 22 << 16 | 20 << 8,
        Kind::Integer => 5 << 16 | 11 << 8,
        _ => PLAIN_NUMBER as i32,
    };
    let own = &column.codebook;
    let declared = own.format.as_deref().and_then(Display::parse).and_then(|own| own.packed_for_spss());
    // The width of a text's format must be its own.
    let format = declared.filter(|packed| packed >> 16 != 1).map_or(format, |packed| packed as i32);
    let missing = Vec::from_iter(own.missing_range.iter().flatten().chain(&own.missing_values).filter(|_| has_missing));
    let count = missing.len() as i32 * if own.missing_range.is_some() { -1 } else { 1 };
    ints(out, &[2, width as i32, i32::from(!column.label.is_empty()), count, format, format]);
    pad(out, short_name.as_bytes(), 8, b' ');
    if !column.label.is_empty() {
        ints(out, &[column.label.len() as i32]);
        pad(out, column.label.as_bytes(), column.label.len().next_multiple_of(4), b' ');
    }
    missing.into_iter().for_each(|own| code(column, own, 8, out));
    for _continuation in 1..width.div_ceil(8) {
        ints(out, &[2, -1, 0, 0, 0, 0]);
        out.extend(b"        ");
    }
}
