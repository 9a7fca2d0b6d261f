//! Finds the lake, and the table or view, that a user's name means.

use std::collections::HashSet;

use super::Range;
use super::attachment::Attachment;
use super::objects::in_nested_schema;
use super::uncommitted::Uncommitted;
use super::{Lake, Object, ObjectKind, SnapshotId, anchor, archive};
use crate::host::{Call, Error, Parameter, Result};
use crate::sql::{dotted, join, nearest, parse_name, parse_name_list, qualified, same_name};

pub const DUCKLAKE_NAME: &[Parameter] = &[Parameter::text("ducklake_name")];

/// No SQL argument has this name.
const WITH_ARCHIVE: &str = "with archive";

/// The same call, whose names and versions are also found in the archive. A reader's always are.
pub fn with_archive(call: &Call) -> Call {
    let mut call = call.clone();
    call.args.0.insert(WITH_ARCHIVE, true.into());
    call
}

fn open_lake(call: &Call, attachment: &Attachment) -> Result<Lake> {
    let (lake, commits) =
        (Lake::open(&call.db, attachment)?, call.named.iter().copied().flatten().any(|own| own.name == "dry_run"));
    if call.args.flag(WITH_ARCHIVE, !commits)? { lake.with_past() } else { Ok(lake) }
}

/// Where a name points, whether or not anything is there.
#[derive(Clone)]
pub struct Location {
    pub lake: Lake,
    pub schema: String,
    pub name: String,
    /// The name as the user wrote it, in parts.
    written: Vec<String>,
    pub uncommitted: Uncommitted,
}

/// The lakes and the search path, as the caller has them.
struct Scope {
    lakes: Vec<Attachment>,
    /// Each entry is a database and then a schema, or the path to a nested one. The current database comes first.
    path: Vec<Vec<String>>,
    /// The lake that `ducklake_name` names.
    named: Option<usize>,
}

impl Scope {
    fn of(call: &Call) -> Result<Self> {
        let lakes = Attachment::all(&call.db)?;
        if lakes.is_empty() {
            bail!("no DuckLake is attached. Attach one first: ATTACH 'ducklake:catalog.ducklake' AS lake");
        }
        let mut scope = Self { lakes, path: search_path(call)?, named: None };
        if let Some(name) = call.args.optional::<String>("ducklake_name")? {
            scope.named = scope.lake_named(&name);
            if scope.named.is_none() && anchor::is_anchor(&name) {
                let (lake, schemas) = anchor::resolve(call, &scope.lakes, &name)?;
                scope.path = schemas.into_iter().map(|schema| vec![scope.lakes[lake].name.clone(), schema]).collect();
                scope.named = Some(lake);
            }
            scope.named.ok_or_else(|| scope.not_a_lake(&name))?;
        }
        Ok(scope)
    }

    fn lake_named(&self, name: &str) -> Option<usize> {
        self.lakes.iter().position(|lake| same_name(&lake.name, name))
    }

    fn lake_list(&self) -> String {
        join(self.lakes.iter().map(|lake| format!("\"{}\"", lake.name)), ", ")
    }

    fn not_a_lake(&self, name: &str) -> Error {
        Error::new(format!("\"{name}\" is not an attached DuckLake. The lakes are: {}", self.lake_list()))
    }

    /// The lakes that a name without one may be in.
    fn implied(&self) -> Vec<usize> {
        let on_path: Vec<usize> = self.path.iter().filter_map(|entry| self.lake_named(&entry[0])).collect();
        match self.named {
            Some(named) => vec![named],
            None if on_path.is_empty() && self.lakes.len() == 1 => vec![0],
            None => on_path,
        }
    }

    fn ambiguous(&self) -> Error {
        let lakes = self.lake_list();
        Error::new(format!(
            "the current database is no DuckLake, and several are attached ({lakes}). Name one with ducklake_name :=, \
             put it before the table's name, or USE it"
        ))
    }

