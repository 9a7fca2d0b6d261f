//! A row group of a data file, and how to load its columns.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::footer::{Chunk, Footer, Group, Layout, Leaf};
use super::pages::Pages;
use crate::diff::Stretches;
use crate::host::{Connection, File};
use crate::sources::files::ROWID_FIELD;
use crate::sources::listed::DataFile;

const EVERY_ROW: RangeInclusive<i64> = 0..=i64::MAX - 1;

#[derive(Clone, Copy)]
pub struct RowGroup<'a> {
    pub file: &'a DataFile,
    pub footer: &'a Footer,
    pub group: &'a Group,
    /// The only rows that matter, if that is known.
    pub within: Option<&'a Stretches>,
}

/// One thread's way to the files.
pub struct Loader<'a> {
    db: &'a Arc<Connection>,
    /// No larger chunk is loaded.
    pub max_bytes: usize,
    open: Option<(i64, File)>,
    scratch: Vec<u8>,
}

impl<'a> Loader<'a> {
    pub fn new(db: &'a Arc<Connection>, max_bytes: usize) -> Self {
        Self { db, max_bytes, open: None, scratch: Vec::new() }
    }

    pub fn load(&mut self, group: RowGroup, leaf: &Leaf, rows: &[u32], pages: &mut Pages) -> Option<()> {
        let chunk = group.chunk(leaf).filter(|chunk| chunk.plain_bytes.max(chunk.stored_bytes) <= self.max_bytes)?;
        if self.open.as_ref().is_none_or(|(id, _)| *id != group.file.id) {
            self.open = Some((group.file.id, File::open(self.db, &group.file.path).ok()?));
        }
        pages.load(&mut self.open.as_mut()?.1, chunk, rows, &mut self.scratch)
    }
}

impl<'a> RowGroup<'a> {
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.group, other.group)
    }

    /// The places of its rows that matter, in order.
    pub fn rows(&self) -> Vec<Range<u32>> {
        let (first, rows) = (self.group.first, self.group.rows);
        let place = |position: i64| (position - first).clamp(0, rows.into()) as u32;
        let stretches = self.within.map_or(&[EVERY_ROW][..], |within| within.of(self.file.id));
        stretches.iter().map(|all| place(*all.start())..place(all.end() + 1)).filter(|own| !own.is_empty()).collect()
    }

    pub fn leaf(&self, field: i64) -> Option<&'a Leaf> {
        self.footer.columns.get(&field)?.as_ref()
    }

    pub fn chunk(&self, leaf: &Leaf) -> Option<&'a Chunk> {
        self.group.chunks.get(leaf.index)
    }

    /// The rowid of its first row, if the file holds no rowids and so they run on from that one.
    pub fn numbered_from(&self) -> Option<i64> {
        let first = self.file.row_id_start.filter(|_| !self.footer.columns.contains_key(&ROWID_FIELD))?;
        first.checked_add(self.group.first)
    }

    /// No rowid of it lies outside this.
    pub fn rowid_range(&self) -> RangeInclusive<i64> {
        let numbered = |first: i64| first..=first.saturating_add(i64::from(self.group.rows) - 1);
        let stored = || self.chunk(self.rowid_leaf()?)?.range.clone();
        self.numbered_from().map(numbered).or_else(stored).unwrap_or(i64::MIN..=i64::MAX)
    }

    /// Hands `each` the rowid of every row that matters, and its place in the group.
    pub fn rowids(&self, loader: &mut Loader, mut each: impl FnMut(i64, u32) -> Option<()>) -> Option<()> {
        let by_position = |row: u32| self.file.row_id_start?.checked_add(self.group.first + i64::from(row));
        let rows: Vec<u32> = self.rows().into_iter().flatten().collect();
        let mut places = rows.iter().copied();
        if self.numbered_from().is_some() {
            return places.try_for_each(|row| each(by_position(row)?, row));
        }
        let (leaf, mut pages) = (self.rowid_leaf()?, Pages::default());
        loader.load(*self, leaf, &rows, &mut pages)?;
        pages.pick(leaf, &rows, |cell| {
            let row = places.next()?;
            each(cell.map_or_else(|| by_position(row), |bytes| bytes.try_into().ok().map(i64::from_le_bytes))?, row)
        })
    }

    fn rowid_leaf(&self) -> Option<&'a Leaf> {
        self.leaf(ROWID_FIELD).filter(|leaf| leaf.layout == Layout::Fixed(8))
    }
}
