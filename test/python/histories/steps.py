"""Random steps. Each turns into SQL only when played, so any of them can be dropped from a history."""

import random
from dataclasses import dataclass, replace
from itertools import count

from .table import DEFAULTS, KEY, PROMOTIONS, VALUES, Column

WRITES = {"insert": 5, "update": 8, "delete": 3, "merge": 2, "same": 1, "rekey": 1, "reload": 1, "other": 1}
ALTERS = {"add": 3, "drop": 2, "rename": 2, "promote": 2, "field": 2, "comment": 1}
ALONE = {"rebuild": 3, "rename_table": 2, "partition": 3, "sort": 3, "other": 3}
MAINTENANCE = {"flush": 3, "compact": 3, "rewrite": 2, "checkpoint": 3, "inlining": 2, "expire": 1, "expire_oldest": 1}
NAMES = ["a", "b", "c", "d", "e", "f"]


@dataclass(frozen=True)
class Step:
    """One transaction, or one maintenance call. An action is a verb and the seed of its details."""

    actions: tuple
    rival: tuple | None = None  # an action that another connection commits while this transaction is open

    @property
    def verbs(self):
        return self.actions[0][0] if len(self.actions) == 1 else "several statements"


def generate(seed, length=9):
    rng = random.Random(seed)

    def pick(weights):
        return rng.choices(list(weights), list(weights.values()))[0], rng.randrange(10_000)

    # Histories differ in temper: without the calm ones, few would be readable without a key.
    transactions, upkeep = rng.choice([0, 2, 4]), rng.choice([1, 5, 9])
    steps = [Step((("inlining", rng.randrange(10_000)),)), Step((("create", rng.randrange(10_000)),))]
    for _ in range(length):
        shapes = {"write": 8, "many": transactions, "alter": 2, "alone": 2, "upkeep": upkeep, "race": 1, "remake": 0.2}
        match pick(shapes)[0]:
            case "write":
                steps.append(Step((pick(WRITES),)))
            case "many":
                steps.append(Step(tuple(pick(WRITES if rng.random() < 0.85 else ALTERS) for _ in range(3))))
            case "alter":
                steps.append(Step((pick(ALTERS),)))
            case "alone":
                steps.append(Step((pick(ALONE),)))
            case "upkeep":
                steps.append(Step((pick(MAINTENANCE),)))
            case "race":
                action = pick(WRITES)
                steps.append(Step((action,), pick({"insert" if action[0] == "insert" else "other": 1})))
            case "remake":
                steps += [Step((pick({"drop_table": 1}),)), Step((pick({"create": 1}),))]
    return [*steps, Step((pick({"create": 1}),))]


