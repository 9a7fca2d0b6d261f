# The entry for duckdb/community-extensions, where it goes in extensions/lakeledger/.
# Fill in `maintainers` and `repo` when submitting it.
extension:
  name: lakeledger
  description: Cell-level history, commit metadata and variable labels for DuckLake
  version: 0.1.0
  language: Rust
  build: cargo
  license: MIT
  excluded_platforms: "wasm_mvp;wasm_eh;wasm_threads;windows_amd64;windows_amd64_mingw;windows_amd64_rtools"
  requires_toolchains: "rust;python3"
  maintainers: []

repo:
  github: OWNER/lakeledger
  ref: COMMIT

docs:
  hello_world: |
    ATTACH 'ducklake:shop.ducklake' AS shop;
    CREATE TABLE shop.prices AS SELECT 'tea' AS item, 3 AS price;
    UPDATE shop.prices SET price = 4;
    SELECT column_name, old_value, new_value FROM table_changes_paired('prices');
  extended_description: |
    lakeledger runs beside the `ducklake` extension. It shows who changed which cell and when, as a table or as one
    HTML page. It also edits commit metadata, keeps variable labels from SAS, SPSS, Stata and Parquet files, and
    writes tables in ways that keep their history whole. A lake stays a plain DuckLake for every other client.
