import numpy as np
import pytest
from scipy import special, stats

from trialdesign.protocol.priors import Component
from trialdesign.study.prior_curves import curves


@pytest.mark.parametrize(
    ("outcome", "family", "parameters", "density"),
    [
        ("binary", "beta", (3, 9), stats.beta(3, 9).pdf),
        ("binary", "beta", (4, 900), stats.beta(4, 900).pdf),
        ("binary", "normal", (-1, 0.5), lambda p: stats.norm(-1, 0.5).pdf(special.logit(p)) / (p * (1 - p))),
        ("count", "gamma", (5, 40), stats.gamma(5, scale=1 / 40).pdf),
        ("time_to_event", "normal", (-2, 0.4), stats.lognorm(0.4, scale=np.exp(-2)).pdf),
        ("normal", "normal", (-30, 7), stats.norm(-30, 7).pdf),
        ("normal", "student_t", (5, 2, 3), stats.t(3, 5, 2).pdf),
    ],
)
def test_against_scipy(outcome, family, parameters, density):
    points, (heights,) = curves([Component(1.0, family, parameters)], outcome)
    assert heights == pytest.approx(density(points), abs=0.005 * heights.max())
    assert heights.sum() * (points[1] - points[0]) > 0.99


def test_a_spike_and_a_pole_keep_their_weights():
    points, heights = curves([Component(0.7, "beta", (3e5, 7e5)), Component(0.3, "beta", (0.01, 0.5))], "binary")
    assert heights.sum(axis=1) * (points[1] - points[0]) == pytest.approx([0.7, 0.3])


@pytest.mark.parametrize(("family", "parameters"), [("gamma", (0.001, 0.001)), ("normal", (0, 1000))])
def test_vague_priors_stay_finite(family, parameters):
    points, heights = curves([Component(1.0, family, parameters)], "count")
    assert np.isfinite(points).all() and np.isfinite(heights).all() and heights.max() > 0
