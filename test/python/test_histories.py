"""Random histories against the table's recorded contents. `make histories` runs many more."""

import random
from contextlib import nullcontext

import pytest

from histories import probes
from histories.question import Question, Wrong
from histories.record import record
from histories.steps import Step
from histories.trial import run, scratch_catalog, shrink


def assert_not_wrong(outcome):
    if outcome.wrong:
        pytest.fail(outcome.wrong, pytrace=False)
    assert outcome.answers


# In 808 a flush expires, and in 1515 DuckLake invalidates the database.
@pytest.mark.any_cli
@pytest.mark.parametrize("seed", [*range(24), 808, 1515])
def test_history(seed, cli):
    migrating = cli and cli.sort == "migrated"
    assert_not_wrong(run(seed, lambda: scratch_catalog(cli), thorough=seed < 4, migrating=migrating))


@pytest.mark.any_cli
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("seed", range(100, 103))
def test_history_on_other_catalogs(seed, kind, new_catalog, cli):
    assert_not_wrong(run(seed, lambda: nullcontext(new_catalog(kind)), migrating=cli and cli.sort == "migrated"))


def test_shrinking_keeps_only_what_the_failure_needs():
    insert, update, flush = ("insert", 1), ("update", 2), ("flush", 3)
    steps = [Step((insert,)), Step((insert, update, insert), rival=insert), Step((flush,)), Step((insert,))]

    def fails(candidate):
        return {update, flush} <= {action for step in candidate for action in step.actions}

    assert shrink(steps, fails) == [Step((update,)), Step((flush,))]


@pytest.mark.parametrize("probe", [probes.feed, probes.every_cell, probes.wide, probes.summary, probes.blame])
def test_a_probe_notices_one_cell_that_differs_from_the_truth(probe):
    with scratch_catalog() as catalog, catalog.connect() as con:
        history = record(con, catalog.metadata, [Step((("create", 1),)), Step((("insert", 1),))])

        def ask():
            probe(Question(con, history, random.Random(0), keyed=True, read_files=True, plain=True))

        ask()
        last = history.states[-1]
        last.rows[0].values = last.rows[0].values | {next(c.uid for c in last.columns[1:] if not c.fields): 12345}
        with pytest.raises(Wrong):
            ask()
