//! The table whose history a call reads.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::eras::{Era, eras};
use super::{Options, key};
use crate::diff::{Field, Fields, Replacement, Thread};
use crate::host::{Call, Result};
use crate::lake::{Column, ColumnId, Comment, Lake, Location, Object, Range, SnapshotId, locate};
use crate::sources::{RETRY_REACH, Store};

pub struct History {
    pub lake: Lake,
    /// Under its latest name.
    pub table: Object,
    pub range: Range,
    pub options: Options,
    pub fields: Fields,
    pub(super) eras: Vec<Era>,
    pub(super) comments: Vec<Comment>,
    courses: HashMap<Thread, Course>,
    /// For each era that reaches past the horizon, loaded when some rows are first needed.
    storage: OnceLock<Vec<Option<Store>>>,
    /// No snapshot up to this one is looked at.
    pub(super) horizon: SnapshotId,
    pub(super) rowids_hold: OnceLock<bool>,
}

/// The columns that a field has been.
struct Course {
    /// The era and id of the one that results show.
    last: (usize, ColumnId),
    /// For a nested one, each replacement and the era that the column left, oldest first.
    replacements: Vec<(usize, Replacement)>,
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
        let history = match then.filter(|_| history.eras[0].span.begin > range.end) {
            Some(replaced) => Self::open(lake, replaced.clone().into_table()?, range, options)?,
            None => history,
        };
        history.check_times(&call.args).map(|()| history)
    }

    /// Call it inside a transaction, so that a flush or a merge cannot come between its catalog reads.
    pub fn open(lake: &Lake, table: Object, range: Range, options: Options) -> Result<Arc<Self>> {
        let lineage = lake.lineage(&table);
        let stored = if options.key.is_none() { key::stored_entries(lake, &lineage)? } else { Vec::new() };
        let keyed = options.key.as_ref().map_or(!stored.is_empty(), |key| !key.is_empty());
        let names = if keyed { lineage } else { lake.renames(&table) };
        let lake = &lake.seen_by(&names)?;
        lake.refuse_hidden(range.end, &table)?;
        let eras = eras(lake, &names)?;
        let comments = lake.comments(&eras.iter().map(|era| era.table().id).collect::<Vec<_>>())?;
        let (all, courses) = all_fields(&eras, &comments, range.end.max(eras[0].span.begin))?;
        let name = table.display_name();
        let mut stored_key = Vec::new();
        for thread in key::threads(lake, &eras, &stored)? {
            match thread {
                Ok(thread) => stored_key.push(all.iter().find(|field| field.thread == thread && field.live).cloned()),
                Err(column) => bail!(
                    "the stored key of {name} has the column \"{column}\", which no longer exists. {}",
                    options.offer(&[
                        ("", "store another with set_table_key"),
                        ("key", "pass key := [] to match by rowid")
                    ])
                ),
            }
        }
        // A range that ends before a key column was added has no key.
        let stored_key = stored_key.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
        let fields = Fields::choose(&lake.db, &name, &all, stored_key, &options.choice())?;
        let mut horizon = SnapshotId::ORIGIN;
        if let Some(start) = range.start.map(|start| start.min(range.end)) {
            // All that a step at the start needs is loaded by one query.
            let reach = SnapshotId(start.0 - RETRY_REACH);
            let near = lake.snapshots(reach, start.previous())?.first().map(|first| first.id);
            horizon = near
                .map_or_else(|| lake.snapshot_before(start), |near| Ok(Some(near)))?
                .map_or(horizon, SnapshotId::previous);
        }
        let storage = OnceLock::new();
        Ok(Arc::new(Self {
            lake: lake.clone(),
            table,
            range,
            options,
            fields,
            eras,
            comments,
            courses,
            storage,
            horizon,
            rowids_hold: OnceLock::new(),
        }))
    }

    /// What lies between `column`, which is this field's definition at some time in `era`, and the field's own.
    pub(super) fn replacements(&self, field: &Field, era: usize, column: &Column) -> Vec<Replacement> {
        match self.courses.get(&field.thread).filter(|course| course.last != (era, column.id)) {
            None => Vec::new(),
            Some(course) if course.replacements.is_empty() => {
                vec![Replacement { left: column.clone(), began: field.column.clone() }]
            }
            Some(course) => {
                let since =
                    course.replacements.iter().skip_while(|(from, past)| (*from, past.left.id) != (era, column.id));
                since.map(|(_, replacement)| replacement.clone()).collect()
            }
        }
    }

    pub fn exists_at(&self, at: SnapshotId) -> bool {
        self.era_at(at).is_some()
    }

    pub(super) fn era_at(&self, at: SnapshotId) -> Option<usize> {
        self.eras.iter().position(|era| era.span.contains(at))
    }

    /// Loads the storage of histories together, in queries that do not grow in number with the tables.
    pub(super) fn load_storage(histories: &[&Self]) -> Result<()> {
        let Some(first) = histories.first() else { return Ok(()) };
        let horizon = histories.iter().map(|history| history.horizon).fold(first.horizon, SnapshotId::min);
        let within = |era: &&Era| era.span.end.is_none_or(|end| end > horizon);
        let eras = histories.iter().flat_map(|history| &history.eras).filter(within);
        let tables: Vec<_> = eras.map(|era| (era.table(), &era.columns)).collect();
        let mut loaded =
            Store::load(&first.lake.seen_by_all(), &tables, horizon, first.options.read_files)?.into_iter();
        for history in histories {
            let own = history.eras.iter().map(|era| within(&era).then(|| loaded.next())?).collect();
            history.storage.get_or_init(|| own);
        }
        Ok(())
    }

    pub(super) fn storage(&self, index: usize) -> Result<&Store> {
        if self.storage.get().is_none() {
            Self::load_storage(&[self])?;
        }
        let Some(storage) = self.storage.get().and_then(|all| all[index].as_ref()) else {
            bail!("internal error, please report it: a table from before the range was read")
        };
        Ok(storage)
    }

    /// The comments of an era's table (under None) and columns at a snapshot.
    pub(super) fn comments_at(&self, era: usize, at: SnapshotId) -> HashMap<Option<Thread>, &str> {
        let era = &self.eras[era];
        let holds = |comment: &&Comment| comment.object == era.table().id && comment.span.contains(at);
        // A dropped column's comment stays in the catalog.
        let live = era.stints.iter().filter(|stint| stint.span.contains(at));
        let live: HashMap<_, _> = live.map(|stint| (stint.column, stint.thread)).collect();
        let thread = |comment: &Comment| comment.column.map_or(Some(None), |id| live.get(&id).map(|t| Some(*t)));
        self.comments
            .iter()
            .filter(holds)
            .filter_map(|comment| Some((thread(comment)?, comment.text.as_str())))
            .collect()
    }
}

