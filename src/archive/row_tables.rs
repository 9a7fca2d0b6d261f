//! The archive's tables of rows: one for each name and set of columns that a table has had.

use std::collections::HashSet;

use crate::host::{Call, Result};
use crate::lake::archive::{self, SCHEMA};
use crate::lake::{Column, Lake, Object, placeholders, write_comment};
use crate::sources::archived::coding::stored;
use crate::sql::{ident, join, same_name};

const FIRST_COLUMNS: [(&str, &str); 6] = [
    ("snapshot_id", "BIGINT"),
    ("table_id", "BIGINT"),
    ("is_base", "BOOLEAN"),
    ("rowid_old", "BIGINT"),
    ("rowid_new", "BIGINT"),
    ("negative_zeros", "VARCHAR[]"),
];

/// The name goes into the paths of its files.
const MAX_STEM_CHARS: usize = 50;

/// Its comment, and each column's name and type.
type Form = (String, Vec<(String, String)>);

pub struct RowTables<'a> {
    lake: &'a Lake,
    /// Those that this call has found or made.
    known: Vec<(Form, String)>,
    /// In lower case.
    taken: HashSet<String>,
}

impl<'a> RowTables<'a> {
    pub fn new(lake: &'a Lake) -> Self {
        let lake = lake.live();
        let own = lake.objects_at(lake.head).filter(|object| same_name(&object.schema, SCHEMA));
        Self { lake, known: Vec::new(), taken: own.map(|object| object.name.to_ascii_lowercase()).collect() }
    }

    /// The name of the one for these old and new columns of a table. It is made if there is none.
    pub fn get(&mut self, call: &Call, table: &Object, [old, new]: [&[Column]; 2]) -> Result<String> {
        let side = |word: &str, columns: &[Column]| -> Vec<_> {
            columns.iter().map(|column| (format!("{word}_{}", column.name), stored(column).sql_type())).collect()
        };
        let first = FIRST_COLUMNS.map(|(name, sql_type)| (name.to_owned(), sql_type.to_owned())).to_vec();
        let form =
            (format!("History of {}", table.display_name()), [first, side("old", old), side("new", new)].concat());
        if let Some((_, name)) = self.known.iter().find(|(known, _)| *known == form) {
            return Ok(name.clone());
        }
        let stem: String = table.name.chars().take(MAX_STEM_CHARS).collect();
        let name = self.find(&stem, &form)?.map_or_else(|| self.create(call, &stem, &form), Ok)?;
        self.known.push((form, name.clone()));
        Ok(name)
    }

    fn find(&self, stem: &str, (comment, columns): &Form) -> Result<Option<String>> {
        let lake = self.lake;
        let is_like =
            |own: &&Object| own.schema == SCHEMA && own.name.rsplit_once('_').is_some_and(|(own, _)| own == stem);
        let candidates: Vec<&Object> = lake.objects_at(lake.head).filter(is_like).collect();
        lake.load_definitions(&candidates.iter().map(|own| own.id).collect::<Vec<_>>())?;
        for own in candidates.into_iter().rev() {
            let has =
                lake.columns(own.id, lake.head)?.into_iter().map(|column| (column.name.clone(), column.sql_type()));
            if has.eq(columns.iter().cloned()) && lake.comments(&[own.id])?.iter().any(|own| own.text == *comment) {
                return Ok(Some(own.name.clone()));
            }
        }
        Ok(None)
    }

    fn create(&mut self, call: &Call, stem: &str, (comment, columns): &Form) -> Result<String> {
        let name = (1..).map(|nth| format!("{stem}_{nth}")).find(|name| self.taken.insert(name.to_ascii_lowercase()));
        let name = name.unwrap_or_default();
        let columns = join(columns.iter().map(|(name, sql_type)| format!("{} {sql_type}", ident(name))), ", ");
        placeholders::check("a column's name", &columns)?;
        let table = archive::table(&self.lake.name, &name);
        call.db.execute(&format!("CREATE TABLE {table} ({columns})"))?;
        write_comment(call, "table", &table, Some(comment)).map(|()| name)
    }
}
