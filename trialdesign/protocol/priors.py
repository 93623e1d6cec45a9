"""Analysis priors as written, and each arm's prior as a plain mixture."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from trialdesign.protocol.base import OpenProbability, Positive, Probability, Table
from trialdesign.protocol.world import Outcome, mean_duration


class Component(NamedTuple):
    """One part of a mixture prior.

    beta: (a, b). gamma: (shape, rate); a rate of 0 is improper. normal: (mean, sd) on the link scale,
    that is of the log odds, the log rate or the mean. student_t: (mean, scale, df). flat: ().
    """

    weight: float
    family: Literal["beta", "gamma", "normal", "student_t", "flat"]
    parameters: tuple[float, ...]


class _Prior(Table):
    weight: Probability | None = None  # inside a mixture only
    robust: Probability = 0.0  # outside a mixture only


class Beta(_Prior):
    dist: Literal["beta"]
    a: Positive | None = None
    b: Positive | None = None
    mean: OpenProbability | None = None
    ess: Positive | None = None


class Gamma(_Prior):
    dist: Literal["gamma"]
    shape: Positive
    rate: Positive


class Normal(_Prior):
    dist: Literal["normal", "logit_normal", "lognormal"]
    mean: float
    sd: Positive


class StudentT(_Prior):
    dist: Literal["student_t"]
    df: Positive
    mean: float
    scale: Positive


Distribution = Annotated[Beta | Gamma | Normal | StudentT, Field(discriminator="dist")]


class Study(Table):
    """What one arm of an earlier study saw."""

    name: str | None = None
    patients: Annotated[int, Field(ge=1, le=10**9)] | None = None
    events: Annotated[int, Field(ge=0, le=10**9)] | None = None
    exposure: Positive | None = None  # of all its patients together
    mean: float | None = None
    sd: Positive | None = None  # of one patient's outcome
    se: Positive | None = None  # of the mean


class FromStudies(_Prior):
    studies: str | tuple[Study, ...]  # once loaded, never a path
    source: tuple[str, ...] = ()  # not a key: the file that they were read from, then remarks on reading it

    @property
    def rows(self) -> tuple[Study, ...]:
        assert not isinstance(self.studies, str), "loading reads the file"
        return self.studies


class Historical(FromStudies):
    """A random-effects meta-analysis's prediction for a new trial. Its settings are on the link scale."""

    dist: Literal["historical"]
    mean: float | None = None
    mean_sd: Positive | None = None
    tau_scale: Positive | None = None
    robust: Probability = 0.2


class Power(FromStudies):
    """The default prior, updated by the studies' likelihood raised to the power `fraction`."""

    dist: Literal["power"]
    fraction: Annotated[float, Field(gt=0, le=1)]


class Elicited(_Prior):
    """Give the first three, or the last two."""

    dist: Literal["elicited"]
    most_likely: float | None = None
    between: tuple[float, ...] | None = None
    probability: OpenProbability | None = None
    quantiles: tuple[float, ...] | None = None
    probabilities: tuple[OpenProbability, ...] | None = None


Evidence = Historical | Power | Elicited
Part = Annotated[Beta | Gamma | Normal | StudentT | Evidence, Field(discriminator="dist")]


class Mixture(Table):
    mixture: tuple[Part, ...]
    robust: Probability = 0.0


Prior = Part | Mixture
Fitter = Callable[[Evidence, Outcome], Sequence[Component]]  # the weights that it gives sum to 1

# Each default is unchanged by a change of unit, origin or direction.
DEFAULTS = {
    "binary": Component(1.0, "beta", (1.0, 1.0)),
    "normal": Component(1.0, "flat", ()),
    "count": Component(1.0, "gamma", (0.5, 0.0)),
    "time_to_event": Component(1.0, "gamma", (0.5, 0.0)),
}


def parts_of(prior: Prior | None) -> tuple[Part, ...]:
    return () if prior is None else prior.mixture if isinstance(prior, Mixture) else (prior,)


def _unfitted(evidence: Evidence, _outcome: Outcome) -> Sequence[Component]:
    raise TypeError(f"a {evidence.dist} prior has no components until it is fitted; call model.priors.arm_prior")


def components(prior: Prior | None, outcome: Outcome, fit: Fitter = _unfitted) -> tuple[Component, ...]:
    """The prior as a mixture whose weights are positive and sum to 1, with the robust part last."""
    if prior is None:
        return (DEFAULTS[outcome.type],)
    stated: list[Component] = []
    for part in (part for part in parts_of(prior) if part.weight != 0):
        if isinstance(part, Evidence):
            stated += [each._replace(weight=each.weight * (part.weight or 1.0)) for each in fit(part, outcome)]
        else:
            stated.append(component(part))
    total = sum(part.weight for part in stated)
    stated = [part._replace(weight=part.weight / total) for part in stated]
    mixed = [part._replace(weight=part.weight * (1 - prior.robust)) for part in stated]
    if prior.robust:
        mixed.append(_vague(prior, stated, outcome))
    return tuple(part for part in mixed if part.weight > 0)


def component(part: Beta | Gamma | Normal | StudentT) -> Component:
    weight = 1.0 if part.weight is None else part.weight
    match part:
        case Beta(a=float(a), b=float(b)):
            return Component(weight, "beta", (a, b))
        case Beta(mean=float(mean), ess=float(ess)):
            return Component(weight, "beta", (mean * ess, (1 - mean) * ess))
        case Gamma():
            return Component(weight, "gamma", (part.shape, part.rate))
        case Normal():
            return Component(weight, "normal", (part.mean, part.sd))
        case StudentT():
            return Component(weight, "student_t", (part.mean, part.scale, part.df))
    raise ValueError("a beta distribution needs a and b, or mean and ess")


def _vague(prior: Prior, stated: list[Component], outcome: Outcome) -> Component:
    """One patient's worth at the stated prior's mean: for event times, a patient followed to the event."""
    weight = prior.robust
    if outcome.type == "binary":
        return Component(weight, "beta", (1.0, 1.0))
    if outcome.type == "normal":
        assert outcome.sd is not None
        return Component(weight, "normal", (sum(part.weight * part.parameters[0] for part in stated), outcome.sd))
    mean = sum(part.weight * _mean_rate(part) for part in stated)
    if any(isinstance(part, Historical) for part in parts_of(prior)):  # a long tail can put its mean anywhere
        mean = min(mean, 2 * math.exp(sum(part.weight * math.log(_mean_rate(part)) for part in stated)))
    exposure = mean_duration(outcome.exposure) if outcome.type == "count" else 1 / mean
    return Component(weight, "gamma", (mean * exposure, exposure))


def _mean_rate(part: Component) -> float:
    first, second = part.parameters
    return first / second if part.family == "gamma" else math.exp(min(first + second**2 / 2, 100))
