//! How far the archive reaches, for the lake and for each table.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::mirror::{TABLES, archive_table};
use super::{ObjectId, SnapshotId};
use crate::host::{Connection, Result};
use crate::sql::{fence, join};

/// The comment on the format table marks the schema as ours. Each archiving sets it, so that two at once conflict.
const MARK: &str = "lakeledger archive, format ";
const THROUGH: &str = ", through snapshot ";
pub const ARCHIVE_VERSION: i64 = 1;

pub struct Archive {
    /// The last snapshot that it has, with all names, columns and comments up to it.
    pub through: SnapshotId,
    /// The commit that made it so, which changed no table of the user's.
    pub written_at: SnapshotId,
    pub tables: HashMap<ObjectId, ArchivedTable>,
}

/// One table id. A rebuilt table has several.
#[derive(Debug, Clone, Default)]
pub struct ArchivedTable {
    pub through: SnapshotId,
    /// Snapshots that had expired before they were archived, and that may have changed it.
    pub holes: Vec<RangeInclusive<SnapshotId>>,
    /// Its rows began as those that this table had at this snapshot, and only what differed is stored.
    pub based_on: Option<(ObjectId, SnapshotId)>,
    /// The table that its latest rows went to, and a snapshot at which it had that one's columns.
    pub latest_rows: Option<(String, SnapshotId)>,
    pub was_sorted: bool,
}

impl ArchivedTable {
    pub fn holes_text(&self) -> Option<String> {
        let holes = self.holes.iter().map(|hole| format!("{}-{}", hole.start(), hole.end()));
        (!self.holes.is_empty()).then(|| join(holes, ","))
    }
}

impl Archive {
    pub fn mark(through: SnapshotId) -> String {
        format!("{MARK}{ARCHIVE_VERSION}{THROUGH}{through}")
    }

    /// None if `comment`, which was set at `written_at`, is not ours.
    pub(super) fn load(db: &Connection, lake: &str, comment: &str, written_at: SnapshotId) -> Result<Option<Self>> {
        let Some(rest) = comment.strip_prefix(MARK) else { return Ok(None) };
        let Some(Ok(through)) = rest.strip_prefix(&format!("{ARCHIVE_VERSION}{THROUGH}")).map(str::parse) else {
            bail!("\"{lake}\" holds a {comment}, and this release reads format {ARCHIVE_VERSION}. Upgrade lakeledger")
        };
        let (through, mut tables) = (SnapshotId(through), HashMap::new());
        let columns =
            "table_id, archived_through, holes, based_on, based_at, latest_rows_in, latest_rows_at, was_sorted";
        let stored = fence(&format!("SELECT {columns} FROM {}", archive_table(lake, TABLES)));
        for row in db.query(&format!("FROM {stored}")).map_err(|error| error.during("reading the archive"))? {
            let hole = |text: &str| {
                let (first, last) = text.split_once('-')?;
                Some(SnapshotId(first.parse().ok()?)..=SnapshotId(last.parse().ok()?))
            };
            let holes = row.named::<Option<String>>("holes")?.unwrap_or_default();
            let table = ArchivedTable {
                through: row.named("archived_through")?,
                holes: holes.split(',').filter_map(hole).collect(),
                based_on: row.named::<Option<_>>("based_on")?.zip(row.named("based_at")?),
                latest_rows: row.named::<Option<_>>("latest_rows_in")?.zip(row.named("latest_rows_at")?),
                was_sorted: row.named("was_sorted")?,
            };
            tables.insert(row.named("table_id")?, table);
        }
        Ok(Some(Self { through, written_at, tables }))
    }

    /// The last snapshot as of which the archive has this table's rows.
    pub fn reach(&self, table: ObjectId) -> Option<SnapshotId> {
        let through = self.tables.get(&table)?.through;
        Some(if through.next() == self.written_at { self.written_at } else { through })
    }
}
