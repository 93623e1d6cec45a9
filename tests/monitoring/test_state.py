"""Which analysis the data are for, and what became of each arm before it."""

import numpy as np
import pytest

from tests.monitoring.trials import analyze, protocol, rows
from trialdesign.errors import RequestError
from trialdesign.study.monitoring.request import Layout

THREE = """
arms = { control = { control = true }, bad = {}, fair = {} }
scenarios.s.truth = { control = 0.3, bad = 0.3, fair = 0.3 }
futility = { probability = "better", below = 0.05 }
"""
FIRST = ["control,1", "bad,0", "fair,1", "control,0", "bad,0", "fair,0"] * 5  # at look 1, bad is futile
WITHOUT = ["control,1", "fair,1", "control,0", "fair,0"]
WITH = ["control,1", "bad,1", "fair,1", "control,0", "bad,1", "fair,0"]
WINNING = ["control,0", "drug,1"] * 15


@pytest.fixture
def run(file):
    def run(lines, change=THREE, **options):
        text = "\n".join(f"{line},{day}" for day, line in enumerate(lines, 1))
        return analyze(protocol(change), file("arm,outcome,entry\n" + text), **options)

    return run


def test_no_bound_is_applied_between_looks_unless_asked(file):
    path = file(rows(control=(1, 15), drug=(15, 1)))
    analysis = analyze(protocol(), path)
    assert (analysis.decision, analysis.look, len(analysis.rules)) == ("between_looks", None, 0)
    assert "between look 1 (30 outcomes) and look 2 (60 outcomes)" in analysis.position
    late = analyze(protocol(), path, look=1)
    assert (late.decision, late.look) == ("efficacy", 1)
    assert "32 outcomes, but look 1 is planned at 30" in late.cautions[0]


def test_outcomes_of_one_day_never_pass_a_look_silently(file):
    def on_one_day(count):
        lines = [f"{line},2024-03-01" for line in (WINNING * 2)[:count]]
        return analyze(protocol(), file("\n".join(["arm,outcome,entry", *lines])))

    exact, past = on_one_day(30), on_one_day(44)
    assert (exact.look, past.look, exact.cautions) == (1, 1, ())
    assert "44 outcomes, more than look 1 plans" in past.cautions[0]


def test_pending_outcomes_count_towards_no_look(file):
    assert analyze(protocol(), file(rows(control=(1, 14, 9), drug=(14, 1, 4)))).look == 1
    assert analyze(protocol(), file(rows(control=(10, 40), drug=(20, 29, 1)))).look is None
    assert analyze(protocol(), file(rows(control=(10, 40), drug=(20, 29)) + "\ndrug,lost")).look == 3


def test_each_analysis_has_its_own_bound(file):
    design = protocol('efficacy = { probability = "better", above = [0.999, 0.99, 0.9] }')
    path = file(rows(control=(8, 22), drug=(16, 14)))  # P(better) is 0.981
    found = [analyze(design, path, look=look) for look in (1, None, "final")]
    assert [each.rules.bound[0] for each in found] == [0.999, 0.99, 0.9]
    assert [each.decision for each in found] == ["continue", "continue", "efficacy"]


def test_without_dates_closed_arms_must_be_named(file):
    path = file(rows(control=(10, 15), bad=(6, 4), fair=(10, 15)))
    assert "--closed" in analyze(protocol(THREE), path).cautions[0]
    named = analyze(protocol(THREE), path, closed=["BAD"])
    assert (named.cautions, named.arms.status.tolist()) == ((), ["open", "closed", "open"])
    assert named.arms.next_share.tolist() == [0.5, 0, 0.5]
    assert set(named.rules.arm) == {"fair"}


def test_an_arm_that_closed_earlier_stays_closed(run):
    analysis = run(FIRST + WITHOUT * 7 + WITHOUT[:2])
    assert (analysis.look, analysis.decision, analysis.cautions) == (2, "continue", ())
    assert analysis.arms.status.tolist() == ["open", "futility", "open"]
    assert analysis.history[["look", "arm", "call", "followed"]].to_numpy().tolist() == [[1, "bad", "futility", True]]


