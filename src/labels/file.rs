//! Tells a labelled file's format, and reads its labels.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::sync::Arc;

use super::stat::{Dataset, Kind, Options, Package, Precision, Variable};
use super::{Label, Labels, parquet};
use crate::host::{Arguments, Call, Connection, File, Parameter, Result};

pub const ENCODING: &[Parameter] = &[Parameter::text("encoding")];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Parquet,
    Statistical(Package),
}

use Format::{Parquet, Statistical};

/// The first name of a format is its own, and the rest are other extensions.
const NAMES: [(&str, Format); 9] = [
    ("parquet", Parquet),
    ("parq", Parquet),
    ("pq", Parquet),
    ("xpt", Statistical(Package::Xpt)),
    ("xport", Statistical(Package::Xpt)),
    ("sas7bdat", Statistical(Package::Sas7bdat)),
    ("sav", Statistical(Package::Sav)),
    ("zsav", Statistical(Package::Sav)),
    ("dta", Statistical(Package::Dta)),
];

impl Format {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, format)| *format)
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, format)| *format == self).map_or("", |(name, _)| name)
    }

    pub fn by_extension(path: &str) -> Option<Self> {
        Self::named(extension(path))
    }

    fn by_content(start: &[u8]) -> Option<Self> {
        Some(match start {
            [b'P', b'A', b'R', b'1' | b'E', ..] => Parquet,
            [b'$', b'F', b'L', b'2' | b'3', ..] => Statistical(Package::Sav),
            [102..=115, 0..=2, 1, ..] => Statistical(Package::Dta),
            _ if start.starts_with(b"<stata_dta>") => Statistical(Package::Dta),
            _ if start.starts_with(b"HEADER RECORD*******LIB") => Statistical(Package::Xpt),
            _ if start.get(12..20) == Some(b"\xc2\xea\x81\x60\xb3\x14\x11\xcf") => Statistical(Package::Sas7bdat),
            _ => return None,
        })
    }

    /// What the file's first bytes say. An extension that says otherwise is an error.
    pub fn of(db: &Arc<Connection>, path: &str) -> Result<Self> {
        let mut start = Vec::new();
        File::open(db, path)?.take(32).read_to_end(&mut start)?;
        match (Self::by_content(&start), Self::by_extension(path)) {
            (Some(found), named) if named.is_none_or(|named| named == found) => Ok(found),
            (Some(found), _) => bail!("{path} is misnamed: it holds .{0} data. Rename it to end in .{0}", found.name()),
            _ if start.is_empty() => bail!("{path} is empty"),
            _ if start.starts_with(b"**COMPRESSED**") => {
                bail!("{path} was written by PROC CPORT, which only SAS reads. Write it with the XPORT engine")
            }
            (None, Some(named)) => bail!("{path} is not a .{} file: it does not begin as one does", named.name()),
            (None, None) => bail!("{path} is in no format that has labels: Parquet, .xpt, .sas7bdat, .sav or .dta"),
        }
    }
}

pub fn extension(path: &str) -> &str {
    let path = if path.contains("://") { path.split_once('?').map_or(path, |(before, _)| before) } else { path };
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn options(args: &Arguments) -> Result<Options> {
    Options::with_encoding(args.optional::<String>("encoding")?.as_deref())
}

pub fn open_dataset(db: &Arc<Connection>, path: &str, package: Package, options: Options) -> Result<Dataset> {
    Dataset::open(package, &|| Ok(Box::new(File::open(db, path)?)), options).map_err(|error| error.during(path))
}

/// Finding tagged missing values takes a pass over the rows, so it is done only when the notes will be shown.
pub fn labels(db: &Arc<Connection>, path: &str, options: Options, scan_rows: bool) -> Result<Labels> {
    let Statistical(package) = Format::of(db, path)? else {
        return parquet::file_labels(db, path).map_err(|error| error.during(path));
    };
    let mut dataset = open_dataset(db, path, package, Options { skip_text: true, ..options })?;
    if scan_rows && package != Package::Sav {
        dataset.variables.iter_mut().for_each(|variable| variable.kind = Kind::Double);
        while dataset.next_row().map_err(|error| error.during(path))?.is_some() {}
    }
    Ok(dataset_labels(&dataset, package))
}

pub fn dataset_labels(dataset: &Dataset, package: Package) -> Labels {
    let (carrier, variables) = (Statistical(package).name(), &dataset.variables);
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

pub fn storage(db: &Arc<Connection>, paths: &[String]) -> Result<Storage> {
    let mut storage = Storage { pads_text: true, precisions: HashMap::new() };
    for path in paths {
        let Statistical(package) = Format::of(db, path)? else { continue };
        storage.pads_text &= package != Package::Dta;
        for Variable { name, precision, .. } in open_dataset(db, path, package, Options::default())?.variables {
            let shared = storage.precisions.entry(name.to_ascii_lowercase()).or_insert(precision);
            if *shared != precision {
                *shared = Precision::Full;
            }
        }
    }
    Ok(storage)
}

pub const VALUE_LABELS: &str = "value labels were not kept";
pub const FORMATS: &str = "display formats were not kept";
pub const USER_MISSING: &str = "user-missing codes stay as ordinary values";

/// The labels of files that are loaded together, with notes on all that they had besides.
pub fn of_files(call: &Call, paths: &[String]) -> Result<Labels> {
    merge(paths.iter().map(|path| labels(&call.db, path, Options::default(), true)))
}

/// The labels of several files read as one table. A label on which two of them differ is left out.
pub fn merge(files: impl Iterator<Item = Result<Labels>>) -> Result<Labels> {
    let (mut merged, mut disputed, mut positions) = (Labels::default(), BTreeSet::new(), HashMap::new());
    let mut offer = |name: &str, held: &mut Option<Label>, offered: Option<Label>| match (&held, offered) {
        (Some(first), Some(other)) if first.text != other.text => {
            disputed.insert(name.to_owned());
            *held = None;
        }
        (None, offered) if !disputed.contains(name) => *held = offered,
        _ => {}
    };
    for file in files {
        let file = file?;
        merged.add_notes(&file.notes);
        offer("(the table)", &mut merged.table, file.table);
        for (name, label) in file.columns {
            let position = *positions.entry(name.to_ascii_lowercase()).or_insert_with(|| {
                merged.columns.push((name, None));
                merged.columns.len() - 1
            });
            let (name, held) = &mut merged.columns[position];
            offer(name, held, label);
        }
    }
    merged.note("labels that differ between the files were not kept", disputed);
    Ok(merged)
}
