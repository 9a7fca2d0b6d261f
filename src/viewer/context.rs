//! What the catalog knows about the changes: commits, tags, amendments, schema events and findings.

use super::report::{Amendment, Finding, Report, SchemaEvent, utc};
use crate::history::{History, Step, check};
use crate::host::Result;
use crate::lake::{Comment, SnapshotId, store};

pub fn describe(history: &History, steps: &[Step], report: &mut Report) -> Result<()> {
    let (lake, table, range) = (&history.lake, &history.table, history.range);
    let is_label = |comment: &Comment| comment.column.is_none() && comment.span.contains(range.end);
    report.lake = Some(lake.name.clone());
    report.table = Some(if table.schema == "main" { table.name.clone() } else { table.display_name() });
    report.label = lake.comments(&[table.id])?.into_iter().find(is_label).map(|comment| comment.text);

    for step in steps {
        let snapshot = step.snapshot.id.0;
        if step.structural {
            report.snapshot(snapshot);
        }
        for event in history.schema_events(step)? {
            let (change, column, old, new) = (event.change, event.column, event.old, event.new);
            report.schema.push(SchemaEvent { snapshot, change, column, old, new });
        }
    }
    let amendments = store::amendments(lake)?;
    describe_commits(history, steps, &amendments, report)?;

    let options = history.options.unrestricted();
    let findings = check::findings(lake, &[table], range, &options, &amendments, false)?;
    for found in findings.into_iter().flat_map(|(_, found)| found).chain(check::expired_tags(lake, range)?) {
        report.findings.push(Finding { snapshot: found.snapshot.0, finding: found.finding, detail: found.detail });
    }
    Ok(())
}

fn describe_commits(
    history: &History,
    steps: &[Step],
    amendments: &[store::Amendment],
    report: &mut Report,
) -> Result<()> {
    let lake = &history.lake;
    let tags: Vec<_> = store::tags(lake)?.into_iter().filter(|tag| history.range.contains(tag.snapshot)).collect();
    // A tag marks a point in this table's history even where its snapshot changed another table.
    let first = report.snapshots.first().map(|first| first.id);
    for tag in tags.into_iter().filter(|tag| first.is_some_and(|first| first <= tag.snapshot.0)) {
        if lake.has_snapshot(tag.snapshot)? {
            report.snapshot(tag.snapshot.0).tags.push(tag.name);
        }
    }
    let (Some(first), Some(last)) = (first, report.snapshots.last()) else { return Ok(()) };
    for commit in lake.snapshots(SnapshotId(first), SnapshotId(last.id))?.iter().cloned() {
        let Some(snapshot) = report.listed(commit.id.0) else { continue };
        snapshot.time = Some(utc(commit.time));
        // Nobody is named for changes that may be another commit's.
        let step = steps.binary_search_by_key(&commit.id, |step| step.snapshot.id);
        if !step.is_ok_and(|at| steps[at].blur.is_some()) {
            (snapshot.author, snapshot.message) = (commit.author, commit.commit_message);
            snapshot.extra = commit.commit_extra_info;
        }
    }
    for amendment in amendments.iter().cloned() {
        let Some(snapshot) = report.listed(amendment.snapshot.0) else { continue };
        snapshot.amendments.push(Amendment {
            field: amendment.field,
            old: amendment.old_value,
            new: amendment.new_value,
            by: amendment.amended_by,
            at: utc(amendment.amended_at),
            reason: amendment.reason,
        });
    }
    Ok(())
}
