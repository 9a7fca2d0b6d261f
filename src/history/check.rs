//! What stands between a table and a complete audit trail.

use std::sync::Arc;

use super::pairing::{Doubt, restarted};
use super::statistics::misstated;
use super::steps::Blur;
use super::{History, Options, Step, Witness, stored_key};
use crate::diff::{ChangeTypes, Side, probe, probe_rowids};
use crate::host::Result;
use crate::lake::store::{self, Amendment};
use crate::lake::{Lake, Object, Range, SnapshotId};
use crate::sources::LossKind;
use crate::sql::literal;

pub struct Finding {
    pub snapshot: SnapshotId,
    pub finding: &'static str,
    pub detail: String,
}

impl Finding {
    /// An error is a stretch of history that cannot be trusted. `keyed` says that the table has a stored key.
    pub fn severity(&self, keyed: bool) -> &'static str {
        match self.finding {
            "expired_gap" | "folded_deletes" | "flushed_rows" | "late_deletes" | "repeated_key" | "mismatch"
            | "archive_mismatch" | "unfinished_erasure" => "error",
            "repeated_rowids" | "renumbered_rows" if !keyed => "error",
            "repeated_rowids" | "renumbered_rows" | "rebuilt" | "archived_by_key" if keyed => "info",
            "dropped" | "archived" => "info",
            _ => "warning",
        }
    }
}

/// Expiry takes a dropped table out of the catalog, name and all.
pub fn vanished_tables(lake: &Lake, range: Range) -> Result<Vec<Finding>> {
    let mut found = Vec::new();
    for snapshot in lake.snapshots(range.start.unwrap_or(lake.oldest), range.end)?.iter() {
        for id in snapshot.dropped_tables().filter(|&id| lake.objects().iter().all(|object| object.id != id)) {
            let detail = format!("the table with id {id} was dropped or replaced, and all its snapshots have expired");
            found.push(Finding { snapshot: snapshot.id, finding: "expired_start", detail });
        }
    }
    Ok(found)
}

pub fn expired_tags(lake: &Lake, range: Range) -> Result<Vec<Finding>> {
    let mut found = Vec::new();
    for tag in store::tags(lake)? {
        if range.contains(tag.snapshot) && !lake.has_snapshot(tag.snapshot)? {
            let detail = format!("the tag '{}' names snapshot {}, which has expired", tag.name, tag.snapshot);
            found.push(Finding { snapshot: tag.snapshot, finding: "expired_tag", detail });
        }
    }
    Ok(found)
}

/// Each with its table's name.
pub fn unfinished_erasures(lake: &Lake) -> Result<Vec<(String, Finding)>> {
    let found = |erasure: store::Erasure| {
        let detail = format!(
            "an erasure was cut short, and its rows may still be stored. Call erase_rows again with the same filter, and the \
             reason {}",
            literal(&erasure.reason.unwrap_or_default())
        );
        (erasure.table_name, Finding { snapshot: erasure.first_snapshot, finding: "unfinished_erasure", detail })
    };
    Ok(store::erasures(lake)?.into_iter().filter(|erasure| !erasure.is_finished).map(found).collect())
}

/// For each table, whether it has a stored key, and what was found.
pub fn findings(
    lake: &Lake,
    tables: &[&Object],
    range: Range,
    options: &Options,
    amendments: &[Amendment],
    deep: bool,
) -> Result<Vec<(bool, Vec<Finding>)>> {
    lake.load_definitions(
        &tables.iter().flat_map(|table| lake.lineage(table)).map(|name| name.id).collect::<Vec<_>>(),
    )?;
    let options = Options { key: Some(Vec::new()), strict: false, ..options.clone() };
    let mut opened = Vec::new();
    for &table in tables {
        let by_rowid = |(index, names): (usize, &[Object])| {
            let options = Options { minds_predecessors: index == 0, ..options.clone() };
            History::open(lake, names[names.len() - 1].clone(), range, options)
        };
        let eras =
            lake.lineage(table).chunk_by(|a, b| a.id == b.id).enumerate().map(by_rowid).collect::<Result<Vec<_>>>()?;
        let by_key = || History::open(lake, table.clone(), range, Options { key: None, ..options.clone() });
        opened.push((eras, (!stored_key(lake, table)?.is_empty()).then(by_key).transpose()?));
    }
    let all = opened.iter().flat_map(|(eras, keyed)| eras.iter().chain(keyed));
    History::load_storage(&all.map(|history| &**history).collect::<Vec<_>>())?;
    opened.into_iter().map(|(eras, keyed)| Ok((keyed.is_some(), check_table(eras, keyed, amendments, deep)?))).collect()
}

