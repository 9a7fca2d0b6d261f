//! Proves columns unchanged from the bytes in the data files, so that DuckDB need not decode, join and compare them.
//!
//! The proof is that all stored rows with one rowid, on either side, have the same bytes in the column. It asks nothing
//! about which of them are deleted, and gives no values. After a reload, `reload` pairs them by key instead. Whatever it
//! cannot read or afford is None here, which proves nothing: DuckDB then reads that column, and reports any damage.

mod footer;
mod pages;
mod proof;
mod reload;
mod stored;
mod thrift;
mod versions;

use std::collections::HashSet;

use self::proof::Proof;
pub(super) use self::reload::reloaded;
use self::versions::Versions;
use super::direct::Scan;
use crate::host::Result;
use crate::lake::ColumnId;

/// New rows are taken about this many at a time, and no larger row group is read.
const PART_ROWS: u32 = 1 << 19;
const MAX_GROUP_ROWS: u32 = 1 << 20;

/// Those of `columns` that are the same in every old and new row that share a rowid.
pub(super) fn columns(old: &Scan, new: &Scan, columns: &[ColumnId]) -> Result<HashSet<ColumnId>> {
    let proof = if columns.is_empty() { None } else { Proof::open([old, new])? };
    Ok(proof.and_then(|proof| by_rowid(&proof, columns.to_vec())).unwrap_or_default().into_iter().collect())
}

fn by_rowid(proof: &Proof, mut columns: Vec<ColumnId>) -> Option<Vec<ColumnId>> {
    let [old, new] = proof.groups();
    // Rows past the last old rowid are inserts.
    let last = old.iter().map(|group| *group.rowid_range().end()).max();
    let new: Vec<_> = new.into_iter().filter(|group| Some(*group.rowid_range().start()) <= last).collect();
    if old.iter().chain(&new).any(|group| group.group.rows > MAX_GROUP_ROWS) {
        return None;
    }
    // Rows in no order would have each part read all the old groups again.
    let (mut visits, mut rest) = (2 * (old.len() + new.len()), &new[..]);
    while !rest.is_empty() && !columns.is_empty() {
        let totals = rest.iter().scan(0, |rows, group| {
            *rows += group.group.rows;
            Some(*rows)
        });
        let part = rest.split_off(..totals.take_while(|&rows| rows <= PART_ROWS).count().max(1))?;
        let versions = Versions::find(&old, part, &mut proof.loader(), &mut visits)?;
        let agrees = |column: &ColumnId, loader: &mut _, pages: &mut _| {
            versions.agree(column.0, loader, pages).map(|()| *column)
        };
        columns = proof.each(&columns, versions.values(), agrees).into_iter().flatten().collect();
    }
    Some(columns)
}
