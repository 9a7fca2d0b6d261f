//! The bytes that stand for a value: a letter for its kind, the length of its content, and that content.

use sha2::{Digest, Sha256};

use crate::host::{Result, Value};

pub type Hash = [u8; 32];

#[inline(always)]
pub fn number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline(always)]
pub fn bytes(out: &mut Vec<u8>, kind: u8, content: &[u8]) {
    out.push(kind);
    number(out, content.len() as u64);
    out.extend_from_slice(content);
}

/// In the fewest bytes of two's complement, the most significant first.
#[inline(always)]
pub fn integer(out: &mut Vec<u8>, kind: u8, value: i128) {
    let length = (128 - (value ^ value >> 127).leading_zeros() as usize) / 8 + 1;
    // A copy of fixed size is faster than one of the right size.
    let mut all = [kind; 18];
    all[1] = length as u8;
    all[2..].copy_from_slice(&(value << (128 - 8 * length)).to_be_bytes());
    out.extend_from_slice(&all);
    out.truncate(out.len() - (16 - length));
}

pub fn unsigned(out: &mut Vec<u8>, value: u128) {
    match i128::try_from(value) {
        Ok(value) => integer(out, b'i', value),
        Err(_) => bytes(out, b'i', &[&[0], &value.to_be_bytes()[..]].concat()),
    }
}

/// A value whose content `write` appends.
pub fn nested(out: &mut Vec<u8>, kind: u8, write: impl FnOnce(&mut Vec<u8>)) {
    let (start, mut head) = (out.len(), vec![kind]);
    write(out);
    number(&mut head, (out.len() - start) as u64);
    out.splice(start..start, head);
}

fn value(out: &mut Vec<u8>, of: &Value) {
    match of {
        Value::Null => bytes(out, b'0', &[]),
        Value::Bool(flag) => integer(out, b'i', (*flag).into()),
        Value::Int(whole) => integer(out, b'i', (*whole).into()),
        Value::Text(text) => bytes(out, b's', text.as_bytes()),
        Value::Blob(blob) => bytes(out, b'x', blob),
        Value::List(items) => nested(out, b'l', |out| items.iter().for_each(|item| value(out, item))),
        other => unreachable!("no leaf holds {}", other.kind()),
    }
}

pub fn hash(of: &Value) -> Hash {
    let mut out = Vec::new();
    value(&mut out, of);
    Sha256::digest(out).into()
}

pub fn hex(hash: &Hash) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn parse_digest(text: &str) -> Result<Hash> {
    let digits: Option<Vec<u8>> =
        text.trim().chars().map(|digit| digit.to_digit(16).map(|digit| digit as u8)).collect();
    let Some(digits) = digits.filter(|digits| digits.len() == 64) else { bail!("a digest is 64 hex digits") };
    Ok(std::array::from_fn(|at| digits[2 * at] << 4 | digits[2 * at + 1]))
}
