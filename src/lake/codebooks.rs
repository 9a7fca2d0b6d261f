//! Where codebooks are kept: each table's as JSON, in the comment on an empty table of its own.
//!
//! A comment commits with the rows, has versions, and is archived and sealed like any other. It must name its table and
//! columns, whose ids a transaction cannot know. So it is of those that had the names at the snapshot that wrote it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

pub use super::object::CODEBOOK_SCHEMA as SCHEMA;
use super::timeline::{Edition, locked};
use super::{ColumnId, Lake, Object, ObjectId, ObjectKind, SnapshotId, Span, live_objects, write_comment};
use crate::host::{Call, Error, Result};
use crate::sql::codebook::{Codebook, MAX_CODEBOOK_BYTES};
use crate::sql::{qualified, same_name, unique_name};

const VERSION: i64 = 1;

/// By the column's name.
pub type Codebooks = BTreeMap<String, Codebook>;

#[derive(Serialize, Deserialize)]
struct Document<Columns> {
    version: i64,
    schema: String,
    table: String,
    /// Sets a rebuilt table's comment apart from the one before, so that DuckLake stores it again.
    written_after: i64,
    columns: Columns,
}

fn parse<'a, Columns: Deserialize<'a>>(holder: &str, text: &'a str) -> Result<Document<Columns>> {
    let read = serde_json::from_str::<Document<Columns>>(text).map_err(|error| error.to_string());
    let known =
        read.and_then(|own| if own.version == VERSION { Ok(own) } else { Err("it is of a later format".into()) });
    known.map_err(|cause| {
        Error::new(format!(
            "the comment on {} is no codebook that this release reads: {cause}. Upgrade lakeledger, or clear the comment",
            qualified(&[SCHEMA, holder])
        ))
    })
}

impl Lake {
    /// Only the latest must be readable, so that clearing a damaged one is a way out.
    pub fn editions(&self) -> Result<Arc<[Edition]>> {
        if let Some(known) = locked(&self.timeline.editions).clone() {
            return Ok(known);
        }
        let holders: HashMap<ObjectId, &Object> = self.codebook_holders().map(|own| (own.id, own)).collect();
        let comments = self.comments(&Vec::from_iter(holders.keys().copied()))?;
        let mut editions = Vec::new();
        for comment in comments.into_iter().filter(|comment| comment.column.is_none()) {
            let (holder, span) = (holders[&comment.object].clone(), comment.span);
            let named = parse::<IgnoredAny>(&holder.name, &comment.text).ok();
            let is_named = |table: &&Object| named.as_ref().is_some_and(|own| table.is_named(&own.schema, &own.table));
            let table = self.objects_at(span.begin).find(is_named).map(|table| table.id);
            editions.push(Edition {
                span: Span { end: span.end.or(holder.span.end), ..span },
                table,
                holder,
                text: comment.text,
            });
        }
        Ok(locked(&self.timeline.editions).insert(editions.into()).clone())
    }

    pub fn is_recoded_at(&self, table: ObjectId, at: SnapshotId) -> Result<bool> {
        Ok(self.editions()?.iter().any(|own| own.table == Some(table) && own.span.bounds().any(|bound| bound == at)))
    }

    pub fn codebook_holders(&self) -> impl Iterator<Item = &Object> {
        self.objects().iter().filter(|object| object.schema == SCHEMA && object.kind == ObjectKind::Table)
    }

    pub fn codebooks_at(&self, table: ObjectId, at: SnapshotId) -> Result<HashMap<ColumnId, Codebook>> {
        let (editions, mut found) = (self.editions()?, None);
        for edition in editions.iter().filter(|own| own.span.contains(at)) {
            match edition.table {
                // It may be this table's.
                None => drop(parse::<IgnoredAny>(&edition.holder.name, &edition.text)?),
                Some(own) if own == table => found = Some(edition),
                Some(_) => {}
            }
        }
        let Some(edition) = found else { return Ok(HashMap::new()) };
        let mut named = parse::<Codebooks>(&edition.holder.name, &edition.text)?.columns;
        let columns = self.columns(table, edition.span.begin)?;
        Ok(columns.into_iter().filter_map(|column| Some((column.id, named.remove(&column.name)?))).collect())
    }
}

/// A table's codebook as the open transaction has it.
pub struct LiveCodebook<'a> {
    lake: &'a Lake,
    pub columns: Codebooks,
    holder: Option<String>,
    /// The holders that this transaction has written.
    written: Vec<String>,
}