/// Looks at each table that had the name by rowid, oldest first, and then at all of them by the stored key.
fn check_table(
    mut histories: Vec<Arc<History>>,
    keyed: Option<Arc<History>>,
    amendments: &[Amendment],
    deep: bool,
) -> Result<Vec<Finding>> {
    let (first, last, mut found) = (histories[0].clone(), histories[histories.len() - 1].clone(), Vec::new());
    let (lake, table, range, name) = (&last.lake, &last.table, last.range, last.table.display_name());
    lake.db.log_stage(format_args!("{name}: checking"));
    // The rows of a table that the range did not touch say nothing about the range.
    let (lineage, mut reads_rows) = (lake.lineage(table), deep || range.start.is_none());
    for (index, (history, names)) in histories.iter().zip(lineage.chunk_by(|a, b| a.id == b.id)).enumerate() {
        if index > 0 && range.contains(names[0].span.begin) {
            let detail =
                "the table was replaced by a new one, so only a key follows its rows across this snapshot".to_owned();
            found.push(Finding { snapshot: names[0].span.begin, finding: "rebuilt", detail });
        }
        let steps = history.all_steps()?;
        for step in &steps {
            check_commit(history, step, amendments, &mut found)?;
        }
        check_reloads(history, &steps, index > 0, &mut found)?;
        reads_rows |= !steps.is_empty();
        if reads_rows {
            check_rowids(history, steps, &mut found)?;
        }
    }
    let (oldest, began) = (first.lake.oldest, first.eras[0].span.begin);
    if oldest.0 > 0 && range.start.is_none_or(|start| start <= oldest) && began <= oldest {
        let replaced = lake.snapshots(oldest, oldest)?.iter().any(|first| first.may_drop_a_table());
        if began < oldest && range.start != Some(oldest) || range.start.is_none() || replaced {
            let detail =
                format!("the snapshots before {oldest} have expired, so the history of {name} starts after that one");
            found.push(Finding { snapshot: oldest, finding: "expired_start", detail });
        }
    }
    if let Some(end) = table.span.end.filter(|&end| range.contains(end) && lake.object_at(table.id, end).is_none()) {
        let detail = "the table was dropped. Its history lasts until its snapshots expire unarchived".to_owned();
        found.push(Finding { snapshot: end, finding: "dropped", detail });
    }
    if let Some(keyed) = keyed {
        for repeat in if keyed.fields.key.is_empty() || !reads_rows { Vec::new() } else { keyed.repeated_keys()? } {
            let others = if repeat.keys > 1 {
                format!(", and likewise for {} more keys", repeat.keys - 1)
            } else {
                String::new()
            };
            let detail = format!(
                "several rows have {}{others}, so their history is in doubt until one is left. db_write in mode 'sync' \
                 repairs the table",
                repeat.example
            );
            found.push(Finding { snapshot: repeat.snapshot, finding: "repeated_key", detail });
        }
        histories = vec![keyed];
    }
    found.extend(coverage(&last)?);
    for history in histories.iter().filter(|_| deep) {
        let Some(history) = &history.while_live()? else { continue };
        for snapshot in Witness::new(&lake.db).all_mismatches(history)? {
            let detail = format!(
                "the changes that lakeledger reads do not lead to the rows of {name} that DuckLake's own time travel \
                 gives. One of the two is wrong here: please report it"
            );
            found.push(Finding { snapshot, finding: "mismatch", detail });
        }
        let snapshot = history.range.end;
        for what in if history.exists_at(snapshot) { misstated(history, snapshot)? } else { Vec::new() } {
            let detail = format!(
                "the catalog's statistics misstate {what}, so a query of {name} can miss rows. table_at does not use them"
            );
            found.push(Finding { snapshot, finding: "wrong_statistics", detail });
        }
    }
    found.sort_by_key(|finding| (finding.snapshot, finding.finding));
    // A rebuild is a step of both tables.
    found.dedup_by(|a, b| {
        (a.snapshot, a.finding) == (b.snapshot, b.finding) && (a.detail == b.detail || a.finding == "expired_start")
    });
    Ok(found)
}

