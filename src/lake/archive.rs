//! Finds a lake's archive, and how far it reaches for each table. `docs/stored-formats.md` has the format.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{ObjectId, SnapshotId};
use crate::host::{Connection, Result};
use crate::sql::{join, qualified};

/// The lake's schema that holds the archive, and those of its tables that are no [`super::Listing`] and hold no rows.
pub const SCHEMA: &str = "lakeledger";
pub const FORMAT: &str = "archive_format";
pub const SNAPSHOTS: &str = "archive_snapshots";
pub const TABLES: &str = "archive_tables";
pub const COMMITS: &str = "archive_commits";
pub const ERASED: &str = "archive_erased";

pub const VERSION: i64 = 1;
const MARK: &str = "lakeledger archive, format ";
const THROUGH: &str = ", through snapshot ";

pub fn table(lake: &str, table: &str) -> String {
    qualified(&[lake, SCHEMA, table])
}

/// The comment on the format table. It marks the schema as ours, and each archiving sets it, so two at once conflict.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    /// The last snapshot that the archive lists, with all names, columns and comments up to it.
    pub through: SnapshotId,
    /// The commit that made it so, which changed no table of the user's.
    pub written_at: SnapshotId,
}

impl Mark {
    pub fn text(through: SnapshotId) -> String {
        format!("{MARK}{VERSION}{THROUGH}{through}")
    }

    /// None if `comment` is not ours.
    pub(super) fn read(lake: &str, comment: &str, written_at: SnapshotId) -> Result<Option<Self>> {
        let Some(rest) = comment.strip_prefix(MARK) else { return Ok(None) };
        let Some(Ok(through)) = rest.strip_prefix(&format!("{VERSION}{THROUGH}")).map(str::parse) else {
            bail!("\"{lake}\" holds a {comment}, and this release reads format {VERSION}. Upgrade lakeledger")
        };
        Ok(Some(Self { through: SnapshotId(through), written_at }))
    }

    /// What is archived through a snapshot is so through the archive's own commit too, if that came next.
    pub fn extend(self, through: SnapshotId) -> SnapshotId {
        if through.next() == self.written_at { self.written_at } else { through }
    }
}

/// What the archive has of one table id. A rebuilt table has several.
#[derive(Debug, Clone, Default)]
pub struct Coverage {
    /// The last snapshot as of which it has the table's rows.
    pub reach: SnapshotId,
    /// Snapshots that had expired before they were archived, and that may have changed the table.
    pub holes: Vec<RangeInclusive<SnapshotId>>,
}

pub type Coverages = BTreeMap<ObjectId, Coverage>;

impl Coverage {
    pub fn holes_text(&self) -> Option<String> {
        let holes = self.holes.iter().map(|hole| format!("{}-{}", hole.start(), hole.end()));
        (!self.holes.is_empty()).then(|| join(holes, ","))
    }

    pub(super) fn load(db: &Connection, lake: &str, mark: Mark) -> Result<Coverages> {
        let hole = |text: &str| {
            let (first, last) = text.split_once('-')?;
            Some(SnapshotId(first.parse().ok()?)..=SnapshotId(last.parse().ok()?))
        };
        let mut tables = Coverages::new();
        for row in db.query(&format!("SELECT table_id, archived_through, missing FROM {}", table(lake, TABLES)))? {
            let missing = row.named::<Option<String>>("missing")?;
            let Some(holes) = missing.iter().flat_map(|all| all.split(',')).map(hole).collect() else {
                bail!("{TABLES} lists missing snapshots in a form that is not first-last")
            };
            tables.insert(row.named("table_id")?, Self { reach: mark.extend(row.named("archived_through")?), holes });
        }
        Ok(tables)
    }
}