/// Every column that the table had by `end`: the live ones in table order, then the dropped ones, latest first.
fn all_fields(eras: &[Era], comments: &[Comment], end: SnapshotId) -> Result<(Vec<Field>, HashMap<Thread, Course>)> {
    let (mut fields, mut courses) = (Vec::new(), HashMap::new());
    for (index, era) in eras.iter().enumerate().rev().filter(|(_, era)| era.span.begin <= end) {
        let (newest, at) = (fields.is_empty(), era.last(end));
        let mut labels = HashMap::new();
        for comment in comments.iter().filter(|comment| comment.object == era.table().id && comment.span.contains(at)) {
            labels.insert(comment.column, &comment.text);
        }
        for (column, live) in era.columns.ever(at)? {
            if let Some(&thread) = era.threads.get(&column.id).filter(|thread| !courses.contains_key(*thread)) {
                let label = labels.get(&Some(column.id)).map(|&label| label.clone());
                let replacements =
                    if column.children().is_empty() { Vec::new() } else { replacements(&eras[..=index], thread, at)? };
                courses.insert(thread, Course { last: (index, column.id), replacements });
                fields.push(Field { thread, column, live: live && newest, label });
            }
        }
    }
    Ok((fields, courses))
}

fn replacements(eras: &[Era], thread: Thread, until: SnapshotId) -> Result<Vec<(usize, Replacement)>> {
    let stints = eras.iter().enumerate().flat_map(|(index, era)| era.stints.iter().map(move |stint| (index, stint)));
    let stints: Vec<_> = stints.filter(|(_, stint)| stint.thread == thread && stint.span.begin <= until).collect();
    let mut found = Vec::new();
    for (&(from, left), &(to, began)) in stints.iter().zip(stints.iter().skip(1)) {
        let left = eras[from].column_at(thread, left.span.end.map_or(until, SnapshotId::previous))?;
        let sides = left.zip(eras[to].column_at(thread, began.span.begin)?);
        found.extend(sides.map(|(left, began)| (from, Replacement { left, began })));
    }
    Ok(found)
}
