"""Plays steps on a lake, and on a plain DuckDB table beside it, and records the table after every commit."""

import ctypes
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, permutations

import duckdb

from cli import perform

from .script import Script, maintenance_sql
from .steps import ARCHIVING, EXPIRY, MAINTENANCE, UPKEEP
from .table import KEY, Row, State

TEMPORARY_ROWID = 10**18
REWRITES = MAINTENANCE.keys() - {"inlining", "no_inlining"} | {"migrate"} | ARCHIVING.keys()
# Planning DuckLake's catalog queries is most of a recording's cost. The questions run with every optimizer on.
OPTIMIZERS = "SELECT string_agg(name) FROM duckdb_optimizers() WHERE name <> 'unused_columns'"


class DuckLakeFault(Exception):
    """DuckLake itself failed on a step, or misread the table after it. No reader is to blame."""

    def __init__(self, kind, detail, step=None):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.step = kind, step


class Failed(Exception):
    """One of lakeledger's own calls failed as the history was played."""


@dataclass
class History:
    states: list  # by snapshot id, with the rowids that DuckLake gives them now
    live: list
    renumbered: bool  # some row's rowid changed
    sql: list
    archived: frozenset = frozenset()  # the snapshots that were live when the lake was archived
    by_key: bool = False  # it was archived under a stored key
    expired_unarchived: bool = False

    @cached_property
    def surviving(self):
        """The snapshots that can be asked about."""
        return sorted(self.archived.union(self.live))

    @property
    def is_read_from_archive(self):
        return self.surviving != self.live

    def seen_by(self, keyed):
        """The history of a table that was never archived starts where DuckLake's does."""
        first = next(s for s in self.states if s.columns and (keyed or s.table_id == self.states[-1].table_id))
        lacked = any(state.snapshot not in self.live for state in self.states[first.snapshot :])
        never = not any(self.states[snapshot].table_id == first.table_id for snapshot in self.archived)
        return replace(self, archived=frozenset()) if lacked and never and not keyed else self

    @property
    def name(self):
        return self.states[-1].name

    @property
    def merged(self):
        return any(state.merged for state in self.states)

    @property
    def temporary_rowids(self):
        return any(row.rowid >= TEMPORARY_ROWID for state in self.states for row in state.rows.values())


