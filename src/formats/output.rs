//! Files that lakeledger writes: under a temporary name, and under their own only once they are whole.
//!
//! `COPY` makes every file, so DuckDB's rules on access hold. Only the rename and the removal are ours: `COPY`'s own
//! temporary name is fixed, may be another file's, and stays after some failures.

use std::cell::Cell;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::host::{Connection, Error, File, Result};
use crate::sql::literal;

/// A local file of ours, which is removed when this is dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn unused_name() -> String {
        format!(".lakeledger-{:016x}.partial", RandomState::new().hash_one(std::process::id()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Where a `COPY` is to go.
pub struct Output<'a> {
    pub path: &'a str,
    /// None where the file can only be written in place.
    temporary: Option<String>,
    /// Some if the whole file is to wait for [`Self::publish`].
    held: Option<Cell<Option<Scratch>>>,
    is_rehearsal: bool,
}

impl<'a> Output<'a> {
    pub fn new(db: &Arc<Connection>, path: &'a str) -> Result<Self> {
        let is_remote = path.contains("://") && !path.starts_with("file://");
        let is_device = path == "/dev/stdout" || fs::metadata(path).is_ok_and(|found| !found.is_file());
        if is_remote || is_device {
            return Ok(Self { is_rehearsal: false, ..Self::rehearsal(path) });
        }
        // Fails unless DuckDB allows the final name too.
        File::open_if_present(db, path)?;
        // `COPY` compresses by the ending.
        let ending = [".gz", ".zst"].into_iter().find(|ending| path.ends_with(ending)).unwrap_or_default();
        let temporary = format!("{}{}{ending}", split(path).0, Scratch::unused_name());
        // `allowed_paths` may allow one name, and no other beside it.
        let temporary = File::open_if_present(db, &temporary).is_ok().then_some(temporary);
        Ok(Self { path, temporary, held: None, is_rehearsal: false })
    }

    /// It meets every error that the rows can cause, and writes nothing.
    pub fn rehearsal(path: &'a str) -> Self {
        Self { path, temporary: None, held: None, is_rehearsal: true }
    }

    /// One of several files, which get their names only once all are whole.
    pub fn held(self) -> Self {
        Self { held: Some(Cell::default()), ..self }
    }

    pub fn publish(&self) -> Result<()> {
        self.held.as_ref().and_then(Cell::take).map_or(Ok(()), |scratch| self.rename(&scratch))
    }

    fn rename(&self, scratch: &Scratch) -> Result<()> {
        fs::rename(&scratch.0, scratch.0.with_file_name(split(self.path).1)).map_err(|error| self.unwritten(error))
    }

    fn unwritten(&self, error: std::io::Error) -> Error {
        Error::from(error).during(format!("could not write {}", self.path))
    }

    /// If so, a failure may leave part of a file, and every error that the rows can cause must come first.
    pub fn is_in_place(&self) -> bool {
        self.temporary.is_none()
    }

    /// Copies a parenthesised query, and returns the number of its rows.
    pub fn copy(&self, db: &Connection, query: &str, options: &str) -> Result<i64> {
        let copy = |to: &str| db.execute(&format!("COPY {query} TO {} ({options}, USE_TMP_FILE false)", literal(to)));
        let Some(temporary) = &self.temporary else { return if self.is_rehearsal { Ok(0) } else { copy(self.path) } };
        let name = split(self.path).1;
        let whole = || -> Result<i64> {
            let scratch = create(db, temporary)?;
            let rows = copy(temporary)?;
            fs::File::options()
                .write(true)
                .open(&scratch.0)
                .and_then(|file| file.sync_all())
                .map_err(|error| self.unwritten(error))?;
            match &self.held {
                Some(held) => held.set(Some(scratch)),
                None => self.rename(&scratch)?,
            }
            Ok(rows)
        };
        whole().map_err(|error| Error::of_kind(error.kind, error.message().replace(split(temporary).1, name)))
    }
}

pub fn write_text(db: &Arc<Connection>, path: &str, text: &str) -> Result<()> {
    let bytes = format!("(SELECT encode({}))", literal(text));
    let written = Output::new(db, path).and_then(|output| output.copy(db, &bytes, "FORMAT blob"));
    written.map(drop).map_err(|error| error.during(format!("could not write {path}")))
}

/// An empty file. DuckDB says where it is, having resolved `~` and `file://`.
fn create(db: &Connection, path: &str) -> Result<Scratch> {
    let made = db.query(&format!("COPY (SELECT ''::BLOB) TO {} (FORMAT blob, RETURN_FILES)", literal(path)))?;
    match &made[0].get::<Vec<String>>(1)?[..] {
        [local] => Ok(Scratch(Path::new(local).to_owned())),
        _ => bail!("internal error: COPY did not name its file"),
    }
}

/// The folder, with its last separator, and the name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind(['/', std::path::MAIN_SEPARATOR]).map_or(0, |at| at + 1))
}
