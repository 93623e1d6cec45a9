"""What a prior is worth: its moments, and its effective sample size by the expected local-information ratio (ELIR).

ELIR is the prior's mean of its own information over that of one patient (Neuenschwander, Weber, Schmidli and O'Hagan,
2020). For a mixture it is the components' mean ELIR, less the mean of the variance of their scores over the same.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from trialdesign.model.evidence.distributions import Array, landmark, log_density, score
from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import Outcome, mean_duration

_STEPS = np.sinh(np.linspace(-9, 9, 20_001))  # in SDs: far enough for the slowest of tails
_WIDEST_LOG = 3.0  # past this SD, the mean of 1 / rate, and so ELIR, is set by rates that no trial could have


class Worth(NamedTuple):
    ess: float | None
    remark: str = ""


def moments(parts: Sequence[Component], outcome: Outcome) -> tuple[float, float]:
    """The mean and SD on the parameter's own scale; not finite where they do not exist."""
    means, variances = np.transpose([_moments(part, outcome) for part in parts])
    weights = np.array([part.weight for part in parts])
    with np.errstate(invalid="ignore", over="ignore"):
        mean = weights @ means
        return float(mean), float(np.sqrt(weights @ (variances + (means - mean) ** 2)))


def _moments(part: Component, outcome: Outcome) -> tuple[float, float]:
    first, second, *df = part.parameters
    if part.family == "beta":
        total = first + second
        return first / total, first * second / (total**2 * (total + 1))
    if part.family == "gamma":
        return first / second, first / second**2
    if df:
        return first if df[0] > 1 else math.nan, second**2 * df[0] / (df[0] - 2) if df[0] > 2 else math.inf
    if outcome.type == "normal":
        return first, second**2
    if outcome.type == "binary":
        links = np.union1d(_grid([part]), _STEPS)
        density, chance = np.exp(log_density("normal", part.parameters, links)), special.expit(links)
        density /= np.trapezoid(density, links)
        mean = np.trapezoid(density * chance, links)
        return mean, np.trapezoid(density * (chance - mean) ** 2, links)
    with np.errstate(over="ignore"):
        return np.exp(first + second**2 / 2), np.expm1(second**2) * np.exp(2 * first + second**2)


def log_patient_variance(link: Array | float, outcome: Outcome) -> Array:
    """The inverse of one patient's information about the link; for event times, of one event's."""
    if outcome.type == "binary":
        return -special.log_expit(link) - special.log_expit(-link)
    if outcome.type == "count":
        poisson = -link - np.log(mean_duration(outcome.exposure))
        return np.logaddexp(poisson, np.log(outcome.dispersion)) if outcome.dispersion else np.asarray(poisson)
    return np.full(np.shape(link), 2 * math.log(outcome.sd or 1.0))


def moment_ess(parts: Sequence[Component], outcome: Outcome) -> float:
    """The size of the conjugate prior with the same mean and SD."""
    mean, sd = np.array(moments(parts, outcome))
    with np.errstate(all="ignore"):
        if outcome.type == "binary":
            return float(mean * (1 - mean) / sd**2 - 1)
        link, spread = (mean, sd) if outcome.type == "normal" else (np.log(mean), sd / mean)
        return float(np.exp(log_patient_variance(link, outcome)) / spread**2)


def elir(parts: Sequence[Component], outcome: Outcome) -> Worth:
    """In patients; for event times, in events. The prior must be proper."""
    if reason := _why_none(parts, outcome):
        return Worth(None, f"ELIR does not exist: {reason}.")
    total = sum(part.weight * _own_elir(part, outcome) for part in parts) - _disagreement(parts, outcome)
    if not math.isfinite(total):
        return Worth(None, "ELIR is too large to compute.")
    if len(parts) == 1 and parts[0].family == "beta" and 1 in parts[0].parameters:
        size = sum(parts[0].parameters)
        return Worth(total, f"It is often counted as {size:.4g} patients (a + b). ELIR gives less when a or b is 1.")
    return Worth(total)


def _why_none(parts: Sequence[Component], outcome: Outcome) -> str:
    if outcome.type in ("normal", "time_to_event"):
        return ""
    if any(part.family == "beta" and min(part.parameters) < 1 for part in parts):
        return "a beta parameter is below 1, so its integral diverges"
    if len({part.parameters[0] for part in parts if part.family == "gamma" and part.parameters[0] <= 1}) > 1:
        return "two gamma shapes are 1 or less, so its integral diverges"
    if any(part.family == "normal" and part.parameters[1] > _WIDEST_LOG for part in parts):
        return "the prior is so wide that the figure would only reflect its most extreme rates"
    return ""


def _own_elir(part: Component, outcome: Outcome) -> float:
    first, second, *df = part.parameters
    if part.family == "beta":  # on the scale of the probability, as it is published
        return second * (first > 1) + first * (second > 1)
    if outcome.type == "count":
        exposure = mean_duration(outcome.exposure)
        if part.family == "gamma":
            return second / exposure + outcome.dispersion * first
        return (math.exp(second**2 / 2 - first) / exposure + outcome.dispersion) / second**2
    if outcome.type == "binary":
        return (2 + 2 * math.cosh(first) * math.exp(second**2 / 2)) / second**2
    if part.family == "gamma":
        return first
    return ((outcome.sd or 1.0) / second) ** 2 * ((df[0] + 1) / (df[0] + 3) if df else 1)


def _disagreement(parts: Sequence[Component], outcome: Outcome) -> float:
    """Pair by pair and in logarithms, since far out a vanishing density meets a patient who says nothing."""
    if len(parts) == 1:
        return 0.0
    links = _grid(parts)
    heights = [math.log(part.weight) + log_density(part.family, part.parameters, links) for part in parts]
    scores = [score(part, links) for part in parts]
    shared = log_patient_variance(links, outcome) - special.logsumexp(heights, axis=0)
    with np.errstate(divide="ignore"):
        terms = sum(
            np.exp(heights[one] + heights[other] + shared + 2 * np.log(np.abs(scores[one] - scores[other])))
            for one in range(len(parts))
            for other in range(one)
        )
    return float(np.trapezoid(terms, links))


def _grid(parts: Sequence[Component]) -> Array:
    return np.unique([centre + spread * _STEPS for centre, spread in map(landmark, parts)])
