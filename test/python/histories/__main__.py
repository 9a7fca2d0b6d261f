"""Checks many histories and counts the outcomes: `make histories ARGS=2000`."""

import argparse
import sys
import time
from collections import Counter

from .trial import run

parser = argparse.ArgumentParser(prog="histories", description=__doc__)
parser.add_argument("count", type=int, nargs="?", default=100)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--minutes", type=float, default=float("inf"), help="stop early after this long")
parser.add_argument("--thorough", action="store_true", help="ask every function in every way, not a sample")
parser.add_argument("--no-shrink", action="store_true")
args = parser.parse_args()

verdicts, answers, faults = Counter(), Counter(), Counter()
deadline = time.monotonic() + 60 * args.minutes
for seed in range(args.first, args.first + args.count):
    if time.monotonic() > deadline:
        break
    outcome = run(seed, thorough=args.thorough, shrinking=not args.no_shrink)
    verdicts[outcome.verdict] += 1
    answers += outcome.answers
    faults += outcome.faults
    if outcome.wrong:
        print(f"-- seed {seed} is wrong\n{outcome.wrong}\n", flush=True)

print("Histories:", ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in ("right", "refused", "wrong")))
for (keyed, answer), count in sorted(answers.items()):
    result = answer if answer == "right" else f"refused, {answer}"
    print(f"{count:7} answers {'with' if keyed else 'without'} a key: {result}")
print(f"Steps left out since DuckLake itself failed: {faults.total()}")
for fault, count in faults.most_common():
    print(f"{count:7} {fault}")
print(f"{verdicts.total()} histories took {time.process_time() / 60:.1f} CPU-minutes")
sys.exit(verdicts["wrong"] > 0)
