//! What SAS, SPSS and Stata files share. They are read and written a few rows at a time, so that memory stays flat.
//!
//! This folder and the formats' readers see only bytes, so the fuzz targets build them without DuckDB.

pub mod bytes;
pub mod carry;
mod dataset;
pub mod display;
pub mod encode;
pub mod gzip;
mod missing;
mod sas_formats;
pub mod text;
mod time;
mod variable;

pub use dataset::{Dataset, Decode, Input, MAX_VARIABLES, Opener, Records, Source, buffered};
pub use missing::{LabelBudget, MISSING_SUFFIX, Missing, tagged};
pub use sas_formats::sas_kind;
pub use text::Options;
pub use time::{Clock, Moment};
pub use variable::{Kind, Precision, Variable};