/// How far the table is archived, in a lake that has an archive.
fn coverage(history: &History) -> Result<Option<Finding>> {
    let (lake, table) = (&history.lake, &history.table);
    let Some(mark) = lake.mark()? else { return Ok(None) };
    Ok(Some(match lake.coverages()?.get(&table.id).map(|coverage| coverage.reach.min(mark.through)) {
        Some(snapshot) => {
            let rest = if table.span.end.is_some_and(|end| end <= snapshot) {
                ""
            } else {
                ". What is later ends with its expiry"
            };
            Finding {
                snapshot,
                finding: "archived",
                detail: format!("its history is archived through snapshot {snapshot}{rest}"),
            }
        }
        None => {
            let detail =
                "the archive does not have it, so its history ends with expiry. archive_history adds it".to_owned();
            Finding { snapshot: history.range.end, finding: "not_archived", detail }
        }
    }))
}

/// A table that one commit empties and the next fills has no updates, even by key.
fn check_reloads(history: &History, steps: &[Step], replaces: bool, found: &mut Vec<Finding>) -> Result<()> {
    let with_rows: Vec<&Step> = steps.iter().filter(|step| step.old_rows || step.new_rows).collect();
    for (step, next) in with_rows.iter().zip(with_rows.iter().skip(1)) {
        let (Some(era), at) = (step.new, step.snapshot.id) else { continue };
        let may_empty = if step.old.is_none() { replaces } else { !step.new_rows };
        if !may_empty || !next.new_rows || next.old_rows || !history.storage(era)?.may_be_empty(at)? {
            continue;
        }
        let state = history.net_step(None, at)?;
        if !history.has_rows(&state, Side::New)? && (step.old.is_none() || history.has_rows(step, Side::Old)?) {
            let detail = format!(
                "the table was emptied here and filled at snapshot {}, so every row shows as deleted and inserted. Do \
                 both in one transaction, or use db_write in mode 'sync'",
                next.snapshot.id
            );
            found.push(Finding { snapshot: at, finding: "emptied", detail });
        }
    }
    Ok(())
}

fn check_commit(history: &Arc<History>, step: &Step, amendments: &[Amendment], found: &mut Vec<Finding>) -> Result<()> {
    let snapshot = &step.snapshot;
    let mut add = |finding, detail: String| found.push(Finding { snapshot: snapshot.id, finding, detail });
    if let Some(blur) = step.blur {
        let finding = match blur {
            Blur::Expired(..) if snapshot.id == history.lake.oldest => "expired_start",
            Blur::Expired(..) => "expired_gap",
            Blur::Lost(loss) => LossKind::WORDS[loss.kind as usize].1,
            Blur::Reused(_) => "archive_mismatch",
        };
        add(finding, blur.cause(&history.table.display_name()));
    }
    let blank = |text: &Option<String>| text.as_deref().is_none_or(|text| text.trim().is_empty());
    if (blank(&snapshot.author) || blank(&snapshot.commit_message)) && history.is_own_change(step)? {
        if blank(&snapshot.author) {
            add("missing_author", "the commit names no author. set_snapshot_metadata can fill it in".to_owned());
        }
        if blank(&snapshot.commit_message) {
            add("missing_message", "the commit has no message. set_snapshot_metadata can fill it in".to_owned());
        }
    }
    for amendment in amendments.iter().filter(|amendment| amendment.snapshot == snapshot.id) {
        let how = if amendment.old_value.is_some() { "overwritten" } else { "filled in" };
        let by = amendment.amended_by.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
        add("amended", format!("{} was {how} after the commit{by}. See snapshot_amendments", amendment.field));
    }
    Ok(())
}

