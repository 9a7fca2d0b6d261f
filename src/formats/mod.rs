//! Bytes to rows and labels, and back. Nothing here knows of DuckLake.
//!
//! Each format is a folder with a [`Format`], and has a place in [`ALL`]. `db_write` finds it through [`load`], and the
//! functions on labels through [`labelled`]. `text/` holds what CSV and JSON share, and `stat/` and `package/` what SAS,
//! SPSS and Stata do.

mod csv;
mod dataset_json;
mod dta;
mod json;
mod parquet;
mod sas7bdat;
mod sav;
mod xlsx;
mod xpt;

mod copies;
mod data;
mod format;
pub mod labelled;
pub mod labels;
pub mod load;
mod options;
pub mod output;
mod package;
pub mod path;
pub mod pipe;
mod reading;
pub mod selection;
mod stat;
mod survey;
mod text;
pub mod union;

pub use csv::explain;
pub use data::{Data, check_names};
pub use format::{Export, Format, Habits, Written};
pub use options::FileOptions;
pub use reading::{Casts, Hold, Reading, Wanted};
pub use stat::MISSING_SUFFIX;
pub use stat::Precision;
pub use stat::display::is_display_format;
pub use text::forms::without_point_zero;

/// In the order in which messages list them.
const ALL: &[&dyn Format] = &[
    csv::FORMAT,
    json::FORMAT,
    xlsx::FORMAT,
    parquet::FORMAT,
    xpt::FORMAT,
    sas7bdat::FORMAT,
    sav::FORMAT,
    dta::FORMAT,
    dataset_json::FORMAT,
];
