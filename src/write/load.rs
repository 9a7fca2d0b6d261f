//! The writer behind `db_write`, `create_table` and `replace_table`.

use super::columns::{check_adding, conform, replacing};
use super::keys::{check_table_key, note_on_repeats};
use super::likeness;
use super::merge::Merge;
use super::patch::Counts;
use super::report::Report;
use super::request::{Mode, Request};
use super::source::{self, Source};
use super::table::{CarriedOptions, ColumnDefinition, Definition};
use crate::formats::{self, Data};
use crate::history::stored_key;
use crate::host::{Call, Result};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Column, Lake, Layout, Location, PartitionKey, store_key};
use crate::sql::nearest;

const STAGED_ROWS: &str = "temp.main.lakeledger_rows";

/// What the call needs of the table.
#[derive(Clone, Copy, PartialEq)]
pub enum Expect {
    Either,
    Absent,
    Present,
}

pub fn open(call: &Call, request: Request, expect: Expect) -> Result<Box<dyn Writer>> {
    source::refuse_hidden_frame(call, &request.data, &request.location)?;
    source::prepare(call, &request.data)?;
    Ok(Box::new(Load { request, expect, report: Report::default(), new_key: None, options: CarriedOptions::default() }))
}

struct Load {
    request: Request,
    expect: Expect,
    report: Report,
    /// To store once the write has committed.
    new_key: Option<Vec<String>>,
    options: CarriedOptions,
}

impl Writer for Load {
    fn lake(&self) -> &Lake {
        &self.request.location.lake
    }

    fn run(&mut self, call: &Call) -> Result<Outcome> {
        self.write(call).map_err(formats::explain)
    }

    fn after_commit(&self, call: &Call) -> Result<()> {
        self.options.restore(call, &self.request.location)?;
        self.new_key.as_ref().map_or(Ok(()), |key| store_key(call, &self.request.location, key))
    }

    fn after_commit_table(&mut self) -> Option<&mut Location> {
        Some(&mut self.request.location)
    }
}

impl Load {
    fn write(&mut self, call: &Call) -> Result<Outcome> {
        let old = self.existing(call)?;
        let source = Source::find(call, &self.request.data).map_err(|error| error.during("argument data"))?;
        let types = self.request.col_types.before(old.as_ref(), self.request.mode == Mode::Overwrite);
        let data = source.open(call, &types, &mut self.report.notes)?;
        self.request.col_types.check(&data)?;
        let (mut table, rebuild) = self.design(call, &data, old.as_ref())?;
        if self.request.labels {
            super::labels::apply(call, &source, &data, &mut table, &mut self.report)?;
        }
        let stored = self.stored_key(&table)?;
        let key = self.key(&table, &data, stored.as_deref())?;
        let (data, likeness) = likeness::of(call, &source, data, &table, &mut self.report.notes)?;
        let mut data = conform(&data, &table)?;

        let mode = if old.is_some() { self.request.mode } else { Mode::Overwrite };
        let must_stage = match mode {
            Mode::Upsert | Mode::Sync => !source.is_stored(call),
            Mode::Overwrite if old.is_some() => source.may_read(call, &table.sql_name)?,
            _ => false,
        };
        if must_stage {
            data = data.staged(&call.db, STAGED_ROWS)?;
        }

        // Comments and layout go first: DuckLake refuses a layout after an inlined row, and ignores it after a file.
        let (mut counts, mut altered) = (Counts::default(), true);
        match &old {
            Some(old) if !rebuild => altered = table.annotate(call, old)?,
            Some(old) => {
                self.options = CarriedOptions::of(&self.request.location, self.request.location.object())?;
                counts.deleted = old.remove(call)?;
                table.create(call)?;
            }
            None => table.create(call)?,
        }
        if let (Mode::Upsert | Mode::Sync, Some(key)) = (mode, &key) {
            let retyped = self.was_retyped()?;
            let merge = Merge { table: &table, key, likeness: &likeness, delete: mode == Mode::Sync, retyped };
            counts = merge.run(&call.db, &data, &mut self.report.notes)?;
        } else {
            if mode == Mode::Overwrite && old.is_some() && !rebuild {
                counts.deleted = call.db.execute(&format!("DELETE FROM {}", table.sql_name))?;
            }
            counts.inserted = call.db.execute(&format!("INSERT INTO {} BY NAME FROM {}", table.sql_name, data.sql))?;
            if let Some(key) = &key {
                let whose = if mode == Mode::Append { &format!("with the data, {}", table.name) } else { "the data" };
                check_table_key(&call.db, &table, key, whose)?;
            }
        }
        let is_empty = match mode {
            _ if counts.inserted + counts.updated > 0 => false,
            Mode::Upsert | Mode::Sync => call.db.query(&format!("SELECT 1 FROM {} LIMIT 1", data.sql))?.is_empty(),
            _ => true,
        };
        self.report.notes.extend(is_empty.then(|| "the data has no rows".to_owned()));
        // Rows that differ in some of the stored key's columns differ in that key.
        if let Some(stored) = stored.filter(|stored| !key.as_ref().is_some_and(|key| is_within(key, stored))) {
            self.report.notes.extend(note_on_repeats(&call.db, &table, &stored)?);
        }
        if must_stage {
            call.db.execute(&format!("DROP TABLE {STAGED_ROWS}"))?;
        }

        self.report.counts = counts;
        let verb = match mode {
            _ if old.is_none() => "Create",
            Mode::Overwrite => "Overwrite",
            Mode::Append => "Append to",
            Mode::Upsert => "Upsert into",
            Mode::Sync => "Sync",
        };
        let outcome = self.report.outcome(&self.request.location, &table, altered, format!("{verb} {}", table.name));
        Ok(Outcome { only_appended: mode == Mode::Append && key.is_none() && !altered, ..outcome })
    }

