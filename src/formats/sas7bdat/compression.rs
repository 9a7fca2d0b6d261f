//! The two ways in which SAS compresses a row.

use crate::formats::stat::bytes::{damaged, slice};
use crate::host::{Error, Result};

#[derive(Clone, Copy)]
pub enum Compression {
    /// `COMPRESS=CHAR`
    RunLength,
    /// `COMPRESS=BINARY`, Ross Data Compression
    Ross,
}

fn bad_row() -> Error {
    damaged("a compressed row does not expand to its width")
}

fn byte(input: &mut &[u8]) -> Result<usize> {
    input.split_off_first().map(|&byte| usize::from(byte)).ok_or_else(bad_row)
}

impl Compression {
    /// Each step adds at most 8 KiB, and steps stop at `width`, so a damaged row cannot grow without bound.
    pub fn expand(self, mut input: &[u8], width: usize, row: &mut Vec<u8>) -> Result<()> {
        row.clear();
        let (mut control, mut bits) = (0, 0);
        while !input.is_empty() && row.len() < width {
            match self {
                Self::RunLength => run_length_step(&mut input, row)?,
                Self::Ross if bits == 0 => (control, bits) = (byte(&mut input)? << 8 | byte(&mut input)?, 16),
                Self::Ross => {
                    bits -= 1;
                    if control >> bits & 1 == 0 {
                        row.push(byte(&mut input)? as u8)
                    } else {
                        ross_step(&mut input, row)?
                    }
                }
            }
        }
        if row.len() == width { Ok(()) } else { Err(bad_row()) }
    }
}

fn run_length_step(input: &mut &[u8], row: &mut Vec<u8>) -> Result<()> {
    let control = byte(input)?;
    let (command, low) = (control >> 4, control & 15);
    let filler = |first: usize| [b'@', b' ', 0][command - first];
    let (count, repeated) = match command {
        0 | 1 => (byte(input)? + 64 + low * 256 + command * 4096, None),
        2 => (low + 96, None),
        4 => (byte(input)? + 18 + low * 256, Some(byte(input)? as u8)),
        5..=7 => (byte(input)? + 17 + low * 256, Some(filler(5))),
        8..=11 => (low + 1 + (command - 8) * 16, None),
        12 => (low + 3, Some(byte(input)? as u8)),
        13..=15 => (low + 2, Some(filler(13))),
        _ => return Err(bad_row()),
    };
    match repeated {
        Some(repeated) => row.resize(row.len() + count, repeated),
        None => {
            row.extend_from_slice(slice(input, 0, count)?);
            *input = &input[count..];
        }
    }
    Ok(())
}

fn ross_step(input: &mut &[u8], row: &mut Vec<u8>) -> Result<()> {
    let control = byte(input)?;
    let (command, low) = (control >> 4, control & 15);
    if command < 2 {
        let count = if command == 0 { low + 3 } else { low + (byte(input)? << 4) + 19 };
        row.resize(row.len() + count, byte(input)? as u8);
        return Ok(());
    }
    let start = row.len().checked_sub(low + 3 + (byte(input)? << 4)).ok_or_else(bad_row)?;
    let count = if command == 2 { byte(input)? + 16 } else { command };
    // The copy may overlap its own output.
    for at in start..start + count {
        row.push(row[at]);
    }
    Ok(())
}
