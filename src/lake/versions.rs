//! Versions and ranges. Times are resolved here, since DuckLake reuses one answer for both kinds of bound.

use chrono::DateTime;

use super::{Lake, Snapshot, SnapshotId, store};
use crate::host::{Arguments, FromValue, Parameter, Result, Value};
use crate::sql::{literal, nearest};

pub const RANGE: &[Parameter] =
    &[Parameter::any("start_snapshot"), Parameter::any("end_snapshot"), Parameter::any("after")];

#[derive(Debug, Clone, PartialEq)]
pub enum Version {
    Id(SnapshotId),
    Time(String),
    Tag(String),
}

impl Version {
    pub fn parse(text: &str) -> Result<Self> {
        let fits = |(byte, shape): (u8, u8)| if shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            let Ok(id) = text.parse() else { bail!("{text} is too large for a snapshot id") };
            Ok(Self::Id(SnapshotId(id)))
        } else if text.len() >= 10 && text.bytes().zip(*b"0000-00-00").all(fits) {
            Ok(Self::Time(text.to_owned()))
        } else {
            Ok(Self::Tag(text.to_owned()))
        }
    }
}

impl FromValue for Version {
    fn from_value(value: &Value) -> Result<Self> {
        match value {
            Value::Int(id) => Ok(Self::Id(SnapshotId(*id))),
            Value::Time(time) => Ok(Self::Time(time.clone())),
            Value::Text(text) => Self::parse(text),
            other => bail!("expected a snapshot id, a time or a tag, not {}", other.kind()),
        }
    }
}

/// Inclusive. It is empty when `start` is after `end`.
#[derive(Debug, Clone, Copy)]
pub struct Range {
    /// None reaches back as far as the lake does. It may have expired.
    pub start: Option<SnapshotId>,
    pub end: SnapshotId,
}

impl Range {
    pub fn contains(&self, id: SnapshotId) -> bool {
        self.start.is_none_or(|start| start <= id) && id <= self.end
    }
}

impl Lake {
    /// The version in the argument `name`, or the head when there is none.
    pub fn version_argument(&self, args: &Arguments, name: &str) -> Result<SnapshotId> {
        args.optional(name)?.map_or(Ok(self.head), |version| self.resolve(&version))
    }

    pub fn resolve(&self, version: &Version) -> Result<SnapshotId> {
        match version {
            Version::Id(id) => self.check_snapshot(*id).map(|()| *id),
            Version::Tag(name) => self.resolve_tag(name),
            Version::Time(time) => match self.last_at(self.instant(time)?)? {
                Some(id) => Ok(id),
                None => bail!("the lake has no snapshot at or before {time}. {}", self.describe_oldest()?),
            },
        }
    }

    pub fn check_snapshot(&self, id: SnapshotId) -> Result<()> {
        let (name, oldest, head) = (&self.name, self.oldest, self.head);
        if self.pinned && id > head {
            bail!(
                "snapshot {id} is past the pin: \"{name}\" is attached at snapshot {head}. Attach it without the pin"
            );
        } else if id.0 < 0 || id > head {
            bail!("snapshot {id} does not exist. The lake \"{name}\" has snapshots {oldest} to {head}");
        } else if !self.has_snapshot(id)? {
            bail!("snapshot {id} has expired. FROM ducklake_snapshots({}) lists those that remain", literal(name));
        }
        Ok(())
    }

    pub fn range(&self, args: &Arguments) -> Result<Range> {
        self.range_of(args, args.flag("strict", true)?)
    }

    /// Without `strict`, the start may be the id of an expired snapshot.
    pub fn range_of(&self, args: &Arguments, strict: bool) -> Result<Range> {
        let (start, end) = (args.optional::<Version>("start_snapshot")?, args.optional::<Version>("end_snapshot")?);
        let instant = |version: &Option<Version>| match version {
            Some(Version::Time(time)) => self.instant(time).map(Some),
            _ => Ok(None),
        };
        let (from, until) = (instant(&start)?, instant(&end)?);
        let last = match (until, &end) {
            (Some(until), _) => self.last_at(until)?.unwrap_or(SnapshotId::ORIGIN),
            (None, Some(version)) => self.resolve(version)?,
            (None, None) => self.head,
        };
        if let Some(after) = args.optional::<Version>("after")? {
            if start.is_some() {
                bail!("after and start_snapshot both say where the range starts. Give only one");
            }
            let seen = self.last_seen(&after)?;
            if seen > last {
                bail!("after is later than end_snapshot. Swap them, or leave one out for an open end");
            }
            return Ok(Range { start: Some(seen.next()), end: last });
        }
        let first = match (from, &start) {
            (Some(from), _) => Some(self.first_from(from)?),
            (None, Some(Version::Id(id))) if !strict && (0..=self.head.0).contains(&id.0) => Some(*id),
            (None, version) => version.as_ref().map(|version| self.resolve(version)).transpose()?,
        };
        let reversed = match (from, until) {
            (Some(from), Some(until)) => from > until,
            _ => end.is_some() && first.is_some_and(|first| first > last),
        };
        if reversed {
            bail!("start_snapshot is after end_snapshot. Swap them, or leave one out for an open end");
        }
        Ok(Range { start: first, end: last })
    }

