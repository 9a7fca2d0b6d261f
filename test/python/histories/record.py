"""Plays steps on a lake, and on a plain DuckDB table beside it, and records the table after every commit."""

import ctypes
from dataclasses import dataclass, replace
from itertools import pairwise

import duckdb

from cli import perform

from .steps import MAINTENANCE, Script, maintenance_sql
from .table import Row, State

TEMPORARY_ROWID = 10**18
REWRITES = MAINTENANCE.keys() - {"inlining"} | {"migrate"}
# Planning DuckLake's catalog queries is most of a recording's cost. The questions run with every optimizer on.
SLOW_OPTIMIZERS = "join_order, compressed_materialization, common_subexpressions, common_subplan, late_materialization"
LOG = """
    SELECT snapshot_id, epoch_us(snapshot_time::TIMESTAMPTZ), author, commit_message, changes_made,
        (SELECT max(table_id) FROM {metadata}.ducklake_table)
    FROM {metadata}.ducklake_snapshot JOIN {metadata}.ducklake_snapshot_changes USING (snapshot_id) ORDER BY 1
"""


class DuckLakeFault(Exception):
    """DuckLake itself failed on a step, or misread the table after it. No reader is to blame."""

    def __init__(self, kind, detail, step=None):
        super().__init__(f"{kind}: {detail}")
        self.kind, self.step = kind, step


@dataclass
class History:
    states: list  # by snapshot id, with the rowids that DuckLake gives them now
    surviving: list
    renumbered: bool  # maintenance changed some rowid
    sql: list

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
    def __init__(self, con, metadata, migration):
        self.metadata, self.migration = metadata, migration
        self.con, self.rival, self.plain = con, con.cursor(), con.cursor()
        self.rival.execute("USE lake")
        self.plain.execute("USE memory; CREATE TABLE other (n BIGINT)")
        self.script, self.sql, self.renumbered = Script(), [], False
        self.states, self.surviving = [], []
        self.overtaking = set()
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
        if step.actions[0][0] in MAINTENANCE:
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
        self.note(state)
        self.verify(state, "current read")
        self.verify_replaced(before, state)

    def verify_replaced(self, before, state):
        """A filter that wrongly skips files can make a reload do nothing, which only the rowids show."""
        now = self.states[-1]
        for key in before.rows.keys() & state.rows.keys() if before.table_id == now.table_id else ():
            old = before.rows[key]
            if old.identity != state.rows[key].identity and old.rowid == now.rows[key].rowid < TEMPORARY_ROWID:
                raise DuckLakeFault("wrong current read", f"row {key} was not replaced")

    def rehearse(self, actions):
        """The actions' SQL, and the table that plain DuckDB makes of it."""
        script = self.script
        script.updated = set()
        statements = [statement for action in actions for statement in script.sql(action)]
        for statement in statements:
            if " SET PARTITIONED BY " not in statement and " SET SORTED BY " not in statement:
                try:
                    self.plain.execute(statement)
                except duckdb.Error as error:
                    raise AssertionError(f"the generator wrote bad SQL: {statement}") from error
        state = State(0, script.name, None, script.columns, {}, frozenset(script.updated))
        for _, values in read(self.plain, state, ""):
            state.rows[values[0]] = Row(script.identities[values[0]], -1, values)
        assert state.rows.keys() == script.identities.keys()
        return statements, state

    def note(self, state):
        """Record `state` for each snapshot made since the last note. Returns whether there was one."""
        known = len(self.states)
        log = self.rival.execute(LOG.format(metadata=self.metadata)).fetchall()
        self.surviving = [entry[0] for entry in log]
        for snapshot, time, author, message, changes, newest_table in log:
            if snapshot < known:
                continue
            changes = [change.split(":") for change in changes.split(",") if change]
            created = ["created_table", f'"main"."{state.name}"'] in changes
            table_id = newest_table if created else self.states[-1].table_id if self.states else None
            kinds = {kind for kind, target in changes if target == str(table_id)}
            self.states.append(
                replace(
                    state,
                    snapshot=snapshot,
                    table_id=table_id if state.columns else None,
                    rows={key: replace(row) for key, row in state.rows.items()},
                    time=time,
                    author=author,
                    message=message,
                    listed=created or bool(kinds),
                    merged="merge_adjacent" in kinds,
                )
            )
        return len(self.states) > known

    def verify(self, state, kind, con=None, at=""):
        """DuckLake must read what plain DuckDB holds. Takes the rowids from it."""
        found = read(con or self.con, state, at)
        if len(found) != len(state.rows) or {v[0]: v for _, v in found} != {k: r.values for k, r in state.rows.items()}:
            raise DuckLakeFault(f"wrong {kind}", f"{len(found)} rows for {len(state.rows)}{at}")
        rows = (state if at else self.states[-1]).rows
        for rowid, values in found:
            row = rows[values[0]]
            self.renumbered |= row.rowid not in (-1, rowid)
            row.rowid = rowid

    def verify_past(self):
        for before, state in pairwise(self.states):
            # An overtaken transaction stamps its deletes with the id that the other one took, so DuckLake misreads
            # the table as of that id. The log still tells the truth, so lakeledger has no excuse there.
            if state.snapshot in self.surviving and state.snapshot not in self.overtaking:
                self.verify(state, "time travel", at=f" AT (VERSION => {state.snapshot})")
            elif not state.listed:
                state.rows = before.rows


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
    con.execute(f"SET GLOBAL disabled_optimizers = '{SLOW_OPTIMIZERS}'")
    recorder = Recorder(con, metadata, migration)
    for number, step in enumerate(steps):
        last = number == len(steps) - 1
        blamed = number
        try:
            recorder.play(number, step)
            blamed = number if careful else None
            if careful or (last and any(step.actions[0][0] in REWRITES for step in steps)):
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
    return History(recorder.states, recorder.surviving, recorder.renumbered, recorder.sql)
