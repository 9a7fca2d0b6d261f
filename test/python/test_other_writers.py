"""Lakes written by ducklake-sdk, ducklake-dataframe and older DuckDBs, against the contents after each commit."""

import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager, nullcontext
from functools import cache
from itertools import pairwise

import duckdb
import pytest

from harness import DUCKDB_HOME, ROOT, connect
from writers import truth
from writers.programs import WRITERS
from writers.scripts import SCRIPTS

CASES = [
    (name, script)
    for name, writer in WRITERS.items()
    for script, steps in SCRIPTS.items()
    if script not in writer.cannot and all(hasattr(writer, step[0]) for step in steps)
]
EVERY_CHANGE = "change_types := ['insert', 'update', 'delete']"
KEY = "key := ['id']"
NO_STAMPS = "Snapshot filter was specified but snapshot column was not present in file"  # DuckLake's own words
KEYED = pytest.mark.parametrize("keyed", [True, False], ids=["key", "rowid"])


@pytest.fixture(scope="module")
def written(request, tmp_path_factory):
    """A function from a writer to the folder of its lakes. One process writes all that the chosen tests need."""
    chosen = {item.callspec.params["history"] for item in request.session.items if item.module is request.module}

    @cache
    def write(name):
        folder = tmp_path_factory.mktemp(name)
        path = os.pathsep.join([str(DUCKDB_HOME / WRITERS[name].home), str(ROOT / "test/python")])
        command = [sys.executable, "-m", "writers", name, folder, *(s for writer, s in chosen if writer == name)]
        subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, check=True)
        return folder

    return write


class History:
    def __init__(self, program, folder, states):
        self.program, self.script, self.catalog, self.states = program, folder.name, folder / program.catalog, states

    def attach(self, folder):
        """A copy of the catalog, so that a test's writes reach no other test."""
        copy, con = folder / self.catalog.name, connect(threads=1)
        if copy.suffix == ".sqlite":
            with closing(sqlite3.connect(self.catalog)) as source, closing(sqlite3.connect(copy)) as target:
                source.backup(target)
            con.execute(f"ATTACH 'ducklake:sqlite:{copy}' AS lake (META_JOURNAL_MODE 'WAL'); USE lake")
        else:
            shutil.copy(self.catalog, copy)
            con.execute(f"ATTACH 'ducklake:{copy}' AS lake (AUTOMATIC_MIGRATION); USE lake")
        return con

    @property
    def unstamped(self):
        return any(state.verb in self.program.unstamped for state in self.states)

    @contextmanager
    def refusals(self, keyed):
        """Lets an error pass only if it names harm that the writer really did."""
        try:
            yield
        except duckdb.Error as error:
            message = str(error).split("\nLINE")[0]
            renumbered = not keyed and any(state.verb in self.program.renumbers for state in self.states)
            causes = {"rowid": renumbered, "flush": self.script in self.program.loses, NO_STAMPS: self.unstamped}
            if not any(holds and words in message for words, holds in causes.items()):
                raise


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def history(request, written):
    name, script = request.param
    folder = written(name) / script
    states = pickle.loads((folder / "states.pickle").read_bytes())
    assert isinstance(states, list), states
    return History(WRITERS[name], folder, states)


@pytest.fixture(scope="module")
def reader(history, tmp_path_factory):
    with history.attach(tmp_path_factory.mktemp("reader")) as con:
        yield con


@pytest.fixture
def writer(history, tmp_path):
    with history.attach(tmp_path) as con:
        yield con


def expect(con, history, sql, keyed, expected):
    with history.refusals(keyed):
        found, wanted = Counter(con.execute(sql).fetchall()), Counter(expected)
        if found != wanted:
            pytest.fail(f"{sql}\nmissing: {list(wanted - found)}\nextra: {list(found - wanted)}", pytrace=False)


def check(con, history, columns, call, keyed, expected):
    """Each expected row starts with its id, which a result has only with a key."""
    sql = f"SELECT id, {columns} FROM {call}, {KEY})" if keyed else f"SELECT {columns} FROM {call})"
    expect(con, history, sql, keyed, [row if keyed else row[1:] for row in expected])


def undo(con, history, call, expected):
    """It leaves the expected rows or, when it refuses, those that it found."""
    left = contents(con)
    with history.refusals(keyed=True):
        con.execute(f"CALL {call}")
        left = expected
    assert contents(con) == left, call


def contents(con):
    return sorted(con.execute("FROM t").to_arrow_table().to_pylist(), key=lambda row: row["id"] or 0)


def test_ducklake_itself_fails_only_where_a_file_lacks_its_snapshots(history, reader):
    with pytest.raises(duckdb.Error, match=NO_STAMPS) if history.unstamped else nullcontext():
        reader.execute(f"FROM t AT (VERSION => {history.states[1].snapshot})").fetchall()


@KEYED
def test_changes(history, reader, keyed):
    columns = "snapshot_id, author, change_type, column_name, old_value, new_value"
    call = f"table_changes_paired('t', {EVERY_CHANGE}"
    check(reader, history, columns, call, keyed, truth.changes(history.states, keyed))


@KEYED
def test_summary(history, reader, keyed):
    """An update that changes no cell shows only here."""
    sql = f"""
        SELECT snapshot_id, rows_inserted, rows_updated, rows_deleted
        FROM table_changes_summary('t'{f", {KEY}" if keyed else ""})
        WHERE rows_inserted + rows_updated + rows_deleted > 0
    """
    expect(reader, history, sql, keyed, truth.counts(history.states, keyed))


@KEYED
def test_blame(history, reader, keyed):
    columns = "column_name, value, snapshot_id, author"
    check(reader, history, columns, "table_blame('t'", keyed, truth.blame(history.states, keyed))


@KEYED
def test_diff(history, reader, keyed):
    *earlier, last = history.states
    for state in earlier:
        call = f"diff_table_versions('t', {state.snapshot}"
        check(
            reader,
            history,
            "change_type, column_name, old_value, new_value",
            call,
            keyed,
            truth.diff(state, last, keyed),
        )


def test_restore(history, writer):
    for state in history.states[1:]:
        undo(writer, history, f"restore_table_version('t', {state.snapshot})", state.contents)


def test_revert(history, writer):
    """From the latest commit back, as far as a change of columns, which cannot be reverted."""
    for before, after in reversed(list(pairwise(history.states))):
        if before.names != after.names or after.verb == "widen":
            break
        if before.rows != after.rows:
            undo(writer, history, f"revert_snapshot({after.snapshot}, {KEY})", before.contents)
