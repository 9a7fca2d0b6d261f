//! Picks stored values out of a column chunk, as bytes. Rows that are not asked for are never decoded.
//!
//! It reads what DuckLake writes by default: version 1 pages, plain or with a dictionary, under Snappy, zstd or nothing.

use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use super::footer::{Chunk, Layout, Leaf};
use super::thrift::{Value, varint};
use crate::host::File;

const DATA_PAGE: i64 = 0;
const DICTIONARY_PAGE: i64 = 2;

const PLAIN: i64 = 0;
const PLAIN_DICTIONARY: i64 = 2;
const RLE: i64 = 3;
const RLE_DICTIONARY: i64 = 8;

const UNCOMPRESSED: i64 = 0;
const SNAPPY: i64 = 1;
const ZSTD: i64 = 6;

/// None is NULL.
pub type Cell<'a> = Option<&'a [u8]>;

/// A decompressed chunk. It keeps its buffer from one chunk to the next.
#[derive(Default)]
pub struct Pages {
    buffer: Vec<u8>,
    dictionary: Option<Page>,
    data: Vec<Page>,
}

struct Page {
    bytes: Range<usize>,
    count: usize,
    encoding: i64,
}

impl Pages {
    /// Loads the pages up to the last of `rows`. `scratch` holds the chunk as it is stored.
    pub fn load(&mut self, file: &mut File, chunk: &Chunk, rows: &[u32], scratch: &mut Vec<u8>) -> Option<()> {
        let stored = room(scratch, chunk.stored_bytes);
        file.seek(SeekFrom::Start(chunk.offset)).and_then(|_| file.read_exact(stored)).ok()?;
        let (mut stored, buffer, mut used) = (&*stored, room(&mut self.buffer, chunk.plain_bytes), 0usize);
        let mut left = rows.last().map_or(0, |&last| last as usize + 1);
        (self.dictionary, self.data) = (None, Vec::new());
        while left > 0 {
            let header = Value::take_struct(&mut stored)?;
            let (body, size) = (stored.split_off(..header.number(3)?)?, header.number(2)?);
            let (plain, kind) = (buffer.get_mut(used..used.checked_add(size)?)?, header.number(1)?);
            let is_data = kind == DATA_PAGE;
            let facts = match kind {
                DATA_PAGE => header.field(5).filter(|facts| facts.number(3) == Some(RLE))?,
                DICTIONARY_PAGE if self.data.is_empty() => header.field(7)?,
                _ => return None,
            };
            let count = facts.number(1)?;
            match chunk.codec {
                UNCOMPRESSED if body.len() == size => plain.copy_from_slice(body),
                SNAPPY if snap::raw::Decoder::new().decompress(body, plain) == Ok(size) => {}
                ZSTD if zstd_safe::decompress(plain, body) == Ok(size) => {}
                _ => return None,
            }
            let page = Page { bytes: used..used + size, count, encoding: facts.number(2)? };
            used += size;
            if is_data {
                left = left.saturating_sub(count);
                self.data.push(page);
            } else {
                self.dictionary = Some(page);
            }
        }
        Some(())
    }

    /// Hands `each` the cells of these rows, which never descend. It may stop the reading by returning None.
    pub fn pick<'a>(
        &'a self,
        leaf: &Leaf,
        mut rows: &[u32],
        mut each: impl FnMut(Cell<'a>) -> Option<()>,
    ) -> Option<()> {
        let (dictionary, mut first) = (self.dictionary(leaf.layout)?, 0usize);
        for page in &self.data {
            let end = first.checked_add(page.count)?;
            let own = rows.split_off(..rows.partition_point(|&row| (row as usize) < end))?;
            let own = own.iter().map(|&row| row as usize - first);
            let mut bytes = &self.buffer[page.bytes.clone()];
            let mut present = Present::new(if leaf.nullable { Some(prefixed(&mut bytes)?) } else { None }, page.count);
            match page.encoding {
                PLAIN => {
                    let mut values = Plain::new(leaf.layout, bytes);
                    present.visit(own, |index| values.get(index), &mut each)?;
                }
                PLAIN_DICTIONARY | RLE_DICTIONARY => {
                    let mut codes = Runs::new(bytes.split_off_first().copied().unwrap_or(0), bytes);
                    present.visit(own, |index| dictionary.get(codes.get(index)? as usize).copied(), &mut each)?;
                }
                _ => return None,
            }
            first = end;
        }
        rows.is_empty().then_some(())
    }

    fn dictionary(&self, layout: Layout) -> Option<Vec<&[u8]>> {
        let Some(page) = &self.dictionary else { return Some(Vec::new()) };
        let known = matches!(page.encoding, PLAIN | PLAIN_DICTIONARY) && page.count <= page.bytes.len() / 4;
        let mut values = known.then(|| Plain::new(layout, &self.buffer[page.bytes.clone()]))?;
        (0..page.count).map(|index| values.get(index)).collect()
    }
}

