//! The table whose history a call reads.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use super::eras::{Era, Thread, eras};
use super::fields::{Field, Fields, Rebuild};
use super::{Options, key};
use crate::host::{Call, Result};
use crate::lake::scan::Storage;
use crate::lake::{Comment, Lake, Location, Object, Range, SnapshotId, locate};

pub struct History {
    pub lake: Lake,
    /// Under its latest name.
    pub table: Object,
    pub range: Range,
    pub options: Options,
    pub fields: Fields,
    pub(super) eras: Vec<Era>,
    pub(super) comments: Vec<Comment>,
    /// One for each era, loaded when its rows are first needed.
    storage: Vec<OnceLock<Arc<Storage>>>,
    /// No row that was deleted by this snapshot is read.
    horizon: OnceLock<SnapshotId>,
}

impl History {
    /// From a call's `table`, range and shared options.
    pub fn of(call: &Call) -> Result<Arc<Self>> {
        call.begin()?;
        let location = locate(call, &call.args.required::<String>("table")?)?;
        let range = location.lake.range(&call.args)?;
        Self::at(call, &location, range, Options::of(call)?)
    }

    /// The table that has the name now, or else had it at the end of the range.
    pub fn at(call: &Call, location: &Location, range: Range, options: Options) -> Result<Arc<Self>> {
        let (lake, then) = (&location.lake, location.object_at(range.end));
        let table = location.object().or(then).ok_or_else(|| location.missing(call))?.clone().into_table()?;
        let history = Self::open(lake, table, range, options.clone())?;
        // Without a key, a range that ends before a rebuild means the table that was replaced.
        match then.filter(|_| history.eras[0].span.begin > range.end) {
            Some(replaced) => Self::open(lake, replaced.clone().into_table()?, range, options),
            None => Ok(history),
        }
    }

    /// Call it inside a transaction, so that a flush or a merge cannot come between its catalog reads.
    pub fn open(lake: &Lake, table: Object, range: Range, options: Options) -> Result<Arc<Self>> {
        let lineage = lake.lineage(&table);
        let stored = if options.key.is_none() { key::stored_entries(lake, &lineage)? } else { Vec::new() };
        let keyed = options.key.as_ref().map_or(!stored.is_empty(), |key| !key.is_empty());
        let eras = eras(lake, &if keyed { lineage } else { lake.renames(&table) })?;
        let comments = lake.comments(&eras.iter().map(|era| era.table().id).collect::<Vec<_>>())?;
        let all = all_fields(&eras, &comments, range.end.max(eras[0].span.begin))?;
        let name = table.display_name();
        let mut stored_key = Vec::new();
        for thread in key::threads(lake, &eras, &stored)? {
            match thread {
                Ok(thread) => stored_key.push(all.iter().find(|field| field.thread == thread && field.live).cloned()),
                Err(column) => bail!(
                    "the stored key of {name} has the column \"{column}\", which no longer exists. Store another with \
                     set_table_key, or pass key := [] to match by rowid"
                ),
            }
        }
        // A range that ends before a key column was added has no key.
        let stored_key = stored_key.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
        let fields = Fields::choose(&lake.db, &name, &all, stored_key, &options)?;
        let storage = eras.iter().map(|_| OnceLock::new()).collect();
        let horizon = OnceLock::new();
        Ok(Arc::new(Self { lake: lake.clone(), table, range, options, fields, eras, comments, storage, horizon }))
    }

    pub(super) fn era_at(&self, at: SnapshotId) -> Option<usize> {
        self.eras.iter().position(|era| era.span.contains(at))
    }

    /// Spares [`Self::storage`] the files that ended by `at`. Only the first call counts, and it must come first.
    pub(super) fn look_back_to(&self, at: SnapshotId) {
        self.horizon.get_or_init(|| at);
    }

    pub(super) fn storage(&self, index: usize) -> Result<&Arc<Storage>> {
        if let Some(storage) = self.storage[index].get() {
            return Ok(storage);
        }
        let (era, since) = (&self.eras[index], *self.horizon.get_or_init(|| SnapshotId::ORIGIN));
        let storage = Storage::load(&self.lake, era.table(), &era.columns, since, self.options.read_files)?;
        Ok(self.storage[index].get_or_init(|| storage))
    }

    /// The comments of an era's table (under None) and columns at a snapshot.
    pub(super) fn comments_at(&self, era: usize, at: SnapshotId) -> HashMap<Option<Thread>, &str> {
        let era = &self.eras[era];
        let holds = |comment: &&Comment| comment.object == era.table().id && comment.span.contains(at);
        let thread = |comment: &Comment| comment.column.map_or(Some(None), |id| era.threads.get(&id).map(|t| Some(*t)));
        self.comments
            .iter()
            .filter(holds)
            .filter_map(|comment| Some((thread(comment)?, comment.text.as_str())))
            .collect()
    }
}

/// Every column that the table had by `end`: the live ones in table order, then the dropped ones, latest first.
fn all_fields(eras: &[Era], comments: &[Comment], end: SnapshotId) -> Result<Vec<Field>> {
    let (mut fields, mut seen) = (Vec::new(), HashSet::new());
    for (index, era) in eras.iter().enumerate().rev().filter(|(_, era)| era.span.begin <= end) {
        let (newest, at) = (fields.is_empty(), era.last(end));
        let mut labels = HashMap::new();
        for comment in comments.iter().filter(|comment| comment.object == era.table().id && comment.span.contains(at)) {
            labels.insert(comment.column, &comment.text);
        }
        for (column, live) in era.columns.ever(at)? {
            if let Some(&thread) = era.threads.get(&column.id).filter(|&&thread| seen.insert(thread)) {
                let label = labels.get(&Some(column.id)).map(|&label| label.clone());
                let rebuilds =
                    if column.children().is_empty() { Vec::new() } else { rebuilds(&eras[..=index], thread)? };
                fields.push(Field { thread, column, era: index, live: live && newest, label, rebuilds });
            }
        }
    }
    Ok(fields)
}

fn rebuilds(eras: &[Era], thread: Thread) -> Result<Vec<Rebuild>> {
    let column = |era: &Era, at| -> Result<_> { Ok(era.columns_at(at)?.into_iter().find(|(of, _)| *of == thread)) };
    let mut found = Vec::new();
    for (from, pair) in eras.windows(2).enumerate() {
        let at = pair[1].span.begin;
        let sides = column(&pair[0], pair[0].last(at))?.zip(column(&pair[1], at)?);
        found.extend(sides.map(|((_, left), (_, began))| Rebuild { from, left, began }));
    }
    Ok(found)
}
