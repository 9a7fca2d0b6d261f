//! A reader must not crash, must give each column its declared type, and must not read a cut file as other rows.

use std::io::Cursor;

use crate::formats::stat::{Dataset, Input, Kind, Options, buffered};
use crate::host::{Result, Value};

type Open = fn(Input, Options) -> Result<Dataset>;

/// A few compressed bytes can stand for any number of rows.
const MAX_CELLS: usize = 5_000;

/// The rows up to the first error.
fn read(reader: Open, bytes: &[u8]) -> Vec<Vec<Value>> {
    let (open, mut rows) = (|| Ok(Box::new(Cursor::new(bytes.to_vec())) as _), Vec::new());
    let Ok(mut dataset) = buffered(&open).and_then(|input| reader(input, Options::default())) else { return rows };
    while rows.len() * dataset.variables.len() < MAX_CELLS
        && let Ok(Some(row)) = dataset.next_row()
    {
        assert_eq!(row.len(), dataset.variables.len());
        for (cell, variable) in row.iter().zip(&dataset.variables) {
            match (variable.kind, cell) {
                (Kind::Text, cell) => assert!(matches!(cell, Value::Text(_))),
                (Kind::Double, Value::Double(number)) => assert!(!number.is_nan()),
                (Kind::Integer | Kind::Temporal(..), Value::Int(_)) | (_, Value::Null) => {}
                (kind, cell) => panic!("{cell:?} in a column of {kind:?}"),
            }
        }
        rows.push(row);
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
