//! The footer's key-value pairs, and the key of each ecosystem.

use std::collections::HashMap;

pub const ARROW: &str = "ARROW:schema";
/// Our own: the whole codebook as JSON, by column.
pub const CODEBOOK: &str = "lakeledger.codebook";
pub const R: &str = "r";
pub const PANDAS: &str = "PANDAS_ATTRS";
pub const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";

pub type Footer = HashMap<String, Vec<u8>>;
