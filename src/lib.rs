//! lakeledger: cell-level history, commit metadata and variable labels for DuckLake.

#[macro_use]
mod host;
mod lake;
mod sql;

mod adopt;
mod archive;
mod codebook;
mod diff;
mod formats;
mod functions;
mod history;
mod input;
mod sources;
mod viewer;
mod write;

entry_point!(&[functions::FUNCTIONS, functions::INTERNAL].concat(), lake::settings::ALL);