class Recorder:
    def __init__(self, con, metadata, migration, steps):
        self.metadata, self.migration = metadata, migration
        self.con, self.rival, self.plain = con, con.cursor(), con.cursor()
        self.plain.execute("USE memory")
        self.script, self.sql, self.renumbered = Script(), [], False
        self.states, self.surviving = [], []
        self.overtaking, self.archived, self.by_key = set(), set(), False
        if any(step.rival for step in steps):
            self.rival.execute("USE lake")
        if any(step.has({"other"}) for step in steps):
            self.plain.execute("CREATE TABLE other (n BIGINT)")
            self.run(con, "CREATE TABLE other (n BIGINT)")
        self.note(State(0, "t", None, (), {}))

    def run(self, con, sql):
        self.sql.append(f"{sql};" if con is self.con else f"/* second connection */ {sql};")
        perform(con, sql)

    def play(self, number, step):
        if step.verbs == "migrate":
            self.run(self.con, self.migration)
            self.verify(self.states[-1], "current read")
            return
        if step.verbs == "seal":
            self.ours("CALL seal_history()")
            return
        if step.verbs in ARCHIVING:
            self.archive(*step.actions[0])
            return
        if step.verbs in MAINTENANCE:
            self.run(self.con, maintenance_sql(step.actions[0], self.surviving))
            if self.note(replace(self.states[-1], updated=frozenset(), maintenance=True)):
                self.verify(self.states[-1], "current read")
            return
        rival = []
        if step.rival and self.script.columns:
            rival, rival_state = self.rehearse([step.rival])
        statements, state = self.rehearse(step.actions)
        if not statements:
            return
        self.run(self.con, "BEGIN")
        for statement in statements:
            self.run(self.con, statement)
        if rival:
            for statement in rival:
                self.run(self.rival, statement)
            self.note(rival_state)
            self.verify(self.states[-1], "current read", self.rival)
            if step.rival[0] == "other":
                self.overtaking.add(self.surviving[-1])
        if number % 4:
            self.run(self.con, f"CALL lake.set_commit_message('role {number % 3}', 'step {number}')")
        self.run(self.con, "COMMIT")
        before = self.states[-1]
        if step.has(UPKEEP) and not state.updated and same_table(before, state):
            state.maintenance = True
        self.note(state)
        self.verify(state, "current read")
        self.verify_replaced(before, state)
        self.verify_rowids(before, self.states[-1])

    def archive(self, verb, seed):
        """The key is stored only meanwhile, so that questions can still go without one."""
        rng, now = random.Random(seed), replace(self.states[-1], updated=frozenset(), maintenance=True)
        keyed = now.columns and not now.repeated and rng.random() < 0.6
        self.by_key |= bool(keyed)
        statements = [f"CALL set_table_key('{now.name}', ['id'])"] * bool(keyed)
        if verb != "retire":
            statements += ["CALL archive_history('*')"]
        else:
            if rng.random() < 0.3:
                statements += [
                    f"CALL tag_snapshot('tag {seed}', version := {rng.choice(self.surviving)}, overwrite := true)"
                ]
            before = rng.choice([self.surviving[-1], rng.choice(self.surviving)])
            statements += ["CALL archive_history('*')"] * (not self.archived)
        for statement in statements:
            self.ours(statement)
        self.note(now)
        self.archived.update(self.surviving)
        if verb == "retire":
            self.ours(f"CALL expire_history({before}, cleanup := true, strict := false)")
        elif verb == "archive_expire":
            expiry = rng.choice(["expire", "expire_oldest", "expire_oldest", "expire_all"])
            self.run(self.con, maintenance_sql((expiry, seed), self.surviving))
        if keyed:
            self.ours(f"CALL set_table_key('{now.name}', NULL)")
        self.note(now)
        self.archived.update(self.surviving)

    def ours(self, sql):
        try:
            self.run(self.con, sql)
        except duckdb.Error as error:
            raise Failed("\n".join([*self.sql, f"failed: {error}"])) from error

    def verify_replaced(self, before, state):
        """A filter that wrongly skips files can make a reload do nothing, which only the rowids show."""
        now = self.states[-1]
        for key in before.rows.keys() & state.rows.keys() if before.table_id == now.table_id else ():
            old = before.rows[key]
            if old.identity != state.rows[key].identity and old.rowid == now.rows[key].rowid < TEMPORARY_ROWID:
                raise DuckLakeFault("wrong current read", f"row {key} was not replaced")

    def verify_rowids(self, before, now):
        had = {row.identity: row.rowid for row in before.rows.values()}
        self.renumbered |= any(had.get(row.identity, row.rowid) != row.rowid for row in now.rows.values())

    def rehearse(self, actions):
        """The actions' SQL, and the table that plain DuckDB makes of it."""
        script = self.script
        script.updated = set()
        statements = [statement for action in actions for statement in script.sql(action)]
        script.commit()
        for statement in statements:
            if not any(words in statement for words in ("CALL ", " SET PARTITIONED BY ", " SET SORTED BY ")):
                try:
                    self.plain.execute(statement)
                except duckdb.Error as error:
                    raise AssertionError(f"the generator wrote bad SQL: {statement}") from error
        state = State(0, script.name, None, script.columns, {}, frozenset(script.updated))
        for _, values in read(self.plain, state, ""):
            twin = values[KEY.uid] in state.rows
            row = Row((script.twins if twin else script.identities)[values[KEY.uid]], -1, values, twin)
            state.rows[row.handle] = row
        assert len(state.rows) == len(script.identities) + len(script.twins)
        return statements, state

    def note(self, state):
        """Record `state` for each snapshot made since the last note. Returns whether there was one."""
        known = len(self.states)
        times = dict(self.catalog("snapshot_id, epoch_us(snapshot_time::TIMESTAMPTZ)", "snapshot"))
        self.surviving = sorted(times)
        for snapshot, author, message, changes in sorted(
            self.catalog("snapshot_id, author, commit_message, changes_made", "snapshot_changes")
        ):
            if snapshot < known:
                continue
            changes = [change.split(":") for change in changes.split(",") if change]
            created = ["created_table", f'"main"."{state.name}"'] in changes
            table_id = (
                self.catalog("max(table_id)", f"table WHERE table_name = '{state.name}'")[0][0]
                if created
                else self.states[-1].table_id
                if self.states
                else None
            )
            kinds = {kind for kind, target in changes if target == str(table_id)}
            self.states.append(
                replace(
                    state,
                    snapshot=snapshot,
                    table_id=table_id if state.columns else None,
                    rows={key: replace(row) for key, row in state.rows.items()},
                    time=times[snapshot],
                    author=author,
                    message=message,
                    listed=created or bool(kinds),
                    merged="merge_adjacent" in kinds,
                    # A row that was inserted and deleted again leaves the table the same, and still touches it.
                    maintenance=state.maintenance and "inlined_insert" not in kinds,
                )
            )
        return len(self.states) > known

    def catalog(self, columns, table):
        return self.plain.execute(f"SELECT {columns} FROM {self.metadata}.ducklake_{table}").fetchall()

    def verify(self, state, kind, con=None, at=""):
        """DuckLake must read what plain DuckDB holds. Takes the rowids from it."""
        found = read(con or self.con, state, at)
        if tally(values for _, values in found) != tally(row.values for row in state.rows.values()):
            raise DuckLakeFault(f"wrong {kind}", f"{len(found)} rows for {len(state.rows)}{at}")
        rows, by_key = (state if at else self.states[-1]).rows, defaultdict(list)
        for rowid, values in found:
            by_key[values[KEY.uid]].append((rowid, values))
        for key, stored in by_key.items():
            ours = [rows[key]] if len(stored) == 1 else [rows[key], rows[key, "twin"]]
            for row, (rowid, values) in zip(ours, self.align(ours, stored), strict=True):
                self.renumbered |= row.rowid not in (-1, rowid)
                row.rowid, row.values = rowid, values

    def align(self, ours, stored):
        """Only their rowids tell which of two rows with one key is which, until their values are known."""
        if len(stored) == 1:
            return stored
        had = {row.identity: row.rowid for row in self.states[-2].rows.values()}

        def fit(row, rowid, values):
            return (
                had.get(row.identity) == rowid if row.rowid < 0 else 3 * (row.values == values) + (row.rowid == rowid)
            )

        return max(permutations(stored), key=lambda order: sum(fit(a, *b) for a, b in zip(ours, order, strict=True)))

    def verify_past(self):
        for before, state in pairwise(self.states):
            # An overtaken transaction stamps its deletes with the id that the other one took, so DuckLake misreads
            # the table as of that id. The log still tells the truth, so lakeledger has no excuse there.
            if state.snapshot in self.surviving and state.snapshot not in self.overtaking:
                self.verify(state, "time travel", at=f" AT (VERSION => {state.snapshot})")
            elif not state.listed:
                state.rows = before.rows


