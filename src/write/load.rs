//! The writer behind `db_write`, `create_table` and `replace_table`.

use super::columns::{check_adding, conform, replacing, with_blank_codes};
use super::deletions::Before;
use super::evolve::Evolution;
use super::keys::{check_table_key, note_on_repeats};
use super::likeness;
use super::merge::Merge;
use super::patch::Counts;
use super::report::Report;
use super::request::{Mode, Request};
use super::source::{self, Source};
use super::table::{CarriedOptions, ColumnDefinition, Definition};
use crate::formats::{self, Data, Format, Hold};
use crate::history::stored_key;
use crate::host::{Call, Result};
use crate::lake::commit::{Outcome, Writer};
use crate::lake::{Lake, Layout, Location, PartitionKey, forget_retyped_statistics, store_key};
use crate::sql::{ident, join, nearest};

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
    Ok(Box::new(Load::new(request, expect, None)))
}

pub(super) struct Load {
    pub request: Request,
    expect: Expect,
    /// Set when the data is known to be one file.
    format: Option<&'static dyn Format>,
    /// The columns of the table, once it is written.
    pub columns: Vec<String>,
    /// Whether to clear the statistics of widened columns once the write has committed.
    clears_statistics: bool,
    report: Report,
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
        if self.clears_statistics {
            forget_retyped_statistics(call, self.lake())?;
        }
        self.options.restore(call, &self.request.location)?;
        // A script stores the keys of all its writes, as its last statement left them.
        let key = self.request.location.uncommitted.key.as_ref().filter(|_| !call.is_nested);
        key.map_or(Ok(()), |key| store_key(call, &self.request.location, key))
    }

    fn after_commit_table(&mut self) -> Option<&mut Location> {
        Some(&mut self.request.location)
    }
}

impl Load {
    pub fn new(request: Request, expect: Expect, format: Option<&'static dyn Format>) -> Self {
        let (columns, clears_statistics, report, options) = Default::default();
        Self { request, expect, format, columns, clears_statistics, report, options }
    }

