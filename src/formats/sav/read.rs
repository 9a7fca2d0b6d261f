//! The dictionary of an SPSS system file, as GNU PSPP's developer guide describes it.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::cases::{Cases, Field, Storage};
use crate::formats::stat::bytes::{Order, damaged, read_vec, slice};
use crate::formats::stat::text::{Decoder, trim};
use crate::formats::stat::{Clock, Dataset, Input, Kind, MAX_VARIABLES, Moment, Options, Variable};
use crate::host::Result;

/// A row is made of 8-byte slots. This many are 64 MiB.
const MAX_SLOTS: usize = 8 << 20;
/// The default display format, F8.2.
pub const PLAIN_NUMBER: u32 = 5 << 16 | 8 << 8 | 2;

/// Text wider than 255 bytes is stored as several variables.
pub fn segments(width: usize) -> usize {
    if width > 255 { width.div_ceil(252) } else { 1 }
}

/// A variable record. Its text stays bytes, since the encoding comes later in the file.
struct Entry {
    short_name: Vec<u8>,
    label: Vec<u8>,
    /// 0 for a number.
    width: usize,
    slot: usize,
    format: u32,
    missing_codes: Vec<RangeInclusive<f64>>,
}

struct Dictionary {
    order: Order,
    entries: Vec<Entry>,
    slots: usize,
    /// Slots, from 1, of variables with value labels.
    labelled_slots: HashSet<u64>,
    /// Extension records by subtype.
    extensions: HashMap<u64, Vec<u8>>,
}

pub fn open(mut input: Input, options: Options) -> Result<Dataset> {
    let header = read_vec(&mut input, 176)?;
    let order = if matches!(header[64], 2 | 3) { Order::Little } else { Order::Big };
    let dictionary = Dictionary::read(&mut input, order)?;
    let decoder = Decoder::new(options, dictionary.encoding().as_deref());
    let (variables, fields) = dictionary.variables(&decoder)?;
    let double = |bytes: &[u8]| f64::from_bits(order.unsigned(bytes));
    let storage = Storage {
        order,
        compression: order.at(&header, 72, 4)?,
        bias: double(&header[84..92]),
        missing: dictionary.extension(4).get(..8).map_or(f64::MIN, double),
        slots: dictionary.slots,
        // A writer that cannot seek leaves -1.
        count: u64::try_from(order.at(&header, 80, 4)? as i32).ok(),
    };
    Dataset::new(decoder.padded(&header[109..173])?, variables, Cases::new(input, storage, fields, decoder)?)
}

impl Dictionary {
    fn read(input: &mut Input, order: Order) -> Result<Self> {
        let mut this =
            Self { order, entries: Vec::new(), slots: 0, labelled_slots: HashSet::new(), extensions: HashMap::new() };
        let int = |input: &mut Input| order.read(input, 4);
        loop {
            match (int(input)?, int(input)?) {
                (2, width) => this.read_variable(input, width as i32)?,
                (3, count) => {
                    for _ in 0..count {
                        let label_length = read_vec(input, 9)?[8];
                        input.seek_relative(i64::from(label_length | 7))?;
                    }
                }
                (4, count) => {
                    for _ in 0..count {
                        this.labelled_slots.insert(int(input)?.min(MAX_SLOTS as u64));
                    }
                }
                (6, lines) => input.seek_relative(lines as i64 * 80)?,
                (7, subtype) => match int(input)? * int(input)? {
                    length if length > 1 << 30 => return Err(damaged("a dictionary record is larger than 1 GiB")),
                    length if subtype <= 22 => drop(this.extensions.insert(subtype, read_vec(input, length)?)),
                    length => input.seek_relative(length as i64)?,
                },
                (999, _) => return Ok(this),
                _ => return Err(damaged("its dictionary has a record of no known type")),
            }
        }
    }

    fn read_variable(&mut self, input: &mut Input, width: i32) -> Result<()> {
        let record = read_vec(input, 24)?;
        let field = |index: usize| self.order.unsigned(&record[index * 4..][..4]) as i32;
        let label_length = if field(0) == 0 { 0 } else { self.order.read(input, 4)? };
        if !(-1..=255).contains(&width) || !(-3..=3).contains(&field(1)) || label_length > 65_535 {
            return Err(damaged("a variable's record is not valid"));
        }
        let label = read_vec(input, label_length)?;
        input.seek_relative((label_length.next_multiple_of(4) - label_length) as i64)?;
        let mut code = || self.order.read(input, 8).map(f64::from_bits);
        let mut missing_codes = Vec::new();
        // A negative count starts with the two ends of a range.
        if field(1) < -1 {
            missing_codes.push(code()?..=code()?);
        }
        for _ in 2 * missing_codes.len() as i32..field(1).abs() {
            missing_codes.push(code().map(|code| code..=code)?);
        }
        // A width of -1 continues the text before it.
        if let Ok(width) = usize::try_from(width) {
            let (short_name, format) = (trim(&record[16..]).to_vec(), field(2) as u32);
            self.entries.push(Entry { short_name, label, width, slot: self.slots, format, missing_codes });
        }
        self.slots += 1;
        if self.slots > MAX_SLOTS || self.entries.len() > MAX_VARIABLES {
            bail!("it has more than {MAX_VARIABLES} variables, or rows wider than 64 MiB");
        }
        Ok(())
    }

