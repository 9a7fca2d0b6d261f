//! Finds the rows that a reload brought again with the same bytes, whatever their order.
//!
//! A hash of the key only proposes each pair. The key's bytes are then compared as any column's are.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use super::pages::{Cell, Pages, little_endian};
use super::proof::Proof;
use super::stored::{Loader, RowGroup};
use crate::host::Result;
use crate::lake::ColumnId;
use crate::sources::direct::Scan;

/// The rows that are left are listed in the SQL, so they must be few.
const MAX_REST_ROWS: usize = 100_000;
const NO_PARTNER: u32 = u32::MAX;
/// Keys are paired in this many shares, whose tables fit a core's cache.
const SHARES: u64 = 16;

pub struct Reloaded {
    pub unchanged: HashSet<ColumnId>,
    /// Each side's rows that the other lacks, as a file's id and a position, in order.
    pub rest: Option<[Vec<(i64, i64)>; 2]>,
}

/// As [`crate::diff::Source::reloaded_in`].
pub fn reloaded(
    sides: [&Scan; 2],
    columns: &[[ColumnId; 2]],
    key: &[usize],
    shares_rowids: bool,
) -> Result<Option<Reloaded>> {
    let is_whole = |scan: &&Scan| scan.whole_files().is_some_and(|files| files.iter().all(|file| file.id >> 31 == 0));
    let proof = if sides.iter().all(is_whole) { Proof::open(sides)? } else { None };
    Ok(proof.and_then(|proof| compare(&proof, columns, key, shares_rowids)))
}

fn compare(proof: &Proof, columns: &[[ColumnId; 2]], key: &[usize], shares_rowids: bool) -> Option<Reloaded> {
    let sides = proof.groups();
    let [old, new] = &sides;
    let rows = sides.each_ref().map(|groups| groups.iter().map(|group| group.group.rows as usize).sum::<usize>());
    let last_old = old.iter().map(|group| *group.rowid_range().end()).max()?;
    let is_linked = shares_rowids && new.iter().any(|group| *group.rowid_range().start() <= last_old);
    if is_linked || rows[0].max(rows[1]) > proof.max_bytes / size_of::<Word>() {
        return None;
    }
    for ids in columns {
        let leaves = sides.iter().zip(ids).flat_map(|(groups, id)| groups.iter().map(|group| group.leaf(id.0)));
        let meanings: Vec<_> = leaves.map(|leaf| Some(&leaf?.meaning)).collect::<Option<_>>()?;
        meanings.windows(2).all(|pair| pair[0] == pair[1]).then_some(())?;
    }

    let state = RandomState::default();
    let hashes = proof.each(&[0, 1], rows[0], |&side: &usize, loader, pages| {
        let mut hashes = vec![0; rows[side]];
        for &at in key {
            let mut hashes = hashes.iter_mut();
            each_cell(&sides[side], columns[at][side], loader, pages, |cell| {
                hashes.next().map(|hash| *hash = state.hash_one((*hash, cell)))
            })?;
        }
        Some(hashes)
    });
    let partners = partners(proof, hashes[0].as_ref()?, hashes[1].as_ref()?)?;
    drop(hashes);

    // For each column, a bit for each old row that differs from its partner.
    let differing = proof.each(columns, rows[0], |[was, is], loader, (pages, words): &mut (Pages, Words)| {
        words.clear();
        each_cell(new, *is, loader, pages, |cell| words.push(cell, proof.max_bytes))?;
        let (mut marks, mut partners) = (Vec::new(), words.of(&partners).enumerate());
        each_cell(old, *was, loader, pages, |cell| {
            let (row, partner) = partners.next()?;
            if partner.is_some_and(|word| !words.is(word, cell)) {
                marks.resize(row / 64 + 1, 0u64);
                marks[row / 64] |= 1 << (row % 64);
            }
            Some(())
        })?;
        Some(marks)
    });
    let differing: Vec<Vec<u64>> = differing.into_iter().collect::<Option<_>>()?;
    key.iter().all(|&at| differing[at].is_empty()).then_some(())?;

    let mut any = vec![0; rows[0].div_ceil(64)];
    differing.iter().for_each(|marks| any.iter_mut().zip(marks).for_each(|(all, own)| *all |= own));
    let mut stays = rows.map(|rows| vec![true; rows]);
    for (row, &partner) in partners.iter().enumerate() {
        if partner != NO_PARTNER && any[row / 64] >> (row % 64) & 1 == 0 {
            (stays[0][row], stays[1][partner as usize]) = (false, false);
        }
    }
    let rest = [0, 1].map(|side| {
        let places = sides[side]
            .iter()
            .flat_map(|own| (0..own.group.rows).map(|row| (own.file.id, own.group.first + i64::from(row))));
        Vec::from_iter(
            places.zip(&stays[side]).filter(|(_, stays)| **stays).map(|(place, _)| place).take(MAX_REST_ROWS + 1),
        )
    });
    Some(Reloaded {
        unchanged: columns
            .iter()
            .zip(&differing)
            .filter(|(_, marks)| marks.is_empty())
            .map(|([_, is], _)| *is)
            .collect(),
        rest: Some(rest).filter(|rest| rest.iter().all(|rows| rows.len() <= MAX_REST_ROWS)),
    })
}

