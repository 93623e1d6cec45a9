"""The meta-analysis as arrays: each study's likelihood, and the normal curves that are like them.

Links are measured from the studies' pooled level, and a normal outcome's in units of `tau_scale`, so that the
numbers are alike at any origin and unit.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from trialdesign.model.evidence.distributions import Array
from trialdesign.protocol import evidence
from trialdesign.protocol.priors import Historical
from trialdesign.protocol.world import Outcome, OutcomeType

_MOST_STEPS = 200


class Curves(NamedTuple):
    """Log-likelihoods as `pull` × link − `precision` × link² / 2. The arithmetic serves tensors too."""

    pull: Any
    precision: Any

    def effects(self, mean: Any, tau: Any) -> tuple[Any, Any]:
        """The centre and SD of each study's distance from the mean, in units of tau."""
        kept = 1 / (1 + tau**2 * self.precision)
        return tau * kept * (self.pull - self.precision * mean), kept**0.5

    def mean(self, tau: Any, prior_mean: Any, prior_sd: Any) -> tuple[Any, Any]:
        """The centre and SD of the studies' mean."""
        kept = 1 / (1 + tau**2 * self.precision)
        precision = prior_sd**-2 + (kept * self.precision).sum(axis=-1)
        return (prior_mean / prior_sd**2 + (kept * self.pull).sum(axis=-1)) / precision, precision**-0.5


@dataclass(frozen=True)
class Studies:
    kind: OutcomeType
    origin: float
    unit: float
    values: Array  # events, or means
    sizes: Array  # patients (binary), expected events at the origin, or precisions
    dispersions: Array
    estimates: Array  # of the links, roughly
    prior: evidence.Hyperprior
    rough_tau: float

    def on_link_scale(self, standardised: Any) -> Any:
        return self.origin + self.unit * standardised

    def log_likelihood(self, links: Array) -> tuple[Array, Array, Array]:
        """Up to a constant, with its slope and its negative curvature. The last axis is the studies'."""
        if self.kind == "normal":
            gap = self.values - links
            return -self.sizes * gap**2 / 2, self.sizes * gap, np.broadcast_to(self.sizes, links.shape)
        if self.kind != "binary" and not self.dispersions.any():
            expected = self.sizes * np.exp(np.minimum(links, 300))
            return self.values * links - expected, self.values - expected, expected
        if self.kind == "binary":
            log_odds, failures = links + self.origin, self.sizes - self.values
        else:  # a negative binomial has the binomial's form
            log_odds, failures = links + np.log(self.sizes * self.dispersions), 1 / self.dispersions
        log_chance = special.log_expit(log_odds)
        chance, rest = np.exp(log_chance), np.exp(log_chance - log_odds)
        height = self.values * log_chance + failures * (log_chance - log_odds)
        return height, self.values * rest - failures * chance, (self.values + failures) * chance * rest

    def curves(self, tau: float, means: Array | None = None) -> Curves:
        """At the mode of the studies' links given tau: jointly with their mean, or in a row for each of `means`."""
        links = self.estimates if means is None else np.tile(self.estimates, (len(means), 1))
        for _ in range(_MOST_STEPS):
            _, slope, precision = self.log_likelihood(links)
            curves = Curves(slope + precision * links, precision)
            mean = curves.mean(tau, *self.prior[:2])[0] if means is None else means[:, None]
            step = mean + tau * curves.effects(mean, tau)[0] - links
            if self.kind == "normal" or np.abs(step).max() < 1e-7:
                break
            links = links + np.clip(step, -1, 1)  # a logarithm's curvature changes by at most e in such a step
        return curves


def studies_of(prior: Historical, outcome: Outcome) -> Studies:
    rows = [evidence.seen(study, outcome) for study in prior.rows]
    values, sizes, dispersions = np.array(rows, float).T
    mean, mean_sd, tau_scale = evidence.hyperprior(prior, outcome)
    origin = evidence.rough_estimate(evidence.pooled(prior.rows, outcome), outcome).link
    unit = tau_scale if outcome.type == "normal" else 1.0
    if outcome.type == "normal":
        values, sizes = (values - origin) / unit, sizes * unit**2
    elif outcome.type != "binary":
        sizes = sizes * np.exp(origin)
    estimates = (np.array([evidence.rough_estimate(row, outcome).link for row in rows]) - origin) / unit
    hyperprior = evidence.Hyperprior((mean - origin) / unit, mean_sd / unit, tau_scale / unit)
    rough_tau = evidence.rough_tau(prior.rows, outcome) / unit
    return Studies(outcome.type, origin, unit, values, sizes, dispersions, estimates, hyperprior, rough_tau)
