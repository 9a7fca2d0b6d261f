//! A table's definition, and making a table match one.

use std::collections::HashMap;

use super::{cast, relayout};
use crate::diff::{comparable, differs};
use crate::host::{Call, Result};
use crate::lake::codebooks::{Codebooks, LiveCodebook};
use crate::lake::{
    Column, Layout, LiveColumn, Location, Object, ObjectKind, SnapshotId, display_name, placeholders, write_comment,
};
use crate::sql::codebook::Codebook;
use crate::sql::types::Type;
use crate::sql::{Fragment, ident, join, literal, nearest, same_name};

#[derive(Debug, Clone)]
pub struct ColumnDefinition {
    pub name: String,
    pub sql_type: Type,
    pub nullable: bool,
    /// As SQL.
    pub default: Option<String>,
    pub comment: Option<String>,
    pub codebook: Codebook,
}

#[derive(Debug, Clone)]
pub struct Definition {
    /// As results show it.
    pub name: String,
    pub sql_name: String,
    pub columns: Vec<ColumnDefinition>,
    pub comment: Option<String>,
    pub layout: Layout,
}

impl ColumnDefinition {
    pub fn new(name: &str, sql_type: Type) -> Self {
        Self {
            name: name.to_owned(),
            sql_type,
            nullable: true,
            default: None,
            comment: None,
            codebook: Codebook::default(),
        }
    }

    /// `value` in a form that equals another only when both are the same value.
    pub fn exact(&self, value: &str) -> String {
        comparable(value, &self.sql_type.to_string())
    }

    /// A value of this column, which fails the statement if DuckLake would not store it as it is.
    pub fn storable(&self, value: &str) -> Result<String> {
        cast::checked(&self.name, value, &self.sql_type, &self.sql_type)
    }

    pub fn differ(&self, a: &str, b: &str) -> String {
        let sql_type = self.sql_type.to_string();
        differs(a, &sql_type, b, &sql_type)
    }

    pub fn sql(&self) -> Result<String> {
        let default = self.default.as_deref().map(Fragment::new).transpose()?;
        let default = default.map(|value| format!(" DEFAULT {value}")).unwrap_or_default();
        let sql = format!("{} {}{default}", ident(&self.name), self.sql_type);
        placeholders::check(&format!("the column \"{}\"", self.name), &sql)?;
        Ok(if self.nullable { sql } else { sql + " NOT NULL" })
    }
}

impl Definition {
    /// With no columns yet.
    pub fn new(location: &Location) -> Self {
        let (name, sql_name) = (display_name(&location.schema, &location.name), location.sql_name());
        Self { name, sql_name, columns: Vec::new(), comment: None, layout: Layout::default() }
    }

    /// The table at `location` as the transaction sees it, but for its layout, which only a commit shows.
    pub fn live(call: &Call, location: &Location) -> Result<Option<Self>> {
        let Some(live) = location.live()? else { return Ok(None) };
        if live.kind == ObjectKind::View {
            bail!(
                "{} is a view, and only a table can be written. Choose another name, or drop the view",
                live.display_name()
            );
        }
        let mut codebooks = LiveCodebook::of(call, &location.lake, &live.schema, &live.name)?.columns;
        let column = |LiveColumn { name, sql_type, nullable, default, comment }| {
            let codebook = codebooks.remove(&name).unwrap_or_default();
            Ok(ColumnDefinition { name, sql_type: Type::parse(&sql_type)?, nullable, default, comment, codebook })
        };
        let columns = live.columns(call)?.into_iter().map(column).collect::<Result<_>>()?;
        let (name, sql_name) = (live.display_name(), live.sql_name());
        Ok(Some(Self { name, sql_name, columns, comment: live.comment, layout: Layout::default() }))
    }

    /// `table` as it was at a snapshot, under the name at `location`.
    pub fn at(location: &Location, table: &Object, at: SnapshotId) -> Result<Self> {
        let comments = location.lake.comments(&[table.id])?;
        let comments: HashMap<_, _> = comments
            .into_iter()
            .filter(|comment| comment.span.contains(at))
            .map(|comment| (comment.column, comment.text))
            .collect();
        let mut codebooks = location.lake.codebooks_at(table.id, at)?;
        let column = |column: Column| {
            let (sql_type, comment) = (Type::parse(&column.sql_type())?, comments.get(&Some(column.id)).cloned());
            Ok(ColumnDefinition {
                name: column.name,
                sql_type,
                nullable: column.nullable,
                default: column.default,
                comment,
                codebook: codebooks.remove(&column.id).unwrap_or_default(),
            })
        };
        let columns = location.lake.columns(table.id, at)?.into_iter().map(column).collect::<Result<_>>()?;
        Ok(Self { columns, comment: comments.get(&None).cloned(), ..Self::new(location) })
    }

    /// Whether [`Self::loosen`] can make it `other`. DuckLake cannot add a NOT NULL amid other changes.
    pub fn can_become(&self, other: &Self) -> bool {
        let same = |(a, b): (&ColumnDefinition, &ColumnDefinition)| {
            a.name == b.name && a.sql_type == b.sql_type && (b.nullable || !a.nullable)
        };
        self.columns.len() == other.columns.len() && self.columns.iter().zip(&other.columns).all(same)
    }

    /// How many columns have a comment that they lack in `earlier`.
    pub fn new_labels(&self, earlier: Option<&Self>) -> i64 {
        let had = |column: &ColumnDefinition| earlier.and_then(|table| table.find(&column.name)?.comment.as_ref());
        self.columns.iter().filter(|column| column.comment.is_some() && column.comment.as_ref() != had(column)).count()
            as i64
    }

