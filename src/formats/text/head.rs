//! The start of a text file: its encoding, and for a CSV its separator and header.
//!
//! DuckDB's sniffer may settle on a reading that skips rows or takes them for comments, so it is never asked.

use std::io::Read;
use std::sync::Arc;

use encoding_rs::{UTF_8, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use crate::formats::options::FileOptions;
use crate::host::{Connection, File, Result};
use crate::sql::same_name;

/// Holds the header of a file with 10,000 long column names.
const HEAD_BYTES: usize = 1 << 20;
const HEAD_RECORDS: usize = 100;
const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];

pub struct Head {
    pub text: String,
    /// As `read_csv` names it.
    pub encoding: String,
    pub has_bom: bool,
    whole_file: bool,
}

/// Files with equal dialects are read by one scan.
#[derive(Debug, Clone, PartialEq)]
pub struct Dialect {
    pub encoding: String,
    pub separator: char,
    /// Whether the header has a space after each separator, which is then no part of any value.
    pub spaced: bool,
    /// The lines above the header.
    pub skip: usize,
    pub names: Vec<String>,
}

struct Record<'a> {
    text: &'a str,
    fields: Vec<String>,
    line_end: &'a str,
}

impl Record<'_> {
    fn filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.trim().is_empty()).count()
    }
}

impl Head {
    pub fn read(db: &Arc<Connection>, path: &str, options: &FileOptions) -> Result<Self> {
        let mut bytes = Vec::new();
        open(db, path)?.take(HEAD_BYTES as u64).read_to_end(&mut bytes)?;
        let encoding = match (&bytes[..], &options.encoding) {
            ([0xFF, 0xFE, ..] | [0xFE, 0xFF, ..], _) => "utf-16",
            ([0xEF, 0xBB, 0xBF, ..], _) | (_, None) => "utf-8",
            (_, Some(named)) => named,
        };
        // For any other encoding, this keeps separators and quotes in their places.
        let decoder = if encoding == "utf-8" { UTF_8 } else { WINDOWS_1252 };
        let text = decoder.decode(&bytes).0.into_owned();
        if text.trim().is_empty() {
            bail!("it is empty");
        }
        if text.chars().take(8).any(|c| c.is_control() && !c.is_whitespace()) {
            bail!(
                "it is not text in the encoding {encoding}. If it is UTF-16, add file_options := {{encoding: 'utf-16'}}"
            );
        }
        let has_bom = encoding_rs::Encoding::for_bom(&bytes).is_some();
        Ok(Self { text, encoding: encoding.to_owned(), has_bom, whole_file: bytes.len() < HEAD_BYTES })
    }

    /// `known` are the target's columns. Also returns the first line above the header, if that says anything.
    pub fn dialect(&self, options: &FileOptions, known: &[&str]) -> Result<(Dialect, Option<String>)> {
        // A lone column is still read with commas, so that a second field is an error.
        let separator = options.separator.or_else(|| self.separator(known)).unwrap_or(',');
        let records = self.records(separator, options.header_line.unwrap_or(0) + HEAD_RECORDS);
        let skip = match options.header_line {
            Some(line) => line - 1,
            None => find_header(&records, known),
        };
        let Some(header) = records.get(skip) else {
            bail!("it has no header in its first {} MiB, or a quote there is never closed", HEAD_BYTES >> 20)
        };
        check_lines(&records, skip)?;
        let names: Vec<String> = header.fields.iter().map(|name| name.trim().to_owned()).collect();
        let is_value = |name: &&String| looks_like_a_value(name) && !known.iter().any(|own| same_name(own, name));
        if let Some(value) = names.iter().find(is_value).filter(|_| options.header_line.is_none()) {
            bail!(
                "line {line} holds the value {value}, so it does not look like a header. If it is one, add \
                 file_options := {{header_line: {line}}}. Otherwise give the file a line of column names",
                line = skip + 1
            );
        }
        let spaced = names.len() > 1 && header.text.split(separator).skip(1).all(|field| field.starts_with(' '));
        let title = records[..skip].iter().find(|record| record.filled() > 0).map(|record| record.text.to_owned());
        Ok((Dialect { encoding: self.encoding.clone(), separator, spaced, skip, names }, title))
    }

    /// Whether nothing follows the header.
    pub fn has_no_rows(&self, dialect: &Dialect) -> bool {
        let limit = dialect.skip + HEAD_RECORDS;
        let records = self.records(dialect.separator, limit);
        self.whole_file
            && records.len() < limit
            && records[dialect.skip + 1..].iter().all(|record| record.filled() == 0)
    }

