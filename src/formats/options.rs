//! `file_options`.

use super::stat::{Missing, Options};
use crate::host::{Arguments, FromValue, Result, Value};
use crate::sql::{join, literal};

/// Far above any title block, and a bound on the lines that are held.
const MAX_HEADER_LINE: i64 = 10_000;

/// Answers to what a file leaves open.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileOptions {
    pub encoding: Option<String>,
    pub separator: Option<char>,
    pub header_line: Option<usize>,
    pub decimal_mark: Option<char>,
    pub day_first: Option<bool>,
    pub null_text: Vec<String>,
    pub all_text: bool,
    pub null_padding: bool,
    pub sheet: Option<String>,
    /// These and `encoding` are `read_labelled`'s.
    pub as_numbers: Vec<String>,
    pub missing: Missing,
    pub catalog: Option<String>,
}

impl FromValue for FileOptions {
    fn from_value(value: &Value) -> Result<Self> {
        let Value::Pairs(pairs) = value else {
            bail!("expected a struct such as {{encoding: 'latin-1'}}, not {}", value.kind())
        };
        let mut options = Self::default();
        for (name, value) in pairs.iter().filter(|(_, value)| *value != Value::Null) {
            let name = String::from_value(name)?;
            options.set(&name, value).map_err(|error| error.during(name))?;
        }
        Ok(options)
    }
}

impl FileOptions {
    pub const OF_READ_LABELLED: [&str; 4] = ["encoding", "as_numbers", "missing", "catalog"];

    /// From a function's own arguments of those names.
    pub fn from_arguments(args: &Arguments) -> Result<Self> {
        let mut options = Self::default();
        for name in Self::OF_READ_LABELLED {
            let value: Option<Value> = args.optional(name)?;
            value
                .map_or(Ok(()), |value| options.set(name, &value))
                .map_err(|error| error.during(format!("argument {name}")))?;
        }
        Ok(options)
    }

    /// Those that decide a read of the rows, as `read_labelled`'s arguments after the path.
    pub fn of_read_labelled(&self) -> String {
        let (encoding, missing) = (crate::sql::nullable(self.encoding.as_deref()), self.missing.name());
        let as_numbers = join(self.as_numbers.iter().map(|name| literal(name)), ", ");
        format!(", encoding := {encoding}, as_numbers := [{as_numbers}], missing := '{missing}'")
    }

    pub fn for_decoder(&self) -> Result<Options> {
        Ok(Options { missing: self.missing, ..Options::with_encoding(self.encoding.as_deref())? })
    }

    /// Those that apply to text, or else those that apply to a statistical file.
    pub fn only_for(&self, is_text: bool) -> Self {
        let Self { encoding, as_numbers, missing, catalog, .. } = self.clone();
        match is_text {
            true => Self { as_numbers: Vec::new(), missing: Missing::Keep, catalog: None, ..self.clone() },
            false => Self { encoding, as_numbers, missing, catalog, ..Self::default() },
        }
    }

    pub fn without_null_text(&self, text: &str) -> String {
        match join(self.null_text.iter().map(|null| literal(null)), ", ") {
            nulls if nulls.is_empty() => text.to_owned(),
            nulls => format!("CASE WHEN {text} NOT IN ({nulls}) THEN {text} END"),
        }
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let text = || String::from_value(value);
        match name.to_ascii_lowercase().as_str() {
            "encoding" => self.encoding = Some(text()?.to_ascii_lowercase()),
            "separator" => match text()?.replace("\\t", "\t").parse() {
                Ok(separator) if !"\"\r\n".contains(separator) => self.separator = Some(separator),
                _ => bail!("expected one character, such as ';' or '\\t'"),
            },
            "header_line" => match i64::from_value(value)? {
                line @ 1..=MAX_HEADER_LINE => self.header_line = Some(line as usize),
                _ => bail!("expected a line number from 1 to {MAX_HEADER_LINE}"),
            },
            "decimal_mark" => match text()?.parse() {
                Ok(mark @ ('.' | ',')) => self.decimal_mark = Some(mark),
                _ => bail!("expected '.' or ','"),
            },
            "day_first" => self.day_first = Some(bool::from_value(value)?),
            "null_text" => self.null_text = Vec::from_value(value)?,
            "all_text" => self.all_text = bool::from_value(value)?,
            "null_padding" => self.null_padding = bool::from_value(value)?,
            "sheet" => self.sheet = Some(text()?),
            "as_numbers" => self.as_numbers = Vec::from_value(value)?,
            "missing" => self.missing = Missing::named(&text()?)?,
            "catalog" => self.catalog = Some(text()?),
            _ => bail!(
                "no such option. There are encoding, separator, header_line, decimal_mark, day_first, null_text, \
                 all_text, null_padding, sheet, as_numbers, missing and catalog"
            ),
        }
        Ok(())
    }
}
