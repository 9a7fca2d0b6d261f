"""A runner for the part of DuckDB's sqllogictest dialect that docs/testing.md lists."""

import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import duckdb

from harness import ALL_KINDS, COMMON_KINDS, ROOT, connect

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


def kinds_of(text):
    """The kinds of lake that a file runs on."""
    if chosen := re.search(r"^# lakes: (.+)$", text, re.MULTILINE):
        return ALL_KINDS if chosen[1] == "all" else chosen[1].split()
    return COMMON_KINDS if STANDARD_LAKE.search(text) else ["duckdb"]


def parse(text):
    lines = iter(enumerate(text.split("\n"), 1))
    for number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        words, body = line.split(), []
        if words[0] in ("statement", "query"):
            for _, following in lines:
                if not following.strip():
                    break
                body.append(following)
        split = body.index("----") if "----" in body else len(body)
        yield Record(number, words, "\n".join(body[:split]), body[split + 1 :])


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
    *first, last = con.extract_statements(sql)
    for statement in first:
        con.execute(statement)
    if last.type not in (duckdb.StatementType.SELECT, duckdb.StatementType.CALL):
        rows = con.execute(last).fetchall()
        columns = con.description or []
        text = [[None if value is None else str(value) for value in row] for row in rows]
        return [column[0] for column in columns], [str(column[1]) for column in columns], text
    relation = con.sql(last)
    casts = ", ".join(f"#{position + 1}::VARCHAR" for position in range(len(relation.columns)))
    return relation.columns, [str(type_) for type_ in relation.types], relation.project(casts).fetchall()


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
        con.execute(sql).fetchall()
    except duckdb.Error as error:
        message = str(error)
    else:
        raise AssertionError(f"expected an error with: {expected}")
    assert "INTERNAL Error" not in message, message
    # DuckDB quotes the query after the message, and the test's own words there prove nothing.
    message = re.split(r"\n+LINE \d+:", message)[0]
    matched = match_pattern(expected, message)
    assert expected in message if matched is None else matched, f"expected: {expected}\ngot: {message}"


class Run:
    def __init__(self, catalog):
        self.catalog = catalog
        self.connections = {None: connect()}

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
        sql = self.expand(record.sql, variables)
        expected = [self.expand(line, variables) for line in record.expected]
        match record.words:
            case ["require", "lakeledger"]:
                pass
            case ["require", extension]:
                self.connections[None].load_extension(extension)
            case ["statement", "ok", *names]:
                self.connection(names).execute(sql).fetchall()
            case ["statement", "error", *names]:
                check_error(self.connection(names), sql, "\n".join(expected))
            case ["query", letters, *rest]:
                sort = rest.pop(0) if rest and rest[0] in SORTS else "nosort"
                check_query(self.connection(rest), sql, letters, sort, expected)
            case _:
                raise AssertionError(f"unknown directive: {' '.join(record.words)}")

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
    return None
