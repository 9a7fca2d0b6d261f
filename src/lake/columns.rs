//! A table's columns at any snapshot.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Column, ColumnId, Shape, SnapshotId, Span};
use crate::host::{Result, Row};
use crate::sql::types::NULL_TYPE;
use crate::sql::{literal, nearest, same_name};

/// Far deeper than any real type, and a bound on recursion when the catalog is damaged.
const MAX_NESTING: usize = 100;

pub fn find_column<'a>(columns: &'a [Column], name: &str, table: &str) -> Result<&'a Column> {
    let Some(column) = columns.iter().find(|column| same_name(&column.name, name)) else {
        bail!("{table} has no column \"{name}\".{}", nearest(name, columns.iter().map(|column| &column.name)))
    };
    Ok(column)
}

/// One row of `ducklake_column`.
#[derive(Debug, Clone)]
struct Definition {
    span: Span,
    /// From its end to the one that the catalog gives it, where they differ.
    stale: Option<Span>,
    parent: Option<ColumnId>,
    stored_type: String,
    /// With a placeholder shape.
    column: Column,
}

/// A column from its `ADD` to its `DROP`.
pub struct Life {
    pub id: ColumnId,
    pub span: Span,
    /// Each from the snapshot that gave it, in order. There is at least one.
    names: Vec<(SnapshotId, String)>,
}

impl Life {
    pub fn name_at(&self, at: SnapshotId) -> &str {
        &self.names.iter().rfind(|(since, _)| *since <= at).unwrap_or(&self.names[0]).1
    }
}

/// Every definition that a table's columns have had.
#[derive(Debug, Clone, Default)]
pub struct ColumnHistory(Vec<Definition>);

impl ColumnHistory {
    /// From one table's rows of [`super::listing::COLUMNS`].
    pub(super) fn read(mut rows: Vec<Row>, head: SnapshotId) -> Result<Self> {
        rows.sort_by_cached_key(|row| ["column_order", "column_id"].map(|name| row.named::<i64>(name).ok()));
        let definition = |row: &Row| {
            let is_expression =
                row.named::<Option<String>>("default_value_type")?.is_some_and(|kind| kind == "expression");
            // DuckLake stores "no default" as the text NULL.
            let default = row.named::<Option<String>>("default_value")?.filter(|text| text != "NULL");
            let column = Column {
                id: row.named("column_id")?,
                name: row.named("column_name")?,
                shape: Shape::Struct(Vec::new()),
                nullable: row.named::<Option<bool>>("nulls_allowed")?.unwrap_or(true),
                initial_default: row.named("initial_default")?,
                default: default.map(|text| if is_expression { text } else { literal(&text) }),
            };
            let (parent, stored_type) = (row.named("parent_column")?, row.named("column_type")?);
            Ok(Definition { span: Span::read(row, head)?, stale: None, parent, stored_type, column })
        };
        let definitions = rows.iter().map(definition).collect::<Result<_>>()?;
        Ok(Self::of(definitions))
    }

    fn of(definitions: Vec<Definition>) -> Self {
        let mut history = Self(definitions);
        history.end_overlaps();
        history
    }

    pub fn at(&self, at: SnapshotId) -> Result<Vec<Column>> {
        let mut by_parent: HashMap<_, Vec<_>> = HashMap::new();
        for definition in self.0.iter().filter(|definition| definition.span.contains(at)) {
            by_parent.entry(definition.parent).or_default().push(definition);
        }
        build(&by_parent, None, 0)
    }

    /// Each column and field at a snapshot, in the catalog's order, with its parent and its type as DuckLake names it.
    pub fn flat_at(&self, at: SnapshotId) -> impl Iterator<Item = (Option<ColumnId>, &str, &Column)> {
        self.0.iter().filter(move |own| own.span.contains(at)).map(|own| (own.parent, &*own.stored_type, &own.column))
    }

    /// DuckLake 0.2 left a renamed column's old definition open. The later one holds.
    fn end_overlaps(&mut self) {
        let begins: BTreeSet<_> =
            self.0.iter().map(|definition| (definition.column.id, definition.span.begin)).collect();
        for Definition { span, stale, column, .. } in &mut self.0 {
            let next = begins.range((column.id, span.begin.next())..).next().filter(|(id, _)| *id == column.id);
            *stale = next.filter(|(_, begin)| span.contains(*begin)).map(|&(_, begin)| Span { begin, end: span.end });
            span.end = stale.map(|stale| stale.begin).or(span.end);
        }
    }

    /// A column's id for each earlier definition of it that the catalog leaves open at a snapshot.
    pub fn stale_at(&self, at: SnapshotId) -> Vec<ColumnId> {
        self.0.iter().filter(|own| own.stale.is_some_and(|span| span.contains(at))).map(|own| own.column.id).collect()
    }

