//! `evolve`: changes a table's columns in place until it can take the data.
//!
//! Names come first, from the types alone. A type is widened only for a value that it cannot hold.

mod leaf;
mod wider;

use super::cast::{self, field};
use super::patch::{stage, without_statistics};
use super::request::{Mode, Request};
use super::table::{ColumnDefinition, Definition};
use crate::formats::Data;
use crate::host::{Call, Connection, Result};
use crate::lake::{PartitionKey, placeholders};
use crate::sql::types::Type;
use crate::sql::{ident, join, same_name};
use leaf::Path;
use wider::{Leaf, is_wider};

const MISFITS: &str = "temp.main.lakeledger_misfits";

pub struct Evolution {
    old: Definition,
    /// As it is to be.
    pub table: Definition,
    /// Each place that is widened, with its new type.
    widened: Vec<(Path, Type)>,
}

impl Evolution {
    /// Adds the columns and fields that only the data has. A sync drops those that it lacks.
    pub fn by_names(
        request: &Request,
        old: &Definition,
        data: &Data,
        stored_key: &[String],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let (mut table, drops) = (old.clone(), request.mode == Mode::Sync);
        let is_dropped = |name: &str| drops && !data.has(name) && !request.exclude.has(name);
        for ColumnDefinition { name, .. } in old.columns.iter().filter(|column| is_dropped(&column.name)) {
            let way_out = match () {
                _ if stored_key.contains(name) => "is in the stored key. Store another with set_table_key first",
                _ if old.layout.partition.iter().any(|key| same_name(key.column(), name)) => {
                    "partitions the table. Run ALTER TABLE ... RESET PARTITIONED BY first"
                }
                _ => {
                    notes.push(format!("column \"{name}\" was dropped, because the data lacks it"));
                    continue;
                }
            };
            bail!("the data has no column \"{name}\", which cannot be dropped from {} while it {way_out}", old.name);
        }
        table.columns.retain(|column| !is_dropped(&column.name));
        for (name, own) in &data.columns {
            let own = request.col_types.get(name).unwrap_or(own);
            match table.columns.iter_mut().find(|column| same_name(&column.name, name)) {
                Some(column) => match_fields(&Path::of(&column.name), &mut column.sql_type, own, drops, notes),
                None => {
                    notes.push(format!("column \"{name}\" was added as {own}"));
                    table.columns.push(ColumnDefinition::new(name, own.clone()));
                }
            }
        }
        Ok(Self { old: old.clone(), table, widened: Vec::new() })
    }

    /// Widens the types that cannot hold the data, and those for which `col_types` has a wider one.
    pub fn widen(&mut self, db: &Connection, request: &Request, data: &Data, notes: &mut Vec<String>) -> Result<()> {
        let misfits = self.misfits(db, request, data)?;
        if !misfits.is_empty() {
            // Each takes several passes, and the data may be a wide text file.
            stage(db, MISFITS, &format!("SELECT {} FROM {}", join(misfits.iter().map(|n| ident(n)), ", "), data.sql))?;
        }
        for (name, own) in &data.columns {
            let given = request.col_types.get(name);
            let column = self.table.columns.iter_mut().find(|column| same_name(&column.name, name));
            let Some(column) = column.filter(|_| given.is_some() || misfits.contains(&name)) else { continue };
            let Some(old) = self.old.find(name) else { continue };
            for (path, to, brought) in Path::of(&column.name).leaves(&mut column.sql_type, given.unwrap_or(own)) {
                if to == brought {
                    continue;
                }
                let (stored, data) = (path.values(&stored_values(&self.old, old)), path.values(MISFITS));
                let leaf = Leaf { db, path: &path, stored, stored_type: to, data, data_type: brought };
                let wider = match given {
                    None => leaf.wider()?,
                    Some(_) if !is_wider(to, brought) => None,
                    Some(_) if let Some(obstacle) = leaf.check_stored(brought)? => bail!("{obstacle}"),
                    Some(_) => Some(brought.clone()),
                };
                if let Some(wider) = wider {
                    notes.push(format!("{path} was widened from {to} to {wider}"));
                    *to = wider.clone();
                    self.widened.push((path, wider));
                }
            }
        }
        db.execute(&format!("DROP TABLE IF EXISTS {MISFITS}"))?;
        self.refuse_other_buckets()
    }

