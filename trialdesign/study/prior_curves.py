"""Curves of priors, on the scale of the arm's own parameter."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trialdesign.model.evidence.distributions import cumulative, from_link, quantiles, to_link
from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import OutcomeType

CELLS = 160
TAIL = 0.004  # of the whole prior, that each component may leave off either end of the plot


def curves(parts: Sequence[Component], outcome: OutcomeType) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Points, and each component's weighted density there.

    A density is the mean over a narrow cell, so that neither a spike nor a pole is lost between points.
    """
    ends = [_ends(part, outcome) for part in parts if part.weight > 2 * TAIL]
    low, high = float(np.min(ends)), float(np.max(ends))
    if outcome != "normal":
        low, high = 0.0, 1.0 if outcome == "binary" and high > 0.25 else max(high, 1e-12)
    high = max(high, low + 1e-10 * abs(low))  # or the cells would round to nothing
    edges = np.linspace(low, high, CELLS + 1)
    masses = [part.weight * np.diff(cumulative(part, to_link(edges, outcome))) for part in parts]
    return (edges[:-1] + edges[1:]) / 2, np.array(masses) / ((high - low) / CELLS)


def _ends(part: Component, outcome: OutcomeType) -> NDArray[np.float64]:
    tail = min(TAIL / part.weight, 0.25)
    links = quantiles([part], (tail, 1 - tail))
    if part.family in ("normal", "student_t"):  # heavy tails would squeeze the body of the curve out of sight
        centre, spread = part.parameters[:2]
        reach = min(8 * spread, 3) if outcome in ("count", "time_to_event") else 8 * spread
        links = np.clip(links, centre - 8 * spread, centre + reach)
    return from_link(links, outcome)
