//! The cells that differ between the two ends of a range, each with the commit that last changed it.

use std::sync::Arc;

use super::blame_log::log_changes;
use super::commits::Commits;
use super::credit::Credit;
use super::{History, Options, Step};
use crate::diff::{ChangeTypes, Need, Pairs, Side};
use crate::host::Result;
use crate::sql::{Rel, fill};

const NET: &str = "temp.lakeledger_net";

/// A cell that no edit explains came with its row's key or rowid, which another row had before.
const KEPT: &str = "
    SELECT * EXCLUDE (step, began, holder), coalesce(step, began) AS step FROM ({blamed}) LEFT JOIN (
        SELECT {new} AS holder, coalesce(max(step) FILTER ({new} IS DISTINCT FROM {old}), max(step)) AS began
        FROM temp.lakeledger_log WHERE id IS DISTINCT FROM old_id GROUP BY holder
    ) ON holder = {current}";

/// A deleted row is followed forward through its identities, and its key may have come back and gone again.
const DELETED: &str = "
    WITH RECURSIVE
    gone AS (SELECT * EXCLUDE (step), {id} AS origin FROM {net} WHERE kind = 'delete'),
    ends AS MATERIALIZED (
        SELECT old_id, id, step, lag(step, 1, -1) OVER (PARTITION BY old_id ORDER BY step ASC) AS since
        FROM temp.lakeledger_log WHERE old_id IS DISTINCT FROM id AND old_id IS NOT NULL
    ),
    lives(origin, id, step, counts) AS (
        SELECT DISTINCT origin, origin, -1::BIGINT, false FROM gone
        UNION
        SELECT origin, ends.id, ends.step, {ends_key} FROM lives JOIN ends ON lives.id = old_id
        WHERE since <= lives.step AND lives.step < ends.step
    ),
    last AS (
        SELECT origin, max(step) AS step FROM (
            SELECT origin, step FROM lives WHERE counts
            UNION ALL SELECT origin, ends.step FROM gone JOIN ends ON {same_key}
        ) GROUP BY origin
    )
    SELECT *, unnest(changed) AS position FROM gone LEFT JOIN last USING (origin)";

impl History {
    /// The pairs between the ends, and their cells as in [`Pairs::cells`], whose `step` is the commit to credit.
    ///
    /// The cells are in temp tables, which the next call replaces. `steps` are all those of the range.
    pub fn credited_cells(self: &Arc<Self>, steps: &[Step], types: ChangeTypes) -> Result<Option<(Pairs, Rel)>> {
        let (db, mut changes) =
            (&self.lake.db, self.changes_in(vec![self.across(steps)?], types)?.needing(Need::Cells));
        let Some(net) = changes.next().transpose()? else { return Ok(None) };
        // The key is checked after the last batch.
        changes.try_for_each(|batch| batch.map(drop))?;
        db.execute(&format!("CREATE OR REPLACE TEMP TABLE {NET} AS {}", net.pairs.rows()))?;
        if db.value(&format!("SELECT count(*) = 0 FROM {NET}"))? {
            return Ok(None);
        }
        // A row may have been edited outside the filter, and a cell's last edit may be within the tolerance.
        let options = Options { row_filter: None, comparison: Default::default(), ..self.options.clone() };
        let (exact, absences) =
            (Self::open(&self.lake, self.table.clone(), self.range, options)?, self.absences(steps));
        log_changes(&exact, steps, &absences)?;
        let credit = Credit::new(self, &net, &absences);
        let blamed = credit.cells(&format!("FROM {NET} WHERE kind <> 'delete'"), "changed")?;
        credit.refuse_doubts(&blamed)?;
        let [new, old, current] = ["id", "old_id", "current"].map(|id| self.holder(id));
        let kept = fill(KEPT, &[("blamed", &blamed), ("new", &new), ("old", &old), ("current", &current)]);
        let cells = format!("FROM ({kept}) UNION ALL BY NAME FROM ({})", self.deleted(&net)?);
        Ok(Some((net.pairs, Rel::new("cells", cells))))
    }

    /// The step from just before the first of these to the range's end.
    fn across(self: &Arc<Self>, steps: &[Step]) -> Result<Step> {
        let from = match steps.first().filter(|first| first.old.is_some()) {
            // The oldest snapshot has nothing before it.
            Some(first) => Some(first.window.before.max(self.lake.oldest)),
            None => self.range.start.map(|start| self.lake.snapshot_before(start)).transpose()?.flatten(),
        };
        from.map_or_else(|| self.net_step(None, self.range.end), |from| self.net_step_checked(from, self.range.end))
    }

    /// The part of an identity that a reload keeps. An identity is the rowid, a comma, and then any key.
    fn holder(&self, id: &str) -> String {
        if self.fields.key.is_empty() { id.to_owned() } else { format!("regexp_replace(decode({id}), '^[^,]*', '')") }
    }

    fn deleted(&self, net: &Commits) -> Result<String> {
        let [origin, old, new] = ["origin", "old_id", "ends.id"].map(|id| self.holder(id));
        let same_key = if self.fields.key.is_empty() { "false".into() } else { format!("{origin} = {old}") };
        let (id, ends_key) = (self.identity(net, Side::Old)?, format!("{new} IS DISTINCT FROM {old}"));
        Ok(fill(DELETED, &[("id", &id), ("net", NET), ("same_key", &same_key), ("ends_key", &ends_key)]))
    }
}
