"""A runner for the part of DuckDB's sqllogictest dialect that docs/testing.md lists."""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import cache

import duckdb
import pytest

import cli
from harness import ALL_KINDS, COMMON_KINDS, CONFIG, EXTENSION, ROOT, literal, version_in, versions

STANDARD_LAKE = re.compile(r"ATTACH 'ducklake:__TEST_DIR__/lake\.ducklake' AS (\w+)(?: \((.*)\))?")
NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
BOOLEANS = {"1": "true", "0": "false"}
SORTS = {"nosort", "rowsort"}


@dataclass
class Record:
    line: int
    words: list
    sql: str
    expected: list  # the lines after ----
    conditions: list  # the words of each onlyif and skipif before it


def kinds_of(text):
    """The kinds of lake that a file runs on."""
    if chosen := re.search(r"^# lakes: (.+)$", text, re.MULTILINE):
        return ALL_KINDS if chosen[1] == "all" else chosen[1].split()
    return COMMON_KINDS if STANDARD_LAKE.search(text) else ["duckdb"]


def parse(text):
    lines = iter(enumerate(text.split("\n"), 1))
    conditions = []
    for number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        words, body = line.split(), []
        if words[0] in ("onlyif", "skipif"):
            conditions.append(words)
            continue
        assert not conditions or words[0] in ("statement", "query"), f"line {number}: takes no condition"
        if words[0] in ("statement", "query"):
            for _, following in lines:
                if not following.strip():
                    break
                body.append(following)
        split = body.index("----") if "----" in body else len(body)
        yield Record(number, words, "\n".join(body[:split]), body[split + 1 :], conditions)
        conditions = []


def unroll(records, variables):
    """Each record with its variables, loops written out."""
    records = iter(records)
    for record in records:
        if record.words[0] not in ("loop", "foreach"):
            yield record, variables
            continue
        command, name, *values = record.words
        body, depth = [], 1
        for inner in records:
            depth += {"loop": 1, "foreach": 1, "endloop": -1}.get(inner.words[0], 0)
            if depth == 0:
                break
            body.append(inner)
        assert depth == 0, f"line {record.line}: no endloop"
        for value in range(*map(int, values)) if command == "loop" else values:
            yield from unroll(body, variables | {name: str(value)})


def run_as_text(con, sql):
    """Run a script. Return its last statement's column names, types and rows, as DuckDB casts them to text."""
    if isinstance(con, cli.Connection):
        return run_as_text_on_cli(con, sql)
    *first, last = con.extract_statements(sql)
    for statement in first:
        con.execute(statement)
    if last.type not in (duckdb.StatementType.SELECT, duckdb.StatementType.CALL):
        rows = con.execute(last).fetchall()
        columns = con.description or []
        text = [[None if value is None else str(value) for value in row] for row in rows]
        return [column[0] for column in columns], [str(column[1]) for column in columns], text
    return as_text(con.sql(last))


def as_text(relation):
    casts = ", ".join(f"#{position + 1}::VARCHAR" for position in range(len(relation.columns)))
    return relation.columns, [str(type_) for type_ in relation.types], relation.project(casts).fetchall()


