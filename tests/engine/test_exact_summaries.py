import numpy as np
import pytest
from scipy import special, stats

from tests.engine import exact_reference as reference
from tests.engine.exact_reference import Case, beta, gamma, normal, student
from trialdesign.engine.solver import DRAW, DRAW_SD, FUTURE, IDENTITY, LOG, LOGIT, MEAN, VARIANCE
from trialdesign.model.solvers.exact import log_density

SD = {"sd": 2.0}
MIXED_RISK = {"mixture": [beta(3, 27, weight=0.6), normal(1, 0.5, "logit_normal", weight=0.4)]}
MIXED_RATE = {"mixture": [gamma(9, 3, weight=0.6), normal(-1, 0.5, "lognormal", weight=0.4)]}
ARMS = {
    "beta": ("binary", (beta(0.5, 2), 12, 3), {}),
    "robust beta": ("binary", (beta(30, 70, robust=0.2), 20, 12), {}),
    "tiny shapes": ("binary", (beta(0.001, 0.001), 20_000, 20_000), {}),
    "log odds": ("binary", (normal(-1, 2, "logit_normal"), 5, 0), {}),
    "vague log odds": ("binary", (normal(0, 100, "logit_normal"), 0, 0), {}),
    "mixed risk": ("binary", (MIXED_RISK, 6, 2), {}),
    "flat": ("normal", (None, 6, 9, 14), SD),
    "known SD": ("normal", (normal(-1, 0.5, robust=0.3), 6, 9, 14), {**SD, "sd_known": True}),
    "normal prior": ("normal", (normal(-1, 3), 1, 9, 0), SD),
    "two peaks": ("normal", (student(3, 0, 0.5), 3, 60, 2), SD),
    "gamma": ("count", (None, 4, 3, 0, 6), {}),
    "log rate": ("time_to_event", (normal(-1, 3, "lognormal"), 0, 0, 0, 6), {}),
    "log rate, no data": ("count", (normal(-1, 0.7, "lognormal"), 0), {}),
    "mixed rate": ("count", (MIXED_RATE, 2, 2, 0, 2), {}),
    "overdispersed": ("count", (None, 9, 14, 0, 18), {"dispersion": 0.8, "exposure": 2.0}),
    "overdispersed gamma": ("count", (gamma(2, 0.1), 3, 14, 0, 6), {"dispersion": 0.8, "exposure": 2.0}),
}
SCALES = {"binary": (IDENTITY, LOG, LOGIT), "normal": (IDENTITY,)}


def one_arm(name):
    kind, arm, outcome = ARMS[name]
    case = Case(kind, [arm], **outcome)
    return case, case.posteriors()[0]


def assert_moments(case, scale):
    means, variances = case.ask(MEAN, scale=scale), case.ask(VARIANCE, scale=scale)
    for posterior, mean, variance in zip(case.posteriors(), means, variances, strict=True):
        if variance < 1e8:  # the reference's mesh ends too soon for heavier tails
            wanted = posterior.expect(lambda x, arm=posterior: arm.value(x, scale))
            spread = posterior.expect(lambda x, arm=posterior, at=wanted: (arm.value(x, scale) - at) ** 2)
            assert abs(mean - wanted) < 1e-7 * np.sqrt(spread)
            assert variance == pytest.approx(spread, rel=1e-7, abs=0)


@pytest.mark.parametrize("name", ARMS)
def test_moments(name):
    case, _ = one_arm(name)
    for scale in SCALES.get(ARMS[name][0], (IDENTITY, LOG)):
        assert case.ask(VARIANCE, scale=scale) < 1e8
        assert_moments(case, scale)


def test_moments_of_random_cases():
    rng = np.random.default_rng(7)
    for _ in range(60):
        case = reference.random_case(rng, 2)
        assert_moments(case, reference.random_margin(rng, case)[0])


def test_moments_that_heavy_tails_make_infinite():
    case = Case("normal", [(None, 1, 3.0), (None, 2, 3.0, 1.0), (student(1, 4, 2), 0)], **SD)
    assert list(case.ask(MEAN)) == [3, 1.5, 4]
    assert list(case.ask(VARIANCE)) == [np.inf] * 3
    case = Case("count", [(None, 1, 3, 0, 1), (None, 2, 3, 0, 2)], dispersion=1.0)
    assert case.ask(MEAN) == pytest.approx([np.inf, 7])
    assert list(case.ask(VARIANCE)) == [np.inf] * 2


