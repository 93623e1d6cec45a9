"""The meta-analysis's prediction and its mixture, against brute force on plain grids."""

import numpy as np
import pytest
from scipy import special, stats

from tests.evidence.builders import SPONDYLITIS, historical
from trialdesign.errors import RunError
from trialdesign.model.evidence.distributions import mixture_cumulative
from trialdesign.model.evidence.mixture import mixture_of
from trialdesign.model.evidence.prediction import predict
from trialdesign.model.evidence.studies import studies_of
from trialdesign.model.evidence.worth import elir, moments
from trialdesign.protocol.evidence import hyperprior
from trialdesign.protocol.priors import components

LEVELS = np.array([0.001, 0.025, 0.3, 0.5, 0.9, 0.999])


def fitted(prior, outcome):
    studies = studies_of(prior, outcome)
    prediction = predict(studies)
    return studies.on_link_scale(prediction.quantiles(LEVELS)), mixture_of(studies, prediction)[0]


def brute_force(likelihoods, links, mean, mean_sd, tau_scale, points):
    """The prediction's distribution function, with one grid for the mean and for each study's link."""
    total, below = 0.0, np.zeros(len(points))
    for tau in tau_scale * (np.arange(70) + 0.5) / 12:
        kernel = np.exp(-(((links[:, None] - links) / tau) ** 2) / 2)
        weights = (kernel @ likelihoods.T / kernel[len(links) // 2].sum()).prod(axis=1)
        weights *= stats.norm.pdf(links, mean, mean_sd) * stats.halfnorm.pdf(tau, scale=tau_scale)
        total, below = total + weights.sum(), below + special.ndtr((points[:, None] - links) / tau) @ weights
    return below / total


def likelihood(kind, dispersion, size, seen, links):
    if kind == "binary":
        return stats.binom.pmf(seen, size, special.expit(links))
    if kind == "normal":
        return stats.norm.pdf(seen, links, 10 / np.sqrt(size))
    mean = size * np.exp(links)
    return (
        stats.nbinom.pmf(seen, size / dispersion, 1 / (1 + dispersion * mean / size))
        if dispersion
        else stats.poisson.pmf(seen, mean)
    )


@pytest.mark.parametrize(
    ("kind", "rows", "dispersion", "span"),
    [
        ("binary", SPONDYLITIS, 0, (-6, 4)),
        ("binary", [(40, 9)], 0, (-8, 6)),
        ("binary", [(50, 0), (30, 0), (100, 0)], 0, (-20, 4)),
        ("normal", [(20, 250_003.0), (8, 249_996.0), (30, 250_010.0)], 0, (249_950, 250_050)),
        ("count", [(30, 41), (55, 48), (12, 25)], 0.8, (-4, 4)),
        ("time_to_event", [(1e6, 12), (1e5, 0), (2e6, 30)], 0, (-16, -7)),
    ],
)
def test_the_prediction_and_its_mixture_match_brute_force(kind, rows, dispersion, span):
    prior, outcome = historical(rows, kind, outcome=f"dispersion = {dispersion}" if dispersion else "")
    points, mixture = fitted(prior, outcome)
    links = np.linspace(*span, 401)
    likelihoods = np.array([likelihood(kind, dispersion, *row, links) for row in rows])
    below = brute_force(likelihoods, links, *hyperprior(prior, outcome), points)
    assert special.logit(below) == pytest.approx(special.logit(LEVELS), abs=0.02)
    mixed = mixture_cumulative(mixture, points)
    assert mixed == pytest.approx(below, abs=0.003)
    assert min(mixed[0], 1 - mixed[-1]) > 0.85 * 0.001
    assert {part.family for part in mixture} == {{"binary": "beta", "normal": "normal"}.get(kind, "gamma")}


def test_ankylosing_spondylitis_gives_the_published_figures():
    prior, outcome = historical(SPONDYLITIS, settings="mean_sd = 2, tau_scale = 1")
    _, mixture = fitted(prior, outcome)
    assert moments(mixture, outcome) == pytest.approx((0.258, 0.087), abs=5e-4)
    assert round(elir(mixture, outcome).ess) in (37, 38)
    assert round(elir(components(prior, outcome, lambda *_: mixture), outcome).ess) in (26, 27)


def test_huge_studies_leave_only_the_spread_between_them():
    rates = np.random.default_rng(3).uniform(0.2, 0.4, 50)
    points, _ = fitted(*historical([(10**9, round(10**9 * rate)) for rate in rates]))
    links = special.logit(rates)
    # With known links and flat priors the prediction is a Student-t; these priors are nearly flat.
    expected = stats.t.ppf(LEVELS, 48, links.mean(), links.std(ddof=2) * np.sqrt(1 + 1 / 50))
    assert points == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("kind", ["count", "time_to_event"])
def test_the_defaults_follow_the_unit_of_time(kind):
    rows = [(100.0, 30), (250.0, 90)]
    in_years, _ = fitted(*historical(rows, kind))
    in_minutes, _ = fitted(*historical([(525_600 * exposure, events) for exposure, events in rows], kind))
    assert in_minutes == pytest.approx(in_years - np.log(525_600), abs=1e-6)


def test_the_defaults_widen_for_studies_that_they_would_contradict():
    assert hyperprior(*historical(SPONDYLITIS)) == (0, 2, 1)
    rare = hyperprior(*historical([(10**6, 10), (10**6, 14)]))
    assert rare.mean_sd == pytest.approx(-special.logit(24.5 / 2e6) / 2, rel=1e-4)
    assert hyperprior(*historical([(100, 0.0), (100, 100.0), (100, 200.0)], "normal")).tau_scale == pytest.approx(
        50, 1e-3
    )


def test_a_long_tail_does_not_carry_the_robust_component_away():
    prior, outcome = historical([(100, 120)], "count", "tau_scale = 2")
    _, mixture = fitted(prior, outcome)
    shape, rate = components(prior, outcome, lambda *_: mixture)[-1].parameters
    assert moments(mixture, outcome)[0] > 50
    assert 1.2 < shape / rate < 10


def test_a_prediction_that_no_mixture_fits_is_an_error():
    with pytest.raises(RunError, match="lower `tau_scale` or `mean_sd`"):
        fitted(*historical([(50, 0)], settings="mean_sd = 1000"))
