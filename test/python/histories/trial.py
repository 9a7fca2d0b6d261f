"""Plays one history, questions it, and shrinks it when an answer is wrong."""

import os
import random
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from harness import Catalog

from . import bulk, probes
from .oracle import with_returns
from .question import Question, Refused, Wrong
from .record import DuckLakeFault, Failed, is_invalidated, record
from .steps import UPKEEP, Step, generate, with_archiving

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
ARCHIVED_EVERY = 5
SIZES = {(3, 1): 60, (4, 2): 31, (8, 3): 8, (20, 8): 1}  # (steps, questions): how many in a hundred


@dataclass(frozen=True)
class Setting:
    """What a seed plays, and on what. Whatever is costly has a small share."""

    steps: int
    questions: int | None
    threads: int
    kind: str | None  # of a catalog in a file

    @classmethod
    def of(cls, seed):
        rng = random.Random(f"setting {seed}")
        [size] = rng.choices(list(SIZES), list(SIZES.values()))
        [kind] = rng.choices([None, "duckdb", "sqlite"], [98, 1, 1])
        return cls(*size, 4 if rng.random() < 0.05 else 1, kind)


@dataclass
class Outcome:
    answers: Counter = field(default_factory=Counter)  # by (keyed, "right" or the cause of a refusal)
    faults: Counter = field(default_factory=Counter)  # steps left out since DuckLake itself failed on them
    played: Counter = field(default_factory=Counter)  # snapshots, and histories with each feature
    wrong: str | None = None
    probe: object = None

    @property
    def verdict(self):
        refused = any(answer != "right" for _, answer in self.answers)
        return "wrong" if self.wrong else "refused" if refused else "right"


@contextmanager
def scratch_catalog(cli=None, kind=None):
    with tempfile.TemporaryDirectory(dir=IN_MEMORY) as folder:
        catalog = Catalog.new(kind or "duckdb", folder).on(cli)
        yield catalog if kind or catalog.migrating else replace(catalog, path=":memory:")


@contextmanager
def connected(catalog, threads):
    con = catalog.connect(threads=threads)
    try:
        yield con
    finally:
        if catalog.cli or not is_invalidated(con.cursor()):
            con.close()


def plan(rng, count):
    """(probe, keyed, read_files, plain) for each question. The first covers every change. No count means all."""
    both, checks = (True, False), [probes.snapshots, probes.findings, probes.deep_findings]
    if count is None:
        plain = [(p, keyed, True, True) for p in (probes.every_cell, probes.updated_cells) for keyed in both]
        plain += [(probe, False, True, True) for probe in checks]
        return plain + [(probe, keyed, files, False) for probe in probes.OPTIONED for keyed in both for files in both]
    first = rng.choice([probes.every_cell, probes.every_cell, probes.wide, probes.feed])
    plain = {probes.updated_cells: 1, probes.snapshots: 0.4, probes.findings: 0.5, probes.deep_findings: 0.5}
    weights = (
        dict.fromkeys(probes.OPTIONED, 1)
        | {probes.blame: 2, probes.row_versions: 1.5, probes.diff: 2, probes.schema: 0.5}
        | plain
    )
    chosen = [first, *rng.choices(list(weights), list(weights.values()), k=count - 1)]
    # DuckLake's own scans cost four times as much.
    return [(p, rng.random() < 0.6, rng.random() > 0.05, not n or p in plain) for n, p in enumerate(chosen)]


def question(con, history, seed, outcome, count, only):
    rng = random.Random(f"plan {seed}")
    planned, repeats = plan(rng, count), any(state.repeated for state in history.states)
    if rng.random() < (0.3 if repeats else 0.01) or count is None:
        # A key cannot be stored while it repeats.
        planned += [] if history.states[-1].repeated else [(probes.findings_by_stored_key, True, True, True)]
    for number, (probe, keyed, read_files, plain) in enumerate(planned):
        if only not in (None, number):
            continue
        # This probe is always strict, so after expiry it would spend the refusals that a key is allowed.
        keyed &= probe is not probes.schema or len(history.surviving) == len(history.states)
        outcome.played["deep checks"] += probe in (probes.deep_findings, probes.findings_by_stored_key)
        try:
            rng = random.Random(f"{seed} {number}")
            probe(Question(con, history, rng, keyed=keyed, read_files=read_files, plain=plain))
            outcome.answers[keyed, "right"] += 1
        except Refused as refusal:
            outcome.answers[keyed, str(refusal)] += 1
        except Wrong as wrong:
            outcome.wrong, outcome.probe = "\n".join([*history.sql, str(wrong)]), number
            return


def features(history, steps, setting):
    states = history.states
    return {
        "snapshots": len(states) - 1,
        "with maintenance in a transaction": any(step.has(UPKEEP) and len(step.actions) > 1 for step in steps),
        "with a column that returned": list(with_returns(states)) != states,
        "with a repeated key": any(state.repeated for state in states),
        "with a swap of names": any(step.has({"swap_names", "swap_table"}) for step in steps),
        "with expired snapshots": len(history.surviving) < len(states),
        "read from an archive": history.is_read_from_archive,
        "on several threads": setting.threads > 1,
    }


def attempt(steps, seed, new_catalog, setting, only=None):
    """Steps that DuckLake fails on are counted and left out, and the history is played again without them."""
    outcome, steps, careful = Outcome(), list(steps), False
    while True:
        with new_catalog() as catalog, connected(catalog, setting.threads) as con:
            try:
                history = record(con, catalog.metadata, steps, careful, catalog.migrate_sql())
            except DuckLakeFault as fault:
                careful = fault.step is None
                if not careful:
                    outcome.faults[f"{fault.kind} after {steps.pop(fault.step).verbs}"] += 1
                continue
            except Failed as failure:
                return replace(outcome, wrong=str(failure))
            if history.states[-1].columns:
                if catalog.cli:
                    con.take_warnings()  # lakeledger has not run yet
                outcome.played.update(features(history, steps, setting))
                question(con, history, seed, outcome, setting.questions, only)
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


def run_bulk(seed, new_catalog):
    outcome = Outcome(played=Counter({"with large batches": 1}))
    with new_catalog() as catalog, connected(catalog, 1 + 3 * (seed // bulk.EVERY % 2)) as con:
        try:
            bulk.check(con, random.Random(seed), outcome)
        except Wrong as wrong:
            outcome.wrong = str(wrong)
    return outcome


def run(seed, new_catalog=None, *, thorough=False, shrinking=True, migrating=False, archiving=None):
    setting = Setting.of(seed)
    new_catalog = new_catalog or partial(scratch_catalog, kind=setting.kind)
    if seed % bulk.EVERY == bulk.EVERY - 1:
        return run_bulk(seed, new_catalog)
    if thorough:
        setting = replace(setting, steps=max(setting.steps, 8), questions=None)
    steps = generate(seed, setting.steps)
    if seed % ARCHIVED_EVERY == 0 if archiving is None else archiving:
        steps = with_archiving(steps, seed)
    if migrating:
        steps.insert(random.Random(seed).randint(2, len(steps)), Step((("migrate", 0),)))
    outcome = attempt(steps, seed, new_catalog, setting)
    if outcome.wrong and shrinking:

        def failure(candidate):
            return attempt(candidate, seed, new_catalog, setting, outcome.probe).wrong

        outcome.wrong = failure(shrink(steps, failure)) or outcome.wrong
    return outcome
