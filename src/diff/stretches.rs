//! The parts of data files that hold the rows of interest.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Positions in each file, by the file's id.
#[derive(Clone, Default)]
pub struct Stretches(BTreeMap<i64, Vec<RangeInclusive<i64>>>);

impl Stretches {
    /// A file's stretches come in order and do not overlap.
    pub fn add(&mut self, file: i64, positions: RangeInclusive<i64>) {
        self.0.entry(file).or_default().push(positions);
    }

    pub fn rows(&self) -> i64 {
        self.0.keys().map(|&file| self.rows_in(file)).sum()
    }

    pub fn rows_in(&self, file: i64) -> i64 {
        self.of(file).iter().map(|stretch| stretch.end() - stretch.start() + 1).sum()
    }

    /// From the first position to the last in any of these files.
    pub fn bounds(&self, files: impl IntoIterator<Item = i64>) -> Option<RangeInclusive<i64>> {
        let all = files.into_iter().flat_map(|file| self.of(file)).cloned();
        all.reduce(|a, b| *a.start().min(b.start())..=*a.end().max(b.end()))
    }

    pub fn of(&self, file: i64) -> &[RangeInclusive<i64>] {
        self.0.get(&file).map_or(&[], Vec::as_slice)
    }
}
