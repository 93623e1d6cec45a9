import math

import numba
import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import xlogy

from trialdesign.engine.frequentist import rank_test, t_test, z_test
from trialdesign.engine.log_rank import log_rank_test
from trialdesign.engine.solver import BINARY, COUNT, DATA, LOST, NORMAL, PATIENT, PENDING, SUMMARY, TIME_TO_EVENT

NAN = math.nan
z, t, rank, log_rank = (
    numba.njit(_nrt=False, error_model="numpy")(test) for test in (z_test, t_test, rank_test, log_rank_test)
)


def summary(values, exposure=0.0):
    values = np.asarray(values, float)
    squares = values.var() * len(values) if len(values) else 0.0
    return np.array([(len(values), values.sum(), squares, exposure, 0, 0)], SUMMARY)[0]


def responses(count, patients):
    return summary(np.arange(patients) < count)


NOBODY = summary([])


def maximum(function, low, high):
    return optimize.minimize_scalar(lambda x: -function(x), bounds=(low, high), options={"xatol": 1e-12}).x


def test_pooled_proportions_match_pearson():
    expected = stats.chi2_contingency([[38, 17], [17, 35]], correction=False).pvalue / 2
    assert z(BINARY, responses(38, 55), responses(17, 52), NAN, 0.0, NAN, 0.0) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("shift", [-0.6, -0.1, 1e-4, 0.25, 0.5])
@pytest.mark.parametrize(("size", "control_size"), [(7, 4), (4, 4)])
def test_farrington_manning_matches_the_maximised_likelihood_on_every_table(size, control_size, shift):
    for count, control_count in np.ndindex(size + 1, control_size + 1):
        cells = [count, size - count, control_count, control_size - control_count]
        rate = maximum(
            lambda p, cells=cells: xlogy(cells, [p, 1 - p, p - shift, 1 - p + shift]).sum(),
            max(0, shift),
            min(1, 1 + shift),
        )
        variance = rate * (1 - rate) / size + (rate - shift) * (1 - rate + shift) / control_size
        expected = stats.norm.sf((count / size - control_count / control_size - shift) / math.sqrt(variance))
        found = z(BINARY, responses(count, size), responses(control_count, control_size), NAN, shift, NAN, 0.0)
        assert found == pytest.approx(expected, abs=2e-6)


def test_closed_forms():
    tail = stats.norm.sf
    assert z(BINARY, responses(30, 100), NOBODY, 0.2, 0.7, NAN, 0.0) == pytest.approx(tail(2.5))
    assert z(NORMAL, summary([1, 2, 3, 6]), NOBODY, 1.0, 0.7, 4.0, 0.0) == pytest.approx(tail(1))
    assert z(NORMAL, summary([1, 2, 3, 6]), summary([1]), NAN, -0.5, 2.0, 0.0) == pytest.approx(tail(2.5 / 5**0.5))
    counts = summary([9, 4, 7, 4], 8.0)
    assert z(COUNT, counts, NOBODY, 2.0, 0.7, NAN, 0.0) == pytest.approx(tail(2))
    assert z(COUNT, counts, NOBODY, 2.0, 0.7, NAN, 0.75) == pytest.approx(tail(1))
    assert z(TIME_TO_EVENT, summary([], 8.0), NOBODY, 0.5, 0.7, NAN, 0.75) == pytest.approx(tail(-2))
    # Given the 30 events, the arm's are binomial with probability 2 × 8 / (2 × 8 + 16).
    assert z(COUNT, counts, summary([6], 16.0), NAN, math.log(2), NAN, 0.0) == pytest.approx(tail(9 / 7.5**0.5))


@pytest.mark.parametrize(("dispersion", "ratio"), [(0.1, 1.0), (0.8, 0.7), (5.0, 1.3)])
def test_overdispersed_counts_match_the_maximised_likelihood(dispersion, ratio):
    arm, control = np.array([0, 7, 3, 12, 1, 4, 0]), np.array([2, 0, 5, 1])

    def likelihood(counts, mean):
        return stats.nbinom.logpmf(counts, 1 / dispersion, 1 / (1 + dispersion * mean)).sum()

    mean = maximum(lambda m: likelihood(arm, ratio * m) + likelihood(control, m), 0.1, 20)
    score = (likelihood(arm, ratio * mean * math.exp(1e-5)) - likelihood(arm, ratio * mean * math.exp(-1e-5))) / 2e-5
    variance = (1 / (ratio * mean) + dispersion) / len(arm) + (1 / mean + dispersion) / len(control)
    found = z(COUNT, summary(arm, 14.0), summary(control, 8.0), NAN, math.log(ratio), NAN, dispersion)
    assert found == pytest.approx(stats.norm.sf(score * math.sqrt(variance)), abs=1e-6)


def test_t_matches_scipy():
    random = np.random.default_rng(1)
    arm, control = random.normal(1, 2, 9), random.normal(0, 1, 4)
    two = stats.ttest_ind(arm + 0.3, control, alternative="greater").pvalue
    assert t(summary(arm), summary(control), NAN, -0.3) == pytest.approx(two)
    assert t(summary(arm), NOBODY, 0.4, 9.0) == pytest.approx(stats.ttest_1samp(arm, 0.4, alternative="greater").pvalue)


def trial(arms, values, exposure=0.0):
    patients = np.zeros(len(arms), PATIENT).view(np.recarray)
    patients.arm, patients.value, patients.exposure, patients.seen = arms, values, exposure, np.arange(len(arms))
    data = np.zeros(1, DATA)
    data["enrolled"] = data["arms"]["last"] = len(arms)
    return np.asarray(patients).view(PATIENT), data[0]


