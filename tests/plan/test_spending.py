import math
from typing import get_args

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import ndtr, ndtri

from tests.trial.helpers import NORMAL, Metrics, protocol
from trialdesign.plan.multiplicity import adjusted_levels
from trialdesign.plan.spending import Shape, spending_levels

THIRDS, FIFTHS, UNEVEN = [1 / 3, 2 / 3, 1], [0.2, 0.4, 0.6, 0.8, 1], [0.3, 0.55, 0.8, 1]

# rpact 4.4.0: getDesignGroupSequential(informationRates=, alpha=.025, sided=1, typeOfDesign="asOF", "asP", "OF", "P")
RPACT = [
    ("obrien_fleming", THIRDS, [3.7103029, 2.5114275, 1.9930475]),
    ("obrien_fleming", FIFTHS, [4.8768849, 3.3570119, 2.6802801, 2.2898168, 2.0310321]),
    ("obrien_fleming", UNEVEN, [3.9285725, 2.8078769, 2.2760981, 2.0292446]),
    ("pocock", THIRDS, [2.2794282, 2.2949111, 2.2959396]),
    ("pocock", FIFTHS, [2.4379767, 2.4268139, 2.4101941, 2.3966493, 2.3859997]),
    ("pocock", UNEVEN, [2.3118353, 2.3573092, 2.3526257, 2.3730811]),
    ("classical_obrien_fleming", THIRDS, [3.4710914, 2.4544323, 2.0040356]),
    ("classical_obrien_fleming", FIFTHS, [4.5617423, 3.2256389, 2.6337232, 2.2808712, 2.0400732]),
    ("classical_obrien_fleming", UNEVEN, [3.7149345, 2.743661, 2.2749235, 2.0347535]),
    ("classical_pocock", THIRDS, [2.2894785, 2.2894785, 2.2894785]),
    ("classical_pocock", FIFTHS, [2.4131803, 2.4131803, 2.4131803, 2.4131803, 2.4131803]),
    ("classical_pocock", UNEVEN, [2.3453946, 2.3453946, 2.3453946, 2.3453946]),
]


def z_bounds(*design):
    return -ndtri(spending_levels(*design))


def spent(shape, fractions, alpha, sides=1):
    if shape == "pocock":
        return alpha * np.log(1 + (math.e - 1) * np.asarray(fractions))
    return 2 * sides * stats.norm.sf(stats.norm.isf(alpha / sides / 2) / np.sqrt(fractions))


@pytest.mark.parametrize(("shape", "fractions", "expected"), RPACT)
def test_bounds_match_rpact(shape, fractions, expected):
    assert z_bounds(shape, fractions, 0.025) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", get_args(Shape))
def test_one_analysis_spends_everything(shape):
    assert spending_levels(shape, [1], 0.05, 2) == pytest.approx([0.025])
    assert spending_levels(shape, [1], 0.03, 1, "bonferroni", [1, 2, 1]) == pytest.approx([0.01])
    assert spending_levels(shape, [1], 0.03, 1, "dunnett", [1, 2]) == pytest.approx(
        adjusted_levels("dunnett", [1, 2], [0.03])
    )


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("first", [1e-6, 0.1, 0.9, 1 - 1e-5, 1 - 1e-9])
def test_second_bound_matches_direct_integration(first, sides):
    early, late = z_bounds("pocock", [first, 1], 0.4, sides)
    correlation, sd = math.sqrt(first), math.sqrt(1 - first)

    def crossing(z):
        return sides * math.exp(-z * z / 2) / math.sqrt(2 * math.pi) * ndtr((correlation * z - late) / sd)

    chance = integrate.quad(crossing, max(-early if sides == 2 else -9, early - 20 * sd), early, epsabs=0)[0]
    assert chance == pytest.approx(0.4 - spent("pocock", first, 0.4), rel=1e-5)


def test_looks_that_spend_next_to_nothing_change_nothing():
    plain = z_bounds("obrien_fleming", THIRDS, 0.025)
    levels = spending_levels("obrien_fleming", [1e-6, 1e-3, 0.01, 1 / 3, 1 / 3 + 1e-12, 2 / 3, 1], 0.025)
    assert levels[:3] == pytest.approx([0, 0, spent("obrien_fleming", 0.01, 0.025)], rel=1e-6, abs=0)
    assert -ndtri(levels)[[3, 5, 6]] == pytest.approx(plain, abs=1e-6)


