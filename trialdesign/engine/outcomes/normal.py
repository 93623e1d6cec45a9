import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.world import FRAILTY, OUTCOME


@inline_kernel
def draw(mean: float, sd: float, key: random.Key, luck: int) -> float:
    return mean + sd * random.normal(key, luck + OUTCOME)


@kernel
def add_sample(summary: Record, size: float, mean: float, sd: float, key: random.Key, luck: int) -> None:
    """Draw a whole sample's sufficient statistics at once, and pool them into `summary`."""
    if size == 0:
        return
    sample_mean = draw(mean, sd / math.sqrt(size), key, luck)
    if size > 1:
        summary.squares += 2 * sd * sd * random.gamma(key, luck + FRAILTY, (size - 1) / 2)
    if summary.outcomes > 0:
        gap = sample_mean - summary.total / summary.outcomes
        summary.squares += gap * gap * size * summary.outcomes / (size + summary.outcomes)
    summary.outcomes += size
    summary.total += size * sample_mean
