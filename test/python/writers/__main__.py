"""`python -m writers sdk folder edits upsert` writes a lake a script, and pickles its states beside it."""

import pickle
import sys
import traceback
from dataclasses import replace
from pathlib import Path

from .programs import WRITERS
from .scripts import SCRIPTS, State


def play(writer, steps):
    """The table after each commit: worked out from the steps, and confirmed by what the writer then reads."""
    writer.create()
    states = [State(snapshot=writer.snapshot())]
    for number, step in enumerate(steps):
        writer.author = f"author {number}" if writer.signs else None
        getattr(writer, step[0])(*step[1:])
        state = states[-1].after(step, number, writer.updates_in_place)
        found = sorted(writer.read(), key=lambda row: row["id"])
        assert found == state.contents, f"after {step} the writer reads {found}"
        if step[0] != "inline":
            assert writer.snapshot() > state.snapshot, f"{step} made no snapshot"
            states.append(replace(state, snapshot=writer.snapshot(), author=writer.author))
    writer.close()
    return states


name, parent, *scripts = sys.argv[1:]
for script in scripts:
    folder = Path(parent, script)
    folder.mkdir()
    try:
        outcome = play(WRITERS[name](folder), SCRIPTS[script])
    except Exception:  # fails that script's tests and no others
        outcome = traceback.format_exc()
    (folder / "states.pickle").write_bytes(pickle.dumps(outcome))