def run_as_text_on_cli(con, sql):
    """The CLI casts a query's values itself. Those of a CALL or a write, which no query can wrap, are cast here."""
    script = sql.encode()  # Tokens are placed by the byte. Only they are read, as the CLI may know newer syntax.
    starts = [at for at, _ in duckdb.tokenize(sql)]
    ends = [at for at in starts if script[at:].startswith(b";")]
    end = ends.pop() if ends and ends[-1] == starts[-1] else len(script)
    start = next(at for at in starts if not ends or at > ends[-1])
    last = script[start:end].decode()
    if ends:
        cli.perform(con, script[:start].decode())
    if not re.match(r"\(|(SELECT|FROM|WITH|VALUES|DESCRIBE)\b", last, re.IGNORECASE):
        with duckdb.connect() as local:
            return as_text(local.execute("SET TimeZone = 'UTC'").from_arrow(con.execute(last).table))
    rows = con.execute(f"SELECT COLUMNS(*)::VARCHAR, system.main.typeof(COLUMNS(*)) FROM ({last}\n)").fetchall()
    names = [name for name, _ in con.description[: len(con.description) // 2]]
    return names, rows[0][len(names) :] if rows else [None] * len(names), [row[: len(names)] for row in rows]


def match_pattern(expected, actual):
    """None unless `expected` is a pattern."""
    for prefix, wanted in (("<REGEX>:", True), ("<!REGEX>:", False)):
        if expected.startswith(prefix):
            return bool(re.fullmatch(expected.removeprefix(prefix), actual, re.DOTALL)) == wanted
    return None


def same_value(expected, actual, type_):
    if expected == actual or match_pattern(expected, actual):
        return True
    if type_ == "BOOLEAN":
        return BOOLEANS.get(expected, expected.lower()) == actual
    try:
        return bool(NUMERIC.fullmatch(type_)) and Decimal(expected) == Decimal(actual)
    except InvalidOperation:
        return False


def check_query(con, sql, letters, sort, lines):
    _, types, rows = run_as_text(con, sql)
    assert len(types) == len(letters), f"expected {len(letters)} columns, got {len(types)}"
    actual = [["NULL" if value is None else value or "(empty)" for value in row] for row in rows]
    expected = [re.split("\t+", line) for line in lines]
    if len(types) > 1 and all(len(row) == 1 for row in expected):
        expected = [lines[start : start + len(types)] for start in range(0, len(lines), len(types))]
    if sort == "rowsort":
        actual, expected = sorted(actual), sorted(expected)
    same = len(actual) == len(expected) and all(
        len(want) == len(types) and all(map(same_value, want, got, types))
        for want, got in zip(expected, actual, strict=True)
    )
    assert same, "\n".join(["expected:", *lines, "got:", *map("\t".join, actual)])


def check_error(con, sql, expected):
    assert expected, "`statement error` needs the error's text after ----"
    try:
        cli.perform(con, sql)
    except duckdb.Error as error:
        message = str(error)
    else:
        raise AssertionError(f"expected an error with: {expected}")
    assert "INTERNAL Error" not in message, message
    # DuckDB quotes the query after the message, and the test's own words there prove nothing.
    message = re.split(r"\n+LINE \d+:", message)[0]
    matched = match_pattern(expected, message)
    assert expected in message if matched is None else matched, f"expected: {expected}\ngot: {message}"
    check_ways_out(message)


@cache
def our_parameters():
    """The named parameters of each function that lakeledger adds."""
    with duckdb.connect(config=CONFIG) as con:
        con.execute(f"LOAD {literal(EXTENSION)}")
        ours = "SELECT #1 FROM lakeledger_functions()"
        return dict(
            con.execute(
                f"SELECT function_name, parameters FROM duckdb_functions() WHERE function_name IN ({ours})"
            ).fetchall()
        )


def check_ways_out(message):
    """An argument that an error says to pass must be one of the function that failed."""
    failed = [name for name in re.findall(r"(\w+): ", message) if name in our_parameters()]
    for argument in re.findall(r"\b[Pp]ass (\w+) :=", message) if failed else []:
        assert argument in our_parameters()[failed[-1]], f"{failed[-1]} takes no {argument}: {message}"


@cache
def our_calls():
    """A pattern for a call of any function that lakeledger adds."""
    with duckdb.connect(config=CONFIG) as con:
        names = "SELECT function_name FROM duckdb_functions()"
        before = set(con.execute(names).fetchall())
        added = set(con.execute(f"LOAD {literal(EXTENSION)}; {names}").fetchall()) - before
    return re.compile(rf"\b({'|'.join(name for (name,) in added)})\(")


def in_transaction(con):
    sql = "SELECT current_transaction_id()"
    try:
        return con.execute(sql).fetchall() == con.execute(sql).fetchall()
    except duckdb.Error as error:
        if "transaction is aborted" not in str(error):
            raise
        return True


class Run:
    def __init__(self, catalog):
        self.catalog = catalog
        self.connections = {None: catalog.database()}
        self.attached = None  # the standard lake's name and options, while it is attached and can be migrated
        self.migrated = False

    def has(self, subject, version):
        """Whether DuckDB, or the catalog as it is now, has that version or a later one."""
        known = versions(cli.Cli(self.catalog.cli.path) if self.migrated else self.catalog.cli)
        assert subject in known, f"only {' and '.join(known)} have a version, not {subject}"
        return known[subject] >= version_in(version)

    def migrate_before(self, record):
        """Before the first call of lakeledger that finds the standard lake attached and no transaction open."""
        if self.attached and our_calls().search(record.sql) and not any(map(in_transaction, self.connections.values())):
            name, options = self.attached
            with self.connections[None].cursor() as con:
                con.execute(self.catalog.migrate_sql(*filter(None, [options]), name=name))
            self.migrated = True
        elif found := STANDARD_LAKE.search(record.sql):
            self.attached = None if re.search("READ_ONLY|SNAPSHOT_", found[2] or "") else found.groups()
        elif re.search(r"(^|; )DETACH ", record.sql, re.MULTILINE):
            self.attached = None

    def connection(self, names):
        name = names[0] if names else None
        if name not in self.connections:
            self.connections[name] = self.connections[None].cursor()
        return self.connections[name]

    def expand(self, text, variables):
        for name, value in variables.items():
            text = text.replace(f"${{{name}}}", value)
        text = STANDARD_LAKE.sub(lambda at: self.catalog.attach_sql(*filter(None, [at[2]]), name=at[1]), text)
        return text.replace("__TEST_DIR__", str(self.catalog.folder)).replace("__WORKING_DIRECTORY__", str(ROOT))

    def step(self, record, variables):
        if self.catalog.migrating and not self.migrated:
            self.migrate_before(record)
        if any(self.has(*condition) != (word == "onlyif") for word, *condition in record.conditions):
            return
        sql = self.expand(record.sql, variables)
        expected = [self.expand(line, variables) for line in record.expected]
        match record.words:
            case ["require", "lakeledger"]:
                pass
            case ["require", extension]:
                if self.catalog.cli and not cli.can_load(self.catalog.cli.path, extension):
                    pytest.skip(f"{self.catalog.cli.path} cannot load {extension}")
                self.connections[None].execute(f"LOAD {extension}")
            case ["require", subject, version]:
                if not self.has(subject, version):
                    pytest.skip(f"needs {subject} {version}")
            case ["statement", "ok", *names]:
                cli.perform(self.connection(names), sql)
            case ["statement", "error", *names]:
                check_error(self.connection(names), sql, "\n".join(expected))
            case ["query", letters, *rest]:
                sort = rest.pop(0) if rest and rest[0] in SORTS else "nosort"
                check_query(self.connection(rest), sql, letters, sort, expected)
            case _:
                raise AssertionError(f"unknown directive: {' '.join(record.words)}")
        if self.catalog.cli:
            warnings = self.connections[None].take_warnings()
            assert not warnings, "\n".join(warnings)

    def close(self):
        for con in reversed(self.connections.values()):
            con.close()


def run_file(path, catalog):
    """Return the first failure's description, or None."""
    run = Run(catalog)
    try:
        for record, variables in unroll(parse(path.read_text()), {"METADATA": catalog.metadata}):
            try:
                run.step(record, variables)
            except (AssertionError, duckdb.Error) as failure:
                return f"{path}:{record.line} on {catalog.kind}\n{run.expand(record.sql, variables)}\n\n{failure}"
    finally:
        run.close()
    if catalog.migrating and not run.migrated:
        pytest.skip("passed on 1.0, but has no point at which the standard lake can be migrated")
    return None
