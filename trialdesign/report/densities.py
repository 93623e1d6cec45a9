"""Curves of priors, on the scale of the arm's own parameter."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import OutcomeType

CELLS = 160
TAIL = 0.004  # of the whole prior, that each component may leave off either end of the plot


def is_proper(part: Component) -> bool:
    return part.family != "flat" and not (part.family == "gamma" and part.parameters[1] == 0)


def curves(parts: Sequence[Component], outcome: OutcomeType) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points, and each component's weighted density there.

    A density is the mean over a narrow cell, so that neither a spike nor a pole is lost between points.
    """
    tails = [min(TAIL / part.weight, 0.25) for part in parts]
    ends = [_quantiles(part, np.array([tail, 1 - tail]), outcome) for part, tail in zip(parts, tails, strict=True)]
    low, high = np.min(ends), np.max(ends)
    if outcome != "normal":
        low, high = 0.0, 1.0 if outcome == "binary" and high > 0.25 else max(high, 1e-12)
    edges = np.linspace(low, high, CELLS + 1)
    masses = [part.weight * np.diff(_cumulative(part, edges, outcome)) for part in parts]
    return (edges[:-1] + edges[1:]) / 2, np.array(masses) / ((high - low) / CELLS)


def _cumulative(part: Component, values: NDArray[np.float64], outcome: OutcomeType) -> NDArray[Any]:
    first, second, *df = part.parameters
    if part.family == "beta":
        return special.betainc(first, second, values)
    if part.family == "gamma":
        return special.gammainc(first, second * values)
    with np.errstate(divide="ignore"):
        linked = values if outcome == "normal" else special.logit(values) if outcome == "binary" else np.log(values)
    standard = (linked - first) / second
    return special.stdtr(df[0], standard) if df else special.ndtr(standard)


def _quantiles(part: Component, levels: NDArray[np.float64], outcome: OutcomeType) -> NDArray[Any]:
    first, second, *df = part.parameters
    if part.family == "beta":
        return special.betaincinv(first, second, levels)
    if part.family == "gamma":
        return special.gammaincinv(first, levels) / second
    # Heavy tails would squeeze the body of the curve out of sight.
    linked = first + second * np.clip(special.stdtrit(df[0], levels) if df else special.ndtri(levels), -8, 8)
    if outcome == "normal":
        return linked
    return special.expit(linked) if outcome == "binary" else np.exp(np.minimum(linked, min(first + 3, 300)))
