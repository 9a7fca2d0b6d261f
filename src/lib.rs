//! lakeledger: cell-level history, commit metadata and variable labels for DuckLake.

#[macro_use]
pub mod host;
pub mod lake;
pub mod sql;

mod help;

/// Every SQL function, in the order of the reference page.
const FUNCTIONS: &[&host::Function] = &[
    // Help
    &help::FUNCTION,
];

entry_point!(FUNCTIONS, lake::settings::ALL);
