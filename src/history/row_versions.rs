//! Each version of each row, from the snapshot that gave it its values to the one that took them away.
//!
//! No row is followed. Each commit opens and closes some values, and equal ones within a commit cancel. So the versions
//! that are open at a snapshot are the table as of it, whatever a reload did to the rowids.

use std::sync::Arc;

use super::commits::{Commits, commits};
use super::pairing::Doubt;
use super::steps::Blur;
use super::{History, Step};
use crate::diff::{Batch, ChangeTypes, Field, Side, fingerprint};
use crate::host::{Query, Result, Rows};
use crate::lake::SnapshotId;
use crate::sql::{fill, join};

const EVENTS: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_versions (mark BLOB, step BIGINT, net BIGINT, deletes BIGINT, rid BIGINT{columns})";

const LOG: &str = "
    INSERT INTO temp.lakeledger_versions
    SELECT {mark} AS mark, step, sum(sign) AS net, count(*) FILTER (sign = 0), min(rid){values}
    FROM ({events}) GROUP BY mark, step HAVING net <> 0";

/// Of equal rows, the first to open is the first to close.
const VERSIONS: &str = "
    WITH events AS MATERIALIZED (
        SELECT *, row_number() OVER (PARTITION BY mark, net > 0 ORDER BY step ASC, nth ASC) AS turn
        FROM (SELECT *, unnest(range(abs(net))) AS nth FROM temp.lakeledger_versions)
    ), commits AS MATERIALIZED ({commits})
    SELECT {values}opened.step, closed.step, began.snapshot_time, ended.snapshot_time,
           CASE WHEN closed.nth < closed.deletes THEN 'delete' WHEN closed.step IS NOT NULL THEN 'update' END,
           began.author, began.commit_message, opened.rid
    FROM (FROM events WHERE net > 0) opened
    LEFT JOIN (SELECT mark, turn, step, nth, deletes FROM events WHERE net < 0) closed USING (mark, turn)
    LEFT JOIN commits began ON began.step = opened.step
    LEFT JOIN commits ended ON ended.step = closed.step
    WHERE closed.step IS NULL OR closed.step >= {start}";

impl History {
    /// The chosen columns and those of the key, in the table's order.
    pub fn versioned_fields(&self) -> Vec<Field> {
        let unchosen = |key: &&Field| self.fields.shown.iter().all(|field| field.thread != key.thread);
        self.fields.key.iter().filter(unchosen).chain(&self.fields.shown).cloned().collect()
    }

    /// Its columns are those of `table_row_versions`. The history's range has no start, so that a version that is older
    /// than `start` has its own beginning.
    pub fn row_versions(self: &Arc<Self>, start: Option<SnapshotId>) -> Result<Rows> {
        if start.is_some_and(|start| start > self.range.end) {
            return Ok(Rows::values(Vec::new()));
        }
        let (db, fields, start) = (&self.lake.db, self.versioned_fields(), start.unwrap_or_default());
        let mut steps = self.all_steps()?;
        let blurred = steps.iter().rfind(|step| step.blur.is_some() && step.snapshot.id < start);
        let origin = blurred.map_or(self.lake.oldest, |step| step.snapshot.id);
        steps.retain(|step| step.snapshot.id > origin);
        let refusal = steps.iter().find_map(|step| step.refusal(&self.table.display_name(), &self.options));
        refusal.filter(|_| self.options.strict).map_or(Ok(()), Err)?;
        let by_rowid = self.fields.key.is_empty() && self.rowids_hold()?;
        if self.fields.key.is_empty() && !by_rowid && self.options.strict {
            return Err(self.refuse(self.range.end, Doubt::Outdated));
        }
        let columns = fields.iter().enumerate().map(|(at, field)| format!(", v{at} {}", field.column.sql_type()));
        db.execute(&fill(EVENTS, &[("columns", &join(columns, ""))]))?;
        let log = Log { history: self, fields: &fields, by_rowid };
        // Nobody is named for the rows that were there before the first step.
        let unnamed = |step| Step { blur: Some(Blur::Expired(origin, origin)), ..step };
        let first = self.exists_at(origin).then(|| self.step_to(origin).map(unnamed)).transpose()?;
        log.write(log.state(origin, origin, 1)?)?;
        log.steps(&steps, start)?;
        let commits = commits(&first.into_iter().chain(steps).collect::<Vec<_>>()).to_string();
        let values = join((0..fields.len()).map(|at| format!("opened.v{at}, ")), "");
        let sql = fill(VERSIONS, &[("commits", &commits), ("values", &values), ("start", &start.to_string())]);
        let key = self.fields.key.iter().filter_map(|key| fields.iter().position(|field| field.thread == key.thread));
        let rowid = self.fields.key.is_empty().then_some(fields.len() + 7);
        Ok(Rows::query(Query::new(sql, key.chain(rowid).chain([fields.len()]).collect())))
    }

