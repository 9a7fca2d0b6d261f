//! Checked reads of binary numbers, from a buffer or a stream.

use std::io::{self, Read, Seek, SeekFrom};

use crate::host::{Error, Result};

pub fn cut_short() -> Error {
    Error::new("it is cut short. Copy or download it again")
}

pub fn damaged(what: &str) -> Error {
    Error::new(format!("it is damaged: {what}"))
}

pub fn io_error(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof { cut_short() } else { error.into() }
}

/// A crate's error with its causes, or the plain words for a file that ends early.
pub fn crate_error(error: impl std::error::Error + 'static) -> Error {
    let causes = || std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    match causes().find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => cut_short(),
        _ if causes().any(|cause| ["encoding", "decode"].iter().any(|word| cause.to_string().contains(word))) => {
            super::text::undecodable("a name or a label")
        }
        _ => Error::new(format!("it cannot be read: {error}")),
    }
}

pub fn slice(data: &[u8], offset: usize, length: usize) -> Result<&[u8]> {
    data.get(offset..).and_then(|rest| rest.get(..length)).ok_or_else(|| damaged("a field lies outside its record"))
}

/// Grows with what is really there, so that a false length reserves nothing.
pub fn read_vec(input: &mut impl Read, length: u64) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    input.take(length).read_to_end(&mut data).map_err(io_error)?;
    if data.len() as u64 == length { Ok(data) } else { Err(cut_short()) }
}

pub fn size(input: &mut impl Seek) -> Result<u64> {
    let size = input.seek(SeekFrom::End(0))?;
    input.rewind()?;
    Ok(size)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Little,
    Big,
}

impl Order {
    /// An unsigned number of at most 8 bytes.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let push = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        match (self, <[u8; 8]>::try_from(bytes)) {
            (Self::Little, Ok(word)) => u64::from_le_bytes(word),
            (Self::Big, Ok(word)) => u64::from_be_bytes(word),
            (Self::Little, _) => bytes.iter().rev().fold(0, push),
            (Self::Big, _) => bytes.iter().fold(0, push),
        }
    }

    pub fn at(self, data: &[u8], offset: usize, width: usize) -> Result<usize> {
        Ok(self.unsigned(slice(data, offset, width)?) as usize)
    }

    pub fn read(self, input: &mut impl Read, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        input.read_exact(&mut bytes[..width]).map_err(io_error)?;
        Ok(self.unsigned(&bytes[..width]))
    }

    pub fn double_bytes(self, number: f64) -> [u8; 8] {
        if self == Self::Big { number.to_be_bytes() } else { number.to_le_bytes() }
    }
}

/// Appends `bytes`, then `fill` up to `width`.
pub fn pad(out: &mut Vec<u8>, bytes: &[u8], width: usize, fill: u8) {
    out.extend_from_slice(bytes);
    out.resize(out.len() + width - bytes.len(), fill);
}
