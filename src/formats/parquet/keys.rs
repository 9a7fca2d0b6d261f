//! The footer's key-value pairs, and the key of each ecosystem.

use std::collections::HashMap;

pub const ARROW: &str = "ARROW:schema";
pub const R: &str = "r";
pub const PANDAS: &str = "PANDAS_ATTRS";
pub const SPARK: &str = "org.apache.spark.sql.parquet.row.metadata";

pub type Footer = HashMap<String, Vec<u8>>;
