//! A reader must not crash, must give each column its declared type, and must not read a cut file as other rows.

use std::io::Cursor;

use crate::formats::stat::{Dataset, Input, Kind, Options, buffered};
use crate::host::{Datum, Result};

type Open = fn(Input, Options) -> Result<Dataset>;

/// A few compressed bytes can stand for any number of rows.
const MAX_CELLS: usize = 5_000;

/// The rows of the blocks before the first error, each cell with its text.
fn read(reader: Open, bytes: &[u8]) -> Vec<Vec<(Datum, Option<Vec<u8>>)>> {
    let (open, mut rows) = (|| Ok(Box::new(Cursor::new(bytes.to_vec())) as _), Vec::new());
    let Ok(mut dataset) = buffered(&open).and_then(|input| reader(input, Options { value_labels: true, ..Options::default() })) else { return rows };
    while rows.len() * dataset.variables.len() < MAX_CELLS
        && let Ok(Some(block)) = dataset.next_block()
    {
        assert_eq!(block.cells.len() % dataset.variables.len(), 0);
        for row in block.rows() {
            for (cell, variable) in row.iter().zip(&dataset.variables) {
                match (variable.kind, cell) {
                    (Kind::Text, cell) => assert!(block.bytes(cell).is_some_and(|text| str::from_utf8(text).is_ok())),
                    (Kind::Double, Datum::Double(number)) => assert!(!number.is_nan()),
                    (Kind::Integer | Kind::Temporal(..), Datum::Int(_)) | (_, Datum::Null) => {}
                    (kind, cell) => panic!("{cell:?} in a column of {kind:?}"),
                }
            }
            rows.push(row.iter().map(|cell| (*cell, block.bytes(cell).map(Vec::from))).collect());
        }
    }
    rows
}

pub fn check(reader: Open, bytes: &[u8]) {
    let rows = read(reader, bytes);
    if !rows.is_empty() {
        // One card of a transport file.
        let fewer = read(reader, &bytes[..bytes.len().saturating_sub(80)]);
        assert!(fewer.iter().zip(&rows).all(|(cut, whole)| cut == whole));
    }
}
