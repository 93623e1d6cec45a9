"""A scenario's truth as numbers: one value for each cell, on the scale of the arm's parameter.

The arithmetic here works on floats and on arrays alike, so that truths drawn per trial need no second copy.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from trialdesign.protocol.base import Table
from trialdesign.protocol.design import Design
from trialdesign.protocol.priors import component
from trialdesign.protocol.scenario import Relative, Scenario, Survival, Truth
from trialdesign.protocol.world import Outcome

Values = Any  # a float, or an array with one a trial
Drawer = Callable[[Any, int], Values]  # (distribution, index of the cell)


class Hazard(NamedTuple):
    """Over the piece that begins at starts[j], the cumulative hazard grows as rates[j] × t^shape."""

    shape: float
    starts: tuple[float, ...]
    rates: tuple[float, ...]

    def cumulative(self, time: float) -> float:
        edges = [min(edge, time) ** self.shape for edge in (*self.starts, math.inf)]
        return sum(rate * (end - start) for rate, (start, end) in zip(self.rates, pairwise(edges), strict=True))


def reference_cell(design: Design, cell: int) -> int:
    """The cell that a relative truth refers to: the subgroup's control, or else its first arm."""
    arms = list(design.arms)
    return cell - cell % len(arms) + (arms.index(design.control) if design.control else 0)


def is_drawn(truth: Truth) -> bool:
    if isinstance(truth, Relative | Survival):
        return any(isinstance(value, Table) for value in vars(truth).values())
    return isinstance(truth, Table)


def typical(distribution: Any, _cell: int = 0) -> float:
    """A central value of a distribution, to stand for it where one number is needed."""
    _, family, (first, second, *_) = component(distribution)
    if family in ("beta", "gamma"):
        return first / (first + second if family == "beta" else second)
    if distribution.dist == "logit_normal":
        return (1 + math.tanh(first / 2)) / 2
    return math.exp(first) if distribution.dist == "lognormal" else first


def true_values(design: Design, scenario: Scenario, draw: Drawer = typical) -> list[Values]:
    """Each cell's probability, mean, hazard or odds of a higher category (against the first cell's).

    A hazard that changes over time stands as its mean over follow-up, which keeps a constant hazard ratio exact.
    """
    return list(map(truth_by_cell(design, scenario, draw), range(len(design.cells))))


def truth_by_cell(design: Design, scenario: Scenario, draw: Drawer = typical) -> Callable[[int], Values]:
    """One of `true_values`, worked out only when asked for."""
    truths = [scenario.truth[cell.name] for cell in design.cells]
    horizon = _horizon(design, scenario) if design.outcome.type == "time_to_event" else 1.0

    def number(given: Any, cell: int) -> Values:
        return draw(given, cell) if hasattr(given, "dist") else given

    def value(cell: int) -> Values:
        match truth := truths[cell]:
            case tuple() if cell == reference_cell(design, cell):
                return _common_odds_ratio(truth, category_probabilities(design, scenario, 0))
            case tuple():  # through the reference, whose odds need not be proportional to the first cell's
                reference = reference_cell(design, cell)
                return value(reference) * _common_odds_ratio(truth, category_probabilities(design, scenario, reference))
            case Survival(median=median, shape=shape) if median is not None:
                return math.log(2) * (horizon / number(median, cell)) ** shape / horizon
            case Survival(hazard=rate) if not isinstance(rate, tuple):
                return number(rate, cell)
            case Survival() | Relative(after=float()):
                return hazard(design, scenario, cell).cumulative(horizon) / horizon
            case Relative():
                base = value(reference_cell(design, cell))
                if truth.difference is not None:
                    return base + number(truth.difference, cell)
                factor = number(truth.ratio or truth.hazard_ratio or truth.odds_ratio, cell)
                on_odds = truth.odds_ratio is not None and design.outcome.type == "binary"
                return times_odds(base, factor) if on_odds else base * factor
        if design.outcome.type == "ordinal":  # a plain number is an odds ratio
            return value(reference_cell(design, cell)) * number(truth, cell)
        return number(truth, cell)

    return value


def times_odds(probability: Values, factor: Values) -> Values:
    return probability * factor / (1 - probability + probability * factor)


