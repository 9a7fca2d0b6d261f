//! Reads each carrier of labels in a Parquet footer, and picks among them.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use serde_json::Value as Json;

use super::haven;
use super::keys::{ARROW, CODEBOOK, Footer, PANDAS, R, SPARK};
use super::r_serial::{self, Object};
use crate::formats::labels::{Label, Labels, USER_MISSING, codebook_of};
use crate::host::{Error, Result};
use crate::sql::codebook::Codebook;

/// The carriers, strongest first. pyarrow keeps the other keys as they were when a field's label is edited, whereas
/// R, pandas and Spark write the footer anew. So where carriers differ, the field's label is the newest.
const CARRIERS: [&str; 4] = ["arrow", "r", "pandas", "spark"];

#[derive(Default)]
struct Found {
    /// By column name, or None for the table.
    labels: HashMap<Option<String>, Vec<Label>>,
    /// Each with its carrier.
    codebooks: HashMap<String, (Codebook, &'static str)>,
    with_labelled_tags: HashSet<String>,
}

/// `names` are the file's real columns. A carrier may still list one that a later program dropped.
pub fn labels(footer: &Footer, names: Vec<String>) -> Result<Labels> {
    let mut found = Found::default();
    let inner = footer.get(ARROW).map(|schema| found.arrow(schema).map_err(unreadable(ARROW))).transpose()?;
    let value = |key: &str| footer.get(key).or(inner.as_ref().and_then(|inner| inner.get(key)));
    if let Some(bytes) = value(R) {
        found.r(bytes).map_err(unreadable(R))?;
    }
    let json = |key| value(key).map(|bytes| parse_json(bytes).map_err(unreadable(key))).transpose();
    if let Some(attributes) =
        if value(PANDAS).is_some() { json(PANDAS)? } else { json("pandas")?.map(|all| all["attributes"].clone()) }
    {
        found.offer(None, attributes["label"].as_str().or(attributes["file_label"].as_str()), "pandas");
        for (name, label) in attributes["column_labels"].as_object().into_iter().flatten() {
            found.offer(Some(name), label.as_str(), "pandas");
        }
    }
    for field in json(SPARK)?.unwrap_or_default()["fields"].as_array().into_iter().flatten() {
        found.offer(Some(field["name"].as_str().unwrap_or_default()), field["metadata"]["comment"].as_str(), "spark");
    }
    if let Some(bytes) = value(CODEBOOK) {
        let all: HashMap<String, Codebook> =
            serde_json::from_slice(bytes).map_err(|error| unreadable(CODEBOOK)(error.to_string()))?;
        found.codebooks.extend(all.into_iter().map(|(name, own)| (name, (own.sorted(), "lakeledger"))));
    }
    Ok(found.choose(names))
}

fn unreadable(key: &str) -> impl Fn(String) -> Error {
    move |cause| {
        Error::new(format!(
            "its footer key {key} cannot be read: {cause}. db_write loads the rows alone with labels := false"
        ))
    }
}

/// Python writes NaN and Infinity, which JSON does not have.
fn parse_json(bytes: &[u8]) -> std::result::Result<Json, String> {
    let (mut strict, mut rest, mut quoted) = (Vec::new(), bytes, false);
    while !rest.is_empty() {
        let word =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !quoted && rest.starts_with(word.as_bytes()));
        let step = word.map_or(if rest[0] == b'\\' { rest.len().min(2) } else { 1 }, str::len);
        quoted ^= rest[0] == b'"';
        strict.extend(if word.is_some() { b"null" } else { &rest[..step] });
        rest = &rest[step..];
    }
    serde_json::from_slice(&strict).map_err(|error| error.to_string())
}

impl Found {
    fn offer(&mut self, column: Option<&str>, text: Option<&str>, carrier: &str) {
        self.labels
            .entry(column.map(str::to_owned))
            .or_default()
            .extend(text.and_then(|text| Label::new(text, carrier)));
    }

