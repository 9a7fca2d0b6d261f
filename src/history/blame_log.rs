//! Logs every change under its row's identity, in a temp table from which blame follows each row back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::commits::Commits;
use super::pairing::Doubt;
use super::{History, Step};
use crate::diff::{
    ChangeTypes, Missing, Need, Pairing, Pairs, Side, Thread, carry, convert, differs, without_added_fields,
};
use crate::host::Result;
use crate::lake::SnapshotId;
use crate::sql::{fill, join};

const LOG: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_log (
        step BIGINT, kind VARCHAR, rid BIGINT, id BLOB, old_id BLOB, threads INTEGER[], entered BOOLEAN, doubted BOOLEAN
    )";

const LOG_BATCH: &str = "
    INSERT INTO temp.lakeledger_log
    SELECT step, kind, rid, CASE WHEN kind <> 'delete' THEN {id} END, CASE WHEN kind <> 'insert' THEN {old_id} END,
           CASE WHEN kind = 'update' THEN list_select({threads}, list_transform(changed, lambda slot: slot + 1)) END,
           kind = 'update' AND old_hit IS NOT TRUE, doubted
    FROM ({pairs})";

/// A column that comes back edits the cells that differ from what they were when it left.
const LOG_RETURN: &str = "
    INSERT INTO temp.lakeledger_log
    SELECT {step}, 'update', rid, {id}, {id}, [{thread}], false, doubted FROM ({pairs})
    WHERE kind = 'insert' OR kind = 'update' AND (list_contains(changed, {position}) OR doubted)";

/// A struct's new field edits the cells in which it is not NULL, as its default makes it.
const LOG_DEFAULTS: &str = "
    INSERT INTO temp.lakeledger_log
    SELECT {step}, 'update', rid, {id}, {id}, [{thread}], false, false FROM ({pairs}) WHERE {differs}";

/// Where only the key follows a row, nothing tells apart two that had one key at once, though they came one at a time.
const DOUBT_TWINS: &str = "
    INSERT INTO temp.lakeledger_log
    SELECT step, 'update', NULL, id, id, [], false, true FROM (
        SELECT id, step, sum(sign) AS net, sum(kept) AS kept FROM (
            SELECT id, step, 1 AS sign, 0 AS kept FROM temp.lakeledger_log
            UNION ALL SELECT old_id, step, -1, 0 FROM temp.lakeledger_log
            UNION ALL SELECT {id}, NULL, 0, 1 FROM ({state})
        ) WHERE id IS NOT NULL GROUP BY id, step
    )
    QUALIFY sum(kept - net) OVER (PARTITION BY id ORDER BY step DESC NULLS FIRST) + greatest(net, 0) > 1 AND step IS NOT NULL";

pub(super) fn log_changes(history: &Arc<History>, steps: &[Step], absences: &[Absence]) -> Result<()> {
    let db = &history.lake.db;
    let changes = |steps: Vec<Step>, need| -> Result<_> {
        Ok(history.changes_in(steps, ChangeTypes::ALL)?.needing(need).despite_repeated_keys().in_large_batches())
    };
    db.execute(LOG)?;
    // The step that made the table is credited as the one that brought each column, so its rows need no entries.
    let goes_by_key_alone = history.goes_by_key_alone()?;
    let made = steps.first().is_some_and(|first| first.old.is_none() && first.structural && !goes_by_key_alone);
    for batch in changes(steps[usize::from(made)..].to_vec(), Need::Moves)? {
        let batch = batch?;
        let (pairs, rows) = (&batch.pairs, batch.pairs.with_moved_rows().to_string());
        let (id, old_id) = (history.identity(&batch, Side::New)?, history.identity(&batch, Side::Old)?);
        let returning =
            absences.iter().filter(|gap| gap.last_seen.is_some() && gap.until == batch.steps[0].snapshot.id);
        let threads = threads(pairs, &returning.map(|gap| gap.thread).collect::<Vec<_>>());
        let values = [("id", &*id), ("old_id", &old_id), ("threads", &threads), ("pairs", &rows)];
        db.execute(&fill(LOG_BATCH, &values))?;
    }
    for gap in absences.iter().filter(|gap| gap.last_seen.is_some()) {
        for batch in changes(vec![history.net_step(gap.last_seen, gap.until)?], Need::Rows)? {
            let batch = batch?;
            let (pairs, rows) = (&batch.pairs, batch.pairs.with_moved_rows().to_string());
            let Some(position) = pairs.batch.slots.iter().position(|slot| slot.field.thread == gap.thread) else {
                continue;
            };
            let values: [(&str, &str); 5] = [
                ("step", &gap.until.to_string()),
                ("id", &history.identity(&batch, Side::New)?),
                ("thread", &gap.thread.0.to_string()),
                ("position", &position.to_string()),
                ("pairs", &rows),
            ];
            db.execute(&fill(LOG_RETURN, &values))?;
        }
    }
    steps.iter().try_for_each(|step| log_defaults(history, step))?;
    if goes_by_key_alone {
        if let Some(now) = history.inserts_at(history.range.end)? {
            let (id, state) = (history.identity(&now, Side::New)?, now.pairs.with_moved_rows().to_string());
            db.execute(&fill(DOUBT_TWINS, &[("id", &id), ("state", &state)]))?;
        }
    } else if history.options.strict && !history.rowids_hold()? {
        return Err(history.refuse(history.range.end, Doubt::Outdated));
    }
    Ok(())
}

