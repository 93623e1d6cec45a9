"""The meta-analysis's prediction for a new trial, with the studies' links, their mean and tau all integrated out.

An average over draws would leave noise in the effective sample size and holes in the tails, and would make the prior
depend on the sampler's version. Given the mean and tau the studies are independent, so quadrature is cheap.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from trialdesign.model.evidence.distributions import Array
from trialdesign.model.evidence.studies import Studies

_NODES, _WEIGHTS = special.roots_hermitenorm(24)  # for each study's link
_TAUS, _MEANS, _FINE_MEANS, _POINTS = 48, 41, 200, 401
_NEGLIGIBLE = 20.0  # below the highest log-density


class Prediction(NamedTuple):
    """On the standardised link scale."""

    points: Array
    widths: Array  # of the cell around each point
    density: Array
    mean: float  # the posterior mean of the studies' mean
    tau: float  # and of tau

    @property
    def below(self) -> Array:
        masses = self.density * self.widths
        return np.cumsum(masses) - masses / 2

    def quantiles(self, levels: Sequence[float]) -> Array:
        return np.interp(levels, self.below, self.points)


def predict(studies: Studies) -> Prediction:
    taus, means, log_masses = _posterior(studies)
    masses = special.softmax(log_masses)
    # Where tau is less than the means' spacing, kernels that narrow would draw a comb.
    kernels = np.maximum(taus, means[:, 1] - means[:, 0])
    # The points crowd around the prediction's sharpest part. A row of means spans about 13 of their SDs.
    sharpness = masses / (kernels**2 + (np.ptp(means, axis=1) / 13) ** 2)[:, None]
    centre, core = np.average(means, weights=sharpness), min(sharpness.sum() ** -0.5, studies.prior.tau_scale)
    ends = np.array([(means[:, 0] - 5 * kernels).min(), (means[:, -1] + 5 * kernels).max()])
    first, last = np.arcsinh((ends - centre) / core)
    steps, step = np.linspace(first, last, _POINTS, retstep=True)
    points = centre + core * np.sinh(steps)
    density: Any = sum(
        np.exp(-(((points[:, None] - mean) / kernel) ** 2) / 2) @ mass / (kernel * np.sqrt(2 * np.pi))
        for mean, mass, kernel in zip(means, masses, kernels, strict=True)
    )
    return Prediction(points, core * np.cosh(steps) * step, density, (masses * means).sum(), masses.sum(axis=1) @ taus)


def _posterior(studies: Studies) -> tuple[Array, Array, Array]:
    """Taus, a row of means for each, and the log of the mass at each pair."""
    mean, mean_sd, tau_scale = studies.prior
    finest = min(studies.curves(0.0).mean(0.0, mean, mean_sd)[1], tau_scale)  # the posterior is flat in tau below it

    def over(low: float, high: float, count: int) -> tuple[Array, Array, Array]:
        steps = low + (high - low) * (np.arange(count) + 0.5) / count
        means, log_masses = np.array([_given_tau(studies, tau) for tau in finest * np.sinh(steps)]).swapaxes(0, 1)
        log_prior = np.log(np.cosh(steps)) - (finest * np.sinh(steps) / tau_scale) ** 2 / 2
        return steps, means, log_masses + log_prior[:, None]

    steps, _, log_masses = over(0.0, np.arcsinh((8 * tau_scale + 3 * studies.rough_tau) / finest), _TAUS // 2)
    low, high = _support(steps, special.logsumexp(log_masses, axis=1))
    steps, means, log_masses = over(0.0 if low == steps[0] else low, high, _TAUS)
    return finest * np.sinh(steps), means, log_masses


def _given_tau(studies: Studies, tau: float) -> tuple[Array, Array]:
    centre, spread = studies.curves(tau).mean(tau, *studies.prior[:2])
    means = centre + spread * np.sinh(np.linspace(-3.7, 3.7, _MEANS // 2))
    means = np.linspace(*_support(means, _log_density(studies, tau, means)), _MEANS)
    heights = _log_density(studies, tau, means)
    floor = heights.max() - 3 * _NEGLIGIBLE  # a spline would ring at the foot of a cliff
    fine, spacing = np.linspace(*_support(means, heights), _FINE_MEANS, retstep=True)
    return fine, CubicSpline(means, np.maximum(heights, floor))(fine) + np.log(spacing)


def _support(points: Array, log_density: Array) -> tuple[float, float]:
    places = np.flatnonzero(log_density > log_density.max() - _NEGLIGIBLE)
    return points[max(places[0] - 1, 0)], points[min(places[-1] + 1, len(points) - 1)]


def _log_density(studies: Studies, tau: float, means: Array) -> Array:
    """Of the mean and the data, given tau: adaptive Gauss–Hermite over each study's link."""
    centres, spreads = studies.curves(tau, means).effects(means[:, None], tau)
    nodes = _NODES[:, None, None]
    effects = centres + spreads * nodes
    heights = studies.log_likelihood(means[:, None] + tau * effects)[0] + (nodes**2 - effects**2) / 2
    by_study = special.logsumexp(heights + np.log(_WEIGHTS)[:, None, None], axis=0) + np.log(spreads)
    return by_study.sum(axis=1) - ((means - studies.prior.mean) / studies.prior.mean_sd) ** 2 / 2
