"""Roughly where an independent cell's posterior lies on the link scale. Only the speed of sampling rests on this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from trialdesign.model.definition.likelihood import rough_likelihood
from trialdesign.model.definition.structure import Values
from trialdesign.model.evidence.distributions import is_proper, landmark
from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import Outcome


class Landmark(NamedTuple):
    centre: float
    spread: float


def is_improper(part: Component) -> bool:
    return not is_proper(part)


def of_prior(part: Component) -> Landmark:
    return Landmark(*landmark(part))


def very_wide(outcome: Outcome, values: Values) -> Landmark:
    """What stands for an improper prior that has met no data."""
    return Landmark(0.0, 1e6 * (outcome.sd + np.abs(values["mean"]).max()) if outcome.sd else 100.0)


def mixed(marks: list[Landmark], weights: Sequence[float]) -> Landmark:
    """The mean and SD of their mixture."""
    centres, spreads = np.transpose(marks)
    mean = np.average(centres, weights=weights)
    return Landmark(mean, np.sqrt(np.average(spreads**2 + (centres - mean) ** 2, weights=weights)))


def of_posterior(part: Component, outcome: Outcome, values: Values, cell: int) -> Landmark:
    """Under this one part of the prior."""
    if part.family == "beta":
        (a, b), events = part.parameters, values["events"][cell]
        return of_prior(part._replace(parameters=(a + events, b + values["outcomes"][cell] - events)))
    if part.family == "gamma":
        (shape, rate), events = part.parameters, values["events"][cell]
        worth = 1 / (1 + outcome.dispersion * events / values["outcomes"][cell]) if outcome.dispersion and events else 1
        return of_prior(part._replace(parameters=(shape + worth * events, rate + worth * values["exposure"][cell])))
    centre, precision = rough_likelihood(outcome, values, cell)
    if part.family == "flat":
        return Landmark(centre, precision**-0.5)
    prior = of_prior(part)
    total = precision + prior.spread**-2
    return Landmark(prior.centre + (centre - prior.centre) * precision / total, total**-0.5)


def overall(parts: tuple[Component, ...], outcome: Outcome, values: Values, cell: int) -> Landmark:
    """Under the whole prior."""
    if len(parts) == 1:
        return of_posterior(parts[0], outcome, values, cell)
    log_weights = np.log([part.weight for part in parts])
    centre, precision = rough_likelihood(outcome, values, cell)
    if precision:
        prior_centres, prior_spreads = np.transpose([of_prior(part) for part in parts])
        variances = prior_spreads**2 + 1 / precision
        log_weights -= ((centre - prior_centres) ** 2 / variances + np.log(variances)) / 2
    return mixed([of_posterior(part, outcome, values, cell) for part in parts], softmax(log_weights))
