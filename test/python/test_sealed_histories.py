"""Random histories, sealed at random points, verify. Then a random stored value is changed, and they do not."""

import os
import random

import pytest

from harness import identifier
from histories.record import DuckLakeFault, record
from histories.steps import EXPIRY, Step, generate, with_archiving
from test_seals import META, data_files, edit_file, failures, seal

IS_USERS = f"table_id IN (SELECT table_id FROM {META}.ducklake_table WHERE schema_id = 0 AND table_name <> 'other')"


def tamper(con, rng):
    """Changes a key in a file, a snapshot, a column, or the keys in an inlined table."""
    undeleted = f"data_file_id NOT IN (SELECT data_file_id FROM {META}.ducklake_delete_file)"
    files = data_files(con, f"{IS_USERS} AND {undeleted}")
    if files and rng.random() < 0.5:
        file = rng.choice(files)
        edit_file(con, file, "id")
        return f"-- altered {file}"
    snapshots = con.execute(f"SELECT snapshot_id FROM {META}.ducklake_snapshot ORDER BY 1").fetchall()
    at = f"snapshot_id = {rng.choice(snapshots)[0]}"
    edits = [
        f"ducklake_snapshot_changes SET author = 'forged' WHERE {at}",
        f"ducklake_snapshot SET snapshot_time = snapshot_time + INTERVAL 1 MICROSECOND WHERE {at}",
        f"ducklake_column SET nulls_allowed = NOT nulls_allowed WHERE {IS_USERS}",
    ]
    inlined = con.execute(f"SELECT table_name FROM {META}.ducklake_inlined_data_tables WHERE {IS_USERS} ORDER BY 1")
    edits += [f"{identifier(name)} SET id = id + 9000 WHERE end_snapshot IS NULL" for (name,) in inlined.fetchall()]
    rng.shuffle(edits)
    return next(edit for edit in edits if con.execute(f"UPDATE {META}.{edit}").fetchone()[0])


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEALED_HISTORIES", "8"))))
def test_a_sealed_history(new_catalog, seed):
    rng, catalog = random.Random(seed), new_catalog("duckdb")
    steps = [step for step in generate(seed, 5) if not step.has(EXPIRY)]
    steps = with_archiving(steps, seed) if seed % 2 else steps
    steps.insert(rng.randint(2, len(steps)), Step((("seal", 0),)))
    con = catalog.connect(threads=1)
    try:
        history = record(con, catalog.metadata, steps)
    except DuckLakeFault as fault:
        pytest.skip(f"DuckLake itself failed: {fault.kind}")
    with con:
        digest = seal(con)
        found = con.execute("FROM verify_history(digest := ?, strict := false)", [digest]).fetchall()
        assert [row[3] for row in found] == ["verified"] * 2, "\n".join([*history.sql, *map(str, found)])
        edit = tamper(con, rng)
    with catalog.connect() as con:
        assert failures(con, digest), "\n".join([*history.sql, edit])
