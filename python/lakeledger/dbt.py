"""A dbt-duckdb plugin: it loads lakeledger, signs each commit, and stores each model's key. See docs/clients.md."""

import json
import re
import sys
from typing import Any

import duckdb
from dbt.adapters.duckdb.plugins import BasePlugin
from dbt_common.events.contextvars import get_node_info
from dbt_common.exceptions import DbtRuntimeError
from dbt_common.invocation import get_invocation_id

from . import load
from .verify import WORDS

# Without this hook dbt would run, and sign nothing.
if not hasattr(BasePlugin, "modify_cursor"):
    raise ImportError("lakeledger needs dbt-duckdb 1.12 or later")

WRITES = {"ALTER", "COPY", "COPY_DATABASE", "CREATE", "CREATE_FUNC", "DELETE", "DROP", "INSERT", "MERGE_INTO", "UPDATE"}
WORD = re.compile(rb'"?(\w+)')


class Plugin(BasePlugin):  # type: ignore[misc]  # dbt is not installed where mypy runs
    def update_connection_config(self, creds: object, config: dict[str, Any]) -> None:
        config.setdefault("allow_unsigned_extensions", True)

    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        load(conn)
        writers = """SELECT name, contains(signature, 'commit_extra_info :=') FROM lakeledger_functions()
                     WHERE contains(signature, 'dry_run :=')"""
        self.writers: dict[str, bool] = dict(conn.execute(writers).fetchall())

    def modify_cursor(self, cursor: duckdb.DuckDBPyConnection) -> "SigningCursor":
        return SigningCursor(cursor, self.writers)


