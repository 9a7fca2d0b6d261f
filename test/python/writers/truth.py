"""What lakeledger must answer, from the recorded states alone."""

from collections import Counter
from itertools import pairwise


def text(value):
    return None if value is None else str(value)


def identified(state, keyed):
    return {(id_, None if keyed else state.births[id_]): row for id_, row in state.rows.items()}


def cells(before, after, keyed):
    """(id, change type, column, old text, new text) for each cell that differs."""
    olds, news = identified(before, keyed), identified(after, keyed)
    for identity in olds.keys() | news.keys():
        old, new = olds.get(identity, {}), news.get(identity, {})
        change = "update" if old and new else "insert" if new else "delete"
        for column in after.names:
            if old.get(column) != new.get(column):
                yield identity[0], change, column, text(old.get(column)), text(new.get(column))


def diff(before, after, keyed):
    return [(id_, change, after.names[column], *values) for id_, change, column, *values in cells(before, after, keyed)]


def changes(states, keyed):
    """Each commit's cells, under the last name that their column had."""
    names = {column: name for state in states for column, name in state.names.items()}
    return [
        (id_, after.snapshot, after.author, change, names[column], *values)
        for before, after in pairwise(states)
        for id_, change, column, *values in cells(before, after, keyed)
    ]


def counts(states, keyed):
    """(snapshot, rows inserted, updated and deleted) for each commit that changed a row."""
    for before, after in pairwise(states):
        if kinds := Counter(change for _, change in {cell[:2] for cell in cells(before, after, keyed)}):
            yield after.snapshot, kinds["insert"], kinds["update"], kinds["delete"]


def blame(states, keyed):
    """(id, column, value, snapshot, author) for each cell of the last state."""
    credits = {}
    for before, after in pairwise(states):
        olds = identified(before, keyed)
        for identity, row in identified(after, keyed).items():
            for column in after.names:
                if identity not in olds or column not in before.names or olds[identity].get(column) != row.get(column):
                    credits[identity[0], column] = after.snapshot, after.author
    last = states[-1]
    return [
        (id_, name, text(row.get(column)), *credits[id_, column])
        for id_, row in last.rows.items()
        for column, name in last.names.items()
    ]
