//! The histories of many tables, with no query for one that the range did not touch.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::{History, Options, Step, stored_key};
use crate::diff::{Field, RowFilter, names_in, types_of};
use crate::host::{Call, Error, Result};
use crate::lake::{Lake, Object, Range};
use crate::sql::{Fragment, nearest, same_name};

/// A table with its steps in the range, of which there is at least one.
pub struct Touched {
    pub history: Arc<History>,
    pub steps: Vec<Step>,
}

impl History {
    /// Says which table an error is about.
    pub fn named(&self) -> impl Fn(Error) -> Error + use<> {
        naming(&self.table)
    }
}

fn naming(table: &Object) -> impl Fn(Error) -> Error + use<> {
    let name = table.display_name();
    move |error| error.during(format!("table {name}"))
}

/// Those of `tables` that changed. Each takes the part of `options` that is about its own columns.
pub fn touched(call: &Call, lake: &Lake, tables: &[Object], range: Range, options: &Options) -> Result<Vec<Touched>> {
    lake.load_definitions(
        &tables.iter().flat_map(|table| lake.lineage(table)).map(|name| name.id).collect::<Vec<_>>(),
    )?;
    let mut all = open_all(lake, tables, range, &options.unrestricted())?;
    if !all.is_empty() {
        check_names(&all, options)?;
    }
    if let Some(filter) = options.row_filter.as_ref().filter(|_| !all.is_empty()) {
        all = having_its_columns(call, all, filter, options.strict)?;
    }
    let all: Vec<_> = all.into_iter().filter_map(|history| Some((own_part(&history, options)?, history))).collect();
    History::load_storage(&all.iter().map(|(_, history)| &**history).collect::<Vec<_>>())?;
    let mut touched = Vec::new();
    for (options, whole) in all {
        let steps = whole.check_times(&call.args).and_then(|()| whole.steps()).map_err(whole.named())?;
        if !steps.is_empty() {
            let history = History::open(lake, whole.table.clone(), range, options).map_err(whole.named())?;
            touched.push(Touched { history, steps });
        }
    }
    History::load_storage(&touched.iter().map(|table| &*table.history).collect::<Vec<_>>())?;
    Ok(touched)
}

/// Each stretch of these tables' past, once. Without a key, a table that was replaced has a history of its own.
fn open_all(lake: &Lake, tables: &[Object], range: Range, options: &Options) -> Result<Vec<Arc<History>>> {
    let place = |table: &Object| (table.span.end.is_none(), table.span.end, table.id);
    let mut waiting: BTreeMap<_, _> = tables.iter().map(|table| (place(table), table.clone())).collect();
    let (mut all, mut covered) = (Vec::new(), HashSet::new());
    // A table comes before those that it may continue.
    while let Some((_, table)) = waiting.pop_last() {
        if covered.contains(&(table.id, table.span.begin)) {
            continue;
        }
        let history = open(lake, &table, range, options.clone()).map_err(naming(&table))?;
        covered.extend(history.eras.iter().flat_map(|era| &era.names).map(|name| (name.id, name.span.begin)));
        // One that was renamed out of the way lives on, and is not this table's.
        let matters = |earlier: &Object| {
            let ended = |end| end > range.end || (range.contains(end) && lake.object_at(earlier.id, end).is_none());
            earlier.span.end.is_some_and(ended)
        };
        let replaced =
            lake.lineage(&table).into_iter().rfind(|name| history.eras.iter().all(|era| era.table().id != name.id));
        waiting.extend(replaced.filter(matters).map(|replaced| (place(&replaced), replaced)));
        all.push(history);
    }
    all.sort_by_cached_key(|history| (history.table.display_name(), history.table.span.begin));
    Ok(all)
}

fn open(lake: &Lake, table: &Object, range: Range, mut options: Options) -> Result<Arc<History>> {
    // A stored key that has lost a column must not keep the other tables from answering.
    if !options.strict && stored_key(lake, table)?.is_empty() {
        options.key = Some(Vec::new());
    }
    History::open(lake, table.clone(), range, options)
}