    /// The schemas to try in these lakes, in the search path's order.
    fn schemas(&self, lakes: &[usize]) -> Result<Vec<(usize, String)>> {
        let mut schemas = Vec::new();
        for entry in &self.path {
            match (self.lake_named(&entry[0]).filter(|lake| lakes.contains(lake)), &entry[1..]) {
                (None, _) => {}
                (Some(lake), [schema]) => schemas.push((lake, schema.clone())),
                _ => return Err(in_nested_schema(&format!("what the search path finds in {}", entry.join(".")))),
            }
        }
        Ok(schemas.into_iter().chain(lakes.first().map(|&lake| (lake, "main".to_owned()))).collect())
    }

    /// The lakes and schemas that the parts before a name may mean.
    fn candidates(&self, prefix: &[String]) -> Result<Vec<(usize, String)>> {
        let explicit = |name: &str| self.lake_named(name).filter(|&lake| self.named.is_none_or(|named| named == lake));
        let found = match prefix {
            [] => self.schemas(&self.implied())?,
            [first] => {
                let as_schema = self.implied().into_iter().map(|lake| (lake, first.clone()));
                as_schema.chain(self.schemas(explicit(first).as_slice())?).collect()
            }
            [lake, schema] => match (explicit(lake), self.lake_named(lake)) {
                (Some(lake), _) => vec![(lake, schema.clone())],
                (None, Some(_)) => bail!("the name is in the lake \"{lake}\", and ducklake_name names another"),
                (None, None) => return Err(self.not_a_lake(lake)),
            },
            _ => bail!("a name has at most three parts: lake.schema.table. Quote a part that holds a dot"),
        };
        if found.is_empty() { Err(self.ambiguous()) } else { Ok(found) }
    }

    fn default_lake(&self, call: &Call) -> Result<Lake> {
        open_lake(call, &self.lakes[*self.implied().first().ok_or_else(|| self.ambiguous())?])
    }

    fn locate(&self, call: &Call, written: Vec<String>, opened: &mut Vec<Lake>) -> Result<Location> {
        let Some((name, prefix)) = written.split_last() else { bail!("the name is empty") };
        let mut open = |index: usize| {
            let known = opened.iter().find(|lake| lake.name == self.lakes[index].name).cloned();
            known.map_or_else(|| open_lake(call, &self.lakes[index]).inspect(|new| opened.push(new.clone())), Ok)
        };
        let named_lake = prefix.first().and_then(|first| self.lake_named(first));
        let path = &prefix[usize::from(named_lake.is_some())..];
        for index in named_lake.map_or_else(|| self.implied(), |lake| vec![lake]) {
            if path.len() > 1 && open(index)?.has_nested_schema(&path.join(".")) {
                return Err(in_nested_schema(&written.join(".")));
            }
        }
        let mut locations = Vec::new();
        for (index, schema) in self.candidates(prefix)? {
            let lake = open(index)?;
            let schema = lake.schema_named(&schema).map_or(schema, str::to_owned);
            let location = Location {
                lake,
                schema,
                name: name.clone(),
                written: written.clone(),
                uncommitted: Uncommitted::default(),
            };
            if location.object().is_some() {
                return Ok(location);
            }
            locations.push(location);
        }
        let former = locations.iter().position(|location| location.last_holder().is_some());
        let creatable = locations.iter().position(|location| location.lake.schema_named(&location.schema).is_some());
        Ok(locations.swap_remove(former.filter(|&at| Some(at) <= creatable).or(creatable).or(former).unwrap_or(0)))
    }
}

