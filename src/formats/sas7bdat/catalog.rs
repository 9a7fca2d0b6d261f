//! The value labels in a `.sas7bcat` file. SAS does not publish the format: the offsets are those that ReadStat found.
//!
//! Index pages list entries. An entry is a chain of pieces, which hold a format's name, its values and then their labels.

use std::collections::{BTreeSet, HashMap};

use super::pages::{Layout, Pages};
use super::read::{decoder, tag};
use crate::formats::stat::bytes::{Order, damaged, slice};
use crate::formats::stat::text::Decoder;
use crate::formats::stat::{Input, LabelBudget, Options};
use crate::host::Result;
use crate::sql::codebook::{number_code, tag_code};

/// By the format's name in upper case.
pub type Formats = HashMap<String, Labels>;
type Labels = Vec<(String, String)>;

const INDEX_MARK: &[u8] = b"XLSR";

/// Where the fields lie, which depends on the machine that wrote it.
struct Catalog {
    pages: Pages,
    order: Order,
    is_wide: bool,
    decoder: Decoder,
    bytes_read: usize,
}

pub fn read(input: Input, options: Options) -> Result<Formats> {
    let pages = Pages::open(input)?;
    let (Layout { order, word }, decoder) = (pages.layout, decoder(&pages, options));
    let mut catalog = Catalog { pages, order, is_wide: word == 8, decoder, bytes_read: 0 };
    let mut formats = Formats::new();
    for start in catalog.index()? {
        let entry = catalog.entry(start)?;
        formats.extend(catalog.format(&entry)?);
    }
    Ok(formats)
}

impl Catalog {
    fn pick<T>(&self, narrow: T, wide: T) -> T {
        if self.is_wide { wide } else { narrow }
    }

    /// The page, from 1, and the offset at which each entry starts.
    fn index(&mut self) -> Result<BTreeSet<(usize, usize)>> {
        let (padding, mut starts) = (self.pages.padding, BTreeSet::new());
        let (size, kind) = (self.pick(212, 284) + padding, self.pick(50, 74) + padding);
        for page in [1].into_iter().chain(3..self.pages.count) {
            self.pages.load(page)?;
            let first = if page == 1 { self.pick(856, 1000) + 2 * padding } else { 16 };
            let mut rest = self.pages.data.get(first..).unwrap_or_default();
            while let Some(record) = [0, 8]
                .into_iter()
                .find_map(|gap| rest.get(gap..).filter(|own| own.starts_with(INDEX_MARK) && own.len() >= size))
            {
                if record[kind] == b'O' {
                    let field = |nth: usize| self.order.at(record, self.pick(4, 8) * nth, self.pick(2, 4));
                    starts.insert((field(1)?, field(2)?));
                }
                rest = &record[size..];
            }
        }
        Ok(starts)
    }

    fn entry(&mut self, (mut page, mut offset): (usize, usize)) -> Result<Vec<u8>> {
        let (mut entry, head, field) = (Vec::new(), self.pick(16, 32), self.pick(4, 8));
        while (1..=self.pages.count).contains(&page) && offset > 0 {
            self.pages.load(page - 1)?;
            let (data, order) = (&self.pages.data, self.order);
            let piece = slice(data, offset + head, order.at(data, offset + field + 2, 2)?)?;
            entry.extend(piece);
            // This also ends a chain that leads back into itself.
            self.bytes_read += piece.len().max(4096);
            LabelBudget::check(0, self.bytes_read / 4)?;
            (page, offset) = (order.at(data, offset, 4)?, order.at(data, offset + field, 2)?);
        }
        Ok(entry)
    }

    fn format(&self, entry: &[u8]) -> Result<Option<(String, Labels)>> {
        let (order, mut at) = (self.order, self.pick(106, 138));
        if entry.len() < at {
            return Ok(None);
        }
        let shift = if entry[2] & 0x08 == 0 { 0 } else { 4 };
        let (room, count) =
            (order.at(entry, self.pick(38, 42) + shift, 4)?, order.at(entry, self.pick(42, 50) + shift, 4)?);
        let mut name = &entry[8..16];
        at += 5 * shift;
        if entry[2] & self.pick(0x80, 0x20) != 0 {
            (name, at) = (slice(entry, at, 32)?, at + 32);
        }
        LabelBudget::check(count, 0)?;
        let (name, mut codes) = (self.decoder.padded(name)?.to_uppercase(), vec![None; count]);
        for nth in 0..if count == 0 { 0 } else { room } {
            let value = slice(entry, at, 6 + order.at(entry, at + 2, 2)?)?;
            at += value.len();
            if nth < count {
                let place = codes.get_mut(order.at(value, 10 + self.pages.padding, 4)?);
                *place.ok_or_else(|| damaged("a value has no label"))? = self.code(value, name.starts_with('$'))?;
            }
        }
        let mut labels = Vec::new();
        for code in codes {
            let label = slice(entry, at + 10, order.at(entry, at + 8, 2)?)?;
            at += 11 + label.len();
            labels.extend(code.map(|code| self.decoder.padded(label).map(|label| (code, label))).transpose()?);
        }
        Ok(Some((name, labels)))
    }

    /// A number is stored so that it sorts as bytes. None for the plain missing value, which is no code.
    fn code(&self, value: &[u8], is_text: bool) -> Result<Option<String>> {
        if is_text {
            return self.decoder.padded(slice(value, value.len().saturating_sub(16), 16)?).map(Some);
        }
        let bits = Order::Big.unsigned(slice(value, 22, 8)?);
        if bits | 0xff << 40 == (1 << 48) - 1 {
            return Ok(tag((bits >> 40) as u8).map(tag_code));
        }
        Ok(Some(number_code(f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits }))))
    }
}
