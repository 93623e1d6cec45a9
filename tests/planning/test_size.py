import numpy as np
import pytest
from scipy import stats

import trialdesign as td
from tests.planning.helpers import EFFICACY, NORMAL, one_arm, two_arms
from trialdesign.protocol.resizing import resized

Z_TEST = '[efficacy]\ntest = "z"\nbelow = 0.025\n'
# rpact 4.4.0: getSampleSizeMeans(alternative=.3, stDev=1, alpha=.025, beta=.1, sided=1, normalApproximation=TRUE) and
# getSampleSizeRates(pi1=.5, pi2=.3, alpha=.025, beta=.2, sided=1, allocationRatioPlanned=2).
FIXED_SAMPLES = {
    467.0: (two_arms(Z_TEST, 100, NORMAL, (0, 0.3)), 0.9, 2),
    210.8: (two_arms(Z_TEST + "[allocation]\nratio = { control = 1, treatment = 2 }", 600, truth=(0.3, 0.5)), 0.8, 3),
}


@pytest.mark.parametrize("expected", FIXED_SAMPLES)
def test_a_fixed_trial_gets_the_textbook_size(expected):
    protocol, power, block = FIXED_SAMPLES[expected]
    result = td.size(protocol, power=power, trials=6_000)
    assert result.max_patients == pytest.approx(expected, rel=0.05)
    assert result.interval[0] < result.max_patients < result.interval[1] < 1.06 * result.max_patients
    assert result.max_patients % block == 0
    assert td.parse(result.protocol.text).designs["proposed"].trial.max_patients == result.max_patients


def test_sizes_centre_on_the_closed_form_and_take_few_runs():
    exact = 4 * (stats.norm.isf(0.025) + stats.norm.ppf(0.9)) ** 2 / 0.5**2
    protocol = two_arms(Z_TEST, 100, NORMAL, (0, 0.5))
    results = [td.size(protocol, trials=1_000, seed=seed) for seed in range(1, 9)]
    error = np.mean([each.interval[1] - each.interval[0] for each in results]) / 2 / 1.96
    assert abs(np.mean([each.max_patients for each in results]) - 1 - exact) < 2.5 * error / np.sqrt(8)  # blocks of 2
    assert sum(each.interval[0] <= exact <= each.interval[1] for each in results) >= 7
    assert np.mean([(each.curve["pass"] == "fine").sum() for each in results]) <= 3


def test_a_spending_function_that_holds_alpha_is_kept():
    rest = '[looks]\noutcomes = [30, 60]\n[efficacy]\ntest = "z"\nspending = "obrien_fleming"\n'
    result = td.size(two_arms(rest, 90, NORMAL, (0, 0.5)), trials=3_000)
    assert result.protocol.designs["proposed"].efficacy[0].spending == "obrien_fleming"
    times = np.array([1, 2, 3]) / 3
    correlation = np.sqrt(np.minimum.outer(times, times) / np.maximum.outer(times, times))
    critical = stats.norm.isf(result.bounds.calibrated)
    low, high = (
        1 - stats.multivariate_normal(0.25 * np.sqrt(size * times), correlation, seed=1).cdf(critical)
        for size in result.interval
    )
    assert low < 0.9 < high


def test_a_spending_function_that_misses_alpha_is_calibrated():
    rest = '[looks]\noutcomes = [20]\n[efficacy]\ntest = "z"\nspending = "pocock"\n'
    wider = "[scenarios.null]\ntruth = { control = 0, treatment = 0 }\nsd = 1.3"
    result = td.size(two_arms(rest + wider, 40, NORMAL, (0, 1)), trials=500)
    assert result.protocol.designs["proposed"].efficacy[0].spending is None
    assert (result.bounds.calibrated < result.bounds.stated / 2).all()


def test_the_first_tooth_of_a_discrete_outcome_is_found():
    def power(size):
        return stats.binom.sf(stats.binom.isf(0.05, size, 0.1), size, 0.3)

    result = td.size(
        one_arm('[efficacy]\nprobability = "better"\nthan = 0.1\nabove = 0.9', 40, 0.3), power=0.75, trials=5_000
    )
    assert result.max_patients == next(size for size in range(1, 60) if power(size) >= 0.75)
    assert result.falls_short[:3] == tuple(size for size in range(21, 27) if power(size) < 0.75) == (21, 22, 23)


def test_it_says_when_power_levels_off_below_the_target():
    drawn = '{ dist = "normal", mean = 0.3, sd = 1 }'  # so power cannot pass 62%
    result = td.size(two_arms(EFFICACY, 20, NORMAL, (0, drawn)), trials=500, limit=100)
    assert (result.max_patients, result.protocol, result.curve.max_patients.max()) == (None, None, 100)


@pytest.mark.parametrize(
    ("options", "words"), [({"power": 90}, "write 0.9 for 90%"), ({"scenarios": "null"}, "is a null scenario")]
)
def test_a_bad_request_is_refused(options, words):
    with pytest.raises(td.RequestError, match=words):
        td.size(two_arms(), **options)


def test_all_that_is_counted_in_patients_scales():
    rest = f"""{EFFICACY}
[accrual]
rate = 2
[allocation]
rule = "epsilon_greedy"
epsilon = {{ start = 1, floor = 0.1, over = 50 }}
burn_in = 10
update_every = 5
window = 30
[looks]
outcomes = {{ start = 25, every = 25 }}
[designs.timed]
trial = {{ max_patients = 200, max_events = 40 }}
looks.time = [50, 103]
"""
    protocol = two_arms(rest, 100, 'type = "binary"\nbetter = "higher"\ndelay = 8')
    own, timed, _ = resized(protocol, "proposed", 130).designs.values()
    assert own.schedule == ("outcomes", (33, 65, 98))
    allocation = own.allocation
    assert (allocation.burn_in, allocation.window, allocation.epsilon.over, allocation.update_every) == (12, 39, 65, 5)
    assert (timed.trial.max_patients, timed.trial.max_events, timed.schedule) == (260, 52, ("time", (65, 133)))
