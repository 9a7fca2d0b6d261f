"""Random steps. Each turns into SQL only when played, so any of them can be dropped from a history."""

import random
from dataclasses import dataclass

WRITES = {"insert": 5, "update": 8, "delete": 3, "merge": 2, "same": 1, "rekey": 1, "reload": 1, "other": 1}
ALTERS = {"add": 3, "drop": 2, "rename": 2, "promote": 2, "field": 2, "comment": 1, "swap_names": 1, "renew_column": 1}
ALONE = {"rebuild": 3, "swap_table": 1, "rename_table": 2, "partition": 3, "sort": 3, "other": 3}
# What a transaction can hold. DuckLake 1.0 refuses one in which a merge or a rewrite finds work and rows change too.
UPKEEP = {"flush": 6, "compact": 1, "rewrite": 1}
EXPIRY = {"expire": 1, "expire_oldest": 1}
MAINTENANCE = {"flush": 3, "compact": 3, "rewrite": 2, "checkpoint": 3, "inlining": 0.5, "no_inlining": 0.5} | EXPIRY
# Each archives first. The last two then expire, by `expire_history` and by DuckLake's own call.
ARCHIVING = {"archive": 2, "retire": 2, "archive_expire": 3}

SHAPES = {"write": 6, "many": 1, "alter": 1, "alone": 1.5, "upkeep": 1.5, "race": 0.5, "remake": 0.15}
# Few steps drawn evenly from everything seldom bear on each other, so each history has a theme or two.
THEMES = [
    {"many": 9},
    {"upkeep": 12},
    {"upkeep": 6, "race": 5},
    {"alter": 9},
    {"alone": 8},
    {"expiry": 6, "upkeep": 4},
    {"upkeep_within": 10},
    {"absence": 10},
    {"repeat": 10},
]


@dataclass(frozen=True)
class Step:
    """One transaction, or one maintenance call. An action is a verb and the seed of its details."""

    actions: tuple
    rival: tuple | None = None  # an action that another connection commits while this transaction is open

    @property
    def verbs(self):
        return " + ".join(verb for verb, _ in self.actions)

    def has(self, verbs):
        return any(action and action[0] in verbs for action in (*self.actions, self.rival))


def generate(seed, length=9):
    """A table is made, and about `length` steps follow."""
    rng = random.Random(seed)
    shapes = SHAPES | rng.choice(THEMES) | rng.choice([{}, rng.choice(THEMES)])

    def pick(weights):
        return rng.choices(list(weights), list(weights.values()))[0], rng.randrange(10_000)

    def one(weights):
        return Step((pick(weights),))

    def episode(shape):
        between = [one(WRITES)] * (rng.random() < 0.5)
        match shape:
            case "many":
                return [Step(tuple(pick(WRITES if rng.random() < 0.85 else ALTERS) for _ in range(3)))]
            case "upkeep_within":
                actions = [pick(WRITES) for _ in range(rng.choice([1, 1, 2]))]
                actions.insert(rng.randint(0, len(actions)), pick(UPKEEP))
                return [Step(tuple(actions))]
            case "race":
                action = pick(WRITES)
                return [Step((action,), pick({"insert" if action[0] == "insert" else "other": 1}))]
            case "remake":
                return [one({"drop_table": 1}), one({"create": 1})]
            case "absence":
                leave, back = one({"drop": 2, "rebuild_without": 1}), one({"add_again": 2, "rebuild_with": 1})
                return rng.choice([[leave, *between, back]] * 3 + [[one({"renew_column": 1})]])
            case "repeat":
                repair = [one({"repair": 2, "rebuild_repaired": 1})] * (rng.random() < 0.7)
                return [one({"repeat": 2, "rebuild_repeating": 1}), *between, *repair]
        return [one({"write": WRITES, "alter": ALTERS, "alone": ALONE, "upkeep": MAINTENANCE, "expiry": EXPIRY}[shape])]

    steps = [one(WRITES)]  # maintenance needs something to work on
    while len(steps) < length:
        steps += episode(pick(shapes)[0])
    return [*[one({"no_inlining": 1})] * (rng.random() < 0.33), one({"create": 1}), *steps]


def with_archiving(steps, seed):
    """The same steps, archived at random points and mostly at the end too, and with more reloads to archive."""
    rng, steps = random.Random(f"archiving {seed}"), list(steps)

    def one(weights):
        return Step(((rng.choices(list(weights), list(weights.values()))[0], rng.randrange(10_000)),))

    for weights in [{"reload": 1, "rebuild": 1}] * rng.randint(0, 2) + [ARCHIVING] * rng.randint(1, 2):
        steps.insert(rng.randint(3, max(3, len(steps))), one(weights))
    return steps + [one(ARCHIVING | {"archive": 0})] * (rng.random() < 0.6)
