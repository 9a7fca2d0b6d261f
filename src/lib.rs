//! lakeledger: cell-level history, commit metadata and variable labels for DuckLake.
