//! `table_blame`: the commit that last changed each current cell.
//!
//! Every change is logged under its row's identity, which is its rowid and its key. An insert, or an update that
//! changes either, starts a new stretch of the row's life. Each current row is followed back through its stretches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::eras::Thread;
use super::fields::{Field, with_fields};
use super::pairs::{Matching, Pairs, commits};
use super::probe::Doubt;
use super::{ChangeTypes, History, Need, OPTIONS, Options, Step, TABLE};
use crate::host::{Call, Function, Parameter, Plan, Query, Result, Rows, columns};
use crate::lake::scan::{Rowids, Side};
use crate::lake::{DUCKLAKE_NAME, Range, SnapshotId, locate};
use crate::sql::{fill, join, literal};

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

/// A rowid never comes back once its row is deleted, so one that does was given out twice.
const REUSED_ROWIDS: &str = "
    SELECT max(step) FROM (
        SELECT step FROM temp.lakeledger_log SEMI JOIN ({state}) USING (rid) WHERE kind = 'delete' AND step > {restart}
        UNION ALL
        SELECT any_value(step) FROM ({state}) GROUP BY rid HAVING count(*) > 1
    )";

const BLAME: &str = "
    WITH RECURSIVE
    starts AS MATERIALIZED (SELECT id, step, old_id FROM temp.lakeledger_log WHERE id IS NOT NULL AND id IS DISTINCT FROM old_id),
    links AS MATERIALIZED (
        SELECT id, step, owner AS old_id, coalesce(max(start) OVER (PARTITION BY owner ORDER BY place ASC), -1) AS old_step
        FROM (
            SELECT id AS owner, 2 * step + 1 AS place, step AS start, NULL AS id, step FROM starts
            UNION ALL SELECT old_id, 2 * step, NULL, id, step FROM starts WHERE old_id IS NOT NULL
        )
        QUALIFY id IS NOT NULL
    ),
    lives(current, id, step) AS (
        SELECT id, id, coalesce(max(starts.step), -1) FROM temp.lakeledger_log LEFT JOIN starts USING (id)
        WHERE id IS NOT NULL GROUP BY id
        UNION ALL
        SELECT current, old_id, old_step FROM lives JOIN links USING (id, step)
    ),
    events AS (
        SELECT id, step AS snapshot, kind, threads, doubted,
               coalesce(max(step) FILTER (id IS DISTINCT FROM old_id) OVER (PARTITION BY id ORDER BY step ASC), -1) AS began
        FROM temp.lakeledger_log WHERE kind <> 'delete'
    ),
    owned AS MATERIALIZED (
        SELECT current, snapshot, kind, threads, doubted FROM events JOIN lives ON events.id = lives.id AND began = step
    ),
    inserted AS (
        SELECT current, max(snapshot) FILTER (kind = 'insert') AS inserted, max(snapshot) FILTER (doubted) AS doubted_at
        FROM owned WHERE kind = 'insert' OR doubted GROUP BY current
    ),
    edited AS (
        SELECT current, thread, max(snapshot) AS edited
        FROM (SELECT current, snapshot, unnest(threads) AS thread FROM owned) GROUP BY current, thread
    ),
    cells AS (
        SELECT *, unnest({positions}) AS position
        FROM (SELECT * EXCLUDE (step), {id} AS current FROM ({state})) LEFT JOIN inserted USING (current)
    ),
    blamed AS (
        SELECT cells.*, greatest(inserted, edited, ({added})[position + 1]{returns}) AS step
        FROM cells LEFT JOIN edited ON cells.current = edited.current AND ({threads})[position + 1] = edited.thread
    )";

const CELLS: &str = "
    SELECT rid, {name}, {value}, step, snapshot_time, author, commit_message{keys}, position
    FROM blamed LEFT JOIN {commits} commits USING (step)";

