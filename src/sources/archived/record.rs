//! One row of the archive's list of commits.

use crate::diff::Side;
use crate::host::{Result, Row, Value};
use crate::lake::{ColumnId, ObjectId, SnapshotId};
use crate::sources::deeds::Deeds;
use crate::sources::events::Rowids;
use crate::sources::losses::{Loss, LossKind};
use crate::sql::join;

/// What put an old and a new image in one stored row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PairedBy {
    #[default]
    Nothing,
    Rowid,
    Key,
}

#[derive(Debug, Clone)]
pub struct Record {
    pub table: ObjectId,
    pub snapshot: SnapshotId,
    /// Whether its rows are the whole table as of the snapshot, and not what a commit changed.
    pub is_base: bool,
    /// A snapshot at which the table had the removed rows, and so their columns.
    pub previous: SnapshotId,
    /// The table that this one replaced, if only what differs from that one's rows is stored.
    pub replaced: Option<ObjectId>,
    pub rows_in: Option<String>,
    /// Rows of that table, each with one image or two.
    pub stored: i64,
    pub removed: i64,
    pub added: i64,
    /// Rows that were written again unchanged under another rowid, and are not stored.
    pub reloaded: i64,
    pub paired_by: PairedBy,
    /// The columns that differ in some pair.
    pub changed: Vec<ColumnId>,
    pub has_negative_zeros: bool,
    pub deeds: Deeds,
    /// Whether it holds the changes of expired snapshots too.
    pub follows_gap: bool,
    pub loss: Option<Loss>,
    /// Why its rowids cannot be trusted to pair its rows.
    pub rowid_doubt: Option<String>,
}

const PAIRINGS: [(PairedBy, &str); 3] =
    [(PairedBy::Nothing, "nothing"), (PairedBy::Rowid, "rowid"), (PairedBy::Key, "key")];
const FATES: [(Rowids, &str); 4] = [
    (Rowids::Kept, "kept"),
    (Rowids::Carried, "carried"),
    (Rowids::Replaced, "replaced"),
    (Rowids::Renumbered, "renumbered"),
];

fn word<T: PartialEq>(words: &[(T, &'static str)], of: T) -> Value {
    words.iter().find(|(own, _)| *own == of).map(|(_, word)| *word).into()
}

fn meaning<T: Copy>(words: &[(T, &str)], word: &str) -> Result<T> {
    let Some((found, _)) = words.iter().find(|(_, own)| *own == word) else { bail!("'{word}' has no meaning there") };
    Ok(*found)
}

impl Record {
    pub const COLUMNS: [&str; 21] = [
        "table_id BIGINT",
        "snapshot_id BIGINT",
        "is_base BOOLEAN",
        "previous_snapshot BIGINT",
        "replaced_table_id BIGINT",
        "rows_in VARCHAR",
        "rows_stored BIGINT",
        "rows_removed BIGINT",
        "rows_added BIGINT",
        "rows_reloaded BIGINT",
        "paired_by VARCHAR",
        "changed_columns VARCHAR",
        "has_negative_zeros BOOLEAN",
        "may_remove BOOLEAN",
        "may_add BOOLEAN",
        "rowids VARCHAR",
        "rowid_doubt VARCHAR",
        "follows_gap BOOLEAN",
        "loss VARCHAR",
        "loss_first BIGINT",
        "loss_last BIGINT",
    ];

    /// With no rows.
    pub fn new(table: ObjectId, snapshot: SnapshotId, previous: SnapshotId, deeds: Deeds) -> Self {
        let (is_base, replaced, rows_in, stored, removed, added, reloaded, paired_by, changed) = Default::default();
        let (has_negative_zeros, follows_gap, loss, rowid_doubt) = Default::default();
        Self {
            table,
            snapshot,
            is_base,
            previous,
            replaced,
            rows_in,
            stored,
            removed,
            added,
            reloaded,
            paired_by,
            changed,
            has_negative_zeros,
            deeds,
            follows_gap,
            loss,
            rowid_doubt,
        }
    }

    pub fn rows(&self, side: Side) -> i64 {
        if side == Side::Old { self.removed } else { self.added }
    }

    /// The table, and the snapshot, whose columns one side's rows have.
    pub fn shape(&self, side: Side) -> (ObjectId, SnapshotId) {
        match side {
            Side::Old => (self.replaced.unwrap_or(self.table), self.previous),
            Side::New => (self.table, self.snapshot),
        }
    }

    /// Whether later rowids may differ from those that are stored for the same rows.
    pub fn is_thinned(&self) -> bool {
        self.reloaded > 0
    }

    /// For [`Self::COLUMNS`].
    pub fn values(&self) -> Vec<Value> {
        vec![
            self.table.into(),
            self.snapshot.into(),
            self.is_base.into(),
            self.previous.into(),
            self.replaced.into(),
            self.rows_in.clone().into(),
            self.stored.into(),
            self.removed.into(),
            self.added.into(),
            self.reloaded.into(),
            word(&PAIRINGS, self.paired_by),
            (!self.changed.is_empty()).then(|| join(&self.changed, ",")).into(),
            self.has_negative_zeros.into(),
            self.deeds.deleted.into(),
            self.deeds.inserted.into(),
            word(&FATES, self.deeds.rowids),
            self.rowid_doubt.clone().into(),
            self.follows_gap.into(),
            self.loss.map_or(Value::Null, |loss| word(&LossKind::WORDS, loss.kind)),
            self.loss.map(|loss| loss.first).into(),
            self.loss.map(|loss| loss.last).into(),
        ]
    }

    pub(super) fn read(row: &Row) -> Result<Self> {
        let changed = row.named::<Option<String>>("changed_columns")?;
        let changed = changed.iter().flat_map(|ids| ids.split(',')).map(|id| id.parse().ok().map(ColumnId));
        let Some(changed) = changed.collect() else { bail!("changed_columns is no list of ids") };
        let loss = |kind: String| -> Result<Loss> {
            Ok(Loss {
                kind: meaning(&LossKind::WORDS, &kind)?,
                first: row.named("loss_first")?,
                last: row.named("loss_last")?,
            })
        };
        let rowids = meaning(&FATES, &row.named::<String>("rowids")?)?;
        Ok(Self {
            table: row.named("table_id")?,
            snapshot: row.named("snapshot_id")?,
            is_base: row.named("is_base")?,
            previous: row.named("previous_snapshot")?,
            replaced: row.named("replaced_table_id")?,
            rows_in: row.named("rows_in")?,
            stored: row.named("rows_stored")?,
            removed: row.named("rows_removed")?,
            added: row.named("rows_added")?,
            reloaded: row.named("rows_reloaded")?,
            paired_by: meaning(&PAIRINGS, &row.named::<String>("paired_by")?)?,
            changed,
            has_negative_zeros: row.named("has_negative_zeros")?,
            deeds: Deeds {
                deleted: row.named("may_remove")?,
                inserted: row.named("may_add")?,
                rowids,
                ..Deeds::default()
            },
            rowid_doubt: row.named("rowid_doubt")?,
            follows_gap: row.named("follows_gap")?,
            loss: row.named::<Option<String>>("loss")?.map(loss).transpose()?,
        })
    }
}