def hazard(design: Design, scenario: Scenario, cell: int) -> Hazard:
    """A cell's hazard over time, drawn quantities standing at their typical values."""
    truth = scenario.truth[design.cells[cell].name]
    if isinstance(truth, Survival):
        if truth.median is not None:
            return Hazard(truth.shape, (0.0,), (math.log(2) / _typical_or_plain(truth.median) ** truth.shape,))
        rates = truth.hazard if isinstance(truth.hazard, tuple) else (_typical_or_plain(truth.hazard),)
        return Hazard(1.0, (0.0, *truth.changes_at), rates)
    assert isinstance(truth, Relative)
    base, onset = hazard(design, scenario, reference_cell(design, cell)), truth.after or 0.0
    starts = tuple(sorted({*base.starts, onset}))
    base_rates = [base.rates[sum(edge <= start for edge in base.starts) - 1] for start in starts]
    ratio = _typical_or_plain(truth.hazard_ratio)
    rates = tuple(rate * (ratio if start >= onset else 1) for start, rate in zip(starts, base_rates, strict=True))
    return Hazard(base.shape, starts, rates)


def category_probabilities(design: Design, scenario: Scenario, cell: int) -> tuple[float, ...]:
    truth = scenario.truth[design.cells[cell].name]
    if isinstance(truth, tuple):
        return truth
    odds_ratio = _typical_or_plain(truth.odds_ratio if isinstance(truth, Relative) else truth)
    base = category_probabilities(design, scenario, reference_cell(design, cell))
    at_most = [times_odds(min(total, 1.0), 1 / odds_ratio) for total in accumulate(base)]
    return tuple(upper - lower for lower, upper in pairwise([0.0, *at_most]))


def has_true_effect(design: Design, scenario: Scenario, cell: int) -> bool:
    """Whether what the analysis estimates exists: a hazard ratio or an odds ratio may vary instead."""
    reference = reference_cell(design, cell)
    if design.outcome.type == "ordinal":
        own, base = (category_probabilities(design, scenario, index) for index in (cell, reference))
        ratio = _common_odds_ratio(own, base)
        pairs = zip(accumulate(own), accumulate(base), strict=True)
        return all(abs(mine - times_odds(min(theirs, 1.0), 1 / ratio)) < 1e-6 for mine, theirs in pairs)
    if design.outcome.type != "time_to_event":
        return True
    curve = hazard(design, scenario, cell)
    against = hazard(design, scenario, reference) if design.control else Hazard(1.0, (0.0,), (1.0,))
    horizon = _horizon(design, scenario)
    times = [time for time in (*curve.starts, *against.starts, horizon / 2) if 0 < time < horizon]
    mine, theirs = curve.cumulative(horizon), against.cumulative(horizon)
    return all(math.isclose(curve.cumulative(time) * theirs, against.cumulative(time) * mine) for time in times)


def tolerance(outcome: Outcome) -> float:
    """Differences under this are rounding error, in the outcome's own units."""
    return 1e-9 * (outcome.sd or 1.0)


def _typical_or_plain(given: Any) -> float:
    return typical(given) if hasattr(given, "dist") else given


def _horizon(design: Design, scenario: Scenario) -> float:
    """The span over which a changing hazard is averaged: follow-up, or else well past the last change."""
    if design.outcome.follow_up:
        return design.outcome.follow_up
    landmarks = []
    for truth in scenario.truth.values():
        if isinstance(truth, Relative):
            landmarks.append(truth.after or 0.0)
        elif isinstance(truth, Survival) and truth.median is not None:
            landmarks.append(_typical_or_plain(truth.median))
        elif isinstance(truth, Survival):
            last = truth.hazard[-1] if isinstance(truth.hazard, tuple) else _typical_or_plain(truth.hazard)
            landmarks.append(max(truth.changes_at, default=0.0) + (math.log(2) / last if last else 0.0))
    return 2 * max(landmarks) or 1.0


@lru_cache(maxsize=256)
def _common_odds_ratio(own: tuple[float, ...], base: tuple[float, ...]) -> float:
    """The odds ratio which, applied to `base`, gives the same chance of beating `base` as `own` has."""

    def wins(at_most: list[float]) -> float:
        return -sum(total * (lower + upper) for total, (lower, upper) in zip(at_most, pairwise(base), strict=False))

    target, base_at_most = wins(list(accumulate(own))), [min(total, 1.0) for total in accumulate(base)]
    low, high = -30.0, 30.0
    if own == base:
        return 1.0
    for _ in range(60):
        middle = (low + high) / 2
        shifted = [times_odds(total, math.exp(-middle)) for total in base_at_most]
        low, high = (middle, high) if wins(shifted) < target else (low, middle)
    return math.exp(low)
