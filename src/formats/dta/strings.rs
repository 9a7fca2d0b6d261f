//! Stata's long strings. They follow the rows, in order of first use, and a row may point back at an earlier one.
//!
//! The crate would hold them all in memory. Here a second handle reads along with the rows.

use std::collections::HashMap;
use std::io::{BufReader, Seek};

use crate::formats::stat::bytes::{Order, damaged, read_vec};
use crate::formats::stat::text::Decoder;
use crate::formats::stat::{Input, Source};
use crate::host::Result;

/// The row and the variable that first used a string.
type Key = (u64, u64);

/// Pointing back costs a search among this many strings.
const MARK_EVERY: u64 = 64;
const CACHE_BYTES: usize = 8 << 20;

pub struct LongStrings {
    input: Input,
    position: u64,
    order: Order,
    row_number_bytes: usize,
    decoder: Decoder,
    /// The last string reached, where the next begins, and how many were reached.
    frontier: (Key, u64, u64),
    marks: Vec<(Key, u64)>,
    /// Strings that rows pointed back at, and their size.
    cache: (HashMap<Key, String>, usize),
}

impl LongStrings {
    /// `source` stands at the section's opening tag.
    pub fn new(mut source: Box<dyn Source>, order: Order, wide_row_numbers: bool, decoder: Decoder) -> Result<Self> {
        if read_vec(&mut source, 7)? != b"<strls>" {
            return Err(damaged("its long strings are not where its map says"));
        }
        let position = source.stream_position()?;
        Ok(Self {
            input: BufReader::with_capacity(32 << 10, source),
            position,
            order,
            row_number_bytes: if wide_row_numbers { 8 } else { 4 },
            decoder,
            frontier: ((0, 0), position, 0),
            marks: Vec::new(),
            cache: Default::default(),
        })
    }

    pub fn get(&mut self, key: Key) -> Result<String> {
        if key == (0, 0) {
            return Ok(String::new());
        }
        if key > self.frontier.0 {
            return self.search(key, self.frontier.1);
        }
        if let Some(text) = self.cache.0.get(&key) {
            return Ok(text.clone());
        }
        let mark = self.marks.partition_point(|(first, _)| *first <= key).saturating_sub(1);
        let text = self.search(key, self.marks[mark].1)?;
        if self.cache.1 > CACHE_BYTES {
            self.cache = Default::default();
        }
        self.cache.1 += text.len() + 64;
        self.cache.0.insert(key, text.clone());
        Ok(text)
    }

    fn search(&mut self, wanted: Key, mut start: u64) -> Result<String> {
        loop {
            self.input.seek_relative(start.wrapping_sub(self.position) as i64)?;
            if read_vec(&mut self.input, 3)? != b"GSO" {
                return Err(damaged("a row points at a long string that is not there"));
            }
            let mut field = |width| self.order.read(&mut self.input, width);
            let (variable, row, kind, length) = (field(4)?, field(self.row_number_bytes)?, field(1)?, field(4)?);
            let key = (row, variable);
            self.position = start + 12 + self.row_number_bytes as u64;
            let end = self.position + length;
            if start == self.frontier.1 {
                if self.frontier.2.is_multiple_of(MARK_EVERY) {
                    self.marks.push((key, start));
                }
                self.frontier = (key, end, self.frontier.2 + 1);
            }
            if key == wanted {
                let bytes = read_vec(&mut self.input, length)?;
                self.position = end;
                // Kind 130 is text with a closing NUL.
                return self.decoder.exact(bytes.strip_suffix(b"\0").filter(|_| kind == 130).unwrap_or(&bytes));
            }
            if key > wanted {
                return Err(damaged("its long strings are out of order"));
            }
            start = end;
        }
    }
}
