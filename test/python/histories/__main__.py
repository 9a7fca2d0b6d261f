"""Checks many histories and counts the outcomes: `make histories ARGS=2000`."""

import argparse
import faulthandler
import gc
import multiprocessing
import os
import signal
import sys
import time
from collections import deque
from functools import partial
from multiprocessing.connection import wait

from cli import SORTS, Cli

from .totals import Totals
from .trial import Outcome, run, scratch_catalog

PER_PROCESS = 500  # a database that DuckLake has invalidated is never freed
MOST_SECONDS = 600  # for one history

parser = argparse.ArgumentParser(prog="histories", description=__doc__)
parser.add_argument("count", type=int, nargs="?", default=100)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many to play at once")
parser.add_argument("--minutes", type=float, default=float("inf"), help="stop early after this long")
parser.add_argument("--thorough", action="store_true", help="ask every function in every way, not a sample")
parser.add_argument("--archived", action="store_true", help="archive every history, not one in five")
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


def work(pipe):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    for seed in iter(pipe.recv, None):
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        cli = clis[seed % len(clis)]
        options = {
            "thorough": args.thorough,
            "archiving": args.archived or None,
            "shrinking": not args.no_shrink,
            "migrating": cli and cli.sort == "migrated",
        }
        pipe.send(run(seed, cli and partial(scratch_catalog, cli), **options))


class Worker:
    """A process that plays one history after another. A crash is counted against its seed, and the run goes on."""

    def __init__(self):
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=work, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()
        self.seeds = []

    def begin(self, seed):
        self.seeds.append(seed)
        self.pipe.send(seed)

    def outcome(self):
        try:
            return self.pipe.recv()
        except EOFError:
            self.process.join()
            return Outcome(wrong=f"its process ended with code {self.process.exitcode}")

    def end(self):
        if self.process.is_alive():
            self.pipe.send(None)
        self.process.join()


def outcomes(seeds):
    """Every seed that is begun is finished, so those that are left are a range."""
    deadline, idle, busy = time.monotonic() + 60 * args.minutes, [], {}
    while True:
        while seeds and len(busy) < args.jobs and time.monotonic() < deadline and not interrupts:
            worker = idle.pop() if idle else Worker()
            worker.begin(seeds.popleft())
            busy[worker.pipe] = worker
        if not busy:
            break
        for worker in map(busy.pop, wait(busy)):
            yield worker.seeds[-1], worker.outcome()
            if worker.process.is_alive() and len(worker.seeds) < PER_PROCESS:
                idle.append(worker)
            else:
                worker.end()
    for worker in idle:
        worker.end()


totals, seeds, interrupts = Totals(), deque(range(args.first, args.first + args.count)), []
signal.signal(signal.SIGINT, lambda *_: interrupts.append(True))
for seed, outcome in outcomes(seeds):
    totals.add(seed, outcome)
    if outcome.wrong:
        where = f" on the {clis[seed % len(clis)].sort} catalog" if args.cli else ""
        print(f"-- seed {seed} is wrong{where}\n{outcome.wrong}\n", flush=True)
    if totals.verdicts.total() % 500 == 0:
        print(
            f"-- {totals.verdicts.total()} played, up to about seed {seed}: {len(totals.wrong_seeds)} wrong", flush=True
        )

print(*totals.lines(), sep="\n")
spent, last = os.times(), args.first + totals.verdicts.total() - 1
print(f"Seeds {args.first} to {last} took {spent.children_user + spent.children_system:.0f} CPU-seconds")
if seeds:
    print(f"To go on: {len(seeds)} --first {seeds[0]}")
sys.exit(any(totals.failures()))
