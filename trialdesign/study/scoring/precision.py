"""What so many simulated trials can tell of a probability."""

import math

from scipy import special

from trialdesign.protocol.base import MAX_TRIALS

Z = 1.96  # standard errors either side of a 95% Monte Carlo interval
SETTLING_ERRORS = 2.8  # standard errors from a limit at which four runs in five show which side a share is on


def share_error(share: float, trials: int) -> float:
    """A share that was summed from others may lie a hair outside 0 to 1."""
    return math.sqrt(max(share * (1 - share), 0.0) / trials)


def lower_limit(hits: int, trials: int, confidence: float) -> float:
    """Clopper and Pearson's, one-sided."""
    return float(special.betaincinv(hits, trials - hits + 1, 1 - confidence)) if hits else 0.0


def upper_limit(hits: int, trials: int, confidence: float) -> float:
    return float(special.betaincinv(hits + 1, trials - hits, confidence)) if hits < trials else 1.0


def shares_differ(first: float, second: float, trials: int) -> bool:
    """Beyond chance, taking them as independent."""
    return abs(first - second) > Z * math.sqrt(2) * share_error((first + second) / 2, trials)


def trials_to_settle(share: float, limit: float) -> float | None:
    """To show on which side of the limit the share lies; None if no run could be that long."""
    gap, variance = abs(share - limit), max(each * (1 - each) for each in (share, limit))
    return None if gap**2 * MAX_TRIALS < SETTLING_ERRORS**2 * variance else SETTLING_ERRORS**2 * variance / gap**2
