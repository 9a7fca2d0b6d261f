"""Write docs/reference.md from the functions' declarations, running each example on a fresh demo lake."""

import contextlib
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path

import duckdb

ROOT = Path(__file__).resolve().parent.parent
WIDTH = 120
HEAD = """\
<!-- Written by `make reference` from the declarations in src/. Edit those. -->
# Function reference

Each is a table function, with its optional arguments named. Read one with `FROM`, and run one that writes with `CALL`.
`FROM lakeledger_functions()` gives this list in SQL. Each example runs by itself on the lake that `make demo` builds.

| Argument | Takes |
|---|---|
| A table | `'t'`, `'schema.t'`, `'lake.t'` or `'lake.schema.t'`, with `"quoted parts"`, resolved as `USE` would |
| `tables` | The same, a list of those, `'*'` or `'schema.*'` |
| `ducklake_name` | The lake. By default the current database, or else the only lake that is attached |
| A version | A snapshot id, a tag, or a time (in the connection's zone): the last snapshot at or before it |
| `start_snapshot`, `end_snapshot` | Inclusive versions, open when NULL. A start time means the first snapshot since |
| `author`, `commit_message`, `commit_extra_info` | The new snapshot's fields |
| `dry_run` | When true, the call returns its counts and changes nothing |
"""


def connect() -> duckdb.DuckDBPyConnection:
    con = duckdb.connect(
        config={
            "allow_unsigned_extensions": True,
            "autoinstall_known_extensions": False,
            "extension_directory": str(Path(sys.prefix, "duckdb/extensions")),
        }
    )
    con.load_extension("ducklake")
    con.load_extension(str(ROOT / "build/release/lakeledger.duckdb_extension"))
    return con


def call_in(statement: str, name: str) -> str | None:
    """The first call of the function, with its arguments."""
    masked = re.sub(r"'[^']*'|\$\$.*?\$\$", lambda text: " " * len(text[0]), statement, flags=re.DOTALL)
    if not (start := re.search(rf"\b{name}\(", masked)):
        return None
    depth = 0
    for end in range(start.end() - 1, len(masked)):
        depth += {"(": 1, ")": -1}.get(masked[end], 0)
        if depth == 0:
            break
    return statement[start.start() : end + 1]


def run_example(name: str, example: str) -> list[str]:
    """Runs it on the demo lake in the current folder, and returns the function's result columns."""
    columns = []
    with connect() as con:
        con.execute("ATTACH 'ducklake:trial.ducklake' AS trial; USE trial")
        for statement in con.extract_statements(example):
            if call := call_in(statement.query, name):
                columns = [row[0] for row in con.execute(f"DESCRIBE FROM {call}").fetchall()]
            con.execute(statement).fetchall()
    if not columns:
        sys.exit(f"The example of {name} does not call it.")
    return columns


def wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_long_words=False, break_on_hyphens=False)


def section(name: str, signature: str, description: str, example: str, columns: list[str]) -> str:
    unbroken = signature.replace(" := ", "\0:=\0")
    shown = textwrap.fill(unbroken, WIDTH, subsequent_indent="    ").replace("\0", " ")
    returns = wrap("Result columns here: " + ", ".join(f"`{column}`" for column in columns) + ".")
    return f"## {name}\n\n```text\n{shown}\n```\n\n{wrap(description)}\n\n```sql\n{example};\n```\n\n{returns}\n"


def page(folder: Path) -> str:
    demo = folder / "demo"
    demo.mkdir()
    with contextlib.chdir(demo), connect() as con:
        con.execute((ROOT / "scripts/demo.sql").read_text())
        functions = con.execute("SELECT name, signature, description, example FROM lakeledger_functions()").fetchall()
    parts = [HEAD, wrap(", ".join(f"[{name}](#{name})" for name, *_ in functions)) + "\n"]
    for name, signature, description, example in functions:
        with contextlib.chdir(shutil.copytree(demo, folder / name)):
            try:
                columns = run_example(name, example)
            except duckdb.Error as error:
                sys.exit(f"The example of {name} failed: {error}")
        parts.append(section(name, signature, description, example, columns))
    return "\n".join(parts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(sys.argv[1]).write_text(page(Path(scratch)))
