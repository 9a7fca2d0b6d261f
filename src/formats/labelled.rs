//! Tells a labelled file's format, and reads its labels.

use std::collections::HashMap;
use std::io::{BufRead, Read};
use std::sync::Arc;

use super::format::{Format, alternatives};
use super::labels::{Labels, merge};
use super::options::FileOptions;
use super::package::{open_dataset, open_source};
use super::sas7bdat::catalog;
use super::stat::bytes::io_error;
use super::stat::display::Display;
use super::stat::{LabelBudget, Options, Precision, Variable, buffered};
use super::{ALL, dataset_json};
use crate::host::{Connection, Result};
use crate::sql::codebook::Codebook;

fn all() -> impl Iterator<Item = &'static dyn Format> {
    ALL.iter().copied().filter(|format| format.habits().has_labels)
}

pub fn named(name: &str) -> Option<&'static dyn Format> {
    all().find(|format| format.answers_to(name))
}

pub fn by_extension(path: &str) -> Option<&'static dyn Format> {
    named(extension(path))
}

/// A format that can be written. Its later extensions name variants that are only read, such as `zsav`.
pub fn writable(name: &str) -> Result<&'static dyn Format> {
    let is_variant = |format: &dyn Format| {
        format.extensions()[1..].iter().chain(&["xpt8"]).any(|own| own.eq_ignore_ascii_case(name))
    };
    let Some(format) = named(name).filter(|format| format.can_write() && !is_variant(*format)) else {
        let names = alternatives(all().filter(|format| format.can_write()).map(|format| format.name().to_owned()));
        bail!("'{name}' is not a format that can be written. Use {names}, as the path's extension or as format :=")
    };
    Ok(format)
}

/// How the files end that are written in a format that was asked for by this name.
pub fn ending(format: &'static dyn Format, named: &str) -> &'static str {
    if format == dataset_json::FORMAT && !named.eq_ignore_ascii_case("dsjc") { "json" } else { format.extensions()[0] }
}

/// What the file's first bytes say. An extension that says otherwise is an error.
pub fn by_content(db: &Arc<Connection>, path: &str) -> Result<&'static dyn Format> {
    let mut start = Vec::new();
    open_source(db, path)?.take(32).read_to_end(&mut start).map_err(|error| io_error(error).during(path))?;
    let is_dataset = || dataset_json::is_dataset(&|| open_source(db, path)).then_some(dataset_json::FORMAT);
    match (all().find(|format| format.begins(&start)).or_else(is_dataset), by_extension(path)) {
        (Some(found), named) if named.is_none_or(|named| named == found) => Ok(found),
        (Some(found), _) => bail!("{path} is misnamed: it holds .{0} data. Rename it to end in .{0}", found.name()),
        _ if start.is_empty() => bail!("{path} is empty"),
        _ if start.starts_with(b"**COMPRESSED**") => {
            bail!("{path} was written by PROC CPORT, which only SAS reads. Write it with the XPORT engine")
        }
        (None, Some(named)) => bail!("{path} is not a .{} file: it does not begin as one does", named.name()),
        (None, None) => bail!("{path} is in no format that has labels: {}", alternatives(all().map(Format::title))),
    }
}

pub fn extension(path: &str) -> &str {
    let path = if path.contains("://") { path.split_once('?').map_or(path, |(before, _)| before) } else { path };
    path.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn labels(db: &Arc<Connection>, path: &str, options: &FileOptions, scan_rows: bool) -> Result<Labels> {
    let mut labels = by_content(db, path)?.labels(db, path, options.for_decoder()?, scan_rows)?;
    let Some(path) = &options.catalog else { return Ok(labels) };
    let (formats, mut budget) = (catalog(db, path, options.for_decoder()?)?, LabelBudget::default());
    for label in labels.columns.iter_mut().filter_map(|(_, label)| label.as_mut()) {
        let name = label.codebook.format.as_deref().and_then(Display::parse).map(|own| own.name.to_uppercase());
        let Some(set) = name.and_then(|name| formats.get(&name)) else { continue };
        budget.take(set)?;
        label.codebook = Arc::new(Codebook { value_labels: set.clone(), ..Codebook::clone(&label.codebook) }.sorted());
    }
    Ok(labels)
}

pub fn catalog(db: &Arc<Connection>, path: &str, options: Options) -> Result<catalog::Formats> {
    let read = || {
        let mut input = buffered(&|| open_source(db, path))?;
        if input.fill_buf()?.get(12..20) != Some(b"\xc2\xea\x81\x63\xb3\x14\x11\xcf") {
            bail!("it is not a .sas7bcat file: it does not begin as one does");
        }
        catalog::read(input, options)
    };
    read().map_err(|error| error.during(path))
}

/// What all of some statistical files lose of a value.
pub struct Storage {
    pub pads_text: bool,
    precisions: HashMap<String, Precision>,
}

impl Storage {
    pub fn precision(&self, column: &str) -> Precision {
        self.precisions.get(&column.to_ascii_lowercase()).copied().unwrap_or(Precision::Full)
    }
}

pub fn storage(db: &Arc<Connection>, paths: &[String], options: Options) -> Result<Storage> {
    let mut storage = Storage { pads_text: true, precisions: HashMap::new() };
    for path in paths {
        let format = by_content(db, path)?;
        let Some(decode) = format.decoder() else { continue };
        storage.pads_text &= format.habits().pads_text;
        for Variable { name, precision, .. } in open_dataset(db, path, decode, options)?.variables {
            let shared = storage.precisions.entry(name.to_ascii_lowercase()).or_insert(precision);
            if *shared != precision {
                *shared = Precision::Full;
            }
        }
    }
    Ok(storage)
}

/// The labels of files that are loaded together, with notes on all that they had besides.
pub fn of_files(db: &Arc<Connection>, paths: &[String], options: &FileOptions) -> Result<Labels> {
    merge(paths.iter().map(|path| labels(db, path, options, true)))
}
