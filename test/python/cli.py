"""Any DuckDB CLI as the database under test, reached through the extension in test/bridge."""

import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import duckdb
import pyarrow

from harness import DUCKDB_HOME, EXTENSION, ROOT, literal, versions

BRIDGE = ROOT / "build/bridge.duckdb_extension"
# A catalog is made in the CLI's default version, or as 1.0, or as 1.0 and migrated part-way.
SORTS = ["default", "1.0", "migrated"]
NEEDS = {
    "sqlite": "sqlite_scanner",
    "postgres": "postgres_scanner",
    "postgres_schema": "postgres_scanner",
    "encrypted": "httpfs",
}
HEADER = struct.Struct("<?Q")


class Died(AssertionError):
    """Not a `duckdb.Error`, so that no test can take it for the error that it expects."""


class Process:
    """One running CLI, and so one database."""

    def __init__(self, command, setup):
        self.folder = Path(tempfile.mkdtemp(prefix="bridge"))
        self.socket = str(self.folder / "socket")
        with (self.folder / "errors").open("w") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            env = os.environ | {"BRIDGE_SOCKET": self.socket}
            # A group of its own, since the command may be a wrapper that starts the real CLI, as PyPI's is.
            self.child = subprocess.Popen(command, env=env, text=True, process_group=0, **pipes)
        # The CLI then waits for more input, and so ends with this process if nothing stops it sooner.
        print(f"{setup}; LOAD {literal(BRIDGE)};\n.print ready", file=self.child.stdin, flush=True)
        if "ready\n" not in self.child.stdout:
            raise self.died()

    def died(self):
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(5)
        errors = (self.folder / "errors").read_text()
        self.stop()
        return Died(f"the CLI stopped answering, and ended with code {self.child.returncode}\n{errors}")

    def stop(self):
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()
        self.child.stdin.close()
        self.child.stdout.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class Connection:
    """The part of `duckdb.DuckDBPyConnection` that the runners use. Closing the first one ends the database."""

    def __init__(self, process, first=False):
        self.process, self.first = process, first
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(process.socket)
            self.stream = client.makefile("rwb")

    def request(self, sql, *, rows):
        try:
            self.stream.write(json.dumps([sql, rows]).encode() + b"\n")
            self.stream.flush()
            succeeded, length = HEADER.unpack(self.stream.read(HEADER.size))
        except (OSError, struct.error):
            raise self.process.died() from None
        body = self.stream.read(length)
        if not succeeded:
            raise (duckdb.FatalException if body.startswith(b"FATAL Error") else duckdb.Error)(body.decode())
        return body

    def execute(self, sql, parameters=()):
        """A parameter is text or None. The bridge binds none, so each goes in as a literal."""
        values = ["NULL" if own is None else literal(own) for own in parameters]
        pieces = sql.split("?", len(values))
        sql = "".join(piece + value for piece, value in zip(pieces, [*values, ""], strict=True))
        self.table = pyarrow.ipc.open_stream(self.request(sql, rows=True)).read_all()
        self.description = [(field.name, field.type) for field in self.table.schema]
        return self

    def fetchall(self):
        return list(zip(*(column.to_pylist(maps_as_pydicts="strict") for column in self.table.columns), strict=True))

    def fetchone(self):
        return next(iter(self.fetchall()), None)

    def cursor(self):
        return Connection(self.process)

    def close(self):
        if self.first:
            self.process.stop()
        with suppress(BrokenPipeError):
            self.stream.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @cached_property
    def observer(self):
        """A connection that is in no transaction of the test's."""
        return self.cursor()

    def take_warnings(self):
        """What any connection has logged since the last call. The CLI would have printed it."""
        logged = self.observer.execute("SELECT DISTINCT message FROM system.main.duckdb_logs()").fetchall()
        if logged:
            self.observer.execute("CALL system.main.truncate_duckdb_logs()")
        return [f"WARNING: {message}" for (message,) in logged]


def perform(con, sql):
    """Run a script to its end, on either kind of connection, and drop its rows."""
    if isinstance(con, Connection):
        con.request(sql, rows=False)
    else:
        con.execute(sql).fetchall()


@dataclass(frozen=True)
class Cli:
    path: str
    sort: str = "default"

    def connect(self, **config):
        """As `harness.connect`. Extensions are the venv's if it has them for that version, or else the CLI's own."""
        assert BRIDGE.exists(), "run `make bridge` first"
        config = {"autoinstall_known_extensions": False} | config
        if (DUCKDB_HOME / "extensions" / release_of(self.path)).exists():
            config["extension_directory"] = DUCKDB_HOME / "extensions"
        setup = [f"SET {name} = {literal(value)}" for name, value in config.items()]
        setup += ["LOAD ducklake", f"LOAD {literal(EXTENSION)}", "SET GLOBAL TimeZone = 'UTC'"]
        if self.sort != "default":
            # ATTACH's DUCKLAKE_VERSION, for every lake that a test makes.
            setup.append("SET GLOBAL ducklake_default_version = '1.0'")
        setup.append("CALL enable_logging(level := 'warning', storage := 'memory'); CALL truncate_duckdb_logs()")
        command = [self.path, "-unsigned", "-batch", "-bail", "-init", os.devnull]
        return Connection(Process(command, "; ".join(setup)), first=True)

    def obstacle(self, kind):
        """Why this CLI cannot make that kind of lake in this sort, if it cannot."""
        if self.sort != "default" and versions(Cli(self.path))["catalog"] <= (1, 0):
            return f"{self.path} has no catalog version after 1.0, so '{self.sort}' would repeat 'default'"
        if kind in NEEDS and not can_load(self.path, NEEDS[kind]):
            return f"{self.path} cannot load {NEEDS[kind]}, which {kind} lakes need"
        return None


@cache
def release_of(path):
    return subprocess.check_output([path, "-version"], text=True).split()[0]


@cache
def can_load(path, extension):
    with Cli(path).connect() as con:
        try:
            con.execute(f"LOAD {extension}")
        except duckdb.Error:
            return False
    return True
