//! `check_history`: what stands between a table and a complete audit trail.

use std::sync::Arc;

use super::probe::{Doubt, probe, probe_rowids};
use super::steps::Blur;
use super::{ChangeTypes, History, Options, Step};
use crate::host::{Call, Function, Parameter, Plan, Result, Rows, Value, columns};
use crate::lake::store::{self, Amendment};
use crate::lake::{DUCKLAKE_NAME, Lake, Object, ObjectKind, RANGE, Range, SnapshotId, locate_all};

pub const FUNCTION: Function = Function {
    name: "check_history",
    positional: &[Parameter::any("tables")],
    named: &[RANGE, DUCKLAKE_NAME],
    description: "Lists what weakens these tables' history: expired snapshots, rebuilds, unsound rowids, commits with no \
                  author or message, amendments and expired tags. No rows means that it found none.",
    example: "FROM check_history('*')",
    plan,
};

pub struct Finding {
    pub snapshot: SnapshotId,
    pub finding: &'static str,
    pub detail: String,
}

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let (lake, tables) = locate_all(call, |lake| Ok(lake.head), |location, _| location.table(call))?;
    let (range, options) = (lake.range(&call.args)?, Options::of(call)?);
    let result = columns(&["table_name VARCHAR", "snapshot_id BIGINT", "finding VARCHAR", "detail VARCHAR"]);
    Ok(Plan::new(result, move |_| {
        let row = |table: Option<String>, found: Finding| -> Vec<Value> {
            vec![table.into(), found.snapshot.into(), found.finding.into(), found.detail.into()]
        };
        let (amendments, mut rows) = (store::amendments(&lake)?, Vec::new());
        for table in tables.iter().filter(|table| table.kind == ObjectKind::Table) {
            let found = findings(&lake, table, range, &options, &amendments)?;
            rows.extend(found.into_iter().map(|found| row(Some(table.display_name()), found)));
        }
        rows.extend(expired_tags(&lake, range)?.into_iter().map(|found| row(None, found)));
        Ok(Rows::values(rows))
    }))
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

/// Looks at the table and at each that it replaced, by rowid, whatever key is stored.
pub fn findings(
    lake: &Lake,
    table: &Object,
    range: Range,
    options: &Options,
    amendments: &[Amendment],
) -> Result<Vec<Finding>> {
    let (lineage, mut found) = (lake.lineage(table), Vec::new());
    let options = Options { key: Some(Vec::new()), strict: false, ..options.clone() };
    for (index, names) in lineage.chunk_by(|a, b| a.id == b.id).enumerate() {
        let (began, last) = (names[0].span.begin, &names[names.len() - 1]);
        if index > 0 && range.contains(began) {
            let detail =
                "the table was replaced by a new one, so only a key follows its rows across this snapshot".to_owned();
            found.push(Finding { snapshot: began, finding: "rebuilt", detail });
        }
        let history =
            History::open(lake, last.clone(), range, Options { minds_predecessors: index == 0, ..options.clone() })?;
        let steps = history.all_steps()?;
        for step in &steps {
            check_commit(&history, step, amendments, &mut found)?;
        }
        check_rowids(&history, steps, &mut found)?;
    }
    found.sort_by_key(|finding| (finding.snapshot, finding.finding));
    // A rebuild is a step of both tables.
    found.dedup_by(|a, b| (a.snapshot, a.finding, &a.detail) == (b.snapshot, b.finding, &b.detail));
    Ok(found)
}

fn check_commit(history: &Arc<History>, step: &Step, amendments: &[Amendment], found: &mut Vec<Finding>) -> Result<()> {
    let snapshot = &step.snapshot;
    let mut add = |finding, detail: String| found.push(Finding { snapshot: snapshot.id, finding, detail });
    if let Some(blur) = step.blur {
        let finding = if matches!(blur, Blur::Expired(..)) { "expired_gap" } else { "folded_deletes" };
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
    if let Some((state, _)) = history.era_at(end).map(|_| history.state(end)).transpose()?.flatten() {
        for facts in probe(db, &state, &[], &history.fields, false)? {
            let detail = |rowid| format!("several rows of {table} have {rowid}, so only a key tells them apart");
            found.extend(facts.repeated.map(|rowid| Finding {
                snapshot: facts.step,
                finding: "repeated_rowids",
                detail: detail(rowid),
            }));
        }
    }
    Ok(())
}

impl History {
    /// Each of these steps whose rows cannot be trusted to pair by rowid.
    pub(super) fn rowid_doubts(self: &Arc<Self>, steps: Vec<Step>) -> Result<Vec<(SnapshotId, Doubt)>> {
        let (mut changes, mut doubts) = (self.changes_in(steps, ChangeTypes::UPDATES)?, Vec::new());
        while let Some((batch, _)) = changes.next_batch()? {
            doubts.extend(self.doubts(&batch, &probe_rowids(&self.lake.db, &batch, &self.fields)?)?);
        }
        Ok(doubts)
    }

    /// Whether a user's commit changed the table. A flush of inlined deletes is logged as a delete, and is none.
    fn is_own_change(&self, step: &Step) -> Result<bool> {
        let touch = step.new.map(|era| step.snapshot.touch(self.eras[era].table().id)).unwrap_or_default();
        if step.blur.is_some() {
            return Ok(touch.is_change() || self.is_named_at(step.snapshot.id));
        }
        if step.structural || touch.inserted || !touch.deleted_from_files {
            return Ok(true);
        }
        let Some(batch) = self.batch(std::slice::from_ref(step))? else { return Ok(false) };
        let rows = batch.side(crate::lake::scan::Side::Old, &[], &self.fields, false)?;
        Ok(!self.lake.db.query(&format!("SELECT 1 FROM ({rows}) LIMIT 1"))?.is_empty())
    }
}
