"""Simulated patients follow the distributions that the protocol states."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.trial.helpers import BINARY, NORMAL, SURVIVAL, Metrics, job_of, patients_of, protocol
from trialdesign.engine.solver import LOST
from trialdesign.study.examples import walk

MANY = 40_000
TWO = {"control": 0.3, "drug": 0.6}
EVEN = '[accrual]\nrate = 2\nprocess = "even"\n'
ORDINAL = 'type = "ordinal"\nbetter = "higher"\ncategories = ["bad", "fair", "good"]'


def follows(sample, cdf):
    return stats.kstest(sample, cdf).pvalue > 1e-4


def counts_follow(sample, chances):
    seen = np.bincount(np.minimum(sample.astype(int), len(chances)), minlength=len(chances) + 1)
    expected = np.append(chances, max(1 - sum(chances), 0)) * len(sample)
    return stats.chisquare(seen[expected > 1e-6], expected[expected > 1e-6]).pvalue > 1e-4


def test_poisson_arrivals():
    entries = patients_of(protocol(MANY, TWO, "[accrual]\nrate = 4"))["entry"]
    assert follows(np.diff(entries, prepend=0), stats.expon(scale=0.25).cdf)


def test_ramped_and_stepped_accrual():
    accrual = '[accrual]\nrate = [4, 1]\nchanges_at = [20]\nramp_up = 10\nprocess = "even"'
    entries = patients_of(protocol(100, TWO, accrual))["entry"]
    assert entries[[4, 19, 39, 59, 99]] == pytest.approx([5, 10, 15, 20, 60])


def test_pauses_that_overlap_do_not_add_up():
    Metrics(protocol(100, TWO, f"{EVEN}pause = 10\n[looks]\ntime = [20, 25]"), 5).near(50 + 15, "duration")


def test_pauses_at_looks():
    rest, outcome = "[looks]\nenrolled = [20, 30]", BINARY + "\ndelay = 7"
    Metrics(protocol(40, TWO, f"{EVEN}pause = 3\n{rest}", outcome), 5).near(20 + 2 * 3 + 7, "duration")
    Metrics(protocol(40, TWO, f'{EVEN}pause = "until_outcomes"\n{rest}', outcome), 5).near(20 + 3 * 7, "duration")


@pytest.mark.parametrize(
    ("delay", "distribution"),
    [
        ('dist = "exponential", mean = 5', stats.expon(scale=5)),
        ('dist = "gamma", mean = 6, sd = 3', stats.gamma(4, scale=1.5)),
        ('dist = "gamma", mean = 1, sd = 2', stats.gamma(0.25, scale=4)),
        ('dist = "lognormal", mean = 4, sd = 3', stats.lognorm(math.sqrt(math.log(25 / 16)), scale=3.2)),
        ('dist = "uniform", min = 2, max = 9', stats.uniform(2, 7)),
    ],
)
def test_random_delays_and_their_order(delay, distribution):
    table = patients_of(protocol(MANY, TWO, "[accrual]\nrate = 5000", f"{BINARY}\ndelay = {{ {delay} }}"))
    assert follows(table["exit"] - table["entry"], distribution.cdf)
    assert (np.diff(table["exit"][np.argsort(table["seen"])]) >= 0).all()


def test_delay_by_outcome():
    table = patients_of(protocol(500, TWO, EVEN, BINARY + "\ndelay = { event = 2, no_event = 9 }"))
    assert table["exit"] - table["entry"] == pytest.approx(np.where(table["value"] == 1, 2, 9))


@pytest.mark.parametrize(("better", "rate"), [("higher", 0.3 * 0.8), ("lower", 0.3 * 0.8 + 0.2)])
def test_missing_as_failure(better, rate):
    table = patients_of(
        protocol(MANY, {"a": 0.3}, "", f'type = "binary"\nbetter = "{better}"\ndropout = 0.2\nmissing = "failure"')
    )
    assert (table["seen"] >= 0).all()
    assert counts_follow(table["value"], [1 - rate])


def test_a_scenario_changes_the_world():
    scenario = "sd = { control = 2, drug = 5 }\ndelay = 3\ndropout = 0.25\naccrual = { rate = 10 }"
    table = patients_of(protocol(MANY, {"control": 1, "drug": -4}, EVEN, NORMAL, scenario=scenario))
    seen = table[table["seen"] >= 0]
    assert table["exit"][-1] == pytest.approx(MANY / 10 + 3)
    assert counts_follow(table["seen"] == LOST, [0.75])
    assert follows(seen["value"][seen["arm"] == 0], stats.norm(1, 2).cdf)
    assert follows(seen["value"][seen["arm"] == 1], stats.norm(-4, 5).cdf)


def test_normal_draws_have_the_right_tails():
    loaded = protocol(200_000, {"a": 0}, "", NORMAL)
    draws = np.concatenate([patients_of(loaded, number)["value"] / 2 for number in range(20)])
    edges = np.array([-np.inf, -4, -3.66, -3, -2, -1, -0.2, 0, 0.2, 1, 2, 3, 3.66, 4, np.inf])
    assert counts_follow(np.digitize(draws, edges) - 1, np.diff(stats.norm.cdf(edges))[:-1])


@pytest.mark.parametrize(
    ("setting", "rate", "distribution"),
    [
        ("", 1.7, stats.poisson(1.7)),
        ("exposure = 3", 0.5, stats.poisson(1.5)),
        ("dispersion = 0.5", 2, stats.nbinom(2, 0.5)),
        ('exposure = { dist = "exponential", mean = 2 }', 1.5, stats.nbinom(1, 0.25)),
        ("", 35, stats.poisson(35)),
        ("", 5000, stats.poisson(5000)),
    ],
)
def test_counts(setting, rate, distribution):
    values = patients_of(protocol(MANY, {"a": rate}, "", f'type = "count"\nbetter = "lower"\n{setting}'))["value"]
    edges = np.unique(distribution.ppf([0.001, 0.02, 0.2, 0.4, 0.6, 0.8, 0.98, 0.999]))
    assert counts_follow(np.digitize(values, edges, right=True), np.diff(distribution.cdf(edges), prepend=0))


def test_ordinal_odds_ratio():
    table = patients_of(
        protocol(MANY, {"control": "[0.5, 0.3, 0.2]", "a": "{ odds_ratio = 2 }", "b": "[0.1, 0.8, 0.1]"}, "", ORDINAL)
    )
    for arm, chances in enumerate([[0.5, 0.3], [1 / 3, 1 / 3], [0.1, 0.8]]):
        assert counts_follow(table["value"][table["arm"] == arm], chances)


@pytest.mark.parametrize(
    ("control", "drug", "cumulative"),
    [
        ("{ median = 10 }", "{ hazard_ratio = 0.5 }", lambda t: math.log(2) * t / 20),
        ("{ median = 10, shape = 2 }", "{ hazard_ratio = 0.5 }", lambda t: 0.5 * math.log(2) * (t / 10) ** 2),
        (
            "{ hazard = 0.1 }",
            "{ hazard = [0.3, 0, 0.05], changes_at = [2, 5] }",
            lambda t: 0.3 * t.clip(0, 2) + 0.05 * (t - 5).clip(0),
        ),
        (
            "{ hazard = 0.1 }",
            "{ hazard_ratio = 0.4, after = 3 }",
            lambda t: 0.1 * t.clip(0, 3) + 0.04 * (t - 3).clip(0),
        ),
        (
            "{ median = 8, shape = 0.7 }",
            "{ hazard_ratio = 2, after = 4 }",
            lambda t: math.log(2) * (2 * (t / 8) ** 0.7 - (t.clip(0, 4) / 8) ** 0.7),
        ),
    ],
)
def test_event_times(control, drug, cumulative):
    table = patients_of(protocol(MANY, {"control": control, "drug": drug}, EVEN, SURVIVAL))
    assert follows(table["exposure"][table["arm"] == 1], lambda t: 1 - np.exp(-cumulative(t)))


def test_censoring_and_loss_compete_with_events():
    outcome = SURVIVAL + "\nfollow_up = 12\ndropout = { probability = 0.3, by = 6 }"
    table = patients_of(protocol(MANY, {"a": "{ hazard = 0.1 }"}, EVEN, outcome))
    loss = -math.log(0.7) / 6
    ended = 1 - math.exp(-12 * (0.1 + loss))
    fate = np.where(table["seen"] == LOST, 0, 2 - table["value"])
    assert counts_follow(fate, [ended * loss / (0.1 + loss), ended * 0.1 / (0.1 + loss)])


def test_event_driven_and_calendar_ends():
    truth, at_once = {"a": "{ hazard = 0.1 }"}, '[accrual]\nrate = 1e9\nprocess = "even"'
    by_events = Metrics(protocol(50, truth, at_once, SURVIVAL, "max_events = 20"))
    by_events.near(sum(10 / at_risk for at_risk in range(31, 51)), "duration")
    by_events.near(20, "events")
    by_calendar = Metrics(protocol(50, truth, EVEN, SURVIVAL, "follow_up = 5"))
    by_calendar.near(30, "duration")
    by_calendar.near(sum(1 - math.exp(-0.1 * (30 - patient / 2)) for patient in range(1, 51)), "events")


@pytest.mark.parametrize(
    ("drift", "change"),
    [
        ("40", lambda entry: 40 * (2 * entry - 1) / 99),
        ('{ shape = "step", size = -7, at = 20 }', lambda entry: -7 * (entry >= 20)),
        ('{ shape = "seasonal", size = 3, period = 12 }', lambda entry: 3 * np.sin(2 * np.pi * entry / 12)),
    ],
)
def test_drift_moves_the_same_patients(drift, change):
    steady, drifting = (
        patients_of(protocol(100, TWO, EVEN, NORMAL, scenario=text)) for text in ("", f"drift = {drift}")
    )
    assert drifting["value"] - steady["value"] == pytest.approx(change(steady["entry"]))


def test_drift_in_a_hazard():
    scenario = 'drift = { shape = "step", ratio = 3, at = 0.1 }'
    table = patients_of(protocol(MANY, {"a": "{ hazard = 0.1 }"}, EVEN, SURVIVAL, scenario=scenario))
    assert follows(table["exposure"], stats.expon(scale=1 / 0.3).cdf)


def test_assurance_has_its_closed_form():
    truth = {"control": 5, "drug": '{ difference = { dist = "normal", mean = 0.8, sd = 0.6 } }'}
    metrics = Metrics(protocol(100, truth, '[efficacy]\nprobability = "better"\nabove = 0.975', NORMAL))
    error = 2 * math.sqrt(2 / 50)
    metrics.near(stats.norm.sf(1.959964 * error, 0.8, math.hypot(error, 0.6)), "prob_efficacy")
    metrics.near(0.95, "coverage", "drug")
    metrics.near(error, "rmse", "drug")


def test_subgroups_arrive_in_their_shares_and_close_apart():
    rest = """
        [subgroups.young]
        share = 0.25
        [subgroups.old]
        share = 0.75
        [looks]
        outcomes = [80]
        [futility]
        probability = "better"
        than = 0.5
        below = 0.1
    """
    metrics = Metrics(protocol(200, {"a": "{ young = 1, old = 0 }"}, rest), 4000)
    metrics.near(60, "patients", "a / old")
    metrics.near(200, "sample_size")
    metrics.near(80 + 120 / 0.25, "duration")


@pytest.mark.parametrize("delay", ["3", '{ dist = "exponential", mean = 3 }'])
@pytest.mark.parametrize("look", ["time = [6]", "outcomes = [150]"])
def test_a_look_sees_all_that_has_happened_and_no_more(delay, look):
    loaded = protocol(600, TWO, f"[accrual]\nrate = 50\n[looks]\n{look}", f"{BINARY}\ndelay = {delay}")
    table = patients_of(loaded)
    moment, state = 6 if "time" in look else np.sort(table["exit"])[149], next(walk(job_of(loaded), 0))
    assert state["now"] == pytest.approx(moment)
    assert state["enrolled"] == (table["entry"] <= moment).sum()
    assert state["data"]["arms"]["outcomes"][:2].sum() == (table["exit"] <= moment).sum()


def test_a_patients_arrival_arm_outcome_delay_and_dropout_are_independent():
    outcome = NORMAL + '\ndropout = 0.3\ndelay = { dist = "uniform", min = 1, max = 9 }'
    rest = '[accrual]\nrate = 4\n[allocation]\nmethod = "simple"'
    tables = [
        patients_of(protocol(MANY, {"a": 0, "b": 0}, rest, text)) for text in (outcome, outcome.replace("0.3", "0"))
    ]
    lost, table = tables[0]["seen"] == LOST, tables[1]
    columns = [np.diff(table["entry"], prepend=0), table["arm"], table["value"], table["exit"] - table["entry"], lost]
    assert np.abs(np.corrcoef(columns) - np.eye(5)).max() < 4.5 / math.sqrt(MANY)


def test_each_trial_and_arm_draws_a_truth_of_its_own():
    drawn = '{ dist = "normal", mean = 0, sd = 1 }'
    job = job_of(protocol(10, {"a": drawn, "b": drawn}, "", NORMAL))
    truths = job.truths(0, 300)
    assert len(np.unique(truths)) == 600
    assert (job.truths(250, 50) == truths[250:]).all()