    fn existing(&self, call: &Call) -> Result<Option<Definition>> {
        let (location, lake) = (&self.request.location, self.lake());
        let Some(mut table) = Definition::live(call, location)? else {
            if self.expect == Expect::Present || self.request.mode == Mode::Append {
                return location
                    .live_existing(call)
                    .map(|_| None)
                    .map_err(|error| error.during("the table must exist (create_table makes one)"));
            }
            // Inside `with_transaction` the schema may be new, and then DuckDB is the judge.
            if lake.schema_named(&location.schema).is_none() && !call.is_nested {
                return Err(location.missing(call));
            }
            return Ok(None);
        };
        if self.expect == Expect::Absent {
            bail!("{} already exists. replace_table or db_write writes to a table that exists", table.name);
        }
        if let Some(committed) = location.object().filter(|_| self.request.mode != Mode::Append) {
            table.layout = lake.layout(committed.id, lake.head)?;
        }
        Ok(Some(table))
    }

    /// The table as it is to be, and whether that takes a rebuild.
    fn design(&mut self, call: &Call, data: &Data, old: Option<&Definition>) -> Result<(Definition, bool)> {
        let (request, notes) = (&self.request, &mut self.report.notes);
        let mut table = old.cloned().unwrap_or_else(|| Definition::new(&request.location));
        let mut rebuild = false;
        if old.is_none() || request.mode == Mode::Overwrite {
            let columns = replacing(&call.db, data, &request.col_types, old, notes)?;
            let same = |new: &ColumnDefinition| table.find(&new.name).is_some_and(|own| own.sql_type == new.sql_type);
            if columns.len() != table.columns.len() || !columns.iter().all(same) {
                table.columns = columns;
                rebuild = old.is_some();
                notes.extend(old.map(|old| table.differences(old)));
            }
        } else {
            let fate = if request.mode == Mode::Append {
                "the rows got"
            } else {
                "old rows keep their value, and new rows got"
            };
            check_adding(data, &request.col_types, &table, fate, notes)?;
        }
        table.layout =
            request.layout.resolve(call, &table, old.map_or(&Layout::default(), |old| &old.layout), notes)?;
        // DuckLake prunes every file by the current buckets, so filters would skip the rows in those written before.
        let bucketed = table.layout.partition.iter().any(|key| matches!(key, PartitionKey::Bucket(..)));
        let repartitioned = old.is_some_and(|old| old.layout.partition != table.layout.partition);
        if bucketed && repartitioned && request.mode != Mode::Overwrite {
            bail!(
                "DuckLake loses sight of the rows in older files when a table gets other buckets. First overwrite {} \
                 from itself with the new layout",
                table.name
            );
        }
        // A file written after `RESET PARTITIONED BY`, in the same transaction, invalidates the database.
        if !rebuild && table.layout.partition.is_empty() && old.is_some_and(|old| !old.layout.partition.is_empty()) {
            let cause = format!(
                "DuckLake cannot drop a partitioning and write in one snapshot. To keep the table's identity, first \
                 run ALTER TABLE {} RESET PARTITIONED BY",
                table.name
            );
            if request.mode != Mode::Overwrite {
                bail!("{cause}");
            }
            notes.push(format!("the table was rebuilt, because {cause}"));
            rebuild = true;
        }
        Ok((table, rebuild))
    }

    fn was_retyped(&self) -> Result<bool> {
        let Some(table) = self.request.location.object() else { return Ok(false) };
        Ok(self.lake().column_histories(&[table.id])?.values().any(|columns| columns.was_retyped()))
    }

    /// The stored key under the table's own names, if the table still has all its columns.
    fn stored_key(&mut self, table: &Definition) -> Result<Option<Vec<String>>> {
        let Some(object) = self.request.location.object() else { return Ok(None) };
        let mut names = Vec::new();
        for Column { name, .. } in stored_key(self.lake(), object)? {
            let Some(column) = table.find(&name) else {
                let note = format!("the stored key has lost its column \"{name}\". Store another with set_table_key");
                self.report.notes.extend(self.request.key.is_none().then_some(note));
                return Ok(None);
            };
            names.push(column.name.clone());
        }
        Ok((!names.is_empty()).then_some(names))
    }

    /// The key to match or check rows by, under the table's own names.
    fn key(&mut self, table: &Definition, data: &Data, stored: Option<&[String]>) -> Result<Option<Vec<String>>> {
        if self.request.key.is_none() && !matches!(self.request.mode, Mode::Upsert | Mode::Sync) {
            return Ok(None);
        }
        let Some(key) = self.request.key.as_deref().or(stored) else {
            bail!("upsert and sync match rows by a key, and {} has none stored. Add key := ['id']", table.name)
        };
        if let Some(name) = key.iter().find(|name| !data.has(name)) {
            let hint = nearest(name, data.columns.iter().map(|(own, _)| own));
            bail!("the data has no column \"{name}\", which is in the key.{hint}");
        }
        let key = key.iter().map(|name| Ok(table.column(name)?.name.clone())).collect::<Result<Vec<_>>>()?;
        match stored {
            None => {
                self.report.notes.push(format!("({}) is now the stored key", key.join(", ")));
                self.new_key = Some(key.clone());
            }
            Some(stored) if is_within(&key, stored) && is_within(stored, &key) => {}
            Some(stored) => self.report.notes.push(format!(
                "this call used the key ({}), but history goes by the stored key ({}). set_table_key changes that",
                key.join(", "),
                stored.join(", ")
            )),
        }
        Ok(Some(key))
    }
}

fn is_within(some: &[String], all: &[String]) -> bool {
    some.iter().all(|name| all.contains(name))
}
