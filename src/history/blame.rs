//! `table_blame`: the commit that last changed each current cell.
//!
//! Every change is logged under its row's identity, which is its rowid and its key. An insert, or an update that
//! changes either, starts a new stretch of the row's life. Each current row is followed back through its stretches.

use std::sync::Arc;

use super::fields::{Fields, with_fields};
use super::pairs::{Matching, Pairs, commits};
use super::probe::Doubt;
use super::{ChangeTypes, History, Need, OPTIONS, Options, Step, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, columns};
use crate::lake::scan::Side;
use crate::lake::{DUCKLAKE_NAME, Range, SnapshotId, locate};
use crate::sql::{fill, join};

pub const FUNCTION: Function = Function {
    name: "table_blame",
    positional: TABLE,
    named: &[&[Parameter::any("version")], OPTIONS, DUCKLAKE_NAME],
    description: "One row for each cell of the table, with its value and the commit that last changed it.",
    example: "SELECT rowid, column_name, value, author FROM table_blame('vitals', row_filter := 'rowid = 0')",
    plan,
};

const COLUMNS: &[&str] = &[
    "rowid BIGINT",
    "column_name VARCHAR",
    "value VARCHAR",
    "snapshot_id BIGINT",
    "snapshot_time TIMESTAMPTZ",
    "author VARCHAR",
    "commit_message VARCHAR",
];

const LOG: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_log (
        step BIGINT, kind VARCHAR, rid BIGINT, id BLOB, old_id BLOB, threads INTEGER[], entered BOOLEAN
    )";

const LOG_BATCH: &str = "
    INSERT INTO temp.lakeledger_log
    SELECT step, kind, rid, CASE WHEN kind <> 'delete' THEN {id} END, CASE WHEN kind <> 'insert' THEN {old_id} END,
           CASE WHEN kind = 'update' THEN list_select({threads}, list_transform(changed, lambda slot: slot + 1)) END,
           kind = 'update' AND old_hit IS NOT TRUE
    FROM ({pairs})";

/// A rowid never comes back once its row is deleted, so one that does was given out twice.
const REUSED_ROWIDS: &str = "
    SELECT max(step) FROM (
        SELECT step FROM temp.lakeledger_log SEMI JOIN ({state}) USING (rid) WHERE kind = 'delete'
        UNION ALL
        SELECT any_value(step) FROM ({state}) GROUP BY rid HAVING count(*) > 1
    )";

const BLAME: &str = "
    WITH RECURSIVE
    starts AS MATERIALIZED (SELECT id, step, old_id FROM temp.lakeledger_log WHERE id IS NOT NULL AND id IS DISTINCT FROM old_id),
    links AS MATERIALIZED (
        SELECT later.id, later.step, later.old_id, coalesce(earlier.step, -1) AS old_step
        FROM (FROM starts WHERE old_id IS NOT NULL) later
        ASOF LEFT JOIN starts earlier ON later.old_id = earlier.id AND later.step > earlier.step
    ),
    lives(current, id, step) AS (
        SELECT id, id, coalesce(max(starts.step), -1) FROM temp.lakeledger_log LEFT JOIN starts USING (id)
        WHERE id IS NOT NULL GROUP BY id
        UNION ALL
        SELECT current, old_id, old_step FROM lives JOIN links USING (id, step)
    ),
    events AS (
        SELECT log.id, coalesce(starts.step, -1) AS step, log.step AS snapshot, kind, threads
        FROM temp.lakeledger_log log ASOF LEFT JOIN starts ON log.id = starts.id AND log.step >= starts.step
        WHERE kind <> 'delete'
    ),
    owned AS MATERIALIZED (SELECT current, snapshot, kind, threads FROM events JOIN lives USING (id, step)),
    inserted AS (SELECT current, max(snapshot) AS inserted FROM owned WHERE kind = 'insert' GROUP BY current),
    edited AS (
        SELECT current, thread, max(snapshot) AS edited
        FROM (SELECT current, snapshot, unnest(threads) AS thread FROM owned) GROUP BY current, thread
    ),
    cells AS (
        SELECT *, unnest({positions}) AS position
        FROM (SELECT * EXCLUDE (step), {id} AS current FROM ({state})) LEFT JOIN inserted USING (current)
    ),
    blamed AS (
        SELECT cells.*, greatest(inserted, edited, ({added})[position + 1]) AS step
        FROM cells LEFT JOIN edited ON cells.current = edited.current AND ({threads})[position + 1] = edited.thread
    )
    SELECT rid, {name}, {value}, step, snapshot_time, author, commit_message{keys}, position
    FROM blamed LEFT JOIN {commits} commits USING (step)";

