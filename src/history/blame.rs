//! The commit that last changed each current cell.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::blame_log::log_changes;
use super::commits::commits;
use super::credit::Credit;
use super::pairing::Doubt;
use super::{History, Options, Step};
use crate::diff::Pairs;
use crate::host::{Delivery, Query, Result, Rows};
use crate::lake::SnapshotId;
use crate::sources::Rowids;
use crate::sql::{Rel, fill, join, literal};

/// A rowid never comes back once its row is deleted, so one that does was given out twice.
const REUSED_ROWIDS: &str = "
    SELECT max(step) FROM (
        SELECT CASE WHEN count(shown) > 1 THEN max(shown) ELSE max(deleted) END AS step FROM (
            SELECT rid, step AS shown, NULL AS deleted FROM ({state})
            UNION ALL SELECT rid, NULL, step FROM temp.lakeledger_log WHERE kind = 'delete' AND step > {restart}
        ) GROUP BY rid HAVING count(shown) > 0 AND count(*) > 1
    )";

/// The commits' fields as lists, which a snapshot's id indexes.
const CREDITS: &str = "
    SELECT list(snapshot_time ORDER BY step ASC) AS times, list(author ORDER BY step ASC) AS authors,
           list(commit_message ORDER BY step ASC) AS messages
    FROM range({first}, {last} + 1) ids(step) LEFT JOIN ({commits}) USING (step)";

/// Past these, a chunk of whole rows or the lists of commits take too much memory.
const MOST_COLUMNS_AT_ONCE: usize = 500;
const MOST_LISTED_SNAPSHOTS: i64 = 100_000;
/// A stream keeps only one thread busy, but it needs no room for the whole result, and a `LIMIT` stops it.
const MOST_STAGED_CELLS: i64 = 10_000_000;

/// Its columns are those of `table_blame`.
pub fn blame(history: &Arc<History>) -> Result<Rows> {
    let (db, fields, steps) = (&history.lake.db, &history.fields, history.steps()?);
    let Some(now) = history.inserts_at(history.range.end)? else { return Ok(Rows::values(Vec::new())) };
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
    let (slots, credit) = (&state.batch.slots, Credit::new(history, &now, &absences));
    let positions: Vec<usize> = (0..slots.len()).filter(|&at| slots[at].compared).collect();
    // Each column here would be copied for every cell.
    let key = fields.key.iter().filter_map(|field| state.batch.position(field)).map(|at| format!(", o{at}, n{at}"));
    let texts = (0..slots.len()).map(|at| if slots[at].compared { format!("n{at}::VARCHAR") } else { "NULL".into() });
    let texts =
        format!("SELECT step, rid, kind{}, [{}]::VARCHAR[] AS texts FROM ({rows})", join(key, ""), join(texts, ", "));
    let blamed = credit.cells(&texts, &format!("[{}]::INTEGER[]", join(&positions, ", ")))?;
    credit.refuse_doubts(&blamed)?;
    let span = steps.first().zip(steps.last()).map(|(first, last)| (first.snapshot.id, last.snapshot.id));
    let suits = !state.batch.is_small() && (1..=MOST_COLUMNS_AT_ONCE).contains(&positions.len());
    if let Some(span) = span.filter(|(first, last)| suits && last.0 - first.0 < MOST_LISTED_SNAPSHOTS) {
        return by_column(history, state, &credit, &positions, &steps, span).map(Rows::query);
    }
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

/// The same result from whole rows, whose columns are handed over in turn. That spares DuckDB a row for each cell.
fn by_column(
    history: &History,
    state: &Pairs,
    credit: &Credit,
    positions: &[usize],
    steps: &[Step],
    (first, last): (SnapshotId, SnapshotId),
) -> Result<Query> {
    let edited = history.lake.db.query("SELECT DISTINCT unnest(threads) FROM temp.lakeledger_log")?;
    let edited = edited.iter().map(|row| row.get(0)).collect::<Result<HashSet<i64>>>()?;
    let (key, mut names, mut columns) = (state.key_values(&history.fields), HashMap::new(), String::new());
    let facet = |&at: &usize| {
        let field = &state.batch.slots[at].field;
        let step = names.entry(credit.step(at, edited.contains(&(field.thread.0 as i64)))).or_insert_with_key(|step| {
            columns += &format!(", {step} AS step{at}");
            format!("step{at}")
        });
        let [time, author, message] =
            ["times", "authors", "messages"].map(|list| format!("{list}[{step} - {first} + 1]"));
        let (name, value) = (format!("{}::VARCHAR", literal(&field.column.name)), format!("n{at}::VARCHAR"));
        [&["rid".into(), name, value, step.clone(), time, author, message], &key[..]].concat()
    };
    let facets: Vec<Vec<String>> = positions.iter().map(facet).collect();
    let (first, last, commits) = (first.to_string(), last.to_string(), commits(steps).to_string());
    let credits = fill(CREDITS, &[("first", &first), ("last", &last), ("commits", &commits)]);
    let rows = credit.rows(&state.with_moved_rows().to_string())?;
    let delivery = if state.batch.cells <= MOST_STAGED_CELLS { Delivery::Staged } else { Delivery::Streamed };
    Ok(Rel::new("__blamed", format!("SELECT *{columns} FROM ({rows}), ({credits})")).fan_out(&facets, delivery))
}