    fn extension(&self, subtype: u64) -> &[u8] {
        self.extensions.get(&subtype).map_or(&[], Vec::as_slice)
    }

    fn encoding(&self) -> Option<String> {
        if !self.extension(20).is_empty() {
            return Some(String::from_utf8_lossy(trim(self.extension(20))).into_owned());
        }
        Some(match self.order.at(self.extension(3), 28, 4).ok()? {
            65001 => "utf-8".into(),
            // Old releases wrote these whatever the text was in.
            0..=3 => return None,
            20127 => "ascii".into(),
            51949 => "euc-kr".into(),
            page @ 28591..=28605 => format!("iso-8859-{}", page - 28590),
            page => format!("cp{page}"),
        })
    }

    /// An extension record of `SHORT=value` pairs.
    fn pairs(&self, subtype: u64) -> HashMap<Vec<u8>, &[u8]> {
        let pairs = self.extension(subtype).split(|&byte| byte == b'\t').filter_map(|pair| {
            let equals = pair.iter().position(|&byte| byte == b'=')?;
            Some((pair[..equals].to_ascii_uppercase(), trim(&pair[equals + 1..])))
        });
        pairs.collect()
    }

    /// The names in the record of value labels (21) or of missing values (22) for text wider than 8 bytes.
    fn wide_text_names(&self, subtype: u64) -> HashSet<&[u8]> {
        let (data, mut names) = (self.extension(subtype), HashSet::new());
        let int = |at: usize| self.order.at(data, at, 4).ok();
        let mut entry = |start: usize| {
            let name = slice(data, start + 4, int(start)?).ok()?;
            names.insert(name);
            let at = start + 4 + name.len();
            match subtype {
                21 => (0..2 * int(at + 4)?).try_fold(at + 8, |at, _| Some(at + 4 + int(at)?)),
                _ => Some(at + 5 + usize::from(*data.get(at)?) * int(at + 1)?),
            }
        };
        let mut next = Some(0);
        while let Some(start) = next {
            next = entry(start);
        }
        names
    }

    fn variables(&self, decoder: &Decoder) -> Result<(Vec<Variable>, Vec<Field>)> {
        let (long_names, long_widths) = (self.pairs(13), self.pairs(14));
        let (labelled, with_missing) = (self.wide_text_names(21), self.wide_text_names(22));
        let (mut variables, mut fields, mut rest) = (Vec::new(), Vec::new(), &self.entries[..]);
        while let Some(entry) = rest.first() {
            let key = entry.short_name.to_ascii_uppercase();
            let long_width = long_widths.get(&key).and_then(|digits| str::from_utf8(digits).ok()?.trim().parse().ok());
            let width = long_width.filter(|_| entry.width > 0).unwrap_or(entry.width);
            let parts;
            (parts, rest) =
                rest.split_at_checked(segments(width)).ok_or_else(|| damaged("a long text lacks a part"))?;
            if parts.iter().any(|part| part.slot * 8 + part.width > self.slots * 8) {
                return Err(damaged("a variable lies outside the row"));
            }
            let name = long_names.get(&key).copied().unwrap_or(&entry.short_name);
            let kind = if width == 0 { kind(entry.format) } else { Kind::Text };
            variables.push(Variable {
                formatted: width == 0 && entry.format != PLAIN_NUMBER,
                value_labels: self.labelled_slots.contains(&(entry.slot as u64 + 1)) || labelled.contains(name),
                user_missing: !entry.missing_codes.is_empty() || with_missing.contains(name),
                missing_codes: entry.missing_codes.clone(),
                ..Variable::new(decoder.padded(name)?, decoder.padded(&entry.label)?, kind)
            });
            fields.push(match width {
                0 => Field::Number(entry.slot * 8),
                _ => Field::Text(parts.iter().map(|part| part.slot * 8..part.slot * 8 + part.width).collect()),
            });
        }
        Ok((variables, fields))
    }
}

fn kind(format: u32) -> Kind {
    let moment = match format >> 16 & 0xff {
        // DATE, ADATE, JDATE, MOYR, QYR, WKYR, EDATE, SDATE
        20 | 23 | 24 | 28..=30 | 38 | 39 => Moment::Date,
        21 => Moment::Time,
        // DATETIME, YMDHMS
        22 | 41 => Moment::Timestamp,
        _ => return Kind::Double,
    };
    Kind::Temporal(moment, Clock::Spss)
}
