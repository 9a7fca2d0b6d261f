//! Keeps the page from replacing any other file.

use std::io::Read;
use std::sync::Arc;

use super::page::SIGNATURE;
use crate::host::{Connection, File, Result};

/// Fails if `path` holds something other than an earlier page. An empty file, as `mktemp` makes, holds nothing.
pub fn check_replaceable(db: &Arc<Connection>, path: &str) -> Result<()> {
    let look = || -> Result<Vec<u8>> {
        let mut start = Vec::new();
        if let Some(file) = File::open_if_present(db, path)? {
            let length = file.size()?.min(SIGNATURE.len() as u64);
            file.take(length).read_to_end(&mut start)?;
        }
        Ok(start)
    };
    let start = look().map_err(|error| error.during(format!("could not see what is at {path}")))?;
    if !start.is_empty() && start != SIGNATURE.as_bytes() {
        bail!("{path} exists and is not a viewer page. Choose another path, or replace it with overwrite := true");
    }
    Ok(())
}