class SigningCursor:
    """A cursor whose commits say who made them, and in which run.

    Its own statements go through `sql`, which leaves the result of the last `execute` for dbt to fetch.
    """

    def __init__(self, cursor: duckdb.DuckDBPyConnection, writers: dict[str, bool], author: str = "dbt") -> None:
        self._cursor = cursor
        self._writers = writers  # by name, whether it takes commit_extra_info
        self._has_committed = False
        self._has_begun_early = False
        if not self._author():
            cursor.execute("SET lakeledger_author = ?", [author])

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cursor, name)

    def cursor(self) -> "SigningCursor":
        """dbt writes a Python model's DataFrame through a second cursor."""
        self._has_committed = True  # or soon will have, out of this cursor's sight
        return SigningCursor(self._cursor.cursor(), self._writers, self._author())

    def execute(self, sql: str, parameters: object = None) -> "SigningCursor":
        statements = self._cursor.extract_statements(sql)
        if not statements:
            self._cursor.execute(sql, parameters)
        for statement in statements:
            self._run(statement, parameters if statement is statements[-1] else None)
        return self

    def close(self) -> None:
        """dbt closes a node's cursor when the node ends, which is the only sign common to all materializations."""
        has_failed = sys.exc_info()[0] is not None
        try:
            if self._has_begun_early and not has_failed:
                self._cursor.sql("COMMIT")
            elif self._has_committed and not has_failed:
                self._store_key()
        finally:
            self._cursor.close()

    def _run(self, statement: duckdb.Statement, parameters: object) -> None:
        kind = statement.type.name
        if kind == "TRANSACTION":
            has_begun, self._has_begun_early = self._has_begun_early, False
            if not (has_begun and statement.query.rstrip("; \n").upper().endswith("BEGIN")):
                self._cursor.execute(statement, parameters)
            if self._is_in_transaction():
                self._sign()
            else:
                self._has_committed = True
        elif kind == "CALL" and (call := writer_call(statement.query, self._writers)):
            # A writer has its own connection, so it would miss the table that dbt has just built.
            interrupts = self._is_in_transaction()
            if interrupts:
                self._cursor.sql("COMMIT")
            self._cursor.execute(call, parameters)
            if interrupts:
                self._cursor.sql("BEGIN")
                self._sign()
        elif kind in WRITES and not self._is_in_transaction():
            # DuckLake takes an author only inside a transaction.
            self._cursor.sql("BEGIN")
            try:
                self._sign()
                self._cursor.execute(statement, parameters)
            except BaseException:
                self._cursor.sql("ROLLBACK")
                raise
            # A full refresh drops a seed before dbt begins. In a commit of its own, that would delete every row.
            self._has_begun_early = kind == "DROP" and is_own_seed(statement.query)
            if not self._has_begun_early:
                self._cursor.sql("COMMIT")
                self._has_committed = True
        else:
            self._cursor.execute(statement, parameters)

    def _values(self, query: str) -> list[Any]:
        return [value for (value,) in self._cursor.sql(query).fetchall()]

    def _author(self) -> str:
        return self._values("SELECT current_setting('lakeledger_author')")[0] or ""

    def _is_in_transaction(self) -> bool:
        """DuckDB has no flag for this, but under autocommit each statement has an id of its own."""
        first, second = (self._values("SELECT current_transaction_id()") for _ in range(2))
        return first == second

    def _sign(self) -> None:
        """Sign at the start of a transaction, so that a hook's own `set_commit_message` wins."""
        fields = [self._author(), f"dbt {get_node_info().get('unique_id') or 'run'}", run_info()]
        for word in WORDS.split():
            for field in fields:
                if f"{{{word}}}" in field:
                    raise DbtRuntimeError(f"lakeledger: DuckLake would replace {{{word}}} in {field!r}. Reword it")
        author, message, info = map(literal, fields)
        for lake in self._values(
            "SELECT database_name FROM duckdb_databases() WHERE type = 'ducklake' AND NOT readonly"
        ):
            self._values(
                f"CALL ducklake_set_commit_message({literal(lake)}, {author}, {message}, extra_info := {info})"
            )

    def _store_key(self) -> None:
        node = get_node_info()
        key = node.get("meta", {}).get("lakeledger_key")
        if key is None or node["resource_type"] not in ("model", "seed", "snapshot"):
            return
        columns = [key] if isinstance(key, str) else key
        if not isinstance(columns, list) or not all(isinstance(column, str) for column in columns):
            raise DbtRuntimeError(f"lakeledger_key must be a column's name or a list of names, and is {key!r}")
        parts = (node["node_relation"][part] for part in ("database", "schema", "alias"))
        table = ".".join('"' + part.replace('"', '""') + '"' for part in parts)
        try:
            self._cursor.execute("CALL set_table_key(?, ?::VARCHAR[])", [table, columns]).fetchall()
        except duckdb.Error as error:
            raise DbtRuntimeError(f"{table} was built, but its lakeledger_key was refused. {error}") from error


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def is_own_seed(sql: str) -> bool:
    node = get_node_info()
    return node.get("resource_type") == "seed" and node["node_relation"]["relation_name"] in sql


def run_info() -> str:
    return json.dumps({"invocation_id": get_invocation_id(), "node": get_node_info().get("unique_id")})


def writer_call(call: str, writers: dict[str, bool]) -> str | None:
    """If this calls a lakeledger writer, the call with the run's id added where it has room for one."""
    text = call.encode()  # DuckDB's offsets count bytes
    starts = [start for start, _ in duckdb.tokenize(call)]

    def word(start: int) -> str:
        match = WORD.match(text, start)
        return match[1].decode().lower() if match else ""

    opens = [nth for nth, start in enumerate(starts) if text.startswith(b"(", start)]
    name = word(starts[opens[0] - 1]) if opens else ""
    if name not in writers:
        return None
    if not writers[name] or "commit_extra_info" in map(word, starts):
        return call
    end = max(start for start in starts if text.startswith(b")", start))
    comma = "" if end == starts[opens[0] + 1] else ", "
    return f"{text[:end].decode()}{comma}commit_extra_info := {literal(run_info())}{text[end:].decode()}"
