//! Makes a table what it was at an earlier version.

use super::keys::note_on_repeats;
use super::layout::LayoutOptions;
use super::patch::{Counts, PATCH, Patch, SAME_ROWID, current_rows, positions, signature, stage, storable};
use super::report::Report;
use super::table::{CarriedOptions, Definition};
use crate::diff::Digest;
use crate::history::{History, Options, Witness, stored_key};
use crate::host::{Call, Result};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, Location, Object, Range, SnapshotId};
use crate::sql::{fill, join, qualified};

const THEN: &str = "temp.main.lakeledger_then";

/// Equal rows cancel, whatever their rowids. What is left pairs one to one by `link`, as updates.
const DIFFERENCES: &str = "
    WITH both_sides AS (
        SELECT 1 AS side, * FROM {then} UNION ALL SELECT -1, * FROM {now}
    ), compared AS (
        SELECT *, md5_number({signature}) AS content FROM both_sides {unless_unchanged}
    ), left_over AS (
        SELECT *, {link} AS link FROM compared
        QUALIFY row_number() OVER (PARTITION BY content, side ORDER BY target_rowid DESC)
                <= side * sum(side) OVER (PARTITION BY content)
    ), numbered AS MATERIALIZED (
        SELECT *, row_number() OVER (PARTITION BY link, side ORDER BY target_rowid ASC) AS nth FROM left_over
    )
    SELECT CASE WHEN now.side IS NULL THEN 'insert' WHEN wanted.side IS NULL THEN 'delete' ELSE 'update' END AS action,
           now.target_rowid, {values}
    FROM (FROM numbered WHERE side = 1) wanted FULL JOIN (FROM numbered WHERE side = -1) now
         ON wanted.link = now.link AND wanted.nth = now.nth
    ORDER BY wanted.target_rowid ASC";

/// Most rows are the same under the same rowid, and a join finds those far sooner than the windows would.
const UNLESS_UNCHANGED: &str = "
    ANTI JOIN (SELECT target_rowid FROM {then} wanted JOIN {now} now USING (target_rowid) WHERE NOT ({differs}))
    USING (target_rowid)";

pub struct Restore {
    location: Location,
    version: SnapshotId,
    options: CarriedOptions,
}

impl Writer for Restore {
    fn lake(&self) -> &Lake {
        &self.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        let (location, version, mut report) = (&self.location, self.version, Report::default());
        let old = Definition::live(call, location)?;
        let then = location.table_at(call, version)?;
        let mut table = Definition::at(location, &then, version)?;
        let options = Options { key: Some(Vec::new()), ..Options::of(call)? };
        let history = History::open(self.lake(), then.clone(), Range { start: None, end: version }, options)?;
        history.check_times(&call.args)?;
        let rows = history.rows_at(version, call.is_nested)?;
        let expected = Witness::new(&*call.outside_its_writes()?).table(&history, version)?;
        stage(&call.db, THEN, &format!("FROM ({rows}) t(target_rowid, {})", positions(table.columns.len())))?;

        let in_place = old.as_ref().filter(|old| old.can_become(&table));
        let (counts, altered) = match in_place {
            Some(old) => {
                let altered = table.annotate(call, old)? | table.loosen(call, old)?;
                (self.patch(call, &table, &then)?, altered)
            }
            None => {
                // Layout and options are not content: they are the table's last, as far as they apply.
                let last = location.last_holder().unwrap_or(&then);
                let layout =
                    self.lake().layout(last.id, last.span.end.map_or(self.lake().head, SnapshotId::previous))?;
                table.layout = LayoutOptions::default().resolve(call, &table, &layout, &mut report.notes)?;
                report
                    .notes
                    .push(old.as_ref().map_or("the dropped table was revived".into(), |old| table.differences(old)));
                let deleted = old.as_ref().map_or(Ok(0), |old| old.remove(call))?;
                if self.lake().schema_named(&location.schema).is_none() {
                    let schema = qualified(&[&self.lake().name, &location.schema]);
                    call.db.execute(&format!("CREATE SCHEMA IF NOT EXISTS {schema}"))?;
                }
                table.create(call)?;
                self.options = CarriedOptions::of(location, Some(last))?;
                (Counts { inserted: insert_all(call, &table)?, updated: 0, deleted }, true)
            }
        };
        let altered = altered | table.store_codebook(call, location, in_place.is_none())?;
        call.db.execute(&format!("DROP TABLE {THEN}"))?;
        let values =
            table.columns.iter().enumerate().map(|(index, column)| (format!("c{index}"), column.sql_type.to_string()));
        let written = Digest::of(&call.db, &current_rows(&table, &table.columns.iter().collect::<Vec<_>>()), values)?;
        if written != expected {
            bail!(
                "{} would have {} rows that are not the {} that DuckLake's own time travel gives for snapshot {version}, \
                 so nothing was written. check_history with deep := true finds the commit on which they disagree. If \
                 DuckLake is right, pass its version to db_write as a query",
                table.name,
                written.rows,
                expected.rows
            );
        }
        let key = location.object().map(|object| stored_key(self.lake(), object)).transpose()?.unwrap_or_default();
        let key: Vec<String> = key.into_iter().map(|part| part.name).collect();
        if !key.is_empty() && key.iter().all(|name| table.find(name).is_some()) {
            report.notes.extend(note_on_repeats(&call.db, &table, &key)?);
        }
        report.counts = counts;
        report.labels_stored = table.new_labels(old.as_ref());
        Ok(report.outcome(&self.location, &table, altered, format!("Restore {} to snapshot {version}", table.name)))
    }