    /// The separator that finds the target's columns, or else splits the most lines alike. None for a lone column.
    fn separator(&self, known: &[&str]) -> Option<char> {
        let score = |separator: char| {
            let records = self.records(separator, HEAD_RECORDS);
            let (width, lines) = usual_width(&records);
            let named = records.iter().map(|record| count_known(record, known)).max().unwrap_or(0);
            (width > 1).then_some((named, lines, separator != ',' && separator != '|', width))
        };
        SEPARATORS.into_iter().filter_map(|separator| Some((score(separator)?, separator))).max().map(|best| best.1)
    }

    fn records(&self, separator: char, limit: usize) -> Vec<Record<'_>> {
        let (mut records, mut fields, mut field) = (Vec::new(), Vec::new(), String::new());
        let (mut start, mut quoted, mut chars) = (0, false, self.text.char_indices().peekable());
        while let Some((at, c)) = chars.next().filter(|_| records.len() < limit) {
            match c {
                '"' if quoted && chars.next_if(|next| next.1 == '"').is_some() => field.push('"'),
                '"' if quoted || matches!(field.as_str(), "" | " ") => quoted = !quoted,
                _ if quoted => field.push(c),
                _ if c == separator => fields.push(std::mem::take(&mut field)),
                '\r' | '\n' => {
                    let end = at + 1 + usize::from(chars.next_if(|next| (c, next.1) == ('\r', '\n')).is_some());
                    fields.push(std::mem::take(&mut field));
                    let (text, line_end) = (&self.text[start..at], &self.text[at..end]);
                    records.push(Record { text, fields: std::mem::take(&mut fields), line_end });
                    start = end;
                }
                _ => field.push(c),
            }
        }
        if self.whole_file && !quoted && records.len() < limit && start < self.text.len() {
            fields.push(field);
            records.push(Record { text: &self.text[start..], fields, line_end: "" });
        }
        records
    }
}

pub fn open(db: &Arc<Connection>, path: &str) -> Result<Box<dyn Read>> {
    let file = File::open(db, path)?;
    Ok(if is_gzip(path) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
}

fn is_gzip(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".gz")
}

/// As DuckDB's readers name it.
pub fn compression(path: &str) -> &'static str {
    if is_gzip(path) { "'gzip'" } else { "'uncompressed'" }
}

/// The commonest number of fields, and how many lines have it.
fn usual_width(records: &[Record]) -> (usize, usize) {
    let widths = || records.iter().filter(|record| record.filled() > 0).map(|record| record.fields.len());
    let counted = widths().map(|width| (widths().filter(|&other| other == width).count(), width));
    counted.max().map_or((0, 0), |(lines, width)| (width, lines))
}

fn count_known(record: &Record, known: &[&str]) -> usize {
    let known: std::collections::HashSet<_> = known.iter().map(|name| name.to_ascii_lowercase()).collect();
    record.fields.iter().filter(|field| known.contains(&field.trim().to_ascii_lowercase())).count()
}

/// The first line that names most of the target's columns, or else the first that is more than half full.
fn find_header(records: &[Record], known: &[&str]) -> usize {
    let width = usual_width(records).0;
    let fullest = records.iter().filter(|record| record.fields.len() == width).map(Record::filled).max().unwrap_or(0);
    let names_them = |record: &Record| count_known(record, known) * 2 > known.len().max(record.filled());
    // R and pandas give their row index no name.
    let has_index = |record: &Record| record.fields[0].is_empty() && record.filled() + 1 == width;
    let is_full = |record: &Record| record.filled() * 2 > fullest || (record.filled() > 0 && has_index(record));
    records.iter().position(names_them).or_else(|| records.iter().position(is_full)).unwrap_or(0)
}

/// DuckDB takes the first line's end for the whole file's, and can then skip every row without a word.
fn check_lines(records: &[Record], skip: usize) -> Result<()> {
    let first = records[0].line_end;
    if let Some(line) = records.iter().position(|record| ![first, ""].contains(&record.line_end)) {
        bail!(
            "line {} ends differently from line 1: the file mixes Windows and Unix line ends. Save it with one kind",
            line + 1
        );
    }
    if let Some(line) = records[..skip].iter().position(|record| record.text.matches('"').count() % 2 == 1) {
        bail!("line {}, above the header, has a quote that is never closed. Remove that line", line + 1);
    }
    Ok(())
}

/// A number or a date. Years are common column names.
fn looks_like_a_value(name: &str) -> bool {
    let is_year = name.len() == 4 && name.parse().is_ok_and(|year: u32| (1800..2200).contains(&year));
    name.contains(|c: char| c.is_ascii_digit()) && name.chars().all(|c| "0123456789.,-/: ".contains(c)) && !is_year
}