class Script:
    """Writes each action's SQL, and follows what it does to the columns and to the rows' identities."""

    def __init__(self):
        self.name = "t"
        self.columns = ()
        self.identities = {}  # by key
        self.updated = set()
        self.dropped = None
        self.layout = {}  # the columns that partition or sort, which cannot be altered
        self.serial = count(1)
        self.next_key = 0

    def sql(self, action):
        verb, seed = action
        if bool(self.columns) == (verb == "create") and verb != "other":
            return []
        return getattr(self, verb)(random.Random(seed))

    def new_column(self, rng, taken):
        type_ = rng.choice([*VALUES, "INTEGER", "STRUCT"])
        fields = tuple(Column(next(self.serial), name, "INTEGER") for name in "xy" if type_ == "STRUCT")
        return Column(next(self.serial), self.free_name(rng, taken), type_, fields=fields)

    def free_name(self, rng, columns):
        taken = {column.name for column in columns}
        return rng.choice([name for name in NAMES if name not in taken][:2] or [f"c{next(self.serial)}"])

    def some_column(self, rng, fits=lambda column: True):
        choices = [column for column in self.columns[1:] if fits(column) and column.uid not in self.layout.values()]
        return rng.choice(choices) if choices else None

    def swap(self, old, *new):
        self.columns = tuple(c for column in self.columns for c in (new if column is old else [column]))

    def some_keys(self, rng):
        """Either side of the inlining limit of ten rows, and sometimes a whole file or table."""
        keys = sorted(self.identities)
        size = min(len(keys), rng.choice([1, 2, 3, 12, 15, 100]))
        start = rng.randrange(len(keys) - size + 1)
        return rng.choice([sorted(rng.sample(keys, size)), keys[start : start + size], keys[len(keys) - size :]])

    def new_keys(self, rng):
        keys = range(self.next_key, self.next_key + rng.choice([1, 3, 12, 20]))
        self.next_key = keys.stop
        self.renew(keys)
        return list(keys)

    def renew(self, keys):
        self.identities |= {key: next(self.serial) for key in keys}

    def select(self, rng, keys):
        values = "".join(f", {column.expression(rng.randrange(9))} AS {column.name}" for column in self.columns[1:])
        return f"SELECT id{values} FROM unnest({keys}::INTEGER[]) keys(id)"

    def set_rows(self, keys, assignments):
        self.updated |= {self.identities[key] for key in keys}
        return [f"UPDATE {self.name} SET {assignments} WHERE {among(keys)}"]

    def create(self, rng):
        self.columns = self.dropped or (KEY,)
        while len(self.columns) < 4:
            self.columns += (self.new_column(rng, self.columns),)
        self.columns = tuple(replace(column, default=None, label=None) for column in self.columns)
        self.next_key = max(0, self.next_key - 5)
        return [f"CREATE TABLE {self.name} AS {self.select(rng, self.new_keys(rng))}"]

    def insert(self, rng):
        return [f"INSERT INTO {self.name} {self.select(rng, self.new_keys(rng))}"]

    def update(self, rng):
        columns = rng.sample(self.columns[1:], min(len(self.columns) - 1, rng.choice([1, 1, 2])))
        assignments = ", ".join(f"{column.name} = {column.expression(rng.randrange(9))}" for column in columns)
        return self.set_rows(self.some_keys(rng), assignments)

    def same(self, rng):
        return self.set_rows(self.some_keys(rng), "id = id")

    def rekey(self, rng):
        keys = self.some_keys(rng)
        shift = self.next_key - min(keys, default=0)
        statements = self.set_rows(keys, f"id = id + {shift}")
        self.identities |= {key + shift: self.identities.pop(key) for key in keys}
        self.next_key = max(keys, default=0) + shift + 1
        return statements

    def delete(self, rng):
        return self.remove(self.some_keys(rng))

    def remove(self, keys):
        for key in keys:
            del self.identities[key]
        return [f"DELETE FROM {self.name} WHERE {among(keys)}"]

    def merge(self, rng):
        keys, deletes = self.some_keys(rng), rng.random() < 0.3
        if deletes:
            self.remove(keys)
        else:
            self.set_rows(keys, "")
        source = self.select(rng, keys + self.new_keys(rng))
        matched = "DELETE" if deletes else f"UPDATE SET {self.columns[-1].name} = s.{self.columns[-1].name}"
        return [
            f"MERGE INTO {self.name} USING ({source}) s ON {self.name}.id = s.id "
            f"WHEN MATCHED THEN {matched} WHEN NOT MATCHED THEN INSERT"
        ]

    def edited_copy(self, rng, keys):
        column = self.columns[-1]
        edit = f"CASE WHEN id % 3 = 0 THEN {column.expression(rng.randrange(9))} ELSE {column.name} END"
        copy = f"SELECT * REPLACE ({edit} AS {column.name}) FROM {self.name} WHERE {among(keys)}"
        return f"CREATE OR REPLACE TEMP TABLE staged AS {copy}"

    def reload(self, rng):
        keys = self.some_keys(rng)
        statements = [self.edited_copy(rng, keys), *self.remove(keys), f"INSERT INTO {self.name} FROM staged"]
        self.renew(keys)
        return statements

    def rebuild(self, rng):
        keys = [key for key in self.identities if rng.random() < 0.9]
        stage = self.edited_copy(rng, keys)
        self.identities, self.layout = {}, {}
        self.renew(keys)
        added = [self.new_column(rng, self.columns)] if rng.random() < 0.4 else []
        kept = [replace(column, default=None, label=None) for column in self.columns[1:]]
        kept = rng.sample(kept, max(1, len(kept) - rng.choice([0, 0, 1])))
        self.columns = (KEY, *kept, *added)
        values = ["id", *(c.name for c in kept), *(f"{c.expression(1)} AS {c.name}" for c in added)]
        return [stage, f"CREATE OR REPLACE TABLE {self.name} AS SELECT {', '.join(values)} FROM staged ORDER BY -id"]

    def drop_table(self, _):
        self.dropped, self.columns, self.identities, self.layout = self.columns, (), {}, {}
        return [f"DROP TABLE {self.name}"]

    def rename_table(self, _):
        statements = self.alter(f"RENAME TO {(name := f't{next(self.serial)}')}")
        self.name = name
        return statements

    def other(self, rng):
        rows = rng.choice([1, 15])
        return [f"INSERT INTO other FROM range({rows})"]

    def alter(self, change):
        return [f"ALTER TABLE {self.name} {change}"]

    def add(self, rng):
        column = self.new_column(rng, self.columns)
        column = replace(column, default=rng.choice([None, DEFAULTS.get(column.type)]))
        self.columns += (column,)
        default = "" if column.default is None else f" DEFAULT {column.default!r}"
        return self.alter(f"ADD COLUMN {column.name} {column.sql_type}{default}")

    def drop(self, rng):
        if len(self.columns) < 3 or not (column := self.some_column(rng)):
            return []
        self.swap(column)
        return self.alter(f"DROP COLUMN {column.name}")

    def rename(self, rng):
        if not (column := self.some_column(rng)):
            return []
        name = self.free_name(rng, self.columns)
        self.swap(column, replace(column, name=name))
        return self.alter(f"RENAME COLUMN {column.name} TO {name}")

    def promote(self, rng):
        if not (column := self.some_column(rng, lambda column: column.type in PROMOTIONS)):
            return []
        self.swap(column, replace(column, type=PROMOTIONS[column.type]))
        return self.alter(f"ALTER {column.name} TYPE {PROMOTIONS[column.type]}")

    def field(self, rng):
        if not (column := self.some_column(rng, lambda column: column.fields)):
            return []
        first, *rest = column.fields
        name = self.free_name(rng, column.fields)
        changes = {
            f"ADD COLUMN {column.name}.{name} INTEGER": (first, *rest, Column(next(self.serial), name, "INTEGER")),
            f"RENAME COLUMN {column.name}.{first.name} TO {name}": (replace(first, name=name), *rest),
            f"DROP COLUMN {column.name}.{first.name}": tuple(rest),
        }
        change = rng.choice([change for change, fields in changes.items() if fields])
        self.swap(column, replace(column, fields=changes[change]))
        return self.alter(change)

    def comment(self, rng):
        column = rng.choice(self.columns)
        self.swap(column, replace(column, label=(label := f"label {next(self.serial)}")))
        return [f"COMMENT ON COLUMN {self.name}.{column.name} IS '{label}'"]

    def partition(self, rng):
        column = self.some_column(rng, lambda column: column.type == "INTEGER")
        self.layout["partition"] = column and column.uid
        return self.alter(f"SET PARTITIONED BY ({column.name if column else 'bucket(2, id)'})")

    def sort(self, _):
        return self.alter("SET SORTED BY (id DESC)")


def among(keys):
    return f"id IN ({', '.join(map(str, keys))})" if keys else "false"


def maintenance_sql(action, surviving):
    verb, seed = action
    rng = random.Random(seed)
    old = surviving[:-1]
    match verb:
        case "flush":
            return "CALL ducklake_flush_inlined_data('lake')"
        case "compact":
            return "CALL ducklake_merge_adjacent_files('lake')"
        case "rewrite":
            return f"CALL ducklake_rewrite_data_files('lake', delete_threshold => {rng.choice([0.01, 0.5])})"
        case "checkpoint":
            return "CHECKPOINT lake"
        case "inlining":
            return f"CALL lake.set_option('data_inlining_row_limit', {rng.choice([0, 10, 10])})"
        case "expire":
            expired = rng.sample(old, min(len(old), rng.choice([1, 1, 2])))
        case _:
            expired = old[: rng.randint(1, max(1, len(old)))]
    cleanup = "CALL ducklake_cleanup_old_files('lake', cleanup_all => true)"
    return f"CALL ducklake_expire_snapshots('lake', versions => {expired}); {cleanup}" if expired else "SELECT 1"