fn plan(call: &Call) -> Result<Plan> {
    call.begin()?;
    let location = locate(call, &call.args.required::<String>("table")?)?;
    let range = Range { start: None, end: location.lake.version_argument(&call.args, "version")? };
    let history = History::at(call, &location, range, Options::of(call)?)?;
    if history.era_at(range.end).is_none() {
        bail!("{} did not exist at snapshot {}", history.table.display_name(), range.end);
    }
    Ok(Plan::new(with_fields(columns(COLUMNS), &history.fields.key), move |_| blame(&history)))
}

fn blame(history: &Arc<History>) -> Result<Rows> {
    let (db, fields, steps) = (&history.lake.db, &history.fields, history.steps()?);
    let Some((batch, step)) = history.state(history.range.end)? else { return Ok(Rows::values(Vec::new())) };
    let batch = history.around_hits(&batch)?.unwrap_or(batch);
    let state = Pairs::new(batch, vec![step], Matching::Never, true, fields, ChangeTypes::ALL)?;
    log_changes(history, &steps)?;
    // The filter chooses current rows. If one of them did not always match, its earlier changes are needed too.
    let entered = "SELECT count(*) > 0 FROM temp.lakeledger_log WHERE entered";
    if fields.filter.is_some() && (steps.iter().skip(1).any(|step| step.structural) || db.value(entered)?) {
        let options = Options { row_filter: None, ..history.options.clone() };
        let unfiltered = History::open(&history.lake, history.table.clone(), history.range, options)?;
        log_changes(&unfiltered, &steps)?;
    }
    if fields.key.is_empty() && history.options.strict {
        let reused: Option<SnapshotId> = db.value(&fill(REUSED_ROWIDS, &[("state", state.with_moved_rows())]))?;
        if let Some(step) = reused {
            return Err(history.refuse(step, Doubt::Repeated));
        }
    }
    let slots = &state.batch.slots;
    let positions = (0..slots.len()).filter(|&at| slots[at].compared);
    let added =
        slots.iter().map(|slot| history.added_at(slot.field.thread, &steps).map_or("NULL".into(), |at| at.to_string()));
    let sql = fill(
        BLAME,
        &[
            ("state", state.with_moved_rows()),
            ("id", &identity(&state, Side::New, fields)),
            ("positions", &format!("[{}]::INTEGER[]", join(positions, ", "))),
            ("added", &format!("[{}]::BIGINT[]", join(added, ", "))),
            ("threads", &threads(&state)),
            ("name", &state.cell_name()),
            ("value", &state.cell_text('n')),
            ("keys", &state.key_values(fields)),
            ("commits", &commits(&steps)),
        ],
    );
    let order_by = if state.is_small() { vec![0, COLUMNS.len() + fields.key.len()] } else { Vec::new() };
    Ok(Rows::query(Query { sql, order_by, delivery: state.delivery() }))
}

fn log_changes(history: &Arc<History>, steps: &[Step]) -> Result<()> {
    let (db, fields) = (&history.lake.db, &history.fields);
    db.execute(LOG)?;
    for pairs in history.changes_in(steps.to_vec(), ChangeTypes::ALL)?.needing(Need::UpdatedCells) {
        let pairs = pairs?;
        let (id, old_id) = (identity(&pairs, Side::New, fields), identity(&pairs, Side::Old, fields));
        let values =
            [("id", &*id), ("old_id", &old_id), ("threads", &threads(&pairs)), ("pairs", pairs.with_moved_rows())];
        db.execute(&fill(LOG_BATCH, &values))?;
    }
    Ok(())
}

/// A key column counts with its default from before it existed, since adding it logs no change.
fn identity(pairs: &Pairs, side: Side, fields: &Fields) -> String {
    let rid = if side == Side::Old { "old_rid" } else { "rid" };
    let part = |field| {
        let added =
            pairs.batch.position(field).is_none_or(|at| side == Side::Old && pairs.batch.slots[at].was.is_none());
        format!(
            ", {}::VARCHAR",
            if added { field.column.initial_value() } else { format!("({})", pairs.typed(side, field)) }
        )
    };
    match fields.key.is_empty() {
        true => format!("encode({rid}::VARCHAR)"),
        false => format!("encode([{rid}::VARCHAR{}]::VARCHAR)", join(fields.key.iter().map(part), "")),
    }
}

fn threads(pairs: &Pairs) -> String {
    format!("[{}]::INTEGER[]", join(pairs.batch.slots.iter().map(|slot| slot.field.thread.0), ", "))
}

impl History {
    /// The step that brought a column, if it is among `steps`.
    fn added_at(&self, thread: super::eras::Thread, steps: &[Step]) -> Option<SnapshotId> {
        let first = self.eras.iter().find_map(|era| {
            let (id, _) = era.threads.iter().find(|(_, known)| **known == thread)?;
            Some(era.columns.added(*id)?.max(era.span.begin))
        })?;
        steps.iter().find(|step| step.window.holds(first)).map(|step| step.snapshot.id)
    }
}
