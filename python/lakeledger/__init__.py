"""The lakeledger extension for DuckDB: cell-level history, commit metadata and variable labels for DuckLake."""

from pathlib import Path

import duckdb

__all__ = ["extension_path", "load"]


def extension_path() -> Path:
    """The extension's file, for a client that runs `LOAD` itself."""
    return Path(__file__).resolve().with_name("lakeledger.duckdb_extension")


def load(con: duckdb.DuckDBPyConnection) -> None:
    """Load the extension into the database of `con`, for all of its connections."""
    if con.execute("SELECT current_setting('allow_unsigned_extensions')").fetchall() != [(True,)]:
        raise duckdb.PermissionException(
            "lakeledger is not signed by DuckDB, and this database allows only signed extensions. "
            "Open it with duckdb.connect(config={'allow_unsigned_extensions': True})"
        )
    con.load_extension(str(extension_path()))