def test_many_looks_approach_continuous_monitoring():
    # Brownian motion reaches c with the chance 2 Φ(−c); steps of length h raise c by −ζ(1/2) √(h / 2π).
    # What remains is proportional to h, and is extrapolated away.
    coarse, fine = (
        z_bounds("classical_obrien_fleming", np.arange(1, looks + 1) / looks, 0.025)[-1] + 0.5825972 / math.sqrt(looks)
        for looks in (100, 200)
    )
    assert 2 * fine - coarse == pytest.approx(stats.norm.isf(0.0125), abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_simulated_trials_spend_the_error_as_planned(seed):
    random, trials = np.random.default_rng(seed), 40_000
    shape, sides = get_args(Shape)[seed % 4], 1 + seed // 4
    steps = random.lognormal(0, 2, 12 if seed % 4 < 2 else 4)
    fractions, steps = np.cumsum(steps) / steps.sum(), steps / steps.sum()
    for ratios in ([1.0], random.choice([0.3, 1, 4], 3)):
        bounds = z_bounds(shape, fractions, 0.2, sides, "dunnett", ratios)
        control, *arms = (
            np.cumsum(random.standard_normal((trials, len(steps))) * np.sqrt(steps / size), axis=1)
            for size in [1, *ratios]
        )
        z = np.array([(arm - control) / np.sqrt(fractions * (1 + 1 / r)) for arm, r in zip(arms, ratios, strict=True)])
        crossed = np.logical_or.accumulate(((z if sides == 1 else abs(z)) > bounds).any(axis=0), axis=1).mean(axis=0)
        assert crossed[-1] == pytest.approx(0.2, abs=4 * math.sqrt(0.16 / trials))
        if not shape.startswith("classical"):
            planned = spent(shape, fractions, 0.2, sides)
            assert (abs(crossed - planned) < 4 * np.sqrt(planned / trials) + 1 / trials).all()


@pytest.mark.parametrize(
    ("arms", "alpha", "sides", "expected"),
    [
        (2, 0.05, 1, 1.92),
        (5, 0.05, 1, 2.23),
        (9, 0.05, 1, 2.42),
        (3, 0.01, 1, 2.68),
        (2, 0.05, 2, 2.21),
        (5, 0.05, 2, 2.51),
    ],
)
def test_dunnett_matches_his_tables_for_known_variance(arms, alpha, sides, expected):
    assert z_bounds("pocock", [1], alpha, sides, "dunnett", [1] * arms) == pytest.approx([expected], abs=0.005)


def chance_of_any_crossing(ratios, fractions, bounds):
    loadings = np.sqrt(np.divide(ratios, np.add(ratios, 1)))
    arms = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    looks = np.sqrt(np.minimum.outer(fractions, fractions) / np.maximum.outer(fractions, fractions))
    normal = stats.multivariate_normal(cov=np.kron(arms, looks), seed=1, maxpts=300_000)
    return 1 - normal.cdf(np.tile(bounds, len(ratios)))


def test_dunnett_matches_the_multivariate_normal():
    ratios, levels = [0.4, 1, 9], [0.01, 0.2, 0.9]
    for level, adjusted in zip(levels, adjusted_levels("dunnett", ratios, levels), strict=True):
        assert chance_of_any_crossing(ratios, [1], -ndtri([adjusted])) == pytest.approx(level, abs=5e-5)
    for shape in ("obrien_fleming", "classical_pocock"):
        bounds = z_bounds(shape, [0.4, 0.7, 1], 0.05, 1, "dunnett", [0.5, 2])
        assert chance_of_any_crossing([0.5, 2], [0.4, 0.7, 1], bounds) == pytest.approx(0.05, abs=1e-4)


def test_dunnett_is_sidak_for_independent_arms_even_far_out():
    fractions = [0.001, 0.05, 0.14, 0.15, 0.2, 0.21, 1]
    bounds = z_bounds("obrien_fleming", fractions, 0.025, 1, "dunnett", [1e-9] * 3)
    assert bounds[:2] == pytest.approx(-ndtri(spent("obrien_fleming", fractions[:2], 0.025) / 3), abs=1e-6)
    classical = spending_levels("classical_pocock", fractions, 0.025, 1, "dunnett", [1e-9] * 3)
    assert classical == pytest.approx(spending_levels("classical_pocock", fractions, 1 - 0.975 ** (1 / 3)), rel=1e-4)


DUNNETT = '[efficacy]\ntest = "z"\nadjust = "dunnett"\nthen = "stop_arm"\n'


@pytest.mark.parametrize("bound", ["final = 0.025", 'spending = "pocock"\n[looks]\noutcomes = [450]'])
def test_dunnett_holds_the_error_over_subgroups_with_their_own_controls(bound):
    rest = DUNNETT + bound + "".join(f"\n[subgroups.s{index}]\nshare = 0.2" for index in range(5))
    loaded = protocol(900 if "looks" in bound else 150, dict.fromkeys(["control", *"abcde"], 0), rest, NORMAL)
    Metrics(loaded, 30_000).near(0.025, "type_1_error")


def test_dunnett_holds_the_error_where_arms_follow_each_other():
    arms = {arm: f"max_patients = 10\nopens = {{ enrolled = {20 * place} }}" for place, arm in enumerate("abcdefgh")}
    arms["a"] = "max_patients = 10"
    loaded = protocol(160, dict.fromkeys(["control", *arms], 0), DUNNETT + "final = 0.025", NORMAL, arms=arms)
    Metrics(loaded, 30_000).near(0.025, "type_1_error")


def test_stated_levels():
    assert adjusted_levels("none", [1, 1], [0.01, 0.04]) == [0.01, 0.04]
    assert adjusted_levels("bonferroni", [1, 3], [0.01, 0.04]) == [0.005, 0.02]
    assert adjusted_levels("dunnett", [2], [0.04]) == [0.04]
    assert adjusted_levels("dunnett", [1, 1], [0, 1e-200, 1]) == pytest.approx([0, 5e-201, 1], rel=1e-6, abs=0)
    # With equal allocation, the control is the highest of four arms one time in four.
    assert adjusted_levels("dunnett", [1, 1, 1], [0.75]) == pytest.approx([0.5])


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        (("pocock", [], 0.025), "fractions"),
        (("pocock", [0, 1], 0.025), "fractions"),
        (("pocock", [0.5, 0.5, 1], 0.025), "fractions"),
        (("pocock", [0.5, 0.9], 0.025), "fractions"),
        (("pocock", [1], math.nan), "alpha"),
        (("pocock", [1], 0.025, 3), "sides"),
        (("pocock", [1], 0.025, 1, "holm"), "holm"),
        (("pocock", [1], 0.025, 1, "dunnett", [1, 0]), "ratio"),
    ],
)
def test_bad_designs_are_refused(design, cause):
    with pytest.raises(ValueError, match=cause):
        spending_levels(*design)
