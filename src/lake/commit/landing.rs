//! `COMMIT`, and which snapshot it made.
//!
//! When another commit has come first, DuckLake moves ours to a later id if it sees no conflict, and it misses some:
//! a replace discards a concurrent append, and two upserts insert one key. So a commit is first held to the id after
//! its start, and the writer runs again if that is taken. That alone would starve a slow writer on a busy lake. Once
//! a call has taken a while, it may therefore pass over commits that left its targets alone.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::{Fields, Outcome};
use crate::host::{Call, Error, Result};
use crate::lake::retry::{Attempt, Retry, is_conflict, with_doubt};
use crate::lake::{Backend, Lake, SnapshotId};
use crate::sql::{join, literal};

/// Until a call has taken this long, running it again costs little.
const PATIENCE: Duration = Duration::from_secs(2);

/// `last_committed_snapshot()` is shared by the connections of an attach, so our commits take turns.
static TURN: Mutex<()> = Mutex::new(());

/// Commits the open transaction, which started at the head of `lake`.
pub fn commit(
    call: &Call,
    lake: &Lake,
    fields: &Fields,
    outcome: &Outcome,
    retry: &Retry,
) -> Result<Attempt<Option<SnapshotId>>> {
    fields.attach(lake)?;
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(passed) = head_to_follow(call, lake, outcome, retry)? else { return Ok(Attempt::overtaken()) };
    let held = passed == lake.head && hold_to_next_id(call);
    let before = last_committed(lake)?;
    call.pass_point_of_no_return()?;
    let committed = call.db.execute("COMMIT");
    if held {
        call.db.execute("RESET SESSION ducklake_max_retry_count")?;
    }
    match committed.map_err(without_retry_advice) {
        Err(error) if is_conflict(&error) => Ok(Attempt::Lost(error)),
        Err(error) => Err(with_doubt(error)),
        Ok(_) if held && !outcome.may_be_empty && last_committed(lake)? != before => {
            Ok(Attempt::Won(Some(lake.head.next())))
        }
        Ok(_) => identify(lake, fields, before, passed, held)
            .map(Attempt::Won)
            .map_err(|error| error.during("the changes are committed, but their snapshot id is not known")),
    }
}

/// The lake's head now, or None if the writer must run again.
///
/// Looking first also spares most failed commits, each of which keeps the database open until `DETACH`.
fn head_to_follow(call: &Call, lake: &Lake, outcome: &Outcome, retry: &Retry) -> Result<Option<SnapshotId>> {
    let outside = call.reconnect()?.db;
    let head: SnapshotId =
        outside.value(&format!("SELECT max(snapshot_id) FROM {}", lake.meta("ducklake_snapshot")))?;
    if head == lake.head {
        return Ok(Some(head));
    }
    // SQLite lets no transaction write once another has committed since it began.
    if retry.elapsed() < PATIENCE || lake.home.backend == Backend::Sqlite {
        return Ok(None);
    }
    let now = lake.reopen(&outside)?;
    Ok((!touches_targets(lake, &now, outcome)?).then_some(now.head))
}

/// Turns DuckLake's own retry off, which `lock_configuration` may forbid.
fn hold_to_next_id(call: &Call) -> bool {
    call.caller.can_set("ducklake_max_retry_count")
        && call.db.execute("SET SESSION ducklake_max_retry_count = 0").is_ok()
}

fn last_committed(lake: &Lake) -> Result<Option<SnapshotId>> {
    lake.db.value(&format!("SELECT id::BIGINT FROM ducklake_last_committed_snapshot({})", literal(&lake.name)))
}

/// Whether a commit between `then` and `now` changed what the writer's work was based on.
fn touches_targets(then: &Lake, now: &Lake, outcome: &Outcome) -> Result<bool> {
    let since = now.snapshots(then.head.next(), now.head)?;
    Ok(outcome.targets.iter().any(|target| {
        let holder = |lake: &Lake| {
            lake.objects_at(lake.head)
                .find(|object| object.is_named(&target.schema, &target.name))
                .map(|found| found.id)
        };
        let changed = |id| since.iter().any(|snapshot| snapshot.may_touch(id));
        holder(then) != holder(now) || (!outcome.only_appended && holder(then).is_some_and(changed))
    }))
}

/// Our snapshot is after `passed` and carries our fields. Among several such, this attach's last commit is ours.
fn identify(
    lake: &Lake,
    fields: &Fields,
    before: Option<SnapshotId>,
    passed: SnapshotId,
    held: bool,
) -> Result<Option<SnapshotId>> {
    let last = last_committed(lake)?;
    if last == before {
        return Ok(None);
    }
    let now = lake.reopen(&lake.db)?;
    let snapshots = now.snapshots(passed.next(), if held { passed.next() } else { now.head })?;
    let ours: Vec<SnapshotId> = snapshots.iter().filter(|s| fields.are_on(s)).map(|s| s.id).collect();
    match ours[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ if last.is_some_and(|last| ours.contains(&last)) => Ok(last),
        _ => bail!(
            "snapshots {} came at once with the same author and message. Do not repeat the call",
            join(ours, ", ")
        ),
    }
}

/// DuckLake's advice is about the setting that we turned off.
fn without_retry_advice(error: Error) -> Error {
    let kept = error.message().lines().filter(|line| !line.contains("ducklake_max_retry_count"));
    Error::of_kind(error.kind, join(kept, " "))
}