/// Each schema with its database first, in the order in which DuckDB tries them. A nested one has more than two parts.
pub fn search_path(call: &Call) -> Result<Vec<Vec<String>>> {
    let mut path = parse_name_list(&call.callers_path()?)?;
    let current = match path.first().map(Vec::as_slice) {
        Some([database, _, ..]) => database.clone(),
        _ => call.with_callers_names(|| call.db.value("SELECT system.main.current_database()"))?,
    };
    path.push(vec!["main".to_owned()]);
    path.iter_mut().filter(|entry| entry.len() == 1).for_each(|entry| entry.insert(0, current.clone()));
    Ok(path)
}

/// The attached database of this name, if it is a DuckLake.
pub fn lake_named(call: &Call, name: &str) -> Result<Option<Lake>> {
    let found = Attachment::all(&call.db)?.into_iter().find(|lake| same_name(&lake.name, name));
    found.map(|attachment| Lake::open(&call.db, &attachment)).transpose()
}

/// The lake that `ducklake_name` names, or the current one, or the only one.
pub fn default_lake(call: &Call) -> Result<Lake> {
    Scope::of(call)?.default_lake(call)
}

pub fn locate(call: &Call, name: &str) -> Result<Location> {
    locate_parts(call, parse_name(name)?)
}

pub fn locate_parts(call: &Call, parts: Vec<String>) -> Result<Location> {
    Scope::of(call)?.locate(call, parts, &mut Vec::new())
}

/// The tables and views of a `tables` argument: names, `'*'` or `'schema.*'`, or a list of those, all in one lake.
///
/// `at` picks the snapshot at which a pattern matches, and `pick` the object that a plain name means.
pub fn locate_all(
    call: &Call,
    at: impl Fn(&Lake) -> Result<SnapshotId>,
    pick: impl Fn(&Location, SnapshotId) -> Result<Object>,
) -> Result<(Lake, Vec<Object>)> {
    locate_each(call, |location, pattern| {
        let at = at(&location.lake)?;
        if pattern { location.matches(|object| object.span.contains(at)) } else { Ok(vec![pick(location, at)?]) }
    })
}

/// As [`locate_all`], for a call with a range. A pattern takes in what was dropped since the range began, and a plain
/// name means its last holder.
pub fn locate_in_range(call: &Call, strict: bool) -> Result<(Lake, Vec<Object>, Range)> {
    let (lake, objects) = locate_each(call, |location, pattern| {
        if !pattern {
            return Ok(vec![location.last_holder().cloned().ok_or_else(|| location.missing(call))?]);
        }
        let (lake, start) = (&location.lake, location.lake.range_of(&call.args, strict)?.start);
        let mut found =
            location.matches(|object| object.span.end.is_none_or(|end| start.is_none_or(|start| start <= end)))?;
        // What another table continues is part of that one's history.
        let mut continued = HashSet::new();
        found.reverse();
        found.retain(|object| {
            let stands_alone = object.span.end.is_none() || !continued.contains(&(object.id, object.span.begin));
            if stands_alone {
                continued.extend(lake.lineage(object).iter().map(|earlier| (earlier.id, earlier.span.begin)));
            }
            stands_alone
        });
        Ok(found)
    })?;
    let range = lake.range_of(&call.args, strict)?;
    Ok((lake, objects, range))
}

/// As [`locate_in_range`], where a pattern passes over views and a view's name is an error.
pub fn locate_tables(call: &Call, strict: bool) -> Result<(Lake, Vec<Object>, Range)> {
    let (lake, mut tables, range) = locate_in_range(call, strict)?;
    let written = call.args.required::<Vec<String>>("tables")?;
    let named: Vec<String> = written.iter().filter_map(|name| parse_name(name).ok()?.pop()).collect();
    tables.retain(|table| table.kind == ObjectKind::Table || named.iter().any(|name| same_name(name, &table.name)));
    Ok((lake, tables.into_iter().map(Object::into_table).collect::<Result<_>>()?, range))
}

