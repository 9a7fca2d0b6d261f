//! Where one side's rows come from.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use super::stretches::Stretches;
use crate::host::Result;
use crate::sql::{Column, ColumnId, Rel, join};

/// Rowids from here up are not unique. DuckLake meant them to last for one transaction, but commits them when it
/// updates a row that the same transaction inserted, and gives the same ones out again in the next.
pub const TEMPORARY_ROWIDS: i64 = 1_000_000_000_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Old,
    New,
}

impl Side {
    pub fn word(self) -> &'static str {
        if self == Self::Old { "old" } else { "new" }
    }
}

/// Whether a merge may have given a row another rowid, as the `merged` column of [`Source::images`] has it.
pub mod merged {
    pub const NO: i64 = 0;
    /// The merge kept rowids, but an earlier merge of its sources may not have.
    pub const KEPT_ROWIDS: i64 = 1;
    /// The merge numbered the rows by their position in the file.
    pub const BY_POSITION: i64 = 2;
}

/// What the stored bytes show of two sides, each of whose keys is unique.
pub struct Reload {
    /// The new side's columns that are the same in all rows that share a key.
    pub unchanged: HashSet<ColumnId>,
    /// Whether the new side is all of the table.
    pub is_whole_table: bool,
    /// If they are few: both sides without the rows that are the same on the other, and the most rows that one has.
    pub rest: Option<([Arc<dyn Source>; 2], i64)>,
}

/// The rows that some steps removed, or those that they added. All but [`Self::images`] only makes a diff faster.
pub trait Source: Any + Send + Sync {
    /// A relation called `name` with the columns `step`, `rid`, `merged`, and `c<id>` for each column. The names of its
    /// other parts start with `name`. Filters, joins and sorts around it are safe.
    fn images(&self, name: &str, columns: &[&Column]) -> Result<Rel>;

    /// A bound on its rows, if it knows one without reading them.
    fn most_rows(&self) -> Option<i64> {
        None
    }

    /// Whether it would mix the open transaction's writes into the past.
    fn sees_uncommitted(&self) -> bool {
        false
    }

    /// Whether it is known, without reading the rows, that no rowid here is temporary or was made by a merge.
    fn has_sound_rowids(&self, _side: Side) -> Result<bool> {
        Ok(false)
    }

    /// Those of `columns` that are proven equal in each of these rows and any of `new`'s that has its rowid.
    fn unchanged_in(&self, _new: &dyn Source, _columns: &[ColumnId]) -> Result<HashSet<ColumnId>> {
        Ok(HashSet::new())
    }

    /// Pairs these rows with `new`'s by the bytes of the `key` among `columns`, each of which is its id here and there.
    /// None if that cannot be done, or if a rowid might pair rows too.
    fn reloaded_in(
        &self,
        _new: &dyn Source,
        _columns: &[[ColumnId; 2]],
        _key: &[usize],
        _shares_rowids: bool,
    ) -> Result<Option<Reload>> {
        Ok(None)
    }

    /// These rows beside those of `new` that have their rowid, if they are stored so: `step`, `rowid_old`, `rowid_new`,
    /// and `o<id>` and `n<id>` for each side's columns. A side that a row lacks is all NULL.
    fn pairs_with(&self, _new: &dyn Source, _columns: [&[&Column]; 2]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Every row of its files, of any step, as `file, pos, rid` and `c<id>`. None if it reads no file itself.
    fn file_rows(&self, _columns: &[&Column]) -> Option<String> {
        None
    }

    /// The same source, free to leave out any row of [`Self::file_rows`] that lies outside these. None if it cannot.
    fn within(&self, _stretches: Stretches) -> Option<Arc<dyn Source>> {
        None
    }
}

/// The images of no rows.
pub fn no_images(name: &str, columns: &[&Column]) -> Rel {
    let values = columns.iter().map(|column| format!(", NULL::{} AS c{}", column.sql_type(), column.id));
    Rel::new(
        name,
        format!("SELECT NULL::BIGINT AS step, NULL::BIGINT AS rid, 0 AS merged{} WHERE false", join(values, "")),
    )
}