fn log_defaults(history: &History, step: &Step) -> Result<()> {
    let Some(era) = step.new.filter(|_| step.structural && step.old == step.new) else { return Ok(()) };
    let had = history.eras[era].columns.at(step.window.before)?;
    for (thread, is) in history.eras[era].columns_at(step.window.after)? {
        let Some(was) = had.iter().find(|was| !is.children().is_empty() && was.id == is.id) else { continue };
        if !is.any(&|part| part.initial_default.is_some() && !was.any(&|old| old.id == part.id)) {
            continue;
        }
        let Some(rows) = history.inserts_at(step.window.after)? else { continue };
        let Some(at) = rows.pairs.batch.slots.iter().position(|slot| slot.field.thread == thread) else { continue };
        let (value, kept, sql_type) = (format!("n{at}"), without_added_fields(&is, was), is.sql_type());
        let blanked = convert(&convert(&value, &is, &kept, Missing::Null), &kept, &is, Missing::Null);
        let values: [(&str, &str); 5] = [
            ("step", &step.snapshot.id.to_string()),
            ("id", &history.identity(&rows, Side::New)?),
            ("thread", &thread.0.to_string()),
            ("pairs", &rows.pairs.with_moved_rows().to_string()),
            ("differs", &differs(&blanked, &sql_type, &value, &sql_type)),
        ];
        history.lake.db.execute(&fill(LOG_DEFAULTS, &values))?;
    }
    Ok(())
}

/// Each slot's thread, or -1 for those that are `left_out`.
fn threads(pairs: &Pairs, left_out: &[Thread]) -> String {
    let number = |thread: Thread| if left_out.contains(&thread) { -1 } else { thread.0 as i64 };
    format!("[{}]::INTEGER[]", join(pairs.batch.slots.iter().map(|slot| number(slot.field.thread)), ", "))
}

/// A time without a column, which the step `until` ended.
pub(super) struct Absence {
    pub thread: Thread,
    /// The last version with the column, unless it had none or that has expired.
    pub last_seen: Option<SnapshotId>,
    pub until: SnapshotId,
}

impl History {
    /// The table at a version, as inserts.
    pub(super) fn inserts_at(&self, at: SnapshotId) -> Result<Option<Commits>> {
        let (db, fields) = (&self.lake.db, &self.fields);
        let Some((batch, step)) = self.state(at)? else { return Ok(None) };
        let batch = batch.around_hits(db, fields)?.unwrap_or(batch).weighed(db, fields)?;
        Ok(Some(Commits { pairs: Pairs::new(batch, &Pairing::NEVER, fields, ChangeTypes::ALL)?, steps: vec![step] }))
    }

    pub(super) fn absences(&self, steps: &[Step]) -> Vec<Absence> {
        let (mut found, mut left) = (Vec::new(), HashMap::new());
        let shown: HashSet<Thread> =
            self.fields.compared.iter().filter(|field| field.live).map(|field| field.thread).collect();
        let present = |era: Option<usize>, at| -> BTreeSet<Thread> {
            let stints = era.into_iter().flat_map(|era| &self.eras[era].stints);
            stints
                .filter(|stint| stint.span.contains(at) && shown.contains(&stint.thread))
                .map(|stint| stint.thread)
                .collect()
        };
        for step in steps.iter().filter(|step| step.structural) {
            let (had, has) = (present(step.old, step.window.before), present(step.new, step.window.after));
            left.extend(had.difference(&has).map(|&thread| (thread, step.window.before)));
            for &thread in has.difference(&had) {
                let last_seen = left.remove(&thread).filter(|_| step.old.is_some());
                found.push(Absence { thread, last_seen, until: step.snapshot.id });
            }
        }
        found
    }

    fn goes_by_key_alone(&self) -> Result<bool> {
        Ok(!self.fields.key.is_empty() && !self.rowids_hold()?)
    }

    /// Adding or dropping a column logs no change. So until an era's last column of a key's thread was added, that
    /// part counts as that column's default.
    pub(super) fn identity(&self, Commits { pairs, steps }: &Commits, side: Side) -> Result<String> {
        let [old, new] = steps[0].eras().unwrap_or_default();
        let (rid, index) = if side == Side::Old { ("old_rid", old) } else { ("rid", new) };
        let rid = if self.goes_by_key_alone()? { "0" } else { rid };
        let (era, mut parts) = (&self.eras[index], String::new());
        for field in &self.fields.key {
            let slot = pairs.batch.position(field).map(|at| &pairs.batch.slots[at]);
            let read = slot.and_then(|slot| if side == Side::Old { slot.was.as_ref() } else { Some(&slot.new) });
            let value = match era.column_at(field.thread, era.last(self.range.end))? {
                Some(last) if read.is_some_and(|read| read.id == last.id) => pairs.typed(side, field),
                Some(last) => {
                    carry(last.initial_value(), &last, &self.replacements(field, index, &last), &field.column)
                }
                None => "NULL".to_owned(),
            };
            parts += &format!(", ({value})::VARCHAR");
        }
        Ok(if parts.is_empty() {
            format!("encode({rid}::VARCHAR)")
        } else {
            format!("encode([{rid}::VARCHAR{parts}]::VARCHAR)")
        })
    }
}
