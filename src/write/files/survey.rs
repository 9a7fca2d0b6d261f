//! Notes on the files of a glob, whose gaps the other files would hide.

use super::{Format, Reading, compression};
use crate::host::Result;
use crate::sql::{join, literal, same_name};
use crate::write::types::describe;

/// Names each file that has no rows, or lacks a column that another has. A CSV file's head tells both.
pub fn note_gaps(reading: &Reading, format: Format, paths: &[String], notes: &mut Vec<String>) -> Result<()> {
    let (mut files, mut all) = (Vec::new(), Vec::<String>::new());
    for path in paths {
        let scan = match format {
            Format::Csv => return Ok(()),
            Format::Json => format!("read_json_objects({}, compression = {})", literal(path), compression(path)),
            Format::Parquet => format!("read_parquet({}, hive_partitioning = false)", literal(path)),
            Format::Labelled => format!("read_labelled({})", literal(path)),
        };
        if reading.db.query(&format!("SELECT 1 FROM {scan} LIMIT 1"))?.is_empty() {
            notes.push(no_rows(path));
        } else if format != Format::Json {
            let own: Vec<String> = describe(reading.db, &format!("(FROM {scan})"))?.into_iter().map(|c| c.0).collect();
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