def test_an_overrun_is_told_from_an_override(run):
    overrun, override = FIRST + WITH + WITHOUT * 6, FIRST + WITH * 5
    for lines, options, status, words in [
        (overrun, {}, "futility", "2 patients entered it afterwards. That is taken as an overrun"),
        (override, {}, "open", "taken as overridden, as 10 patients entered it"),
        (overrun, {"kept_open": ["bad"]}, "futility", "as --open says"),
        (override, {"closed": ["bad"]}, "futility", "overrun"),
    ]:
        analysis = run(lines, **options)
        assert (analysis.look, analysis.arms.patients.sum()) == (2, 60)
        assert words in analysis.cautions[0]
        assert analysis.history.followed[0] == ("overrun" in words)
        if "kept_open" not in options:
            assert analysis.arms.status[1] == status
    np.testing.assert_allclose(run(override).arms.next_share, 1 / 3)


def test_a_look_is_replayed_when_it_was_really_held(run):
    lines = FIRST + WITH * 5
    assert run(lines, held={1: 54}).history.call.tolist() == ["continue"]
    assert run(lines, held={1: "never"}).history.empty


def test_a_claim_stands_after_follow_up(file):
    design = protocol('outcome = { type = "binary", better = "higher", delay = 20 }\naccrual = { rate = 1 }')
    lines = [f"{line},{day}" for day, line in enumerate(WINNING + ["control,1", "drug,0"] * 10)]
    analysis = analyze(design, file("\n".join(["arm,outcome,entry", *lines])))
    assert (analysis.decision, analysis.look, analysis.arms.outcomes.sum()) == ("efficacy", None, 50)
    assert "ended at look 1" in analysis.position


def test_every_patient_counts_after_a_stop_was_ignored_or_the_maximum_passed(run):
    lines = WINNING + ["control,1", "drug,0"] * 45
    analysis = run(lines, "")
    assert (analysis.decision, analysis.look, analysis.arms.outcomes.tolist()) == ("undecided", 3, [60, 60])
    assert "overridden" in analysis.cautions[0]
    assert any("over the protocol's 100" in caution for caution in analysis.cautions)
    stopped = run(lines, "", closed=["drug"])
    assert (stopped.decision, stopped.arms.outcomes.tolist()) == ("efficacy", [60, 60])
    assert stopped.arms["mean"].tolist() == pytest.approx([46 / 62, 16 / 62])


def test_between_updates_the_shares_in_force_hold(run, file):
    change = 'allocation = { rule = "thompson", burn_in = 4, update_every = 10 }\nlooks = false'
    start = ["control,0", "drug,1", "control,0", "drug,1"]  # Beta(3, 1) beats Beta(1, 3) with probability 0.95
    assert run(start[:3], change).arms.next_share.tolist() == [0.5, 0.5]
    for lines in (start, start + ["drug,0"] * 9):
        assert run(lines, change).arms.next_share.tolist() == pytest.approx([0.05, 0.95], abs=1e-6)
    assert run(start + ["drug,0"] * 10, change).arms.next_share[1] < 0.6
    path = file("\n".join(["arm,outcome", *start, *["drug,0"] * 9]))
    assert analyze(protocol(change), path, layout=Layout(in_order=True)).arms.next_share[1] == pytest.approx(0.95)


def test_a_stated_new_control(file):
    design = protocol(THREE, 'efficacy = { probability = "better", above = 0.99, then = "replace_control" }')
    analysis = analyze(design, file(rows(control=(0, 10), bad=(3, 22), fair=(20, 5))), control="fair")
    assert (analysis.decision, analysis.arms.versus[1]) == ("efficacy", "fair")
    assert analysis.arms.status.tolist() == ["closed", "futility", "efficacy"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"look": 4}, "no look 4"),
        ({"closed": ["other"]}, "the protocol has"),
        ({"closed": ["control"]}, "that is the control"),
        ({"closed": ["bad"], "kept_open": ["bad"]}, "cannot also"),
        ({"control": "fair"}, "replace_control"),
        ({"held": {1: 99}}, "outside"),
        ({"as_of": "look 2"}, "do not reach"),
        ({"as_of": "2024-01-01"}, "must be a number"),
        ({"as_of": 0.5}, "no patient"),
    ],
)
def test_options_that_cannot_hold(run, options, message):
    with pytest.raises(RequestError, match=message):
        run(FIRST, **options)
