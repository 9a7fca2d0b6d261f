//! Sets each new row beside every old row that has its rowid, and compares a column across them.

use super::pages::{Cell, Pages, same};
use super::stored::{Loader, RowGroup};

/// Past this many old versions for each new row, the comparing would cost more than it saves.
const MAX_VERSIONS: usize = 4;

/// Some rows of a group, in order.
struct Picked<'a> {
    group: RowGroup<'a>,
    rows: Vec<u32>,
}

pub struct Versions<'a> {
    new: Vec<Picked<'a>>,
    /// With the place of each row's partner among all of `new`'s rows.
    old: Vec<(Picked<'a>, Vec<u32>)>,
}

impl<'a> Versions<'a> {
    /// `visits` is how many old groups may yet be looked into.
    pub fn find(old: &[RowGroup<'a>], new: &[RowGroup<'a>], loader: &mut Loader, visits: &mut usize) -> Option<Self> {
        let mut found = Self { new: Vec::new(), old: Vec::new() };
        let (mut rowids, mut places) = (Vec::<(i64, u32)>::new(), Vec::new());
        for &group in new {
            let (mut rows, first) = (Vec::new(), rowids.len() as u32);
            group.rowids(loader, |rowid, row| {
                rowids.push((rowid, first + rows.len() as u32));
                rows.push(row);
                Some(())
            })?;
            places.push((group, first..rowids.len() as u32));
            found.new.extend((!rows.is_empty()).then_some(Picked { group, rows }));
        }
        let new_rows: Vec<u32> = found.new.iter().flat_map(|picked| picked.rows.iter().copied()).collect();
        rowids.sort_unstable();

        let mut allowed = MAX_VERSIONS * rowids.len();
        for &group in old {
            let range = group.rowid_range();
            let near = &rowids[rowids.partition_point(|(rowid, _)| rowid < range.start())..];
            let near = &near[..near.partition_point(|(rowid, _)| rowid <= range.end())];
            if near.is_empty() {
                continue;
            }
            *visits = visits.checked_sub(1)?;
            // A flushed or merged file is on both sides, and a row needs no comparing with itself.
            let own = places.iter().find(|(new, _)| new.is(&group)).map_or(0..0, |(_, own)| own.clone());
            let (mut rows, mut partners) = (Vec::new(), Vec::new());
            let mut pair = |row: u32, partner: u32| {
                if !(own.contains(&partner) && new_rows[partner as usize] == row) {
                    allowed = allowed.checked_sub(1)?;
                    rows.push(row);
                    partners.push(partner);
                }
                Some(())
            };
            match group.numbered_from() {
                Some(first) => near.iter().try_for_each(|&(rowid, partner)| pair((rowid - first) as u32, partner))?,
                None => group.rowids(loader, |rowid, row| {
                    let from = &near[near.partition_point(|(other, _)| *other < rowid)..];
                    from.iter()
                        .take_while(|(other, _)| *other == rowid)
                        .try_for_each(|&(_, partner)| pair(row, partner))
                })?,
            }
            found.old.extend((!rows.is_empty()).then_some((Picked { group, rows }, partners)));
        }
        Some(found)
    }

    /// About how many values one column has in the groups to be read.
    pub fn values(&self) -> usize {
        self.groups().map(|group| group.group.rows as usize).sum()
    }

    fn groups(&self) -> impl Iterator<Item = RowGroup<'a>> {
        self.old.iter().map(|(picked, _)| picked).chain(&self.new).map(|picked| picked.group)
    }

    /// Some if every version has the same bytes in the column with this field id. `pages` are buffers to reuse.
    pub fn agree(&self, field: i64, loader: &mut Loader, pages: &mut Vec<Pages>) -> Option<()> {
        // Files from before a column was added all give its default.
        if self.old.is_empty() || self.groups().all(|group| !group.footer.columns.contains_key(&field)) {
            return Some(());
        }
        let leaf = |group: RowGroup<'a>| group.leaf(field);
        let meaning = &leaf(self.old[0].0.group)?.meaning;
        self.groups().try_for_each(|group| (leaf(group)?.meaning == *meaning).then_some(()))?;
        let mut held = self.new.iter().map(|new| Some(new.group.chunk(leaf(new.group)?)?.plain_bytes));
        held.try_fold(loader.max_bytes, |left, bytes| left.checked_sub(bytes?))?;

        pages.resize_with(self.new.len() + 1, Pages::default);
        let (old_pages, new_pages) = pages.split_first_mut()?;
        let mut cells = Vec::<Cell>::with_capacity(self.new.iter().map(|new| new.rows.len()).sum());
        for (new, pages) in self.new.iter().zip(new_pages) {
            loader.load(new.group, leaf(new.group)?, &new.rows, pages)?;
            pages.pick(leaf(new.group)?, &new.rows, |cell| {
                cells.push(cell);
                Some(())
            })?;
        }
        for (old, partners) in &self.old {
            let mut partners = partners.iter();
            loader.load(old.group, leaf(old.group)?, &old.rows, old_pages)?;
            old_pages.pick(leaf(old.group)?, &old.rows, |cell| {
                same(cell, cells[*partners.next()? as usize]).then_some(())
            })?;
        }
        Some(())
    }
}