/// The first `length` bytes of a buffer that only grows, so that it is zeroed only once.
fn room(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < length {
        *buffer = vec![0; length];
    }
    &mut buffer[..length]
}

fn prefixed<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let value;
    (value, *bytes) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    Some(value)
}

/// Which rows of a page are not NULL. Only those have a value.
struct Present<'a> {
    /// None when all are.
    levels: Option<Runs<'a>>,
}

impl<'a> Present<'a> {
    fn new(levels: Option<&'a [u8]>, rows: usize) -> Self {
        let all = |levels: &[u8]| {
            let mut runs = Runs::new(1, levels);
            runs.get(0) == Some(1) && runs.packed.is_none() && runs.end >= rows
        };
        Self { levels: levels.filter(|levels| !all(levels)).map(|levels| Runs::new(1, levels)) }
    }

    fn visit<'v>(
        &mut self,
        mut rows: impl Iterator<Item = usize>,
        mut value: impl FnMut(usize) -> Option<&'v [u8]>,
        each: &mut impl FnMut(Cell<'v>) -> Option<()>,
    ) -> Option<()> {
        let Some(levels) = &mut self.levels else { return rows.try_for_each(|row| each(Some(value(row)?))) };
        let (mut counted, mut values) = (0, 0);
        rows.try_for_each(|row| {
            for earlier in counted..row {
                values += usize::from(levels.get(earlier)? == 1);
            }
            counted = row;
            each(if levels.get(row)? == 1 { Some(value(values)?) } else { None })
        })
    }
}

/// Plain values, by an index that never descends.
struct Plain<'a> {
    layout: Layout,
    bytes: &'a [u8],
    /// For values with a length, how many were taken off `bytes`, and the last of them.
    taken: usize,
    last: &'a [u8],
}

impl<'a> Plain<'a> {
    fn new(layout: Layout, bytes: &'a [u8]) -> Self {
        Self { layout, bytes, taken: 0, last: &[] }
    }

    #[inline]
    fn get(&mut self, index: usize) -> Option<&'a [u8]> {
        match self.layout {
            Layout::Bit => Some(if self.bytes.get(index / 8)? >> (index % 8) & 1 == 1 { &[1] } else { &[0] }),
            Layout::Fixed(width) => self.bytes.get(index.checked_mul(width)?..)?.get(..width),
            Layout::Prefixed => {
                while self.taken <= index {
                    self.last = prefixed(&mut self.bytes)?;
                    self.taken += 1;
                }
                Some(self.last)
            }
        }
    }
}

/// Small integers in runs, each repeated or bit-packed, by an index that never descends.
struct Runs<'a> {
    bits: usize,
    rest: &'a [u8],
    /// The current run: its indexes, and its bytes or its one value.
    start: usize,
    end: usize,
    packed: Option<&'a [u8]>,
    repeated: u32,
}

impl<'a> Runs<'a> {
    fn new(bits: u8, rest: &'a [u8]) -> Self {
        Self { bits: bits.into(), rest, start: 0, end: 0, packed: None, repeated: 0 }
    }

    #[inline]
    fn get(&mut self, index: usize) -> Option<u32> {
        while index >= self.end {
            self.next_run()?;
        }
        let Some(packed) = self.packed else { return Some(self.repeated) };
        let bit = (index - self.start) * self.bits;
        Some((little_endian(&packed[bit / 8..]) >> (bit % 8) & ((1 << self.bits) - 1)) as u32)
    }

    fn next_run(&mut self) -> Option<()> {
        let header = u32::try_from(varint(&mut self.rest)?).ok().filter(|_| self.bits <= 32)? as usize;
        let mut count = header >> 1;
        if header & 1 == 1 {
            self.packed = Some(self.rest.split_off(..count.checked_mul(self.bits)?)?);
            count = count.checked_mul(8)?;
        } else {
            (self.packed, self.repeated) = (None, little_endian(self.rest.split_off(..self.bits.div_ceil(8))?) as u32);
        }
        (self.start, self.end) = (self.end, self.end.checked_add(count)?);
        Some(())
    }
}

/// Most values have eight bytes, and a call to compare those costs more than the comparing.
#[inline]
pub fn same(a: Cell, b: Cell) -> bool {
    let word = |cell: Cell| cell.and_then(|bytes| <[u8; 8]>::try_from(bytes).ok());
    word(a).zip(word(b)).map_or_else(|| a == b, |(a, b)| a == b)
}

/// Of up to eight bytes.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    let short = || bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    bytes.first_chunk().map_or_else(short, |word| u64::from_le_bytes(*word))
}
