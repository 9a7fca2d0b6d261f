"""What a run of histories came to, and whether it passes."""

from collections import Counter

MOST_REFUSED = 0.01  # of the questions with a key
FEWEST_JUDGED = 300  # a shorter run is allowed as many refusals as one of this length


class Totals:
    def __init__(self):
        self.verdicts, self.answers, self.faults, self.played = Counter(), Counter(), Counter(), Counter()
        self.wrong_seeds = []

    def add(self, seed, outcome):
        self.verdicts[outcome.verdict] += 1
        self.answers += outcome.answers
        self.faults += outcome.faults
        self.played += outcome.played
        self.wrong_seeds += [seed] if outcome.wrong else []

    def failures(self):
        keyed = sum(count for (keyed, _), count in self.answers.items() if keyed)
        refused = keyed - self.answers[True, "right"]
        if self.wrong_seeds:
            yield f"wrong answers in seeds {sorted(self.wrong_seeds)}"
        if refused > MOST_REFUSED * max(keyed, FEWEST_JUDGED):
            yield f"{refused} of {keyed} questions with a key were refused, which is over {MOST_REFUSED:.0%}"
        if not self.answers[True, "right"] + self.answers[False, "right"]:
            yield "no question was answered"

    def lines(self):
        yield "Histories: " + ", ".join(f"{self.verdicts[name]} {name}" for name in ("right", "refused", "wrong"))
        yield from (f"{count:7} {what}" for what, count in self.played.most_common())
        yield f"Questions: {self.answers.total()}"
        for (keyed, answer), count in sorted(self.answers.items()):
            result = answer if answer == "right" else f"refused, {answer}"
            yield f"{count:7} {'with' if keyed else 'without'} a key: {result}"
        yield f"Steps left out since DuckLake itself failed: {self.faults.total()}"
        yield from (f"{count:7} {fault}" for fault, count in self.faults.most_common(12))
        yield from (f"FAILED: {failure}" for failure in self.failures())
