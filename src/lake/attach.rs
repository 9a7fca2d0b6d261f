//! An attached lake, opened at one snapshot.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, OnceLock};

use super::SnapshotId;
use super::archive::Mark;
use super::attachment::Attachment;
use super::home::{Backend, Home};
use super::listing::NAMES;
use super::records::KeyEntry;
use super::timeline::{Loaded, Timeline};
use crate::host::{Connection, Result};
use crate::sql::literal;

/// The versions of DuckLake's specification that lakeledger knows.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Spec {
    V1_0,
    V1_1,
}

impl Spec {
    /// Even DuckLake's own scans are chosen from the catalog, so an unknown version allows nothing.
    fn of(lake: &str, version: &str) -> Result<Self> {
        match version {
            "1.0" => Ok(Self::V1_0),
            "1.1" | "1.1-dev1" => Ok(Self::V1_1),
            _ => bail!(
                "the catalog of \"{lake}\" has DuckLake version {version}, and this release of lakeledger knows 1.0 and \
                 1.1. Upgrade lakeledger"
            ),
        }
    }
}

#[derive(Clone)]
pub struct Lake {
    pub db: Arc<Connection>,
    /// As attached.
    pub name: String,
    pub home: Home,
    pub spec: Spec,
    pub read_only: bool,
    pub pinned: bool,
    /// The latest snapshot, or the pin.
    pub head: SnapshotId,
    /// The oldest snapshot that it shows.
    pub oldest: SnapshotId,
    pub any_expired: bool,
    /// Tells this attach from any other in the database.
    pub oid: i64,
    pub(super) timeline: Arc<Timeline>,
    /// Amendments and keys change with no snapshot, so these two last no longer than the `Lake`.
    pub(super) loaded: Arc<Mutex<Loaded>>,
    pub(super) keys: Arc<OnceLock<Vec<KeyEntry>>>,
    /// Set if it shows what only the archive has, but for the expired snapshots in `hidden`.
    pub(super) past: Option<Arc<Past>>,
    pub(super) hidden: Arc<[RangeInclusive<SnapshotId>]>,
}

pub(super) struct Past {
    pub live: Lake,
    pub mark: Mark,
    pub last_expired: SnapshotId,
    pub reading: Reading,
}

/// How much of the archive's rows a lake reads.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Reading {
    /// Those that DuckLake has lost.
    #[default]
    Expired,
    /// All, whether or not DuckLake has them too.
    All,
    /// The images that this temp table lists by `locator` and `side`, as if there were no others.
    Only(&'static str),
}

/// A timeline with the attach, the head and the count of snapshots that it was read at.
type Kept = ((i64, SnapshotId, i64), Arc<Timeline>);

/// Without it, each scan of a SQLite catalog opens the file anew, and so sees what was committed after its transaction
/// began. It is set for the whole database, since DuckLake reads the catalog on connections of its own.
const ONE_SQLITE_HANDLE: &str = "sqlite_disable_multithreaded_scans";

impl Lake {
    pub(super) fn open(db: &Arc<Connection>, attachment: &Attachment) -> Result<Self> {
        let (home, pinned) = (Home::of(db, attachment)?, attachment.is_pinned());
        let is_isolated = home.backend != Backend::Sqlite || db.turn_on(ONE_SQLITE_HANDLE)?;
        // A pinned attach still shows later snapshots in its catalog and in `snapshots()`.
        let head = match pinned {
            true => format!("(SELECT id::BIGINT FROM ducklake_current_snapshot({}))", literal(&attachment.name)),
            false => "max(snapshot_id)".to_owned(),
        };
        let (snapshots, metadata) = (home.table("ducklake_snapshot"), home.table("ducklake_metadata"));
        let bounds = db.query(&format!(
            "SELECT min(snapshot_id) AS oldest, {head} AS head, max(snapshot_id) AS latest, count(*) AS count,
                    count(*) <= max(snapshot_id) AS any_expired,
                    (SELECT value FROM {metadata} WHERE key = 'version') AS version
             FROM {snapshots}"
        ))?;
        let (bounds, name) = (&bounds[0], &attachment.name);
        let (head, count) = (bounds.named("head")?, bounds.named("count")?);
        if !is_isolated {
            let latest: SnapshotId = bounds.named("latest")?;
            db.premises.add(
                format!("SELECT max(snapshot_id) = {latest} AND count(*) = {count} FROM {snapshots}"),
                format!(
                    "the lake \"{name}\" changed during the call, which its SQLite catalog cannot hide. Call it again, \
                     or SET GLOBAL {ONE_SQLITE_HANDLE} = true before lock_configuration"
                ),
            );
        }
        let (spec, stamp) = (Spec::of(name, &bounds.named::<String>("version")?)?, (attachment.oid, head, count));
        // What bind read serves the execution, unless a commit or an expiry came between.
        let timeline = match db.kept::<Kept>().filter(|kept| kept.0 == stamp) {
            Some((_, timeline)) => timeline,
            None => Arc::new(Timeline::load(db, &NAMES.rows(&home, "true"), &home.data_path, head)?),
        };
        db.keep::<Kept>((stamp, timeline.clone()));
        Ok(Self {
            db: db.clone(),
            name: name.clone(),
            home,
            spec,
            read_only: attachment.read_only,
            pinned,
            oldest: bounds.named("oldest")?,
            any_expired: bounds.named("any_expired")?,
            head,
            oid: attachment.oid,
            timeline,
            loaded: Arc::default(),
            keys: Arc::default(),
            past: None,
            hidden: Arc::default(),
        })
    }

    /// The same lake as it stands now. Inside a transaction, that is as the transaction sees it.
    pub fn reopen(&self, db: &Arc<Connection>) -> Result<Self> {
        match Attachment::all(db)?.iter().find(|attachment| attachment.name == self.name) {
            Some(attachment) => Self::open(db, attachment),
            None => bail!("the lake \"{}\" was detached during the call", self.name),
        }
    }

    /// A catalog table's name in SQL.
    pub fn meta(&self, table: &str) -> String {
        self.home.table(table)
    }

    pub fn has_late_table(&self, table: &str) -> Result<bool> {
        Ok(!self.home.late_tables_among(&self.db, &[table.to_owned()])?.is_empty())
    }
}
