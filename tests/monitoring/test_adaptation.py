"""Weighted estimates, the re-randomisation test and the check for a trend."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.monitoring.trials import analyze, protocol
from trialdesign.study.examples import walk
from trialdesign.study.monitoring import weighting
from trialdesign.study.monitoring.clock import Clock
from trialdesign.study.monitoring.estimators import COLUMNS, estimator_rows, job_rows
from trialdesign.study.monitoring.history import replay
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.request import Conduct
from trialdesign.study.monitoring.rerandomise import rerandomise
from trialdesign.study.monitoring.stepper import Stepper
from trialdesign.study.monitoring.trend import time_trend
from trialdesign.study.running.jobs import Job, Plan

DRIFT = """
trial = { name = "Drift", max_patients = 200 }
looks = false
allocation = { rule = "thompson", burn_in = 20, update_every = 20 }
efficacy = { probability = "better", above = 0.975 }
scenarios.s = { truth = { control = 0.25, drug = 0.25 }, drift = 0.3 }
"""
STOPPING = """
looks = { outcomes = [50, 100, 150] }
efficacy = { probability = "better", above = 0.95 }
futility = { probability = "better", below = 0.1 }
"""


def finished_trials(design, trials):
    job = Job(Plan(design.designs["proposed"], 1, estimates=False), "s", design.scenarios["s"], trials)
    for number in range(trials):
        *_, state = walk(job, number)
        yield job.plan, state


def p_values(design, trials, replays):
    """The test's, and whether the design itself made a claim."""
    stepper = None
    for number, (plan, state) in enumerate(finished_trials(design, trials)):
        table, stepper = state["patients"][: state["enrolled"]].copy(), stepper or Stepper(plan)
        patients = Patients(table, table["seen"] < 0, np.full(len(table), np.nan), float(state["now"]), Clock("day"))
        stepper.start(patients)
        reseeded = Plan(plan.design, number)
        reseeded.__dict__.update(record=plan.record, solver=plan.solver)
        test = rerandomise(reseeded, patients, replay(stepper, Conduct()), replays)
        yield test.table.p_value[0], state["results"]["claim_rules"][1] != 0


@pytest.mark.parametrize("change", ["", STOPPING], ids=["one analysis", "early stopping"])
def test_rerandomisation_holds_its_level_under_drift(change):
    trials = 400
    p, claimed = np.array(list(p_values(protocol(DRIFT, change), trials, 39))).T
    for level in (0.025, 0.1, 0.5):
        assert abs((p <= level).mean() - level) < 3 * np.sqrt(level * (1 - level) / trials)
    assert claimed.mean() > 0.07


def test_rerandomisation_against_every_possible_assignment(file):
    """Thompson allocation before each patient, from the third, with the arms' posteriors in closed form."""
    outcomes, given = (0, 1, 1, 0, 1, 1), (0, 1, 1, 0, 1, 0)
    nodes, weights = np.polynomial.legendre.leggauss(10)

    def better(arms):
        own = [[y for arm, y in zip(arms, outcomes, strict=False) if arm == each] for each in (0, 1)]
        control, drug = ((1 + sum(each), 1 + len(each) - sum(each)) for each in own)
        return stats.beta.pdf((nodes + 1) / 2, *drug) * stats.beta.cdf((nodes + 1) / 2, *control) @ weights / 2

    exact = sum(
        0.5 * np.prod([better(arms[:i]) if arms[i] else 1 - better(arms[:i]) for i in range(2, 6)])
        for arms in product((0, 1), repeat=6)
        if arms[0] != arms[1] and better(arms) >= better(given) - 1e-9
    )
    lines = [f"{('control', 'drug')[arm]},{y},{day}" for day, (arm, y) in enumerate(zip(given, outcomes, strict=True))]
    design = protocol(DRIFT, 'allocation = { rule = "thompson", burn_in = 2, update_every = 1 }')
    test = analyze(design, file("\n".join(["arm,outcome,entry", *lines])), replays=20_000).rerandomisation.iloc[0]
    assert abs(test.p_value - exact) < 3.5 * test.mcse


def test_weighted_estimates_by_hand(file):
    patients = [("control", 1, 0.5), ("drug", 0, 0.5), ("drug", 1, 0.8), ("control", 0, 0.25), ("drug", 1, 0.9)]
    lines = [f"{arm},{y},{share},{day}" for day, (arm, y, share) in enumerate(patients)]
    found = analyze(protocol(DRIFT), file("\n".join(["arm,outcome,probability,entry", *lines])))

    def robust(arm):
        earlier, scores = [1], []  # the start is the first patient's outcome
        for own, y, share in patients:
            scores.append(np.mean(earlier) + (own == arm) * (y - np.mean(earlier)) / share)
            earlier += [y] * (own == arm)
        return np.array(scores)

    ipw = np.average([0, 1, 1], weights=[2, 1 / 0.8, 1 / 0.9]) - np.average([1, 0], weights=[2, 4])
    scores = robust("drug") - robust("control")
    steady = np.sqrt([share * (1 - share) for *_, share in patients])
    mean = np.average(scores, weights=steady)
    error = stats.sem(steady * (scores - mean)) / steady.mean()
    assert found.estimates.estimate.tolist() == pytest.approx([2 / 3 - 1 / 2, ipw, mean])
    assert found.estimates.upper[2] == pytest.approx(mean + stats.norm.ppf(0.975) * error)
    assert any("recorded allocation probability" in caution for caution in found.cautions)


