"""Plays one history, questions it, and shrinks it when an answer is wrong."""

import random
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from harness import Catalog

from . import probes
from .question import Question, Refused, Wrong
from .record import DuckLakeFault, is_invalidated, record
from .steps import Step, generate


@dataclass
class Outcome:
    answers: Counter = field(default_factory=Counter)  # by (keyed, "right" or the cause of a refusal)
    faults: Counter = field(default_factory=Counter)  # steps left out since DuckLake itself failed on them
    wrong: str | None = None
    probe: object = None

    @property
    def verdict(self):
        refused = any(answer != "right" for _, answer in self.answers)
        return "wrong" if self.wrong else "refused" if refused else "right"


@contextmanager
def scratch_catalog(cli=None):
    with tempfile.TemporaryDirectory() as folder:
        catalog = Catalog.new("duckdb", folder).on(cli)
        yield catalog if catalog.migrating else replace(catalog, path=":memory:")


@contextmanager
def connected(catalog):
    con = catalog.connect(threads=1)
    try:
        yield con
    finally:
        if catalog.cli or not is_invalidated(con.cursor()):
            con.close()


def plan(rng, thorough):
    """(probe, keyed, read_files, plain) for each question. Every cell is always checked, with a key and without."""
    flip = rng.random() < 0.5
    asked = [(probes.every_cell, keyed, True, True) for keyed in (True, False)]
    asked.append((probes.updated_cells, flip, True, True))
    if thorough or rng.random() < 0.3:  # DuckLake's own scans cost four times as much
        asked.append((probes.every_cell, flip, False, True))
    asked.append((rng.choice([probes.snapshots, probes.findings]), not flip, True, True))
    if thorough:
        both = (True, False)
        return asked + [(probe, keyed, files, False) for probe in probes.OPTIONED for keyed in both for files in both]
    return asked + [(probe, rng.random() < 0.6, rng.random() < 0.8, False) for probe in rng.sample(probes.OPTIONED, 2)]


def question(con, history, seed, outcome, thorough, only):
    for number, (probe, keyed, read_files, plain) in enumerate(plan(random.Random(seed), thorough)):
        if only not in (None, number):
            continue
        try:
            rng = random.Random(f"{seed} {number}")
            probe(Question(con, history, rng, keyed=keyed, read_files=read_files, plain=plain))
            outcome.answers[keyed, "right"] += 1
        except Refused as refusal:
            outcome.answers[keyed, str(refusal)] += 1
        except Wrong as wrong:
            outcome.wrong, outcome.probe = "\n".join([*history.sql, str(wrong)]), number
            return


def attempt(steps, seed, new_catalog, thorough, only=None):
    """Steps that DuckLake fails on are counted and left out, and the history is played again without them."""
    outcome, steps, careful = Outcome(), list(steps), False
    while True:
        with new_catalog() as catalog, connected(catalog) as con:
            try:
                history = record(con, catalog.metadata, steps, careful, catalog.migrate_sql())
            except DuckLakeFault as fault:
                careful = fault.step is None
                if not careful:
                    outcome.faults[f"{fault.kind} after {steps.pop(fault.step).verbs}"] += 1
                continue
            if history.states[-1].columns:
                if catalog.cli:
                    con.take_warnings()  # lakeledger has not run yet
                question(con, history, seed, outcome, thorough, only)
                if catalog.cli and not outcome.wrong and (warnings := con.take_warnings()):
                    outcome.wrong = "\n".join([*history.sql, *warnings])
            return outcome


def smaller(steps):
    for at in reversed(range(len(steps))):
        step = steps[at]
        yield steps[:at] + steps[at + 1 :]
        simpler = [replace(step, rival=None)] if step.rival else []
        if len(step.actions) > 1:
            simpler += [
                replace(step, actions=step.actions[:n] + step.actions[n + 1 :]) for n in range(len(step.actions))
            ]
        yield from ([*steps[:at], other, *steps[at + 1 :]] for other in simpler)


def shrink(steps, fails):
    """Drop steps, statements and second connections for as long as `fails` holds."""
    while (shorter := next(filter(fails, smaller(steps)), None)) is not None:
        steps = shorter
    return steps


def run(seed, new_catalog=scratch_catalog, *, thorough=False, shrinking=True, migrating=False):
    steps = generate(seed)
    if migrating:
        steps.insert(random.Random(seed).randint(2, len(steps)), Step((("migrate", 0),)))
    outcome = attempt(steps, seed, new_catalog, thorough)
    if outcome.wrong and shrinking:

        def failure(candidate):
            return attempt(candidate, seed, new_catalog, thorough, outcome.probe).wrong

        outcome.wrong = failure(shrink(steps, failure)) or outcome.wrong
    return outcome