    fn write(&mut self, call: &Call) -> Result<Outcome> {
        let Location { schema, name, .. } = &self.request.location;
        call.db.log_stage(format_args!("{schema}.{name}: loading"));
        let old = self.existing(call)?;
        let (source, data) = self.read(call, old.as_ref())?;
        let evolution = self.evolution(call, &source, &data, old.as_ref())?;
        let evolved = evolution.as_ref().map(|evolution| &evolution.table);
        let (mut table, rebuild) = self.design(call, &data, evolved.or(old.as_ref()))?;
        let keeps_rows = old.is_some() && matches!(self.request.mode, Mode::Append | Mode::Upsert);
        let brought = self
            .request
            .labels
            .then(|| super::labels::apply(call, &source, &data, &mut table, keeps_rows, &mut self.report));
        let (own_key, mut stored) = (brought.transpose()?.unwrap_or_default(), self.stored_key(&table)?);
        if self.request.key.is_none() && stored.is_none() && !own_key.is_empty() {
            stored = self.take_files_key(call, &data, own_key)?;
        }
        let key = self.key(&table, &data, stored.as_deref())?;
        self.request.exclude.check(&table, key.as_deref().unwrap_or_default())?;
        let (data, likeness) = likeness::of(call, &source, data, &table, &mut self.report.notes)?;
        let mut data = conform(&data, &table)?;

        let mode = if old.is_some() { self.request.mode } else { Mode::Overwrite };
        let must_stage = match mode {
            Mode::Upsert | Mode::Sync => !source.is_stored(call),
            Mode::Overwrite if old.is_some() => source.may_read(call, &table.sql_name)?,
            Mode::Append if evolution.as_ref().is_some_and(Evolution::changes_columns) => {
                source.may_read(call, &table.sql_name)?
            }
            _ => false,
        };
        if must_stage {
            data = data.staged(&call.db, STAGED_ROWS)?;
        }
        let before = match (self.request.max_deleted, &old, mode) {
            (Some(limit), Some(old), Mode::Sync) => Some(Before::of(&call.db, limit, old, None)?),
            (Some(limit), Some(old), Mode::Overwrite) => {
                let key = key.clone().map_or_else(|| key_of(&self.request.location), Ok)?;
                Some(Before::of(&call.db, limit, old, Some(&key))?)
            }
            _ => None,
        };
        let retyped = (mode == Mode::Upsert || mode == Mode::Sync || evolution.is_some())
            && (evolution.as_ref().is_some_and(Evolution::widens) || self.was_retyped()?);
        self.clears_statistics = retyped && evolution.is_some();

        // Comments and layout go first: DuckLake refuses a layout after an inlined row, and ignores it after a file.
        let (mut counts, mut altered) = (Counts::default(), true);
        match &old {
            _ if let Some(evolution) = &evolution => altered = evolution.apply(call, &table)?,
            Some(old) if !rebuild => altered = table.annotate(call, old)?,
            Some(old) => {
                self.options = CarriedOptions::of(&self.request.location, self.request.location.object())?;
                counts.deleted = old.remove(call)?;
                table.create(call)?;
            }
            None => table.create(call)?,
        }
        altered |= table.store_codebook(call, &self.request.location, old.is_none() || rebuild)?;
        if let (Mode::Upsert | Mode::Sync, Some(key)) = (mode, &key) {
            let (exclude, delete) = (&self.request.exclude, mode == Mode::Sync);
            let merge = Merge { table: &table, key, likeness: &likeness, exclude, delete, retyped };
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
        match before {
            Some(before) if mode == Mode::Sync => before.check(&table, counts.deleted, "the data lacks them")?,
            Some(before) => before.check_overwrite(&call.db, &table, counts.inserted)?,
            None => {}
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
        self.columns = table.columns.iter().map(|column| column.name.clone()).collect();
        let verb = if old.is_some() { mode.verb() } else { "Create" };
        let outcome = self.report.outcome(&self.request.location, &table, altered, format!("{verb} {}", table.name));
        Ok(Outcome { only_appended: mode == Mode::Append && key.is_none() && !altered, ..outcome })
    }

    fn read(&mut self, call: &Call, old: Option<&Definition>) -> Result<(Source, Data)> {
        let request = &self.request;
        let source = match self.format {
            Some(format) => call.read_as_caller().map(|()| Source::Files(format, vec![request.data.clone()]))?,
            None => Source::find(call, &request.data).map_err(|error| error.during("argument data"))?,
        };
        source::check_options(call, &[&source])?;
        let hold = match request.mode {
            Mode::Overwrite => Hold::Replaceable,
            _ if request.evolve => Hold::Evolving,
            _ => Hold::Fixed,
        };
        let data = source.open(call, &request.col_types.before(old, hold), &mut self.report.notes)?;
        request.col_types.check(&data)?;
        Ok((
            source,
            match old.filter(|_| matches!(request.mode, Mode::Upsert | Mode::Sync)) {
                Some(table) => with_blank_codes(data, table),
                None => data,
            },
        ))
    }

    /// None unless the table is to evolve in place.
    fn evolution(
        &mut self,
        call: &Call,
        source: &Source,
        data: &Data,
        old: Option<&Definition>,
    ) -> Result<Option<Evolution>> {
        let (request, notes) = (&self.request, &mut self.report.notes);
        let Some(old) = old.filter(|_| request.evolve && request.mode != Mode::Overwrite) else { return Ok(None) };
        let key = key_of(&request.location)?;
        let mut evolution = Evolution::by_names(request, old, data, &key, notes)?;
        let (data, _) = likeness::of(call, source, data.clone(), &evolution.table, &mut Vec::new())?;
        evolution.widen(&call.db, request, &data, notes).map(|()| Some(evolution))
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
        if let Some(committed) = location.object().filter(|_| self.request.mode != Mode::Append || self.request.evolve)
        {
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
        let mut names = Vec::new();
        for name in key_of(&self.request.location)? {
            let Some(column) = table.find(&name) else {
                let note = format!("the stored key has lost its column \"{name}\". Store another with set_table_key");
                self.report.notes.extend(self.request.key.is_none().then_some(note));
                return Ok(None);
            };
            names.push(column.name.clone());
        }
        Ok((!names.is_empty()).then_some(names))
    }

    /// A file's key becomes the stored one, if its rows bear it out.
    fn take_files_key(&mut self, call: &Call, data: &Data, key: Vec<String>) -> Result<Option<Vec<String>>> {
        let names = join(key.iter().map(|name| ident(name)), ", ");
        let repeats = format!("SELECT 1 FROM {} GROUP BY {names} HAVING count(*) > 1 LIMIT 1", data.sql);
        let holds = self.request.mode != Mode::Append && call.db.query(&repeats)?.is_empty();
        let fate = if holds { "is now the stored key" } else { "was not stored, as it may not tell all rows apart" };
        self.report.notes.push(format!("the file's key ({}) {fate}", key.join(", ")));
        self.request.location.uncommitted.key = holds.then_some(key);
        Ok(self.request.location.uncommitted.key.clone())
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
                self.request.location.uncommitted.key = Some(key.clone());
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

/// The stored key, as the statements so far have left it.
fn key_of(location: &Location) -> Result<Vec<String>> {
    if let Some(key) = &location.uncommitted.key {
        return Ok(key.clone());
    }
    let key = location.object().map(|object| stored_key(&location.lake, object)).transpose()?;
    Ok(key.iter().flatten().map(|column| location.uncommitted.column_name(&column.name)).collect())
}

fn is_within(some: &[String], all: &[String]) -> bool {
    some.iter().all(|name| all.contains(name))
}
