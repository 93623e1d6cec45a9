"""Mirror tests: turning benefit round, reordering arms or changing a unit changes no result."""

import math

import pytest

from tests.trial.helpers import Metrics, protocol

RULES = """
[allocation]
{allocation}
burn_in = 24
[looks]
{looks}
[efficacy]
probability = "better"
above = 0.98
then = "stop_arm"
[futility]
probability = "better"
margin = {margin}
below = 0.15
[accrual]
rate = {rate}
"""
THOMPSON = 'rule = "thompson"\npower = 0.5\ncontrol = "match"'
WHOLE = [
    "prob_efficacy",
    "power",
    "type_1_error",
    "prob_futility",
    "prob_early_stop",
    "sample_size",
    "patients_on_inferior",
]
BY_ARM = ["patients", "prob_efficacy", "prob_futility", "coverage", "prob_selected"]


def run(outcome, truth, margin, seed=1, allocation=THOMPSON, looks="outcomes = [30, 60]", rate=2, trials=4000):
    rest = RULES.format(allocation=allocation, looks=looks, margin=margin, rate=rate)
    return Metrics(protocol(120, truth, rest, outcome), trials, seed=seed)


def assert_alike(first, second):
    for key in [*((metric, "") for metric in WHOLE), *((metric, arm) for metric in BY_ARM for arm in "ab")]:
        (one, one_error), (other, other_error) = first.rows[key], second.rows[key]
        assert one == pytest.approx(other, abs=4.5 * math.hypot(one_error, other_error) + 1e-3), key


def truth(control, better):
    return {"control": control, "a": control, "b": better}


@pytest.mark.parametrize(
    "allocation",
    [
        THOMPSON,
        'rule = "trippa"',
        'rule = "information"',
        'rule = "softmax"\ntemperature = 0.2',
        'rule = "ucb"',
        'rule = "greedy"',
    ],
)
def test_binary_direction(allocation):
    higher = run('type = "binary"\nbetter = "higher"\ndelay = 4', truth(0.3, 0.6), 0.1, 1, allocation)
    assert_alike(higher, run('type = "binary"\nbetter = "lower"\ndelay = 4', truth(0.7, 0.4), 0.1, 2, allocation))


def test_normal_direction():
    higher = run('type = "normal"\nbetter = "higher"\nsd = 2', truth(1, 2.3), 0.5)
    assert_alike(higher, run('type = "normal"\nbetter = "lower"\nsd = 2', truth(-1, -2.3), 0.5, 2))


def test_ordinal_direction():
    outcome = 'type = "ordinal"\ncategories = ["x", "y", "z"]\nbetter = '
    higher = run(outcome + '"higher"', truth("[0.5, 0.3, 0.2]", "{ odds_ratio = 3 }"), 1.25, trials=1000)
    lower = run(outcome + '"lower"', truth("[0.2, 0.3, 0.5]", f"{{ odds_ratio = {1 / 3} }}"), 0.8, 2, trials=1000)
    assert_alike(higher, lower)


@pytest.mark.parametrize(
    ("outcome", "control", "better", "margin"),
    [
        ('type = "binary"\nbetter = "higher"', 0.3, 0.6, 0.1),
        ('type = "count"\nbetter = "lower"', 2, 1.2, 0.9),
        ('type = "time_to_event"\nbetter = "longer"', "{ median = 3 }", "{ median = 6 }", 0.9),
    ],
)
def test_order_of_arms(outcome, control, better, margin):
    given = truth(control, better)
    assert_alike(run(outcome, given, margin), run(outcome, dict(reversed(given.items())), margin, 2))


@pytest.mark.parametrize(("origin", "unit"), [(1e8, 1), (0, 1e-9), (-3e11, 1e9)])
def test_origin_and_unit_of_a_measurement(origin, unit):
    def scaled(origin, unit):
        outcome = f'type = "normal"\nbetter = "higher"\nsd = {2 * unit}'
        return run(outcome, truth(origin + unit, origin + 2.3 * unit), 0.5 * unit, trials=500)

    plain, moved = scaled(0, 1), scaled(origin, unit)
    for metric in WHOLE:
        assert moved(metric) == pytest.approx(plain(metric), rel=0.01)
    assert moved("bias", "b") == pytest.approx(unit * plain("bias", "b"), abs=0.005 * unit)


@pytest.mark.parametrize("unit", [365.25, 1e-3])
def test_unit_of_time(unit):
    def scaled(unit):
        outcome = f'type = "time_to_event"\nbetter = "longer"\nfollow_up = {12 * unit}\n'
        outcome += f"dropout = {{ probability = 0.1, by = {12 * unit} }}"
        medians = truth(f"{{ median = {3 * unit} }}", f"{{ median = {6 * unit} }}")
        return run(outcome, medians, 0.9, looks=f"time = [{20 * unit}, {40 * unit}]", rate=2 / unit, trials=500)

    plain, moved = scaled(1), scaled(unit)
    for metric in [*WHOLE, "regret"]:
        assert moved(metric) == pytest.approx(plain(metric), rel=0.002)
    assert moved("duration") == pytest.approx(unit * plain("duration"), rel=0.002)
