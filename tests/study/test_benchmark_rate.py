import pytest
from scipy import stats

from tests.report.runs import BINARY, protocol
from trialdesign.protocol import parse
from trialdesign.study.benchmark_rate import lai_robbins_rate


def rate(outcome, scenario):
    loaded = parse(protocol(outcome, f"[arms.a]\n[arms.b]\n[arms.c]\n[scenarios.s]\n{scenario}"))
    return lai_robbins_rate(loaded.designs["proposed"], loaded.scenarios["s"])


@pytest.mark.parametrize(("better", "best", "others"), [("higher", 0.7, (0.2, 0.5)), ("lower", 0.2, (0.5, 0.7))])
def test_binary_against_scipy(better, best, others):
    expected = sum(abs(best - p) / stats.entropy([p, 1 - p], [best, 1 - best]) for p in others)
    found = rate(f'type = "binary"\nbetter = "{better}"', "truth = { a = 0.2, b = 0.7, c = 0.5 }")
    assert found == pytest.approx(expected)


def test_normal_is_twice_each_inferior_arms_variance_over_its_gap():
    outcome, truth = 'type = "normal"\nbetter = "lower"\nsd = 3', "truth = { a = 1, b = 0, c = 4 }"
    assert rate(outcome, truth) == pytest.approx(2 * 9 / 1 + 2 * 9 / 4)
    assert rate(outcome, truth + "\nsd = { a = 2, b = 7, c = 5 }") == pytest.approx(2 * 4 / 1 + 2 * 25 / 4)


@pytest.mark.parametrize(
    ("outcome", "scenario"),
    [
        (BINARY, "truth = { a = 0.2, b = 0.7, c = 0.7 }"),
        (BINARY, "truth = { a = 0.2, b = 1, c = 0.7 }"),
        (BINARY, "truth = { a = 0.2, b = 0.7, c = 0.5 }\ndrift = 0.1"),
        (BINARY, 'truth = { a = 0.2, b = 0.7, c = { dist = "beta", a = 1, b = 3 } }'),
        ('type = "count"\nbetter = "lower"', "truth = { a = 1, b = 2, c = 3 }"),
    ],
)
def test_none_where_the_theorem_says_nothing(outcome, scenario):
    assert rate(outcome, scenario) is None
