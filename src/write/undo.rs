//! Undoes one commit in one table. The change engine says what the commit did and where each row has gone since.

use std::sync::Arc;

use super::merge::check_table_key;
use super::patch::{Counts, PATCH, Patch, SAME_ROWID, current_rows, signature, stage};
use super::table::{ColumnDefinition, Definition};
use crate::diff::{ChangeTypes, Field, Pairs, Side};
use crate::history::{Commits, History, Witness};
use crate::host::{Call, Result, Row, Value};
use crate::lake::commit::Tally;
use crate::lake::{Location, SnapshotId};
use crate::sql::{fill, ident, join, literal};

const COMMIT: &str = "temp.main.lakeledger_commit";
const SINCE: &str = "temp.main.lakeledger_since";

/// The result is held in memory.
const MAX_LISTED: i64 = 100_000;
const MAX_LISTED_BYTES: i64 = 64 << 20;

/// `identity` tells whether a deleted row has come back: by its key, or else by all its values.
const CHANGES: &str = "
    SELECT kind, doubted, rid, old_rid, {old_key} AS old_key, {new_key} AS new_key,
           CASE WHEN {counted} THEN {identity} END AS identity{values}
    FROM ({pairs})";

const NO_CHANGES: &str =
    "SELECT '' AS kind, false AS doubted, 0 AS rid, 0 AS old_rid, '' AS old_key, '' AS new_key, '' AS identity LIMIT 0";

/// `o`, `n` and `now.c` are a cell before the commit, after it, and today.
const PLAN: &str = "
    WITH undone AS (
        SELECT *, row_number() OVER (PARTITION BY identity) AS nth, CASE WHEN kind <> 'delete' THEN rid END AS left_at
        FROM {commit}
    ), arrived AS (
        SELECT *, row_number() OVER (PARTITION BY identity) AS nth FROM {since} WHERE identity IS NOT NULL
    ), located AS (
        SELECT undone.*,
               CASE WHEN later.kind IS NULL THEN coalesce(arrived.rid, left_at) WHEN later.kind = 'update' THEN later.rid END
                   AS now_rid,
               coalesce(arrived.new_key, later.new_key, undone.new_key) AS target_key,
               coalesce(later.doubted, arrived.doubted, false) AS lost_since
        FROM undone
        LEFT JOIN {since} later ON later.old_rid = left_at AND later.old_key = undone.new_key
        LEFT JOIN arrived ON arrived.identity = undone.identity AND arrived.nth = undone.nth
    ), judged AS (
        SELECT kind, coalesce(target_rowid, rid) AS shown_rowid, target_rowid, target_key, lost_since, {values},
               [{shown_key}]::VARCHAR[] AS shown_key,
               list_filter([{cells}], lambda cell: cell IS NOT NULL) AS cells,
               CASE kind WHEN 'insert' THEN CAST(struct_pack({row_now}) AS VARCHAR)
                         WHEN 'delete' THEN CAST(struct_pack({row_before}) AS VARCHAR) END AS whole_row
        FROM located LEFT JOIN {table} now ON target_rowid = now_rid AND {key_now} = target_key
    )
    SELECT *, CASE WHEN kind = 'update' THEN CASE WHEN 'reverted' IN [cell.status FOR cell IN cells] THEN 'update' END
                   WHEN len(cells) > 0 THEN NULL
                   WHEN kind = 'insert' AND target_rowid IS NOT NULL THEN 'delete'
                   WHEN kind = 'delete' AND target_rowid IS NULL THEN 'insert' END AS action
    FROM judged";

/// An inserted or deleted row has cells only where they conflict.
const CELL: &str = "
    CASE WHEN CASE kind WHEN 'update' THEN {edited}
                        ELSE target_rowid IS NOT NULL AND CASE kind WHEN 'insert' THEN {moved_on} ELSE {not_back} END END
    THEN {name: {column}, current: CAST({now} AS VARCHAR), restored: CAST({before} AS VARCHAR),
          status: CASE WHEN kind <> 'update' OR target_rowid IS NULL THEN 'conflict'
                       WHEN NOT ({not_back}) THEN 'unchanged' WHEN {moved_on} THEN 'conflict' ELSE 'reverted' END} END";