fn has(fields: &[Field], name: &str) -> bool {
    fields.iter().any(|field| same_name(&field.column.name, name))
}

/// A name needs to be in only one of the tables.
fn check_names(all: &[Arc<History>], options: &Options) -> Result<()> {
    let columns = types_of(all.iter().flat_map(|history| &history.fields.compared));
    for (argument, names) in
        [("columns", options.columns.as_deref().unwrap_or_default()), ("exclude", &options.exclude)]
    {
        if let Some(name) = names.iter().find(|name| !columns.iter().any(|(own, _)| same_name(own, name))) {
            let hint = nearest(name, columns.iter().map(|(own, _)| own));
            bail!("{argument} names \"{name}\", and none of the tables has such a column.{hint}");
        }
    }
    options.comparison.check(&columns, "none of the tables has such a column")
}

/// None if the options leave the table no column.
fn own_part(history: &History, options: &Options) -> Option<Options> {
    let fields = &history.fields;
    let own = |names: &[String]| names.iter().filter(|name| has(&fields.compared, name)).cloned().collect::<Vec<_>>();
    let (columns, exclude) = (options.columns.as_deref().map(own), own(&options.exclude));
    let stays = |name: &String| !exclude.iter().any(|other| same_name(other, name));
    let any_stays = match &columns {
        Some(names) => names.iter().any(stays),
        None => fields.shown.iter().any(|field| stays(&field.column.name)),
    };
    let comparison = options.comparison.clone().for_columns(&types_of(&fields.compared));
    any_stays.then(|| Options { key: history.options.key.clone(), columns, exclude, comparison, ..options.clone() })
}

/// Whether the range changed its rows at a time when it had columns of all these names.
fn changed_while_it_had(history: &History, names: &HashSet<String>) -> Result<bool> {
    if !names.iter().all(|name| has(&history.fields.compared, name)) {
        return Ok(false);
    }
    for step in history.all_steps()?.iter().filter(|step| step.old_rows || step.new_rows) {
        for (era, at) in [(step.old, step.window.before), (step.new, step.window.after)] {
            let columns = era.map(|era| history.eras[era].columns_at(at)).transpose()?.unwrap_or_default();
            if names.iter().all(|name| columns.iter().any(|(_, column)| same_name(&column.name, name))) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The tables on which the filter binds. It must do so on each that has all the columns that it names.
fn having_its_columns(
    call: &Call,
    all: Vec<Arc<History>>,
    filter: &Fragment,
    strict: bool,
) -> Result<Vec<Arc<History>>> {
    let mut names = names_in(&call.db, filter)?;
    names.retain(|name| all.iter().any(|history| has(&history.fields.compared, name)));
    let (mut verdicts, mut kept, mut failure) = (HashMap::new(), Vec::new(), None);
    for history in all {
        let is_named = |field: &&Field| names.contains(&field.column.name.to_ascii_lowercase());
        let named: Vec<Field> = history.fields.shown.iter().filter(is_named).cloned().collect();
        // Tables that are alike in these columns share one query.
        let shape: Vec<_> = named.iter().map(|field| (field.column.name.clone(), field.column.sql_type())).collect();
        match verdicts.entry(shape).or_insert_with(|| call.attempt(|db| RowFilter::bind(db, filter, &named))) {
            Ok(()) => kept.push(history),
            Err(error) if named.len() == names.len() => return Err(history.named()(error.clone())),
            Err(_) if strict && changed_while_it_had(&history, &names)? => bail!(
                "row_filter names a column that {} has dropped, so its changes from before cannot be filtered. Give an \
                 end_snapshot from before the drop, start after it, or pass strict := false to leave that table out",
                history.table.display_name()
            ),
            Err(error) => failure = Some(history.named()(error.clone())),
        }
    }
    match failure.filter(|_| kept.is_empty()) {
        Some(error) => Err(error.during("none of the tables has all the columns that row_filter names")),
        None => Ok(kept),
    }
}