    /// The snapshot that an exclusive bound names. It may have expired since a consumer saw it.
    pub fn last_seen(&self, after: &Version) -> Result<SnapshotId> {
        match after {
            Version::Id(id) if (SnapshotId::ORIGIN..=self.head).contains(id) => Ok(*id),
            Version::Time(time) => Ok(self.last_at(self.instant(time)?)?.unwrap_or(SnapshotId::ORIGIN)),
            _ => self.resolve(after),
        }
    }

    /// The first snapshot that may be at or after an instant. The times of expired ones are not known.
    pub fn first_from(&self, instant: i64) -> Result<SnapshotId> {
        let Some(first) = self.nearest_snapshot("min", &at_time(">=", instant))? else { return Ok(self.head.next()) };
        if self.snapshots(first, first)?.iter().any(|snapshot| snapshot.time == instant) {
            return Ok(first);
        }
        Ok(self.snapshot_before(first)?.unwrap_or(SnapshotId::ORIGIN).next())
    }

    /// For a time that expired snapshots may precede: the survivor before them, if any, and the one after.
    pub fn gap_around(&self, version: &Version) -> Result<Option<(Option<Snapshot>, Snapshot)>> {
        let Version::Time(time) = version else { return Ok(None) };
        let instant = self.instant(time)?;
        let last = self.last_at(instant)?.unwrap_or(SnapshotId::ORIGIN);
        let later = self.snapshots(last, self.head)?;
        let before = later.first().filter(|first| first.id == last);
        let after = later.iter().find(|next| next.id > last).filter(|next| next.id > last.next());
        Ok(after
            .filter(|_| before.is_none_or(|before| before.time < instant))
            .map(|after| (before.cloned(), after.clone())))
    }

    fn instant(&self, time: &str) -> Result<i64> {
        let cast = self.db.value::<Option<i64>>(&format!("SELECT TRY_CAST({} AS TIMESTAMPTZ)", literal(time)))?;
        let Some(instant) = cast else { bail!("'{time}' is not a valid time. Write it as '2024-05-31 17:30:00+02'") };
        Ok(instant)
    }

    fn last_at(&self, instant: i64) -> Result<Option<SnapshotId>> {
        self.nearest_snapshot("max", &at_time("<=", instant))
    }

    fn describe_oldest(&self) -> Result<String> {
        let oldest = self.snapshots(self.oldest, self.oldest)?;
        let time = oldest.first().and_then(|snapshot| DateTime::from_timestamp_micros(snapshot.time));
        Ok(format!("Its oldest is snapshot {}, from {}", self.oldest, time.unwrap_or_default()))
    }

    fn resolve_tag(&self, name: &str) -> Result<SnapshotId> {
        let tags = store::tags(self)?;
        let Some(tag) = tags.iter().find(|tag| tag.name == name) else {
            let hint = nearest(name, tags.iter().map(|tag| &tag.name));
            bail!(
                "there is no tag '{name}'. A version is a snapshot id, a time that starts YYYY-MM-DD, or a tag.{hint}"
            )
        };
        self.check_snapshot(tag.snapshot).map_err(|error| error.during(format!("the tag '{name}'")))?;
        Ok(tag.snapshot)
    }
}

/// With `epoch_us` of the column, DuckDB 2.0's planner fails on a part that has no rows. The clamp is for `infinity`.
fn at_time(comparison: &str, instant: i64) -> String {
    format!("snapshot_time::TIMESTAMPTZ {comparison} make_timestamptz({}::BIGINT)", instant.clamp(-(1 << 57), 1 << 62))
}
