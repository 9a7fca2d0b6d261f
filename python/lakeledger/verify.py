"""Works out a lake's digests with stock DuckDB, as docs/digest.md defines them. It uses nothing else of lakeledger.

Usage: python verify.py "ATTACH 'ducklake:trial.ducklake' AS lake (READ_ONLY)" [DIGEST]

It reads every version of every table whole, so it is for an audit and not for every day.
"""

import json
import math
import re
import struct
import sys
from collections import Counter
from hashlib import sha256
from typing import Any, NamedTuple

import duckdb

Row = dict[str, Any]
Key = tuple[str, int, int | None]
WORDS = """AUTHOR COMMIT_EXTRA_INFO COMMIT_MESSAGE DATA_PATH METADATA_CATALOG METADATA_CATALOG_NAME_IDENTIFIER
    METADATA_CATALOG_NAME_LITERAL METADATA_PATH METADATA_SCHEMA_ESCAPED METADATA_SCHEMA_NAME_LITERAL NEXT_CATALOG_ID
    NEXT_FILE_ID SCHEMA_VERSION SNAPSHOT_ID"""
ESCAPED = re.compile(r"\{~(~*(?:" + "|".join(WORDS.split()) + r")\})")
FIELDS = ["author", "commit_message", "commit_extra_info"]
KINDS: dict[type, str] = {str: "s", bytes: "x", list: "l"}
# By DuckLake's name of a type: its letter, and the SQL for its content.
STAMP = "if(isinf(@), if(@ > '2000-01-01', 1, -1) * 9223372036854775807, {})"
LEAVES = {
    "boolean": ("i", "@::INT"),
    r"u?int\d+": ("i", "@::VARCHAR"),
    "decimal.*": ("n", "replace(@::VARCHAR, '.', '')"),
    "float32": ("f", "@::FLOAT::DOUBLE"),
    "float64": ("f", "@::DOUBLE"),
    "date": ("t", "if(isinf(@), if(@ > '2000-01-01', 1, -1) * 2147483647, @ - DATE '1970-01-01')"),
    "time": ("t", "epoch_us(@)"),
    "time_ns": ("t", "epoch_ns(@)"),
    "timestamp(tz)?": ("t", STAMP.format("epoch_us(@)")),
    "timestamp_s": ("t", STAMP.format("epoch_us(@) // 1000000")),
    "timestamp_ms": ("t", STAMP.format("epoch_ms(@)")),
    "timestamp(tz)?_ns": ("t", STAMP.format("epoch_ns(@)")),
    "timetz": ("z", "[epoch_us(@::TIME), date_part('timezone', @)]"),
    "interval": ("v", "[year(@) * 12 + month(@), day(@), (hour(@) * 60 + minute(@)) * 60000000 + microsecond(@)]"),
    "varchar|json|unknown": ("s", "@::VARCHAR"),
    "variant": ("s", "variant_normalize(@::VARIANT)::JSON::VARCHAR"),
    "blob": ("x", "@"),
    "geometry": ("x", "ST_AsWKB(@)"),
    "uuid": ("u", "unhex(replace(@::VARCHAR, '-', ''))"),
}


class Column(NamedTuple):
    id: int
    name: str
    type: str
    default: str | None
    children: tuple["Column", ...]
    source: int | None  # its id in the rows that it is read from


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def encode(value: Any, kind: str = "") -> bytes:
    kind = "0" if value is None else kind or KINDS.get(type(value), "i")
    if kind in "int":
        whole = int(value)
        value = whole.to_bytes(max(whole, ~whole).bit_length() // 8 + 1, "big", signed=True)
    elif kind == "f":
        value = bytes.fromhex("7ff8000000000000") if math.isnan(value) else struct.pack(">d", value + 0.0)
    elif isinstance(value, list):
        value = b"".join(map(encode, value))
    content: bytes = value.encode() if isinstance(value, str) else value or b""
    return kind.encode() + number(len(content)) + content


def hashed(value: Any) -> bytes:
    return sha256(encode(value)).digest()


def quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, mark * 2) + mark


def unescaped(value: Any) -> Any:
    return ESCAPED.sub(r"{\1", value) if isinstance(value, str) else value


def leaf(column: Column) -> tuple[str, str]:
    return next(form for pattern, form in LEAVES.items() if re.fullmatch(pattern, column.type))


