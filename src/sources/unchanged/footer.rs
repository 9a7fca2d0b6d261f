//! What a Parquet file's footer says of its top-level columns and its row groups.

use std::collections::HashMap;
use std::io::{Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::thrift::Value;
use crate::host::{Connection, File};

/// Room for 300 columns in 500 row groups.
const MAX_FOOTER_BYTES: u32 = 16 << 20;

pub struct Footer {
    /// By field id. A nested column is None.
    pub columns: HashMap<i64, Option<Leaf>>,
    pub groups: Vec<Group>,
}

pub struct Leaf {
    /// Its place among a group's chunks.
    pub index: usize,
    pub layout: Layout,
    pub nullable: bool,
    /// All that the file says of its type. Where two agree, equal bytes are equal values.
    pub meaning: [Option<Vec<u8>>; 6],
}

/// How a plain value is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Bit,
    Fixed(usize),
    Prefixed,
}

pub struct Group {
    /// The position in the file of its first row.
    pub first: i64,
    pub rows: u32,
    pub chunks: Vec<Chunk>,
}

/// One column of one row group.
pub struct Chunk {
    pub offset: u64,
    pub stored_bytes: usize,
    pub plain_bytes: usize,
    pub codec: i64,
    /// The least and greatest value, if they are 64-bit integers and none is NULL.
    pub range: Option<RangeInclusive<i64>>,
}

impl Footer {
    pub fn read(db: &Arc<Connection>, path: &str) -> Option<Self> {
        let (mut file, mut tail) = (File::open(db, path).ok()?, [0; 8]);
        file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut tail)).ok()?;
        let length = tail.strip_suffix(b"PAR1").and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes);
        let mut bytes = vec![0; length.filter(|&length| length <= MAX_FOOTER_BYTES)? as usize];
        file.seek(SeekFrom::End(-8 - bytes.len() as i64)).and_then(|_| file.read_exact(&mut bytes)).ok()?;

        let footer = Value::take_struct(&mut &bytes[..])?;
        let (mut groups, mut first) = (Vec::new(), 0);
        for group in footer.field(4)?.items()? {
            let (rows, chunks) = (group.number(3)?, group.field(1)?.items()?.map(chunk).collect::<Option<_>>()?);
            groups.push(Group { first, rows, chunks });
            first += i64::from(rows);
        }
        Some(Self { columns: columns(footer.field(2)?.items()?.skip(1))?, groups })
    }
}

/// The schema is its tree in depth-first order, and only leaves have chunks.
fn columns<'a>(schema: impl Iterator<Item = Value<'a>>) -> Option<HashMap<i64, Option<Leaf>>> {
    let (mut columns, mut leaves, mut nested) = (HashMap::new(), 0, 0u64);
    for element in schema {
        let children = element.number::<u32>(5).unwrap_or(0);
        if nested > 0 {
            nested -= 1;
        } else if columns.insert(element.number(9)?, leaf(element, leaves).filter(|_| children == 0)).is_some() {
            return None;
        }
        nested += u64::from(children);
        leaves += usize::from(children == 0);
    }
    Some(columns)
}

fn leaf(element: Value, index: usize) -> Option<Leaf> {
    let layout = match element.number(1)? {
        0 => Layout::Bit,
        1 | 4 => Layout::Fixed(4),
        2 | 5 => Layout::Fixed(8),
        6 => Layout::Prefixed,
        7 => Layout::Fixed(element.number::<u16>(2).filter(|&width| width > 0)?.into()),
        _ => return None,
    };
    let nullable = element.number::<u8>(3).filter(|&repetition| repetition <= 1)? == 1;
    let meaning = [1, 2, 6, 7, 8, 10].map(|id| element.field(id).map(|value| value.bytes.to_vec()));
    Some(Leaf { index, layout, nullable, meaning })
}

fn chunk(column: Value) -> Option<Chunk> {
    let facts = column.field(3)?;
    let range = || {
        let statistics = facts.field(12).filter(|all| facts.number(1) == Some(2) && all.number(3) == Some(0))?;
        let bound = |id| Some(i64::from_le_bytes(statistics.field(id)?.binary()?.try_into().ok()?));
        Some(bound(6)?..=bound(5)?)
    };
    // Some writers give 0 for the place of a dictionary that they lack.
    let offset = facts.number(11).filter(|&dictionary| dictionary >= 4).or_else(|| facts.number(9))?;
    let (stored_bytes, plain_bytes) = (facts.number(7)?, facts.number(6)?);
    Some(Chunk { offset, stored_bytes, plain_bytes, codec: facts.number(4)?, range: range() })
}
