"""Truths moved along their outcome's link scale: log odds, log rate, or standard deviations."""

import math
from itertools import accumulate, pairwise
from typing import Any

from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario, Survival, Truth
from trialdesign.protocol.truth import category_probabilities, hazard, times_odds, true_values

# A large move on the link scale: the default range of the control value runs this far to either side.
REACH = {"binary": math.log(4), "ordinal": math.log(4), "count": math.log(2), "time_to_event": math.log(2), "normal": 1}
QUANTITIES = {
    "binary": "probability",
    "normal": "mean",
    "count": "mean count",
    "time_to_event": "hazard",
    "ordinal": "odds (planned: 1)",
}


def quantity_of(design: Design) -> str:
    """What the range of true values is a range of."""
    quantity = QUANTITIES[design.outcome.type]
    return f"Control {quantity}" if design.control else quantity.capitalize()


def moved_value(design: Design, value: float, shift: float) -> float:
    outcome = design.outcome
    if outcome.type == "normal":
        return value + shift * (outcome.sd or 1.0)
    return times_odds(value, math.exp(shift)) if outcome.type == "binary" else value * math.exp(shift)


def shift_between(design: Design, start: float, end: float) -> float:
    outcome = design.outcome
    if outcome.type == "normal":
        return (end - start) / (outcome.sd or 1.0)
    return math.log(end / start * ((1 - start) / (1 - end) if outcome.type == "binary" else 1))


def is_interior(design: Design, value: float) -> bool:
    """Whether the value has a place on the link scale."""
    kind = design.outcome.type
    return math.isfinite(value) and (kind == "normal" or 0 < value < (1 if kind == "binary" else math.inf))


def evenly_spaced(design: Design, low: float, high: float, count: int) -> list[float]:
    """On the scale where an outcome's variance is constant, so that the tilt bound is equally tight throughout."""
    scales: dict[str, tuple[Any, Any]] = {
        "binary": (lambda p: math.asin(math.sqrt(p)), lambda angle: math.sin(angle) ** 2),
        "count": (math.sqrt, lambda root: root**2),
        "normal": (float, float),
    }
    there, back = scales.get(design.outcome.type, (math.log, math.exp))
    exact = [back(there(low) + (there(high) - there(low)) * step / (count - 1)) for step in range(count)]
    gaps = [after - before for before, after in pairwise(exact)]
    return [low, *(tidied(value, min(pair) / 2) for value, pair in zip(exact[1:], pairwise(gaps), strict=False)), high]


def tidied(value: float, unit: float) -> float:
    """Rounded to a power of ten no larger than `unit`, so that it reads well in a file."""
    return round(value, -math.floor(math.log10(unit)))


def ignores_origin(design: Design) -> bool:
    """Whether moving every arm's mean alike changes nothing, so that one null stands for the whole range."""
    anchored = any(each.than is not None for each in design.conditions)
    return design.outcome.type == "normal" and not (
        anchored or design.model or any(a.prior for a in design.arms.values())
    )


def moved_truth(design: Design, scenario: Scenario, cell: int, shift: float) -> Truth:
    """Stated outright, so that it follows no other arm. What is drawn stands at its typical value."""
    factor = math.exp(shift)
    if design.outcome.type == "ordinal":
        totals = accumulate(category_probabilities(design, scenario, cell))
        at_most = [times_odds(min(total, 1.0), 1 / factor) for total in totals]
        return tuple(max(upper - lower, 0.0) for lower, upper in pairwise([0.0, *at_most]))
    if design.outcome.type != "time_to_event":
        return float(f"{moved_value(design, true_values(design, scenario)[cell], shift):.13g}")
    shape, starts, rates = hazard(design, scenario, cell)
    if shape != 1:
        return Survival.model_construct(median=(math.log(2) / (rates[0] * factor)) ** (1 / shape), shape=shape)
    if len(rates) > 1:
        return Survival.model_construct(hazard=tuple(rate * factor for rate in rates), changes_at=starts[1:])
    return Survival.model_construct(hazard=float(f"{rates[0] * factor:.13g}"))
