//! The dictionary of an SPSS system file, as GNU PSPP's developer guide describes it.

use std::collections::HashMap;

use super::cases::{Cases, Field, Storage};
use crate::formats::stat::bytes::{Order, damaged, read_vec, slice};
use crate::formats::stat::display::{Display, spss_kind};
use crate::formats::stat::text::{Decoder, trim};
use crate::formats::stat::{Dataset, Input, Kind, LabelBudget, MAX_VARIABLES, Options, Variable};
use crate::host::Result;
use crate::sql::codebook::{Codebook, number_code};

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
    /// Of 8 bytes each. With a range, the first two are its ends.
    missing: Vec<u8>,
    has_range: bool,
}

/// Each a code and its label.
type Labelled<Bytes> = Vec<(Bytes, Bytes)>;

struct Dictionary {
    order: Order,
    entries: Vec<Entry>,
    slots: usize,
    label_sets: Vec<Labelled<Vec<u8>>>,
    /// The set of each variable that has one, by its slot from 1.
    labelled_slots: HashMap<u64, usize>,
    /// Extension records by subtype.
    extensions: HashMap<u64, Vec<u8>>,
}

pub fn open(mut input: Input, options: Options) -> Result<Dataset> {
    let header = read_vec(&mut input, 176)?;
    let order = if matches!(header[64], 2 | 3) { Order::Little } else { Order::Big };
    let dictionary = Dictionary::read(&mut input, order, options.value_labels)?;
    let decoder = Decoder::new(options, dictionary.encoding().as_deref());
    let (variables, fields) = dictionary.variables(&decoder, options.value_labels)?;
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
    fn read(input: &mut Input, order: Order, wants_labels: bool) -> Result<Self> {
        let (entries, label_sets, labelled_slots, extensions) = Default::default();
        let (mut this, mut label_bytes) =
            (Self { order, entries, slots: 0, label_sets, labelled_slots, extensions }, 0);
        let int = |input: &mut Input| order.read(input, 4);
        loop {
            match (int(input)?, int(input)?) {
                (2, width) => this.read_variable(input, width as i32)?,
                (3, count) => {
                    let mut set = Vec::new();
                    for _ in 0..count {
                        let (code, length) = (read_vec(input, 8)?, order.read(input, 1)?);
                        let label = read_vec(input, length | 7)?[..length as usize].to_vec();
                        if wants_labels {
                            label_bytes += label.len() + 16;
                            LabelBudget::check(set.len(), label_bytes)?;
                            set.push((code, label));
                        }
                    }
                    label_bytes += 24;
                    LabelBudget::check(0, label_bytes)?;
                    this.label_sets.push(set);
                }
                (4, count) => {
                    for _ in 0..count {
                        this.labelled_slots
                            .insert(int(input)?.min(MAX_SLOTS as u64), this.label_sets.len().wrapping_sub(1));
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
        // A negative count starts with the two ends of a range.
        let (missing, has_range) = (read_vec(input, 8 * u64::from(field(1).unsigned_abs()))?, field(1) < -1);
        // A width of -1 continues the text before it.
        if let Ok(width) = usize::try_from(width) {
            let (short_name, format) = (trim(&record[16..]).to_vec(), field(2) as u32);
            self.entries.push(Entry { short_name, label, width, slot: self.slots, format, missing, has_range });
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

    /// For text wider than 8 bytes, by name: its value labels (21), or its missing codes with no labels (22).
    fn wide_codes(&self, subtype: u64) -> HashMap<&[u8], Labelled<&[u8]>> {
        let (mut rest, mut found) = (self.extension(subtype), HashMap::new());
        let mut entry = || {
            let mut take = |length: Option<usize>| {
                let length = length.or_else(|| Some(self.order.unsigned(rest.split_off(..4)?) as usize))?;
                rest.split_off(..length)
            };
            let (name, mut codes) = (take(None)?, Vec::new());
            let count =
                self.order.unsigned(if subtype == 21 { take(Some(4)).and(take(Some(4)))? } else { take(Some(1))? });
            for nth in 0..count {
                codes.push(match subtype {
                    21 => (take(None)?, take(None)?),
                    _ if nth == 0 => (take(None)?, &[][..]),
                    _ => (take(Some(8))?, &[][..]),
                });
            }
            found.insert(name, codes);
            Some(())
        };
        while entry().is_some() {}
        found
    }

    fn codebook(
        &self,
        entry: &Entry,
        width: usize,
        wide: [&[(&[u8], &[u8])]; 2],
        decoder: &Decoder,
    ) -> Result<Codebook> {
        let code = |bytes: &[u8]| match width {
            0 => Ok(number_code(f64::from_bits(self.order.unsigned(slice(bytes, 0, 8)?)))),
            _ => decoder.padded(bytes),
        };
        let set = self.labelled_slots.get(&(entry.slot as u64 + 1)).and_then(|&set| self.label_sets.get(set));
        let labels =
            set.into_iter().flatten().map(|(code, label)| (&code[..], &label[..])).chain(wide[0].iter().copied());
        let mut missing = entry
            .missing
            .chunks(8)
            .chain(wide[1].iter().map(|(code, _)| *code))
            .map(code)
            .collect::<Result<Vec<_>>>()?;
        let is_plain = entry.format == PLAIN_NUMBER || entry.format >> 16 == 1;
        Ok(Codebook {
            value_labels: labels
                .map(|(bytes, label)| Ok((code(bytes)?, decoder.padded(label)?)))
                .collect::<Result<_>>()?,
            missing_range: entry.has_range.then(|| [missing.remove(0), missing.remove(0)]),
            missing_values: missing,
            format: Display::from_spss(entry.format).filter(|_| !is_plain).map(|own| own.as_spss()),
            length: (width > 0).then_some(width as u32),
            data_type: None,
        })
    }

    fn variables(&self, decoder: &Decoder, wants_labels: bool) -> Result<(Vec<Variable>, Vec<Field>)> {
        let (long_names, long_widths, mut budget) = (self.pairs(13), self.pairs(14), LabelBudget::default());
        let wide = [if wants_labels { self.wide_codes(21) } else { HashMap::new() }, self.wide_codes(22)];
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
            let kind = if width == 0 { spss_kind(entry.format) } else { Kind::Text };
            let wide = wide.each_ref().map(|all| all.get(name).filter(|_| width > 0).map_or(&[][..], Vec::as_slice));
            let codebook = self.codebook(entry, width, wide, decoder)?;
            budget.take(&codebook.value_labels)?;
            variables.push(Variable {
                codebook,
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
