"""Seeded random writes, checked against a model of the table kept in Python."""

import random

import duckdb
import pytest

from harness import COMMON_KINDS

# Each value is as DuckDB prints it, and several are easy to mistake for one another.
VALUES = {
    "n INTEGER": ["0", "1", "-7", None],
    "s VARCHAR": ["", "a", "A", "a ", "NULL", "it's", "{x}", None],
    "x DOUBLE": ["0.1", "0.10000000000000002", "nan", "1e+300", None],
    "d DECIMAL(30,2)": ["9007199254740992.00", "9007199254740993.00", None],
    "l INTEGER[]": ["[]", "[NULL]", "[1, 2]", None],
}
NAMES = [column.split()[0] for column in VALUES]
LAYOUTS = ["", ", partition_by := ['n']", ", sort_by := ['s DESC'], bucket_by := {'column': 'id', 'buckets': 2}"]


def next_state(chance, state):
    """A few edits or many, so that writes are both inlined and in files."""
    state = dict(state)
    for _ in range(chance.choice([1, 4, 60])):
        key, fresh = chance.randrange(60), [chance.choice(values) for values in VALUES.values()]
        if key in state and chance.random() < 0.3:
            del state[key]
        else:
            old = state.get(key, fresh)
            state[key] = tuple(new if chance.random() < 0.3 else was for was, new in zip(old, fresh, strict=True))
    return state


def write(con, state, mode, options=""):
    def text(value):
        return "NULL" if value is None else "'" + value.replace("'", "''") + "'"

    con.execute(f"CREATE OR REPLACE TABLE memory.main.source (id INTEGER, {', '.join(VALUES)})")
    if state:
        rows = ", ".join(f"({key}, {', '.join(map(text, row))})" for key, row in state.items())
        con.execute(f"INSERT INTO memory.main.source VALUES {rows}")
    call = f"db_write('memory.source', 't', mode := '{mode}'{options})"
    return con.execute(f"SELECT snapshot_id, rows_inserted, rows_updated, rows_deleted FROM {call}").fetchone()


def read(con):
    rows = con.execute(f"SELECT rowid, id, {', '.join(f'{name}::VARCHAR' for name in NAMES)} FROM t").fetchall()
    assert len({row[0] for row in rows}) == len({row[1] for row in rows}) == len(rows)
    return {row[1]: row[2:] for row in rows}


def counts(old, new):
    updated = sum(old[key] != new[key] for key in old.keys() & new.keys())
    return len(new.keys() - old.keys()), updated, len(old.keys() - new.keys())


def cells(old, new):
    return {
        (key, name, was, now)
        for key in old.keys() & new.keys()
        for name, was, now in zip(NAMES, old[key], new[key], strict=True)
        if was != now
    }


@pytest.fixture(params=list(enumerate(COMMON_KINDS)), ids=COMMON_KINDS)
def seeded(request, new_catalog):
    seed, kind = request.param
    with new_catalog(kind).connect() as con:
        yield con, random.Random(seed), LAYOUTS[seed % len(LAYOUTS)]


def test_sync_and_restore_write_exactly_what_differs(seeded):
    con, chance, layout = seeded
    state = next_state(chance, {})
    versions = {write(con, state, "sync", f", key := 'id'{layout}")[0]: state}
    for _ in range(10):
        action, source = chance.choice(["sync", "sync", "upsert", "restore"]), next_state(chance, state)
        if action == "restore":
            version, wanted = chance.choice(sorted(versions.items()))
            call = f"restore_table_version('t', {version})"
            result = con.execute(
                f"SELECT snapshot_id, rows_inserted, rows_updated, rows_deleted FROM {call}"
            ).fetchone()
        else:
            wanted, result = source if action == "sync" else state | source, write(con, source, action)
        assert read(con) == wanted
        assert result[1:] == counts(state, wanted)
        assert (result[0] is None) == (wanted == state)
        if snapshot := result[0]:
            paired = f"table_changes_paired('t', start_snapshot := {snapshot}, end_snapshot := {snapshot})"
            found = con.execute(f"SELECT id, column_name, old_value, new_value FROM {paired}").fetchall()
            assert sorted(found, key=str) == sorted(cells(state, wanted), key=str)
            versions[snapshot] = state = wanted
        if chance.random() < 0.2:
            con.execute("CALL ducklake_flush_inlined_data('lake')")


def reverted(before, after, now):
    """A three-way merge of the table, or None if there is a conflict."""
    result = dict(now)
    for key in before.keys() | after.keys():
        was, became, current = before.get(key), after.get(key), now.get(key)
        if was == became:
            continue
        if was and became and current:
            triples = list(zip(was, became, current, strict=True))
            if any(a != b and c not in (a, b) for a, b, c in triples):
                return None
            result[key] = tuple(c if a == b else a for a, b, c in triples)
        elif current not in (was, became):
            return None
        elif was:
            result[key] = was
        else:
            result.pop(key, None)
    return result


@pytest.mark.parametrize("seeded", [(0, "duckdb"), (1, "parquet")], indirect=True, ids=lambda pair: pair[1])
def test_revert_is_a_three_way_merge(seeded):
    con, chance, layout = seeded
    state, commits, undone = next_state(chance, {}), [], 0
    write(con, state, "sync", f", key := 'id'{layout}")
    for _ in range(6):
        for mode in ["sync", chance.choice(["sync", "overwrite"])]:
            before, state = state, next_state(chance, state)
            if snapshot := write(con, state, mode)[0]:
                commits.append((snapshot, before, state))
        snapshot, before, after = chance.choice(commits[-3:])
        if (wanted := reverted(before, after, state)) is None:
            with pytest.raises(duckdb.Error, match="dry_run := true lists the conflicts"):
                con.execute(f"CALL revert_snapshot({snapshot})")
        else:
            con.execute(f"CALL revert_snapshot({snapshot})")
            state, undone = wanted, undone + 1
        assert read(con) == state
    assert undone


@pytest.mark.parametrize("key", ["", ", key := 'id'"])
@pytest.mark.parametrize("column", NAMES)
def test_revert_undoes_an_edit_between_any_two_values(lake, column, key):
    at = NAMES.index(column)
    values = list(VALUES.values())[at]
    edits = [(was, now) for was in values for now in values]
    before, after = (
        {row: tuple(edit[side] if name == column else None for name in NAMES) for row, edit in enumerate(edits)}
        for side in (0, 1)
    )
    write(lake, before, "overwrite", key)
    snapshot = write(lake, after, "sync", ", key := 'id'")[0]
    lake.execute(f"CALL revert_snapshot({snapshot}{key or ', key := []'})")
    assert read(lake) == before
