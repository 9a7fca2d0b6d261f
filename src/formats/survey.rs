//! Notes on the files of a glob, whose gaps the other files would hide.

use super::format::{Format, Glance};
use crate::host::{Connection, Result};
use crate::sql::types::describe;
use crate::sql::{join, same_name};

/// Names each file that has no rows, or lacks a column that another has.
pub fn note_gaps(db: &Connection, format: &dyn Format, paths: &[String], notes: &mut Vec<String>) -> Result<()> {
    let (mut files, mut all) = (Vec::new(), Vec::<String>::new());
    for path in paths {
        let Some(Glance { scan, has_columns }) = format.glance(path) else { return Ok(()) };
        if db.query(&format!("SELECT 1 FROM {scan} LIMIT 1"))?.is_empty() {
            notes.push(no_rows(path));
        } else if has_columns {
            let own: Vec<String> = describe(db, &format!("(FROM {scan})"))?.into_iter().map(|c| c.0).collect();
            if own != all {
                all.extend(lacking(&own, &all));
            }
            files.push((path, own));
        }
    }
    for (path, own) in files.iter().filter(|(_, own)| own.len() < all.len()) {
        let names = join(lacking(&all, own).iter().map(|name| format!("\"{name}\"")), ", ");
        notes.push(format!("{path} lacks columns that other files have, so its rows have NULL in {names}"));
    }
    Ok(())
}

pub fn no_rows(path: &str) -> String {
    format!("{path} has no rows")
}

fn lacking(wanted: &[String], held: &[String]) -> Vec<String> {
    wanted.iter().filter(|name| !held.iter().any(|own| same_name(own, name))).cloned().collect()
}