def select(value: str, stored: Column | None, wanted: Column) -> str:
    """The SQL for the content of a column of today, from a value that was stored in an earlier form of it."""
    if stored is None:
        value = "NULL" if wanted.default is None or wanted.children else quoted(wanted.default, "'")
    if not wanted.children:
        kind, sql = leaf(wanted)
        cast = f"{value}::{wanted.type}" if kind in "tzvxun" or wanted.type == "boolean" else value
        return f"if({value} IS NULL, NULL, {sql.replace('@', cast)})"
    if stored is None:
        return "NULL"
    had, item = {child.id: child for child in stored.children}, f"item{wanted.id}"
    if wanted.type == "list":
        return f"[{select(item, stored.children[0], wanted.children[0])} FOR {item} IN {value}]"
    holder, parts = item if wanted.type == "map" else value, []
    for child in wanted.children:
        was = had.get(child.source or 0)
        parts.append(f"f{child.id} := {select(f'({holder}).{quoted((was or child).name)}', was, child)}")
    fields = f"struct_pack({', '.join(parts)})"
    if wanted.type == "map":
        return f"[{fields} FOR {item} IN map_entries({value})]"
    return f"if({value} IS NULL, NULL, {fields})"


def fields(values: Any, columns: tuple[Column, ...], archived: bool, ids: Any = None) -> bytes:
    parts = sorted(zip(ids or [column.id for column in columns], values, columns, strict=True))
    return b"".join(number(id) + cell(value, column, archived) for id, value, column in parts if value is not None)


def cell(value: Any, column: Column, archived: bool) -> bytes:
    if value is None or not column.children:
        return encode(unescaped(value) if archived else value, "" if column.children else leaf(column)[0])
    if column.type == "struct":
        return encode(fields(value.values(), column.children, archived), "r")
    if column.type == "list":
        return encode(b"".join(cell(item, column.children[0], archived) for item in value), "l")
    pairs = (encode(fields(pair.values(), column.children, archived, [1, 2]), "r") for pair in value)
    return encode(b"".join(pairs), "l")


def by_name(wanted: tuple[Column, ...], began: tuple[Column, ...], left: tuple[Column, ...]) -> tuple[Column, ...]:
    """Columns of a rebuilt table, as they are read from the table that it replaced."""
    found = []
    for column in wanted:
        first = next((own for own in began if own.id == column.source), None)
        last = next((own for own in left if first and own.name.lower() == first.name.lower()), None)
        if first and last:
            children = by_name(column.children, first.children, last.children)
            found.append(column._replace(source=last.id, default=last.default, children=children))
        else:
            found.append(column._replace(source=None))
    return tuple(found)


def holding(rows: list[Row], at: int, **same: Any) -> list[Row]:
    rows = [row for row in rows if all(row[name] == value for name, value in same.items())]
    return [row for row in rows if row["valid_from"] <= at and (row["valid_to"] is None or at < row["valid_to"])]