impl<'a> LiveCodebook<'a> {
    /// A script writes a codebook again as it renames its table or a column, so the names are always the present ones.
    pub fn of(call: &Call, lake: &'a Lake, schema: &str, name: &str) -> Result<Self> {
        let (editions, mut this) =
            (lake.editions()?, Self { lake, columns: Codebooks::new(), holder: None, written: Vec::new() });
        let latest = || editions.iter().filter(|own| own.span.contains(lake.head));
        for holder in if call.is_nested { live_objects(lake)? } else { Vec::new() } {
            let committed = || latest().find(|own| own.holder.name == holder.name).map(|own| &own.text);
            if holder.schema != SCHEMA || committed() == holder.comment.as_ref() {
                continue;
            }
            let document = holder.comment.as_ref().map(|text| parse::<Codebooks>(&holder.name, text)).transpose()?;
            if let Some(own) = document.filter(|own| same_name(&own.schema, schema) && same_name(&own.table, name)) {
                (this.columns, this.holder) = (own.columns, Some(holder.name.clone()));
            }
            this.written.push(holder.name);
        }
        let table =
            lake.objects_at(lake.head).find(|table| table.is_named(schema, name)).filter(|_| this.holder.is_none());
        let Some(table) = table else { return Ok(this) };
        let (mut stored, own) =
            (lake.codebooks_at(table.id, lake.head)?, latest().find(|own| own.table == Some(table.id)));
        if let Some(own) = own.filter(|own| !this.written.contains(&own.holder.name)) {
            let columns = lake.columns(table.id, lake.head)?.into_iter();
            this.columns = columns.filter_map(|column| Some((column.name, stored.remove(&column.id)?))).collect();
            this.holder = Some(own.holder.name.clone());
        }
        Ok(this)
    }

    /// Makes `columns` the codebook of the table that will have this name at the commit.
    pub fn write(&self, call: &Call, schema: &str, name: &str, mut columns: Codebooks) -> Result<()> {
        columns.retain(|_, own| !own.is_empty());
        if columns.is_empty() && self.holder.is_none() {
            return Ok(());
        }
        let (lake, editions, is_empty) = (self.lake, self.lake.editions()?, columns.is_empty());
        let is_in_use = |own: &&Edition| {
            own.span.end.is_none() && own.table.is_some_and(|id| lake.object_at(id, lake.head).is_some())
        };
        let taken = || editions.iter().filter(is_in_use).map(|own| &own.holder.name).chain(&self.written);
        let free = || unique_name(&format!("{schema}.{name}"), |wanted| taken().any(|own| same_name(own, wanted)));
        let holder = qualified(&[&lake.name, SCHEMA, &self.holder.clone().unwrap_or_else(free)]);
        let document = Document {
            version: VERSION,
            schema: schema.into(),
            table: name.into(),
            written_after: lake.head.0,
            columns,
        };
        let text =
            without_placeholders(&serde_json::to_string(&document).map_err(|error| Error::new(error.to_string()))?);
        if text.len() > MAX_CODEBOOK_BYTES {
            bail!("the codebook of {name} is larger than the limit of {} MiB", MAX_CODEBOOK_BYTES >> 20);
        }
        if self.holder.is_none() {
            call.db.execute(&format!("CREATE SCHEMA IF NOT EXISTS {}", qualified(&[&lake.name, SCHEMA])))?;
            call.db.execute(&format!("CREATE TABLE IF NOT EXISTS {holder} (see_its_comment BOOLEAN)"))?;
        }
        write_comment(call, "table", &holder, Some(text.as_str()).filter(|_| !is_empty))
    }
}

/// Writes a table's codebook again under its new name, or a column's, which a script has just given it.
pub fn follow_rename(
    call: &Call,
    lake: &Lake,
    (schema, name): (&str, &str),
    new_name: &str,
    column: Option<(&str, &str)>,
) -> Result<()> {
    let stored = LiveCodebook::of(&call.nested(&[], Default::default()), lake, schema, name)?;
    let renamed = |own: &str| column.filter(|(from, _)| same_name(from, own)).map_or(own, |(_, to)| to).to_owned();
    stored.write(
        call,
        schema,
        new_name,
        stored.columns.iter().map(|(name, own)| (renamed(name), own.clone())).collect(),
    )
}

/// In JSON a brace before a capital is inside a string, where it may be escaped.
fn without_placeholders(json: &str) -> String {
    let mut parts = json.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        text + if part.starts_with(|c: char| c.is_ascii_uppercase()) { "\\u007b" } else { "{" } + part
    })
}
