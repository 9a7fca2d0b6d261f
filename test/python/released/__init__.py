"""What a release stored and offered, frozen in test/fixtures/released/<release>/. `__main__` does the freezing.

A lake's paths are relative, so everything here works in the current folder.
"""

import json
import subprocess
import tarfile

import postgres_server
from harness import ROOT, Catalog

HOME = ROOT / "test/fixtures/released"
KINDS = ["duckdb", "sqlite", "postgres"]
DUMP = "catalog.sql"


def releases():
    return sorted(folder.name for folder in HOME.iterdir())


def frozen(release, name):
    return json.loads((HOME / release / f"{name}.json").read_text())


def postgres_program(program, catalog, *arguments):
    command = [postgres_server.programs() / program, "--dbname", catalog.path.removeprefix("postgres:"), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def thaw(release, kind, postgres=None):
    with tarfile.open(HOME / release / f"{kind}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    catalog = Catalog.new(kind, ".", postgres)
    if kind == "postgres":
        postgres_program("psql", catalog, "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", DUMP)
    return catalog


def columns_of(con, query):
    return [f"{name} {sql_type}" for name, sql_type, *_ in con.execute(f"DESCRIBE {query}").fetchall()]


def answer(con, query, width=None):
    """A query's first `width` columns, and their rows as sorted text."""
    rows = con.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({query})").fetchall()
    return {"columns": columns_of(con, query)[:width], "rows": sorted((list(row[:width]) for row in rows), key=repr)}


def arguments(con):
    """For each function, its arguments in order, as `name TYPE` or `name TYPE := default`."""
    listed = """SELECT name, signature, parameters, parameter_types
                FROM lakeledger_functions() JOIN duckdb_functions() ON function_name = name"""
    found = {}
    for function, signature, names, types in con.execute(listed).fetchall():
        type_of, own = dict(zip(names, types, strict=True)), {"positional": [], "named": []}
        # A default may be a list, whose items are quoted.
        written = signature.removeprefix(f"{function}(").removesuffix(")").replace("', '", "','").split(", ")
        for place, (name, _, default) in enumerate(each.partition(" := ") for each in written if each):
            if default:
                own["named"].append(f"{name} {type_of[name]} := {default}")
            else:
                own["positional"].append(f"{name} {type_of[f'col{place}']}")
        found[function] = own
    return found


def settings(con):
    listed = "SELECT name, input_type, value FROM duckdb_settings() WHERE name LIKE 'lakeledger%' ORDER BY name"
    return [f"{name} {sql_type} := {value!r}" for name, sql_type, value in con.execute(listed).fetchall()]
