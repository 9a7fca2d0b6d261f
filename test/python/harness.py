"""Real DuckDB connections and real lakes, for tests and benchmarks."""

import os
import re
import sys
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import duckdb
import pytest

ROOT = Path(__file__).resolve().parents[2]
EXTENSION = ROOT / "build/release/lakeledger.duckdb_extension"
DUCKDB_HOME = Path(sys.prefix) / "duckdb"  # filled by `make setup`
CONFIG = {
    "allow_unsigned_extensions": True,
    "autoinstall_known_extensions": False,
    "extension_directory": str(DUCKDB_HOME / "extensions"),
}

COMMON_KINDS = ["duckdb", "parquet", "sqlite", "postgres"]
ALL_KINDS = [*COMMON_KINDS, "named_metadata", "postgres_schema"]


def literal(text):
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


def connect(database=":memory:", *, read_only=False, extension=EXTENSION, **config):
    """A new database with ducklake and lakeledger loaded, in UTC."""
    con = duckdb.connect(str(database), read_only=read_only, config=CONFIG | config)
    con.execute(f"LOAD ducklake; LOAD {literal(extension)}; SET GLOBAL TimeZone = 'UTC'")
    return con


@cache
def versions(cli=None):
    """The major and minor version of DuckDB, and of a catalog that it has just made."""
    with tempfile.TemporaryDirectory() as folder:
        catalog = Catalog.new("duckdb", folder).on(cli)
        with catalog.connect() as con:
            sql = f"SELECT version(), value FROM {catalog.metadata}.ducklake_metadata WHERE key = 'version'"
            [(library, lake)] = con.execute(sql).fetchall()
    return {"duckdb": version_in(library), "catalog": version_in(lake)}


def version_in(text):
    return tuple(map(int, re.match(r"v?(\d+)\.(\d+)", text).groups()))


def code_block(page, heading, language):
    """The first block in that language under a heading of a page in docs/."""
    section = (ROOT / "docs" / page).read_text().split(f"# {heading}\n")[1]
    return re.search(rf"^```{language}\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)[1]


def missing(program):
    """Skip a test whose program is not installed. In CI, fail it."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{program} is not installed")
    pytest.skip(f"{program} is not installed")


@dataclass
class Catalog:
    """Where one lake lives. Nothing exists until it is first attached."""

    kind: str
    folder: Path
    path: str
    options: list = field(default_factory=list)
    metadata: str = "__ducklake_metadata_lake.main"  # the schema of the ducklake_* tables, when attached as `lake`
    cli: object = None  # a `cli.Cli` that stands in for the venv's DuckDB

    @classmethod
    def new(cls, kind, folder, postgres=None):
        file, data = f"{folder}/lake.ducklake", f"DATA_PATH {literal(f'{folder}/files/')}"
        match kind:
            case "duckdb":
                return cls(kind, folder, file, [data])
            case "parquet":
                return cls(kind, folder, file, [data, "DATA_INLINING_ROW_LIMIT 0"])
            case "named_metadata":
                return cls(kind, folder, file, [data, "METADATA_CATALOG 'mc'", "METADATA_SCHEMA 'm s'"], 'mc."m s"')
            case "sqlite":
                return cls(kind, folder, f"sqlite:{folder}/lake.sqlite", [data, "META_JOURNAL_MODE 'WAL'"])
            case "postgres":
                return cls(kind, folder, postgres.new_database(), [data], "__ducklake_metadata_lake.public")
            case "postgres_schema":
                options = [data, "METADATA_SCHEMA 'm s'"]
                return cls(kind, folder, postgres.new_database(), options, '__ducklake_metadata_lake."m s"')
        raise ValueError(f"no kind of lake is called {kind}: choose from {ALL_KINDS}")

    def on(self, cli):
        return replace(self, cli=cli)

    @property
    def migrating(self):
        return bool(self.cli) and self.cli.sort == "migrated"

    def migrate_sql(self, *options, name="lake"):
        attach = self.attach_sql(*options, "AUTOMATIC_MIGRATION", name=name)
        return f"RESET GLOBAL ducklake_default_version; USE memory; DETACH {name}; {attach}; USE {name}"

    def database(self, **config):
        """A new database in which this lake is not yet attached."""
        return self.cli.connect(**config) if self.cli else connect(**config)

    def attach_sql(self, *options, name="lake"):
        return f"ATTACH {literal('ducklake:' + self.path)} AS {name} ({', '.join([*self.options, *options])})"

    def connect(self, *options, **config):
        """A new database with this lake attached as `lake` and in use."""
        con = self.database(**config)
        con.execute(f"{self.attach_sql(*options)}; USE lake")
        return con
