//! The commit that last changed each current cell.
//!
//! Every change is logged under its row's identity, which is its rowid and its key. An insert, or an update that
//! changes either, starts a new stretch of the row's life. Each current row is followed back through its stretches.

use std::sync::Arc;

use super::blame_log::{Absence, log_changes};
use super::commits::{Commits, commits};
use super::pairing::Doubt;
use super::{History, Options, Step};
use crate::diff::{Side, describe_key};
use crate::host::{Result, Rows, Value};
use crate::lake::SnapshotId;
use crate::sources::Rowids;
use crate::sql::{self, Rel, fill, join};

/// A rowid never comes back once its row is deleted, so one that does was given out twice.
const REUSED_ROWIDS: &str = "
    SELECT max(step) FROM (
        SELECT step FROM temp.lakeledger_log SEMI JOIN ({state}) USING (rid) WHERE kind = 'delete' AND step > {restart}
        UNION ALL
        SELECT any_value(step) FROM ({state}) GROUP BY rid HAVING count(*) > 1
    )";

/// Only an identity that some row took on or gave up needs following. Any other's last insert outweighs all before it.
///
/// A row's edits become two lists, as a join for each cell would cost most of the time.
const BLAME: &str = "
    WITH RECURSIVE
    __state AS NOT MATERIALIZED ({state}),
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
    ),
    cells AS (
        SELECT *, unnest({positions}) AS position
        FROM (SELECT * EXCLUDE (step), {id} AS current FROM __state)
        LEFT JOIN inserted USING (current) LEFT JOIN edited USING (current)
    )
    SELECT * EXCLUDE (places, edits),
           greatest(inserted, edits[list_position(places, position)], ({added})[position + 1]{returns}) AS step
    FROM cells";

/// An edit after the doubt settles it.
const DOUBTED: &str =
    "SELECT doubted_at, {key} FROM ({blamed}) WHERE doubted_at >= coalesce(step, -1) ORDER BY ALL LIMIT 1";

/// Its columns are those of `table_blame`.
pub fn blame(history: &Arc<History>) -> Result<Rows> {
    let (db, fields, steps) = (&history.lake.db, &history.fields, history.steps()?);
    let Some(now) = history.rows_now()? else { return Ok(Rows::values(Vec::new())) };
    let (state, rows) = (&now.pairs, now.pairs.with_moved_rows().to_string());
    let absences = history.absences(&steps);
    // The filter chooses current rows. If one of them did not always match, its earlier changes are needed too. The log
    // shows a row's entry, unless a change of columns brought it about.
    let alters = |step: &Step| step.structural && !history.is_plain_rebuild(step);
    let mut needs_all = fields.filter.is_some() && steps.iter().skip(1).any(alters);
    if !needs_all {
        log_changes(history, &steps, &absences)?;
        needs_all =
            fields.filter.is_some() && db.value("SELECT count(*) > 0 FROM temp.lakeledger_log WHERE entered")?;
    }
    if needs_all {
        let options = Options { row_filter: None, ..history.options.clone() };
        let unfiltered = History::open(&history.lake, history.table.clone(), history.range, options)?;
        log_changes(&unfiltered, &steps, &absences)?;
    }
    if history.options.strict && !fields.key.is_empty() {
        history.check_key_at_end(i64::MAX / 2)?;
    }
    if fields.key.is_empty() && history.options.strict {
        let restart = steps.iter().rfind(|step| step.rowids == Rowids::Replaced).map_or(-1, |step| step.snapshot.id.0);
        let values = [("state", &*rows), ("restart", &restart.to_string())];
        let reused: Option<SnapshotId> = db.value(&fill(REUSED_ROWIDS, &values))?;
        if let Some(step) = reused {
            return Err(history.refuse(step, Doubt::Repeated));
        }
    }
    let positions = (0..state.batch.slots.len()).filter(|&at| state.batch.slots[at].compared);
    // DuckDB prunes no column beneath a materialized CTE, and each one here would be copied for every cell.
    let key = state
        .batch
        .slots
        .iter()
        .enumerate()
        .filter(|(_, slot)| fields.key.iter().any(|part| part.thread == slot.field.thread));
    let texts = state
        .batch
        .slots
        .iter()
        .enumerate()
        .map(|(at, slot)| if slot.compared { format!("n{at}::VARCHAR") } else { "NULL".into() });
    let (key, texts) = (join(key.map(|(at, _)| format!(", o{at}, n{at}")), ""), join(texts, ", "));
    let rows = format!("SELECT step, rid, kind{key}, [{texts}]::VARCHAR[] AS texts FROM ({rows})");
    let blamed = credit_cells(history, &now, &rows, &format!("[{}]::INTEGER[]", join(positions, ", ")), &absences)?;
    let cells = Rel::new("__blamed", blamed)
        .select()
        .join(commits(&steps), "step")
        .column("rowid", "rid")
        .column("column_name", state.cell_name())
        .column("value", "texts[position + 1]")
        .column("snapshot_id", "step")
        .column("snapshot_time", "snapshot_time")
        .column("author", "author")
        .column("commit_message", "commit_message")
        .columns("key", state.key_values(fields))
        .column("position", "position");
    Ok(Rows::query(cells.query(state.order(&["rowid", "position"]), state.delivery())))
}

/// A row for each of `positions` in each of `rows`, which are pairs of `now`, with the logged `step` that last changed it.
pub(super) fn credit_cells(
    history: &History,
    now: &Commits,
    rows: &str,
    positions: &str,
    absences: &[Absence],
) -> Result<String> {
    let (db, fields, state) = (&history.lake.db, &history.fields, &now.pairs);
    let slots = &state.batch.slots;
    let arrival = |thread| absences.iter().rfind(|gap| gap.thread == thread && gap.last_seen.is_none());
    let added = slots.iter().map(|slot| arrival(slot.field.thread).map_or("NULL".into(), |gap| gap.until.to_string()));
    // A row that came while a column was away got that cell when the column returned.
    let returns = absences.iter().filter_map(|gap| {
        let (position, until) = (slots.iter().position(|slot| slot.field.thread == gap.thread)?, gap.until);
        Some(format!(", CASE WHEN position = {position} AND inserted > {} THEN {until} END", gap.last_seen?))
    });
    let places =
        Vec::from_iter((0..).zip(slots).map(|(at, slot)| vec![Value::Int(slot.field.thread.0 as i64), Value::Int(at)]));
    let blamed = fill(
        BLAME,
        &[
            ("state", rows),
            ("id", &history.identity(now, Side::New)?),
            ("positions", positions),
            ("added", &format!("[{}]::BIGINT[]", join(added, ", "))),
            ("returns", &join(returns, "")),
            ("places", &sql::rows(&["thread INTEGER", "place INTEGER"], &places)),
        ],
    );
    if history.options.strict
        && !fields.key.is_empty()
        && db.value("SELECT count(*) > 0 FROM temp.lakeledger_log WHERE doubted")?
    {
        let key = describe_key(fields.key.iter().map(|field| (&*field.column.name, state.typed(Side::New, field))));
        if let Some(row) = db.query(&fill(DOUBTED, &[("key", &key), ("blamed", &blamed)]))?.first() {
            return Err(history.refuse_repeat(row.get(0)?, &row.get::<String>(1)?));
        }
    }
    Ok(blamed)
}
