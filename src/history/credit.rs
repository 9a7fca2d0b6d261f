//! Follows rows back through the log of changes, to the commit that last changed each of their cells.
//!
//! Every change is logged under its row's identity, which is its rowid and its key. An insert, or an update that
//! changes either, starts a new stretch of the row's life. Each current row is followed back through its stretches.

use super::History;
use super::blame_log::Absence;
use super::commits::Commits;
use crate::diff::{Side, Slot, describe_key};
use crate::host::{Result, Value};
use crate::lake::SnapshotId;
use crate::sql::{self, fill, join};

/// Only an identity that some row took on or gave up needs following. Any other's last insert outweighs all before it.
///
/// A row's edits become two lists, as a join for each cell would cost most of the time.
const LIVES: &str = "
    WITH RECURSIVE
    traded AS MATERIALIZED (SELECT unnest([id, old_id]) AS id FROM temp.lakeledger_log WHERE id <> old_id),
    followed AS MATERIALIZED (FROM temp.lakeledger_log SEMI JOIN traded USING (id)),
    starts AS MATERIALIZED (SELECT id, step, old_id FROM followed WHERE id IS DISTINCT FROM old_id),
    links AS MATERIALIZED (
        SELECT id, step, owner AS old_id, coalesce(max(start) OVER (PARTITION BY owner ORDER BY place ASC), -1) AS old_step
        FROM (
            SELECT id AS owner, 2 * step + 1 AS place, step AS start, NULL AS id, step FROM starts
            UNION ALL SELECT old_id, 2 * step, NULL, id, step FROM starts WHERE old_id IS NOT NULL
        )
        QUALIFY id IS NOT NULL
    ),
    lives(current, id, step) AS (
        SELECT id, id, coalesce(max(starts.step), -1) FROM followed LEFT JOIN starts USING (id) GROUP BY id
        UNION ALL
        SELECT current, old_id, old_step FROM lives JOIN links USING (id, step)
    ),
    events AS (
        SELECT id, step AS snapshot, kind, threads, doubted,
               coalesce(max(step) FILTER (id IS DISTINCT FROM old_id) OVER (PARTITION BY id ORDER BY step ASC), -1) AS began
        FROM followed
    ),
    owned AS MATERIALIZED (
        SELECT current, snapshot, kind, threads, doubted FROM events JOIN lives ON events.id = lives.id AND began = step
        UNION ALL
        SELECT id, step, kind, threads, doubted FROM temp.lakeledger_log ANTI JOIN traded USING (id) WHERE kind <> 'delete'
    ),
    inserted AS (
        SELECT current, max(snapshot) FILTER (kind = 'insert') AS inserted, max(snapshot) FILTER (doubted) AS doubted_at
        FROM owned WHERE kind = 'insert' OR doubted GROUP BY current
    ),
    edited AS (
        SELECT current, list(place) AS places, list(snapshot) AS edits FROM (
            SELECT current, thread, max(snapshot) AS snapshot
            FROM (SELECT current, snapshot, unnest(threads) AS thread FROM owned) GROUP BY current, thread
        ) JOIN {places} USING (thread) GROUP BY current
    )
    FROM inserted FULL JOIN edited USING (current)";

const CELLS: &str = "
    SELECT * EXCLUDE (places, edits),
           greatest(inserted, edits[list_position(places, position)], ({added})[position + 1]{returns}) AS step
    FROM (SELECT *, unnest({positions}) AS position FROM ({rows}))";

/// An edit after the doubt settles it.
const DOUBTED: &str =
    "SELECT doubted_at, {key} FROM ({cells}) WHERE doubted_at >= coalesce(step, -1) ORDER BY ALL LIMIT 1";

pub(super) struct Credit<'a> {
    history: &'a History,
    now: &'a Commits,
    absences: &'a [Absence],
}

impl<'a> Credit<'a> {
    /// The log must have been written.
    pub fn new(history: &'a History, now: &'a Commits, absences: &'a [Absence]) -> Self {
        Self { history, now, absences }
    }

    fn slots(&self) -> &[Slot] {
        &self.now.pairs.batch.slots
    }

    /// `rows`, which are pairs of `now`, without their `step` and with what the log says of each.
    pub fn rows(&self, rows: &str) -> Result<String> {
        let place = |(at, slot): (i64, &Slot)| vec![Value::Int(slot.field.thread.0 as i64), Value::Int(at)];
        let places =
            sql::rows(&["thread INTEGER", "place INTEGER"], &Vec::from_iter((0..).zip(self.slots()).map(place)));
        let (id, lives) = (self.history.identity(self.now, Side::New)?, fill(LIVES, &[("places", &places)]));
        Ok(format!("FROM (SELECT * EXCLUDE (step), {id} AS current FROM ({rows})) LEFT JOIN ({lives}) USING (current)"))
    }

    /// The commit that brought a slot's column.
    fn added(&self, slot: &Slot) -> String {
        let arrival = self.absences.iter().rfind(|gap| gap.thread == slot.field.thread && gap.last_seen.is_none());
        arrival.map_or("NULL".into(), |gap| gap.until.to_string())
    }

    /// A row that came while a column was away got that cell when the column returned.
    fn returns(&self, slot: &Slot) -> impl Iterator<Item = (SnapshotId, SnapshotId)> {
        let own = self.absences.iter().filter(|gap| gap.thread == slot.field.thread);
        own.filter_map(|gap| Some((gap.last_seen?, gap.until)))
    }

    /// The step that last changed one cell of [`Self::rows`]. Those that were never edited often share it.
    pub fn step(&self, position: usize, was_edited: bool) -> String {
        let slot = &self.slots()[position];
        let edit = if was_edited { format!(", edits[list_position(places, {position})]") } else { String::new() };
        let returns = self.returns(slot).map(|(left, back)| format!(", CASE WHEN inserted > {left} THEN {back} END"));
        format!("greatest(inserted, {}::BIGINT{edit}{})", self.added(slot), join(returns, ""))
    }

    /// A row for each of `positions` in each of `rows`, which are pairs of `now`, with the `step` that last changed it.
    pub fn cells(&self, rows: &str, positions: &str) -> Result<String> {
        let added = format!("[{}]::BIGINT[]", join(self.slots().iter().map(|slot| self.added(slot)), ", "));
        let returns = self.slots().iter().enumerate().flat_map(|(at, slot)| {
            self.returns(slot)
                .map(move |(left, back)| format!(", CASE WHEN position = {at} AND inserted > {left} THEN {back} END"))
        });
        let (rows, returns) = (self.rows(rows)?, join(returns, ""));
        Ok(fill(CELLS, &[("rows", &rows), ("positions", positions), ("added", &added), ("returns", &returns)]))
    }

    /// Fails if one of those cells may be another row's, as their key was once repeated.
    pub fn refuse_doubts(&self, cells: &str) -> Result<()> {
        let (history, db, key) = (self.history, &self.history.lake.db, &self.history.fields.key);
        if history.options.strict
            && !key.is_empty()
            && db.value("SELECT count(*) > 0 FROM temp.lakeledger_log WHERE doubted")?
        {
            let key =
                describe_key(key.iter().map(|field| (&*field.column.name, self.now.pairs.typed(Side::New, field))));
            if let Some(row) = db.query(&fill(DOUBTED, &[("key", &key), ("cells", cells)]))?.first() {
                return Err(history.refuse_repeat(row.get(0)?, &row.get::<String>(1)?));
            }
        }
        Ok(())
    }
}