const LISTING: &str = "
    SELECT shown_rowid, name, current, restored, status, shown_key, total FROM (
        SELECT *, count(*) OVER () AS total, row_number() OVER listed AS nth,
               sum(coalesce(strlen(current), 0) + coalesce(strlen(restored), 0)) OVER listed AS bytes
        FROM (
            SELECT shown_rowid, shown_key, unnest(cells, recursive := true), generate_subscripts(cells, 1) AS position
            FROM {patch}
            UNION ALL
            SELECT shown_rowid, shown_key, NULL, CASE WHEN target_rowid IS NOT NULL THEN whole_row END,
                   CASE WHEN kind = 'delete' THEN whole_row END,
                   CASE action WHEN 'delete' THEN 'deleted' WHEN 'insert' THEN 'reinserted' ELSE 'unchanged' END, 0
            FROM {patch} WHERE kind <> 'update' AND len(cells) = 0
        )
        WINDOW listed AS (ORDER BY status = 'conflict' DESC, shown_rowid ASC, position ASC ROWS UNBOUNDED PRECEDING)
    ) WHERE nth = 1 OR nth <= {limit} AND bytes <= {bytes} ORDER BY nth ASC";

pub struct Undo {
    table: Definition,
    version: SnapshotId,
    /// The columns that the table had at the commit and still has.
    columns: Vec<ColumnDefinition>,
    key: Vec<String>,
}

impl Undo {
    /// `commit` and `since` are the table's history from `version`, and from just after it. None if no row changed.
    pub fn plan(
        call: &Call,
        location: &Location,
        version: SnapshotId,
        commit: &Arc<History>,
        since: &Arc<History>,
    ) -> Result<Option<Self>> {
        let Some(table) = Definition::live(call, location)? else { return location.live_existing(call).map(|_| None) };
        let (own, later) = (commit.step_at(version)?, since.net_step_checked(version, commit.lake.head)?);
        let outside = call.outside_its_writes()?;
        let mut witness = Witness::new(&outside);
        for (history, steps) in [(commit, own.as_slice()), (since, std::slice::from_ref(&later))] {
            if !witness.mismatches(history, steps)?.is_empty() {
                bail!(
                    "the changes to {} at snapshot {version} or since do not lead to the rows that DuckLake's own time \
                     travel gives, so nothing was written. check_history with deep := true finds the commit on which \
                     they disagree",
                    table.name
                );
            }
        }
        let Some(Commits { pairs, .. }) =
            commit.changes_in(own.into_iter().collect(), ChangeTypes::ALL)?.next().transpose()?
        else {
            return Ok(None);
        };
        let (had, added): (Vec<&Field>, Vec<&Field>) =
            commit.fields.shown.iter().partition(|field| pairs.batch.position(field).is_some());
        let stage_changes = |name: &str, pairs: &Pairs, side: Side| {
            pairs.batch.refuse_if_uncommitted(call.is_nested, &table.name)?;
            stage(&call.db, name, &changes(pairs, &had, &commit.fields.key, side))
        };
        stage_changes(COMMIT, &pairs, Side::Old)?;
        match since.changes_in(vec![later], ChangeTypes::ALL)?.despite_repeated_keys().next().transpose()? {
            Some(later) => stage_changes(SINCE, &later.pairs, Side::New)?,
            None => stage(&call.db, SINCE, NO_CHANGES)?,
        }
        let column = |field: &&Field| table.column(&field.column.name).cloned();
        let columns = had.iter().map(column).collect::<Result<Vec<_>>>()?;
        let key = commit.fields.key.iter().map(|field| field.column.name.clone()).collect();
        let undo = Self { version, columns, key, table: table.clone() };
        let added = added.iter().map(|field| Ok((column(field)?, field.column.initial_value())));
        stage(&call.db, PATCH, &undo.query(&added.collect::<Result<Vec<_>>>()?))?;
        let lost = call
            .db
            .query(&format!("SELECT shown_rowid, shown_key FROM {PATCH} WHERE lost_since ORDER BY ALL LIMIT 1"))?;
        if let Some(row) = lost.first().filter(|_| since.options.strict) {
            return Err(since.refuse_repeat(since.range.end, &undo.describe_row(row.get(0)?, row.get(1)?)));
        }
        Ok(Some(undo))
    }