/// `find` is told whether the name is a pattern.
fn locate_each(call: &Call, find: impl Fn(&Location, bool) -> Result<Vec<Object>>) -> Result<(Lake, Vec<Object>)> {
    let (scope, mut opened) = (Scope::of(call)?, Vec::new());
    let (mut lake, mut objects) = (None::<Lake>, Vec::new());
    for text in call.args.required::<Vec<String>>("tables")? {
        let parts = parse_name(&text)?;
        let pattern = text.trim_end().ends_with('*') && parts.last().is_some_and(|last| last == "*");
        let location = scope.locate(call, parts, &mut opened)?;
        objects.extend(find(&location, pattern)?);
        if lake.get_or_insert_with(|| location.lake.clone()).name != location.lake.name {
            bail!("the tables are in different lakes. Make one call for each lake");
        }
    }
    objects.sort_by(|a, b| (&a.schema, &a.name, a.id).cmp(&(&b.schema, &b.name, b.id)));
    objects.dedup();
    Ok((lake.map_or_else(|| scope.default_lake(call), Ok)?, objects))
}

impl Lake {
    /// A `ducklake_name` that finds this lake under any attach name, and looks names up in it as the caller does now.
    pub fn anchor(&self, call: &Call) -> Result<String> {
        let scope = Scope::of(&call.nested(call.named, Default::default()))?;
        let schemas = scope.schemas(scope.lake_named(&self.name).as_slice())?;
        anchor::write(self, &schemas.into_iter().map(|(_, schema)| schema).collect::<Vec<_>>())
    }
}

impl Location {
    /// The same name in the lake as it stands at another time.
    pub fn within(&self, lake: &Lake) -> Self {
        Self { lake: lake.clone(), uncommitted: Uncommitted::default(), ..self.clone() }
    }

    /// The table or view that has this name now.
    pub fn object(&self) -> Option<&Object> {
        let name = self.uncommitted.former_name.as_ref().unwrap_or(&self.name);
        self.lake.objects_at(self.lake.head).find(|object| object.is_named(&self.schema, name))
    }

    pub fn object_at(&self, at: SnapshotId) -> Option<&Object> {
        self.lake.objects_at(at).find(|object| object.is_named(&self.schema, &self.name))
    }

    /// The table or view that has this name now, or had it last.
    pub fn last_holder(&self) -> Option<&Object> {
        self.lake.objects().iter().rfind(|object| object.is_named(&self.schema, &self.name))
    }

    /// `"lake"."schema"."name"`.
    pub fn sql_name(&self) -> String {
        qualified(&[&self.lake.name, &self.schema, &self.name])
    }

    pub fn existing(&self, call: &Call) -> Result<Object> {
        self.object().cloned().ok_or_else(|| self.missing(call))
    }

    /// What the holder of this name was at a snapshot, through renames and rebuilds, or else what had the name then.
    pub fn as_of(&self, call: &Call, at: SnapshotId) -> Result<Object> {
        let lineage = self.object().map(|object| self.lake.lineage(object)).unwrap_or_default();
        match lineage.iter().find(|object| object.span.contains(at)).or(self.object_at(at)) {
            Some(object) => Ok(object.clone()),
            None if lineage.is_empty() => Err(self.missing(call)),
            None => bail!("{} did not exist at snapshot {at}. Choose a later version", self.written.join(".")),
        }
    }

    /// The table that the last holder of this name was at a snapshot: itself under any name, or one that it replaced.
    pub fn table_at(&self, call: &Call, at: SnapshotId) -> Result<Object> {
        let Some(last) = self.last_holder() else { return Err(self.missing(call)) };
        let earlier = self.lake.lineage(last).into_iter().find(|earlier| earlier.span.contains(at));
        match earlier.or_else(|| self.object_at(at).cloned()) {
            Some(then) => then.into_table(),
            None => {
                bail!("{} did not exist at snapshot {at}. list_table_snapshots shows its versions", last.display_name())
            }
        }
    }

