//! The writer behind `db_write`, `create_table` and `replace_table`.

use super::columns::{check_adding, conform, replacing};
use super::files;
use super::merge::{Merge, check_table_key};
use super::patch::Counts;
use super::report::Report;
use super::request::{Mode, Request};
use super::source::{self, Data, Source};
use super::table::{CarriedOptions, ColumnDefinition, Definition};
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

pub fn open(call: &Call, expect: Expect) -> Result<Box<dyn Writer>> {
    let request = Request::of(call)?;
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
        self.write(call).map_err(files::explain)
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
        let data = source.open(call, &self.request.col_types.before(old.as_ref()), &mut self.report.notes)?;
        self.request.col_types.check(&data)?;
        let (mut table, rebuild) = self.design(call, &data, old.as_ref())?;
        if self.request.labels {
            super::labels::apply(call, &source, &data, &mut table, &mut self.report)?;
        }
        let key = self.key(&table, &data, rebuild)?;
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
            counts = Merge { table: &table, key, delete: mode == Mode::Sync, retyped }.run(&call.db, &data)?;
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

    /// The key to match or check rows by, under the table's own names.
    fn key(&mut self, table: &Definition, data: &Data, rebuild: bool) -> Result<Option<Vec<String>>> {
        let matches_rows = matches!(self.request.mode, Mode::Upsert | Mode::Sync);
        if self.request.key.is_none() && !matches_rows && !rebuild {
            return Ok(None);
        }
        let stored = self.request.location.object().map(|table| stored_key(self.lake(), table)).transpose()?;
        let names = |key: Vec<Column>| key.into_iter().map(|column| column.name).collect::<Vec<_>>();
        let stored = stored.filter(|key| !key.is_empty()).map(names);
        let lost = stored.iter().flatten().find(|name| table.find(name).is_none()).cloned();
        if self.request.key.is_none() && !matches_rows {
            let note =
                |name| format!("the stored key has lost its column \"{name}\". Store another with set_table_key");
            self.report.notes.extend(lost.map(note));
            return Ok(None);
        }
        let Some(key) = self.request.key.as_ref().or(stored.as_ref()) else {
            bail!("upsert and sync match rows by a key, and {} has none stored. Add key := ['id']", table.name)
        };
        if let Some(name) = key.iter().find(|name| !data.has(name)) {
            let hint = nearest(name, data.columns.iter().map(|(own, _)| own));
            bail!("the data has no column \"{name}\", which is in the key.{hint}");
        }
        let key = key.iter().map(|name| Ok(table.column(name)?.name.clone())).collect::<Result<Vec<_>>>()?;
        if stored.is_none() || lost.is_some() {
            self.report.notes.push(format!("({}) is now the stored key", key.join(", ")));
            self.new_key = Some(key.clone());
        }
        Ok(Some(key))
    }
}
