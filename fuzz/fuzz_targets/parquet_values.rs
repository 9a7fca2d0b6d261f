//! The input chooses a column's values and how they are encoded. The readers must give back exactly those values,
//! since a wrong one could make an edited cell look unchanged.
#![no_main]
#![allow(dead_code, unused_imports, unused_macros)]

#[macro_use]
#[path = "shared/host.rs"]
mod host;
#[path = "shared/parquet.rs"]
mod parquet;

use parquet::pages::Pages;
use parquet::{Cells, Parquet};

const FIELD_ID: i64 = 7;
const BOOLEAN: i64 = 0;
const BYTE_ARRAY: i64 = 6;
/// Physical types, and the bytes of a value.
const TYPES: [(i64, usize); 7] = [(BOOLEAN, 1), (1, 4), (2, 8), (4, 4), (5, 8), (BYTE_ARRAY, 0), (7, 3)];

/// The input, over and over.
struct Choices<'a>(std::iter::Cycle<std::slice::Iter<'a, u8>>);

impl Choices<'_> {
    fn below(&mut self, limit: usize) -> usize {
        usize::from(self.0.next().copied().unwrap_or(0)) % limit
    }

    fn flag(&mut self) -> bool {
        self.below(2) == 1
    }
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut out = Vec::new();
    while number > 127 {
        out.push(number as u8 | 128);
        number >>= 7;
    }
    out.push(number as u8);
    out
}

/// A Thrift value's kind and bytes.
type Thrift = (u8, Vec<u8>);

fn int(number: i64) -> Thrift {
    (6, varint((number << 1 ^ number >> 63) as u64))
}

fn binary(bytes: &[u8]) -> Thrift {
    (8, [&varint(bytes.len() as u64), bytes].concat())
}

fn list(items: Vec<Thrift>) -> Thrift {
    let kind = items[0].0;
    let head = match items.len() {
        count @ ..15 => vec![(count as u8) << 4 | kind],
        count => [vec![0xf0 | kind], varint(count as u64)].concat(),
    };
    (9, head.into_iter().chain(items.into_iter().flat_map(|item| item.1)).collect())
}

/// With ids in either form, and perhaps a field that a later Parquet might add.
fn record(choose: &mut Choices, mut fields: Vec<(i64, Thrift)>) -> Thrift {
    let unknown = match choose.below(8) {
        1 => Some((1, Vec::new())),
        2 => Some((7, vec![0; 8])),
        3 => Some(list(vec![(1, vec![2]); choose.below(20) + 1])),
        4 => Some(list(vec![(12, vec![0x15, 0, 0])])),
        _ => None,
    };
    if let Some(value) = unknown {
        fields.insert(choose.below(fields.len() + 1), (40, value));
    }
    let (mut out, mut last, short) = (Vec::new(), 0, choose.flag());
    for (id, (kind, bytes)) in fields {
        match id - last {
            step @ 1..=15 if short => out.push((step as u8) << 4 | kind),
            _ => out.extend([vec![kind], int(id).1].concat()),
        }
        out.extend(bytes);
        last = id;
    }
    out.push(0);
    (12, out)
}

fn packed(numbers: &[usize], bits: usize) -> Vec<u8> {
    let mut out = vec![0; numbers.len().div_ceil(8) * bits];
    for bit in 0..numbers.len() * bits {
        out[bit / 8] |= (numbers[bit / bits] >> (bit % bits) & 1) as u8 * (1 << (bit % 8));
    }
    out
}

/// A mix of repeated and bit-packed runs.
fn runs(choose: &mut Choices, mut numbers: &[usize], bits: usize) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(&first) = numbers.first() {
        let count = if choose.flag() {
            let count = numbers.len().min(8 * (choose.below(4) + 1));
            out.extend([varint((count.div_ceil(8) << 1 | 1) as u64), packed(&numbers[..count], bits)].concat());
            count
        } else {
            let count = numbers.iter().take_while(|&&number| number == first).count();
            out.extend([&varint((count << 1) as u64), &first.to_le_bytes()[..bits.div_ceil(8)]].concat());
            count
        };
        numbers = &numbers[count..];
    }
    out
}

fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

/// How the column is stored, and the values that it draws from.
struct Column {
    physical: i64,
    nullable: bool,
    snappy: bool,
    pool: Vec<Vec<u8>>,
}

impl Column {
    fn plain(&self, codes: &[usize]) -> Vec<u8> {
        let values = codes.iter().map(|&code| &self.pool[code]);
        match self.physical {
            BOOLEAN => packed(&values.map(|value| value[0].into()).collect::<Vec<_>>(), 1),
            BYTE_ARRAY => values.flat_map(|value| prefixed(value)).collect(),
            _ => values.flatten().copied().collect(),
        }
    }