    /// `added` are the later columns, each with the value that the commit's rows began with.
    fn query(&self, added: &[(ColumnDefinition, String)]) -> String {
        let all: Vec<_> = self.columns.iter().chain(added.iter().map(|(column, _)| column)).collect();
        let cell = |(index, column): (usize, &&ColumnDefinition)| {
            let now = format!("now.c{index}");
            let (before, after) = match index.checked_sub(self.columns.len()) {
                None => (format!("o{index}"), format!("n{index}")),
                Some(later) => (format!("CASE WHEN kind <> 'insert' THEN {now} END"), {
                    format!("CASE WHEN kind = 'insert' THEN {} ELSE {now} END", added[later].1)
                }),
            };
            let values: [(&str, &str); 6] = [
                ("column", &literal(&column.name)),
                ("edited", &column.differ(&before, &after)),
                ("moved_on", &column.differ(&now, &after)),
                ("not_back", &column.differ(&now, &before)),
                ("now", &now),
                ("before", &before),
            ];
            fill(CELL, &values)
        };
        let each = |part: &dyn Fn(usize, &ColumnDefinition) -> String| {
            join(self.columns.iter().enumerate().map(|(index, column)| part(index, column)), ", ")
        };
        let value = |index: usize, column: &ColumnDefinition| {
            let edited = column.differ(&format!("o{index}"), &format!("n{index}"));
            let moved_on = column.differ(&format!("now.c{index}"), &format!("n{index}"));
            // DuckDB hashes an expression by XOR. If each column stood in it twice, planning would grow with their square.
            format!(
                "CASE WHEN kind = 'delete' THEN o{index} WHEN ({edited}) AND NOT ({moved_on}) THEN o{index} \
                 ELSE now.c{index} END AS c{index}"
            )
        };
        let key_now = self.key.iter().filter_map(|name| all.iter().position(|column| column.name == *name));
        let shown_key = key_now.clone().map(|index| match index < self.columns.len() {
            true => format!(
                "CAST(CASE WHEN target_rowid IS NOT NULL THEN now.c{index} WHEN kind = 'delete' THEN o{index} ELSE n{index} END AS VARCHAR)"
            ),
            false => format!("CAST(now.c{index} AS VARCHAR)"),
        });
        fill(
            PLAN,
            &[
                ("commit", COMMIT),
                ("since", SINCE),
                ("shown_key", &join(shown_key, ", ")),
                ("values", &each(&value)),
                ("cells", &join(all.iter().enumerate().map(cell), ", ")),
                ("row_now", &each(&|index, column| format!("{} := now.c{index}", ident(&column.name)))),
                ("row_before", &each(&|index, column| format!("{} := o{index}", ident(&column.name)))),
                ("table", &current_rows(&self.table, &all)),
                ("key_now", &signature(key_now.map(|index| format!("now.c{index}")))),
            ],
        )
    }

    fn list(&self, call: &Call, limit: i64) -> Result<Vec<Row>> {
        let (limit, bytes) = (limit.to_string(), MAX_LISTED_BYTES.to_string());
        call.db.query(&fill(LISTING, &[("patch", PATCH), ("limit", &limit), ("bytes", &bytes)]))
    }

    /// A row's key as names and values, or else its rowid.
    fn name_row(&self, rowid: i64, key: Vec<Option<String>>) -> Vec<(&str, Option<String>)> {
        if self.key.is_empty() {
            vec![("rowid", Some(rowid.to_string()))]
        } else {
            self.key.iter().map(String::as_str).zip(key).collect()
        }
    }

    fn describe_row(&self, rowid: i64, key: Vec<Option<String>>) -> String {
        let part = |(name, value): (&str, Option<String>)| match value {
            Some(rowid) if self.key.is_empty() => format!("{name} {rowid}"),
            value => format!("{name} = {}", value.as_deref().unwrap_or("NULL")),
        };
        join(self.name_row(rowid, key).into_iter().map(part), ", ")
    }

