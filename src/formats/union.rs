//! The rows of SAS, SPSS or Stata files as one table, with their columns matched by name.

use std::collections::HashMap;
use std::sync::Arc;

use super::data::check_names;
use super::labelled::by_content;
use super::load::matching_files;
use super::package::open_dataset;
use super::stat::{Dataset, Kind, Missing, Options};
use crate::host::{Ahead, Block, Connection, Result, ResultColumn, Rows};
use crate::sql::{nearest, same_name};

type Blocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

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
        for variable in
            dataset.variables.iter_mut().filter(|variable| matches!(variable.kind, Kind::Temporal(..) | Kind::Wide))
        {
            if self.as_numbers.iter().any(|name| same_name(name, &variable.name)) {
                variable.kind = Kind::Double;
            }
        }
        dataset.missing = self.options.missing;
        if dataset.missing == Missing::Split {
            let mut scanned = open_dataset(&self.db, path, decode, Options { skip_text: true, ..self.options })?;
            if format.habits().tags_missing {
                scanned.find_tags().map_err(|error| error.during(path))?;
            }
            let variables = dataset.variables.iter().zip(scanned.tagged);
            dataset.splits =
                variables.map(|(variable, is_tagged)| is_tagged || variable.codebook.declares_missing()).collect();
            check_names(dataset.columns().iter().map(|(name, _)| name)).map_err(|error| error.during(path))?;
        }
        Ok(dataset)
    }

    /// A file's rows, with NULL in the columns that only other files have.
    fn rows(&self, path: String, columns: &Columns, has_threads: bool) -> Result<Blocks> {
        let (mut dataset, mut grown) = (self.open(&path)?, columns.clone());
        let (places, width) = (grown.add(&path, &dataset)?, columns.list.len());
        if grown.list.len() != width {
            bail!("{path} changed while it was being read. Run the statement again");
        }
        // A client's own file system may need a lock that the waiting thread holds.
        let runs_ahead = has_threads && !path.contains("://");
        let next = move || dataset.next_block().map_err(|error| error.during(&path)).transpose();
        let blocks = std::iter::from_fn(next).map(move |block| Ok(block?.spread(&places, width)));
        Ok(if runs_ahead { Box::new(Ahead::start(blocks)?) } else { Box::new(blocks) })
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
        for &(ref name, sql_type) in &dataset.columns() {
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

    pub fn rows(self) -> Result<Rows> {
        let Self { reader, paths, columns } = self;
        let has_threads = reader.db.value("SELECT current_setting('threads') > 1")?;
        let of_file = move |path| {
            reader.rows(path, &columns, has_threads).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        };
        Ok(Rows::Blocks(Box::new(paths.into_iter().flat_map(of_file))))
    }
}