def tally(rows):
    return Counter(frozenset(values.items()) for values in rows)


def same_table(before, after):
    identities = [{row.identity for row in state.rows.values()} for state in (before, after)]
    return before.columns == after.columns and identities[0] == identities[1]


def read(con, state, at):
    """An unfiltered scan, which no statistics can spoil."""
    if not state.columns:
        return []
    columns = state.columns
    rows = con.execute(f"SELECT rowid, {', '.join(c.name for c in columns)} FROM {state.name}{at}").fetchall()
    return [(rowid, {c.uid: c.fetched(v) for c, v in zip(columns, values, strict=True)}) for rowid, *values in rows]


def is_invalidated(con):
    try:
        con.execute("SELECT 1")
    except duckdb.FatalException:
        return True
    return False


def record(con, metadata, steps, careful=False, migration=None):
    """A `careful` run travels back after every step, to find the one that damaged the past."""
    con.execute(f"SET GLOBAL disabled_optimizers = '{con.execute(OPTIMIZERS).fetchall()[0][0]}'")
    recorder = Recorder(con, metadata, migration, steps)
    for number, step in enumerate(steps):
        last = number == len(steps) - 1
        blamed = number
        try:
            recorder.play(number, step)
            blamed = number if careful else None
            # What is archived now may not be there to travel to at the end.
            is_due = last or steps[number + 1].has(ARCHIVING)
            if careful or (is_due and any(step.has(REWRITES) for step in steps[: number + 1])):
                recorder.verify_past()
        except DuckLakeFault as fault:
            fault.step = blamed
            raise
        except duckdb.Error as error:
            if is_invalidated(recorder.plain):
                # Closing a connection rolls it back, and DuckLake then aborts the process. So none is ever freed.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(recorder))
            raise DuckLakeFault("error", str(error), blamed) from error
    con.execute("RESET GLOBAL disabled_optimizers")
    return History(
        recorder.states,
        recorder.surviving,
        recorder.renumbered,
        recorder.sql,
        frozenset(recorder.archived),
        recorder.by_key,
        any(step.has(EXPIRY) for step in steps),
    )