    /// Whether a step changes these rows' values without writing them.
    fn reshapes(&self, step: &Step) -> Result<bool> {
        let (Some(old), Some(new), true) = (step.old, step.new, step.structural) else { return Ok(false) };
        let (had, has) =
            (self.eras[old].columns_at(step.window.before)?, self.eras[new].columns_at(step.window.after)?);
        Ok(self.fields.shown.iter().chain(self.fields.matched_or_filtered()).any(|field| {
            match [&had, &has].map(|all| all.iter().find(|(thread, _)| *thread == field.thread)) {
                [Some((_, was)), Some((_, is))] if old == new => was.shape != is.shape,
                [Some((_, was)), Some((_, is))] => was.sql_type() != is.sql_type(),
                [was, is] => was.or(is).is_some(),
            }
        }))
    }
}

/// An event is `step, rid, sign` and the values. A sign of 0 marks a row that was deleted, and not updated.
struct Log<'a> {
    history: &'a Arc<History>,
    fields: &'a [Field],
    by_rowid: bool,
}

impl Log<'_> {
    fn steps(&self, steps: &[Step], start: SnapshotId) -> Result<()> {
        let (history, mut reshaping) = (self.history, Vec::new());
        for step in steps {
            reshaping.extend(history.reshapes(step)?.then_some(step));
        }
        let (earlier, within) = steps.split_at(steps.partition_point(|step| step.snapshot.id < start));
        let changes = |steps: &[Step]| history.changes_in(steps.to_vec(), ChangeTypes::ALL);
        for batch in changes(earlier)?.despite_repeated_keys().chain(changes(within)?) {
            let Commits { pairs, steps } = batch?;
            let deleted = self.select(0, |field| pairs.typed(Side::Old, field));
            let mut events = vec![format!("SELECT step, {deleted} FROM ({}) WHERE kind = 'delete'", pairs.rows())];
            match reshaping.iter().position(|step| step.snapshot.id == steps[0].snapshot.id) {
                Some(at) => events.extend(self.states(reshaping.swap_remove(at))?),
                None => {
                    events.push(self.side(&pairs.batch, Side::Old, "step", -1)?);
                    events.push(self.side(&pairs.batch, Side::New, "step", 1)?);
                }
            }
            self.write(events)?;
        }
        reshaping.into_iter().try_for_each(|step| self.write(self.states(step)?))
    }

    fn select(&self, sign: i32, value: impl Fn(&Field) -> String) -> String {
        let values = self.fields.iter().enumerate().map(|(at, field)| format!(", {} AS v{at}", value(field)));
        format!("rid, {sign} AS sign{}", join(values, ""))
    }

    fn side(&self, batch: &Batch, side: Side, step: &str, sign: i32) -> Result<String> {
        let rows = batch.side(side, "images", &Vec::from_iter(0..batch.slots.len()), &self.history.fields, true)?;
        let values = self.select(sign, |field| batch.typed(side, field, |at| format!("images.v{at}")));
        Ok(format!("SELECT {step} AS step, {values} FROM ({rows}) images"))
    }

    fn state(&self, at: SnapshotId, step: SnapshotId, sign: i32) -> Result<Vec<String>> {
        let state = self.history.era_at(at).map(|_| self.history.state(at)).transpose()?.flatten();
        state.iter().map(|(batch, _)| self.side(batch, Side::New, &format!("{step}::BIGINT"), sign)).collect()
    }

    fn states(&self, step: &Step) -> Result<Vec<String>> {
        let (before, after) = (step.window.before, step.snapshot.id);
        Ok([self.state(before, after, -1)?, self.state(after, after, 1)?].concat())
    }

    fn write(&self, events: Vec<String>) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let values = self.fields.iter().enumerate().map(|(at, field)| (format!("v{at}"), field.column.sql_type()));
        let mark = fingerprint(self.by_rowid.then(|| ("rid".into(), "BIGINT".into())).into_iter().chain(values));
        let values = join((0..self.fields.len()).map(|at| format!(", first(v{at})")), "");
        let parts = [("mark", &*mark), ("values", &values), ("events", &events.join("\nUNION ALL\n"))];
        self.history.lake.db.execute(&fill(LOG, &parts)).map(drop)
    }
}