    /// The same as [`locate_parts`], in one given lake.
    pub fn in_lake(call: &Call, lake: &Lake, parts: &[String]) -> Result<Self> {
        let mut scope = Scope::of(&call.nested(call.named, Default::default()))?;
        scope.named = scope.lake_named(&lake.name);
        scope.locate(call, parts.to_vec(), &mut vec![lake.clone()])
    }

    pub fn table(&self, call: &Call) -> Result<Object> {
        self.existing(call)?.into_table()
    }

    /// Why nothing has this name, and the way out.
    pub fn missing(&self, call: &Call) -> Error {
        let (lake, written) = (&self.lake, self.written.join("."));
        let described = format!("DESCRIBE {}", dotted(&self.written));
        let copy = format!("Copy it in with CREATE TABLE {}.{} AS FROM {written}", lake.name, self.name);
        Error::new(
            if let Some((holder, end)) = self.last_holder().and_then(|holder| Some((holder, holder.span.end?))) {
                match lake.object_at(holder.id, lake.head) {
                    Some(now) => format!(
                        "{written} does not exist. At snapshot {end} it was renamed, and it is now {}",
                        now.display_name()
                    ),
                    None => format!(
                        "{written} does not exist. It was dropped at snapshot {end}, so only versions before that hold it"
                    ),
                }
            } else if call.caller.has_temp_object(&self.name) {
                format!("{written} is a temporary table or view, not in a DuckLake. {copy}")
            } else if !lake.pinned && call.with_callers_names(|| Ok(call.binds(&described))).unwrap_or(false) {
                format!("{written} is not in a DuckLake, or not in \"{}\". {copy}", lake.name)
            } else if lake.schema_named(&self.schema).is_none() {
                let hint = nearest(&self.schema, lake.schema_names());
                format!("the schema \"{}\" does not exist in the lake \"{}\".{hint}", self.schema, lake.name)
            } else {
                let show = |object: &Object| {
                    if object.schema == self.schema { object.name.clone() } else { object.display_name() }
                };
                let is_likely = |object: &&Object| {
                    ![archive::SCHEMA, super::object::CODEBOOK_SCHEMA].contains(&&*object.schema)
                        || object.schema == self.schema
                };
                let hint = nearest(&self.name, lake.objects_at(lake.head).filter(is_likely).map(show));
                let unseen = match call.caller.in_transaction() {
                    true => {
                        " If your open transaction created it, COMMIT first: lakeledger sees only what is committed."
                    }
                    false => "",
                };
                format!("the table {written} does not exist in the lake \"{}\".{hint}{unseen}", lake.name)
            },
        )
    }

    /// What `*` matches here: the whole lake but its archive and codebooks, unless a schema was written.
    fn matches(&self, wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>> {
        let schema = self.written.iter().rev().nth(1).filter(|written| same_name(written, &self.schema));
        let has_archive = self.lake.is_archive(archive::SCHEMA)?;
        let within = |object: &&Object| match schema {
            Some(schema) => same_name(schema, &object.schema),
            None => {
                !(has_archive && same_name(archive::SCHEMA, &object.schema)
                    || object.schema == super::object::CODEBOOK_SCHEMA)
            }
        };
        self.lake.refuse_nested(|object| schema.is_none() && wanted(object))?;
        let found: Vec<Object> =
            self.lake.objects().iter().filter(within).filter(|object| wanted(object)).cloned().collect();
        if let Some(schema) = schema.filter(|schema| found.is_empty() && self.lake.schema_named(schema).is_none()) {
            let hint = nearest(schema, self.lake.schema_names());
            bail!("the schema \"{schema}\" does not exist in the lake \"{}\".{hint}", self.lake.name);
        }
        Ok(found)
    }
}

impl Object {
    pub fn into_table(self) -> Result<Self> {
        if self.kind == ObjectKind::View {
            bail!("{} is a view, and this needs a table. Name the table that it reads", self.display_name());
        }
        Ok(self)
    }
}
