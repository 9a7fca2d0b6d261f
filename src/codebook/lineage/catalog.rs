//! Where labels start: the comments of tables and views, and labelled files.
//!
//! A name with no version is read as the open transaction sees it, in any database. One with a version is read from
//! its lake's catalog.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::relation::Home;
use super::tree::{self, text, texts};
use crate::formats::FileOptions;
use crate::formats::labelled;
use crate::formats::labels::{Label, Labels, merge};
use crate::formats::load::matching_files;
use crate::formats::selection::describe;
use crate::host::{Arguments, Call, FromValue, Result};
use crate::lake::codebooks::{self, LiveCodebook};
use crate::lake::{
    ColumnHistory, Comment, Lake, LiveColumn, LiveObject, Object, ObjectId, ObjectKind, SnapshotId, Version,
    display_name, lake_named, live_namesakes, locate, search_path,
};
use crate::sql::{Fragment, literal, same_name};

/// Views on views. It also ends a cycle of them.
const MAX_VIEW_DEPTH: usize = 100;

/// A table or a view, with its database, schema and name. A view that does not bind has no labels to give.
type Found = (Option<Rc<Labels>>, [String; 3]);

/// A table or a view at a version.
pub struct Stored {
    pub labels: Rc<Labels>,
    pub view_types: Vec<String>,
}

struct KnownLake {
    lake: Lake,
    columns: HashMap<ObjectId, ColumnHistory>,
    comments: HashMap<ObjectId, Vec<Comment>>,
}

pub struct Catalog<'c> {
    pub(super) call: &'c Call,
    path: Vec<Vec<String>>,
    scan_rows: bool,
    /// Holds the notes of the files read so far.
    pub(super) found: Labels,
    pub(super) rounds: usize,
    view_depth: usize,
    lakes: HashMap<String, Option<Rc<KnownLake>>>,
    with_codebooks: HashMap<String, Option<Lake>>,
    namesakes: HashMap<String, Vec<LiveObject>>,
    traced: HashMap<(String, Option<SnapshotId>), Rc<Labels>>,
    files: HashMap<String, Labels>,
}

impl<'c> Catalog<'c> {
    pub fn new(call: &'c Call, scan_rows: bool) -> Result<Self> {
        Ok(Self {
            call,
            path: search_path(call)?,
            scan_rows,
            found: Labels::default(),
            rounds: 0,
            view_depth: 0,
            lakes: HashMap::new(),
            with_codebooks: HashMap::new(),
            namesakes: HashMap::new(),
            traced: HashMap::new(),
            files: HashMap::new(),
        })
    }

    /// The schemas that DuckDB would try for a name, in order, each with its database first.
    fn candidates(&self, prefix: &[String], home: Option<&Home>) -> Vec<Vec<String>> {
        let in_main = |database: &String| vec![database.clone(), "main".to_owned()];
        let beside = home.into_iter().flat_map(|home| [home.place.clone(), in_main(&home.place[0])]);
        let path: Vec<Vec<String>> = beside.chain(self.path.iter().cloned()).collect();
        let as_schema = path.iter().map(|entry| [&entry[..1], prefix].concat());
        match prefix {
            [] => path,
            [first] => {
                let as_database = path.iter().filter(|entry| same_name(&entry[0], first)).cloned();
                as_database.chain([in_main(first)]).chain(as_schema).collect()
            }
            _ => std::iter::once(prefix.to_vec()).chain(as_schema).collect(),
        }
    }

    fn live(&mut self, parts: &[String], home: Option<&Home>) -> Result<Option<LiveObject>> {
        let Some((name, prefix)) = parts.split_last() else { return Ok(None) };
        if !self.namesakes.contains_key(name) {
            self.namesakes.insert(name.clone(), live_namesakes(&self.call.db, name)?);
        }
        let at = |place: Vec<String>| self.namesakes[name].iter().find(|object| object.is_in(&place)).cloned();
        Ok(self.candidates(prefix, home).into_iter().find_map(at))
    }

