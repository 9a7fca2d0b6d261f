//! CSV and TSV. DuckDB splits the fields, strictly and as text, and `reader` gives them types.

use super::data::{Data, check_names};
use super::format::{Format, Glance, Habits};
use super::reading::{Reading, path_list};
use super::survey;
use super::text::column::{TextColumn, Written};
use super::text::head::{Dialect, Head, compression};
use super::text::reader::Reader;
use crate::host::{Error, ErrorKind, Result};
use crate::sql::{fill, ident, join, literal, same_name};

const SCAN: &str = "
    SELECT {select} FROM read_csv({paths}, auto_detect = false, header = true, skip = {skip}, delim = {separator},
        quote = '\"', escape = '\"', comment = '', strict_mode = true, encoding = {encoding},{padding}
        compression = {compression}, hive_partitioning = false, columns = {{columns}})";

/// Follows each real number or date in the copy of a sheet. XML has no such character.
pub const REAL: char = '\u{ffff}';

pub const FORMAT: &dyn Format = &Csv;

struct Csv;

impl Format for Csv {
    fn extensions(&self) -> &'static [&'static str] {
        &["csv", "tsv", "txt"]
    }

    fn aliases(&self) -> &'static [&'static str] {
        &["tab"]
    }

    fn habits(&self) -> Habits {
        Habits { is_text: true, blank_is_null: true, ..Habits::default() }
    }

    fn rows(&self, reading: &Reading, paths: &[String], notes: &mut Vec<String>) -> Result<Data> {
        open(reading, paths, notes, false)
    }

    /// Each file's head tells what it lacks.
    fn glance(&self, _: &str) -> Option<Glance> {
        None
    }
}

pub fn open(reading: &Reading, paths: &[String], notes: &mut Vec<String>, is_sheet: bool) -> Result<Data> {
    let groups = group_by_dialect(reading, paths, notes)?;
    let names = column_names(&groups[0].0);
    check_names(names.iter().map(|(_, name)| name))?;
    let scans = groups.iter().map(|(dialect, paths)| scan(reading, dialect, paths, &names, &groups[0].1[0]));
    let scans = join(scans.collect::<Result<Vec<_>>>()?, " UNION ALL ");
    let column = |(index, (_, name)): (usize, &(usize, String))| TextColumn {
        name: name.clone(),
        sql: format!("t{index}"),
        real: is_sheet.then(|| format!("r{index}")),
        wanted: reading.wanted(name).cloned(),
        written: Written::Csv,
        casts: reading.casts,
    };
    let columns: Vec<TextColumn> = names.iter().enumerate().map(column).collect();
    // Spreadsheets write a blank row as bare separators.
    let filled = format!("coalesce({}) IS NOT NULL", join(columns.iter().map(|column| &column.sql), ", "));
    let select = columns.iter().map(|TextColumn { sql, real, .. }| {
        let Some(real) = real else { return format!("{} AS {sql}", reading.options.without_null_text(sql)) };
        let text = reading.options.without_null_text(&format!("rtrim({sql}, '{REAL}')"));
        format!("suffix({sql}, '{REAL}') AS {real}, {text} AS {sql}")
    });
    let scan = format!("(SELECT {} FROM ({scans}) WHERE {filled})", join(select, ", "));
    let separators: Vec<char> = groups.iter().map(|(dialect, _)| dialect.separator).collect();
    let values = Reader { db: reading.db, scan: &scan, options: reading.options, separators: &separators }
        .read(&columns, notes)?;
    let select = columns.iter().zip(&values).map(|(column, (_, value))| format!("{value} AS {}", ident(&column.name)));
    let sql = format!("(SELECT {} FROM {scan})", join(select, ", "));
    Ok(Data { sql, columns: columns.into_iter().zip(values).map(|(column, (to, _))| (column.name, to)).collect() })
}