fn each_cell(
    groups: &[RowGroup],
    column: ColumnId,
    loader: &mut Loader,
    pages: &mut Pages,
    mut each: impl FnMut(Cell) -> Option<()>,
) -> Option<()> {
    let rows: Vec<u32> = (0..groups.iter().map(|group| group.group.rows).max()?).collect();
    groups.iter().try_for_each(|&group| {
        let (leaf, rows) = (group.leaf(column.0)?, &rows[..group.group.rows as usize]);
        loader.load(group, leaf, rows, pages)?;
        pages.pick(leaf, rows, &mut each)
    })
}

/// For each old hash, its place among the new. None if one stands twice on a side.
fn partners(proof: &Proof, old: &[u64], new: &[u64]) -> Option<Vec<u32>> {
    let shares =
        proof.each(&Vec::from_iter(0..SHARES), old.len(), |&share, _, unclaimed: &mut HashMap<_, _, RandomState>| {
            let own = |hashes| (0u32..).zip::<&[u64]>(hashes).filter(move |(_, hash)| *hash % SHARES == share);
            unclaimed.clear();
            own(new).try_for_each(|(place, hash)| unclaimed.insert(*hash, place).is_none().then_some(()))?;
            let claim = |(row, hash): (u32, &u64)| match unclaimed.insert(*hash, NO_PARTNER) {
                Some(NO_PARTNER) => None,
                found => Some((row, found.unwrap_or(NO_PARTNER))),
            };
            own(old).map(claim).collect::<Option<Vec<_>>>()
        });
    let mut partners = vec![NO_PARTNER; old.len()];
    for share in shares {
        share?.into_iter().for_each(|(row, partner)| partners[row as usize] = partner);
    }
    Some(partners)
}

/// A value of up to 15 bytes, with its length in the last. A longer one has its place and length in [`Words::long`].
type Word = u128;
const ABSENT: Word = 0xfd << 120;
const NULL: Word = 0xfe << 120;
const LONG: Word = 0xff << 120;

/// A column's cells, laid out so that looking one up at random touches memory once.
#[derive(Default)]
struct Words {
    all: Vec<Word>,
    long: Vec<u8>,
}

impl Words {
    fn clear(&mut self) {
        self.all.clear();
        self.long.clear();
    }

    #[inline]
    fn short(cell: Cell) -> Option<Word> {
        let Some(bytes) = cell else { return Some(NULL) };
        let value = match bytes.split_first_chunk() {
            _ if bytes.len() > 15 => return None,
            Some((low, high)) => Word::from(u64::from_le_bytes(*low)) | Word::from(little_endian(high)) << 64,
            None => little_endian(bytes).into(),
        };
        Some(value | (bytes.len() as Word) << 120)
    }

    #[inline]
    fn push(&mut self, cell: Cell, max_bytes: usize) -> Option<()> {
        let word = Self::short(cell).or_else(|| {
            let bytes = cell.filter(|bytes| self.long.len() + bytes.len() <= max_bytes)?;
            self.long.extend_from_slice(bytes);
            Some(LONG | (bytes.len() as Word) << 32 | (self.long.len() - bytes.len()) as Word)
        })?;
        self.all.push(word);
        Some(())
    }

    /// The words at these places. A loop that does nothing else waits for many parts of memory at once.
    fn of(&self, places: &[u32]) -> impl Iterator<Item = Option<Word>> {
        let fetch = |places: &[u32]| {
            Vec::from_iter(places.iter().map(|&place| self.all.get(place as usize).copied().unwrap_or(ABSENT)))
        };
        places.chunks(1024).flat_map(fetch).map(|word| Some(word).filter(|&word| word != ABSENT))
    }

    #[inline]
    fn is(&self, word: Word, cell: Cell) -> bool {
        let long = || &self.long[word as u32 as usize..][..(word >> 32) as u32 as usize];
        Self::short(cell).map_or_else(|| word & LONG == LONG && cell == Some(long()), |short| short == word)
    }
}