    fn after_commit(&self, call: &Call) -> Result<()> {
        self.options.restore(call, &self.location)
    }

    fn after_commit_table(&mut self) -> Option<&mut Location> {
        Some(&mut self.location)
    }
}

impl Restore {
    pub fn new(location: Location, version: SnapshotId) -> Self {
        Self { location, version, options: CarriedOptions::default() }
    }

    fn patch(&self, call: &Call, table: &Definition, then: &Object) -> Result<Counts> {
        let columns: Vec<_> = table.columns.iter().collect();
        let now = current_rows(table, &columns);
        let distinct =
            |rows: &str| call.db.value::<bool>(&format!("SELECT count(*) = count(DISTINCT target_rowid) FROM {rows}"));
        if table.find("rowid").is_some() || !distinct(&now)? {
            return self.overwrite(call, table);
        }
        let same_rowids = self.location.object().is_some_and(|object| object.id == then.id) && distinct(THEN)?;
        let key = self.location.object().map(|object| stored_key(self.lake(), object)).transpose()?.unwrap_or_default();
        let key = key.iter().filter_map(|part| columns.iter().position(|column| column.name == part.name));
        let link = match key.map(|index| format!("c{index}")).collect::<Vec<_>>() {
            key if !key.is_empty() => signature(key),
            _ => if same_rowids { "target_rowid" } else { "NULL::BIGINT" }.to_owned(),
        };
        let differs = |index: usize| columns[index].differ(&format!("wanted.c{index}"), &format!("now.c{index}"));
        let differs = join((0..columns.len()).map(differs), " OR ");
        let unless_unchanged = fill(UNLESS_UNCHANGED, &[("then", THEN), ("now", &now), ("differs", &differs)]);
        let query = fill(
            DIFFERENCES,
            &[
                ("then", THEN),
                ("now", &now),
                ("signature", &content(table)),
                ("unless_unchanged", if same_rowids { &unless_unchanged } else { "" }),
                ("link", &link),
                ("values", &join((0..columns.len()).map(|index| format!("wanted.c{index}")), ", ")),
            ],
        );
        stage(&call.db, PATCH, &query)?;
        Patch { table, columns: &columns, finds_row: SAME_ROWID }.apply(&call.db)
    }

    /// For a table whose rows no statement can single out: all of them, unless none differs.
    fn overwrite(&self, call: &Call, table: &Definition) -> Result<Counts> {
        let now = current_rows(table, &table.columns.iter().collect::<Vec<_>>());
        let contents =
            |rows: &str| format!("(SELECT (count(*), sum(md5_number({}) >> 64)) FROM {rows})", content(table));
        if call.db.value(&format!("SELECT {} IS NOT DISTINCT FROM {}", contents(THEN), contents(&now)))? {
            return Ok(Counts::default());
        }
        let deleted = call.db.execute(&format!("DELETE FROM {}", table.sql_name))?;
        Ok(Counts { inserted: insert_all(call, table)?, updated: 0, deleted })
    }
}

fn content(table: &Definition) -> String {
    signature(table.columns.iter().enumerate().map(|(index, column)| column.exact(&format!("c{index}"))))
}

fn insert_all(call: &Call, table: &Definition) -> Result<i64> {
    call.db.execute(&format!("INSERT INTO {} SELECT {} FROM {THEN}", table.sql_name, storable(&table.columns)?))
}