fn group_by_dialect(
    reading: &Reading,
    paths: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<(Dialect, Vec<String>)>> {
    let known: Vec<&str> = reading.types.iter().map(|wanted| wanted.name.as_str()).collect();
    let mut groups: Vec<(Dialect, Vec<String>)> = Vec::new();
    for path in paths {
        let mut head = Head::read(reading.db, path, reading.options).map_err(|error| error.during(path))?;
        head.text.retain(|letter| letter != REAL);
        let (dialect, title) = head.dialect(reading.options, &known).map_err(|error| error.during(path))?;
        notes.extend((paths.len() > 1 && head.has_no_rows(&dialect)).then(|| survey::no_rows(path)));
        match groups.iter_mut().find(|(own, paths)| *own == dialect && compression(&paths[0]) == compression(path)) {
            Some((_, paths)) => paths.push(path.clone()),
            None => {
                if let Some(title) = title.map(|title| title.chars().take(60).collect::<String>()) {
                    let line = dialect.skip + 1;
                    notes.push(format!(
                        "the header is line {line} of {path}, and what is above it was skipped: {title}"
                    ));
                }
                groups.push((dialect, vec![path.clone()]));
            }
        }
    }
    Ok(groups)
}

/// The positions and names of the columns. R and pandas leave the name of the first, their row index, empty.
fn column_names(dialect: &Dialect) -> Vec<(usize, String)> {
    let name = |(index, name): (usize, &String)| match name.as_str() {
        "" => (index == 0).then(|| (index, "column0".to_owned())),
        _ => Some((index, name.clone())),
    };
    dialect.names.iter().enumerate().filter_map(name).collect()
}

fn scan(
    reading: &Reading,
    dialect: &Dialect,
    paths: &[String],
    names: &[(usize, String)],
    first: &str,
) -> Result<String> {
    let own = column_names(dialect);
    let differs = || {
        let list = |names: &[(usize, String)]| join(names.iter().map(|(_, name)| name), ", ");
        let (path, own, names) = (&paths[0], list(&own), list(names));
        Error::new(format!("{path} has the columns {own}, and {first} has {names}. Write them in separate calls"))
    };
    if own.len() != names.len() {
        return Err(differs());
    }
    let field = |position: usize| match dialect.spaced && position > 0 {
        true => format!("nullif(regexp_replace(f{position}, '^ ', ''), '')"),
        false => format!("f{position}"),
    };
    let select = names.iter().enumerate().map(|(index, (_, name))| {
        let (position, _) = own.iter().find(|(_, own)| same_name(own, name)).ok_or_else(differs)?;
        Ok(format!("{} AS t{index}", field(*position)))
    });
    let scan = fill(
        SCAN,
        &[
            ("select", &join(select.collect::<Result<Vec<_>>>()?, ", ")),
            ("paths", &path_list(paths)),
            ("skip", &dialect.skip.to_string()),
            ("separator", &literal(&dialect.separator.to_string())),
            ("encoding", &literal(&dialect.encoding)),
            // DuckDB cannot pad in parallel if a value holds a line break.
            ("padding", if reading.options.null_padding { " null_padding = true, parallel = false," } else { "" }),
            ("compression", compression(&paths[0])),
            ("columns", &join((0..dialect.names.len()).map(|position| format!("f{position}: 'VARCHAR'")), ", ")),
        ],
    );
    let must_be_empty = |position: usize| {
        let message = format!("column {} of {} has no name in the header, and holds '", position + 1, paths[0]);
        let (message, value) = (literal(&message), field(position));
        let way = literal("'. Name it, or if the header is another line, add file_options := {header_line: ...}");
        format!("CASE WHEN {value} IS NULL THEN true ELSE error({message} || rtrim({value}, '{REAL}') || {way}) END")
    };
    let unnamed = (1..dialect.names.len()).filter(|&position| dialect.names[position].is_empty());
    Ok(format!("{scan} WHERE {}", join(unnamed.map(must_be_empty).chain(["true".to_owned()]), " AND ")))
}

/// DuckDB's own advice names `read_csv` options, some of which drop rows.
pub fn explain(error: Error) -> Error {
    if error.kind != ErrorKind::Csv {
        return error;
    }
    let message = error.message();
    let path = message.lines().find_map(|line| line.strip_prefix("  file = ")).unwrap_or("the file");
    let cause = message.split("\nPossible").next().unwrap_or(message).trim().replace('\n', ". ");
    Error::new(match () {
        _ if message.contains("Invalid unicode") => format!(
            "{path} is not UTF-8. Save it as UTF-8, or name its encoding, as in file_options := {{encoding: \
             'windows-1252'}}. {cause}"
        ),
        _ if message.contains("CSV Parser state machine") => {
            format!("{path} mixes Windows and Unix line ends, or has a stray quote. Correct it and save it again")
        }
        _ if message.contains("CSV Error on Line") && message.contains("* Enable null padding") => format!(
            "{path}: {cause}. If rows may leave out their last values, add file_options := {{null_padding: true}}"
        ),
        _ if message.contains("CSV Error on Line") => format!("{path}: {cause}"),
        _ => return error,
    })
}