class Lake:
    """The DuckLake that is attached as `lake`, with its archive."""

    def __init__(self, con: duckdb.DuckDBPyConnection, meta: str = "__ducklake_metadata_lake") -> None:
        self.con, self.meta = con, meta
        con.execute("SET TimeZone = 'UTC'")
        span = "begin_snapshot AS valid_from, end_snapshot AS valid_to"
        names = self.rows(f"""
            SELECT {span}, 'table' AS kind, table_id AS object_id, schema_id, table_name AS name
            FROM {meta}.ducklake_table
            UNION ALL SELECT {span}, 'schema', schema_id, NULL, schema_name FROM {meta}.ducklake_schema""")
        columns = self.rows(f"SELECT {span}, table_id AS object_id, * FROM {meta}.ducklake_column")
        comments = self.rows(f"""
            SELECT {span}, object_id, NULL AS column_id, value AS comment FROM {meta}.ducklake_tag WHERE key = 'comment'
            UNION ALL
            SELECT {span}, table_id, column_id, value FROM {meta}.ducklake_column_tag WHERE key = 'comment'""")
        marks = [row for row in comments if (row["comment"] or "").startswith("lakeledger archive, format 1, ")]
        own = {row["schema_id"] for row in names for mark in marks if row["object_id"] == mark["object_id"]}
        self.tables = {row["name"] for row in names if row["kind"] == "table" and row["schema_id"] in own}
        times = f"snapshot_id, epoch_us(snapshot_time::TIMESTAMPTZ) AS time, changes_made, {', '.join(FIELDS)}"
        live = self.rows(f"SELECT {times} FROM {meta}.ducklake_snapshot NATURAL JOIN {meta}.ducklake_snapshot_changes")
        archived = self.archived("archive_snapshots", f"{times}, by_archive")
        self.live = {row["snapshot_id"] for row in live}
        self.snapshots = {row["snapshot_id"]: row for row in archived + live}
        self.archivings = {row["snapshot_id"] for row in archived if row["by_archive"]}
        self.archivings |= {mark["valid_from"] for mark in marks if mark["valid_to"] is None}
        self.end = max([row["snapshot_id"] for row in archived], default=-1) + 1
        self.names = [row for row in self.listing("names", names, "kind") if row["schema_id"] not in own]
        self.columns, self.comments = self.listing("columns", columns), self.listing("comments", comments)
        self.reach = {row["table_id"]: row for row in self.archived("archive_tables")}
        self.records = sorted(self.archived("archive_commits"), key=lambda row: (row["snapshot_id"], row["is_base"]))
        self.log = self.rows(f"""SELECT * REPLACE (epoch_us(logged_at::TIMESTAMPTZ) AS logged_at)
                                 FROM {meta}.lakeledger_log ORDER BY entry_id ASC""")

    def rows(self, sql: str) -> list[Row]:
        found = self.con.execute(sql).fetchall()
        return [dict(zip([column[0] for column in self.con.description], row, strict=True)) for row in found]

    def archived(self, table: str, columns: str = "*") -> list[Row]:
        found = self.rows(f"SELECT {columns} FROM lake.lakeledger.{table}") if table in self.tables else []
        return [{name: unescaped(value) for name, value in row.items()} for row in found]

    def listing(self, name: str, live: list[Row], part: str = "column_id") -> list[Row]:
        end = self.end + (self.end in self.archivings)
        kept = sorted(self.archived(f"archive_{name}"), key=lambda row: row["valid_to"] is not None)
        kept = [row | {"valid_to": row["valid_to"] or end} for row in kept]
        return list({(row["valid_from"], row["object_id"], row[part]): row for row in kept + live}.values())

    def flat(self, table: int, at: int) -> list[Row]:
        return sorted(holding(self.columns, at, object_id=table), key=lambda r: (r["column_order"], r["column_id"]))

    def tree(self, table: int, at: int, parent: int | None = None) -> tuple[Column, ...]:
        own = [(row["column_id"], row) for row in self.flat(table, at) if row["parent_column"] == parent]
        return tuple(
            Column(id, row["column_name"], row["column_type"], row["initial_default"], self.tree(table, at, id), id)
            for id, row in own
        )

    def name(self, table: int, at: int) -> list[str]:
        for row in holding(self.names, at, kind="table", object_id=table):
            return [holding(self.names, at, kind="schema", object_id=row["schema_id"])[0]["name"], row["name"]]
        return []

    def definition(self, table: int, at: int) -> Any:
        texts = {row["column_id"]: row["comment"] for row in holding(self.comments, at, object_id=table)}
        columns = []
        for row in self.flat(table, at):
            default = None if row["default_value"] == "NULL" else row["default_value"]
            if default is not None and row.get("default_value_type") != "expression":
                default = quoted(default, "'")
            first = [row[name] for name in ["column_id", "parent_column", "column_name", "column_type"]]
            columns.append([*first, bool(row["nulls_allowed"]), row["initial_default"], default, texts.get(first[0])])
        return [*name, texts.get(None), columns] if (name := self.name(table, at)) else None

    def hashes(self, source: str, prefix: str, stored: tuple[Column, ...], wanted: tuple[Column, ...]) -> list[bytes]:
        had = [next((own for own in stored if own.id == column.source), None) for column in wanted]
        values = [select(quoted(prefix + (was or to).name), was, to) for was, to in zip(had, wanted, strict=True)]
        found = self.con.execute(f"SELECT {', '.join(values)} FROM {source}").fetchall()
        return [sha256(fields(row, wanted, bool(prefix))).digest() for row in found]

    def shows(self, table: int, at: int) -> bool:
        reach = self.reach.get(table, {"archived_through": -1, "missing": None})
        holes = re.findall(r"(\d+)-(\d+)", reach["missing"] or "")
        return at in self.live or at <= reach["archived_through"] and not any(int(a) <= at <= int(b) for a, b in holes)

    def state(self, table: int, at: int) -> Counter[bytes]:
        """How often the table has each row at a snapshot."""
        wanted, rows = self.tree(table, at), Counter[bytes]()
        if at > self.reach.get(table, {}).get("archived_through", -1):
            source = f"lake.{'.'.join(map(quoted, self.name(table, at)))} AT (VERSION => {at})"
            return Counter(self.hashes(source, "", wanted, wanted))
        for record in reversed(self.records):
            if record["table_id"] != table or record["snapshot_id"] > at:
                continue
            at, was = record["snapshot_id"], record["previous_snapshot"]
            stored = f"""lake.lakeledger.{quoted(record["rows_in"] or "")}
                         WHERE (table_id, snapshot_id, is_base) = ({table}, {at}, {record["is_base"]})"""
            if record["rows_added"]:
                rows.update(self.hashes(f"{stored} AND rowid_new NOT NULL", "new_", self.tree(table, at), wanted))
            if (replaced := record["replaced_table_id"]) is not None:
                table, wanted = replaced, by_name(wanted, self.tree(table, at), self.tree(replaced, was))
            if record["rows_removed"]:
                rows.subtract(self.hashes(f"{stored} AND rowid_old NOT NULL", "old_", self.tree(table, was), wanted))
            if record["is_base"]:
                break
        return rows

    def table_leaves(self, table: int, last: int) -> dict[Key, bytes]:
        leaves: dict[Key, bytes] = {}
        defined, before, rows = None, -1, Counter[bytes]()
        erased = self.archived("archive_erased")
        for at in sorted(at for at in self.snapshots if at <= last):
            if (definition := self.definition(table, at)) != defined:
                leaves["definition", at, table] = hashed(defined := definition)
            if definition and self.shows(table, at):
                for other in self.names:
                    gave_way = other["kind"] == "table" and other["valid_to"] == at and not self.name(table, before)
                    if gave_way and self.name(other["object_id"], before) == definition[:2]:
                        rows = rows if self.name(other["object_id"], at) else self.state(other["object_id"], before)
                now = self.state(table, at)
                net = now.copy()
                net.subtract(rows)
                for row in erased:
                    net[row["row_hash"]] += row["net"] * ((row["table_id"], row["snapshot_id"]) == (table, at))
                if changes := b"".join(row + struct.pack(">q", count) for row, count in sorted(net.items()) if count):
                    leaves["rows", at, table] = sha256(changes).digest()
                rows = now
            before = at
        return leaves

    def commit_leaves(self) -> dict[Key, bytes]:
        stored = self.rows(f"FROM {self.meta}.lakeledger_seal_leaf WHERE kind = 'archiving'")
        leaves: dict[Key, bytes] = {("archiving", row["position"], None): bytes.fromhex(row["hash"]) for row in stored}
        leaves = {key: hash for key, hash in leaves.items() if key[1] in self.archivings}
        amended = [row for row in reversed(self.log) if row["action"] == "amended"]
        originals = {(row["snapshot_id"], row["subject"]): row["old_value"] for row in amended}
        for at, row in self.snapshots.items():
            if at in self.live or not (row["changes_made"] or "").startswith("archived:"):
                texts = [originals.get((at, field), row[field]) for field in FIELDS]
                leaves["archiving" if at in self.archivings else "commit", at, None] = hashed([row["time"], *texts])
        return leaves | {("log", row["entry_id"], None): hashed(list(row.values())[1:]) for row in self.log}

    def digests(self) -> list[tuple[str, str]]:
        """Each seal's digest as the log has it, and as the history gives it."""
        seals = [row | json.loads(row["detail"]) for row in self.log if row["action"] == "sealed"]
        leaves, previous, found = self.commit_leaves(), None, []
        for table in {row["object_id"] for row in self.names if row["kind"] == "table"}:
            ends = [seal["snapshot_id"] for seal in seals if seal["table_ids"] is None or table in seal["table_ids"]]
            leaves |= self.table_leaves(table, max(ends, default=-1))
        for seal in seals:
            ids, at = seal["table_ids"], seal["snapshot_id"]
            due = [key for key in leaves if key[1] <= (seal["entry_id"] - 1 if key[0] == "log" else at)]
            own = [[*key, leaves.pop(key)] for key in sorted(due) if key[2] is None or ids is None or key[2] in ids]
            previous = hashed(["lakeledger seal 1", previous, seal["seal_id"], at, ids, own])
            found.append((seal["new_value"], previous.hex()))
        return found


def main(attach: str, *kept: str) -> int:
    with duckdb.connect() as con:
        digests = Lake(con.execute(attach)).digests()
    for nth, (sealed, now) in enumerate(digests, 1):
        print(nth, now, "verified" if now == sealed else "differs from its seal")
    unmet = [digest for digest in kept if (digest.lower(),) * 2 not in digests]
    for digest in unmet:
        print("no seal that holds has the digest", digest)
    return int(not digests or bool(unmet) or any(sealed != now for sealed, now in digests))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
