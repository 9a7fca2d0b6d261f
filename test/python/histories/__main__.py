"""Checks many histories and counts the outcomes: `make histories ARGS=2000`."""

import argparse
import multiprocessing
import os
import sys
import time
from collections import Counter
from functools import partial
from multiprocessing.connection import wait

from cli import SORTS, Cli

from .trial import Outcome, run, scratch_catalog

parser = argparse.ArgumentParser(prog="histories", description=__doc__)
parser.add_argument("count", type=int, nargs="?", default=100)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many to play at once")
parser.add_argument("--minutes", type=float, default=float("inf"), help="stop early after this long")
parser.add_argument("--thorough", action="store_true", help="ask every function in every way, not a sample")
parser.add_argument("--no-shrink", action="store_true")
parser.add_argument("--cli", help="play them on this DuckDB CLI")
parser.add_argument("--catalog", choices=SORTS, help="with --cli, one sort of catalog. Otherwise seeds take turns")
args = parser.parse_args()


def sorts_to_play():
    for sort in [args.catalog] if args.catalog else SORTS:
        if obstacle := Cli(args.cli, sort).obstacle("duckdb"):
            print(f"Skipped: {obstacle}", flush=True)
        else:
            yield Cli(args.cli, sort)


if args.catalog and not args.cli:
    parser.error("--catalog needs --cli")
clis = list(sorts_to_play()) if args.cli else [None]
if not clis:
    sys.exit(1)


def play(seed, pipe):
    cli = clis[seed % len(clis)]
    options = {"thorough": args.thorough, "shrinking": not args.no_shrink, "migrating": cli and cli.sort == "migrated"}
    pipe.send(run(seed, partial(scratch_catalog, cli), **options))


def outcomes():
    """Each history has a process of its own, so that a crash is counted against its seed and the run goes on."""
    seeds, running = list(reversed(range(args.first, args.first + args.count))), {}
    deadline = time.monotonic() + 60 * args.minutes
    while True:
        while seeds and len(running) < args.jobs and time.monotonic() < deadline:
            ours, theirs = multiprocessing.Pipe(duplex=False)
            child = multiprocessing.get_context("fork").Process(target=play, args=(seeds[-1], theirs))
            child.start()
            theirs.close()
            running[ours] = seeds.pop(), child
        if not running:
            return
        for pipe in wait(running):
            seed, child = running.pop(pipe)
            try:
                outcome = pipe.recv()
            except EOFError:
                outcome = None
            child.join()
            yield seed, outcome or Outcome(wrong=f"its process ended with code {child.exitcode}")


verdicts, answers, faults = Counter(), Counter(), Counter()
for seed, outcome in outcomes():
    verdicts[outcome.verdict] += 1
    answers += outcome.answers
    faults += outcome.faults
    if outcome.wrong:
        where = f" on the {clis[seed % len(clis)].sort} catalog" if args.cli else ""
        print(f"-- seed {seed} is wrong{where}\n{outcome.wrong}\n", flush=True)

print("Histories:", ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in ("right", "refused", "wrong")))
for (keyed, answer), count in sorted(answers.items()):
    result = answer if answer == "right" else f"refused, {answer}"
    print(f"{count:7} answers {'with' if keyed else 'without'} a key: {result}")
print(f"Steps left out since DuckLake itself failed: {faults.total()}")
for fault, count in faults.most_common():
    print(f"{count:7} {fault}")
spent = os.times()
print(f"{verdicts.total()} histories took {(spent.children_user + spent.children_system) / 60:.1f} CPU-minutes")
sys.exit(verdicts["wrong"] > 0)