    /// Returns the schema's own key-value pairs.
    fn arrow(&mut self, encoded: &[u8]) -> std::result::Result<Footer, String> {
        let bytes = base64::prelude::BASE64_STANDARD.decode(encoded).map_err(|error| error.to_string())?;
        // A length comes first, and since Arrow 0.15 a marker before it.
        let message = bytes.strip_prefix(&[0xff; 4]).unwrap_or(&bytes).get(4..).unwrap_or_default();
        let schema = arrow_ipc::root_as_message(message).ok().and_then(|message| message.header_as_schema());
        // nanoparquet's schemas fail the check of alignment. They have no labels either.
        if schema.is_none() && !message.windows(5).any(|word| word == b"label") {
            return Ok(Footer::new());
        }
        let schema = schema.ok_or("it is not an Arrow schema")?;
        for field in schema.fields().into_iter().flatten() {
            let (name, metadata) = (field.name().unwrap_or_default(), pairs(field.custom_metadata()));
            self.offer(Some(name), metadata.get("label").copied(), "arrow");
            // R keeps a haven_labelled column's attributes here, and not in its own key.
            if metadata.get("ARROW:extension:name") == Some(&"arrow.r.vctrs") {
                let prototype = r_serial::parse(metadata.get("ARROW:extension:metadata").unwrap_or(&"").as_bytes())?;
                self.r_column(name, |key| prototype.attribute(key))?;
            }
        }
        let metadata = pairs(schema.custom_metadata());
        self.offer(None, metadata.get("label").copied(), "arrow");
        Ok(metadata.into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect())
    }

    fn r(&mut self, bytes: &[u8]) -> std::result::Result<(), String> {
        let root = r_serial::parse(bytes)?;
        let label = root.member("attributes").and_then(|attributes| attributes.member("label"));
        self.offer(None, label.map_or(Ok(None), Object::text)?, "r");
        for (name, column) in root.member("columns").map(Object::members).unwrap_or_default() {
            self.r_column(name, |key| column.member("attributes")?.member(key))?;
        }
        Ok(())
    }

    fn r_column<'a>(
        &mut self,
        name: &str,
        attribute: impl Fn(&str) -> Option<&'a Object>,
    ) -> std::result::Result<(), String> {
        self.offer(Some(name), attribute("label").map_or(Ok(None), Object::text)?, "r");
        let (codebook, has_tags) = haven::codebook(attribute);
        self.codebooks.extend((!codebook.is_empty()).then(|| (name.to_owned(), (codebook, "r"))));
        self.with_labelled_tags.extend(has_tags.then(|| name.to_owned()));
        Ok(())
    }

    fn choose(mut self, names: Vec<String>) -> Labels {
        let mut disputed = Vec::new();
        let mut best = |name: Option<String>| {
            let offers = self.labels.remove(&name).unwrap_or_default();
            if offers.iter().any(|offer| offer.text != offers[0].text) {
                disputed.push(name.unwrap_or("(the table)".into()));
            }
            offers.into_iter().min_by_key(|offer| CARRIERS.iter().position(|carrier| *carrier == offer.origin))
        };
        let table = best(None);
        let mut column = |name: &String| match (best(Some(name.clone())), self.codebooks.remove(name)) {
            (Some(label), Some((codebook, _))) => Label::with(&label.text, label.origin, codebook),
            (None, Some((codebook, carrier))) => Label::with("", carrier, codebook),
            (label, None) => label,
        };
        let columns = names.iter().map(|name| (name.clone(), column(name))).collect();
        let mut labels = Labels { table, columns, ..Labels::default() };
        let declaring = labels.columns.iter().filter(|(_, own)| codebook_of(own).declares_missing());
        let declaring: Vec<String> = declaring.map(|(name, _)| name.clone()).collect();
        labels.note(USER_MISSING, declaring);
        labels.note(
            "the labels of tagged missing values were not kept",
            names.iter().filter(|&name| self.with_labelled_tags.contains(name)),
        );
        labels.note("the file has differing labels, of which file_labels shows the one that was kept", disputed);
        labels
    }
}

fn pairs<'a>(metadata: Option<impl IntoIterator<Item = arrow_ipc::KeyValue<'a>>>) -> HashMap<&'a str, &'a str> {
    metadata.into_iter().flatten().filter_map(|pair| Some((pair.key()?, pair.value()?))).collect()
}
