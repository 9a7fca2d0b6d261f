//! Makes a [`Format`] of a statistical package's reader and writer, which know only bytes.

mod body;
mod export;

use std::io::Cursor;
use std::sync::Arc;

use super::data::Data;
use super::format::{Export, Format, Glance, Habits, Written};
use super::labels::{Label, Labels, USER_MISSING, codebook_of, text_of};
use super::reading::Reading;
use super::selection::Selection;
use super::stat::carry::carry;
use super::stat::display::translate;
use super::stat::encode::{Column, Table, Writer};
use super::stat::gzip::unpacked;
use super::stat::{Clock, Dataset, Decode, Kind, Missing, Options, Source};
use crate::host::{Call, Connection, File, Result};
use crate::sql::codebook::Codebook;
use crate::sql::{join, literal};

/// For a format whose rows DuckDB can spell.
pub struct TextWriter {
    pub write: fn(&Call, &Export) -> Result<Written>,
    /// A file of no rows.
    pub head: fn(&Selection, &Labels) -> Result<Vec<u8>>,
}

pub struct Package {
    pub name: &'static str,
    pub extensions: &'static [&'static str],
    pub aliases: &'static [&'static str],
    pub begins: fn(&[u8]) -> bool,
    pub decode: Decode,
    pub writer: Option<&'static Writer>,
    pub text_writer: Option<&'static TextWriter>,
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
    fn name(&self) -> &'static str {
        self.name
    }

    fn extensions(&self) -> &'static [&'static str] {
        self.extensions
    }

    fn aliases(&self) -> &'static [&'static str] {
        self.aliases
    }

    fn habits(&self) -> Habits {
        Habits {
            has_labels: true,
            blank_is_null: true,
            pads_text: self.pads_text,
            tags_missing: self.tags_missing,
            ..Habits::default()
        }
    }

    fn rows(&self, reading: &Reading, paths: &[String], _: &mut Vec<String>) -> Result<Data> {
        let scans = paths
            .iter()
            .map(|path| format!("FROM read_labelled({}{})", literal(path), reading.options.of_read_labelled()));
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
        let mut dataset =
            open_dataset(db, path, self.decode, Options { skip_text: true, value_labels: true, ..options })?;
        let mut labels = dataset_labels(&dataset, self.name);
        if options.missing == Missing::Split {
            return Ok(labels);
        }
        let declaring = |is_dated: bool| {
            let all = dataset.variables.iter().filter(|own| own.codebook.declares_missing());
            all.filter(move |own| matches!(own.kind, Kind::Temporal(..)) == is_dated).map(|own| &own.name)
        };
        if options.missing == Missing::Keep {
            labels.note(USER_MISSING, declaring(false));
            labels.note("user-missing codes in dates and times became NULL", declaring(true));
        }
        if scan_rows && self.tags_missing {
            dataset.find_tags().map_err(|error| error.during(path))?;
        }
        let tagged = dataset.variables.iter().zip(&dataset.tagged).filter(|(_, tagged)| **tagged);
        labels.note("tagged missing values became NULL", tagged.map(|(variable, _)| &variable.name));
        Ok(labels)
    }

    fn can_write(&self) -> bool {
        self.writer.is_some() || self.text_writer.is_some()
    }

    fn write(&self, call: &Call, export: &Export) -> Result<Written> {
        self.text_writer.map_or_else(|| export::write(call, self.writer()?, export), |own| (own.write)(call, export))
    }

    /// Writes a file of no rows in memory, and reads it. Columns go by number, since only their labels are on trial.
    fn round_trip(&self, rows: &Selection, labels: &Labels) -> Result<Labels> {
        let read = |bytes: Vec<u8>| {
            let options = Options { value_labels: true, ..Options::default() };
            Ok(dataset_labels(&(self.decode)(&|| Ok(Box::new(Cursor::new(bytes.clone()))), options)?, self.name))
        };
        if let Some(writer) = self.text_writer {
            return read((writer.head)(rows, labels)?);
        }
        let (writer, mut decoded) = (self.writer()?, Labels::default());
        let fitted = |label, limit| writer.fit(text_of(label).unwrap_or_default(), limit).to_owned();
        for (part, types) in labels.columns.chunks(writer.max_columns).zip(rows.columns.chunks(writer.max_columns)) {
            let columns = part.iter().zip(types).enumerate().map(|(index, ((_, label), (_, sql_type)))| {
                let kind = export::kind_of(writer.clock, sql_type);
                let codebook = carry(writer, kind, codebook_of(label)).0;
                let width = export::width(&codebook, 0);
                Column { name: format!("c{index}"), label: fitted(label, writer.label_limit), kind, width, codebook }
            });
            let (label, (name, rows, long_strings, time)) =
                (fitted(&labels.table, writer.table_label_limit), Default::default());
            let table = Table { name, label, columns: columns.collect(), rows, long_strings, time };
            let head = writer.head(&table)?;
            let read = read([&head[..], &writer.end(&table, head.len() as u64)].concat())?;
            decoded.table = read.table;
            decoded.columns.extend(part.iter().zip(read.columns).map(|((name, _), (_, label))| (name.clone(), label)));
        }
        Ok(decoded)
    }

    fn translate(&self, format: &str, sql_type: &str) -> Option<String> {
        let package = self.writer.map_or(Clock::Sas, |writer| writer.clock);
        translate(format, export::kind_of(package, sql_type), package)
    }

    fn is_plain(&self, format: &str, sql_type: &str, read: &Codebook) -> bool {
        let width = read.length.unwrap_or(0) as usize;
        self.writer.is_some_and(|writer| (writer.is_plain)(format, export::kind_of(writer.clock, sql_type), width))
    }

    fn fit<'a>(&self, label: &'a str, of_table: bool) -> &'a str {
        let Some(writer) = self.writer else { return label };
        writer.fit(label, if of_table { writer.table_label_limit } else { writer.label_limit })
    }
}

pub fn open_source(db: &Arc<Connection>, path: &str) -> Result<Box<dyn Source>> {
    Ok(unpacked(Box::new(File::open(db, path)?))?)
}

pub fn open_dataset(db: &Arc<Connection>, path: &str, decode: Decode, options: Options) -> Result<Dataset> {
    decode(&|| open_source(db, path), options).map_err(|error| error.during(path))
}

fn dataset_labels(dataset: &Dataset, carrier: &str) -> Labels {
    let columns =
        dataset.variables.iter().map(|own| (own.name.clone(), Label::with(&own.label, carrier, own.codebook.clone())));
    Labels {
        table: Label::new(&dataset.label, carrier),
        columns: columns.collect(),
        key: dataset.key.clone(),
        notes: Vec::new(),
    }
}