@pytest.mark.parametrize(
    "change",
    [
        "scenarios.s = { truth = { control = 0.2, drug = 0.4 }, drift = 0.4 }",
        'outcome = { type = "normal", better = "lower", sd = 1, delay = 10, dropout = 0.1 }\naccrual = { rate = 1 }\n'
        "scenarios.s = { truth = { control = 1000, drug = 999.6 }, drift = 2 }",
        'outcome = { type = "count", better = "lower" }\n'
        "scenarios.s = { truth = { control = 3, drug = 2.3 }, drift = { ratio = 3 } }",
    ],
    ids=["binary", "normal", "count"],
)
def test_weights_remove_the_bias_of_a_trend(change):
    bounded = 'allocation = { rule = "thompson", burn_in = 40, update_every = 20, min = 0.15 }'
    design = protocol(DRIFT, bounded, change)
    job = Job(Plan(design.designs["proposed"], 1), "s", design.scenarios["s"], 1000)
    table = pd.DataFrame(job_rows(job), columns=COLUMNS).set_index("estimator")
    z = (table.bias / table.bias_mcse).abs()
    assert min(z.posterior, z.unweighted) > 8
    assert max(z.ipw, z.doubly_robust) < 3.5
    assert table.coverage[["ipw", "doubly_robust"]].between(0.91, 0.98).all()


def test_weighted_intervals_hold_when_an_arm_is_starved():
    design = protocol(DRIFT)
    job = Job(Plan(design.designs["proposed"], 1), "s", design.scenarios["s"], 1000)
    coverage = pd.DataFrame(job_rows(job), columns=COLUMNS).set_index("estimator").coverage
    assert coverage.posterior < 0.75
    assert min(coverage.ipw, coverage.doubly_robust) > 0.93


def test_weighted_intervals_hold_when_two_of_three_arms_are_starved():
    design = protocol(
        DRIFT,
        "arms = { control = { control = true }, drug = {}, other = {} }\n"
        'allocation = { rule = "thompson", burn_in = 15, update_every = 10 }\n'
        "scenarios.s.truth = { control = 0.3, drug = 0.3, other = 0.55 }",
    )
    job = Job(Plan(design.designs["proposed"], 1), "s", design.scenarios["s"], 600)
    coverage = pd.DataFrame(job_rows(job), columns=COLUMNS).set_index("estimator").coverage
    assert coverage.unweighted.max() < 0.9
    assert coverage[["ipw", "doubly_robust"]].between(0.93, 0.995).all()


def test_a_short_run_still_has_a_null_scenario_and_another():
    truths = {"a": 0.4, "b": 0.5, "null": 0.25, "c": 0.6}
    design = protocol(
        DRIFT, "\n".join(f"scenarios.{k}.truth = {{ control = 0.25, drug = {v} }}" for k, v in truths.items())
    )
    table = estimator_rows(Plan(design.designs["proposed"], 1), design.scenarios, 500)
    assert (set(table.scenario), set(table.trials)) == ({"null", "c"}, {200})


def test_weights_are_withheld_where_an_arm_may_have_no_chance(file):
    design = protocol('allocation = { rule = "greedy" }')
    assert estimator_rows(Plan(design.designs["proposed"], 1), design.scenarios, 100).empty
    assert "no chance" in analyze(design, file("arm,outcome,entry\ndrug,1,1\ncontrol,0,2")).estimates_note


def trends(change, trials):
    for plan, state in finished_trials(protocol(DRIFT, change), trials):
        sample = weighting.empty_sample(1, 200, 2)
        weighting.record_trial(sample, 0, plan.design, state)
        yield time_trend(sample)


def test_no_trend_is_made_of_adaptation_itself():
    found = list(trends("scenarios.s.truth = { control = 0.2, drug = 0.45 }", 600))
    assert 0.025 < np.mean([each.slope_p_value < 0.05 for each in found]) < 0.075
    assert 0.01 < np.mean([each.change_p_value < 0.05 for each in found]) < 0.07


def test_a_trend_and_a_step_are_measured():
    fixed = 'allocation = { rule = "fixed" }'
    assert np.mean([each.slope for each in trends(fixed, 200)]) == pytest.approx(0.3, abs=0.03)
    step = 'accrual = { rate = 1, process = "even" }\nscenarios.s = { truth = { control = 0.7, drug = 0.7 }, '
    found = list(trends(step + 'drift = { shape = "step", size = -0.5, at = 61 } }', 50))
    assert np.median([each.change_after for each in found]) == pytest.approx(60, abs=1)
    assert np.mean([each.change for each in found]) == pytest.approx(-0.5, abs=0.04)
    assert np.median([each.change_p_value for each in found]) < 1e-4
