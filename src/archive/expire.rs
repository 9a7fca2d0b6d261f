//! Expires snapshots that the archive has been shown to hold.

use std::collections::BTreeMap;

use super::check::mismatches;
use super::schema::commit_alone;
use super::tombstones::Tombstones;
use crate::history::Options;
use crate::history::check::findings;
use crate::host::{Call, Result};
use crate::lake::log::Entry;
use crate::lake::{Lake, Object, Range, Snapshot, SnapshotId, edit, store};
use crate::sql::{join, literal};

pub struct Expiry {
    /// Each with its tags.
    pub snapshots: Vec<(Snapshot, Vec<String>)>,
    range: std::ops::Range<SnapshotId>,
    spares_tags: bool,
}

impl Expiry {
    pub fn of(lake: &Lake, range: std::ops::Range<SnapshotId>) -> Result<Self> {
        let (live, mut tags) = (lake.live(), BTreeMap::<SnapshotId, Vec<String>>::new());
        store::tags(live)?.into_iter().for_each(|tag| tags.entry(tag.snapshot).or_default().push(tag.name));
        let tagged = |snapshot: &Snapshot| (snapshot.clone(), tags.remove(&snapshot.id).unwrap_or_default());
        let snapshots = live.snapshots(range.start, range.end.previous())?.iter().map(tagged).collect();
        Ok(Self { snapshots, range, spares_tags: true })
    }

    pub fn despite_tags(self) -> Self {
        Self { spares_tags: false, ..self }
    }

    pub fn expiring(&self) -> Vec<SnapshotId> {
        self.snapshots
            .iter()
            .filter(|(_, tags)| tags.is_empty() || !self.spares_tags)
            .map(|(snapshot, _)| snapshot.id)
            .collect()
    }

    /// Under `strict`, fails if one of these snapshots is in doubt. Their files are the last chance to settle that.
    pub fn refuse_doubts(&self, call: &Call, lake: &Lake, tables: &[Object]) -> Result<()> {
        let (expiring, options) = (self.expiring(), Options::of(call)?);
        let (Some(&first), Some(&last), true) = (expiring.first(), expiring.last(), options.strict) else {
            return Ok(());
        };
        let matters = |table: &&Object| table.span.end.is_none_or(|end| end >= first);
        let tables: Vec<&Object> = tables.iter().filter(matters).collect();
        let range = Range { start: Some(first), end: last };
        for (table, (keyed, found)) in tables.iter().zip(findings(lake, &tables, range, &options, &[], false)?) {
            let mut doubts =
                found.iter().filter(|own| own.severity(keyed) == "error" && expiring.contains(&own.snapshot));
            if let Some(doubt) = doubts.next() {
                let cause = match doubt.finding {
                    "repeated_key" => {
                        format!("its key repeats at snapshot {}, which no later repair undoes", doubt.snapshot)
                    }
                    _ => doubt.detail.clone(),
                };
                bail!("{}", in_doubt(&format!("table {}: {cause}", table.display_name())));
            }
        }
        Ok(())
    }

    /// Fails unless the archive has these table ids as the lake does. The step after the last snapshot loses its old rows too.
    pub fn check(&self, call: &Call, lake: &Lake, tables: &[Object], strict: bool) -> Result<()> {
        call.work_in_utc()?;
        let Some(&first) = self.expiring().first() else { return Ok(()) };
        let end =
            lake.live().nearest_snapshot("min", &format!("snapshot_id >= {}", self.range.end))?.unwrap_or(lake.head);
        call.db.log_stage("checking the archive against the lake");
        let found = mismatches(call, lake, tables, Range { start: Some(first), end })?;
        if let Some(mismatch) = found.iter().find(|mismatch| !mismatch.is_doubt) {
            bail!(
                "{}. Nothing was expired. Restore it from a backup, or give up the table's history: call expire_history \
                 with tables that leave it out",
                mismatch.cause()
            );
        }
        match found.first().filter(|_| strict) {
            Some(doubt) => bail!("{}", in_doubt(&doubt.cause())),
            None => Ok(()),
        }
    }

    /// Logs the expiry, and then makes it. A tag that was set since this was planned still keeps its snapshot.
    pub fn run(&self, call: &Call, lake: &Lake, subject: &str) -> Result<Self> {
        let checked = self.expiring();
        let expiry = edit::apply(call, lake, |edit| {
            let mut expiry = Self { spares_tags: self.spares_tags, ..Self::of(&edit.lake, self.range.clone())? };
            expiry
                .snapshots
                .retain(|(own, tags)| self.spares_tags && !tags.is_empty() || checked.binary_search(&own.id).is_ok());
            let listed = Some(as_ranges(&expiry.expiring())).filter(|listed| !listed.is_empty());
            let latest = "WHERE action = 'expired' ORDER BY entry_id DESC LIMIT 1";
            // A call that was cut short has logged it already.
            if listed.is_some()
                && !store::read(&edit.lake, store::LOG, "old_value", latest, |row| row.get(0))?.contains(&listed)
            {
                edit.log(Entry {
                    old_value: listed,
                    ..Entry::new("expired", Some(subject.to_owned()), Some(self.range.end))
                });
            }
            Ok(expiry)
        })?;
        expire(call, lake, &expiry.expiring()).map(|()| expiry)
    }
}

fn in_doubt(cause: &str) -> String {
    format!(
        "{cause}. The archive keeps that doubt, and nothing was expired. Pass strict := false to expire all the same"
    )
}

fn expire(call: &Call, lake: &Lake, ids: &[SnapshotId]) -> Result<()> {
    call.allow_interrupt();
    if ids.is_empty() {
        return Ok(());
    }
    call.db.log_stage(format_args!("expiring snapshots: {}", ids.len()));
    let tombstones = Tombstones::of(lake, ids)?;
    let versions = format!("string_split('{}', ',')::UBIGINT[]", join(ids, ","));
    let statement = format!("CALL ducklake_expire_snapshots({}, versions := {versions})", literal(&lake.name));
    call.pass_point_of_no_return()?;
    commit_alone(call, &[statement])?;
    tombstones.set(call, lake).map_err(|error| error.during("the snapshots have expired"))?;
    call.allow_interrupt();
    Ok(())
}

/// Deletes every file that no snapshot needs any more.
pub fn clean_up(call: &Call, lake: &Lake) -> Result<()> {
    commit_alone(call, &[format!("CALL ducklake_cleanup_old_files({}, cleanup_all := true)", literal(&lake.name))])
}

/// Ordered ids, as in `0-4,6`.
fn as_ranges(ids: &[SnapshotId]) -> String {
    let range = |run: &[SnapshotId]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => join(run, ""),
    };
    join(ids.chunk_by(|a, b| a.next() == *b).map(range), ",")
}