    /// Appends a row group's pages to `file`. Returns its entry in the footer, and its cells.
    fn group(&self, choose: &mut Choices, file: &mut Vec<u8>, leaves_before: usize) -> (Thrift, Cells) {
        let (start, mut plain_bytes, mut cells) = (file.len() as i64, 0, Vec::new());
        let mut page = |choose: &mut Choices, kind: i64, facts: Vec<(i64, Thrift)>, body: Vec<u8>| {
            let stored =
                if self.snappy { snap::raw::Encoder::new().compress_vec(&body).unwrap() } else { body.clone() };
            let (sizes, facts) = ([body.len(), stored.len()].map(|size| int(size as i64)), record(choose, facts));
            let [size, stored_size] = sizes;
            let header = record(choose, vec![(1, int(kind)), (2, size), (3, stored_size), (5 + kind, facts)]).1;
            plain_bytes += (header.len() + body.len()) as i64;
            file.extend([header, stored].concat());
            file.len() as i64
        };
        let has_dictionary = choose.flag() && self.physical != BOOLEAN && self.pool[0].len() != 3;
        let mut data_start = start;
        if has_dictionary {
            let body = self.plain(&(0..self.pool.len()).collect::<Vec<_>>());
            data_start = page(choose, 2, vec![(1, int(self.pool.len() as i64)), (2, int(0))], body);
        }
        for _ in 0..=choose.below(3) {
            let (count, has_nulls) = (choose.below(200) + 1, self.nullable && choose.flag());
            let mut draw = |_| (!has_nulls || choose.flag()).then(|| choose.below(self.pool.len()));
            let drawn: Vec<Option<usize>> = (0..count).map(&mut draw).collect();
            let levels: Vec<usize> = drawn.iter().map(|code| code.is_some().into()).collect();
            let codes: Vec<usize> = drawn.iter().flatten().copied().collect();
            let mut body = if self.nullable { prefixed(&runs(choose, &levels, 1)) } else { Vec::new() };
            let encoding = if has_dictionary { [0, 2, 8][choose.below(3)] } else { 0 };
            if encoding == 0 {
                body.extend(self.plain(&codes));
            } else {
                let bits = choose.below(33).max((usize::BITS - (self.pool.len() - 1).leading_zeros()) as usize);
                body.extend([vec![bits as u8], runs(choose, &codes, bits)].concat());
            }
            page(choose, 0, vec![(1, int(count as i64)), (2, int(encoding)), (3, int(3))], body);
            cells.extend(drawn.iter().map(|code| code.map(|code| self.pool[code].clone())));
        }
        let mut chunk = |stored: i64| {
            let sizes = [(1, self.physical), (4, self.snappy.into()), (6, plain_bytes), (7, stored), (9, data_start)];
            let facts = sizes.into_iter().chain([(11, if has_dictionary { start } else { 0 })]);
            let facts = record(choose, facts.map(|(id, number)| (id, int(number))).collect());
            record(choose, vec![(3, facts)])
        };
        // The other columns are empty, so reading one in its place fails.
        let chunks =
            (0..=leaves_before).map(|at| chunk(if at == leaves_before { file.len() as i64 - start } else { 0 }));
        let chunks = list(chunks.collect());
        (record(choose, vec![(1, chunks), (3, int(cells.len() as i64))]), cells)
    }
}

/// Appends a column, perhaps a nested one, and returns the number of its leaves.
fn other_column(choose: &mut Choices, schema: &mut Vec<Thrift>, depth: usize) -> usize {
    let (children, id) = (if depth < 2 { choose.below(3) } else { 0 }, 100 + schema.len() as i64);
    let shape = if children == 0 { (1, int(1)) } else { (5, int(children as i64)) };
    schema.push(record(choose, vec![shape, (3, int(1)), (4, binary(b"other")), (9, int(id))]));
    (0..children).map(|_| other_column(choose, schema, depth + 1)).sum::<usize>().max(1)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let choose = &mut Choices(bytes.iter().cycle());
    let ((physical, width), nullable, snappy) = (TYPES[choose.below(TYPES.len())], choose.flag(), choose.flag());
    let value = |choose: &mut Choices| {
        let length = if physical == BYTE_ARRAY { choose.below(70) } else { width };
        (0..length).map(|_| choose.below(if physical == BOOLEAN { 2 } else { 256 }) as u8).collect()
    };
    let column = Column { physical, nullable, snappy, pool: (0..=choose.below(40)).map(|_| value(choose)).collect() };

    let others = choose.below(4);
    let mut schema = vec![record(choose, vec![(4, binary(b"root")), (5, int(others as i64 + 1))])];
    let leaves_before = (0..others).map(|_| other_column(choose, &mut schema, 0)).sum();
    let own = [(1, physical), (2, width as i64), (3, nullable.into()), (9, FIELD_ID)];
    schema.push(record(choose, own.map(|(id, number)| (id, int(number))).into()));
    let mut written = b"PAR1".to_vec();
    let (groups, cells): (Vec<_>, Vec<_>) =
        (0..=choose.below(2)).map(|_| column.group(choose, &mut written, leaves_before)).unzip();
    let footer = record(choose, vec![(2, list(schema)), (4, list(groups))]).1;
    written.extend([&footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat());

    let file = Parquet::open(&written).expect("the footer is valid");
    let leaf = file.footer.columns[&FIELD_ID].as_ref().expect("the column is not nested");
    assert_eq!((file.footer.groups.len(), leaf.index), (cells.len(), leaves_before));
    let (mut pages, mut first) = (Pages::default(), 0);
    for (group, cells) in file.footer.groups.iter().zip(&cells) {
        assert_eq!((group.first, group.rows as usize), (first, cells.len()));
        first += cells.len() as i64;
        let mut few: Vec<u32> = (0..=choose.below(4)).map(|_| choose.below(cells.len()) as u32).collect();
        few.sort_unstable();
        // For a few rows the reader may decompress too little, and then declines.
        if let Some(picked) = file.pick(&group.chunks[leaf.index], leaf, &few, &mut pages) {
            assert!(picked.iter().eq(few.iter().map(|&row| &cells[row as usize])));
        }
        let all: Vec<u32> = (0..group.rows).collect();
        assert_eq!(file.pick(&group.chunks[leaf.index], leaf, &all, &mut pages).as_ref(), Some(cells));
    }
});
