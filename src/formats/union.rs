//! The rows of SAS, SPSS or Stata files as one table, with their columns matched by name.

use std::collections::HashMap;
use std::sync::Arc;

use super::labelled::by_content;
use super::load::matching_files;
use super::package::open_dataset;
use super::stat::{Dataset, Kind, Options};
use crate::host::{Connection, Result, ResultColumn, Rows, Value};
use crate::sql::{nearest, same_name};

struct Reader {
    db: Arc<Connection>,
    options: Options,
    /// Columns to leave as numbers, although their format is that of a date or a time.
    as_numbers: Vec<String>,
}

impl Reader {
    fn open(&self, path: &str) -> Result<Dataset> {
        let format = by_content(&self.db, path)?;
        let Some(decode) = format.decoder() else {
            bail!("{path} is a {} file. Read it with read_{}", format.title(), format.name())
        };
        let mut dataset = open_dataset(&self.db, path, decode, self.options)?;
        for variable in dataset.variables.iter_mut().filter(|variable| matches!(variable.kind, Kind::Temporal(..))) {
            if self.as_numbers.iter().any(|name| same_name(name, &variable.name)) {
                variable.kind = Kind::Double;
            }
        }
        Ok(dataset)
    }

    /// A file's rows, with NULL in the columns that only other files have.
    fn rows(&self, path: String, columns: &Columns) -> Result<impl Iterator<Item = Result<Vec<Value>>> + use<>> {
        let (mut dataset, mut grown) = (self.open(&path)?, columns.clone());
        let (places, width) = (grown.add(&path, &dataset)?, columns.list.len());
        if grown.list.len() != width {
            bail!("{path} changed while it was being read. Run the statement again");
        }
        let in_place = places.iter().copied().eq(0..width);
        let spread = move |cells: Vec<Value>| {
            if in_place {
                return cells;
            }
            let mut row = vec![Value::Null; width];
            places.iter().zip(cells).for_each(|(&place, cell)| row[place] = cell);
            row
        };
        let next = move || dataset.next_row().map_err(|error| error.during(&path)).transpose();
        Ok(std::iter::from_fn(next).map(move |row| row.map(&spread)))
    }
}

/// The columns of all the files, matched by name.
#[derive(Clone, Default)]
struct Columns {
    list: Vec<ResultColumn>,
    places: HashMap<String, usize>,
}

impl Columns {
    /// Where each of the file's variables goes.
    fn add(&mut self, path: &str, dataset: &Dataset) -> Result<Vec<usize>> {
        let mut places = Vec::new();
        for variable in &dataset.variables {
            let (name, sql_type) = (&variable.name, variable.kind.sql_type());
            let place = *self.places.entry(name.to_ascii_lowercase()).or_insert(self.list.len());
            match self.list.get(place) {
                None => self.list.push(ResultColumn::new(name, sql_type)),
                Some(known) if known.sql_type != sql_type => bail!(
                    "the column \"{name}\" is {sql_type} in {path} and {} in an earlier file. Read the files one by \
                     one, and join them with UNION ALL BY NAME",
                    known.sql_type
                ),
                Some(_) => {}
            }
            places.push(place);
        }
        Ok(places)
    }
}

/// The files that a path or a glob names.
pub struct Union {
    reader: Reader,
    paths: Vec<String>,
    columns: Columns,
}

impl Union {
    pub fn open(db: &Arc<Connection>, pattern: &str, options: Options, as_numbers: Vec<String>) -> Result<Self> {
        let reader = Reader { db: db.clone(), options, as_numbers };
        let (paths, mut columns) = (matching_files(db, pattern)?, Columns::default());
        if paths.is_empty() {
            bail!("no file matches {pattern}");
        }
        for path in &paths {
            columns.add(path, &reader.open(path)?)?;
        }
        if let Some(name) =
            reader.as_numbers.iter().find(|name| !columns.places.contains_key(&name.to_ascii_lowercase()))
        {
            let hint = nearest(name, columns.list.iter().map(|column| &column.name));
            bail!("argument as_numbers: {pattern} has no column \"{name}\".{hint}");
        }
        Ok(Self { reader, paths, columns })
    }

    pub fn columns(&self) -> Vec<ResultColumn> {
        self.columns.list.clone()
    }

    pub fn rows(self) -> Rows {
        let Self { reader, paths, columns } = self;
        let of_file = move |path| -> Box<dyn Iterator<Item = _> + Send> {
            match reader.rows(path, &columns) {
                Ok(rows) => Box::new(rows),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        };
        Rows::Values(Box::new(paths.into_iter().flat_map(of_file)))
    }
}