    /// Each top-level column's whole life, in order of id.
    pub fn lives(&self) -> Vec<Life> {
        let mut definitions: Vec<_> = self.0.iter().filter(|definition| definition.parent.is_none()).collect();
        definitions.sort_by_key(|definition| (definition.column.id, definition.span.begin));
        let life = |all: &[&Definition]| Life {
            id: all[0].column.id,
            span: Span { begin: all[0].span.begin, end: all[all.len() - 1].span.end },
            names: all.iter().map(|definition| (definition.span.begin, definition.column.name.clone())).collect(),
        };
        definitions.chunk_by(|a, b| a.column.id == b.column.id).map(life).collect()
    }

    /// The snapshots at which some column was added, changed or dropped, in order.
    pub fn changes(&self) -> Vec<SnapshotId> {
        let mut changes: Vec<_> = self.0.iter().flat_map(|definition| definition.span.bounds()).collect();
        changes.sort();
        changes.dedup();
        changes
    }

    /// Every column that existed by `at`, as last defined by then, and whether it still exists.
    pub fn ever(&self, at: SnapshotId) -> Result<Vec<(Column, bool)>> {
        let mut last_seen = BTreeMap::new();
        for definition in self.0.iter().filter(|definition| definition.parent.is_none() && definition.span.begin <= at)
        {
            let seen = last_seen.entry(definition.column.id).or_insert(SnapshotId::ORIGIN);
            *seen = definition.span.end.map_or(at, |end| end.previous().min(at)).max(*seen);
        }
        let mut columns = Vec::new();
        for seen in last_seen.values().copied().collect::<BTreeSet<_>>().into_iter().rev() {
            let last_here = self.at(seen)?.into_iter().filter(|column| last_seen[&column.id] == seen);
            columns.extend(last_here.map(|column| (column, seen == at)));
        }
        Ok(columns)
    }

    /// Whether any column has had two types.
    pub fn was_retyped(&self) -> bool {
        let mut types = HashMap::new();
        self.0
            .iter()
            .any(|new| types.insert(new.column.id, &new.stored_type).is_some_and(|old| *old != new.stored_type))
    }
}

fn build(
    by_parent: &HashMap<Option<ColumnId>, Vec<&Definition>>,
    parent: Option<ColumnId>,
    depth: usize,
) -> Result<Vec<Column>> {
    if depth > MAX_NESTING {
        bail!("a column is nested more than {MAX_NESTING} deep");
    }
    let column = |definition: &&Definition| {
        let children = build(by_parent, Some(definition.column.id), depth + 1)?;
        let shape = match (definition.stored_type.as_str(), &children[..]) {
            ("struct", [_, ..]) => Shape::Struct(children),
            ("list", [element]) => Shape::List(Box::new(element.clone())),
            ("map", [key, value]) => Shape::Map(Box::new([key.clone(), value.clone()])),
            (plain, _) => Shape::Plain(sql_type(&plain.to_ascii_lowercase())?),
        };
        Ok(Column { shape, ..definition.column.clone() })
    };
    by_parent.get(&parent).into_iter().flatten().map(column).collect()
}

fn sql_type(stored: &str) -> Result<String> {
    let digits = |inner: &&str| inner.bytes().all(|byte| byte.is_ascii_digit() || b", ".contains(&byte));
    if let Some(inner) = stored.strip_prefix("decimal(").and_then(|rest| rest.strip_suffix(')')).filter(digits) {
        return Ok(format!("DECIMAL({})", inner.replace(' ', "")));
    }
    Ok(match stored {
        "int8" => "TINYINT".into(),
        "int16" => "SMALLINT".into(),
        "int32" => "INTEGER".into(),
        "int64" => "BIGINT".into(),
        "int128" => "HUGEINT".into(),
        "uint8" => "UTINYINT".into(),
        "uint16" => "USMALLINT".into(),
        "uint32" => "UINTEGER".into(),
        "uint64" => "UBIGINT".into(),
        "uint128" => "UHUGEINT".into(),
        "float32" => "FLOAT".into(),
        "float64" => "DOUBLE".into(),
        "timestamp_us" => "TIMESTAMP".into(),
        "timestamptz" => "TIMESTAMP WITH TIME ZONE".into(),
        "timestamptz_ns" => "TIMESTAMPTZ_NS".into(),
        "null" => NULL_TYPE.into(),
        "timetz" => "TIME WITH TIME ZONE".into(),
        "boolean" | "date" | "time" | "time_ns" | "timestamp" | "timestamp_s" | "timestamp_ms" | "timestamp_ns"
        | "interval" | "varchar" | "blob" | "uuid" | "json" | "variant" | "geometry" => stored.to_uppercase(),
        _ => bail!("the catalog holds a column of type {stored}, which this version of lakeledger does not know"),
    })
}