    /// The result's rows, conflicts first.
    pub fn listing(&self, call: &Call) -> Result<Vec<Vec<Value>>> {
        let (rows, name, mut listed) =
            (self.list(call, MAX_LISTED)?, Value::from(self.table.name.as_str()), Vec::new());
        let more = rows.first().map_or(Ok(0), |row| row.get::<i64>(6))? - rows.len() as i64;
        for row in &rows {
            let key: serde_json::Value = self.name_row(row.get(0)?, row.get(5)?).into_iter().collect();
            listed.push([std::slice::from_ref(&name), &row.0[..5], &[key.to_string().into()]].concat());
        }
        if more > 0 {
            let status = format!("{more} more not listed").into();
            listed.push(vec![name, Value::Null, Value::Null, Value::Null, Value::Null, status, Value::Null]);
        }
        Ok(listed)
    }

    pub fn apply(&self, call: &Call, skips_conflicts: bool) -> Result<Tally> {
        let (table, version) = (&self.table, self.version);
        let cells = |test: &str| {
            call.db
                .value::<i64>(&format!("SELECT count(*) FROM (SELECT unnest(cells) AS cell FROM {PATCH}) WHERE {test}"))
        };
        let conflicts = cells("cell.status = 'conflict'")?;
        let tally = |Counts { inserted, updated, deleted }| {
            let notes = (conflicts > 0).then(|| format!("conflicts that were left as they are: {conflicts}"));
            Tally { table_name: table.name.clone(), inserted, updated, deleted, notes: notes.into_iter().collect() }
        };
        if conflicts > 0 && !skips_conflicts {
            if call.args.flag("dry_run", false)? {
                return Ok(tally(Counts::default()));
            }
            let first = &self.list(call, 1)?[0];
            bail!(
                "{conflicts} cell{} of {} that snapshot {version} wrote changed again or went with a deleted row, such \
                 as \"{}\" at {}. dry_run := true lists the conflicts. Pass on_conflict := 'skip' to leave them as \
                 they are, revert the later commits first, or use restore_table_version",
                if conflicts == 1 { "" } else { "s" },
                table.name,
                first.get::<String>(1)?,
                self.describe_row(first.get(0)?, first.get(5)?),
            );
        }
        let names = join(self.key.iter().map(|name| literal(name)), ", ");
        let moves_keys =
            cells(&format!("cell.status = 'reverted' AND list_contains([{names}]::VARCHAR[], cell.name)"))? > 0;
        let key = signature(self.key.iter().map(|name| format!("target.{}", ident(name))));
        let finds_row = match (table.find("rowid"), self.key.is_empty()) {
            (None, _) => format!("{SAME_ROWID} AND {key} = patch.target_key"),
            (Some(_), false) => format!("{key} = patch.target_key"),
            (Some(_), true) => {
                bail!("{} has a column called rowid, which hides the real one. Pass key := ['column']", table.name)
            }
        };
        let counts = Patch { table, columns: &self.columns.iter().collect::<Vec<_>>(), finds_row: &finds_row }
            .apply(&call.db)?;
        if moves_keys {
            check_table_key(&call.db, table, &self.key, &format!("with snapshot {version} reverted, {}", table.name))?;
        }
        Ok(tally(counts))
    }
}

/// The commit's changes, with their values, when `side` is the old one. Otherwise the changes since, without.
fn changes(pairs: &Pairs, columns: &[&Field], key: &[Field], side: Side) -> String {
    let key_of = |side| signature(key.iter().map(|field| pairs.typed(side, field)));
    let both = |(index, field): (usize, &&Field)| {
        format!(", {} AS o{index}, {} AS n{index}", pairs.typed(Side::Old, field), pairs.typed(Side::New, field))
    };
    let (rows, counted, values) = match side {
        Side::Old => (pairs.rows().to_string(), "kind = 'delete'", join(columns.iter().enumerate().map(both), "")),
        Side::New if key.is_empty() => (pairs.with_moved_rows().to_string(), "kind = 'insert'", String::new()),
        Side::New => (pairs.with_moved_rows().to_string(), "kind <> 'delete'", String::new()),
    };
    let identity =
        if key.is_empty() { signature(columns.iter().map(|field| pairs.typed(side, field))) } else { key_of(side) };
    let (old_key, new_key) = (key_of(Side::Old), key_of(Side::New));
    let parts =
        [("old_key", &old_key), ("new_key", &new_key), ("identity", &identity), ("values", &values), ("pairs", &rows)];
    fill(CHANGES, &[&parts.map(|(name, sql)| (name, sql.as_str()))[..], &[("counted", counted)]].concat())
}
