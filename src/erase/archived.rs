//! Takes the rows' images out of the archive, and leaves their hashes where a seal covers them.

use std::collections::{BTreeMap, BTreeSet};

use super::follow::STRETCHES;
use super::found::Subject;
use crate::diff::Side;
use crate::history::History;
use crate::host::{Call, Result};
use crate::lake::archive::{self, COMMITS};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, Range, SnapshotId, store};
use crate::seal::{erased, seals};
use crate::sources::archived::{Archived, LOCATOR, Record};
use crate::sql::{fill, ident, join};

/// `locator, side`, of each image that is to go.
const DOOMED: &str = "temp.main.lakeledger_doomed_images";

const RECOUNT: &str = "
    UPDATE {commits} target SET rows_stored = rows_stored - gone.stored, rows_removed = rows_removed - gone.removed,
                                rows_added = rows_added - gone.added
    FROM (
        SELECT table_id, snapshot_id, is_base, count(*) FILTER (NOT keeps_old AND NOT keeps_new) AS stored,
               count(rowid_old) FILTER (NOT keeps_old) AS removed, count(rowid_new) FILTER (NOT keeps_new) AS added
        FROM temp.lakeledger_counted GROUP BY ALL
    ) gone WHERE target.table_id = gone.table_id AND target.snapshot_id = gone.snapshot_id AND target.is_base = gone.is_base";

/// A stored row may pair an erased image with another row's, which stays.
const TOUCHED: &str = "
    CREATE OR REPLACE TEMP TABLE lakeledger_touched AS
    SELECT *, rowid_old IS NOT NULL AND {locator} NOT IN (SELECT locator FROM {doomed} WHERE side = 'old') AS keeps_old,
              rowid_new IS NOT NULL AND {locator} NOT IN (SELECT locator FROM {doomed} WHERE side = 'new') AS keeps_new
    FROM {rows} WHERE {locator} IN (SELECT locator FROM {doomed})";

pub struct FromArchive(pub Subject);

impl Writer for FromArchive {
    fn lake(&self) -> &Lake {
        &self.0.lake
    }

    fn writes_archive(&self) -> bool {
        true
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let (subject, lake) = (&self.0, &self.0.lake);
        crate::archive::clear_statistics(call, lake)?;
        subject.find()?;
        let tables = self.locate()?;
        let changed = lake.db.value(&format!("SELECT count(*) > 0 FROM {DOOMED}"))?;
        if changed {
            self.leave_hashes(call)?;
            lake.db.execute("CREATE OR REPLACE TEMP TABLE lakeledger_counted (table_id BIGINT, snapshot_id BIGINT, is_base BOOLEAN, rowid_old BIGINT, rowid_new BIGINT, keeps_old BOOLEAN, keeps_new BOOLEAN)")?;
            tables.iter().try_for_each(|table| self.remove_from(table))?;
            lake.db.execute(&fill(RECOUNT, &[("commits", &archive::table(&lake.name, COMMITS))]))?;
        }
        let message = format!("Erase rows from the archive of {}", subject.table.display_name());
        Ok(Outcome {
            changed,
            message,
            targets: [subject.targets(), crate::archive::targets()].concat(),
            ..Outcome::default()
        })
    }
}

impl Subject {
    /// Fails, before anything is deleted, if rows are followed by rowids that the archive did not keep.
    pub fn require_archived_rowids(&self, call: &Call) -> Result<()> {
        let keyless = self.ids.iter().filter(|(_, typed)| typed.fields.key.is_empty());
        let ranges: Vec<_> = keyless.map(|(stored, _)| (stored.table.clone(), stored.range)).collect();
        let archived = History::as_stored(call, &self.lake.as_archived(None)?, &ranges)?;
        archived.iter().try_for_each(|history| history.require_archived_rowids())
    }
}