    pub(super) fn object(&mut self, parts: &[String], at_clause: &Json, home: Option<&Home>) -> Result<Option<Found>> {
        let Some((name, prefix)) = parts.split_last() else { return Ok(None) };
        let inherited =
            |database: &str| home.filter(|home| same_name(&home.place[0], database)).and_then(|home| home.at);
        if !at_clause.is_null() || home.is_some_and(|home| home.at.is_some()) {
            for place in self.candidates(prefix, home) {
                let Some(known) = self.lake(&place[0])? else { continue };
                let nested = place[1..].join(".");
                known.lake.refuse_nested(|object| place.len() > 2 && object.is_named(&nested, name))?;
                let Ok([database, schema]) = <[String; 2]>::try_from(place) else { continue };
                let at = if at_clause.is_null() {
                    Some(inherited(&database).unwrap_or(known.lake.head))
                } else {
                    self.version(&known.lake, at_clause)?
                };
                let Some(at) = at else { continue };
                if let Some(object) = known.lake.objects_at(at).find(|object| object.is_named(&schema, name)) {
                    let (owner, key) = ([database, schema, name.clone()], (known.lake.sql_name(object), Some(at)));
                    let labels = match self.traced.get(&key) {
                        Some(labels) => labels.clone(),
                        None => self.stored(&known.lake, object, at)?.labels,
                    };
                    self.traced.insert(key, labels.clone());
                    return Ok(Some((Some(labels).filter(|labels| !labels.columns.is_empty()), owner)));
                }
            }
            if !at_clause.is_null() {
                return Ok(None);
            }
        }
        let Some(object) = self.live(parts, home)? else { return Ok(None) };
        let key = (object.sql_name(), None);
        if !self.traced.contains_key(&key) {
            let labels = self.live_labels(&object)?;
            self.traced.insert(key.clone(), Rc::new(labels));
        }
        let labels = Some(self.traced[&key].clone()).filter(|labels| !labels.columns.is_empty());
        Ok(Some((labels, [object.lake, object.schema, object.name])))
    }

    fn version(&self, lake: &Lake, at_clause: &Json) -> Result<Option<SnapshotId>> {
        let cast =
            if text(at_clause, "unit").eq_ignore_ascii_case("VERSION") { "::BIGINT" } else { "::TIMESTAMPTZ::VARCHAR" };
        let version = Version::from_value(&tree::evaluate(self.call, &at_clause["expr"], cast)?);
        Ok(version.and_then(|version| lake.resolve(&version)).ok())
    }

    fn live_labels(&mut self, object: &LiveObject) -> Result<Labels> {
        let (shown, own) = (object.display_name(), object.columns(self.call)?);
        let known = if object.definition.is_none() { self.with_codebooks(&object.lake)? } else { None };
        let live = known.as_ref().map(|known| LiveCodebook::of(self.call, known, &object.schema, &object.name));
        let mut codebooks = live.transpose()?.map(|live| live.columns).unwrap_or_default();
        let label = |LiveColumn { name, comment, .. }| {
            let codebook = codebooks.remove(&name).unwrap_or_default();
            let label = Label::with(comment.as_deref().unwrap_or_default(), column_origin(&shown, &name), codebook);
            (name, label)
        };
        let own = own.into_iter().map(label).collect();
        let mut labels = Labels { columns: own, ..Labels::default() };
        if let Some(statement) = &object.definition {
            let home = Home { place: object.place(), at: None };
            let (traced, _) = self.view(&format!("FROM {}", object.sql_name()), view_query(statement), &home)?;
            let own = std::mem::take(&mut labels);
            let own = own.by_name();
            labels.columns = traced
                .columns
                .into_iter()
                .map(|(name, label)| (name.clone(), Label::over(own(&name).clone(), label)))
                .collect();
        }
        labels.table = object.comment.as_deref().and_then(|comment| Label::new(comment, shown));
        Ok(labels)
    }

    /// A view's labels and types. `reading` selects from it, and `query` defines it.
    fn view(&mut self, reading: &str, query: &str, home: &Home) -> Result<(Labels, Vec<String>)> {
        let described = self.call.attempt(|db| describe(db, reading)).unwrap_or_default();
        let (names, types): (Vec<_>, Vec<_>) = described.into_iter().unzip();
        self.call.check_interrupt()?;
        if self.view_depth == MAX_VIEW_DEPTH {
            bail!("labels cannot be followed through more than {MAX_VIEW_DEPTH} views on views");
        }
        self.view_depth += 1;
        let labels = if names.is_empty() { Labels::default() } else { self.query(query, &names, Some(home))? };
        self.view_depth -= 1;
        Ok((labels, types))
    }

