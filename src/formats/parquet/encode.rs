//! Writes the labels once for each ecosystem.

use std::collections::HashMap;

use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteOptions};
use arrow_schema::{Field, Schema};
use base64::Engine;
use serde_json::{Map, json};

use super::haven;
use super::keys::{ARROW, CODEBOOK, PANDAS, R, SPARK};
use super::r_serial::{Object, serialize};
use super::types::{Column, spark_field};
use crate::formats::labels::{Labels, codebook_of, text_of};

pub fn footer(columns: &[Column], labels: &Labels) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let (r, pandas) = (r(columns, labels), pandas(labels));
    // Given an Arrow schema, pandas and R's open_dataset() look for their keys only inside it.
    let arrow = arrow(columns, labels, HashMap::from([(R.to_owned(), r.clone()), (PANDAS.to_owned(), pandas.clone())]));
    [(ARROW, arrow), (R, r), (PANDAS, pandas), (SPARK, spark(columns, labels))].into_iter().chain(codebook(labels))
}

fn codebook(labels: &Labels) -> Option<(&'static str, String)> {
    let all = labels.columns.iter().map(|(name, label)| (name, codebook_of(label))).filter(|(_, own)| !own.is_empty());
    let all: Map<_, _> = all.map(|(name, own)| (name.clone(), json!(own))).collect();
    (!all.is_empty()).then(|| (CODEBOOK, json!(all).to_string()))
}

fn r(columns: &[Column], labels: &Labels) -> String {
    let attributes = |label, mut all: Vec<_>| {
        all.extend(text_of(label).map(|text| ("label", Object::string(text))));
        (!all.is_empty()).then(|| ("attributes", Object::named_list(all)))
    };
    let columns = columns.iter().zip(&labels.columns).filter_map(|(column, (name, label))| {
        let own = attributes(label, haven::attributes(codebook_of(label), &column.kind))?;
        Some((name.as_str(), Object::named_list(vec![own])))
    });
    let columns = ("columns", Object::named_list(columns.collect()));
    serialize(&Object::named_list(attributes(&labels.table, Vec::new()).into_iter().chain([columns]).collect()))
}

fn pandas(labels: &Labels) -> String {
    let columns: Map<_, _> = labels.labelled().map(|(name, label)| (name.to_owned(), label.into())).collect();
    let mut attributes = json!({"column_labels": columns});
    if let Some(label) = text_of(&labels.table) {
        attributes["label"] = label.into();
    }
    attributes.to_string()
}

/// Spark takes this for the file's schema, so it lists every column.
fn spark(columns: &[Column], labels: &Labels) -> String {
    let field = |(column, (_, label)): (&Column, &(String, _))| spark_field(&column.name, &column.kind, text_of(label));
    json!({"type": "struct", "fields": columns.iter().zip(&labels.columns).map(field).collect::<Vec<_>>()}).to_string()
}

fn arrow(columns: &[Column], labels: &Labels, mut metadata: HashMap<String, String>) -> String {
    let entry = |label| text_of(label).map(|label| ("label".to_owned(), label.to_owned()));
    let fields = columns.iter().zip(&labels.columns).map(|(column, (_, label))| {
        Field::new(&column.name, column.kind.clone(), true).with_metadata(entry(label).into_iter().collect())
    });
    metadata.extend(entry(&labels.table));
    let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata);
    let (mut dictionaries, options) = (DictionaryTracker::new(false), IpcWriteOptions::default());
    let mut message = IpcDataGenerator::default()
        .schema_to_bytes_with_dictionary_tracker(&schema, &mut dictionaries, &options)
        .ipc_message;
    message.resize(message.len().next_multiple_of(8), 0);
    base64::prelude::BASE64_STANDARD.encode([&[0xff; 4], &(message.len() as u32).to_le_bytes(), &message[..]].concat())
}