    /// The data's columns that have a value which the table's type cannot hold.
    fn misfits<'a>(&self, db: &Connection, request: &Request, data: &'a Data) -> Result<Vec<&'a String>> {
        let (mut names, mut tests) = (Vec::new(), Vec::new());
        for (name, own) in &data.columns {
            let to = &self.table.column(name)?.sql_type;
            if to != own && self.old.find(name).is_some() && request.col_types.get(name).is_none() {
                let fits = cast::fits(&ident(name), own, to).map_err(|error| error.during(Path::of(name)))?;
                names.extend(fits.is_some().then_some(name));
                tests.extend(fits.map(|fits| format!("bool_and({fits}) IS false")));
            }
        }
        if !names.is_empty() {
            let mut failed =
                db.value::<Vec<bool>>(&format!("SELECT [{}] FROM {}", tests.join(", "), data.sql))?.into_iter();
            names.retain(|_| failed.next() == Some(true));
        }
        Ok(names)
    }

    /// A value hashes by its type, and DuckLake would look for the old rows in other buckets.
    fn refuse_other_buckets(&self) -> Result<()> {
        for key in self.old.layout.partition.iter().filter(|key| matches!(key, PartitionKey::Bucket(..))) {
            if let Some((path, to)) = self.widened.iter().find(|(path, _)| same_name(&path.column, key.column())) {
                bail!(
                    "{path} would have to become {to}, and DuckLake loses sight of the rows in older files when the \
                     column of {key} gets another type. First overwrite {} from itself with that type in col_types",
                    self.old.name
                );
            }
        }
        Ok(())
    }

    pub fn widens(&self) -> bool {
        !self.widened.is_empty()
    }

    pub fn changes_columns(&self) -> bool {
        let is_same = |new: &ColumnDefinition| self.old.find(&new.name).is_some_and(|old| old.sql_type == new.sql_type);
        self.old.columns.len() != self.table.columns.len() || !self.table.columns.iter().all(is_same)
    }

    /// Alters the table to match `table`, which is [`Self::table`] with its comments and layout. Says whether it differed.
    pub fn apply(&self, call: &Call, table: &Definition) -> Result<bool> {
        let alter = |change: String| call.db.execute(&format!("ALTER TABLE {} {change}", table.sql_name));
        let before = self.digests(&call.db, &self.old)?;
        for column in &table.columns {
            match self.old.find(&column.name) {
                None => alter(format!("ADD COLUMN {}", column.sql()?))?,
                Some(old) if old.sql_type == column.sql_type => 0,
                Some(_) => {
                    placeholders::check(&Path::of(&column.name).to_string(), &column.sql_type.to_string())?;
                    alter(format!("ALTER COLUMN {} TYPE {}", ident(&column.name), column.sql_type))?
                }
            };
        }
        // Within its transaction, a change of type costs a column the default that its oldest rows read as.
        for (((path, to), before), after) in self.widened.iter().zip(before).zip(self.digests(&call.db, table)?) {
            if before != after {
                bail!(
                    "DuckLake would read other values from {path} once it is {to}, as happens to a column that was \
                     added with a default. First overwrite {} from itself",
                    table.name
                );
            }
        }
        // A new column may be in the layout, and a column can be dropped only once it is not.
        let as_it_is = |new: &ColumnDefinition| ColumnDefinition {
            comment: self.old.find(&new.name).and_then(|old| old.comment.clone()),
            ..new.clone()
        };
        let current = Definition { columns: table.columns.iter().map(as_it_is).collect(), ..self.old.clone() };
        let annotated = table.annotate(call, &current)?;
        for old in self.old.columns.iter().filter(|old| table.find(&old.name).is_none()) {
            alter(format!("DROP COLUMN {}", ident(&old.name)))?;
        }
        Ok(annotated || self.changes_columns())
    }

    /// A sum of the values at each widened place, in its new type.
    fn digests(&self, db: &Connection, table: &Definition) -> Result<Vec<String>> {
        let digest = |(path, to): &(Path, Type)| {
            let values = path.values(&stored_values(table, table.column(&path.column)?));
            db.value(&format!("SELECT CAST((count(x), sum(hash(CAST(x AS {to})))) AS VARCHAR) FROM {values}"))
        };
        self.widened.iter().map(digest).collect()
    }
}

fn stored_values(table: &Definition, column: &ColumnDefinition) -> String {
    without_statistics(&format!("SELECT {} FROM {}", ident(&column.name), table.sql_name), [&column.sql_type])
}

/// Gives each struct in `own` the fields that it has in `brought`. Those that stay keep their place and spelling.
fn match_fields(path: &Path, own: &mut Type, brought: &Type, drops: bool, notes: &mut Vec<String>) {
    if let (Type::Struct(fields), Type::Struct(brought)) = (&mut *own, brought) {
        let fate = match drops {
            true => "was dropped, because the data lacks it",
            false => "is missing from the data: the rows that were written have NULL in it",
        };
        let lacked = fields.iter().filter(|(name, _)| field(brought, name).is_none());
        notes.extend(lacked.map(|(name, _)| format!("{} {fate}", path.field(name))));
        fields.retain(|(name, _)| !drops || field(brought, name).is_some());
        for (name, new) in brought {
            if field(fields, name).is_none() {
                notes.push(format!("{} was added as {new}", path.field(name)));
                fields.push((name.clone(), new.clone()));
            }
        }
    }
    for (path, own, brought) in path.children(own, brought) {
        match_fields(&path, own, brought, drops, notes);
    }
}