    /// The lake of this name, if it has any. It spares other lakes a reading of their catalog.
    fn with_codebooks(&mut self, name: &str) -> Result<Option<Lake>> {
        if !self.with_codebooks.contains_key(name) {
            let (database, schema) = (literal(name), literal(codebooks::SCHEMA));
            let has = format!(
                "SELECT count(*) > 0 FROM system.main.duckdb_schemas() WHERE (database_name, schema_name) = ({database}, {schema})"
            );
            let lake = if self.call.db.value(&has)? { lake_named(self.call, name)? } else { None };
            self.with_codebooks.insert(name.to_owned(), lake);
        }
        Ok(self.with_codebooks[name].clone())
    }

    fn lake(&mut self, name: &str) -> Result<Option<Rc<KnownLake>>> {
        let key = name.to_ascii_lowercase();
        if !self.lakes.contains_key(&key) {
            match lake_named(self.call, name)? {
                Some(lake) => self.know(&lake)?,
                None => drop(self.lakes.insert(key.clone(), None)),
            }
        }
        Ok(self.lakes[&key].clone())
    }

    /// Reads a lake's columns and comments once, for all the tables that its views may name.
    pub fn know(&mut self, lake: &Lake) -> Result<()> {
        let ids: Vec<ObjectId> = lake.objects().iter().map(|object| object.id).collect();
        let mut comments: HashMap<_, Vec<_>> = HashMap::new();
        lake.comments(&ids)?.into_iter().for_each(|comment| comments.entry(comment.object).or_default().push(comment));
        let known = KnownLake { lake: lake.clone(), columns: lake.column_histories(&ids)?, comments };
        self.lakes.insert(lake.name.to_ascii_lowercase(), Some(Rc::new(known)));
        Ok(())
    }

    pub fn stored(&mut self, lake: &Lake, object: &Object, at: SnapshotId) -> Result<Stored> {
        let Some(known) = self.lake(&lake.name)? else { bail!("the lake \"{}\" was detached", lake.name) };
        let comments = known.comments.get(&object.id).into_iter().flatten().filter(|comment| comment.span.contains(at));
        let comments: HashMap<_, _> = comments.map(|comment| (comment.column, comment.text.as_str())).collect();
        let shown = display_name(&object.schema, &object.name);
        let (mut labels, view_types) = if object.kind == ObjectKind::View && !lake.live().has_snapshot(at)? {
            // DuckLake cannot bind it, and trying would abort the transaction.
            (Labels::default(), Vec::new())
        } else if object.kind == ObjectKind::View {
            let home = Home { place: vec![lake.name.clone(), object.schema.clone()], at: Some(at) };
            // A view that also reads outside the lake binds only without a version.
            let version = if at == lake.head { String::new() } else { format!(" AT (VERSION => {at})") };
            let reading = format!("FROM {}{version}", lake.sql_name(object));
            let (mut labels, types) = self.view(&reading, &lake.view_query(object, at)?, &home)?;
            for (column, text) in lake.view_column_comments(object.id, at)? {
                if let Some((name, label)) = labels.columns.iter_mut().find(|(name, _)| same_name(name, &column)) {
                    *label = Label::over(Label::new(&text, column_origin(&shown, name)), label.take());
                }
            }
            (labels, types)
        } else {
            let mut codebooks = lake.codebooks_at(object.id, at)?;
            let columns = known.columns[&object.id].at(at)?.into_iter().map(|column| {
                let (text, codebook) = (comments.get(&Some(column.id)).unwrap_or(&""), codebooks.remove(&column.id));
                let label = Label::with(text, column_origin(&shown, &column.name), codebook.unwrap_or_default());
                (column.name, label)
            });
            (Labels { columns: columns.collect(), ..Labels::default() }, Vec::new())
        };
        labels.table = comments.get(&None).and_then(|text| Label::new(text, shown));
        Ok(Stored { labels: Rc::new(labels), view_types })
    }