    pub fn find(&self, name: &str) -> Option<&ColumnDefinition> {
        self.columns.iter().find(|column| same_name(&column.name, name))
    }

    pub fn column(&self, name: &str) -> Result<&ColumnDefinition> {
        let Some(column) = self.find(name) else {
            bail!("{} has no column \"{name}\".{}", self.name, nearest(name, self.columns.iter().map(|own| &own.name)))
        };
        Ok(column)
    }

    /// Creates the table, empty, so that its first file already has its layout.
    pub fn create(&self, call: &Call) -> Result<()> {
        placeholders::check("the table's name", &self.name)?;
        let columns = self.columns.iter().map(ColumnDefinition::sql).collect::<Result<Vec<_>>>()?;
        call.db.execute(&format!("CREATE TABLE {} ({})", self.sql_name, join(columns, ", ")))?;
        let bare = self.columns.iter().map(|column| ColumnDefinition { comment: None, ..column.clone() }).collect();
        self.annotate(call, &Self { columns: bare, comment: None, layout: Layout::default(), ..self.clone() }).map(drop)
    }

    /// Gives the table, which is now as in `current`, this layout and these comments. Says whether any differed.
    pub fn annotate(&self, call: &Call, current: &Self) -> Result<bool> {
        let mut changed = relayout::apply(&call.db, &self.sql_name, &current.layout, &self.layout)?;
        if self.comment != current.comment {
            write_comment(call, "table", &self.sql_name, self.comment.as_deref())?;
            changed = true;
        }
        for (column, _) in self.columns.iter().zip(&current.columns).filter(|(new, old)| new.comment != old.comment) {
            let sql_name = format!("{}.{}", self.sql_name, ident(&column.name));
            write_comment(call, "column", &sql_name, column.comment.as_deref())?;
            changed = true;
        }
        Ok(changed)
    }

    /// Gives the table at `location` this codebook. Says whether it had another. One that `is_new` has none, whatever its name had.
    pub fn store_codebook(&self, call: &Call, location: &Location, is_new: bool) -> Result<bool> {
        let own = self.columns.iter().filter(|column| !column.codebook.is_empty());
        let own: Codebooks = own.map(|column| (column.name.clone(), column.codebook.clone())).collect();
        let stored = LiveCodebook::of(call, &location.lake, &location.schema, &location.name)?;
        let differs = own != stored.columns || is_new && !own.is_empty();
        if differs { stored.write(call, &location.schema, &location.name, own).map(|()| true) } else { Ok(false) }
    }

    /// Gives the table, which is now as in `current`, these defaults and lets these columns be NULL.
    pub fn loosen(&self, call: &Call, current: &Self) -> Result<bool> {
        let mut changes = Vec::new();
        for (new, old) in self.columns.iter().zip(&current.columns) {
            let name = ident(&new.name);
            match &new.default {
                default if *default == old.default => {}
                Some(value) => changes.push(format!("{name} SET DEFAULT {}", Fragment::new(value)?)),
                None => changes.push(format!("{name} DROP DEFAULT")),
            }
            changes.extend((new.nullable && !old.nullable).then(|| format!("{name} DROP NOT NULL")));
        }
        for change in &changes {
            call.db.execute(&format!("ALTER TABLE {} ALTER {change}", self.sql_name))?;
        }
        Ok(!changes.is_empty())
    }

    /// Drops the table, and returns the number of rows that it had.
    pub fn remove(&self, call: &Call) -> Result<i64> {
        let rows = call.db.value(&format!("SELECT count(*) FROM {}", self.sql_name))?;
        call.db.execute(&format!("DROP TABLE {}", self.sql_name)).map(|_| rows)
    }

    /// What tells `self` from `earlier`, for a note on a rebuild.
    pub fn differences(&self, earlier: &Self) -> String {
        let changed = self.columns.iter().filter_map(|ColumnDefinition { name, sql_type, nullable, .. }| match earlier
            .find(name)
        {
            None => Some(format!("added \"{name}\"")),
            Some(old) if old.sql_type != *sql_type => Some(format!("\"{name}\" from {} to {sql_type}", old.sql_type)),
            Some(old) if old.nullable && !nullable => Some(format!("\"{name}\" to NOT NULL")),
            Some(_) => None,
        });
        let dropped = earlier.columns.iter().filter(|column| self.find(&column.name).is_none());
        let all = join(changed.chain(dropped.map(|column| format!("dropped \"{}\"", column.name))), ", ");
        let all = if all.is_empty() { "their order or letter case" } else { &all };
        format!("the table was rebuilt, because its columns changed ({all}). History crosses a rebuild only by a key")
    }
}

/// The options of a table that is being rebuilt. DuckLake cannot set one before the new table is committed.
#[derive(Default)]
pub struct CarriedOptions(Vec<(String, String)>);

impl CarriedOptions {
    pub fn of(location: &Location, table: Option<&Object>) -> Result<Self> {
        Ok(Self(table.map(|table| location.lake.table_options(table.id)).transpose()?.unwrap_or_default()))
    }

    pub fn restore(&self, call: &Call, location: &Location) -> Result<()> {
        let [lake, schema, table] = [&location.lake.name, &location.schema, &location.name].map(|part| literal(part));
        for (name, value) in &self.0 {
            let (name, value) = (literal(name), literal(value));
            let set =
                format!("CALL ducklake_set_option({lake}, {name}, {value}, schema := {schema}, table_name := {table})");
            call.db
                .execute(&set)
                .map_err(|error| error.during(format!("setting the option {name} to {value} again")))?;
        }
        Ok(())
    }
}