@pytest.mark.parametrize("name", ARMS)
def test_log_density_up_to_a_constant(name):
    case, posterior = one_arm(name)
    points = posterior.mesh[np.searchsorted(posterior.below, [1e-6, 0.1, 0.5, 0.9, 0.999])]
    assert np.ptp(log_density(case.design, case.data, 0, points) - posterior.log_density(points)) < 1e-8


def test_log_density_of_an_improper_posterior():
    case = Case("count", [(None, 3, 2, 0, 3), (None, 0)])
    assert np.diff(log_density(case.design, case.data, 1, np.array([-1.0, 3.0]))) == pytest.approx(2)


@pytest.mark.parametrize("name", sorted(ARMS.keys() - {"tiny shapes", "vague log odds"}))  # their draws round to 1
def test_draws_follow_the_posterior(name):
    case, posterior = one_arm(name)
    draws = np.concatenate([case.ask(DRAW, key=key) for key in range(4000)])
    link = {LOGIT: special.logit, LOG: np.log, IDENTITY: np.array}[posterior.link]
    assert stats.kstest(link(draws), posterior.cdf).pvalue > 1e-3
    assert case.ask(DRAW, key=5) == draws[5]


def test_a_joint_draw_of_means_and_sds():
    """Under a flat prior the variance is (sd² + squares) / χ²(n), and given it the mean is normal."""
    case = Case("normal", [(None, 4, 10, 7), (None, 4, 10, 7), (None, 0)], **SD)
    means, sds = (np.array([case.ask(quantity, key=key) for key in range(3000)]) for quantity in (DRAW, DRAW_SD))
    assert stats.kstest(11 / sds[:, 0] ** 2, stats.chi2(4).cdf).pvalue > 1e-3
    assert stats.kstest((means[:, 0] - 2.5) * 2 / sds[:, 0], special.ndtr).pvalue > 1e-3
    assert stats.spearmanr(means[:, 0], means[:, 1]).pvalue > 1e-3
    assert np.isnan(means[:, 2]).all()
    assert Case("normal", [(None, 4, 10, 7)], sd=2.0, sd_known=True).ask(DRAW_SD) == 2


def future(case, size):
    case.ask(FUTURE, shift=size)
    lowest, number = map(int, case.out[:2])
    return np.arange(lowest, lowest + number), case.out[2 : 2 + number]


@pytest.mark.parametrize("size", [0, 1, 30])
@pytest.mark.parametrize("name", ["beta", "robust beta", "log odds", "mixed risk", "gamma", "mixed rate"])
def test_future_totals(name, size):
    case, posterior = one_arm(name)
    totals, masses = future(case, size)
    assert masses.sum() == pytest.approx(1, abs=1e-11)

    def likelihood(total, x):
        value = posterior.value(x, IDENTITY)
        return (
            stats.binom.pmf(total, size, value) if posterior.link == LOGIT else stats.poisson.pmf(total, size * value)
        )

    for total, mass in list(zip(totals, masses, strict=True))[:40:4]:
        assert mass == pytest.approx(posterior.expect(lambda x, total=total: likelihood(total, x)), abs=1e-9)


def test_future_totals_of_large_and_lopsided_arms():
    totals, masses = future(Case("binary", [(None, 50_000, 20_000)]), 100_000)
    assert masses == pytest.approx(stats.betabinom.pmf(totals, 100_000, 20_001, 30_001), rel=1e-8)
    assert masses.sum() == pytest.approx(1, abs=1e-9)
    totals, masses = future(Case("binary", [(beta(0.001, 0.002), 0, 0)]), 50)
    assert masses == pytest.approx(stats.betabinom.pmf(np.arange(51), 50, 0.001, 0.002), rel=1e-9)


def test_no_future_totals_where_they_do_not_fit_or_apply():
    for case in (
        Case("binary", [(None, 2, 1)]),
        Case("count", [(None, 0)]),
        one_arm("overdispersed")[0],
        one_arm("flat")[0],
    ):
        assert len(future(case, 10_000)[0]) == 0