impl FromArchive {
    /// Fills [`DOOMED`], and returns the tables of rows that it looked in.
    fn locate(&self) -> Result<BTreeSet<String>> {
        let (subject, db, mut tables) = (&self.0, &self.0.lake.db, BTreeSet::new());
        db.execute(&format!("CREATE OR REPLACE TEMP TABLE {DOOMED} (locator VARCHAR, side VARCHAR)"))?;
        for (stored, _) in &subject.ids {
            let archived = Archived::open(&subject.lake, &stored.table);
            let mut alike = BTreeMap::<_, (SnapshotId, Vec<Record>)>::new();
            let changes = subject.lake.column_histories(&[stored.table.id])?[&stored.table.id].changes();
            for record in archived.records(SnapshotId::ORIGIN, subject.lake.head)? {
                tables.extend(record.rows_in.clone());
                for side in [Side::Old, Side::New].into_iter().filter(|&side| record.rows(side) > 0) {
                    let (table, at) = record.shape(side);
                    let form = (side == Side::Old, table, changes.partition_point(|&change| change <= at));
                    alike.entry(form).or_insert((at, Vec::new())).1.push(record.clone());
                }
            }
            for ((is_old, table, _), (at, records)) in alike {
                let (side, held_at) = if is_old { (Side::Old, "step - 1") } else { (Side::New, "step") };
                let Some((_, typed)) = subject.ids.iter().find(|(own, _)| own.table.id == table) else { continue };
                let rows = Subject::identified(typed, table, at, archived.located(table, side, records))?;
                db.execute(&format!(
                    "INSERT INTO {DOOMED} SELECT merged, '{}' FROM ({rows}) images
                     SEMI JOIN {STRETCHES} own ON images.id = own.id AND since <= {held_at} AND {held_at} < until",
                    side.word()
                ))?;
            }
        }
        Ok(tables)
    }

    /// Reads the doomed images as a history of their own, which must end with no rows.
    fn leave_hashes(&self, call: &Call) -> Result<()> {
        let (subject, lake) = (&self.0, self.0.lake.as_archived(Some(DOOMED))?);
        let mut ranges = Vec::new();
        for (stored, _) in &subject.ids {
            let (table, Some(coverage)) = (&stored.table, lake.coverages()?.get(&stored.table.id)) else { continue };
            let end = lake
                .seen_by(std::slice::from_ref(table))?
                .snapshot_before(coverage.reach.next())?
                .unwrap_or(coverage.reach);
            let is_behind = stored.steps()?.iter().any(|step| step.snapshot.id > coverage.reach);
            let rows = Archived::open(&lake, table).digest(coverage.reach, &[])?.rows;
            if is_behind || rows < 0 || rows > 0 && table.span.end.is_none() {
                bail!(
                    "{} was written during the erasure, or its rows cannot be followed, so the erasure is unfinished. Call \
                     it again when nothing else writes that table, with a key if it has none",
                    table.display_name()
                );
            }
            ranges.push((table.clone(), Range { start: None, end }));
        }
        let reason: Option<String> = call.args.optional("reason")?;
        let Some(erasure) =
            store::erasures(&lake)?.into_iter().find(|own| own.is_open_for(&subject.table_ids(), &reason))
        else {
            bail!("another call finished this erasure meanwhile. Call it again to erase what is left")
        };
        call.work_in_utc()?;
        erased::leave(&History::as_stored(call, &lake, &ranges)?, &seals(&lake)?, erasure.id)
    }

    fn remove_from(&self, table: &str) -> Result<()> {
        let (lake, db) = (self.0.lake.live(), &self.0.lake.db);
        let rows = archive::table(&lake.name, table);
        let touched =
            db.execute_as_written(&fill(TOUCHED, &[("locator", LOCATOR), ("doomed", DOOMED), ("rows", &rows)]))?;
        if touched == 0 {
            return Ok(());
        }
        db.execute("INSERT INTO temp.lakeledger_counted SELECT table_id, snapshot_id, is_base, rowid_old, rowid_new, keeps_old, keeps_new FROM temp.lakeledger_touched")?;
        if db.execute(&format!("DELETE FROM {rows} WHERE {LOCATOR} IN (SELECT locator FROM {DOOMED})"))? != touched {
            bail!(
                "internal error, please report it: DuckLake did not delete the rows that it had just read from {table}"
            );
        }
        let kept = |(name, _): (String, String)| {
            let side = ["old", "new"]
                .into_iter()
                .find(|side| name.starts_with(&format!("{side}_")) || name == format!("rowid_{side}"));
            side.map_or(ident(&name), |side| format!("CASE WHEN keeps_{side} THEN {} END", ident(&name)))
        };
        let columns = join(crate::sql::types::describe_as_text(db, &rows)?.into_iter().map(kept), ", ");
        db.execute(&format!(
            "INSERT INTO {rows} SELECT {columns} FROM temp.lakeledger_touched WHERE keeps_old OR keeps_new"
        ))
        .map(drop)
    }
}
