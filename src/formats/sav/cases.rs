//! The rows of an SPSS system file: plain, in bytecode, or in bytecode inside zlib blocks (`.zsav`).

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;

use flate2::bufread::ZlibDecoder;

use crate::formats::stat::bytes::{Order, cut_short, damaged, io_error};
use crate::formats::stat::text::Decoder;
use crate::formats::stat::{Input, Records};
use crate::host::{Block, Datum, Result};

pub struct Storage {
    pub order: Order,
    pub compression: usize,
    /// Subtracted from a bytecode to give a small integer.
    pub bias: f64,
    pub missing: f64,
    pub slots: usize,
    pub count: Option<u64>,
}

/// Where a variable lies in a row.
pub enum Field {
    Number(usize),
    Text(Vec<Range<usize>>),
}

pub struct Cases {
    input: BufReader<Box<dyn Read + Send>>,
    storage: Storage,
    fields: Vec<Field>,
    decoder: Decoder,
    row: Vec<u8>,
    codes: std::array::IntoIter<u8, 8>,
}

impl Cases {
    pub fn new(mut input: Input, storage: Storage, fields: Vec<Field>, decoder: Decoder) -> Result<Self> {
        let input: Box<dyn Read + Send> = match storage.compression {
            0 | 1 => Box::new(input),
            2 => {
                let mut offset = || storage.order.read(&mut input, 8);
                let (_own, trailer, trailer_length) = (offset()?, offset()?, offset()?);
                let start = input.stream_position()?;
                if input.seek(SeekFrom::End(0))? < trailer.saturating_add(trailer_length) {
                    return Err(cut_short());
                }
                input.seek(SeekFrom::Start(start))?;
                Box::new(Blocks(Some(ZlibDecoder::new(input.take(trailer.saturating_sub(start))))))
            }
            _ => return Err(damaged("its compression is of no known kind")),
        };
        let input = BufReader::with_capacity(256 << 10, input);
        Ok(Self { input, row: vec![0; storage.slots * 8], storage, fields, decoder, codes: [0; 8].into_iter() })
    }

    /// False where the data ends, if the file does not count its rows.
    fn read_row(&mut self) -> Result<bool> {
        let is_uncounted = self.storage.count.is_none();
        if self.storage.compression == 0 {
            let has_ended = is_uncounted && self.input.fill_buf().map_err(io_error)?.is_empty();
            return if has_ended {
                Ok(false)
            } else {
                self.input.read_exact(&mut self.row).map_err(io_error).map(|()| true)
            };
        }
        for index in 0..self.storage.slots {
            match self.slot()? {
                Some(slot) => self.row[index * 8..][..8].copy_from_slice(&slot),
                None if index == 0 && is_uncounted => return Ok(false),
                None => return Err(cut_short()),
            }
        }
        Ok(true)
    }

    /// The next slot of bytecode, or None where the data ends.
    fn slot(&mut self) -> Result<Option<[u8; 8]>> {
        loop {
            return Ok(Some(match self.codes.next() {
                None => {
                    let Some(codes) = self.word()? else { return Ok(None) };
                    self.codes = codes.into_iter();
                    continue;
                }
                Some(0) => continue,
                Some(252) => return Ok(None),
                Some(253) => self.word()?.ok_or_else(cut_short)?,
                Some(254) => [b' '; 8],
                Some(255) => self.storage.order.double_bytes(self.storage.missing),
                Some(code) => self.storage.order.double_bytes(f64::from(code) - self.storage.bias),
            }));
        }
    }

    fn word(&mut self) -> Result<Option<[u8; 8]>> {
        if let Some(&word) = self.input.buffer().first_chunk() {
            self.input.consume(8);
            return Ok(Some(word));
        }
        let mut word = [0; 8];
        if self.input.fill_buf().map_err(io_error)?.is_empty() {
            return Ok(None);
        }
        self.input.read_exact(&mut word).map_err(io_error)?;
        Ok(Some(word))
    }
}

impl Records for Cases {
    fn next(&mut self, block: &mut Block) -> Result<bool> {
        if self.storage.count == Some(0) {
            // The last zlib block's checksum comes after the last row.
            if self.storage.compression == 2 {
                io::copy(&mut self.input, &mut io::sink()).map_err(io_error)?;
            }
            return Ok(false);
        }
        if !self.read_row()? {
            return Ok(false);
        }
        self.storage.count = self.storage.count.map(|count| count - 1);
        for field in &self.fields {
            match field {
                Field::Number(at) => {
                    let number = f64::from_bits(self.storage.order.unsigned(&self.row[*at..][..8]));
                    let is_missing = number == self.storage.missing || number.is_nan();
                    block.cells.push(if is_missing { Datum::Null } else { Datum::Double(number) });
                }
                Field::Text(parts) => match &parts[..] {
                    [whole] => self.decoder.push(&self.row[whole.clone()], block)?,
                    _ => {
                        let parts: Vec<_> = parts.iter().map(|part| &self.row[part.clone()]).collect();
                        self.decoder.push(&parts.concat(), block)?;
                    }
                },
            }
        }
        Ok(true)
    }
}

/// zlib streams, one after another.
struct Blocks(Option<ZlibDecoder<Take<Input>>>);

impl Read for Blocks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(block) = &mut self.0 {
            if block.total_in() == 0 && block.get_ref().limit() == 0 {
                break;
            }
            match block.read(buffer)? {
                0 if block.total_in() == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                0 => self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner())),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}
