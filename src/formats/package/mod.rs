//! Makes a [`Format`] of a statistical package's reader and writer, which know only bytes.

mod export;

use std::io::Cursor;
use std::sync::Arc;

use super::data::Data;
use super::format::{Format, Glance, Habits};
use super::labels::{FORMATS, Label, Labels, USER_MISSING, VALUE_LABELS, text_of};
use super::reading::Reading;
use super::selection::Selection;
use super::stat::encode::{Column, Table, Writer};
use super::stat::{Dataset, Decode, Kind, Options, Variable};
use crate::host::{Call, Connection, File, Result};
use crate::sql::{join, literal};

pub struct Package {
    pub extensions: &'static [&'static str],
    pub aliases: &'static [&'static str],
    pub begins: fn(&[u8]) -> bool,
    pub decode: Decode,
    pub writer: Option<&'static Writer>,
    pub pads_text: bool,
    /// Whether it has the missing values `.A` to `.Z`, which only a pass over the rows finds.
    pub tags_missing: bool,
}

impl Package {
    fn writer(&self) -> Result<&'static Writer> {
        let Some(writer) = self.writer else { bail!("a {} file cannot be written", self.title()) };
        Ok(writer)
    }
}

impl Format for Package {
    fn extensions(&self) -> &'static [&'static str] {
        self.extensions
    }

    fn aliases(&self) -> &'static [&'static str] {
        self.aliases
    }

    fn habits(&self) -> Habits {
        Habits { has_labels: true, blank_is_null: true, pads_text: self.pads_text, ..Habits::default() }
    }

    fn rows(&self, reading: &Reading, paths: &[String], _: &mut Vec<String>) -> Result<Data> {
        let scans = paths.iter().map(|path| format!("FROM read_labelled({})", literal(path)));
        Data::describe(reading.db, format!("({})", join(scans, " UNION ALL BY NAME ")))
    }

    fn glance(&self, path: &str) -> Option<Glance> {
        Some(Glance { scan: format!("read_labelled({})", literal(path)), has_columns: true })
    }

    fn decoder(&self) -> Option<Decode> {
        Some(self.decode)
    }

    fn begins(&self, start: &[u8]) -> bool {
        (self.begins)(start)
    }

    fn labels(&self, db: &Arc<Connection>, path: &str, options: Options, scan_rows: bool) -> Result<Labels> {
        let mut dataset = open_dataset(db, path, self.decode, Options { skip_text: true, ..options })?;
        if scan_rows && self.tags_missing {
            dataset.variables.iter_mut().for_each(|variable| variable.kind = Kind::Double);
            while dataset.next_row().map_err(|error| error.during(path))?.is_some() {}
        }
        Ok(dataset_labels(&dataset, self.name()))
    }

    fn can_write(&self) -> bool {
        self.writer.is_some()
    }

    fn write(&self, call: &Call, rows: &Selection, labels: &Labels, path: &str) -> Result<i64> {
        export::write(call, self.writer()?, rows, labels, path)
    }

    /// Writes a file of no rows in memory, and reads it. Columns go by number, since only their labels are on trial.
    fn round_trip(&self, _: &Selection, labels: &Labels) -> Result<Labels> {
        let writer = self.writer()?;
        let fitted = |label, limit| writer.fit(text_of(label).unwrap_or_default(), limit).to_owned();
        let mut decoded = Labels::default();
        for part in labels.columns.chunks(writer.max_columns) {
            let columns = part.iter().enumerate().map(|(index, (_, label))| Column {
                name: format!("c{index}"),
                label: fitted(label, writer.label_limit),
                kind: Kind::Double,
                width: 1,
            });
            let label = fitted(&labels.table, writer.table_label_limit);
            let mut bytes = writer.head(&Table { name: String::new(), label, columns: columns.collect(), rows: 0 })?;
            bytes.extend(writer.tail(bytes.len() as u64));
            let dataset = (self.decode)(&|| Ok(Box::new(Cursor::new(bytes.clone()))), Options::default())?;
            let read = dataset_labels(&dataset, self.name());
            decoded.table = read.table;
            decoded.columns.extend(part.iter().zip(read.columns).map(|((name, _), (_, label))| (name.clone(), label)));
        }
        Ok(decoded)
    }

    fn fit<'a>(&self, label: &'a str, of_table: bool) -> &'a str {
        let Some(writer) = self.writer else { return label };
        writer.fit(label, if of_table { writer.table_label_limit } else { writer.label_limit })
    }
}

pub fn open_dataset(db: &Arc<Connection>, path: &str, decode: Decode, options: Options) -> Result<Dataset> {
    decode(&|| Ok(Box::new(File::open(db, path)?)), options).map_err(|error| error.during(path))
}

fn dataset_labels(dataset: &Dataset, carrier: &str) -> Labels {
    let variables = &dataset.variables;
    let columns = variables.iter().map(|variable| (variable.name.clone(), Label::new(&variable.label, carrier)));
    let mut labels = Labels { table: Label::new(&dataset.label, carrier), columns: columns.collect(), notes: vec![] };
    let having = |has: fn(&Variable) -> bool| variables.iter().filter(move |one| has(one)).map(|one| &one.name);
    labels.note(VALUE_LABELS, having(|variable| variable.value_labels));
    labels.note(FORMATS, having(|variable| variable.formatted));
    labels.note(USER_MISSING, having(|one| one.user_missing && !matches!(one.kind, Kind::Temporal(..))));
    let dated = having(|one| one.user_missing && matches!(one.kind, Kind::Temporal(..)));
    labels.note("user-missing codes in dates and times became NULL", dated);
    let tagged = variables.iter().zip(&dataset.tagged).filter(|(_, tagged)| **tagged);
    labels.note("tagged missing values became NULL", tagged.map(|(variable, _)| &variable.name));
    labels
}