def scratch(patients):
    return np.full(6 * len(patients) + 1024, NAN)


def test_rank_matches_scipy_on_the_outcomes_that_count():
    random = np.random.default_rng(2)
    arms = random.choice(3, 200, p=[0.5, 0.2, 0.3])
    patients, data = trial(arms, random.binomial(5, 0.4 + 0.03 * arms))
    patients["seen"][::7], patients["seen"][::11] = PENDING, LOST
    data["arms"]["first"][0], data["enrolled"] = 30, 180
    known = patients[:180][patients["seen"][:180] >= 0]
    arm, control = known[known["arm"] == 2], known[(known["arm"] == 0) & (known["seen"] >= 30)]
    expected = stats.mannwhitneyu(arm["value"], control["value"], use_continuity=False, alternative="greater").pvalue
    assert rank(patients, data, 2, 0, 7, scratch(patients)) == pytest.approx(expected)


TIMES = {
    "smooth": lambda random, size: random.exponential(12, size),
    "tied": lambda random, size: random.integers(0, 6, size).astype(float),
    "capped": lambda random, size: np.minimum(random.exponential(12, size), 12),
    "clustered": lambda random, size: np.where(np.arange(size) < 4, 1e3, 1 + random.permutation(size) * 1e-5),
}


@pytest.mark.parametrize("size", [12, 60, 700])
@pytest.mark.parametrize("kind", TIMES)
def test_log_rank_matches_scipy(kind, size):
    random = np.random.default_rng(size)
    for _ in range(5):
        times, arms, events = TIMES[kind](random, size), random.permutation(size) % 3, random.random(size) < 0.7
        groups = [stats.CensoredData.right_censored(times[arms == k], ~events[arms == k]) for k in (2, 0)]
        expected = stats.logrank(*groups, alternative="greater").pvalue
        patients, data = trial(arms, events, times)
        assert log_rank(patients, data, 2, 0, 0.0, scratch(patients)) == pytest.approx(expected, rel=1e-9)
        # Uncompiled, every index is checked.
        records = patients.view(np.recarray), np.rec.array(np.array([data]))[0]
        assert log_rank_test(*records, 0, 2, 0.0, scratch(patients)) == pytest.approx(1 - expected, rel=1e-9)


def test_log_rank_with_a_margin_is_the_score_test_of_the_partial_likelihood():
    random = np.random.default_rng(3)
    arms, times, events = random.random(80) < 0.3, random.exponential(5, 80), random.random(80) < 0.8

    def likelihood(effect):
        return sum(
            effect * arms[i] - np.log(np.exp(effect * arms[times >= times[i]]).sum()) for i in np.flatnonzero(events)
        )

    low, middle, high = (likelihood(0.3 + step) for step in (-1e-3, 0, 1e-3))
    expected = stats.norm.sf((high - low) / 2 / math.sqrt(2 * middle - low - high))
    patients, data = trial(arms, events, times)
    assert log_rank(patients, data, 1, 0, 0.3, scratch(patients)) == pytest.approx(expected, abs=1e-6)


def test_log_rank_sees_neither_the_future_nor_other_periods_nor_rounding_error():
    random = np.random.default_rng(4)
    rows = np.arange(300)
    arms, entry, wait = random.integers(0, 2, 300), rows // 10, random.integers(1, 20, 300)
    pending, lost = entry + wait > 27, rows % 9 == 0
    patients, data = trial(arms, pending | ~lost, np.where(pending, NAN, (entry + wait) * 0.1 - entry * 0.1))
    patients["entry"], patients["seen"] = entry * 0.1, np.where(pending, PENDING, np.where(lost, LOST, rows))
    data["now"], data["enrolled"], data["arms"]["first"][0], data["arms"]["last"][1] = 2.7, 270, 40, 250
    times = np.minimum(wait, 27 - entry)
    members = (arms == 1) & (rows < 250), (arms == 0) & (rows >= 40) & (rows < 270)
    groups = [stats.CensoredData.right_censored(times[member], (pending | lost)[member]) for member in members]
    expected = stats.logrank(*groups, alternative="greater").pvalue
    assert log_rank(patients, data, 1, 0, 0.0, scratch(patients)) == pytest.approx(expected, rel=1e-9)


def test_undefined_tests_are_nan():
    some = summary([0, 1, 1], 3.0)
    found = [
        z(outcome, *groups, NAN, 0.0, 1.0, 0.0)
        for outcome in (BINARY, NORMAL, COUNT, TIME_TO_EVENT)
        for groups in ((some, NOBODY), (NOBODY, some))
    ]
    found += [z(outcome, summary([0], 1.0), summary([0], 1.0), NAN, 0.0, NAN, 0.0) for outcome in (BINARY, COUNT)]
    found += [t(some, NOBODY, NAN, 0.0), t(NOBODY, some, NAN, 0.0), t(summary([1]), NOBODY, 0.0, 0.0)]
    found += [t(summary([1, 1]), summary([2, 2]), NAN, 0.0)]
    for arms, values in (([0, 1, 1], [0, 0, 0]), ([1, 1, 1], [0, 1, 1]), ([0, 1, 1], [1, 1, 1]), ([], [])):
        patients, data = trial(arms, values, 2.0)
        found += [
            rank(patients, data, 1, 0, 3, scratch(patients)),
            log_rank(patients, data, 1, 0, 0.0, scratch(patients)),
        ]
    assert np.isnan(found).all()
