"""Draws from an arm's posterior."""

import math

from trialdesign.engine.exact.arms import log_density
from trialdesign.engine.exact.layout import BETA, GAMMA, GAUSSIAN
from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics.random import Key, log_gamma, normal, uniform

_PART, _FIRST, _SECOND, _SD, _ATTEMPTS = range(5)  # what each index of an arm's stream is for


@kernel
def draw(state: Record, k: int, key: Key) -> float:
    """On the link scale. A mixture must have been weighed, and an arm with a part of no known form enveloped."""
    arm = state.arms[k]
    index = _ATTEMPTS
    while arm.cells:
        cells, low, high = state.cells[k], 0, arm.cells - 1
        target = uniform(key, index) * cells[high].cumulative
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cells[middle].cumulative < target else (low, middle)
        x = cells[low].start + uniform(key, index + 1) * cells[low].length
        if math.log(uniform(key, index + 2) * cells[low].height) < log_density(arm, x):
            return x
        index += 3
    j, left = 0, uniform(key, _PART)
    while j < arm.count - 1 and left > arm.parts[j].weight:
        j, left = j + 1, left - arm.parts[j].weight
    part = arm.parts[j]
    if part.form == BETA:
        return log_gamma(key, _FIRST, part.successes) - log_gamma(key, _SECOND, part.failures) - part.pivot
    if part.form == GAMMA:
        return log_gamma(key, _FIRST, part.slope) - math.log(part.rate)
    if part.form == GAUSSIAN:
        return part.mode + part.width * normal(key, _FIRST)
    return part.mode + part.spread * normal(key, _FIRST) / math.sqrt(
        2 * math.exp(log_gamma(key, _SECOND, part.power - 0.5))
    )


@kernel
def draw_sd(state: Record, k: int, key: Key, mean: float) -> float:
    """Given the mean that `draw` gave, the variance is inverse-gamma."""
    if state.sd_known:
        return state.sd
    arm = state.arms[k]
    squares = state.sd**2 + arm.squares
    if arm.outcomes > 0:
        squares += arm.outcomes * (mean - arm.parts[0].location) ** 2
    return math.sqrt(squares / 2 / math.exp(log_gamma(key, _SD, (arm.outcomes + 1) / 2)))