fn check_rowids(history: &Arc<History>, steps: Vec<Step>, found: &mut Vec<Finding>) -> Result<()> {
    let (db, table) = (&history.lake.db, history.table.display_name());
    for (snapshot, doubt) in history.rowid_doubts(steps)? {
        let finding = if doubt == Doubt::Repeated { "repeated_rowids" } else { "renumbered_rows" };
        found.push(Finding {
            snapshot,
            finding,
            detail: format!("{}. A key pairs them", doubt.cause(&table, snapshot)),
        });
    }
    let end = history.range.end;
    if !history.rowids_hold()? {
        let detail = format!("{}. A key does", Doubt::Outdated.cause(&table, end));
        found.push(Finding { snapshot: end, finding: "archived_by_key", detail });
        return Ok(());
    }
    if let Some((state, _)) = history.era_at(end).map(|_| history.state(end)).transpose()?.flatten() {
        for facts in probe(db, &state, &[], &history.fields, false)? {
            let detail = |rowid| format!("several rows of {table} have {rowid}, so only a key tells them apart");
            found.extend(facts.repeated.map(|rowid| Finding {
                snapshot: SnapshotId(facts.step),
                finding: "repeated_rowids",
                detail: detail(rowid),
            }));
        }
    }
    Ok(())
}

impl History {
    /// The part of it that DuckLake itself still has, if any.
    fn while_live(self: &Arc<Self>) -> Result<Option<Arc<Self>>> {
        let live = self.lake.live();
        let table =
            live.objects().iter().find(|own| (own.id, own.span.begin) == (self.table.id, self.table.span.begin));
        match (table, live.snapshot_before(self.range.end.next())?) {
            _ if self.lake.last_expired().is_none() => Ok(Some(self.clone())),
            (Some(table), Some(end)) => {
                Self::open(live, table.clone(), Range { end, ..self.range }, self.options.clone()).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Each of these steps whose rows cannot be trusted to pair by rowid.
    pub(super) fn rowid_doubts(self: &Arc<Self>, steps: Vec<Step>) -> Result<Vec<(SnapshotId, Doubt)>> {
        let (mut changes, mut doubts) = (self.changes_in(steps, ChangeTypes::UPDATES)?, Vec::new());
        while let Some((batch, steps)) = changes.next_batch()? {
            doubts.extend(restarted(&steps));
            doubts.extend(self.doubts(&steps, &probe_rowids(&self.lake.db, &batch, &self.fields)?)?);
        }
        Ok(doubts)
    }

    /// Whether a user's commit changed the table. A flush of inlined deletes is logged as a delete, and is none.
    fn is_own_change(&self, step: &Step) -> Result<bool> {
        if step.blur.is_some() {
            return Ok(self.acts(&step.snapshot)?.is_change());
        }
        let touch = step.new.map(|era| step.snapshot.touch(self.eras[era].table().id)).unwrap_or_default();
        Ok(step.structural
            || step.new_rows
            || (touch.deleted && !touch.deleted_from_files)
            || self.has_rows(step, Side::Old)?)
    }

    fn has_rows(&self, step: &Step, side: Side) -> Result<bool> {
        let Some(batch) = self.batch(std::slice::from_ref(step))? else { return Ok(false) };
        let rows = batch.side(side, "rows", &[], &self.fields, false)?;
        Ok(!self.lake.db.query(&format!("SELECT 1 FROM ({rows}) LIMIT 1"))?.is_empty())
    }
}