    /// The labels of `FROM 'path'`, which works only for the formats that DuckDB reads itself.
    pub(super) fn replacement_labels(&mut self, path: &str) -> Result<Labels> {
        if labelled::by_extension(path).is_some_and(|format| format.decoder().is_none()) {
            self.files(&[path.to_owned()], &FileOptions::default())
        } else {
            Ok(Labels::default())
        }
    }

    /// The labels of a table function that reads labelled files.
    pub(super) fn function_labels(&mut self, function: &Json) -> Result<Labels> {
        let name = text(function, "function_name");
        let reads = matches!(name, "read_labelled" | "read_parquet" | "parquet_scan" | "table_at");
        let arguments = tree::arguments(function);
        let Some((paths, options)) = arguments.split_first().filter(|_| reads) else {
            return Ok(Labels::default());
        };
        // An option is `name := value` or `name = value`.
        let option = |name: &str| {
            options.iter().find_map(|&option| match texts(&option["left"], "column_names").next() {
                Some(left) if text(option, "alias").is_empty() => same_name(left, name).then_some(&option["right"]),
                _ => same_name(text(option, "alias"), name).then_some(option),
            })
        };
        if let ("table_at", Some(version)) = (name, options.first()) {
            return self.labels_at(paths, version, option("ducklake_name"));
        }
        // With these, names no longer tell which column is which, or the footer is sealed.
        if option("schema").or(option("encryption_config")).is_some() {
            return Ok(Labels::default());
        }
        let mut args = Arguments::default();
        for (name, value) in
            ["encoding", "missing", "catalog"].into_iter().filter_map(|name| Some((name, option(name)?)))
        {
            args.0.insert(name, tree::evaluate(self.call, value, "")?);
        }
        let paths = Vec::<String>::from_value(&tree::evaluate(self.call, paths, "")?).unwrap_or_default();
        self.files(&paths, &FileOptions::from_arguments(&args)?)
    }

    /// Those of a call of `table_at` with these arguments.
    fn labels_at(&mut self, table: &Json, version: &Json, lake: Option<&Json>) -> Result<Labels> {
        let text = |value: &Json| tree::evaluate(self.call, value, "::VARCHAR");
        let lake = lake.map(text).transpose()?.map(|name| ("ducklake_name", name));
        let args = Arguments([("table", text(table)?), ("version", text(version)?)].into_iter().chain(lake).collect());
        let call = self.call.nested(&[], args);
        let Some(name) = call.args.optional::<String>("table")? else { return Ok(Labels::default()) };
        let location = locate(&call, &name)?;
        let at = location.lake.version_argument(&call.args, "version")?;
        self.know(&location.lake)?;
        Ok(Labels::clone(&self.stored(&location.lake, &location.table_at(&call, at)?, at)?.labels))
    }

    fn files(&mut self, patterns: &[String], options: &FileOptions) -> Result<Labels> {
        let (db, key) = (&self.call.db, format!("{patterns:?} {options:?}"));
        if !self.files.contains_key(&key) {
            let paths = patterns.iter().map(|pattern| matching_files(db, pattern)).collect::<Result<Vec<_>>>()?;
            let mut labels =
                merge(paths.concat().iter().map(|path| labelled::labels(db, path, options, self.scan_rows)))?;
            self.found.add_notes(&labels.notes);
            for label in labels.columns.iter_mut().filter_map(|(_, label)| label.as_mut()) {
                label.origin = patterns.join(", ");
            }
            self.files.insert(key.clone(), labels);
        }
        Ok(self.files[&key].clone())
    }
}

fn column_origin(table: &str, column: &str) -> String {
    format!("{table}.{column}")
}

/// The query of a `CREATE VIEW name (columns) AS query`.
fn view_query(statement: &str) -> &str {
    let start = Fragment::new(statement)
        .ok()
        .and_then(|fragment| Some(fragment.tokens().iter().find(|token| token.is("AS"))?.start));
    start.map_or("", |start| &statement[start + "AS".len()..])
}