/// An edit after the doubt settles it.
const DOUBTED: &str =
    "SELECT doubted_at, {key} FROM blamed WHERE doubted_at >= coalesce(step, -1) ORDER BY ALL LIMIT 1";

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
    let batch = history.around_hits(&batch)?.unwrap_or(batch).weighed(db, fields)?;
    let state = Pairs::new(batch, vec![step], Matching::Never, true, fields, ChangeTypes::ALL)?;
    let absences = history.absences(&steps);
    log_changes(history, &steps, &absences)?;
    if history.options.strict && !fields.key.is_empty() {
        history.check_key_at_end(i64::MAX / 2)?;
    }
    // The filter chooses current rows. If one of them did not always match, its earlier changes are needed too.
    let entered = "SELECT count(*) > 0 FROM temp.lakeledger_log WHERE entered";
    if fields.filter.is_some() && (steps.iter().skip(1).any(|step| step.structural) || db.value(entered)?) {
        let options = Options { row_filter: None, ..history.options.clone() };
        let unfiltered = History::open(&history.lake, history.table.clone(), history.range, options)?;
        log_changes(&unfiltered, &steps, &absences)?;
    }
    if fields.key.is_empty() && history.options.strict {
        let restart = steps.iter().rfind(|step| step.rowids == Rowids::Replaced).map_or(-1, |step| step.snapshot.id.0);
        let values = [("state", state.with_moved_rows()), ("restart", &restart.to_string())];
        let reused: Option<SnapshotId> = db.value(&fill(REUSED_ROWIDS, &values))?;
        if let Some(step) = reused {
            return Err(history.refuse(step, Doubt::Repeated));
        }
    }
    let slots = &state.batch.slots;
    let positions = (0..slots.len()).filter(|&at| slots[at].compared);
    let arrival = |thread| absences.iter().rfind(|gap| gap.thread == thread && gap.last_seen.is_none());
    let added = slots.iter().map(|slot| arrival(slot.field.thread).map_or("NULL".into(), |gap| gap.until.to_string()));
    // A row that came while a column was away got that cell when the column returned.
    let returns = absences.iter().filter_map(|gap| {
        let (position, until) = (slots.iter().position(|slot| slot.field.thread == gap.thread)?, gap.until);
        Some(format!(", CASE WHEN position = {position} AND inserted > {} THEN {until} END", gap.last_seen?))
    });
    let blamed = fill(
        BLAME,
        &[
            ("state", state.with_moved_rows()),
            ("id", &history.identity(&state, Side::New)?),
            ("positions", &format!("[{}]::INTEGER[]", join(positions, ", "))),
            ("added", &format!("[{}]::BIGINT[]", join(added, ", "))),
            ("returns", &join(returns, "")),
            ("threads", &threads(&state, &[])),
        ],
    );
    if history.options.strict
        && !fields.key.is_empty()
        && db.value("SELECT count(*) > 0 FROM temp.lakeledger_log WHERE doubted")?
    {
        let part = |field: &Field| {
            let name = literal(&format!("{} = ", field.column.name));
            format!("{name} || coalesce(({})::VARCHAR, 'NULL')", state.typed(Side::New, field))
        };
        let key = join(fields.key.iter().map(part), " || ', ' || ");
        if let Some(row) = db.query(&format!("{blamed} {}", fill(DOUBTED, &[("key", &key)])))?.first() {
            return Err(history.refuse_repeat(row.get(0)?, &row.get::<String>(1)?));
        }
    }
    let cells: [(&str, &str); 4] = [
        ("name", &state.cell_name()),
        ("value", &state.cell_text('n')),
        ("keys", &state.key_values(fields)),
        ("commits", &commits(&steps)),
    ];
    let sql = blamed + &fill(CELLS, &cells);
    let order_by = if state.is_small() { vec![0, COLUMNS.len() + fields.key.len()] } else { Vec::new() };
    Ok(Rows::query(Query { sql, order_by, delivery: state.delivery() }))
}

fn log_changes(history: &Arc<History>, steps: &[Step], absences: &[Absence]) -> Result<()> {
    let db = &history.lake.db;
    let changes = |steps: Vec<Step>, need| -> Result<_> {
        Ok(history.changes_in(steps, ChangeTypes::ALL)?.needing(need).despite_repeated_keys())
    };
    db.execute(LOG)?;
    for pairs in changes(steps.to_vec(), Need::UpdatedCells)? {
        let pairs = pairs?;
        let (id, old_id) = (history.identity(&pairs, Side::New)?, history.identity(&pairs, Side::Old)?);
        let returning =
            absences.iter().filter(|gap| gap.last_seen.is_some() && gap.until == pairs.steps[0].snapshot.id);
        let threads = threads(&pairs, &returning.map(|gap| gap.thread).collect::<Vec<_>>());
        let values = [("id", &*id), ("old_id", &old_id), ("threads", &threads), ("pairs", pairs.with_moved_rows())];
        db.execute(&fill(LOG_BATCH, &values))?;
    }
    for gap in absences.iter().filter(|gap| gap.last_seen.is_some()) {
        for pairs in changes(vec![history.net_step(gap.last_seen, gap.until)?], Need::Rows)? {
            let pairs = pairs?;
            let Some(position) = pairs.batch.slots.iter().position(|slot| slot.field.thread == gap.thread) else {
                continue;
            };
            let values: [(&str, &str); 5] = [
                ("step", &gap.until.to_string()),
                ("id", &history.identity(&pairs, Side::New)?),
                ("thread", &gap.thread.0.to_string()),
                ("position", &position.to_string()),
                ("pairs", pairs.with_moved_rows()),
            ];
            db.execute(&fill(LOG_RETURN, &values))?;
        }
    }
    Ok(())
}

/// Each slot's thread, or -1 for those that are `left_out`.
fn threads(pairs: &Pairs, left_out: &[Thread]) -> String {
    let number = |thread: Thread| if left_out.contains(&thread) { -1 } else { thread.0 as i64 };
    format!("[{}]::INTEGER[]", join(pairs.batch.slots.iter().map(|slot| number(slot.field.thread)), ", "))
}

/// A time without a column, which the step `until` ended.
struct Absence {
    thread: Thread,
    /// The last version with the column, unless it had none or that has expired.
    last_seen: Option<SnapshotId>,
    until: SnapshotId,
}

impl History {
    fn absences(&self, steps: &[Step]) -> Vec<Absence> {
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

    /// Adding or dropping a column logs no change. So until an era's last column of a key's thread was added, that
    /// part counts as that column's default.
    fn identity(&self, pairs: &Pairs, side: Side) -> Result<String> {
        let (rid, index) =
            if side == Side::Old { ("old_rid", pairs.batch.eras.0) } else { ("rid", pairs.batch.eras.1) };
        let (era, mut parts) = (&self.eras[index], String::new());
        for field in &self.fields.key {
            let slot = pairs.batch.position(field).map(|at| &pairs.batch.slots[at]);
            let read = slot.and_then(|slot| if side == Side::Old { slot.was.as_ref() } else { Some(&slot.new) });
            let value = match era.column_at(field.thread, era.last(self.range.end))? {
                Some(last) if read.is_some_and(|read| read.id == last.id) => pairs.typed(side, field),
                Some(last) => field.carry(last.initial_value(), &last, index),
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
