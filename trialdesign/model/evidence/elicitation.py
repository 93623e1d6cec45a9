"""The distribution that fits an expert's statement."""

import math
from functools import lru_cache

import numpy as np
from scipy import optimize, special

from trialdesign.errors import RequestError
from trialdesign.model.evidence.distributions import Array, cumulative, to_link
from trialdesign.model.evidence.mixture import CONJUGATE, conjugate
from trialdesign.protocol.priors import Component, Elicited
from trialdesign.protocol.world import OutcomeType

_MISFIT = 0.05  # of a stated probability; in a tail, it may not be out by more than half of itself either


@lru_cache(maxsize=256)
def elicited(prior: Elicited, kind: OutcomeType) -> Component:
    """Raises RequestError if no distribution of the outcome's families fits."""
    if prior.quantiles and prior.probabilities:
        return _from_quantiles(np.array(prior.quantiles), np.array(prior.probabilities), kind)
    assert prior.most_likely is not None and prior.between and prior.probability
    return _from_mode(prior.most_likely, np.array(prior.between), prior.probability, kind)


def _with_mode(mode: float, spread: float, kind: OutcomeType) -> Component:
    """`spread` is the SD of the normal curve with the same curvature at the mode."""
    if kind == "normal":
        return Component(1.0, "normal", (mode, spread))
    if kind == "binary":
        size = mode * (1 - mode) / spread**2
        return Component(1.0, "beta", (1 + mode * size, 1 + (1 - mode) * size))
    return Component(1.0, "gamma", (1 + (mode / spread) ** 2, mode / spread**2))


def _from_mode(mode: float, ends: Array, probability: float, kind: OutcomeType) -> Component:
    def excess(log_spread: float) -> float:
        low, high = cumulative(_with_mode(mode, math.exp(log_spread), kind), to_link(ends, kind))
        return float(high - low - probability)

    narrowest, widest = math.log(np.abs(ends - mode).min()) - 4, math.log(ends[1] - ends[0]) + 10
    # From the wide end, since the first distribution that is sure enough claims the least.
    steps = np.linspace(widest, narrowest, 60)
    first = next((place for place, step in enumerate(steps) if excess(step) > 0), 0)
    if not first:
        raise RequestError(
            f"no {CONJUGATE[kind]} distribution is most likely {mode:g} and only {probability:.4g} sure to lie between "
            f"{ends[0]:g} and {ends[1]:g}: even a flat one is {probability + excess(widest):.3g} sure. "
            "Narrow `between`, or raise `probability`."
        )
    return _with_mode(mode, math.exp(optimize.brentq(excess, steps[first], steps[first - 1])), kind)


def _from_quantiles(values: Array, probabilities: Array, kind: OutcomeType) -> Component:
    """The conjugate family if it fits, and else a normal distribution on the link scale."""
    links, deviates = to_link(values, kind), special.ndtri(probabilities)
    spread, centre = np.polyfit(deviates, links, 1)
    closest = []
    for family in dict.fromkeys([CONJUGATE[kind], "normal"]):

        def part(free: Array, family: str = family) -> Component:
            parameters = conjugate(family, centre + spread * free[0], spread * math.exp(free[1]))
            return Component(1.0, family, tuple(map(float, parameters)))  # type: ignore[arg-type]

        def misfit(free: Array) -> Array:
            implied = np.clip(cumulative(part(free), links), 1e-15, 1 - 1e-15)
            return (special.ndtri(implied) - deviates) * np.sqrt(np.minimum(probabilities, 1 - probabilities))

        best = part(optimize.least_squares(misfit, [0.0, 0.0], bounds=(-20, 20), xtol=1e-12, gtol=1e-14).x)
        implied = cumulative(best, links)
        allowed = np.minimum(_MISFIT, np.minimum(probabilities, 1 - probabilities) / 2)
        if (worst := np.max(np.abs(implied - probabilities) / allowed)) <= 1:
            return best
        closest.append((worst, implied.tolist()))
    chances = ", ".join(f"{chance:.3g} below {value:g}" for chance, value in zip(min(closest)[1], values, strict=True))
    raise RequestError(
        f"no single distribution fits the stated quantiles; the closest has {chances}. "
        "Revise them, or state a `mixture`."
    )
