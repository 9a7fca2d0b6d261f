//! `read_labelled(path)`: the rows of SAS, SPSS or Stata files.

use std::collections::HashMap;
use std::sync::Arc;

use super::file::{self, ENCODING, Format};
use super::stat::{Dataset, Kind, Options};
use crate::host::{Call, Connection, Function, Parameter, Plan, Result, ResultColumn, Rows, Value};
use crate::input::matching_files;
use crate::sql::{nearest, same_name};

pub const FUNCTION: Function = Function {
    name: "read_labelled",
    positional: &[Parameter::text("path")],
    named: &[ENCODING, &[Parameter::any("as_numbers")]],
    description: "Reads a SAS (.xpt, .sas7bdat), SPSS (.sav, .zsav) or Stata (.dta) file, or a glob of them. db_write \
                  keeps the labels of the columns that a query selects from it.",
    example: "CALL export_labelled('subjects', 'subjects.sav'); FROM read_labelled('subjects.sav')",
    plan,
};

struct Reader {
    db: Arc<Connection>,
    options: Options,
    /// Columns to leave as numbers, although their format is that of a date or a time.
    as_numbers: Vec<String>,
}

impl Reader {
    fn open(&self, path: &str) -> Result<Dataset> {
        let Format::Statistical(package) = Format::of(&self.db, path)? else {
            bail!("{path} is a Parquet file. Read it with read_parquet")
        };
        let mut dataset = file::open_dataset(&self.db, path, package, self.options)?;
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

fn plan(call: &Call) -> Result<Plan> {
    // Opening a remote file looks up its secret, which needs a transaction.
    call.begin()?;
    let pattern: String = call.args.required("path")?;
    let as_numbers = call.args.optional("as_numbers")?.unwrap_or_default();
    let reader = Reader { db: call.db.clone(), options: file::options(&call.args)?, as_numbers };
    let (paths, mut columns) = (matching_files(&call.db, &pattern)?, Columns::default());
    if paths.is_empty() {
        bail!("no file matches {pattern}");
    }
    for path in &paths {
        columns.add(path, &reader.open(path)?)?;
    }
    if let Some(name) = reader.as_numbers.iter().find(|name| !columns.places.contains_key(&name.to_ascii_lowercase())) {
        let hint = nearest(name, columns.list.iter().map(|column| &column.name));
        bail!("argument as_numbers: {pattern} has no column \"{name}\".{hint}");
    }
    Ok(Plan::new(columns.list.clone(), move |_| {
        let of_file = move |path| -> Box<dyn Iterator<Item = _> + Send> {
            match reader.rows(path, &columns) {
                Ok(rows) => Box::new(rows),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        };
        Ok(Rows::Values(Box::new(paths.into_iter().flat_map(of_file))))
    }))
}
