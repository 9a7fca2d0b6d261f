"""Random histories against the table's recorded contents. `make histories` runs many more."""

import random
from collections import Counter
from contextlib import nullcontext

import pytest

from histories import bulk, probes
from histories.question import Question, Wrong
from histories.record import record
from histories.steps import Step
from histories.totals import Totals
from histories.trial import Outcome, Setting, attempt, run, scratch_catalog, shrink


def assert_not_wrong(outcome):
    if outcome.wrong:
        pytest.fail(outcome.wrong, pytrace=False)
    assert outcome.answers


@pytest.mark.any_cli
@pytest.mark.parametrize("seed", [*range(60), bulk.EVERY - 1])
def test_history(seed, cli):
    migrating = cli and cli.sort == "migrated"
    assert_not_wrong(run(seed, lambda: scratch_catalog(cli), thorough=seed < 4, migrating=migrating))


@pytest.mark.any_cli
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
@pytest.mark.parametrize("seed", range(100, 103))
def test_history_on_other_catalogs(seed, kind, new_catalog, cli):
    migrating = cli and cli.sort == "migrated"
    assert_not_wrong(run(seed, lambda: nullcontext(new_catalog(kind)), thorough=seed == 100, migrating=migrating))


def steps_of(*transactions):
    return [Step(tuple((verb, 1) for verb in verbs.split())) for verbs in transactions]


@pytest.mark.any_cli
@pytest.mark.parametrize(
    "transactions",
    [
        ("insert", "flush delete", "update flush"),
        ("insert", "update", "drop", "insert", "add_again", "update"),
        ("insert", "rebuild_without", "rebuild_with", "renew_column"),
        ("insert", "repeat", "update", "repair", "update"),
        ("insert", "rebuild_repeating", "rebuild_repaired"),
        ("insert", "swap_names", "update", "swap_table"),
        ("insert", "update", "flush", "delete", "expire_oldest", "update"),
    ],
    ids=", ".join,
)
def test_scripted_history(transactions, cli):
    setting = Setting(steps=len(transactions), questions=None, threads=4, kind=None)
    outcome = attempt(steps_of("create", *transactions), 0, lambda: scratch_catalog(cli), setting)
    assert_not_wrong(outcome)
    assert not outcome.faults


def test_a_refusal_that_the_record_does_not_foresee_is_wrong():
    with scratch_catalog() as catalog, catalog.connect() as con:
        history = record(con, catalog.metadata, steps_of("create", "insert", "delete", "insert"))
        con.execute("CALL ducklake_expire_snapshots('lake', versions => [2])")
        with pytest.raises(Wrong, match="failed without cause.*expired"):
            probes.feed(Question(con, history, random.Random(0), keyed=True, read_files=True, plain=True))


@pytest.mark.parametrize(("right", "refused", "passes"), [(990, 10, True), (989, 11, False), (0, 2, False)])
def test_a_run_fails_on_too_many_refusals(right, refused, passes):
    totals = Totals()
    totals.add(0, Outcome(answers=Counter({(True, "right"): right, (True, "expired"): refused})))
    assert any(totals.failures()) != passes


@pytest.mark.parametrize("probe", [probes.feed, probes.every_cell, probes.wide, probes.summary])
def test_a_probe_notices_a_lost_row_among_those_with_a_repeated_key(probe):
    with scratch_catalog() as catalog, catalog.connect() as con:
        history = record(con, catalog.metadata, steps_of("create", "repeat", "repair"))

        def ask():
            question = Question(con, history, random.Random(0), keyed=True, read_files=True, plain=True)
            question.strict = False
            probe(question)

        ask()
        del history.states[-1].rows[min(history.states[-2].repeated)]
        with pytest.raises(Wrong, match="do not add up|grew by"):
            ask()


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
