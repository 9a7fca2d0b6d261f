//! What was done to the history itself: tags, amendments, seals and the log.

use super::report::{Amendment, LogEntry, Report, Sealed, utc};
use crate::history::{History, Touched};
use crate::host::Result;
use crate::lake::log::{self, Entry};
use crate::lake::{Lake, Object, ObjectId, Range, SnapshotId, store};

pub struct Seal {
    pub snapshot: SnapshotId,
    pub digest: String,
    /// None is every table.
    pub tables: Option<Vec<ObjectId>>,
}

/// `asked` may have tables that the range did not change. `seals` are in order.
pub fn describe(
    lake: &Lake,
    range: Range,
    asked: &[Object],
    touched: &[Touched],
    seals: &[Seal],
    report: &mut Report,
) -> Result<()> {
    report.lake = Some(lake.name.clone());
    report.range = Some((range.start.map(|start| start.0), range.end.0));
    // The tag that `after` named is just before the range.
    let near = Range { start: range.start.map(SnapshotId::previous), ..range };
    add_tags(lake, near, report)?;
    for amendment in store::amendments(lake)? {
        let Some(snapshot) = report.snapshots.get_mut(&amendment.snapshot.0) else { continue };
        snapshot.amendments.push(Amendment {
            field: amendment.field,
            old: amendment.old_value,
            new: amendment.new_value,
            by: amendment.amended_by,
            at: utc(amendment.amended_at),
            reason: amendment.reason,
        });
    }
    for (own, table) in touched.iter().zip(&mut report.tables) {
        let last = seals.iter().rfind(|seal| covers(seal, &own.history));
        table.sealed = last.map(|seal| Sealed { snapshot: seal.snapshot.0, digest: seal.digest.clone() });
    }
    add_log(lake, near, asked, touched, report)
}

fn add_tags(lake: &Lake, range: Range, report: &mut Report) -> Result<()> {
    let first = report.snapshots.keys().next().copied();
    for tag in store::tags(lake)?.into_iter().filter(|tag| range.contains(tag.snapshot)) {
        let id = tag.snapshot;
        report.tags.push((tag.name, id.0));
        // A tag marks a point in these tables' history even where its snapshot changed another.
        if first.is_some_and(|first| first <= id.0) && !report.snapshots.contains_key(&id.0) {
            for known in lake.snapshots(id, id)?.iter() {
                let snapshot = report.snapshots.entry(id.0).or_default();
                snapshot.time = Some(utc(known.time));
                snapshot.credit(known);
            }
        }
    }
    report.tags.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
    Ok(())
}

/// Whether it takes in each table that had borne this one's name by then.
fn covers(seal: &Seal, history: &History) -> bool {
    let Some(sealed) = &seal.tables else { return true };
    let lineage = history.lake.lineage(&history.table);
    let mut begun = lineage.iter().filter(|name| name.span.begin <= seal.snapshot).peekable();
    begun.peek().is_some() && begun.all(|name| sealed.contains(&name.id))
}

/// Leaves out what is about other tables or commits, which the page's reader may not be meant to see.
fn add_log(lake: &Lake, range: Range, asked: &[Object], touched: &[Touched], report: &mut Report) -> Result<()> {
    let names_of = |table: &Object| lake.lineage(table).iter().map(|name| name.display_name()).collect::<Vec<_>>();
    let names: Vec<_> = touched.iter().map(|own| names_of(&own.history.table)).collect();
    let asked: Vec<_> = asked.iter().flat_map(names_of).collect();
    for Entry { id, at, by, action, subject, snapshot, old_value: old, new_value: new, reason, .. } in
        log::entries(lake, 0)?
    {
        let is_about = |names: &Vec<String>| subject.as_ref().is_some_and(|subject| names.contains(subject));
        let own = names.iter().rposition(is_about);
        let (belongs, table) = match action.as_str() {
            "key_set" => (own.is_some(), own),
            // An erasure changes the past, so it matters whenever it came, and even if it left no change to show.
            "erased" => (own.is_some() || is_about(&asked), own),
            "amended" => (snapshot.is_some_and(|id| report.snapshots.contains_key(&id.0)), None),
            "tag_set" | "tag_moved" | "tag_dropped" => {
                let left = old.as_ref().and_then(|id| id.parse().ok()).map(SnapshotId);
                (snapshot.into_iter().chain(left).any(|id| range.contains(id)), None)
            }
            _ => (true, None),
        };
        if belongs {
            let (time, snapshot) = (at.map(utc), snapshot.map(|id| id.0));
            report.log.push(LogEntry { id, time, by, action, subject, table, snapshot, old, new, reason });
        }
    }
    Ok(())
}
