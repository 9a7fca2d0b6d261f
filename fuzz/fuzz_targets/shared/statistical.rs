//! A reader must not crash, must give each column its declared type, and must not read a cut file as other rows.

#[path = "../../../src/labels/stat/mod.rs"]
mod stat;

use std::io::Cursor;

pub use stat::Package;
use stat::{Dataset, Kind, Options};

use crate::host::Value;

/// A few compressed bytes can stand for any number of rows.
const MAX_CELLS: usize = 5_000;

/// The rows up to the first error.
fn read(package: Package, bytes: &[u8]) -> Vec<Vec<Value>> {
    let (open, mut rows) = (|| Ok(Box::new(Cursor::new(bytes.to_vec())) as _), Vec::new());
    let Ok(mut dataset) = Dataset::open(package, &open, Options::default()) else { return rows };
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

pub fn check(package: Package, bytes: &[u8]) {
    let rows = read(package, bytes);
    if !rows.is_empty() {
        // One card of a transport file.
        let fewer = read(package, &bytes[..bytes.len().saturating_sub(80)]);
        assert!(fewer.iter().zip(&rows).all(|(cut, whole)| cut == whole));
    }
}
