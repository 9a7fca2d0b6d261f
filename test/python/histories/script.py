"""Turns actions into SQL."""

import random
from dataclasses import replace
from itertools import count

from .steps import UPKEEP
from .table import DEFAULTS, KEY, PROMOTIONS, VALUES, Column

NAMES = ["a", "b", "c", "d", "e", "f"]


class Script:
    """Writes each action's SQL, and follows what it does to the columns and to the rows' identities."""

    def __init__(self):
        self.name = "t"
        self.columns = ()
        self.identities = {}  # by key
        self.twins = {}  # the identity of a second row with that key
        self.updated = set()
        self.keys_may = {"repeat", "change"}  # one or the other, or no answer could be held to its rows
        self.committed = ()
        self.gone = {}  # the column last dropped under each name
        self.returned = set()  # uids
        self.unclear = set()  # names that a returned column gave up, so that a new holder has no one predecessor
        self.dropped = None
        self.layout = {}  # the columns that partition or sort, which cannot be altered
        self.serial = count(1)
        self.next_key = 0

    def sql(self, action):
        verb, seed = action
        if verb in UPKEEP:
            return [maintenance_sql(action, [])]
        if bool(self.columns) == (verb == "create") and verb != "other":
            return []
        return getattr(self, verb)(random.Random(seed))

    def commit(self):
        self.gone, self.committed = self.departed(), self.columns

    def departed(self):
        present = {column.uid for column in self.columns}
        left = {column.name.lower(): column for column in self.committed if column.uid not in present}
        return {name: column for name, column in (self.gone | left).items() if column.uid not in present}

    def new_column(self, rng, name=None):
        """One that takes a dropped column's name takes its type too, or a wider one."""
        name = name or self.free_name(rng, self.columns, self.unclear)
        if was := self.departed().get(name):
            type_ = rng.choice([was.type, "BIGINT"]) if was.type == "INTEGER" else was.type
            column = Column(next(self.serial), rng.choice([name, name, name.upper()]), type_, fields=was.fields)
            self.returned.add(column.uid)
            return column
        type_ = rng.choice([*VALUES, "INTEGER", "STRUCT"])
        fields = tuple(Column(next(self.serial), name, "INTEGER") for name in "xy" if type_ == "STRUCT")
        return Column(next(self.serial), name, type_, fields=fields)

    def free_name(self, rng, columns, avoided=()):
        taken = {column.name.lower() for column in columns}.union(avoided)
        return rng.choice([name for name in NAMES if name not in taken][:2] or [f"c{next(self.serial)}"])

    def absent_name(self, rng):
        names = self.departed().keys() - {column.name.lower() for column in self.columns} - self.unclear
        return rng.choice(sorted(names)) if names else None

    def is_new(self, column):
        return all(column.uid != old.uid for old in self.committed)

    def some_column(self, rng, fits=lambda column: True):
        fixed = {*self.layout.values(), *(c.uid for c in self.columns if c.uid in self.returned and self.is_new(c))}
        choices = [column for column in self.columns[1:] if fits(column) and column.uid not in fixed]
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

    def double(self, rng, keys):
        """Some of these keys, which are about to have a second row."""
        single = [key for key in keys if key not in self.twins and "repeat" in self.keys_may]
        chosen = sorted(rng.sample(single, min(len(single), rng.choice([1, 1, 2, 12]))))
        self.twins |= {key: next(self.serial) for key in chosen}
        self.keys_may -= {"change"} if chosen else set()
        return chosen

    def select(self, rng, keys):
        values = "".join(f", {column.expression(rng.randrange(9))} AS {column.name}" for column in self.columns[1:])
        return f"SELECT id{values} FROM unnest({keys}::INTEGER[]) keys(id)"

    def set_rows(self, keys, assignments):
        self.updated |= {rows[key] for rows in (self.identities, self.twins) for key in keys if key in rows}
        return [f"UPDATE {self.name} SET {assignments} WHERE {among(keys)}"]

    def create(self, rng):
        self.columns = self.dropped or (KEY,)
        while len(self.columns) < 4:
            self.columns += (self.new_column(rng),)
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
        if "change" not in self.keys_may:
            return []
        self.keys_may = {"change"}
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
            self.twins.pop(key, None)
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

    def edited_copy(self, rng, keys, distinct=False):
        column = self.columns[-1]
        edit = f"CASE WHEN id % 3 = 0 THEN {column.expression(rng.randrange(9))} ELSE {column.name} END"
        copy = f"SELECT * REPLACE ({edit} AS {column.name}) FROM {self.name} WHERE {among(keys)}"
        copy = f"SELECT DISTINCT ON (id) * FROM ({copy}) ORDER BY ALL" if distinct else copy
        return f"CREATE OR REPLACE TEMP TABLE staged AS {copy}"

    def reload(self, rng, keys=None, distinct=False):
        keys = keys or self.some_keys(rng)
        twins = {key: next(self.serial) for key in keys if key in self.twins and not distinct}
        stage = self.edited_copy(rng, keys, distinct)
        statements = [stage, *self.remove(keys), f"INSERT INTO {self.name} FROM staged"]
        self.renew(keys)
        self.twins |= twins
        return statements

    def repeat(self, rng):
        """The second row may equal the first."""
        keys = self.double(rng, self.identities)
        return [self.edited_copy(rng, keys), f"INSERT INTO {self.name} FROM staged"]

    def repair(self, rng):
        return self.reload(rng, sorted(self.twins), distinct=True)

    def rebuild(self, rng, *, without=False, name=None, distinct=False, repeating=False, target=None):
        keys = [key for key in self.identities if rng.random() < 0.9]
        statements = [self.edited_copy(rng, keys, distinct)]
        self.identities, self.layout = {}, {}
        self.twins = {key: next(self.serial) for key in keys if key in self.twins and not distinct}
        self.renew(keys)
        if repeating:
            statements.append(f"INSERT INTO staged {self.select(rng, self.double(rng, keys))}")
        added = [self.new_column(rng, name)] if name or rng.random() < 0.4 else []
        kept = [replace(column, default=None, label=None) for column in self.columns[1:]]
        kept = rng.sample(kept, max(1, len(kept) - (without or rng.choice([0, 0, 1]))))
        self.columns = (KEY, *kept, *added)
        values = ", ".join(["id", *(c.name for c in kept), *(f"{self.refill(c)} AS {c.name}" for c in added)])
        query = f"SELECT {values} FROM staged ORDER BY -id"
        return [*statements, f"CREATE OR REPLACE TABLE {target or self.name} AS {query}"]

    def refill(self, column):
        """Values that a returning column often had before."""
        was = self.gone.get(column.name.lower(), column)
        return replace(column, uid=was.uid).expression(1)

    def rebuild_without(self, rng):
        return self.rebuild(rng, without=True)

    def rebuild_with(self, rng):
        return self.rebuild(rng, name=self.absent_name(rng))

    def rebuild_repeating(self, rng):
        return self.rebuild(rng, repeating=True)

    def rebuild_repaired(self, rng):
        return self.rebuild(rng, distinct=True)

    def swap_table(self, rng):
        """A new table is built aside, and takes the name."""
        old = f"old{next(self.serial)}"
        away = rng.choice([self.alter(f"RENAME TO {old}"), [f"DROP TABLE {self.name}"]])
        return [*self.rebuild(rng, target="fresh"), *away, f"ALTER TABLE fresh RENAME TO {self.name}"]

    def drop_table(self, _):
        self.dropped, self.columns, self.identities, self.twins, self.layout = self.columns, (), {}, {}, {}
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

    def add(self, rng, name=None):
        column = self.new_column(rng, name)
        column = replace(column, default=rng.choice([None, DEFAULTS.get(column.type)]))
        self.columns += (column,)
        default = "" if column.default is None else f" DEFAULT {column.default!r}"
        return self.alter(f"ADD COLUMN {column.name} {column.sql_type}{default}")

    def add_again(self, rng):
        return self.add(rng, self.absent_name(rng))

    def drop(self, rng):
        """Not a column that this transaction renamed, which would leave under a name that no snapshot has."""
        names = {column.uid: column.name for column in self.committed}
        column = self.some_column(rng, lambda column: names.get(column.uid, column.name) == column.name)
        if len(self.columns) < 3 or not column:
            return []
        self.swap(column)
        return self.alter(f"DROP COLUMN {column.name}")

    def renew_column(self, rng):
        statements = self.drop(rng) + self.add_again(rng)
        column = self.columns[-1]
        refill = rng.random() < 0.5
        return statements + (
            self.set_rows(self.some_keys(rng), f"{column.name} = {self.refill(column)}") if refill else []
        )

    def call(self, column, name):
        if column.uid in self.returned:
            self.unclear.add(column.name.lower())
        self.swap(next(c for c in self.columns if c.uid == column.uid), replace(column, name=name))
        return self.alter(f"RENAME COLUMN {column.name} TO {name}")

    def rename(self, rng):
        if not (column := self.some_column(rng)):
            return []
        return self.call(column, f"c{next(self.serial)}" if self.is_new(column) else self.free_name(rng, self.columns))

    def swap_names(self, rng):
        first = self.some_column(rng, lambda column: not self.is_new(column))
        if not (second := self.some_column(rng, lambda column: not self.is_new(column) and column is not first)):
            return []
        aside = self.call(first, "aside") + self.call(second, first.name)
        return aside + self.call(replace(first, name="aside"), second.name)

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
        case "inlining" | "no_inlining":
            return f"CALL lake.set_option('data_inlining_row_limit', {10 if verb == 'inlining' else 0})"
        case "expire":
            expired = rng.sample(old, min(len(old), rng.choice([1, 1, 2])))
        case "expire_all":
            expired = old
        case _:
            expired = old[: rng.randint(1, max(1, len(old)))]
    cleanup = "CALL ducklake_cleanup_old_files('lake', cleanup_all => true)"
    return f"CALL ducklake_expire_snapshots('lake', versions => {expired}); {cleanup}" if expired else "SELECT 1"
