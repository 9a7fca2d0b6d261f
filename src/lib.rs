//! lakeledger: cell-level history, commit metadata and variable labels for DuckLake.

#[macro_use]
mod host;
mod lake;
mod sql;

mod adopt;
mod archive;
mod codebook;
mod compare;
mod diff;
mod erase;
mod formats;
mod functions;
mod history;
mod input;
mod seal;
mod sources;
mod viewer;
mod write;

entry_point!(&[functions::FUNCTIONS, functions::INTERNAL].concat(), &seal::ROW_HASH, lake::settings::ALL);
