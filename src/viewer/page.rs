//! Puts the page together from the sources in `page/`, which are embedded at build time.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::report::Report;
use crate::host::{Error, Result};
use crate::sql::fill;

macro_rules! sources {
    ($($name:literal),* $(,)?) => { &[$(include_str!(concat!("page/", $name))),*] };
}

const TEMPLATE: &str = include_str!("page/index.html");

const STYLES: &[&str] = sources!["theme.css", "layout.css", "chart.css", "grid.css", "narrow.css", "print.css"];

/// Each comes after those that it imports. They become one module, so their top-level names must differ.
#[rustfmt::skip]
const MODULES: &[&str] = sources![
    "dom.js", "format.js", "codebook.js", "data.js", "state.js",
    "words.js", "range.js", "filters.js", "matching.js", "selection.js",
    "diff.js", "values.js", "tooltip.js", "focus.js", "sheet.js", "fields.js", "change.js", "cards.js",
    "mixed-sheets.js", "row-sheets.js", "cell-sheet.js", "catalog-sheets.js", "overview.js", "parts.js",
    "widths.js", "grid.js", "csv.js", "print.js", "toolbar.js", "panel.js",
    "filter-bar.js", "commit.js", "sidebar.js", "marks.js", "chart.js",
    "banners.js", "heading.js", "row-history.js", "main.js",
];

/// How every page starts, in every release.
pub const SIGNATURE: &str = "<!doctype html>\n<html lang=\"en\" data-generator=\"lakeledger view_table_changes\">";

/// Half the longest string that a browser can parse.
pub const MAX_BYTES: usize = 256 << 20;

pub fn too_large() -> Error {
    Error::new(format!(
        "the page would be larger than the limit of {} MiB. Lower max_rows, or narrow the range or the columns",
        MAX_BYTES >> 20
    ))
}

/// `rows` is the items of a JSON array, from [`write_json`].
pub fn assemble(rows: &str, report: &Report) -> Result<String> {
    let mut json = Vec::new();
    write_json(&mut json, report)?;
    if rows.len() + json.len() > MAX_BYTES {
        return Err(too_large());
    }
    let report = &*String::from_utf8_lossy(&json);
    let style = joined(STYLES.iter().flat_map(|source| source.lines()));
    let script = joined(MODULES.iter().flat_map(|source| without_imports(source)));
    let policy = format!(
        "default-src 'none'; script-src {}; style-src {}; base-uri 'none'; form-action 'none'; \
         require-trusted-types-for 'script'",
        hash_source(&script),
        hash_source(&style),
    );
    let values = [("policy", &*policy), ("style", &style), ("script", &script), ("rows", rows), ("report", report)];
    Ok(fill(&joined(TEMPLATE.lines()), &values))
}

/// With plain line ends whatever the checkout has, since a browser hashes them so.
fn joined<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn without_imports(source: &str) -> impl Iterator<Item = &str> {
    let mut in_import = false;
    source.lines().filter(move |line| {
        let dropped = in_import || line.starts_with("import ");
        in_import = dropped && !line.ends_with(';');
        !dropped
    })
}

fn hash_source(text: &str) -> String {
    format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(text)))
}

/// Appends JSON that holds no `<`, so that no text can end its script element or open a comment in it.
pub fn write_json(json: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(json, ScriptSafe);
    value.serialize(&mut serializer).map_err(|error| Error::new(error.to_string()))
}

struct ScriptSafe;

impl serde_json::ser::Formatter for ScriptSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, text: &str) -> io::Result<()> {
        match text.contains('<') {
            true => writer.write_all(text.replace('<', "\\u003c").as_bytes()),
            false => writer.write_all(text.as_bytes()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_starts_with_the_signature() {
        assert!(assemble("", &Report::new()).unwrap().starts_with(SIGNATURE));
    }

    #[test]
    fn a_page_past_the_limit_is_refused() {
        let error = assemble(&" ".repeat(MAX_BYTES), &Report::new()).unwrap_err();
        assert!(error.message().contains("limit of 256 MiB"));
    }

    #[test]
    fn no_source_can_end_its_own_element() {
        for source in STYLES.iter().chain(MODULES) {
            assert!(!source.contains("</") && !source.contains("<!--"));
        }
    }

    #[test]
    fn an_import_of_several_lines_is_dropped_whole() {
        let source =
            "// import a\nimport {\n  a,\n} from \"./a.js\";\nimport { b } from \"./b.js\";\nexport const c = a;";
        assert_eq!(without_imports(source).collect::<Vec<_>>(), ["// import a", "export const c = a;"]);
    }
}
