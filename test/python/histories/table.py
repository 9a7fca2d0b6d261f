"""The generator's own idea of a table: its columns by lineage, and its rows by identity."""

from dataclasses import dataclass

import numpy

NAN = "<nan>"  # equal to itself, unlike the float

# Few values a type, so that updates often change nothing.
VALUES = {
    "INTEGER": "[NULL, 0, 1, 2, 300]",
    "BIGINT": "[NULL, 1, 9007199254740992, 9007199254740993, -5]",
    "VARCHAR": "[NULL, '', 'NULL', 'it''s', 'é']",
    "FLOAT": "[NULL, 0.1, 'nan'::FLOAT, 2.5, -1]",
    "DOUBLE": "[NULL, 0.1, 'nan'::DOUBLE, 2.5, 1e30]",
    "DATE": "[NULL, DATE '2020-02-29', DATE '1969-12-31', DATE '2024-01-01', NULL]",
}
DEFAULTS = {"INTEGER": 7, "BIGINT": 7, "VARCHAR": "none", "DOUBLE": 2.5}
PROMOTIONS = {"INTEGER": "BIGINT", "FLOAT": "DOUBLE"}


@dataclass(frozen=True)
class Column:
    """`uid` survives renames and promotions, and rebuilds that keep the name. A struct's value is a tuple."""

    uid: int
    name: str
    type: str
    default: object = None
    fields: tuple = ()  # of a STRUCT: integer columns
    label: str | None = None

    @property
    def sql_type(self):
        return f"STRUCT({', '.join(f'{field.name} INTEGER' for field in self.fields)})" if self.fields else self.type

    def expression(self, salt):
        """A value that depends on the row's `id`."""
        if not self.fields:
            return f"{VALUES[self.type]}[1 + (id * {1 + salt % 3} + {salt + self.uid}) % 5]::{self.type}"
        fields = ", ".join(f"{field.name}: {field.expression(salt)}" for field in self.fields)
        return f"CASE WHEN (id + {salt}) % 7 > 0 THEN {{{fields}}} END"

    def fetched(self, value):
        if isinstance(value, dict):
            return tuple((field.uid, value[field.name]) for field in self.fields)
        return NAN if value != value else value

    def conform(self, value):
        """A value from another time, with this time's fields."""
        if value is None or not self.fields:
            return value
        return tuple((field.uid, dict(value).get(field.uid)) for field in self.fields)

    def text(self, value):
        if value is None:
            return None
        if self.fields:
            pairs = zip(self.fields, self.conform(value), strict=True)
            return "{" + ", ".join(f"'{f.name}': {'NULL' if v is None else v}" for f, (_, v) in pairs) + "}"
        if value == NAN:
            return "nan"
        return str(numpy.float32(value)) if self.type == "FLOAT" else str(value)


KEY = Column(0, "id", "INTEGER")


@dataclass
class Row:
    identity: int  # kept by UPDATE, new after DELETE and INSERT
    rowid: int
    values: dict  # by column uid
    twin: bool = False  # the second row with its key

    @property
    def key(self):
        return self.values[KEY.uid]

    @property
    def handle(self):
        return (self.key, "twin") if self.twin else self.key


@dataclass
class State:
    """The table as of one snapshot. It has no columns and no rows while it does not exist."""

    snapshot: int
    name: str
    table_id: int | None
    columns: tuple
    rows: dict  # by handle
    updated: frozenset = frozenset()  # identities that an UPDATE of this snapshot wrote
    time: int = 0
    author: str | None = None
    message: str | None = None
    listed: bool = False  # DuckLake's own log names the table
    maintenance: bool = False
    merged: bool = False
    renewed: bool = False  # the commit dropped a column and added one of that name, so only values are compared

    @property
    def repeated(self):
        return {row.key for row in self.rows.values() if row.twin}
