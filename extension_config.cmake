# Cargo builds the extension (`make release`). DuckDB's own build only registers it and its tests.
duckdb_extension_load(lakeledger
    SOURCE_DIR ${CMAKE_CURRENT_LIST_DIR}
    DONT_BUILD
    LOAD_TESTS
)
