//! What a Dataset-JSON file says of its columns.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    #[serde(rename = "itemOID", default)]
    pub item_oid: String,
    pub name: String,
    #[serde(default)]
    pub label: String,
    pub data_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_data_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_sequence: Option<usize>,
}

pub const VERSION: &str = "datasetJSONVersion";
/// The types whose values are text, unless a target type says otherwise.
pub const TEXT_TYPES: [&str; 5] = ["string", "date", "datetime", "time", "URI"];
